"""A panel's smoothed levels, from which the heads' features are read. None looks ahead."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import forward_filled
from abm_sandwich.data.panel import Array, Panel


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
    def of(cls, panel: Panel) -> Levels:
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
