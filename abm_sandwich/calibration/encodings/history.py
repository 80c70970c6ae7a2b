"""The network's inputs for the years before the present: their waves, and the calendar."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.process.seasons import harmonics

Singles = NDArray[np.floating]

YEAR_WEEKS = 52
# What earlier years did is given from this week of the year to so many weeks before or after it.
_WEEKS_AHEAD = np.array([-8, -4, -2, 2, 4, 8, 13, 20])
_QUIET_WEEKS = 4


def history_inputs(windows: Windows) -> list[Singles]:
    """Summarise all the weeks of each window, in logs that are relative to its last week."""
    years = -(-windows.weeks.shape[1] // YEAR_WEEKS)
    weeks = np.full((len(windows), years * YEAR_WEEKS), np.nan, np.float32)
    weeks[:, -windows.weeks.shape[1] :] = windows.weeks
    present = (windows.log_anchor[:, :1] + np.log(7 / windows.step_days)).astype(np.float32)
    logs = np.log(weeks + 0.5) - present
    is_known = ~np.isnan(logs)

    fortnights = _mean_of_pairs(logs)
    by_year = fortnights.reshape(len(logs), years, -1)
    highs, lows = np.fmax.reduce(by_year, axis=2), np.fmin.reduce(by_year, axis=2)
    heights = np.exp(fortnights - np.fmax.reduce(highs, axis=1, keepdims=True))
    totals = np.log(np.nansum(np.exp(by_year), axis=2) + 1e-3)
    months = _mean_of_pairs(_mean_of_pairs(is_known.astype(np.float32)))
    inputs = [np.arcsinh(fortnights), heights, months, highs, lows, totals]

    # Seasons show as waves in the level and in its growth.
    waves = np.array(harmonics(7 * np.arange(-logs.shape[1], 0) + 3.5), np.float32)
    known = np.maximum(is_known.sum(axis=1, keepdims=True), YEAR_WEEKS)
    level = np.nan_to_num(logs)
    level -= (
        is_known * level.sum(axis=1, keepdims=True) / np.maximum(is_known.sum(1, keepdims=True), 1)
    )
    growth = np.nan_to_num(np.diff(logs, prepend=logs[:, :1])).clip(-1, 1)
    inputs += [np.einsum("wt,kt->wk", series, waves) / known for series in (level, growth)]

    for year in range(1, years):
        then = fortnights[:, (_WEEKS_AHEAD - YEAR_WEEKS * year) // 2 - 1]
        inputs.append(np.arcsinh(2 * (then - fortnights[:, [-YEAR_WEEKS * year // 2 - 1]])))
    inputs += [*harmonics(windows.day_of_year), np.isnan(windows.day_of_year) * 1.0]
    return [np.nan_to_num(table) for table in inputs]


def quietest_level(windows: Windows) -> Array:
    """Estimate the lowest mean count of a step, over some weeks, of the last year."""
    weeks = windows.weeks[:, -YEAR_WEEKS:]
    months = _mean_of_pairs(_mean_of_pairs(weeks[:, weeks.shape[1] % _QUIET_WEEKS :]))
    lowest = np.fmin.reduce(months, axis=1, initial=np.inf, dtype=float)
    return np.minimum((lowest + 0.5) * windows.step_days / 7, np.exp(windows.log_anchor[:, 0]))


def _mean_of_pairs(values: Singles) -> Singles:
    """Average neighbouring columns. A pair is NaN only if both are."""
    first, second = values[:, ::2], values[:, 1::2]
    return (np.fmax(first, second) + np.fmin(first, second)) / 2
