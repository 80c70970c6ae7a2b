"""Surveillance windows on simulated outbreaks, each with the state at its last point."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process import drawing, schedules
from abm_sandwich.process.advance import Flows, advance
from abm_sandwich.process.blemishes import blemished
from abm_sandwich.process.observe import observe, other_cases
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.seasons import Seasons, days_of_year, with_seasons
from abm_sandwich.process.state import SHARE_DEVIATION, WEEKDAYS, Array, State, reproduction_number

Positions = NDArray[np.int64]
Windows = tuple[NDArray[np.float32], Values]

MAX_ROUNDS = 400
# Reports are made for this many windows at a time, which keeps the work in the processor's cache.
_POINTS_AT_ONCE = 2**18
# Reports hardly ever reach this multiple of a small expected number.
_SURELY_BELOW = 10
# As `youth` is for novel outbreaks: under 1, it favours windows with years of reports before them.
_MATURITY = 0.4
# The share of windows that begin with a gap, and yet have earlier weeks.
_RESUMED = 0.1
_NOISES = ("noise", "slow_noise", "weekday_effect")


def past_rt_names(model: SurveillanceModel) -> list[str]:
    """Name the values in which a bank holds Rt on earlier days."""
    return [f"Rt_{days}_days_before" for days in model.sampling.past_days]


def simulate_outbreaks(
    model: SurveillanceModel, size: int, rng: np.random.Generator, engine: str = "counts"
) -> Windows:
    """Simulate `size` windows of reports on outbreaks that are drawn from the priors.

    Returns:
        The reports (size, series, earlier weeks + points), NaN where there is none, and each
        window's parameters and its state on the last day.
    """
    if not model.sampling.recurrent_weeks:
        return _joined(_windows_on(model, size, rng, engine), np.arange(size))
    # Recurrent diseases run for years, and each gives more windows, so they are simulated apart.
    is_recurrent = drawing.draw_parameters(model, size, rng)["waning"] > 0
    parts = [
        part
        for kind, count in zip(*np.unique(is_recurrent, return_counts=True), strict=True)
        for part in _windows_on(model, count, rng, engine, kind)
    ]
    return _joined(parts, rng.permutation(size))


def _windows_on(
    model: SurveillanceModel,
    size: int,
    rng: np.random.Generator,
    engine: str,
    recurrent: bool | None = None,
) -> list[Windows]:
    """Simulate windows in parts, on `recurrent` diseases, on novel ones, or by default on any."""
    law = model.sampling
    weeks = law.recurrent_weeks if recurrent else model.days // 7 + law.lead_weeks
    repeats = law.windows_a_recurrence if recurrent else law.windows_an_outbreak
    # About a third of all windows are kept, until this model has shown its own share.
    found, tried = 0, 0
    kept, of = (10, 30) if not recurrent else (20, 26)
    parts: list[Windows] = []
    for _ in range(MAX_ROUNDS):
        wanted = min(1.1 * (size - found) * (tried + of) / (found + kept), 10 * size)
        outbreaks = int(wanted) // repeats + 1
        start = State.at_start(with_seasons(model, _drawn(model, outbreaks, recurrent, rng), rng))
        flows = advance(model, start, weeks, _random_numbers(outbreaks, rng), engine=engine)
        epidemics = _Epidemics.of(model, start, flows, bool(recurrent))
        runs = np.arange(outbreaks).repeat(repeats)
        for some in np.array_split(runs, len(runs) * model.points // _POINTS_AT_ONCE + 1):
            curves, values = _windows(model, epidemics, some, rng)
            left = size - found
            parts.append((curves[:left], {name: value[:left] for name, value in values.items()}))
            found, tried = found + len(curves), tried + len(some)
            if found >= size:
                return parts
    raise InputError(f"The model {model.name} hardly ever gives a report: check its priors.")


def _joined(parts: list[Windows], rows: Positions) -> Windows:
    """Join the parts and put them in the order of `rows`, with one copy of the large curves."""
    values = {name: np.concatenate([v[name] for _, v in parts])[rows] for name in parts[0][1]}
    curves = np.empty((len(rows), *parts[0][0].shape[1:]), np.float32)
    ends = np.cumsum([len(own) for own, _ in parts])
    for (own, _), places in zip(parts, np.split(rows.argsort(), ends), strict=False):
        curves[places] = own
    return curves, values


def _drawn(
    model: SurveillanceModel, runs: int, recurrent: bool | None, rng: np.random.Generator
) -> Values:
    """Draw the parameters of `runs` outbreaks: recurrent ones, novel ones, or any."""
    if recurrent is None:
        return drawing.draw_parameters(model, runs, rng)
    rows, tried = np.empty(0, int), runs
    while len(rows) < runs:
        values = drawing.draw_parameters(model, tried := 4 * tried, rng)
        rows = np.flatnonzero((values["waning"] > 0) == recurrent)[:runs]
    return {name: value[rows] for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class _Epidemics:
    """Simulated outbreaks, with their observed series by step and by week, each (points, runs).

    The first `hidden_weeks` of those that `are_recurrent` are never reported.
    """

    start: State
    flows: Flows
    by_step: list[NDArray[np.integer]]
    by_week: list[NDArray[np.integer]]
    are_recurrent: bool
    hidden_weeks: int

    @classmethod
    def of(
        cls, model: SurveillanceModel, start: State, flows: Flows, recurrent: bool
    ) -> _Epidemics:
        by_step = [flows.by_step(name, model.step_days) for name in model.observe]
        by_week = [cases.reshape(-1, model.week, len(start)).sum(axis=1) for cases in by_step]
        return cls(
            start, flows, by_step, by_week, recurrent, model.sampling.settling_weeks * recurrent
        )


def _random_numbers(runs: int, rng: np.random.Generator) -> RandomNumbers:
    return RandomNumbers(Streams(rng.integers(2**64, size=runs, dtype=np.uint64)))


def _windows(
    model: SurveillanceModel, epidemics: _Epidemics, runs: Positions, rng: np.random.Generator
) -> Windows:
    """Observe each of `runs` at a random age by a random system, and thin the windows."""
    start, flows, series = epidemics.start, epidemics.flows, epidemics.by_step
    law, hidden, parameters = model.sampling, epidemics.hidden_weeks, start.parameters
    # A novel outbreak is most often seen young, and a recurrent disease after years of reports.
    ages = rng.random(len(runs)) ** (_MATURITY if epidemics.are_recurrent else law.youth)
    weeks_old = ((len(flows.contacts) // 7 - hidden) * ages).astype(int) + hidden + 1
    entries, is_recurrent = parameters["focus"][runs], parameters["waning"][runs] > 0
    share = drawing.draw(model, "reported_share", entries, is_recurrent, rng)
    uniforms = rng.random(len(runs))
    # A window that is all but sure to be quiet, and would then be dropped, needs no reports.
    recent = weeks_old * model.week + np.arange(-2 * law.recent_days // model.step_days, 0)[:, None]
    cases_then = series[0].take(np.maximum(recent, 0) * len(start) + runs).sum(axis=0)
    if "other_cases" in parameters:
        cases_then = cases_then + 2 * law.recent_days * parameters["other_cases"][runs]
    may_be_kept = (uniforms < law.quiet_kept) | (
        share * cases_then * _SURELY_BELOW >= law.quiet_total
    )
    runs, weeks_old, share, uniforms, entries, is_recurrent = (
        column[may_be_kept] for column in (runs, weeks_old, share, uniforms, entries, is_recurrent)
    )

    size, steps = len(runs), weeks_old * model.week + np.arange(-model.points, 0)[:, None]
    cells = np.maximum(steps, 0) * len(start) + runs
    levels = rng.random((len(_NOISES), size))
    levels = np.where(rng.random(size) < model.reporting.linked_noise, levels[0], levels)
    system = {
        name: drawing.quantile(model, name, level, entries, is_recurrent)
        for name, level in zip(_NOISES, levels, strict=True)
    }
    system["reported_share"] = share
    if "other_cases" in parameters:
        system["other_cases"] = parameters["other_cases"][runs]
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
    is_early = steps < hidden * model.week
    unseen = schedules.gaps(model.reporting, weekdays, model.points, size, rng)
    is_watched = np.zeros(size, bool)
    if model.reporting.early_start and not epidemics.are_recurrent:
        is_watched = rng.random(size) < model.reporting.early_start
    unseen |= is_early & ~is_watched
    random = _random_numbers(size, rng)
    cases = [true.take(cells) * ~(unseen | is_early) for true in series]
    reports = [
        observe(model, state, *pair, random) for pair in zip(model.observe, cases, strict=True)
    ]
    blemished(model.reporting, reports[0].counts, model.step_days, rng)

    kept = np.flatnonzero((uniforms < _probability_kept(model, reports[0].counts)) & ~unseen[-1])
    curves = np.stack([done.counts.T[kept] for done in reports], axis=1, dtype=np.float32)
    np.copyto(curves, np.nan, where=unseen.T[kept, None])
    if model.earlier_weeks:
        earlier = np.full((len(kept), len(series), model.earlier_weeks), np.nan, np.float32)
        # A window that begins with a gap is most often the start of its series.
        rows = np.flatnonzero(~unseen[:2, kept].all(axis=0) | (rng.random(len(kept)) < _RESUMED))
        has = kept[rows]
        first_weeks = weeks_old[has] - model.days // 7 - model.earlier_weeks
        own = {name: value[has] for name, value in system.items()}
        earlier[rows] = _earlier_weeks(
            model, epidemics, runs[has], first_weeks, is_watched[has], own, rng
        )
        curves = np.concatenate([earlier, curves], axis=2)
    system |= {
        SHARE_DEVIATION: reports[0].share_deviation,
        "reports_per_case": system["reported_share"],
    }
    last_cases = cases[0][-1] + other_cases(system, model.measured, model.step_days)
    system["last_expected"] = last_cases * share * np.exp(system[SHARE_DEVIATION])
    if weekdays is not None:
        system |= dict(zip(WEEKDAYS, weekdays, strict=True)) | {"weekday_spread": weekdays.std(0)}
    values = _values_on(model, start, flows, runs[kept], 7 * weeks_old[kept] - 1)
    if "season_peak" in values and any(model.world.winter_shares):
        values["day_of_year"] = days_of_year(model.world, values["season_peak"], rng)
    return curves, values | {name: value[kept] for name, value in system.items()}


def _earlier_weeks(
    model: SurveillanceModel,
    epidemics: _Epidemics,
    runs: Positions,
    first_weeks: Positions,
    is_watched: NDArray[np.bool],
    system: Values,
    rng: np.random.Generator,
) -> Array:
    """Report the weekly sums (runs, series, weeks) of each run from its `first_weeks` on."""
    law, size, start = model.reporting, len(runs), epidemics.start
    weeks = first_weeks + np.arange(model.earlier_weeks)[:, None]
    is_early = weeks < epidemics.hidden_weeks
    unseen = is_early & ~is_watched
    # Series that go back years are less often patchy.
    unseen |= schedules.gaps(law, None, len(weeks), size, rng) & (rng.random(size) < 0.5)
    state = replace(
        start,
        parameters=system | {"noise": system["noise"] / np.sqrt(model.week)},
        reports_per_case=system["reported_share"]
        * schedules.share_changes(law, len(weeks), size, rng),
        reportable=np.full(size, np.inf),
        share_deviation=system["slow_noise"] * rng.standard_normal(size),
        weekdays=None,
    )
    cells, random = np.maximum(weeks, 0) * len(start) + runs, _random_numbers(size, rng)
    counts = [
        observe(model, state, name, cases.take(cells) * ~is_early, random, step_days=7).counts
        for name, cases in zip(model.observe, epidemics.by_week, strict=True)
    ]
    return np.where(unseen, np.nan, counts).transpose(2, 0, 1)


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
    season = Seasons.of(values).on(-1 - np.array([0, *model.sampling.past_days])[:, None])
    rt = reproduction_number(contacts * season, susceptible, values)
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
