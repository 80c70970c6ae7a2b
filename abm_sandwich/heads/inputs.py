"""What the trunk is told of each series in each week. Nothing here looks past that week.

Levels are logs of weekly sums, relative to the present one, so they are free of scale. An input is
of the order of 1, and is 0 where it cannot be known. The trunk is told no disease or population.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from abm_sandwich.calibration.windows import latest_reports
from abm_sandwich.data.panel import Array, Positions
from abm_sandwich.heads.calendar import calendar
from abm_sandwich.heads.weeks import Peers, Weeks

LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 21, 26)
YEARS = (52, 104, 157, 209)
# The weeks before the first week that is described, which its inputs may read.
HISTORY_WEEKS = YEARS[-1] + 6
# The first so many inputs of a step are changes in logs, of which a head may add any multiple.
ANCHORS = 15
_DAILY_INPUTS = 30
# A batch of daily reports is taken to cover at most so many weeks.
_BATCH_WEEKS = 4
_LIMIT = 8

Cell = TypeVar("Cell", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Inputs:
    """Describes the last `length` of some `weeks`, in tables (series, length).

    The weeks must reach `HISTORY_WEEKS` further back.
    """

    weeks: Weeks
    length: int

    @cached_property
    def present(self) -> Array:
        """log(1 + the week's sum), or the last such level where the week has no report."""
        return np.where(np.isnan(self._newest), self._ago(self._filled, 1), np.log1p(self._newest))

    @cached_property
    def level(self) -> Array:
        """The present level of one step, log(1 + its count). The heads give its change."""
        return np.log1p(np.expm1(self.present) / self.weeks.week)

    @cached_property
    def highest(self) -> Array:
        """The highest level of one step in the last year."""
        return np.log1p(np.expm1(self._extremes[np.fmax][52]) / self.weeks.week)

    @cached_property
    def is_current(self) -> NDArray[np.bool]:
        """Whether a series had a report in the last three weeks, and so may inform others."""
        return self._sum(self._is_reported, 3) > 0

    @cached_property
    def peers(self) -> list[Peers]:
        """Sums over the same stream in other places, and over the other streams of a place."""
        return [Peers(self.weeks.streams), Peers(self.weeks.places)]

    def table(self) -> Array:
        """Compute the trunk's inputs (series, length, inputs)."""
        parts = (self._trend, self._wave, self._quality, self._years, self._days, self._others)
        columns = [column for part in parts for column in part()]
        ago = 7 * np.arange(1 - self.length, 1)
        columns += calendar(self.weeks.season[:, None] + ago, self.weeks.holidays[:, None] + ago)
        return self._stacked(columns)

    def of_steps(self, rows: Positions, weeks: Positions, steps: Positions) -> Array:
        """Compute the inputs (forecasts, steps, inputs) of the points `steps` after some weeks."""
        at, week = (rows[:, None], weeks[:, None]), self.weeks.week
        weeks_ahead = (steps + (week - 1) / 2) / week
        last_year, usual, spread, level = self._earlier_changes(
            *at, np.round(weeks_ahead).astype(int)
        )
        weekdays = [pattern[*at, (steps - 1) % week] for pattern in self._weekdays]
        anchors = [
            *(mean[at] for mean in self._means),
            (self.present - self._ago(self._filled, 1))[at] * np.minimum(weeks_ahead, 3) / 2,
            usual,
            (level - self.present[at]) / 2,
            *weekdays,
            *(rate[at] for rate in self._rates),
            *(change[at] for change in self._borrowed),
        ]
        days = 7 * (at[1] + 1 - self.length) + steps * (7 // week)
        columns = [
            *anchors,
            np.log(weeks_ahead) - 1,
            np.sqrt(weeks_ahead) / 2 - 1,
            2 / weeks_ahead - 1,
            np.exp(-weeks_ahead / 8) * 2,
            np.full(steps.shape, week > 1),
            *map(_squashed, (last_year, usual, spread)),
            *calendar(self.weeks.season[at[0]] + days, self.weeks.holidays[at[0]] + days),
        ]
        return self._stacked(np.broadcast_arrays(*columns))

    def _trend(self) -> Iterator[Array]:
        later, before = self.present, 0
        for lag in LAGS:
            then = self._ago(self._filled, lag)
            yield _squashed((later - then) / (lag - before) ** 0.5)
            if lag in (2, 4, 8, 13, 26):
                yield np.arcsinh(self.present - then)
            later, before = then, lag
        yield from map(_squashed, self._means)

    def _wave(self) -> Iterator[Array]:
        for by_span in self._extremes.values():
            yield from (np.arcsinh(extreme - self.present) for extreme in by_span.values())
        totals = {span: self._total(span) for span in (13, 26, 104)}
        yield from (np.arcsinh(np.log1p(total) - self.present) - 2 for total in totals.values())
        yield 2 * totals[13] / (totals[104] + 1)

    def _quality(self) -> Iterator[Array]:
        change = self._changes
        bends, chance = np.abs(change - _lagged(change, 1)), np.exp(-self._logs / 2)
        for span in (4, 26):
            bend = self._mean(bends, span, lag=1) + 0.02
            yield np.log(bend) / 2 + 1
            yield np.log(bend / (self._mean(chance, span, lag=1) + 0.01)) - 1
        yield self._likeness(change, _lagged(change, 1), 26)
        yield 2 * self._mean(np.where(self._is_reported, self._logs == 0, np.nan), 8, lag=1)
        yield self.present / 3 - 1
        yield 2 * np.exp(-self.present / 2)
        age, active = (self._sum(marks, 104) for marks in (self._is_reported, self._logs > 0))
        yield from (np.log1p(age) - 3, np.log1p(active) - 3, 4 / (age + 1), 4 / (active + 1))
        yield from (np.where(self._ago(self._is_reported, lag), 0.0, 2.0) for lag in range(3))
        yield self._sum(~self._is_reported, 13) / 6

    def _years(self) -> Iterator[Array]:
        then = [self._ago(self._smooth, year) for year in YEARS]
        yield from (np.arcsinh(level - self.present) for level in (then[0], _known_mean(then)))
        yield np.sqrt(sum(~np.isnan(level) for level in then))
        for ahead in (-4, 2, 4, 8, 13):
            changes = [
                self._ago(self._smooth, y - ahead) - t for y, t in zip(YEARS, then, strict=True)
            ]
            yield _squashed(_known_mean(changes))
        change = self._logs - _lagged(self._logs, 4)
        yield self._likeness(change, _lagged(change, 52), 13)
        yield self._likeness(change, _lagged(change, 52), 104)

    def _days(self) -> Iterator[Array]:
        if self.weeks.week == 1:
            yield from [np.zeros_like(self.present)] * _DAILY_INPUTS
            return
        days = np.moveaxis(self.weeks.counts[:, -self.length - 3 :], 2, 0)
        logs = np.log1p(days, order="C")
        now, before = self._ago(logs, 0), self._ago(logs, 1)
        yield from _squashed(np.concatenate([now, before]) - self.level) / 2
        yield from _squashed(now - before) / 2
        sums, earlier = (np.nan_to_num(self._ago(days, lag)) for lag in (0, 1))
        for part in (slice(3), slice(4, 7)):
            yield _squashed(np.log1p(sums[part].sum(0)) - np.log1p(earlier[part].sum(0)))
        bend = _known_mean(np.abs(np.diff(now - before, axis=0))) + 0.02
        yield np.log(bend) / 2 + 1
        yield np.log(bend / (np.exp(-self.level / 2) + 0.01)) - 0.5
        yield self._sum((logs == 0).sum(axis=0), 4) / 14
        yield np.isnan(now).sum(axis=0) / 3
        yield from map(_squashed, self._rates)
        yield np.ones_like(self.present)

    def _others(self) -> Iterator[Array]:
        """Describe the other places, then the other streams: how many, how alike, which leads."""
        change = np.tanh(self._changes[:, -self.length - 53 :])
        is_known = ~np.isnan(change)
        # A change among few cases tells little.
        weight = np.where(is_known, np.tanh(self._logs[:, -change.shape[1] :] / 4) + 0.1, 0)
        newest = np.tanh(self.present - self._ago(self._filled, 1))
        yield from map(_squashed, self._borrowed)
        for peers in self.peers:
            total = peers(weight)
            theirs = peers(weight * np.nan_to_num(change)) / np.where(total > 0.05, total, np.nan)
            yield np.log1p(np.minimum(peers(self.is_current * 1.0), 20))
            yield 4 * self._among(peers, newest)
            yield _squashed(self._among(peers, self._means[-1]) - self._means[-1])
            yield from (3 * self._ago(theirs, lag) for lag in (1, 2))
            yield from (self._likeness(change, theirs, span) for span in (10, 52))
            follows = self._likeness(change, _lagged(theirs, 1), 51)
            yield follows
            yield 2 * (follows - self._likeness(_lagged(change, 1), theirs, 51))
        others = peers(self.is_current * 1.0)
        lateness = self.weeks.lateness[:, None] * self.is_current
        yield (lateness * others - peers(lateness)) / np.maximum(others, 1)

    def _among(self, peers: Peers, table: Array) -> Array:
        """Average a table over the peers that reported this week, and a little towards 0."""
        weight = np.where(np.isnan(table), 0, self._say)
        return peers(weight * np.nan_to_num(table)) / (peers(weight) + 0.2)

    @cached_property
    def _say(self) -> Array:
        """A series' weight among its peers, which grows with this week's count if it has one."""
        return np.where(np.isnan(self._newest), 0, np.tanh(self.present / 4) + 0.1)

    @cached_property
    def _borrowed(self) -> list[Array]:
        """The changes that the other places suggest, and then the other streams.

        Both tell where this series would be had it moved as they did over the last month. The
        streams also give their last three weekly changes, which a later stream has still to make.
        """
        levels = [self.present, *(self._ago(self._filled, lag) for lag in (1, 2, 3))]
        month = self._means[1]
        gaps = [
            month * self._among(peers, np.ones_like(month)) - self._among(peers, month)
            for peers in self.peers
        ]
        return gaps + [self._among(self.peers[1], a - b) for a, b in pairwise(levels)]

    @cached_property
    def _rates(self) -> list[Array]:
        """The levels of about the last week and the last three, from one report to another.

        Days without a case before a report count towards it, so batches give their true rate.
        """
        if self.weeks.week == 1:
            return [np.zeros_like(self.present)] * 2
        days = self.weeks.counts[:, -self.length - 3 - 2 * _BATCH_WEEKS :]
        days = days.reshape(len(days), -1)
        totals, known = np.nancumsum(days, 1, float), (~np.isnan(days)).cumsum(axis=1)
        position, latest = np.arange(days.shape[1]), latest_reports(np.where(days > 0, 0, np.nan))
        latest = np.where(position - latest < 7 * _BATCH_WEEKS, latest, position)
        rows, ends = np.arange(len(days))[:, None], self._ago(latest[:, 6::7], 0)
        rates = []
        for span in (7, 21):
            starts = latest[rows, ends - span]
            cases, points = (sums[rows, ends] - sums[rows, starts] for sums in (totals, known))
            rates.append(np.log1p(cases / np.where(points, points, np.nan)) - self.level)
        return rates

    def _earlier_changes(self, rows: Positions, weeks: Positions, ahead: Positions) -> list[Array]:
        """From here to `ahead`: last year's change, the usual one, their spread, and the level."""
        now, levels, changes = weeks + self._smooth.shape[1] - self.length, [], []
        for year in YEARS:
            back = year - ahead
            # Smoothing looks a week on, so the last two weeks would give the present away.
            level = np.where(back > 1, self._smooth[rows, now - np.maximum(back, 0)], np.nan)
            levels.append(level)
            changes.append(level - self._smooth[rows, now - year])
        usual = _known_mean(changes)
        return [changes[0], usual, _known_mean(np.abs(changes - usual)), _known_mean(levels)]

    @cached_property
    def _weekdays(self) -> list[Array]:
        """The log factors (series, length, days) of the weekdays, last week and last month."""
        days = self.weeks.counts[:, -self.length - 3 :]
        means = self.weeks.sums[:, -self.length - 3 :, None] / self.weeks.week
        trend = np.tanh(np.nan_to_num(self._changes[:, -self.length - 3 :, None]))
        place = (np.arange(self.weeks.week, dtype=days.dtype) - self.weeks.week // 2) / 7
        ratios = (days + 1) / (means * np.exp(trend * place) + 1)
        month = _known_mean([ratios[:, lag : lag + self.length] for lag in range(4)])
        return [np.log(ratios[:, 3:]), np.log(month)]

    @cached_property
    def _logs(self) -> Array:
        return np.log1p(self.weeks.sums)

    @cached_property
    def _is_reported(self) -> NDArray[np.bool]:
        return ~np.isnan(self._logs)

    @cached_property
    def _newest(self) -> Array:
        sums, seen = self._ago(self.weeks.sums, 0), self.weeks.first_seen
        return sums if seen is None else np.round(sums * self._ago(seen, 0))

    @cached_property
    def _filled(self) -> Array:
        return np.take_along_axis(self._logs, np.maximum(latest_reports(self._logs), 0), axis=1)

    @cached_property
    def _changes(self) -> Array:
        return self._logs - _lagged(self._logs, 1)

    @cached_property
    def _smooth(self) -> Array:
        """The level over the three weeks around each."""
        logs = self._logs
        return _known_mean([logs, logs, _lagged(logs, 1), np.roll(logs, -1, axis=1)])

    @cached_property
    def _means(self) -> list[Array]:
        """The levels of the mean of 2, 4 and 8 weeks, relative to the present."""
        return [
            np.log1p(self._total(span) / (self._sum(self._is_reported, span - 1, lag=1) + 1))
            - self.present
            for span in (2, 4, 8)
        ]

    @cached_property
    def _extremes(self) -> dict[np.ufunc, dict[int, Array]]:
        """The highest and the lowest level of 13, 52 and 104 weeks."""
        logs = self._logs[:, -self.length - 104 :]
        found: dict[np.ufunc, dict[int, Array]] = {}
        for pick in (np.fmax, np.fmin):
            quarter = reduce(pick, (logs[:, 13 - lag : -lag] for lag in range(1, 14)))
            found[pick] = {
                span: reduce(
                    pick, (self._ago(quarter, q) for q in range(0, span, 13)), self.present
                )
                for span in (13, 52, 104)
            }
        return found

    def _total(self, span: int) -> Array:
        earlier = np.nan_to_num(self.weeks.sums[:, -self.length - span :])
        return self._sum(earlier, span - 1, lag=1) + np.expm1(self.present)

    def _likeness(self, first: Array, second: Array, span: int) -> Array:
        """Twice the correlation over the `span` weeks before the present; less if few are known."""
        first, second = (values[:, -self.length - span :] for values in (first, second))
        is_known = ~np.isnan(first + second)
        first, second = np.where(is_known, first, 0), np.where(is_known, second, 0)
        product, one, other, weeks = (
            self._sum(v, span, lag=1) for v in (first * second, first**2, second**2, is_known)
        )
        return 2 * product / (np.sqrt(one * other) + 1e-3) * weeks / (weeks + 3)

    def _mean(self, table: Array, span: int, lag: int) -> Array:
        table = table[:, -self.length - span :]
        weeks = self._sum(~np.isnan(table), span, lag)
        return self._sum(np.nan_to_num(table), span, lag) / np.where(weeks, weeks, np.nan)

    def _sum(self, table: NDArray[np.generic], span: int, lag: int = 0) -> Array:
        """Sum the `span` weeks that end `lag` weeks before each."""
        band = _band(self.length, span, lag, self._logs.dtype)
        return table[:, -len(band) :].astype(band.dtype, copy=False) @ band

    def _ago(self, table: NDArray[Cell], lag: int) -> NDArray[Cell]:
        stop = table.shape[-1] - lag
        return table[..., stop - self.length : stop]

    def _stacked(self, columns: list[Array] | tuple[Array, ...]) -> Array:
        table = np.stack(columns, dtype=self._logs.dtype, casting="unsafe")
        table[np.isnan(table)] = 0
        return np.moveaxis(table.clip(-_LIMIT, _LIMIT, out=table), 0, -1)


@cache
def _band(length: int, span: int, lag: int, dtype: DTypeLike) -> Array:
    back = np.arange(length) + span + lag - 1 - np.arange(length + span + lag - 1)[:, None]
    return ((back >= lag) & (back < lag + span)).astype(dtype)


def _lagged(table: Array, weeks: int) -> Array:
    return np.concatenate([np.full_like(table[:, :weeks], np.nan), table[:, :-weeks]], axis=1)


def _known_mean(tables: list[Array] | Array) -> Array:
    """Average the tables that are not NaN, cell by cell; NaN where all are."""
    stacked = np.asarray(tables)
    is_known = ~np.isnan(stacked)
    known = is_known.sum(axis=0, dtype=stacked.dtype)
    return np.where(is_known, stacked, 0).sum(axis=0) / np.where(known, known, np.nan)


def _squashed(change: Array) -> Array:
    """Compress a change by arcsinh, which keeps small ones apart and tames large ones."""
    return np.arcsinh(3 * change)
