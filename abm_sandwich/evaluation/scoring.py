"""Scores of forecasts against what was observed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.baseline import flat_baseline
from abm_sandwich.evaluation.bootstrap import ratio_intervals
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import (
    FORECAST,
    TASK,
    check_table,
    day_numbers,
    matching_curves,
)
from abm_sandwich.model.days import day_number

GROUPINGS = ("horizon", *TASK)
_INTERVALS = {"coverage_50": 0.25, "coverage_90": 0.05, "coverage_95": 0.025}


def weighted_interval_score(
    observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike = LEVELS
) -> NDArray[np.float64]:
    """Twice the mean pinball loss over the last axis of `quantiles`, which runs over `levels`.

    For a median and K central intervals this is the usual
    (|y − median| / 2 + Σ α/2 × interval score) / (K + 1/2). Lower is better.
    """
    quantiles, levels = np.asarray(quantiles, dtype=float), np.asarray(levels, dtype=float)
    if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"levels must be a sequence of numbers between 0 and 1, got {levels}.")
    if quantiles.shape[-1:] != levels.shape:
        raise InputError(
            f"quantiles needs {levels.size} values on its last axis, got shape {quantiles.shape}."
        )
    return _twice_pinball(np.asarray(observed, dtype=float)[..., None] - quantiles, levels).mean(-1)


def score(
    forecasts: pd.DataFrame,
    observed: Sequence[Epicurve],
    *,
    by: str | Sequence[str] = (),
    baseline: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """WIS, relative WIS, MAE and coverage of a forecast table: one row a model and group.

    A task is a location, origin and date whose count was observed. `by` takes any of "horizon",
    "location", "origin" and "date". Relative WIS is summed WIS over the baseline's, on the tasks
    that both have, with a 95% bootstrap interval. `baseline` names a model of the table. By
    default it is the one called "baseline" or "…-baseline", and failing that `flat_baseline`.
    """
    by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if not set(by) <= set(GROUPINGS):
        raise InputError(f"by takes any of {GROUPINGS}, got {by}.")
    check_table(forecasts)
    baseline = baseline_model(forecasts, baseline)
    tasks, curves = _task_scores(forecasts, observed)
    if baseline is None:
        reference = _flat_scores(tasks.drop_duplicates(TASK), curves)
    else:
        reference = tasks[tasks["model"] == baseline]
    tasks = tasks.merge(reference[[*TASK, "wis"]], "left", on=TASK, suffixes=("", "_baseline"))

    groups = tasks.groupby(["model", *by], observed=True)
    scores = groups[["wis", "mae", *_INTERVALS]].mean()
    scores.insert(0, "tasks", groups.size())
    relative = _relative_wis(tasks.assign(group=groups.ngroup()), seed).reindex(range(len(scores)))
    for position, name in enumerate(relative, start=2):
        scores.insert(position, name, relative[name].to_numpy())
    return scores.reset_index()


def baseline_model(forecasts: pd.DataFrame, name: str | None = None) -> str | None:
    """The model of the table that `score` compares with, or None for the flat baseline."""
    models = sorted(forecasts["model"].unique())
    if name is not None:
        if name not in models:
            raise InputError(f"The baseline {name!r} is not among the models {models}.")
        return name
    found = [model for model in models if f"-{model}".lower().endswith("-baseline")]
    if len(found) > 1:
        raise InputError(f"Any of {found} could be the baseline. Name one as the baseline.")
    return found[0] if found else None


def _twice_pinball(errors: NDArray[np.float64], levels: NDArray[np.float64]) -> NDArray[np.float64]:
    return 2 * errors * (levels - (errors < 0))


def _task_scores(
    forecasts: pd.DataFrame, observed: Sequence[Epicurve]
) -> tuple[pd.DataFrame, dict[str, Epicurve]]:
    task_of_row = forecasts.groupby(FORECAST, sort=False, observed=True).ngroup().to_numpy()
    first_rows = np.unique(task_of_row, return_index=True)[1]
    tasks = forecasts[[*FORECAST, "horizon"]].iloc[first_rows].reset_index(drop=True)
    curves = matching_curves(tasks, observed)
    counts = _observed_counts(tasks, curves)
    if np.isnan(counts).all():
        first, last = (str(tasks["date"].agg(end))[:10] for end in ("min", "max"))
        location, curve = next(iter(curves.items()))
        raise InputError(
            f"No forecast has an observed count. They are for {first} to {last}, and the counts "
            f"of {location} run from {curve.start} to {curve.end}, by {curve.unit}. "
            "Give counts for the same dates."
        )

    levels = forecasts["quantile"].fillna(0.5).to_numpy(dtype=float)
    errors = counts[task_of_row] - forecasts["value"].to_numpy(dtype=float)

    def error_at(level: float) -> NDArray[np.float64]:
        rows = np.abs(levels - level) < 1e-6
        by_task = np.full(len(tasks), np.nan)
        by_task[task_of_row[rows]] = errors[rows]
        return by_task

    tasks["count"] = counts
    losses = np.bincount(task_of_row, _twice_pinball(errors, levels))
    tasks["wis"] = losses / np.bincount(task_of_row)
    tasks["mae"] = np.abs(error_at(0.5))
    for name, tail in _INTERVALS.items():
        # Each step is NaN where the forecast lacks that end of the interval.
        tasks[name] = np.heaviside(error_at(tail), 1) * np.heaviside(-error_at(1 - tail), 1)
    return tasks.dropna(subset="count"), curves


def _observed_counts(tasks: pd.DataFrame, curves: Mapping[str, Epicurve]) -> NDArray[np.float64]:
    counts, days = np.full(len(tasks), np.nan), day_numbers(tasks["date"])
    for location, rows in tasks.groupby("location", observed=True).indices.items():
        if (curve := curves.get(location)) is not None:
            positions, off_grid = np.divmod(days[rows] - day_number(curve.start), curve.step_days)
            inside = (off_grid == 0) & (positions >= 0) & (positions < len(curve))
            counts[rows[inside]] = curve.counts[positions[inside]]
    return counts


def _flat_scores(tasks: pd.DataFrame, curves: Mapping[str, Epicurve]) -> pd.DataFrame:
    quantiles = np.full((len(tasks), LEVELS.size), np.nan)
    horizons, origins = tasks["horizon"].to_numpy(dtype=int), day_numbers(tasks["origin"])
    for (location, _), rows in tasks.groupby(["location", "origin"], observed=True).indices.items():
        curve, rows = curves[location], rows[horizons[rows] >= 1]
        if not rows.size:
            continue
        length = (origins[rows[0]] - day_number(curve.start)) // curve.step_days + 1
        known = curve.counts[: max(length, 0)]
        if not np.isnan(known).all():
            flat = flat_baseline(Epicurve(known), horizons[rows].max())
            quantiles[rows] = flat[horizons[rows] - 1]
    return tasks.assign(wis=weighted_interval_score(tasks["count"], quantiles))


def _relative_wis(tasks: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Indexed by group, for the groups that share a task with the baseline."""
    shared = tasks.dropna(subset="wis_baseline")
    names = ["relative_wis", "relative_wis_lower", "relative_wis_upper"]
    if shared.empty:
        return pd.DataFrame(columns=names, dtype=float)
    sums = shared.groupby("group")[["wis", "wis_baseline"]].sum()
    origins = day_numbers(shared["origin"])
    intervals = ratio_intervals(
        shared["wis"].to_numpy(),
        shared["wis_baseline"].to_numpy(),
        groups=shared["group"].to_numpy(),
        origins=origins,
        reach_days=(day_numbers(shared["date"]) - origins).max(),
        seed=seed,
    )
    columns = np.column_stack([sums["wis"] / sums["wis_baseline"], intervals[sums.index]])
    return pd.DataFrame(columns, index=sums.index, columns=names)
