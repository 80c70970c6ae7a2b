"""Random numbers that depend on a run's own stream, and never on the runs beside it."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich import _core

Array = NDArray[np.float64]
Words = NDArray[np.uint64]

_STEP = np.uint64(0x9E3779B97F4A7C15)

# A binomial count with this many trials is a Poisson one.
_POISSON_TRIALS = 2e9


@dataclass(frozen=True, eq=False)
class Streams:
    """One random stream for each run. Draws are (rows, runs), and asking again repeats them.

    Row i does not depend on the number of rows. `streams["noise"]` are unrelated streams for
    one purpose, so that a scenario shares each purpose's numbers with its baseline.
    """

    starts: Words

    @classmethod
    def of_seed(cls, seed: int) -> Streams:
        """Make the single stream of a seed."""
        return cls(_mixed(np.array([seed % 2**64], np.uint64) + _STEP))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, purpose: str) -> Streams:
        return Streams(_mixed(self.starts ^ np.uint64(zlib.crc32(purpose.encode()))))

    def split(self, parts: int) -> Streams:
        """Split each stream into `parts` streams. The first ones do not depend on `parts`."""
        return Streams(_mixed(self.starts[:, None] + _mixed(_steps(parts))).ravel())

    def for_rows(self, table: NDArray[np.floating]) -> Streams:
        """Derive a stream for each row of `table`, which depends on that row's values alone."""
        values = np.nan_to_num(table.reshape(len(table), -1), nan=-1).astype(np.float64) + 0.0
        words = _mixed(values.view(np.uint64) + _steps(values.shape[1]))
        return Streams(_mixed(words.sum(axis=1) + self.starts))

    def uniform(self, rows: int) -> Array:
        """Draw (rows, runs) uniform variates on (0, 1)."""
        return self._draw(_core.Family.uniform, rows)

    def normal(self, rows: int) -> Array:
        """Draw (rows, runs) standard normal variates."""
        return self._draw(_core.Family.normal, rows)

    def gamma(self, rows: int, shape: Array) -> Array:
        """Draw gamma variates of scale 1. `shape` is (runs,) or (rows, runs)."""
        if not np.isfinite(shape).all():
            # The core draws until it accepts one, and with such a shape it never would.
            raise ValueError("The shape of a gamma variate must be finite.")
        is_small = shape < 1
        drawn = self._draw(_core.Family.gamma, rows, shape + is_small)
        if is_small.any():
            drawn *= self["small shapes"].uniform(rows) ** (is_small / shape)
        return drawn

    def binomial(self, trials: Array, chance: Array) -> Array:
        """Draw binomial variates, for whole numbers of `trials` of shape (rows, runs)."""
        return self._draw(_core.Family.binomial, len(trials), trials, chance)

    def poisson(self, rows: int, mean: Array | float) -> Array:
        """Draw Poisson variates. `mean` is (runs,) or (rows, runs)."""
        trials = np.broadcast_to(_POISSON_TRIALS, (rows, len(self)))
        return self.binomial(trials, np.minimum(np.divide(mean, _POISSON_TRIALS), 1))

    def _draw(
        self,
        family: _core.Family,
        rows: int,
        size: Array | None = None,
        chance: Array | None = None,
    ) -> Array:
        return _core.draw(family, rows, self.starts, size, chance, _core.supported_lanes()[0])


def _steps(count: int) -> Words:
    return np.arange(1, count + 1, dtype=np.uint64) * _STEP


def _mixed(words: ArrayLike) -> Words:
    """SplitMix64's mixing of bits."""
    words = np.asarray(words, np.uint64)
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)
