"""Carrying a daily forecast on by the forecast of its weekly sums."""

import numpy as np
from scipy.special import ndtr, ndtri

from abm_sandwich.data.panel import Array
from abm_sandwich.forecasting.levels import LEVELS, MEDIAN

_SCORES = ndtri(LEVELS)
# The chance that a count is nearer to each quantile than to the others.
_CHANCES = np.diff(ndtr((_SCORES[1:] + _SCORES[:-1]) / 2), prepend=0, append=1)


def carried_on(daily: Array, weekly: Array) -> Array:
    """Continue `daily` quantiles (forecasts, whole weeks of days, 23) by `weekly` ones.

    A later day takes its weekday's share of its week, and scatters around that by chance. The two
    forecasts differ a little in the last week that both have, k. That difference is a k-th part of
    what is known of the weeks so far, so in week w it is added in the proportion k ÷ w.
    """
    known = daily.shape[1] // 7
    means = (daily[:, -7:] @ _CHANCES) + 1e-6
    trend = _by_day(weekly[:, :, [MEDIAN]] + 1)[:, 7 * known - 7 : 7 * known, 0]
    shares = means / trend / (means / trend).sum(axis=1, keepdims=True)
    weeks = weekly.shape[1] - known + 1
    rates = (_by_day(weekly + 1)[:, -7 * weeks :] - 1) * np.tile(shares, weeks)[:, :, None]
    logs = np.log1p(_with_chance(rates.clip(min=0)))
    gap = np.log1p(daily[:, -7:]) - logs[:, :7]
    part = known / np.arange(known + 1, known + weeks).repeat(7)
    later = logs[:, 7:] + part[:, None] * np.tile(gap, (1, weeks - 1, 1))
    return np.concatenate([daily, np.sort(np.expm1(later)).clip(min=0)], axis=1)


def _by_day(weekly: Array) -> Array:
    """Interpolate values (forecasts, weeks, levels) in logs, between the weeks' middles."""
    weeks = weekly.shape[1]
    days = (np.arange(7 * weeks) - 3) / 7
    hats = np.array([np.interp(days, np.arange(weeks), one) for one in np.eye(weeks)])
    return np.exp(hats.T @ np.log(weekly))


def _with_chance(rates: Array) -> Array:
    """The quantiles of a day's count, given those of its share of the week's.

    Which of a week's days a case falls on adds the variance 6/7 × the rate. On the scale of roots
    that is a constant, and is added to the variance that the quantiles show.
    """
    roots = np.sqrt(rates)
    median = roots[..., [MEDIAN]]
    distance = np.sign(_SCORES) * np.sqrt((roots - median) ** 2 + 3 / 14 * _SCORES**2)
    counts = np.maximum(median + distance, 0) ** 2
    # The mean must stay that of the rates, or totals would grow with the number of days.
    return counts * ((rates @ _CHANCES) / (counts @ _CHANCES))[..., None]
