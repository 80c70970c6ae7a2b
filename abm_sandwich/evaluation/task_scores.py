"""Score each forecast of a table against its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.panel import Array
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import forecast_columns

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


def plain_and_log_wis(
    outcomes: Array, quantiles: NDArray[np.floating], levels: Array, offsets: Array
) -> dict[str, Array]:
    """Return the `wis` of quantiles (tasks, levels), and the `log_wis` of log(value + offset)."""
    logs = np.log(outcomes + offsets), np.log(quantiles.clip(0) + offsets[:, None])
    return {
        "wis": weighted_interval_score(outcomes, quantiles, levels),
        "log_wis": weighted_interval_score(*logs, levels),
    }


@dataclass(frozen=True, eq=False)
class TaskScores:
    """Holds a row of `scores` for each forecast, at its own levels, and its table's `first_rows`.

    `sizes` count each forecast's levels; a point has one. All that have more share `levels`, at
    which `quantiles` (forecasts, levels) keep them, to be scored again beside others.
    """

    scores: pd.DataFrame
    first_rows: NDArray[np.intp]
    sizes: NDArray[np.intp]
    levels: Array
    quantiles: NDArray[np.float32]

    @classmethod
    def of(cls, forecasts: pd.DataFrame, outcomes: Array, offsets: Array | float) -> "TaskScores":
        """Score a forecast table, given each row's outcome. A missing outcome scores NaN.

        `log_wis` is the WIS of log(value + offset).
        """
        keys = forecast_columns(forecasts)
        task_of_row = forecasts.groupby(keys, sort=False, observed=True).ngroup().to_numpy()
        first_rows, sizes = np.unique(task_of_row, return_index=True)[1], np.bincount(task_of_row)
        scores = forecasts[[*keys, "horizon"]].iloc[first_rows].reset_index(drop=True)
        levels = forecasts["quantile"].fillna(0.5).to_numpy(dtype=float)
        rounded, values = levels.round(6), forecasts["value"].to_numpy(dtype=float)
        errors = outcomes - values

        def wis(errors: Array) -> Array:
            return np.bincount(task_of_row, _twice_pinball(errors, levels)) / sizes

        def at(level: float, numbers: Array) -> Array:
            rows, by_task = rounded == level, np.full(len(scores), np.nan)
            by_task[task_of_row[rows]] = numbers[rows]
            return by_task

        scores["wis"] = wis(errors)
        scores["mae"] = np.abs(at(0.5, errors))
        for name, tail in _INTERVALS.items():
            # Each step is NaN where the forecast lacks that end of the interval.
            below, above = at(tail, errors), at(round(1 - tail, 6), errors)
            scores[name] = np.heaviside(below, 1) * np.heaviside(-above, 1)
        scores["log_wis"] = wis(np.log((outcomes + offsets) / (values.clip(0) + offsets)))

        held = pd.Series(rounded[sizes[task_of_row] > 1]).value_counts()
        shared = np.sort(held.index[held == (sizes > 1).sum()].to_numpy())
        quantiles = np.array([at(level, values) for level in shared], np.float32)
        return cls(scores, first_rows, sizes, shared, quantiles.reshape(-1, len(scores)).T)


def common_levels(parts: Sequence[TaskScores]) -> Array:
    """Return the levels that all forecasts but the points have, or the 23 if all are points."""
    held = [set(part.levels) for part in parts if (part.sizes > 1).any()]
    return np.array(sorted(set.intersection(*held))) if held else LEVELS


def _twice_pinball(errors: Array, levels: Array) -> Array:
    return 2 * errors * (levels - (errors < 0))
