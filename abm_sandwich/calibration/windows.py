"""What a calibrator is shown: counts that end at the present, and what is known beside them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Windows:
    """A calibrator's input: `counts` (windows, series, points), which are NaN where missing.

    `given` holds each known parameter's value for each window. `ranges` hold (windows, 2) levels of
    a prior's CDF, between which the parameter is known to lie. `earlier_cases` came before a
    window, within a year of its end.
    """

    counts: NDArray[np.floating]
    given: Values
    ranges: Values
    earlier_cases: Array

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Windows:
        return Windows(
            self.counts[rows],
            {name: values[rows] for name, values in self.given.items()},
            {name: levels[rows] for name, levels in self.ranges.items()},
            self.earlier_cases[rows],
        )

    def ending_at(self, rows: NDArray[np.integer], ends: NDArray[np.integer]) -> Windows:
        """Move the windows of `rows` back, so that they hold nothing after the points `ends`."""
        positions = ends[:, None] + np.arange(1 - self.counts.shape[2], 1)
        counts = self.counts[rows[:, None], :, np.maximum(positions, 0)]
        counts[positions < 0] = np.nan
        return replace(self[rows], counts=counts.transpose(0, 2, 1))

    def without(self, points: NDArray[np.bool]) -> Windows:
        """Return the same windows, with the marked (windows, points) made missing."""
        return replace(self, counts=np.where(points[:, None], np.nan, self.counts))

    def streams(self, seed: int) -> Streams:
        """Make a random stream for each window, from its own content and the seed alone."""
        content = np.column_stack([self.counts.reshape(len(self), -1), *self.given.values()])
        return Streams.of_seed(seed).for_rows(content)

    def population(self, model: Model) -> Array:
        fixed = np.full(len(self), model.priors["population"].support[0])
        return self.given.get("population", fixed)

    @cached_property
    def reported(self) -> NDArray[np.bool]:
        return ~np.isnan(self.counts)

    @property
    def cases_this_year(self) -> Array:
        return self.earlier_cases + np.nansum(self.counts[:, 0], axis=1, dtype=float)

    def recent_mean(self, points: int) -> Array:
        """Average each series' reports among its last `points`, as (windows, series)."""
        reports = self.reported[:, :, -points:].sum(axis=2)
        return np.nansum(self.counts[:, :, -points:], axis=2, dtype=float) / np.maximum(reports, 1)


def log_anchor(windows: Windows, model: Model) -> Array:
    """Return the log of the last week's mean count, (windows, series).

    The network sees counts and gives the present level relative to it, so one network serves every
    size of outbreak, and a forecast starts where the reports end.
    """
    return np.log(windows.recent_mean(model.week) + 0.5 / model.week)


def latest_reports(counts: NDArray[np.floating]) -> NDArray[np.int64]:
    """Find for each of (series, points) the position of the last report up to it, or −1."""
    positions = np.where(np.isnan(counts), -1, np.arange(counts.shape[1]))
    return np.maximum.accumulate(positions, axis=1)


def forward_filled(values: NDArray[np.floating]) -> Array:
    """Fill each gap of (…, points) with the last value before it, if there is one."""
    rows = values.reshape(-1, values.shape[-1])
    filled = np.take_along_axis(rows, np.maximum(latest_reports(rows), 0), axis=1)
    return filled.astype(float, copy=False).reshape(values.shape)
