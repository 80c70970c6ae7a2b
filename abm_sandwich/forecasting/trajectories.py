"""Simulated futures. Every quantile, total and figure of a forecast is a view of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.process.observe import within

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """Simulated futures of reported counts, as `paths` of shape (draws, locations, steps).

    A location's first step follows its origin, a day number (days since 1970, for a date). No
    path counts more than the location's `people`: those who are left to infect.
    """

    paths: NDArray[np.floating]
    origins: NDArray[np.int64]
    step_days: int
    people: Array
    series: str = "incidence"

    @classmethod
    def joined(cls, parts: Sequence[Trajectories]) -> Trajectories:
        """Put the locations of all the `parts` side by side, in order."""
        return replace(
            parts[0],
            paths=np.concatenate([part.paths for part in parts], axis=1),
            origins=np.concatenate([part.origins for part in parts]),
            people=np.concatenate([part.people for part in parts]),
        )

    def __repr__(self) -> str:
        draws, locations, steps = self.paths.shape
        return f"Trajectories({draws:,} draws × {locations:,} location(s) × {steps} steps)"

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, rows: Any) -> Trajectories:
        """The locations of a slice or a list of rows."""
        origins, people = self.origins[rows], self.people[rows]
        return replace(self, paths=self.paths[:, rows], origins=origins, people=people)

    def quantiles(self, levels: ArrayLike = LEVELS) -> Array:
        """Return the quantiles over the draws, of shape (locations, steps, levels)."""
        return sample_quantiles(self.paths, levels)

    def totals(self) -> Array:
        """Sum each path over its steps, which gives (draws, locations)."""
        return self.paths.sum(axis=2, dtype=float)

    def with_quantiles(self, quantiles: Array) -> Trajectories:
        """Move the paths so that they have these (locations, steps, 23) quantiles.

        At each step a draw takes the value of its own rank (ensemble copula coupling). Between
        and beyond the quantiles, log(1 + count) is linear in the rank's normal score.

        Spread that the ABM lacks is of a kind that lasts, so it goes to the paths by their overall
        height before they are ranked. Otherwise a day's noise would be blown up to fill it, and
        every path would have a spike for its peak.
        """
        draws = len(self.paths)
        knots, scores = ndtri(LEVELS), ndtri((np.arange(draws) + 0.5) / draws)
        left = np.clip(np.searchsorted(knots, scores) - 1, 0, len(knots) - 2)
        along = (scores - knots[left]) / np.diff(knots)[left]
        logs = np.log1p(quantiles)
        counts = np.expm1(logs.take(left, 2) + along * np.diff(logs).take(left, 2))

        widening = np.maximum(np.diff(logs - np.log1p(self.quantiles())), 0)
        shifts = widening.cumsum(2).take(left, 2) - (1 - along.clip(0, 1)) * widening.take(left, 2)
        paths, steps = np.empty_like(counts), np.arange(counts.shape[1])[:, None]
        for row, own in enumerate(self.paths.transpose(1, 2, 0)):
            own = np.log1p(own, dtype=np.float32, order="C")
            by_height = own.sum(axis=0).argsort()
            order = (own.take(by_height, 1) + shifts[row]).argsort()
            paths[row, steps, by_height.take(order)] = counts[row]
        return self._with_counts(paths.transpose(2, 0, 1))

    def times(self, factors: NDArray[np.floating]) -> Trajectories:
        """Multiply the paths by `factors`, and round them to whole cases."""
        return self._with_counts(self.paths * factors)

    def moved(self, source: Trajectories, target: Trajectories) -> Trajectories:
        """Scale the paths by the ratio that takes those of `source` to those of `target`.

        Cases that these paths only delay come back at the ratio of the steps that they left.
        Otherwise a wave that is put off until the correction has faded would seem to add cases.
        """
        # Half a case keeps the ratio near 1 where both have died out and these paths go on.
        half = np.float64(0.5)
        ratio = (target.paths + half) / (source.paths + half)
        gap = np.subtract(source.paths, self.paths, dtype=float)
        fewer, more = gap.clip(min=0), (-gap).clip(min=0)
        averted = fewer.cumsum(axis=2)
        delayed = (averted - (more.cumsum(axis=2) - more)).clip(0, more)
        ratio_left = (fewer * ratio).cumsum(axis=2) / np.maximum(averted, half)
        return self._with_counts(
            (self.paths + half) * ratio - half + delayed * (ratio_left - ratio)
        )

    def _with_counts(self, paths: NDArray[np.floating]) -> Trajectories:
        draws, locations, steps = paths.shape
        counts = np.round(np.maximum(paths, 0)).reshape(-1, steps).T
        counts = within(counts, np.tile(self.people, draws), self.series)
        return replace(self, paths=counts.T.reshape(draws, locations, steps))


def sample_quantiles(samples: NDArray[np.floating], levels: ArrayLike = LEVELS) -> Array:
    """Take quantiles over the first axis, onto a new last axis. Each is one of the samples."""
    ordered = np.moveaxis(samples, 0, -1).copy()
    ordered.sort()
    ranks = np.ceil(np.asarray(levels) * len(samples) - 1e-9).astype(int) - 1
    return ordered[..., np.maximum(ranks, 0)].astype(float)
