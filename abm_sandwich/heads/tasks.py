"""Forecast tasks: a mechanistic forecast, the features beside it, and the outcome if known."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from abm_sandwich.data.panel import Array, Origins, Positions
from abm_sandwich.forecasting.hindcast import STATE_FEATURES, Hindcast
from abm_sandwich.forecasting.levels import LEVELS

Singles = NDArray[np.float32]

# Past forecasts need only their centre and spread, which few draws give.
PAST_DRAWS = 48
# The mean of the highest quarter of a standard normal.
_QUARTER_MEAN = 1.2711


@dataclass(frozen=True, eq=False)
class Mechanistic:
    """A mechanistic model's forecasts from `origins`, whose last usable reports are `lags` before.

    `logs` (forecasts, steps, 3) are the means of log(1 + count) over the lowest quarter, the middle
    half and the highest quarter of its distribution, `steps` (forecasts, steps) after the origin.
    `state` (forecasts, features) describes the model's present, and is 0 where it has none.
    """

    origins: Origins
    lags: Positions
    steps: Positions
    logs: Array
    state: Array

    @classmethod
    def of(cls, hindcasts: Iterable[Hindcast], reach: int | None = None) -> Mechanistic:
        """Summarise the trajectories of hindcasts, in order, up to `reach` steps ahead."""
        return cls._summarised(hindcasts, lambda paths: paths[:, :, :reach])

    @classmethod
    def by_week(cls, hindcasts: Iterable[Hindcast]) -> Mechanistic:
        """Summarise daily trajectories by their weekly sums, with a last part week made whole."""

        def sums(paths: NDArray[np.floating]) -> Singles:
            starts = np.arange(0, paths.shape[2], 7)
            days = np.diff(starts, append=paths.shape[2])
            return np.add.reduceat(paths, starts, 2, np.float32) * (7 / days).astype(np.float32)

        return cls._summarised(hindcasts, sums)

    @classmethod
    def absent(cls, origins: Origins, horizon: int) -> Mechanistic:
        """Stand in for a model, where only the head that never saw one is asked."""
        steps = np.tile(np.arange(1, horizon + 1), (len(origins), 1))
        logs, state = np.zeros((*steps.shape, 3)), np.zeros((len(steps), STATE_FEATURES))
        return cls(origins, np.zeros(len(steps), int), steps, logs, state)

    @classmethod
    def _summarised(cls, hindcasts: Iterable[Hindcast], view: Callable[[Any], Any]) -> Mechanistic:
        parts = []
        for done in hindcasts:
            logs = quartile_means(np.moveaxis(view(done.trajectories.paths), 0, -1))
            steps = np.tile(np.arange(1, logs.shape[1] + 1), (len(logs), 1))
            parts.append(cls(done.origins, done.lags, steps, logs, done.state))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence[Mechanistic]) -> Mechanistic:
        """Concatenate forecasts that have equally many steps."""
        tables = [
            (p.origins.rows, p.origins.positions, p.lags, p.steps, p.logs, p.state) for p in parts
        ]
        rows, positions, *rest = map(np.concatenate, zip(*tables, strict=True))
        return cls(Origins(rows, positions), *rest)

    def __getitem__(self, chosen: Any) -> Mechanistic:
        return Mechanistic(*(getattr(self, entry.name)[chosen] for entry in fields(self)))

    def at_steps(self, columns: Positions) -> Mechanistic:
        """Keep only the `columns` (forecasts, some) of the steps."""
        rows = np.arange(len(self.steps))[:, None]
        return replace(self, steps=self.steps[rows, columns], logs=self.logs[rows, columns])


def quartile_means(samples: NDArray[np.floating]) -> Array:
    """Average log(1 + count) over the lowest quarter, middle half and highest quarter.

    The last axis of `samples` runs over equally likely draws, and that of the result has length 3.
    """
    logs, quarter = np.array(samples, np.float32, order="C"), round(samples.shape[-1] / 4)
    logs.sort()
    parts = np.split(np.log1p(logs, out=logs), [quarter, -quarter], -1)
    return np.stack([part.mean(axis=-1, dtype=float) for part in parts], -1)


@dataclass(frozen=True, eq=False)
class Tasks:
    """Forecasts for the heads to make, each for several steps.

    `features` are (forecasts, features) and `step_features` (forecasts, steps, features). `level`
    is log(1 + the present count). Relative to it, and in the same logs, are the `mechanistic`
    forecast (forecasts, steps, 3), the year's `highest` level, and the `outcome` (forecasts,
    steps), which is NaN where it is not known. `days` are those of the origins.
    """

    features: Singles
    step_features: Singles
    mechanistic: Singles
    level: Array
    highest: Singles
    outcome: Singles
    days: Positions

    @classmethod
    def of(
        cls, reading: Reading, mechanistic: Mechanistic, counts: Array, days: Positions
    ) -> Tasks:
        """Set a reading beside a mechanistic model's forecasts, and the `counts` that followed."""
        level = reading.level
        return cls(
            features=reading.features.astype(np.float32),
            step_features=reading.step_features.astype(np.float32),
            mechanistic=(mechanistic.logs - level[:, None, None]).astype(np.float32),
            level=level,
            highest=(reading.highest - level).astype(np.float32),
            outcome=(np.log1p(counts) - level[:, None]).astype(np.float32),
            days=days,
        )

    @classmethod
    def joined(cls, parts: Sequence[Tasks]) -> Tasks:
        """Concatenate tasks that have the same features."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.level)

    def __getitem__(self, chosen: Any) -> Tasks:
        return Tasks(*(getattr(self, entry.name)[chosen] for entry in fields(self)))

    @property
    def mechanistic_quantiles(self) -> Array:
        """The mechanistic forecast as 23 changes: a two-piece normal with its centre and reach."""
        low, centre, high = np.split(self.mechanistic.astype(float), 3, axis=2)
        scores = ndtri(LEVELS) / _QUARTER_MEAN
        return centre + scores * np.where(scores < 0, centre - low, high - centre)

    def as_counts(self, changes: NDArray[np.floating]) -> Array:
        """Turn predicted changes (forecasts, steps, levels) into counts."""
        return np.maximum(np.expm1(np.minimum(self.level[:, None, None] + changes, 30)), 0)


@dataclass(frozen=True, eq=False)
class Reading:
    """What heads read at some origins: `features`, `step_features`, and two logs of 1 + a count."""

    features: NDArray[np.floating]
    step_features: NDArray[np.floating]
    level: Array
    highest: Array

    @classmethod
    def in_order(cls, parts: Sequence[Reading], numbers: Sequence[Positions]) -> Reading:
        """Join the readings of the origins with these `numbers`."""
        order = np.argsort(np.concatenate(numbers))
        return cls(
            *(np.concatenate([getattr(p, f.name) for p in parts])[order] for f in fields(cls))
        )
