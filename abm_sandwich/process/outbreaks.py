"""Surveillance windows on simulated outbreaks, each with the state at its last point."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import reporting
from abm_sandwich.process.course import STATES, reproduction_number, run_course

# Most of a run is its tail, while most forecasts are wanted on the way up. Keeping fewer quiet
# and falling windows depends on the reports alone, so it changes no posterior.
RECENT_DAYS = 21
FALLING_KEPT = 0.4
QUIET_TOTAL = 8
QUIET_KEPT = 0.12
CUT_SHORT_SHARE = 0.35
LEAD_WEEKS = 16
# A course costs far more than its reports, so each is seen at several times, by several systems.
WINDOWS_A_COURSE = 6
_REPORTING = ("reported_share", "noise", "slow_noise", "weekday_effect")
MAX_ROUNDS = 400


def simulate_outbreaks(
    model: Model, size: int, rng: np.random.Generator, engine: str = "counts"
) -> tuple[NDArray[np.float32], Values]:
    """Reports (size, series, points), NaN where there is none, and the values behind them."""
    rounds: list[tuple[NDArray[np.float32], Values]] = []
    found = 0
    while found < size:
        if len(rounds) == MAX_ROUNDS:
            raise InputError(
                f"The model {model.name} hardly ever gives a report: check its priors."
            )
        curves, values = _windows(model, 3 * (size - found) + size // 4, rng, engine)
        kept = rng.random(len(curves)) < _chance_kept(curves[:, 0], model.step_days)
        rounds.append((curves[kept], {name: value[kept] for name, value in values.items()}))
        found += int(kept.sum())
    return (
        np.concatenate([curves for curves, _ in rounds])[:size],
        {name: np.concatenate([values[name] for _, values in rounds])[:size] for name in values},
    )


def _chance_kept(reports: NDArray[np.float32], step_days: int) -> NDArray[np.float64]:
    span = RECENT_DAYS // step_days
    last, before = (
        np.nansum(reports[:, -span:], axis=1),
        np.nansum(reports[:, -2 * span : -span], axis=1),
    )
    chance = np.where(last > before, 1, FALLING_KEPT) * np.where(
        last + before < QUIET_TOTAL, QUIET_KEPT, 1
    )
    return chance * ~np.isnan(reports[:, -1])


def _windows(
    model: Model, runs: int, rng: np.random.Generator, engine: str
) -> tuple[NDArray[np.float32], Values]:
    start = _seeded(model.sample(rng, -(-runs // WINDOWS_A_COURSE)))
    weeks = model.days // 7 + LEAD_WEEKS
    course = run_course(start, weeks, int(rng.integers(2**63)), engine=engine)

    run, last_week = np.arange(runs) // WINDOWS_A_COURSE, rng.integers(weeks, size=runs)
    values = {name: value[run] for name, value in start.items()}
    values |= {name: model.priors[name].sample(rng, runs) for name in _REPORTING}
    values |= {name: course.states[name][run, last_week].astype(float) for name in STATES}
    values["present_contact_rate"] = course.contacts[run, 7 * last_week + 6]
    values["Rt"] = reproduction_number(
        values["present_contact_rate"], values["susceptible"], values
    )

    position = np.arange(model.points)
    steps = ((last_week + 1) * 7 // model.step_days - model.points)[:, None] + position
    is_cut = rng.random((runs, 1)) < CUT_SHORT_SHARE
    unseen = (steps < 0) | (is_cut & (position < rng.integers(model.points, size=(runs, 1))))
    factors = reporting.weekday_factors(values["weekday_effect"] * (model.step_days == 1), rng)
    values |= dict(zip(reporting.WEEKDAYS, factors.T, strict=True))
    values |= {"weekday_spread": factors.std(axis=1), "reports_per_case": values["reported_share"]}
    unseen |= reporting.gaps(factors, model.points, model.step_days, rng)

    start_swing = values["slow_noise"] * rng.standard_normal(runs)
    swings = reporting.swings(start_swing, values["slow_noise"], model.points, model.step_days, rng)
    values["swing"] = swings[:, -1]

    curves = np.empty((runs, len(model.observe), model.points), np.float32)
    for index, name in enumerate(model.observe):
        true = reporting.by_step(course.series[name], name, model.step_days)
        expected = true[run[:, None], np.maximum(steps, 0)] * values["reported_share"][:, None]
        expected *= np.exp(swings)
        values.setdefault("last_expected", expected[:, -1].copy())
        expected *= factors[:, position % 7]
        expected *= reporting.noise_factors(values["noise"], model.points, rng)
        curves[:, index] = np.where(unseen, np.nan, rng.poisson(expected))
    return curves, values


def _seeded(values: Values) -> Values:
    """Add the first state. At least one person is infected, whatever the population."""
    population = values["population"]
    seeds = np.maximum(np.floor(values["prevalence"] * population), 1)
    nobody = np.zeros_like(seeds)
    incubates = "incubation_days" in values
    return values | {
        "susceptible": np.ceil((population - seeds) * (1 - values["immunity"])),
        "exposed": seeds if incubates else nobody,
        "infectious": nobody if incubates else seeds,
        "present_contact_rate": np.minimum(values["contact_rate"], population),
    }
