"""The counts of many series on one grid of dates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.data.keys import key_columns
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, day_number

Array = NDArray[np.float64]
Positions = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Origins:
    """Holds forecast dates, each as a series' row in a panel and the date's position in it."""

    rows: Positions
    positions: Positions

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> Origins:
        return Origins(self.rows[chosen], self.positions[chosen])


@dataclass(frozen=True, eq=False, repr=False)
class Panel(Sequence[Epicurve]):
    """Holds counts by series and date, which never change. It is also a sequence of curves."""

    curves: tuple[Epicurve, ...]

    @classmethod
    def of(cls, curves: Epicurve | Iterable[Epicurve]) -> Panel:
        """Make a panel of one curve or of several, all daily or all weekly."""
        if isinstance(curves, Panel):
            return curves
        listed = tuple(curves) if isinstance(curves, Iterable) else (curves,)
        if not listed or not all(isinstance(curve, Epicurve) for curve in listed):
            raise InputError("Give an Epicurve or a list of them; see read_epicurves.")
        if len({curve.step_days for curve in listed}) > 1:
            raise InputError("Give series that are all daily or all weekly.")
        return cls(listed)

    def __len__(self) -> int:
        return len(self.curves)

    def __iter__(self) -> Iterator[Epicurve]:
        return iter(self.curves)

    def __getitem__(self, row: Any) -> Any:
        return self.curves[row]

    def __repr__(self) -> str:
        return f"Panel({len(self):,} series, {len(self.days):,} {self[0].unit}s)"

    def as_of(self, day: Day | str) -> Panel:
        """Return the counts up to `day`, without the series that had not begun."""
        curves = tuple(curve.until(day) for curve in self if curve.days_to(day) >= 0)
        if not curves:
            raise InputError(f"No series had begun by {day}.")
        return Panel(curves)

    @property
    def step_days(self) -> int:
        """The days between two counts: 1 or 7."""
        return self.curves[0].step_days

    @property
    def week(self) -> int:
        """The number of points in a week: 7 or 1."""
        return 7 // self.step_days

    @property
    def is_dated(self) -> bool:
        """Whether the counts go by calendar dates, as opposed to day numbers."""
        return self.curves[0].is_dated

    @cached_property
    def keys(self) -> tuple[SeriesKey, ...]:
        """Each series' location, age group and stream."""
        return tuple(curve.key for curve in self)

    @cached_property
    def key_columns(self) -> tuple[str, ...]:
        """The keys that tables show: `age_group` if there are ages, `stream` if several."""
        return key_columns(self)

    @cached_property
    def days(self) -> Positions:
        """The day number of each point."""
        last = int(self._last_days.max())
        points = int(((last - self._last_days) // self.step_days + self._lengths).max())
        return last + self.step_days * np.arange(1 - points, 1)

    @cached_property
    def ends(self) -> Origins:
        """Each curve's last point, as a forecast origin."""
        behind = (self.days[-1] - self._last_days) // self.step_days
        return Origins(np.arange(len(self)), len(self.days) - 1 - behind)

    @cached_property
    def counts(self) -> Array:
        """The counts (series, points), with NaN where there is no report."""
        return self._on_grid([curve.counts for curve in self])

    @cached_property
    def companions(self) -> Mapping[str, Array]:
        """The further observed series (series, points), by name."""
        return self._named([curve.companions for curve in self])

    @cached_property
    def covariates(self) -> Mapping[str, Array]:
        """The covariates (series, points), by name."""
        return self._named([curve.covariates for curve in self])

    @cached_property
    def populations(self) -> Array:
        """Each series' population, or NaN where it is not known."""
        return np.array([curve.population or np.nan for curve in self], dtype=float)

    def before(self, origins: Origins, points: int, table: Array | None = None) -> Array:
        """Return the last `points` counts up to each origin, (origins, points), or `table`'s."""
        return self.at(origins, np.arange(1 - points, 1), table)

    def after(self, origins: Origins, steps: int) -> Array:
        """Return the `steps` counts that followed each origin, (origins, steps)."""
        return self.at(origins, np.arange(1, steps + 1))

    def at(self, origins: Origins, offsets: Positions, table: Array | None = None) -> Array:
        """Return the values at `offsets` from each origin, with NaN outside the panel."""
        table = self.counts if table is None else table
        positions = origins.positions[:, None] + offsets
        inside = np.clip(positions, 0, table.shape[1] - 1)
        return np.where(positions == inside, table[origins.rows[:, None], inside], np.nan)

    @cached_property
    def _lengths(self) -> Positions:
        return np.array([len(curve) for curve in self])

    @cached_property
    def _last_days(self) -> Positions:
        starts = np.array([day_number(curve.start) for curve in self])
        return starts + self.step_days * (self._lengths - 1)

    def _named(self, series: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
        names = dict.fromkeys(name for named in series for name in named)
        return {name: self._on_grid([own.get(name, np.nan) for own in series]) for name in names}

    def _on_grid(self, series: Sequence[Array | float]) -> Array:
        grid = np.full((len(self), len(self.days)), np.nan)
        spans = zip(self.ends.positions + 1, self._lengths, strict=True)
        for row, (stop, length), values in zip(grid, spans, series, strict=True):
            row[stop - length : stop] = values
        grid.flags.writeable = False
        return grid
