"""The part of the prior that lies near one observed curve."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The share of the posterior that a box leaves out on each side.
TAIL = 0.001
_CANDIDATES = 64


@dataclass(frozen=True)
class Box:
    """The normal scores z with `low` ≤ `axes` · z ≤ `high`.

    The prior of the scores is a standard normal along any orthogonal axes, so a box can lie along
    a ridge of the posterior and still be sampled exactly.
    """

    axes: Sequence[Sequence[float]]
    low: Sequence[float]
    high: Sequence[float]

    @classmethod
    def around(cls, scores: Array) -> Box:
        """Fit a box along the principal axes of posterior draws (draws, parameters)."""
        axes = np.linalg.eigh(np.atleast_2d(np.cov(scores.T)))[1].T
        low, high = np.quantile(scores @ axes.T, [TAIL, 1 - TAIL], axis=0)
        return cls(axes.tolist(), low.tolist(), high.tolist())

    def holds(self, scores: Array) -> NDArray[np.bool]:
        """Say for each row of `scores` (draws, parameters) whether it lies in the box."""
        along = scores @ np.transpose(self.axes)
        return ((along >= self.low) & (along <= self.high)).all(axis=1)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw normal scores (size, parameters) from the prior within the box."""
        from scipy.special import ndtr, ndtri

        levels = rng.uniform(ndtr(self.low), ndtr(self.high), (size, len(self.low)))
        return ndtri(levels) @ np.array(self.axes)


@dataclass(frozen=True)
class Neighbourhood:
    """Observed `counts` (series, points), None where missing, and the `boxes` that bound the prior.

    Cutting the prior where the posterior has no mass leaves the posterior as it is.
    """

    counts: Sequence[Sequence[float | None]]
    boxes: tuple[Box, ...] = ()

    @classmethod
    def of(cls, table: Neighbourhood | Mapping[str, Any]) -> Neighbourhood:
        if isinstance(table, Neighbourhood):
            return table
        return cls(table["counts"], tuple(Box(**box) for box in table["boxes"]))

    def to_dict(self) -> dict[str, Any]:
        return {"counts": self.counts, "boxes": [asdict(box) for box in self.boxes]}

    @property
    def observed(self) -> NDArray[np.float32]:
        return np.array(self.counts, np.float32)

    def is_around(self, counts: Array) -> bool:
        """Say whether `counts` (series, points) are the observed ones."""
        return np.array_equal(counts.astype(np.float32), self.observed, equal_nan=True)

    def with_box(self, box: Box) -> Neighbourhood:
        """Return the part of this neighbourhood that also lies within `box`."""
        return Neighbourhood(self.counts, (*self.boxes, box))

    def padded(self, points: int) -> NDArray[np.float32]:
        """Return the counts as one curve (1, series, points), missing after their end."""
        after = points - len(self.counts[0])
        return np.pad(self.observed, ((0, 0), (0, after)), constant_values=np.nan)[None]

    def holds(self, scores: Array) -> NDArray[np.bool]:
        """Say for each row of `scores` (draws, parameters) whether it lies in every box."""
        return np.all([np.ones(len(scores), bool), *(b.holds(scores) for b in self.boxes)], axis=0)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw normal scores (size, parameters) from the prior within every box."""
        kept: list[Array] = []
        while len(kept) < size:
            candidates = self.boxes[-1].sample(rng, max(size, _CANDIDATES))
            kept += list(candidates[self.holds(candidates)])
        return np.array(kept[:size])
