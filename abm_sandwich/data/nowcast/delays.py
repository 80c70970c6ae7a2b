"""Estimate by a chain ladder how complete a count is at each age.

Arrays are (releases, locations, ages), and row r uses nothing published after release r. The last
row is thus the present estimate, and the others are those that would have been made before.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.vintages import Floats

# Memories to choose from, by the days in a step: half-lives in steps, from the longest on.
HALF_LIVES = {1: (28, 7, 2), 7: (26, 6, 2)}
# A link across a skipped release is interpolated, and counts only for want of better ones.
INTERPOLATED_WEIGHT = 0.1
# An estimate leans on the coarser one until it rests on about this many reported events.
PRIOR_EVENTS = 20
# Mean deviations from the usual link at which all estimates, and the robust ones, cut a link off.
OUTLIER, STRICT_OUTLIER = 4, 1.25
# Growth at ages not yet seen falls by this factor with each third of the ages seen.
TAIL_DECAY = 0.25
# The share of a count that may move at an age never seen, times that age.
UNSEEN_CHURN = 0.04


class Links:
    """Pairs each count with the same date's count one release earlier: the chain ladder's links."""

    def __init__(self, triangle: Triangle) -> None:
        self.triangle, self.half_lives = triangle, HALF_LIVES[triangle.step_days]
        before = _one_release_earlier(triangle.filled)
        is_known = ~np.isnan(before + triangle.filled)
        is_published = ~np.isnan(_one_release_earlier(triangle.counts) + triangle.counts)
        self.before, self.after = (np.where(is_known, a, 0) for a in (before, triangle.filled))
        is_known &= ~_mended_errors(self.before, self.after, triangle.unit)
        weights = np.where(is_published, 1, INTERPOLATED_WEIGHT) * is_known
        # How many releases have shown each age.
        self.experience = np.cumsum(weights.max(axis=1, keepdims=True), axis=0)
        # Otherwise a past wave's large counts would outlast their half-life.
        fortnight = self.after[..., : 14 // triangle.step_days + 1]
        size = _pooled(fortnight.mean(axis=2, keepdims=True)) + PRIOR_EVENTS * triangle.unit
        self.weights = weights * np.sqrt(size[-1] / size)
        self.before = self._without_outliers(OUTLIER)

    def usual_share(self) -> Floats:
        """Estimate the share that is reported by each age, with the longest memory."""
        ratios = list(islice(self._ratios(self.before), min(self.before.shape[1], 2)))[-1]
        return self._share(ratios) * self._weekday_effect

    def rival_shares(self) -> Iterator[Floats]:
        """Estimate that share with each memory, with and without outliers and weekdays."""
        for before in (self.before, self._without_outliers(STRICT_OUTLIER)):
            for ratios in self._ratios(before):
                yield (share := self._share(ratios))
                if self.triangle.step_days == 1:
                    yield share * self._weekday_effect

    def _share(self, ratios: Floats) -> Floats:
        log_share = from_each_age_on(self._with_tail(np.log(ratios)))
        return np.broadcast_to(np.exp(log_share), self.before.shape)

    def churn(self) -> Floats:
        """Estimate the share of a count that revisions will still move, without a net change."""
        change = self.after - self.before
        size = self._recent(np.maximum(self.after, self.before), self.half_lives[0])
        rates = []
        for revised in (np.maximum(change, 0), np.maximum(-change, 0)):
            revised = self._recent(revised, self.half_lives[0])
            common = _pooled(revised) / (_pooled(size) + self.triangle.unit)
            rates.append(self._shrunk(revised, size, common, size / self.half_lives[0]))
        ages = np.arange(1, size.shape[2] + 1)
        unseen = UNSEEN_CHURN / ages / (1 + self.experience) ** 2
        return from_each_age_on(2 * np.minimum(*rates) + unseen)

    def _ratios(self, before: Floats) -> Iterator[Floats]:
        """Ratios of a count to its next version, for each memory: over all locations, and own."""
        common = own = None
        for half_life in self.half_lives:
            top, bottom = self._recent(before, half_life), self._recent(self.after, half_life)
            if common is None:
                unit = self.triangle.unit
                common = (_pooled(top) + unit / 2) / (_pooled(bottom) + unit / 2)
            else:
                longer = common
                common = self._shrunk(_pooled(top), _pooled(bottom), longer)
            yield common
            if top.shape[1] > 1:
                own = self._shrunk(top, bottom, common if own is None else own * common / longer)
                yield own

    def _with_tail(self, log_ratios: Floats) -> Floats:
        """Continue the ratios past the oldest age seen so far, as a geometric decay."""
        ages = np.arange(log_ratios.shape[2])
        oldest = ((self.experience > 0) * ages).max(axis=2, keepdims=True)
        span = np.maximum(oldest // 3, 1)
        last = (log_ratios * ((ages > oldest - span) & (ages <= oldest))).sum(
            2, keepdims=True
        ) / span
        decay = TAIL_DECAY ** (np.maximum(ages - oldest + (span - 1) / 2, 0) / span)
        return np.where(ages > oldest, np.minimum(last, 0) * decay, log_ratios)

    def _without_outliers(self, limit: float) -> Floats:
        """`before`, with rare large revisions, such as a mended typing error, cut down."""
        size = np.maximum(self.after, self.before) + self.triangle.unit
        change = (self.after - self.before) / size
        memory = self.half_lives[0]
        weight = _pooled(self._recent(np.ones_like(size), memory)) + 1e-9
        usual = _pooled(self._recent(change, memory)) / weight
        spread = _pooled(self._recent(np.abs(change - usual), memory)) / weight
        cut = np.clip(change, usual - limit * spread, usual + limit * spread)
        return np.where(self.weights > 0, np.maximum(self.after - cut * size, 0), self.after)

    @cached_property
    def _weekday_effect(self) -> Floats | float:
        """The factor on the share from the weekdays of the releases still to come."""
        if self.triangle.step_days > 1:
            return 1.0
        releases, _, ages = self.before.shape
        memory = self.half_lives[0]
        usual = self._shrunk(
            _pooled(self._recent(self.before, memory)), _pooled(self._recent(self.after, memory)), 1
        )
        lag = np.subtract.outer(np.arange(releases), np.arange(releases))
        kernel = np.where((lag >= 0) & (lag % 7 == 0), 0.5 ** (np.abs(lag) / memory), 0)
        top, bottom = (
            np.tensordot(kernel, _pooled(counts * self.weights), 1)
            for counts in (self.before, self.after)
        )
        release, weekday, age = np.ix_(range(releases), range(7), range(ages))
        # The last release in which a date of this weekday reached this age.
        last = release - (release - weekday - age) % 7
        top, bottom = (np.where(last >= 0, a[last.clip(0), 0, age], 0) for a in (top, bottom))
        effect = from_each_age_on(np.log(self._shrunk(top, bottom, usual) / usual))
        return np.exp(np.take_along_axis(effect, (release - age) % 7, axis=1))

    def _recent(self, values: Floats, half_life: float) -> Floats:
        """Sums over the releases so far, which weigh all days of a week alike."""
        lag = np.subtract.outer(np.arange(len(values)), np.arange(len(values)))
        week = 7 // self.triangle.step_days
        kernel = np.where(lag >= 0, 0.5 ** (np.abs(lag) // week * week / half_life), 0)
        return np.tensordot(kernel, values * self.weights, 1)

    def _shrunk(
        self, top: Floats, bottom: Floats, prior: Floats | float, weight: Floats | float = 0
    ) -> Floats:
        weight = weight + PRIOR_EVENTS * self.triangle.unit
        return (top + weight * prior) / (bottom + weight)


def _one_release_earlier(counts: Floats) -> Floats:
    earlier = np.full_like(counts, np.nan)
    earlier[1:, :, 1:] = counts[:-1, :, :-1]
    return earlier


def _mended_errors(before: Floats, after: Floats, unit: float) -> NDArray[np.bool_]:
    """Links in which a large count falls by a third, unless that is the habit at its age."""
    falls = after < before * 2 / 3 - 3 * np.sqrt(unit * before)
    so_far, releases = np.cumsum(falls, axis=0), np.cumsum(before > 0, axis=0)
    is_error = falls & (so_far < np.maximum(releases / 4, 2))
    # If the fall was the error, the next release takes it back.
    is_error[1:, :, 1:] |= is_error[:-1, :, :-1] & (after > 1.5 * before)[1:, :, 1:]
    return is_error


def _pooled(values: Floats) -> Floats:
    return values.sum(axis=1, keepdims=True)


def from_each_age_on(values: Floats) -> Floats:
    """Sum the values over the ages above each age."""
    return values.sum(axis=-1, keepdims=True) - np.cumsum(values, axis=-1)
