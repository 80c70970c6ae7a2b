"""Counts as correctors of format 1 read them: their smoothed levels, and their outliers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Positions = NDArray[np.int64]
Marks = NDArray[np.bool]

YEAR_DAYS = 365.2425
# Ratios by which a count must stand out. The slack keeps chance among small counts out of them.
SLACK = 3
SPIKE = 8
DIP = 25


@dataclass(frozen=True, eq=False)
class Counts:
    """One stream's `counts` and `covariates` (locations, points), on the day numbers `days`."""

    counts: Array
    covariates: Mapping[str, Array]
    populations: Array
    days: Positions
    step_days: int
    is_dated: bool

    @property
    def week(self) -> int:
        return 7 // self.step_days

    def at(self, rows: Positions, ends: Positions, offsets: Positions, table: Array) -> Array:
        """Return a table's values at `offsets` from each end, with NaN outside it."""
        positions = ends[:, None] + offsets
        inside = np.clip(positions, 0, table.shape[1] - 1)
        return np.where(positions == inside, table[rows[:, None], inside], np.nan)


@dataclass(frozen=True, eq=False)
class Levels:
    """Smoothed tables (locations, points), which are NaN before a location's first report.

    `own` is log(1 + the mean count of the last week). `others` is a log index of all the other
    locations, of which `reporting` had a report that week. `rising` is the mean sign of their
    changes over a week, and `scatter` the spread of those changes.
    """

    own: Array
    others: Array
    reporting: Array
    rising: Array
    scatter: Array
    other_size: Array

    @classmethod
    def of(cls, panel: Counts) -> Levels:
        """Compute the levels of every location, and of the others beside it, at every point."""
        means = weekly_means(panel.counts, panel.week)
        is_reporting, logs = ~np.isnan(means), np.log1p(means)
        reporting = _of_others(is_reporting)

        # Roots keep a large place, or a total among its parts, from standing for all. Chaining
        # the ratios of successive points keeps places that come and go from moving the index.
        roots = np.sqrt(means + 0.25)
        in_both = is_reporting & ~np.isnan(lagged(means, 1))
        now, before = (
            _of_others(np.where(in_both, r, 0)) + 1e-6 for r in (roots, lagged(roots, 1))
        )
        index = 2 * np.log(now / before).cumsum(axis=1)

        change = np.tanh(logs - lagged(logs, panel.week))
        changes = np.maximum(_of_others(~np.isnan(change)), 1)
        change = np.nan_to_num(change)
        mean = _of_others(change) / changes
        return cls(
            own=forward_filled(logs),
            others=np.where(reporting.cumsum(axis=1) > 0, index, np.nan),
            reporting=reporting,
            rising=_of_others(np.sign(change)) / changes,
            scatter=np.sqrt(np.maximum(_of_others(change**2) / changes - mean**2, 1e-8)),
            other_size=_of_others(np.nan_to_num(logs)) / np.maximum(reporting, 1),
        )


def weekly_means(counts: Array, week: int) -> Array:
    """Average the reports among the last `week` points; NaN where there is none."""
    known, reported = np.nan_to_num(counts), ~np.isnan(counts)
    total, reports = known.copy(), reported.astype(float)
    for lag in range(1, week):
        total[:, lag:] += known[:, :-lag]
        reports[:, lag:] += reported[:, :-lag]
    return np.divide(total, reports, out=np.full_like(total, np.nan), where=reports > 0)


def lagged(values: Array, points: int) -> Array:
    """Shift (series, points) later by so many `points`, with NaN at the start."""
    return np.pad(values, ((0, 0), (points, 0)), constant_values=np.nan)[:, :-points]


def _of_others(values: Array | NDArray[np.bool]) -> Array:
    """For each location, the sum over all the others."""
    return values.sum(axis=0, dtype=float) - values


def forward_filled(values: Array) -> Array:
    """Fill each gap of (series, points) with the last value before it, if there is one."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[1])), 1)
    return np.take_along_axis(values, latest, axis=1)


def isolated_outliers(counts: NDArray[np.floating], step_days: int) -> Marks:
    """Mark single counts of (series, points) that are far from all around them, as slips are.

    A leap in the last count may be a real surge, so it is never one of them.
    """
    is_daily = step_days == 1
    highest = reduce(np.fmax, _neighbours(counts, range(1, 8) if is_daily else (1, 2)))
    spikes = counts > SPIKE * (highest + SLACK)
    spikes[:, -1] = False
    # Days are held against the same weekday, since weekends may always be empty.
    lowest = reduce(np.fmin, _neighbours(counts, (7, 14) if is_daily else (1, 2)))
    adjacent = reduce(np.fmax, _neighbours(counts, (1,)))
    outliers = spikes | (DIP * (counts + 1) < np.minimum(lowest, adjacent))
    if not is_daily:
        outliers &= ~_continues_a_trend(counts)
    return outliers & (outliers != ~np.isnan(counts)).any(axis=1, keepdims=True)


def _continues_a_trend(counts: NDArray[np.floating]) -> Marks:
    """Mark the counts with neighbours on one side only, whose trend leads towards them.

    A fast epidemic can change a hundredfold in a week. So a first or last count is not suspect if
    the step to it, in logs, is at most twice the step between its two neighbours.
    """
    logs = np.log1p(counts)
    before, after, two_before, two_after = _neighbours(logs, (1, 2))

    def leads_here(near: Array, far: Array) -> Marks:
        step, trend = logs - near, near - far
        return (step * trend > 0) & (np.abs(step) <= 2 * np.abs(trend))

    is_first, is_last = np.isnan(np.fmax(before, two_before)), np.isnan(np.fmax(after, two_after))
    return (is_first & leads_here(after, two_after)) | (is_last & leads_here(before, two_before))


def _neighbours(counts: NDArray[np.floating], distances: range | tuple[int, ...]) -> list[Array]:
    reach, points = max(distances), counts.shape[1]
    padded = np.pad(counts, ((0, 0), (reach, reach)), constant_values=np.nan)
    starts = [reach + side * distance for distance in distances for side in (-1, 1)]
    return [padded[:, start : start + points] for start in starts]
