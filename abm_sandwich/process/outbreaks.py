"""Surveillance windows on simulated outbreaks, each with the state at its last point."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import schedules
from abm_sandwich.process.advance import Flows, advance
from abm_sandwich.process.observe import observe
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import SHARE_DEVIATION, WEEKDAYS, Array, State, reproduction_number
from abm_sandwich.process.worlds import with_seasons

Positions = NDArray[np.int64]
Windows = tuple[NDArray[np.float32], Values]

MAX_ROUNDS = 400
# Reports are made for this many windows at a time, which keeps the work in the processor's cache.
_POINTS_AT_ONCE = 2**18
# Reports hardly ever reach this multiple of a small expected number.
_SURELY_BELOW = 10
_NOISES = ("noise", "slow_noise", "weekday_effect")


def past_rt_names(model: SurveillanceModel) -> list[str]:
    """Name the values in which a bank holds Rt on earlier days."""
    return [f"Rt_{days}_days_before" for days in model.sampling.past_days]


def simulate_outbreaks(
    model: SurveillanceModel, size: int, rng: np.random.Generator, engine: str = "counts"
) -> Windows:
    """Simulate `size` windows of reports on outbreaks that are drawn from the priors.

    Returns:
        The reports (size, series, points), NaN where there is none, and each window's parameters
        and its state on the last day.
    """
    parts: list[Windows] = []
    found = tried = 0
    for _ in range(MAX_ROUNDS):
        # About a third of all windows are kept, until this model has shown its own share.
        wanted = min(1.1 * (size - found) * (tried + 30) / (found + 10), 10 * size)
        outbreaks = int(wanted) // model.sampling.windows_an_outbreak + 1
        start = State.at_start(with_seasons(model, _parameters(model, outbreaks, rng), rng))
        weeks = model.days // 7 + model.sampling.lead_weeks
        flows = advance(model, start, weeks, _random_numbers(outbreaks, rng), engine=engine)
        series = [flows.by_step(name, model.step_days) for name in model.observe]
        runs = np.arange(outbreaks).repeat(model.sampling.windows_an_outbreak)
        for some in np.array_split(runs, len(runs) * model.points // _POINTS_AT_ONCE + 1):
            parts.append(_windows(model, start, flows, series, some, rng))
            found, tried = found + len(parts[-1][0]), tried + len(some)
            if found >= size:
                values = {n: np.concatenate([v[n] for _, v in parts])[:size] for n in parts[0][1]}
                return np.concatenate([curves for curves, _ in parts])[:size], values
    raise InputError(f"The model {model.name} hardly ever gives a report: check its priors.")


def _parameters(model: SurveillanceModel, runs: int, rng: np.random.Generator) -> Values:
    """Draw parameters from the priors, some of them within an entry of the model's focus."""
    is_focused = rng.random(runs) < model.sampling.focus_share * bool(model.focus)
    entries = np.where(is_focused, np.floor(len(model.focus) * rng.random(runs)), -1)
    values = {name: _draw(model, name, entries, rng) for name in model.free}
    return model.complete(values, runs) | {"focus": entries}


def _draw(model: SurveillanceModel, name: str, entries: Array, rng: np.random.Generator) -> Array:
    if not any(name in entry for entry in model.focus):
        return model.priors[name].sample(rng, len(entries))
    low, high = model.focus_levels(name, entries).T
    return model.priors[name].quantile(low + (high - low) * rng.random(len(entries)))


def _random_numbers(runs: int, rng: np.random.Generator) -> RandomNumbers:
    return RandomNumbers(Streams(rng.integers(2**64, size=runs, dtype=np.uint64)))


def _windows(
    model: SurveillanceModel,
    start: State,
    flows: Flows,
    series: list[NDArray[np.integer]],
    runs: Positions,
    rng: np.random.Generator,
) -> Windows:
    """Observe each of `runs` at a random age by a random system, and thin the windows."""
    law, weeks = model.sampling, len(flows.contacts) // 7
    weeks_old = (weeks * rng.random(len(runs)) ** law.youth).astype(int) + 1
    share = _draw(model, "reported_share", start.parameters["focus"][runs], rng)
    uniforms = rng.random(len(runs))
    # A window that is all but sure to be quiet, and would then be dropped, needs no reports.
    recent = weeks_old * model.week + np.arange(-2 * law.recent_days // model.step_days, 0)[:, None]
    cases_then = series[0].take(np.maximum(recent, 0) * len(start) + runs).sum(axis=0)
    may_be_kept = (uniforms < law.quiet_kept) | (
        share * cases_then * _SURELY_BELOW >= law.quiet_total
    )
    runs, weeks_old, share, uniforms = (
        column[may_be_kept] for column in (runs, weeks_old, share, uniforms)
    )

    size, steps = len(runs), weeks_old * model.week + np.arange(-model.points, 0)[:, None]
    cells = np.maximum(steps, 0) * len(start) + runs
    levels = rng.random((len(_NOISES), size))
    levels = np.where(rng.random(size) < model.reporting.linked_noise, levels[0], levels)
    system = {n: model.priors[n].quantile(level) for n, level in zip(_NOISES, levels, strict=True)}
    system["reported_share"] = share
    weekdays = None
    if model.has_weekdays:
        weekdays = schedules.weekday_factors(model.reporting, system["weekday_effect"], rng)
    state = replace(
        start,
        parameters=system,
        reports_per_case=system["reported_share"],
        reportable=start.reportable[runs],
        share_deviation=system["slow_noise"] * rng.standard_normal(size),
        weekdays=weekdays,
    )
    unseen = (steps < 0) | schedules.gaps(model.reporting, weekdays, model.points, size, rng)
    random, cases = _random_numbers(size, rng), [true.take(cells) * ~unseen for true in series]
    reports = [
        observe(model, state, *pair, random) for pair in zip(model.observe, cases, strict=True)
    ]

    kept = np.flatnonzero((uniforms < _probability_kept(model, reports[0].counts)) & ~unseen[-1])
    curves = np.stack([done.counts.T[kept] for done in reports], axis=1, dtype=np.float32)
    np.copyto(curves, np.nan, where=unseen.T[kept, None])
    system |= {
        SHARE_DEVIATION: reports[0].share_deviation,
        "reports_per_case": system["reported_share"],
    }
    system["last_expected"] = (
        cases[0][-1] * system["reported_share"] * np.exp(system[SHARE_DEVIATION])
    )
    if weekdays is not None:
        system |= dict(zip(WEEKDAYS, weekdays, strict=True)) | {"weekday_spread": weekdays.std(0)}
    values = _values_on(model, start, flows, runs[kept], 7 * weeks_old[kept] - 1)
    return curves, values | {name: value[kept] for name, value in system.items()}


def _values_on(
    model: SurveillanceModel, start: State, flows: Flows, runs: Positions, days: Positions
) -> Values:
    """Collect the parameters of `runs`, their state on `days`, and Rt then and before."""
    values = {name: value[runs] for name, value in start.parameters.items()}
    if "season_peak" in values:
        values["season_peak"] -= days + 1
    earlier = np.maximum(days - np.array([0, *model.sampling.past_days])[:, None], 0)
    cells = earlier * len(start) + runs
    contacts, susceptible = flows.contacts.take(cells), flows.susceptible.take(cells).astype(float)
    rt = reproduction_number(contacts, susceptible, values)
    return values | {
        "susceptible": susceptible[0],
        "exposed": flows.exposed.take(cells[0]).astype(float),
        "infectious": flows.prevalence.take(cells[0]).astype(float),
        "present_contact_rate": contacts[0],
        **dict(zip(["Rt", *past_rt_names(model)], rt, strict=True)),
    }


def _probability_kept(model: SurveillanceModel, counts: Array) -> Array:
    """Return each window's chance of being kept, which is lower if it is falling or quiet."""
    law = model.sampling
    span = law.recent_days // model.step_days
    last, before = counts[-span:].sum(axis=0), counts[-2 * span : -span].sum(axis=0)
    rising = np.where(last > before, 1, law.falling_kept)
    return rising * np.where(last + before < law.quiet_total, law.quiet_kept, 1)
