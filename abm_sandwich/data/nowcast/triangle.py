"""Arrange vintages as a reporting triangle, which holds each recent date's count at each age."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.data.vintages import Floats, Integers, last_day_number, on_days
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import day_number

# By the days in a step: how many releases are learned from, and the longest delay, in steps.
# Older releases tell of other habits of reporting, and hardly any report comes later.
RELEASES = {1: 140, 7: 78}
LONGEST_DELAY = {1: 84, 7: 16}
# Ages that together hold less than this share of all revisions count as final.
NEGLIGIBLE = 0.001
# A release that adds nothing was skipped if others add this many: chance gives 0 once in 1,000.
BUSY_RELEASE = 7
# Reports may still trickle in, up to this share of the last five weeks' median release.
STRAGGLERS = 0.02
# The most releases in a row that a holiday explains. After more, the silence is believed.
MOST_SKIPPED = {1: 7, 7: 2}


@dataclass(frozen=True, eq=False)
class Triangle:
    """Holds in `counts[r, l, a]` series l's count for step r − a, as it stood in release r.

    Releases are one step apart, and the last is the present. NaN stands for what was not
    published. The oldest age is taken as final. The present curves end at age `youngest`, and
    span `steps` steps.
    """

    counts: Floats
    step_days: int
    youngest: int
    steps: int

    @classmethod
    def of(cls, curves: Sequence[Epicurve], earlier: Snapshots) -> Triangle:
        """Build the triangle of the present `curves` and their `earlier` snapshots."""
        step, end = curves[0].step_days, last_day_number(curves)
        releases, steps_ago, youngest = _schedule(earlier, end, step)
        today = end + youngest * step
        ages = np.arange(LONGEST_DELAY[step], -1, -1) * step
        counts = np.full((steps_ago.max(initial=0) + 1, len(curves), ages.size), np.nan)
        counts[-1] = on_days(curves, today - ages)
        for release, ago in zip(releases, steps_ago, strict=True):
            counts[-1 - ago] = earlier.vintages.counts(release, curves, today - ago * step - ages)
        steps = (end - min(day_number(curve.start) for curve in curves)) // step + 1
        counts = _without_repeats(counts[..., ::-1])
        return cls(counts[..., : _final_age(counts) + 1].copy(), step, youngest, steps)

    @cached_property
    def unit(self) -> float:
        """The size of one event: 1 for counts, and the finest revision for shares and rates."""
        known = self.counts[~np.isnan(self.counts)]
        if (known == known.round()).all():
            return 1.0
        changes = np.abs(_changes(self.counts))
        return float(np.clip(changes[changes > 0].min(initial=1), 1e-6 * known.mean(), 1))

    @cached_property
    def skipped(self) -> Integers:
        """How many of the last releases brought each series nothing, after a week of much news."""
        week, news = 7 // self.step_days, _news(self.counts)[::-1]
        # A small series is silent by chance, unless all are silent together.
        news = np.column_stack([news, news.sum(axis=1)])
        usual = np.median(news[: 5 * week], axis=0)
        silent = (news > STRAGGLERS * usual).argmax(axis=0)
        week_before = np.minimum(silent + np.arange(week)[:, None], len(news) - 1)
        is_busy = np.take_along_axis(news, week_before, axis=0).mean(axis=0) >= BUSY_RELEASE
        is_recent = silent <= min(MOST_SKIPPED[self.step_days], len(news) - 3)
        skipped = silent * (is_busy & is_recent)
        return np.maximum(skipped[:-1], skipped[-1])

    @cached_property
    def bands(self) -> Integers:
        """The first ages of ever wider bands, within which errors are pooled."""
        firsts = np.unique(np.floor(1.5 ** np.arange(12)).astype(np.int64))
        return np.r_[0, firsts[firsts < self.counts.shape[2] - 1]]

    @cached_property
    def filled(self) -> Floats:
        """The counts, with skipped releases interpolated between their neighbours."""
        before, age_before = _nearest(self.counts[::-1, :, ::-1])
        before, age_before = before[::-1, :, ::-1], age_before[::-1, :, ::-1]
        after, age_after = _nearest(self.counts)
        return before + (after - before) * age_before / np.maximum(age_before + age_after, 1)

    @cached_property
    def outcomes(self) -> tuple[Floats, Integers]:
        """For each cell, the latest count of its date, and the age at which that was published."""
        counts = self.counts.copy()
        ages = np.broadcast_to(np.arange(counts.shape[2]), counts.shape).copy()
        for release in range(len(counts) - 2, -1, -1):
            is_later = ~np.isnan(counts[release + 1, :, 1:])
            for array in (counts, ages):
                np.copyto(array[release, :, :-1], array[release + 1, :, 1:], where=is_later)
        return counts, ages


def _schedule(earlier: Snapshots, end: int, step: int) -> tuple[Integers, Integers, int]:
    """The releases to use, how many steps ago each came out, and the age of the last count."""
    vintages = earlier.vintages
    ends, lags = earlier.ends, earlier.released - earlier.ends
    if ((end - ends) % step).any():
        raise InputError("The earlier snapshots' weeks end on another weekday than the counts'.")
    # Where the curves are the store's next release, their own lag is known.
    following = earlier.releases.stop
    if following < len(vintages.ends) and vintages.ends[following] == end:
        lag = int(vintages.released[following]) - end
    else:
        lag = int(lags[ends < end].min()) if (ends < end).any() else 0
    shortest = lags[ends <= end].min(initial=lag)
    youngest, phase = divmod(lag - shortest, step)
    late, phases = np.divmod(lags - shortest, step)
    steps_ago = (end - ends) // step + youngest - late
    # Of several releases in one step, the one on the present's weekday is comparable with it.
    order = np.argsort(np.abs(phases - phase), kind="stable")
    order = order[(ends <= end)[order] & (steps_ago[order] > 0)]
    order = order[steps_ago[order] < RELEASES[step]]
    steps_ago, first = np.unique(steps_ago[order], return_index=True)
    return np.asarray(earlier.releases, dtype=np.int64)[order[first]], steps_ago, int(youngest)


def _changes(counts: Floats) -> Floats:
    """How much each count changed since the release before; 0 where either is unknown."""
    return np.nan_to_num(counts[1:, :, 1:] - counts[:-1, :, :-1])


def _without_repeats(counts: Floats) -> Floats:
    """Blank the past releases that only repeat the one before, as on a holiday."""
    news = _news(counts)[1:-1].sum(axis=1)
    if news.any() and np.median(news[news > 0]) >= BUSY_RELEASE:
        counts[1:-1][news == 0] = np.nan
    return counts


def _news(counts: Floats) -> Floats:
    """How much each release (releases, series) added to or took from the one before it."""
    standing = _standing(counts)
    before = np.zeros_like(standing)
    before[1:, :, 1:] = np.nan_to_num(standing[:-1, :, :-1])
    return np.nansum(np.abs(standing - before), axis=2)


def _final_age(counts: Floats) -> int:
    by_age = np.abs(_changes(_standing(counts))).sum(axis=(0, 1))
    still_to_come = np.cumsum(by_age[::-1])
    final = int((still_to_come > NEGLIGIBLE * by_age.sum()).sum())
    oldest = np.flatnonzero(~np.isnan(counts[-1]).all(axis=0)).max(initial=0)
    # Early in an outbreak, the longest delays have not had time to show.
    is_open = final > 0.75 * oldest
    return min(3 * final, counts.shape[2] - 1) if is_open else final


def _standing(counts: Floats) -> Floats:
    """Each date's latest count so far, so that changes across skipped releases show too."""
    return _nearest(counts[::-1, :, ::-1])[0][::-1, :, ::-1]


def _nearest(counts: Floats) -> tuple[Floats, Floats]:
    """Each date's count in this release or the next that has it, and how many steps away."""
    nearest, distance = counts.copy(), np.zeros_like(counts)
    for release in range(len(counts) - 2, -1, -1):
        is_missing = np.isnan(nearest[release, :, :-1])
        np.copyto(nearest[release, :, :-1], nearest[release + 1, :, 1:], where=is_missing)
        np.copyto(distance[release, :, :-1], distance[release + 1, :, 1:] + 1, where=is_missing)
    return nearest, distance
