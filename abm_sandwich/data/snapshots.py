"""Counts as they stood on earlier days."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, day_number


@dataclass(frozen=True, eq=False, repr=False)
class Snapshots:
    """Versions of one case file by the last date in each, from the oldest on."""

    versions: dict[Day, list[Epicurve]]

    @classmethod
    def of(cls, versions: Iterable[Sequence[Epicurve]]) -> Snapshots:
        """Of versions that end on one date, the first is kept: a later one knew more."""
        by_end: dict[Day, list[Epicurve]] = {}
        for curves in versions:
            by_end.setdefault(last_day(curves), list(curves))
        if not by_end:
            raise InputError("There are no snapshots. Give a folder of versions of the case file.")
        return cls({end: by_end[end] for end in sorted(by_end, key=day_number)})

    def __repr__(self) -> str:
        ends = list(self.versions)
        return f"Snapshots({len(ends)} versions, ending from {ends[0]} to {ends[-1]})"

    def before(self, day: Day) -> list[list[Epicurve]]:
        return [self.versions[end] for end in self.versions if day_number(end) < day_number(day)]


def last_day(curves: Sequence[Epicurve]) -> Day:
    return max((curve.end for curve in curves), key=day_number)


def cut_at(curves: Sequence[Epicurve], day: Day) -> list[Epicurve]:
    """The curves up to `day`, without those that had not begun."""
    return [curve.until(day) for curve in curves if curve.days_to(day) >= 0]
