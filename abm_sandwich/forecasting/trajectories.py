"""Simulated futures. Every quantile, total and figure of a forecast is a view of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from abm_sandwich.data.epicurve import SeriesKey
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.process.observe import within

Array = NDArray[np.float64]
Ranks = NDArray[np.intp]

# What a count of 0 stands for in a ratio: the mean rate behind it, by Jeffreys' prior.
HALF_A_CASE = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """Simulated futures of reported counts, as `paths` of shape (draws, series, steps).

    `keys` give each series' location, age group and stream. Its first step follows its origin, a
    day number (days since 1970, for a date). No path counts more than the series' `people`: those
    who are left to infect.
    """

    paths: NDArray[Any]
    origins: NDArray[np.int64]
    step_days: int
    people: Array
    series: str = "incidence"
    keys: tuple[SeriesKey, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence[Trajectories]) -> Trajectories:
        """Put the series of all the `parts` side by side, in order."""
        return replace(
            parts[0],
            paths=np.concatenate([part.paths for part in parts], axis=1),
            origins=np.concatenate([part.origins for part in parts]),
            people=np.concatenate([part.people for part in parts]),
            keys=tuple(key for part in parts for key in part.keys),
        )

    def __repr__(self) -> str:
        draws, series, steps = self.paths.shape
        return f"Trajectories({draws:,} draws × {series:,} series × {steps} steps)"

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, rows: Any) -> Trajectories:
        """The series of a slice or a list of rows."""
        keys = tuple(self.keys[row] for row in np.arange(len(self))[rows]) if self.keys else ()
        origins, people = self.origins[rows], self.people[rows]
        return replace(self, paths=self.paths[:, rows], origins=origins, people=people, keys=keys)

    def quantiles(self, levels: ArrayLike = LEVELS) -> Array:
        """Return the quantiles over the draws, of shape (series, steps, levels)."""
        return sample_quantiles(self.paths, levels)

    def totals(self) -> Array:
        """Sum each path over its steps, which gives (draws, series)."""
        return self.paths.sum(axis=2, dtype=float)

    def ranks(self, quantiles: Array) -> Ranks:
        """Rank the draws at each step, (series, steps, draws), for a move to these `quantiles`.

        Spread that the ABM lacks is of a kind that lasts, so it goes to the paths by their overall
        height before they are ranked. Otherwise a day's noise would be blown up to fill it, and
        every path would have a spike for its peak.
        """
        draws = len(self.paths)
        left, along = _among_levels(draws)
        widening = np.maximum(np.diff(np.log1p(quantiles) - np.log1p(self.quantiles())), 0)
        shifts = widening.cumsum(2).take(left, 2) - (1 - along.clip(0, 1)) * widening.take(left, 2)
        ranks, steps = np.empty(shifts.shape, np.intp), np.arange(shifts.shape[1])[:, None]
        for row, own in enumerate(self.paths.transpose(1, 2, 0)):
            own = np.log1p(own, dtype=np.float32, order="C")
            by_height = own.sum(axis=0).argsort()
            order = (own.take(by_height, 1) + shifts[row]).argsort()
            ranks[row, steps, by_height.take(order)] = np.arange(draws)
        return ranks

    def with_quantiles(self, quantiles: Array, ranks: Ranks | None = None) -> Trajectories:
        """Move the paths so that they have these (series, steps, 23) quantiles.

        At each step a draw takes the value of its own rank (ensemble copula coupling). Between
        and beyond the quantiles, log(1 + count) is linear in the rank's normal score. Several
        models can share one set of `ranks`.
        """
        left, along = _among_levels(len(self.paths))
        logs = np.log1p(quantiles)
        ordered = np.expm1(logs.take(left, 2) + along * np.diff(logs).take(left, 2))
        ranks = self.ranks(quantiles) if ranks is None else ranks
        starts = np.arange(0, ordered.size, len(left)).reshape(*ordered.shape[:2], 1)
        return self.with_counts(ordered.take(starts + ranks).transpose(2, 0, 1))

    def times(self, factors: NDArray[np.floating]) -> Trajectories:
        """Multiply the paths by `factors`, and round them to whole cases."""
        return self.with_counts(self.paths * factors)

    def with_counts(self, paths: NDArray[np.floating]) -> Trajectories:
        """Take other paths, rounded to whole cases, and cut where they pass the `people`."""
        counts = np.round(np.maximum(paths, 0))
        for row in np.flatnonzero(counts.sum(axis=2).max(axis=0) > self.people):
            within(counts[:, row].T, np.full(len(counts), self.people[row]), self.series)
        return replace(self, paths=counts)


def compact(counts: NDArray[Any]) -> NDArray[Any]:
    """Store whole counts in two bytes each if they fit, and otherwise in four."""
    return counts.astype(np.int16 if counts.max() <= np.iinfo(np.int16).max else np.float32)


def sample_quantiles(samples: NDArray[np.floating], levels: ArrayLike = LEVELS) -> Array:
    """Take quantiles over the first axis, onto a new last axis. Each is one of the samples."""
    ordered = samples.transpose(*range(1, samples.ndim), 0).copy()
    ordered.sort()
    ranks = np.ceil(np.asarray(levels) * len(samples) - 1e-9).astype(int) - 1
    return ordered[..., np.maximum(ranks, 0)].astype(float)


@cache
def _among_levels(draws: int) -> tuple[NDArray[np.intp], Array]:
    """For each rank, the level below it, and how far its normal score lies towards the next."""
    knots, scores = ndtri(LEVELS), ndtri((np.arange(draws) + 0.5) / draws)
    left = np.clip(np.searchsorted(knots, scores) - 1, 0, len(knots) - 2)
    return left, (scores - knots[left]) / np.diff(knots)[left]
