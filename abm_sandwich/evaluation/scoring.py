"""Score forecasts against what was observed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation import skill
from abm_sandwich.evaluation.baseline import latin_hypercube, walk_quantiles
from abm_sandwich.evaluation.reading import one_spelling
from abm_sandwich.evaluation.units import check_units, log_offset
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import (
    FORECAST,
    TASK,
    check_table,
    day_numbers,
    matching_curves,
    refuse_rows,
)
from abm_sandwich.model.days import day_number

QUANTILE_SKILLS = {"wis": "relative_skill", "log_wis": "log_relative_skill"}
_INTERVALS = {"coverage_50": 0.25, "coverage_90": 0.05, "coverage_95": 0.025}


def weighted_interval_score(
    observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike = LEVELS
) -> NDArray[np.float64]:
    """Compute twice the mean pinball loss over the last axis of `quantiles`, at these `levels`.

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
    forecasts: pd.DataFrame | Iterable[pd.DataFrame],
    observed: Sequence[Epicurve],
    *,
    by: str | Sequence[str] = (),
    baseline: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Compute a forecast table's WIS, MAE, coverage and relative skill, by model and group.

    A task is a location, origin and date whose count was observed. `by` takes any of "horizon",
    "location", "origin" and "date". Relative WIS is summed WIS over the baseline's, on the tasks
    that both have, with a 95% bootstrap interval. `baseline` names a model of the table. By
    default it is the one called "baseline" or "…-baseline", and failing that `flat_baseline`.
    The table may come in parts, as from `forecasts_by_model`; only one is in memory at a time.
    """
    by = skill.groupings(by)
    offset = log_offset(np.concatenate([[], *(curve.counts for curve in observed)]))
    parts = [forecasts] if isinstance(forecasts, pd.DataFrame) else forecasts
    tasks = pd.concat([_task_scores(part, observed, offset) for part in parts], ignore_index=True)
    tasks["location"] = one_spelling(tasks["location"])
    refuse_rows(tasks, tasks.duplicated(FORECAST), "is in two files. Remove one")
    baseline = skill.baseline_model(tasks["model"].unique(), baseline)
    curves = matching_curves(tasks, observed)
    if tasks["wis"].isna().all():
        first, last = (str(tasks["date"].agg(end))[:10] for end in ("min", "max"))
        location, curve = next(iter(curves.items()))
        raise InputError(
            f"No forecast has an observed count. They are for {first} to {last}, and the counts "
            f"of {location} run from {curve.start} to {curve.end}, by {curve.unit}. "
            "Give counts for the same dates."
        )
    tasks = tasks.dropna(subset="wis").reset_index(drop=True)
    if baseline is None:
        reference = _flat_scores(tasks.drop_duplicates(TASK), curves, offset)
    else:
        reference = tasks[tasks["model"] == baseline]
    return skill.summary(tasks, reference, QUANTILE_SKILLS, by, seed)


def quantile_scores(
    forecasts: pd.DataFrame, outcomes: NDArray[np.float64], offset: float
) -> pd.DataFrame:
    """Score each forecast, given the outcome for each row. A missing outcome scores NaN.

    `log_wis` is the WIS of log(value + `offset`).
    """
    check_units(forecasts, outcomes)
    task_of_row = forecasts.groupby(FORECAST, sort=False, observed=True).ngroup().to_numpy()
    first_rows = np.unique(task_of_row, return_index=True)[1]
    tasks = forecasts[[*FORECAST, "horizon"]].iloc[first_rows].reset_index(drop=True)
    levels = forecasts["quantile"].fillna(0.5).to_numpy(dtype=float)
    values = forecasts["value"].to_numpy(dtype=float)
    errors = outcomes - values

    def wis(errors: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(task_of_row, _twice_pinball(errors, levels)) / np.bincount(task_of_row)

    def error_at(level: float) -> NDArray[np.float64]:
        rows = np.abs(levels - level) < 1e-6
        by_task = np.full(len(tasks), np.nan)
        by_task[task_of_row[rows]] = errors[rows]
        return by_task

    tasks["wis"] = wis(errors)
    tasks["mae"] = np.abs(error_at(0.5))
    for name, tail in _INTERVALS.items():
        # Each step is NaN where the forecast lacks that end of the interval.
        tasks[name] = np.heaviside(error_at(tail), 1) * np.heaviside(-error_at(1 - tail), 1)
    tasks["log_wis"] = wis(np.log((outcomes + offset) / (values.clip(0) + offset)))
    return tasks


def _twice_pinball(errors: NDArray[np.float64], levels: NDArray[np.float64]) -> NDArray[np.float64]:
    return 2 * errors * (levels - (errors < 0))


def _task_scores(table: pd.DataFrame, observed: Sequence[Epicurve], offset: float) -> pd.DataFrame:
    check_table(table)
    names = table["location"].unique()
    known = {location_key(curve.location) for curve in observed} | {"all"}
    # One model may forecast only other places; `score` refuses it if all do.
    is_unknown = len(observed) > 1 and known.isdisjoint(map(location_key, names))
    curves = {} if is_unknown else matching_curves(table, observed)
    return quantile_scores(table, _observed_counts(table, curves), offset)


def _observed_counts(tasks: pd.DataFrame, curves: Mapping[str, Epicurve]) -> NDArray[np.float64]:
    counts, days = np.full(len(tasks), np.nan), day_numbers(tasks["date"])
    for location, rows in tasks.groupby("location", observed=True).indices.items():
        if (curve := curves.get(location)) is not None:
            positions, off_grid = np.divmod(days[rows] - day_number(curve.start), curve.step_days)
            inside = (off_grid == 0) & (positions >= 0) & (positions < len(curve))
            counts[rows[inside]] = curve.counts[positions[inside]]
    return counts


def _flat_scores(
    tasks: pd.DataFrame, curves: Mapping[str, Epicurve], offset: float
) -> pd.DataFrame:
    quantiles, uniforms = np.full((len(tasks), LEVELS.size), np.nan), cache(latin_hypercube)
    horizons, origins = tasks["horizon"].to_numpy(dtype=int), day_numbers(tasks["origin"])
    for (location, _), rows in tasks.groupby(["location", "origin"], observed=True).indices.items():
        curve, rows = curves[location], rows[horizons[rows] >= 1]
        if not rows.size:
            continue
        length = (origins[rows[0]] - day_number(curve.start)) // curve.step_days + 1
        known = curve.counts[: max(length, 0)]
        if not np.isnan(known).all():
            flat = walk_quantiles(known, horizons[rows].max(), uniforms)
            quantiles[rows] = flat[horizons[rows] - 1]
    counts = _observed_counts(tasks, curves)
    logs = np.log(counts + offset), np.log(quantiles + offset)
    wis, log_wis = weighted_interval_score(counts, quantiles), weighted_interval_score(*logs)
    return tasks.assign(model="", wis=wis, log_wis=log_wis)
