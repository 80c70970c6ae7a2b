"""The counts of many locations on one grid of dates, and their common scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.days import day_number

Array = NDArray[np.float64]

PER = 100_000
# Keeps the root's slope finite at zero.
OFFSET = 0.5


def to_scale(counts: Array, population: Array) -> Array:
    """The fourth root of the rate per 100,000, on which changes are alike at any level."""
    return np.sqrt(np.sqrt((counts + OFFSET) * PER / population))


def from_scale(values: Array, population: Array) -> Array:
    return np.maximum(np.maximum(values, 0) ** 4 * population / PER - OFFSET, 0)


@dataclass(frozen=True, eq=False)
class Panel:
    """`counts` and each of `covariates` are (locations, points); `days` number the points."""

    counts: Array
    covariates: Mapping[str, Array]
    populations: Array
    days: NDArray[np.int64]
    step_days: int
    is_dated: bool

    @classmethod
    def of(cls, curves: Sequence[Epicurve]) -> Panel:
        """A location without a population counts as 100,000 people."""
        step = curves[0].step_days
        last = max(day_number(curve.end) for curve in curves)
        lags = [(last - day_number(curve.end)) // step for curve in curves]
        points = max(lag + len(curve) for lag, curve in zip(lags, curves, strict=True))

        def on_grid(series: Sequence[Array | float]) -> Array:
            grid = np.empty((len(curves), points))
            grid[:] = np.nan
            for row, curve, lag, values in zip(grid, curves, lags, series, strict=True):
                row[points - lag - len(curve) : points - lag] = values
            return grid

        names = dict.fromkeys(name for curve in curves for name in curve.covariates)
        return cls(
            on_grid([curve.counts for curve in curves]),
            {name: on_grid([c.covariates.get(name, np.nan) for c in curves]) for name in names},
            np.array([curve.population or PER for curve in curves], dtype=float),
            last + step * np.arange(1 - points, 1),
            step,
            curves[0].is_dated,
        )

    def positions_of(self, days: NDArray[np.int64]) -> NDArray[np.int64]:
        return (days - self.days[0]) // self.step_days

    def counts_on(self, rows: NDArray[np.int64], days: NDArray[np.int64]) -> Array:
        """NaN for a day outside the panel."""
        positions = self.positions_of(days)
        inside = np.clip(positions, 0, len(self.days) - 1)
        return np.where(positions == inside, self.counts[rows, inside], np.nan)

    @property
    def week(self) -> int:
        """Points in a week."""
        return 7 // self.step_days
