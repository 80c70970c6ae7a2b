"""Reports simulated from posterior draws: those to come, and those already seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.model.kinds import CurveModel, SurveillanceModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.advance import Flows, advance
from abm_sandwich.process.chance import Chance
from abm_sandwich.process.curves import simulate_curves
from abm_sandwich.process.observe import noise_factors, observe
from abm_sandwich.process.state import State

Array = NDArray[np.float64]

FIT_DRAWS = 200
JOIN_POINTS = 3


@dataclass(frozen=True)
class Outlook:
    """Simulated `reports`, and the true `cases` behind them; both (steps, draws).

    `vaccinated` (draws,) counts those whom a scenario has made immune.
    """

    reports: Array
    cases: NDArray[np.number]
    vaccinated: Array | float = 0.0


@singledispatch
def simulate_ahead(
    model: Model,
    windows: Windows,
    values: Values,
    steps: int,
    streams: Streams,
    plans: Sequence[Plan] = (),
) -> list[Outlook]:
    """Simulate the next `steps` points: the baseline, and then a scenario for each of the `plans`.

    All have common random numbers.
    """
    raise InputError(
        f"The function behind {model.name} gives {model.days} days and no more. "
        "To forecast, run it yourself on `posterior.draws`."
    )


@simulate_ahead.register
def _from_the_present(
    model: SurveillanceModel,
    windows: Windows,
    values: Values,
    steps: int,
    streams: Streams,
    plans: Sequence[Plan] = (),
) -> list[Outlook]:
    series, weeks = model.observe[0], -(-steps // model.week)

    def run(
        runs: Any, contacts: Array | None = None, plan: Plan | None = None
    ) -> tuple[Flows, Outlook]:
        state = State.of({name: value[runs] for name, value in values.items()})
        chance = Chance(Streams(streams.starts[runs])["ahead"])
        if plan is not None and plan.freezes_contacts:
            contacts = np.broadcast_to(state.contact_rate, (7 * weeks, len(state)))
        flows = advance(model, state, weeks, chance, contacts=contacts, plan=plan)
        cases = flows.by_step(series, model.step_days)[:steps]
        reports = observe(model, state, series, cases, chance).counts
        return flows, Outlook(reports, cases, flows.vaccinated)

    flows, baseline = run(slice(None))
    outlooks = [baseline]
    for plan in plans:
        if plan.wanted is None:
            outlooks.append(run(slice(None), flows.contacts, plan)[1])
            continue
        some = replace(plan, first_days=plan.first_days[plan.wanted])
        done = run(plan.wanted, flows.contacts[:, plan.wanted], some)[1]
        reports, cases = np.zeros_like(baseline.reports), np.zeros_like(baseline.cases)
        reports[:, plan.wanted], cases[:, plan.wanted] = done.reports, done.cases
        outlooks.append(Outlook(reports, cases))
    return outlooks


@simulate_ahead.register
def _from_the_start(
    model: CurveModel,
    windows: Windows,
    values: Values,
    steps: int,
    streams: Streams,
    plans: Sequence[Plan] = (),
) -> list[Outlook]:
    """A whole-curve model has no present state: it runs from day 1, scaled to meet the data."""
    draws = len(streams) // len(windows)
    observed = windows.recent_mean(JOIN_POINTS)[:, 0].repeat(draws)

    def run(multiplier: Array | None) -> Outlook:
        runs = np.concatenate(
            [
                simulate_curves(
                    model,
                    {name: value[first : first + draws] for name, value in values.items()},
                    seed=int(streams.starts[first]),
                    days=model.days + steps,
                    contact_multiplier=None if multiplier is None else multiplier[first],
                )[:, 0]
                for first in range(0, len(streams), draws)
            ]
        ).T
        simulated = runs[model.days - JOIN_POINTS : model.days].mean(axis=0)
        cases = runs[model.days :] * ((observed + 1) / (simulated + 1))
        return Outlook(np.round(cases), cases)

    before = ((model.days, 0), (0, 0))
    scales = [np.pad(plan.contact_scale(steps), before, constant_values=1).T for plan in plans]
    return [run(scale) for scale in (None, *scales)]


def fitted_reports(
    calibrator: Calibrator, window: Windows, values: Values, seed: int, draws: int = FIT_DRAWS
) -> Array:
    """Reports (draws, points) for one window's own points; NaN where there can be none."""
    if isinstance(calibrator.encoding, ReportEncoding):
        return _filtered_reports(calibrator, calibrator.encoding, window, values, seed, draws)
    if not calibrator.can_simulate:
        return np.full((1, calibrator.model.points), np.nan)
    some = {name: value[:draws] for name, value in values.items()}
    return simulate_curves(calibrator.model, some, seed=seed)[:, 0].astype(float)


def _filtered_reports(
    calibrator: Calibrator,
    encoding: ReportEncoding,
    window: Windows,
    values: Values,
    seed: int,
    draws: int,
) -> Array:
    """Each point's reports come from the posterior given the counts up to it."""
    ends = np.flatnonzero(window.reported[0, 0])
    past = window.ending_at(np.zeros_like(ends), ends)
    coordinates = calibrator.draw_coordinates(past, past.streams(seed).split(draws))
    expected = encoding.last_expected(coordinates, past).reshape(len(ends), draws)
    present = State.of({name: np.resize(value, draws) for name, value in values.items()})
    streams = Streams.of_seed(seed).split(draws)
    expected *= noise_factors(encoding.model, present.parameters["noise"], len(ends), streams)
    if present.weekdays is not None:
        expected *= present.weekdays[ends % 7]
    reports = np.full((draws, encoding.model.points), np.nan)
    reports[:, ends] = np.random.default_rng(seed).poisson(expected).T
    return reports
