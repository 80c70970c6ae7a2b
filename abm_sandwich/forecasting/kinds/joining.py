"""Making runs from day 1 go on from the counts that were observed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.partial_curves import gaps_filled
from abm_sandwich.calibration.screening import (
    far_outside,
)
from abm_sandwich.calibration.windows import Array
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.kinds.kind import Projection
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.curves import simulate_curves
from abm_sandwich.process.function_curves import function_cases, reported
from abm_sandwich.process.functions import load_function, takes_interventions

# By the days in a step: how many reports back each span ends by which a run's past is summarised.
_SPANS = {1: (3, 7, 14), 7: (1, 2, 4)}
# Where runs differ by less than this in logs, they are scaled by their last span alone.
_RIDGE = 0.01
_JOIN_POINTS = 3


def of_our_abm(
    model: Model, counts: Array, values: Values, steps: int, streams: Streams, plans: Sequence[Plan]
) -> list[Projection]:
    """Run the ABM from day 1, and scale each run so that it meets the last `counts`."""
    days, projections = counts.shape[1], []
    last = slice(max(days - _JOIN_POINTS, 0), days)
    for scale in (None, *(np.r_[np.ones(days), plan.contact_scale(steps)[:, 0]] for plan in plans)):
        seed = int(streams.starts[0])
        curves = simulate_curves(
            model, values, seed=seed, days=days + steps, contact_multiplier=scale
        )
        runs = curves[:, 0].T
        cases = runs[days:] * ((counts[0, last].mean() + 1) / (runs[last].mean(axis=0) + 1))
        projections.append(Projection(cases.round(), cases, cases))
    return projections


def of_function(
    model: FunctionModel,
    counts: Array,
    values: Values,
    steps: int,
    streams: Streams,
    plans: Sequence[Plan],
) -> list[Projection]:
    """Run the function for each draw, and adjust its future for how its past missed `counts`.

    `counts` are (series, points).
    """
    seen = counts.shape[1]
    _check_request(model, seen, steps, plans)
    scenarios = [_on_own_days(plan, seen * model.step_days) for plan in plans]
    cases = [function_cases(model, values, streams, some) for some in ((), *scenarios)]
    reports = [reported(model, runs, values, streams) for runs in cases]
    runs = np.array([reports, cases])[..., : seen + steps]
    projections = []
    for told, true in np.moveaxis(_joined_to_counts(model, runs, values, counts), (0, 2), (1, 4)):
        others = dict(zip(model.observe[1:], told[1:].round(), strict=True))
        projections.append(Projection(told[0].round(), true[0], told[0], others=others))
    return projections


def _check_request(model: FunctionModel, seen: int, steps: int, plans: Sequence[Plan]) -> None:
    function, unit = load_function(model), model.unit
    if seen + steps > model.points:
        raise InputError(
            f"The function behind {model.name} gives {model.points} {unit}s, and the counts take "
            f"{seen}, so it cannot forecast {steps} more. Shorten the horizon, or have it run "
            "longer and raise the model's days."
        )
    if plans and not takes_interventions(function):
        raise InputError(
            f"The function behind {model.name} takes no interventions. To simulate a scenario, "
            "define it as function(parameters, seed, interventions=())."
        )


def _on_own_days(plan: Plan, days_seen: int) -> tuple[Action, ...]:
    """Shift the interventions to the function's own day numbers, which start at 1."""
    offset = days_seen + 1 - int(plan.first_days[0])
    return tuple(
        replace(
            action,
            start=action.span[0] + offset,
            end=None if action.end is None else int(action.span[1]) + offset,
        )
        for action in plan.interventions_of(0)
    )


def _joined_to_counts(
    model: FunctionModel, runs: NDArray[np.floating], values: Values, counts: Array
) -> Array:
    """Adjust the futures of `runs` (reports or cases, scenarios, draws, series, points).

    Each series is joined to its own `counts` (series, points), and a further one to those of the
    first too, as deaths follow cases. A run that failed, or that is nothing like the first series,
    gives its place to another.
    """
    usable = ~np.isnan(runs).all(axis=(3, 4)).any(axis=(0, 1))
    if not usable.any():
        raise InputError(f"Each run of {model.name} failed in one scenario or another.")
    runs = gaps_filled(runs)
    pasts = [
        _past(runs[0, 0, :, series], own, model.step_days) for series, own in enumerate(counts)
    ]
    observed, past = pasts[0][0], pasts[0][1:]
    alike = usable & ~far_outside(observed, past, past).any(axis=1)
    kept = np.flatnonzero(alike if alike.sum() >= usable.sum() / 4 else usable)
    rows = np.arange(len(usable))
    rows[~np.isin(rows, kept)] = np.resize(kept, len(rows) - len(kept))

    futures = np.log1p(runs[:, :, rows, :, counts.shape[1] :])
    levels = np.column_stack([model.priors[n].cdf(values[n][rows]) for n in model.estimated])
    for series, own in enumerate(pasts):
        logs = np.log1p(np.hstack([own, pasts[0]]) if series else own)
        futures[:, :, :, series] += _shifts(
            logs[1:][rows], levels, futures[0, 0, :, series], logs[0]
        )
    return np.expm1(futures).clip(min=0)


def _past(runs: Array, counts: Array, step_days: int) -> Array:
    """Average `counts`, and then each of `runs`, over the latest spans: (1 + draws, spans)."""
    points = np.flatnonzero(~np.isnan(counts))[::-1]
    both = np.vstack([counts, runs[:, : len(counts)]])
    spans = [span for span in np.split(points, _SPANS[step_days]) if len(span)]
    return np.array([both[:, span].mean(axis=1) for span in spans]).reshape(-1, len(both)).T


def _shifts(past: Array, parameters: Array, future: Array, observed: Array) -> Array:
    """Estimate how each run's log `future` would change if its `past` were the `observed`.

    The slopes come from a regression across the runs. It holds the `parameters` fixed: they are
    posterior draws already, and would otherwise be fitted to the counts a second time.
    """
    draws, spans = past.shape
    # On the scale of the priors, the ridge would pass a sharp posterior's effect on to the past.
    inputs = np.column_stack([past, parameters / np.maximum(parameters.std(axis=0), 1e-9)])
    inputs -= inputs.mean(axis=0)
    penalty = draws * _RIDGE**2 * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ (future - past[:, :1]))
    # Beyond the runs' range, the regression says nothing.
    within = observed.clip(past.min(axis=0), past.max(axis=0))
    return (observed[0] - past[:, :1]) + (within - past) @ slopes[:spans]
