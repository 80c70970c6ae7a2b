"""Forecasting the other streams of a location from the lead, on which the ABM was calibrated.

With x the lead's reports so far, continued by the ABM's expected reports, a follower y has

    E[y(t)] = share(t) × weekday(t) × Σ_k w(k; delay) × x(t − k),

where w is the distribution of the extra delay, and log share is a random walk. The delay, the
walk's pace and the reporting noise lie on a grid. A filter over the last half year gives each
point's likelihood and present share, and each of the ABM's draws takes one point by its weight.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import gammaincinv, gammaln, softmax, xlogy

from abm_sandwich.calibration.windows import forward_filled, latest_reports
from abm_sandwich.data.panel import Array, Origins, Panel, Positions
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.trajectories import HALF_A_CASE
from abm_sandwich.process.delays import DELAY_SHAPE

# Half a year holds the turn of a wave, which is what tells a delay, and six weeks tell weekdays.
PAST_WEEKS, WEEKDAY_WEEKS = 26, 6
DELAYS = 7
# The grid's weekly steps of the log share, and its spreads of a week's reports beyond chance. They
# run from a stream that keeps in step with the lead to one that hardly does.
PACES, NOISES = (0.02, 0.06, 0.18), (0.03, 0.1, 0.3)
_DELAY_LEVELS = (np.arange(100) + 0.5) / 100


@dataclass(frozen=True, eq=False)
class Delays:
    """Some mean extra delays in `days`, and their `weights` (delays, behind + 1 + ahead).

    The weights fall on the lead's steps from `behind` before a step to `ahead` after it.
    """

    days: Array
    weights: Array
    behind: int
    ahead: int


@cache
def delays_between(
    lead: tuple[float, float], follower: tuple[float, float], step_days: int
) -> Delays:
    """Lay a grid over the extra delays that two streams' ranges of mean delays allow.

    A follower that comes earlier than its lead is the lead moved forward, with no spread.
    """
    days = np.linspace(follower[0] - lead[1], follower[1] - lead[0], DELAYS)
    spread = gammaincinv(DELAY_SHAPE, _DELAY_LEVELS)
    steps = -days[:, None] * np.where(days[:, None] > 0, spread / spread.mean(), 1) / step_days
    behind, ahead = max(-int(np.floor(steps.min())), 0), max(int(np.ceil(steps.max())), 0)
    nearness = 1 - np.abs(steps[..., None] - np.arange(-behind, ahead + 1))
    return Delays(days, nearness.clip(min=0).mean(axis=1), behind, ahead)


class Followers:
    """Some series at their `origins`, each fitted to the lead in the row beside it of `leads`.

    `expected` (origins, draws, steps) are the leads' expected reports from their last usable
    reports on, which lie `lead_lags` steps before the origins. The followers' last `incomplete`
    counts are not used. `streams` run over origins × draws.
    """

    def __init__(
        self,
        panel: Panel,
        origins: Origins,
        leads: Positions,
        lead_lags: Positions,
        incomplete: Positions,
        delays: Delays,
        expected: Array,
        streams: Streams,
        horizon: int,
    ) -> None:
        self._week, self._horizon, self._lead_lags = panel.week, horizon, lead_lags
        self._delays, self._streams = delays, streams
        points = PAST_WEEKS * panel.week
        lead = panel.before(Origins(leads, origins.positions), points + delays.behind)
        self._lead = np.nan_to_num(forward_filled(forward_filled(lead)[:, ::-1])[:, ::-1])
        counts = panel.before(origins, points)
        counts[np.arange(points)[::-1] < incomplete[:, None]] = np.nan
        self._lags = np.minimum(points - 1 - latest_reports(counts)[:, -1], points - panel.week)
        # Before the lead began, only the follower's last week is kept, which tells its level.
        has_lead = latest_reports(lead)[:, delays.behind :] >= 0
        is_last_week = np.arange(points)[::-1] < self._lags[:, None] + panel.week
        self._weekdays = _weekday_factors(counts, panel.week)
        counts[~has_lead & ~is_last_week] = np.nan

        typical = self._windows(np.median(expected, axis=1, keepdims=True), points, 0)[:, 0]
        delayed = np.einsum("otk,dk->odt", typical, delays.weights)
        self._draw_shares(counts, delayed, expected)

    def reports(self, expected: Array) -> Array:
        """Simulate reports (origins, draws, horizon) from the leads' `expected` in any scenario.

        All scenarios have common random numbers.
        """
        means = self._factors * np.maximum(self._delayed(expected, 0, self._horizon), self._floor)
        by_step = np.ascontiguousarray(means.reshape(-1, self._horizon).T).clip(min=0)
        return self._streams["reports"].poisson(self._horizon, by_step).T.reshape(means.shape)

    def _draw_shares(self, counts: Array, delayed: Array, expected: Array) -> None:
        """Draw a point of the grid and a path of the share for each of the ABM's draws."""
        week, (size, draws, _) = self._week, expected.shape
        weekdays = np.tile(self._weekdays, PAST_WEEKS)[:, None] * ~np.isnan(counts[:, None])
        sources = np.maximum(delayed, HALF_A_CASE / week) * weekdays
        log_likelihood, share, variance = filtered_shares(
            np.nan_to_num(counts).reshape(size, PAST_WEEKS, week).sum(axis=2),
            sources.reshape(size, DELAYS, PAST_WEEKS, week).sum(axis=3),
        )
        edges = softmax(log_likelihood.reshape(size, -1), axis=1).cumsum(axis=1)[:, :-1]
        levels = self._streams["grid"].uniform(1).reshape(size, draws)
        points = np.array([np.searchsorted(*pair) for pair in zip(edges, levels, strict=True)])
        delay, pace, noise = np.unravel_index(points, log_likelihood.shape[1:])
        rows = np.arange(size)[:, None]
        self.extra_days, self._weights = self._delays.days[delay], self._delays.weights[delay]

        # Where the follower's last week shows a time of which the lead has no report yet, each
        # draw's own path takes the place of the typical one, so that all join the last counts.
        before = int(self._lags.max()) + week
        last_week = (before - week - self._lags)[:, None, None] + np.arange(week)
        own, usual = (
            np.take_along_axis(values, last_week, 2).sum(axis=2)
            for values in (self._delayed(expected, before, 0), delayed[:, :, -before:])
        )
        joining = np.maximum(usual[rows, delay], HALF_A_CASE) / np.maximum(own, HALF_A_CASE)
        # What a lead without cases cannot explain is a background, which no plan changes.
        self._floor = (own <= HALF_A_CASE)[..., None] * HALF_A_CASE / week

        cell = (rows, delay, pace, noise)
        walk = self._by_draw(self._streams["walk"].normal(self._horizon), size).cumsum(axis=2)
        self._factors = np.exp(walk * (np.take(PACES, pace)[..., None] / np.sqrt(week)))
        self._factors *= (
            self._gamma("share", variance[cell], 1) * (share[cell] * joining)[..., None]
        )
        self._factors *= self._gamma("noise", week * np.take(NOISES, noise) ** 2, self._horizon)
        self._factors *= self._weekdays[:, None, np.arange(self._horizon) % week]

    def _delayed(self, expected: Array, before: int, after: int) -> Array:
        """Delay each draw's lead, from `before` steps up to the origin to `after` steps past it."""
        return np.einsum("odtk,odk->odt", self._windows(expected, before, after), self._weights)

    def _windows(self, expected: Array, before: int, after: int) -> Array:
        """The stretch of the lead that each of those steps rests on, (origins, draws, steps, k)."""
        steps = np.arange(-before - self._delays.behind, after + self._delays.ahead)
        simulated = (steps + self._lead_lags[:, None])[:, None]
        future = np.take_along_axis(expected, simulated.clip(0, expected.shape[2] - 1), axis=2)
        course = np.where(simulated < 0, self._lead[:, None, np.minimum(steps, -1)], future)
        return sliding_window_view(course, self._delays.weights.shape[1], axis=2)

    def _gamma(self, purpose: str, variance: Array, steps: int) -> Array:
        """Draw factors (origins, draws, steps) of mean 1 and this `variance` (origins, draws)."""
        drawn = self._streams[purpose].gamma(steps, 1 / variance.ravel())
        return self._by_draw(drawn, len(variance)) * variance[..., None]

    @staticmethod
    def _by_draw(drawn: Array, size: int) -> Array:
        return drawn.T.reshape(size, -1, len(drawn))


def filtered_shares(counts: Array, sources: Array) -> Sequence[Array]:
    """Follow the share of weekly `sources` (origins, delays, weeks) that `counts` have been.

    The share is gamma distributed, which makes a count negative binomial. Returns the log
    likelihood, and the share's mean and relative variance, each (origins, delays, paces, noises).
    A week without a count has a source of 0.
    """
    counts, sources = counts.T[..., None, None, None], sources.transpose(2, 0, 1)[..., None, None]
    drift, noise = np.square(PACES)[:, None], np.square(NOISES)
    share = (counts.sum(axis=0) + HALF_A_CASE) / np.maximum(sources.sum(axis=0), HALF_A_CASE)
    variance = np.ones((*share.shape[:2], len(PACES), len(NOISES)))
    log_likelihood = np.zeros_like(variance)
    for count, source in zip(counts, sources, strict=True):
        variance = variance + drift
        # The lead's own count is noisy too.
        mean, scatter = share * source, noise + 1 / (source + 1)
        size = 1 / (variance + scatter)
        log_likelihood += gammaln(count + size) - gammaln(size) + xlogy(count, mean / (mean + size))
        log_likelihood -= size * np.log1p(mean / size)
        gain = variance / (1 + mean / size)
        share = share * (1 + gain * (count - mean))
        # A gamma's shape grows by the cases that are seen, and not by those that were expected.
        variance = 1 / (1 / variance + count / (1 + count * scatter))
    return log_likelihood, share, variance


def _weekday_factors(counts: Array, week: int) -> Array:
    """Estimate how each of the next `week` steps compares with the mean, as (origins, week)."""
    recent = counts[:, -(WEEKDAY_WEEKS + 1) * week + 1 :]
    weeks = sliding_window_view(recent, week, axis=1)[:, -WEEKDAY_WEEKS * week :]
    means = np.nansum(weeks, axis=2) / np.maximum((~np.isnan(weeks)).sum(axis=2), 1)
    own, usual = (
        np.where(np.isnan(weeks[..., -1]), 0, values).reshape(len(counts), -1, week).sum(axis=1)
        for values in (weeks[..., -1], means)
    )
    factors = (own + HALF_A_CASE) / (usual + HALF_A_CASE)
    factors /= factors.mean(axis=1, keepdims=True)
    # Chance alone gives a χ² of 6, and seldom twice that. Only what is beyond counts as a pattern.
    chi_squared = (usual * (factors - 1) ** 2).sum(axis=1, keepdims=True)
    return 1 + (factors - 1) * np.maximum(1 - (2 * (week - 1) / (chi_squared + 1e-9)) ** 2, 0)
