"""A panel as the trunk reads it: whole weeks that end on one day, and who is beside whom."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from abm_sandwich.arrays import Tensor
from abm_sandwich.data.panel import Array, Panel, Positions
from abm_sandwich.model.streams import stream_kind

# The order in which the kinds of stream see an infection. The others see it first.
LATENESS = {"admissions": 1.0, "deaths": 2.0}


@dataclass(frozen=True, eq=False)
class Weeks:
    """Holds `counts` (series, weeks, points of a week), which are NaN where there is no report.

    Series with the same number in `streams` are one stream in several places or age groups, and
    those with the same number in `places` are the streams of one. `lateness` ranks their kinds.
    `season` and `holidays` date the last point, in days since 1970, and are NaN without a calendar.
    In training, `first_seen` (series, weeks) is the share of a count that is in while it is newest.
    """

    counts: Array
    streams: Positions
    places: Positions
    lateness: Array
    season: Array
    holidays: Array
    first_seen: Array | None = None

    @classmethod
    def of(cls, panel: Panel, last: int, weeks: int, rows: Positions | None = None) -> Weeks:
        """Cut out the `weeks` that end at the position `last`, of some `rows` or of all."""
        rows, points = np.arange(len(panel)) if rows is None else rows, weeks * panel.week
        counts = panel.counts[rows, max(last + 1 - points, 0) : last + 1]
        counts = np.pad(counts, ((0, 0), (points - counts.shape[1], 0)), constant_values=np.nan)
        day = np.full(len(rows), panel.days[last] if panel.is_dated else np.nan)
        keys = [panel.keys[row] for row in rows]
        lateness = {s: LATENESS.get(stream_kind(s), 0.0) for s in {key.stream for key in keys}}
        return cls(
            counts.reshape(len(rows), weeks, panel.week),
            _numbered([key.stream for key in keys]),
            _numbered([(key.location, key.age_group) for key in keys]),
            np.array([lateness[key.stream] for key in keys]),
            day,
            day,
        )

    @classmethod
    def joined(cls, parts: Sequence[Weeks]) -> Weeks:
        """Put panels side by side, so that no series of one is beside a series of another."""
        arrays: dict[str, Any] = {
            entry.name: np.concatenate([getattr(part, entry.name) for part in parts])
            for entry in fields(cls)
        }
        sizes = [len(part) for part in parts]
        for name in ("streams", "places"):
            arrays[name] += np.repeat(np.arange(len(parts)), sizes) * (arrays[name].max() + 1)
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def week(self) -> int:
        """The number of points in a week: 7 or 1."""
        return self.counts.shape[2]

    @cached_property
    def sums(self) -> Array:
        """Each week's sum (series, weeks), in which a missing day counts as the others' mean."""
        if self.week == 1:
            return self.counts[:, :, 0]
        ones, is_missing = np.ones(self.week, self.counts.dtype), np.isnan(self.counts)
        days = self.week - is_missing @ ones
        return (
            np.where(is_missing, 0, self.counts) @ ones * self.week / np.where(days, days, np.nan)
        )

    def summed(self) -> Weeks:
        """Return the same series as weekly counts."""
        return replace(self, counts=self.sums[:, :, None])


@dataclass(frozen=True, eq=False)
class Peers:
    """Sums a table (series, …) over the other series of the same group, in linear time."""

    groups: Positions

    def __call__(self, values: Tensor) -> Tensor:
        order, starts, group = self._sorted
        if len(starts) == len(values):
            return np.zeros_like(values)
        if len(starts) == 1:
            return values.sum(axis=0) - values
        return np.add.reduceat(values[order], starts)[group] - values

    @cached_property
    def _sorted(self) -> tuple[Positions, Positions, Positions]:
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.argsort(group, kind="stable"), sizes.cumsum() - sizes, group


def _numbered(names: Sequence[Hashable]) -> Positions:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([numbers[name] for name in names])
