"""Store the vintages of a case file, either whole or as a log of reports."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import by_location
from abm_sandwich.model.days import Day, day_number

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Vintages(Protocol):
    """Stores releases from the oldest on, with the day number of each and of its last count."""

    released: Integers
    ends: Integers
    is_dated: bool

    def curves(self, release: int) -> list[Epicurve]:
        """Return the curves of one release."""

    def counts(self, release: int, like: Sequence[Epicurve], days: Integers) -> Floats:
        """Return the release's counts (series, days) for the series `like` these, or else NaN."""


class WholeVintages:
    """Stores each release of one stream as its own curves."""

    def __init__(self, versions: Sequence[Sequence[Epicurve]], released: ArrayLike) -> None:
        self._versions = versions
        self.released = np.asarray(released, dtype=np.int64)
        self.ends = np.array([last_day_number(curves) for curves in versions], dtype=np.int64)
        self.is_dated = versions[0][0].is_dated

    def curves(self, release: int) -> list[Epicurve]:
        """Return the curves of one release."""
        return list(self._versions[release])

    def counts(self, release: int, like: Sequence[Epicurve], days: Integers) -> Floats:
        """Return the release's counts (series, days) for the series `like` these, or else NaN."""
        held = {_within_stream(curve): curve for curve in self._versions[release]}
        return on_days([held.get(_within_stream(curve)) for curve in like], days)


class JoinedVintages:
    """Stores the vintages of several streams, which may each have their own days of release."""

    def __init__(self, streams: Mapping[str, Vintages]) -> None:
        self.streams = streams
        self.released = np.unique(np.concatenate([own.released for own in streams.values()]))
        self.ends = np.array(
            [
                max(streams[name].ends[own] for name, own in self._standing(release).items())
                for release in range(self.released.size)
            ]
        )
        self.is_dated = next(iter(streams.values())).is_dated

    def curves(self, release: int) -> list[Epicurve]:
        """Return each stream's curves as they stood on the day of one release."""
        standing = self._standing(release).items()
        return by_location([c for name, own in standing for c in self.streams[name].curves(own)])

    def counts(self, release: int, like: Sequence[Epicurve], days: Integers) -> Floats:
        """Return the release's counts (series, days) for the series `like` these, or else NaN."""
        counts = np.full((len(like), len(days)), np.nan)
        for name, own in self._standing(release).items():
            if rows := [row for row, curve in enumerate(like) if curve.stream == name]:
                counts[rows] = self.streams[name].counts(own, [like[row] for row in rows], days)
        return counts

    def _standing(self, release: int) -> dict[str, int]:
        """The latest release of each stream that had had one."""
        day = self.released[release]
        known = {name: int((own.released <= day).sum()) for name, own in self.streams.items()}
        return {name: number - 1 for name, number in known.items() if number}


class ReportLog:
    """Stores one stream's releases as reports, each of which sets one series' count for one date.

    A report stands until the next one, so memory grows with the changes and not with
    releases × dates. `newest` are the curves of the last release, and give each series' grid.
    `rows` index them, `days` and `released` are day numbers, and `values` are the counts.
    A line list has a release on each day up to `complete_until`, and 0 where it has no report.
    """

    def __init__(
        self,
        newest: Sequence[Epicurve],
        rows: ArrayLike,
        days: ArrayLike,
        released: ArrayLike,
        values: ArrayLike,
        *,
        complete_until: int | None = None,
    ) -> None:
        self._newest, self._is_complete = list(newest), complete_until is not None
        self._row_of = {_within_stream(curve): row for row, curve in enumerate(newest)}
        self._step, self.is_dated = newest[0].step_days, newest[0].is_dated
        self._starts = np.array([day_number(curve.start) for curve in newest])
        self._lengths = np.array([len(curve) for curve in newest])
        self._offsets = np.cumsum(self._lengths) - self._lengths

        rows, days, released = (np.asarray(a, dtype=np.int64) for a in (rows, days, released))
        cells = self._cells(rows, days)
        rows, days, released, values, cells = (
            a[cells >= 0] for a in (rows, days, released, np.asarray(values, dtype=float), cells)
        )
        if complete_until is not None:
            # A week that is reported as it goes on is in the releases before its last day.
            early = 6 if self._step == 7 and (days > released).any() else 0
            first = min(np.maximum(released, days - early).min(), complete_until)
            self.released = np.arange(first, complete_until + 1)
            release = np.searchsorted(self.released, released.clip(first, complete_until))
            whole_steps = (self.released + early - self._starts.min()) // self._step
            self.ends = np.minimum(
                self._starts.min() + whole_steps * self._step, last_day_number(newest)
            )
        else:
            self.released, release = np.unique(released, return_inverse=True)
            ends = np.full(self.released.size, days.min())
            np.maximum.at(ends, release, days)
            self.ends = np.maximum.accumulate(ends)
        keys = cells * self.released.size + release
        order = np.argsort(keys, kind="stable")
        keys, cells, values = keys[order], cells[order], values[order]
        is_news = np.r_[True, (np.diff(cells) != 0) | (np.diff(values) != 0)]
        self._keys, self._values = keys[is_news], values[is_news]

    def curves(self, release: int) -> list[Epicurve]:
        """Build the curves of one release from the reports up to it."""
        standing, is_reported = self._standing(np.arange(self._lengths.sum()), release)
        lengths = ((self.ends[release] - self._starts) // self._step + 1).clip(0, self._lengths)
        spans = [slice(at, at + n) for at, n in zip(self._offsets, lengths, strict=True)]
        # A curve starts with its first report, and in a line list with the first of any location.
        firsts = {
            r: int(is_reported[s].argmax()) for r, s in enumerate(spans) if is_reported[s].any()
        }
        if self._is_complete and firsts:
            firsts = dict.fromkeys(firsts, min(firsts.values()))
        return [
            replace(
                self._newest[row].between(first, lengths[row]), counts=standing[spans[row]][first:]
            )
            for row, first in firsts.items()
        ]

    def counts(self, release: int, like: Sequence[Epicurve], days: Integers) -> Floats:
        """Return the release's counts (series, days) for the series `like` these, or else NaN."""
        rows = np.array([self._row_of.get(_within_stream(curve), -1) for curve in like])[:, None]
        cells = self._cells(rows, days)
        is_held = (rows >= 0) & (cells >= 0) & (days <= self.ends[release])
        return np.where(is_held, self._standing(cells, release)[0], np.nan)

    def _cells(self, rows: Integers, days: Integers) -> Integers:
        """Positions in all the curves laid end to end; −1 for a day that is not on the grid."""
        steps, rest = np.divmod(days - self._starts[rows], self._step)
        is_held = (rest == 0) & (steps >= 0) & (steps < self._lengths[rows])
        return np.where(is_held, self._offsets[rows] + steps, -1)

    def _standing(self, cells: Integers, release: int) -> tuple[Floats, NDArray[np.bool_]]:
        """The cells' counts in a release, and whether each has had a report."""
        last = np.searchsorted(self._keys, cells * self.released.size + release, side="right") - 1
        is_reported = (last >= 0) & (self._keys[last] // self.released.size == cells)
        unreported = 0 if self._is_complete else np.nan
        return np.where(is_reported, self._values[last], unreported), is_reported


def numbered_day(number: float, is_dated: bool) -> Day:
    """Return the date, or day number, that `day_number` gives this number."""
    return np.datetime64(int(number), "D").item() if is_dated else int(number)


def last_day_number(curves: Sequence[Epicurve]) -> int:
    """Return the day number of the latest count of any curve."""
    return max(day_number(curve.start) + (len(curve) - 1) * curve.step_days for curve in curves)


def last_days(curves: Sequence[Epicurve], steps: int) -> Integers:
    """Return the day numbers of the last `steps` steps, up to the latest count of any curve."""
    return last_day_number(curves) - curves[0].step_days * np.arange(steps)[::-1]


def last_report(curves: Sequence[Epicurve]) -> Day | None:
    """Return the date, or day number, of the latest count that is not missing, if there is one."""
    reports = ((curve, np.flatnonzero(~np.isnan(curve.counts))) for curve in curves)
    lasts = (curve.day_at(positions[-1]) for curve, positions in reports if positions.size)
    return max(lasts, key=day_number, default=None)


def on_days(curves: Sequence[Epicurve | None], days: Integers) -> Floats:
    """Return the counts (curves, days) on consecutive steps, with NaN where there is none."""
    counts = np.full((len(curves), len(days)), np.nan)
    for row, curve in zip(counts, curves, strict=True):
        if curve is not None and len(days):
            first, rest = divmod(int(days[0]) - day_number(curve.start), curve.step_days)
            low, high = max(first, 0), min(first + len(days), len(curve))
            if not rest and low < high:
                row[low - first : high - first] = curve.counts[low:high]
    return counts


def _within_stream(curve: Epicurve) -> tuple[str, str]:
    """A series' key without the stream, whose header may change from one release to the next."""
    return curve.location, curve.age_group
