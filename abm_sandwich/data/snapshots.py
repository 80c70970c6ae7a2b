"""Hold the counts as they stood on earlier days."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import overload

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import by_stream
from abm_sandwich.data.vintages import (
    Integers,
    JoinedVintages,
    Vintages,
    WholeVintages,
    last_day_number,
    last_report,
    numbered_day,
)
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, as_day, day_number


@dataclass(frozen=True, eq=False, repr=False)
class Snapshots(Sequence[list[Epicurve]]):
    """Holds the vintages of one case file, as a sequence of its releases from the oldest on.

    `snapshots[-1]` are the newest curves, and `snapshots[:-1]` the earlier snapshots, from which
    `nowcast` and `run_sandwich` learn how counts are revised.
    """

    vintages: Vintages
    releases: range

    @classmethod
    def of(
        cls, versions: Iterable[Sequence[Epicurve]], released: Iterable[Day | str] | None = None
    ) -> Snapshots:
        """Gather versions of a case file, each a list of curves, and the days of their release.

        Without `released`, a version dates from its last count. Of versions with one date, the
        first is kept: a later one knew more.
        """
        versions = [list(curves) for curves in versions]
        if not versions or not all(versions):
            raise InputError("There are no snapshots. Give a folder of versions of the case file.")
        if len({(c.step_days, c.is_dated) for curves in versions for c in curves}) > 1:
            raise InputError("Snapshots must be all daily or all weekly, and dated alike.")
        if released is None:
            days = [last_day_number(curves) for curves in versions]
        else:
            days = [day_number(as_day(day)) for day in released]
        if len(days) != len(versions):
            raise InputError(f"released needs {len(versions)} dates, got {len(days)}.")
        distinct, first = np.unique(days, return_index=True)
        versions = [versions[i] for i in first]
        streams = [by_stream(curves) for curves in versions]
        if all(len(held) == 1 for held in streams):
            return cls(WholeVintages(versions, distinct), range(distinct.size))
        stores = {}
        for name in dict.fromkeys(name for held in streams[::-1] for name in held):
            own = [up_to_last_report(held.get(name, [])) for held in streams]
            if any(own):
                stores[name] = WholeVintages(list(filter(None, own)), distinct[[*map(bool, own)]])
        return cls.joined(stores)

    @classmethod
    def joined(cls, streams: Mapping[str, Vintages]) -> Snapshots:
        """Gather the vintages of several streams, by name."""
        vintages = JoinedVintages(streams)
        return cls(vintages, range(vintages.released.size))

    def by_stream(self) -> dict[str, Snapshots]:
        """Return each stream's own releases among these."""
        if not self:
            return {}
        if not isinstance(self.vintages, JoinedVintages):
            return {curve.stream: self for curve in self[-1][:1]}
        days = [self.released[0], self.released[-1] + 1]
        return {
            name: Snapshots(own, range(*np.searchsorted(own.released, days)))
            for name, own in self.vintages.streams.items()
        }

    def __repr__(self) -> str:
        if not self:
            return "Snapshots(no versions)"
        first, last = self._day(self.ends[0]), self._day(self.ends[-1])
        return f"Snapshots({len(self)} versions, ending from {first} to {last})"

    def __len__(self) -> int:
        return len(self.releases)

    @overload
    def __getitem__(self, index: int) -> list[Epicurve]: ...
    @overload
    def __getitem__(self, index: slice) -> Snapshots: ...
    def __getitem__(self, index: int | slice) -> list[Epicurve] | Snapshots:
        if isinstance(index, slice):
            return replace(self, releases=self.releases[index])
        return self.vintages.curves(self.releases[index])

    @property
    def ends(self) -> Integers:
        """The day number of each release's last count."""
        return self.vintages.ends[self.releases]

    @property
    def released(self) -> Integers:
        """The day number of each release."""
        return self.vintages.released[self.releases]

    @cached_property
    def versions(self) -> Mapping[Day, list[Epicurve]]:
        """A mapping from each last date to the curves of the first release that reached it."""
        ends, first = np.unique(self.ends, return_index=True)
        return _Versions(self, {self._day(end): int(i) for end, i in zip(ends, first, strict=True)})

    def before(self, day: Day) -> Snapshots:
        """Return the releases before the first one whose counts reach `day`."""
        return self[: int(np.searchsorted(np.maximum.accumulate(self.ends), day_number(day)))]

    def as_of(self, day: Day | str) -> Snapshots:
        """Return the releases up to and including `day`."""
        day = as_day(day)
        known = self[: int(np.searchsorted(self.released, day_number(day), side="right"))]
        if not known:
            first = f" The first release is of {self._day(self.released[0])}." if self else ""
            raise InputError(f"Nothing had been reported by {day}.{first}")
        return known

    def _day(self, number: int) -> Day:
        return numbered_day(number, self.vintages.is_dated)


@dataclass(frozen=True, eq=False)
class _Versions(Mapping[Day, list[Epicurve]]):
    """Builds a version when it is asked for, as hundreds of them would fill the memory."""

    snapshots: Snapshots
    positions: dict[Day, int]

    def __getitem__(self, end: Day) -> list[Epicurve]:
        return self.snapshots[self.positions[end]]

    def __iter__(self) -> Iterator[Day]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)


def last_day(curves: Sequence[Epicurve]) -> Day:
    """Return the date, or day number, of the latest count of any curve."""
    return max((curve.end for curve in curves), key=day_number)


def up_to_last_report(curves: Sequence[Epicurve]) -> list[Epicurve]:
    """Return the curves without the dates after the last report of any, which may leave none."""
    last = last_report(curves)
    if last is None:
        return []
    return list(curves) if last == last_day(curves) else cut_at(curves, last)


def cut_at(curves: Sequence[Epicurve], day: Day) -> list[Epicurve]:
    """Return the curves up to `day`, without those that had not begun."""
    return [curve.until(day) for curve in curves if curve.days_to(day) >= 0]
