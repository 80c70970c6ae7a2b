"""Features of format 1 that describe log levels: their recent changes, waves and earlier years.

`weeks` are the levels 0, 1, 2, … weeks before the present, relative to it; NaN if unknown.
"""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.stored.corrector_counts import YEAR_DAYS, Array, Positions

Features = dict[str, Array]

# Earlier points whose levels are features, by the days in a step.
LAGS = {
    1: (1, 2, 3, 5, 7, 10, 14, 17, 21, 28, 35, 42, 56, 70, 84),
    7: (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 26),
}
YEARS = 6
WEEKS_IN_YEARS = np.round(np.arange(1, YEARS + 1) * YEAR_DAYS / 7).astype(int)
MOST_WEEKS_AHEAD = 40


def trend_features(group: str, levels: Array, step_days: int) -> Features:
    """Describe the recent trend: the rate of change between lags, and the change since some."""
    lags = np.array([0, *LAGS[step_days]])
    before = levels[:, -1 - lags]
    rates = np.diff(before, axis=1) / -np.sqrt(np.diff(lags) * step_days / 7)
    features = {
        f"{group}: change {lag}": squashed(r) for lag, r in zip(lags[1:], rates.T, strict=True)
    }
    for lag, then in list(zip(lags, before.T, strict=True))[2::2]:
        features[f"{group}: change since {lag}"] = np.arcsinh(levels[:, -1] - then)
    return features


def wave_features(group: str, weeks: Array) -> Features:
    """Describe where the present stands between the highs and lows of the `weeks` before it."""
    features = {}
    for span in (13, 52):
        past = weeks[:, :span]
        high, low = (np.where(np.isnan(past), end, past) for end in (-np.inf, np.inf))
        features[f"{group}: below the high of {span} weeks"] = np.arcsinh(high.max(axis=1))
        features[f"{group}: above the low of {span} weeks"] = np.arcsinh(-low.min(axis=1))
        features[f"{group}: since the high of {span} weeks"] = np.log1p(high.argmax(axis=1)) / 2
    features[f"{group}: wave so far"] = np.arcsinh(np.log(_total(weeks[:, :20])) - 2)
    return features


def earlier_year_features(group: str, weeks: Array) -> Features:
    """Describe how the present compares with earlier years, and how alike those were."""
    years = np.stack([weeks[:, first - 26 : first + 26] for first in WEEKS_IN_YEARS[:-1]], axis=1)
    is_whole = (~np.isnan(years)).sum(axis=2) > 30
    peaks = np.where(is_whole, np.fmax.reduce(years, axis=2), np.nan)
    totals = np.where(is_whole, np.log(_total(years)), np.nan)
    wave = np.log(_total(weeks[:, :26]))
    features = {
        "known": np.ones(len(weeks)),
        "number": np.sqrt(is_whole.sum(axis=1)),
        "likeness": correlation(weeks[:, :104], weeks[:, 52:156]),
        "below the usual peak": np.arcsinh(known_mean(peaks, axis=1)),
        "below the highest peak": np.arcsinh(np.fmax.reduce(peaks, axis=1)),
        "below the last peak": np.arcsinh(peaks[:, 0]),
        "wave over the usual year": np.arcsinh(known_mean(wave[:, None] - totals, axis=1)),
        "wave over the last year": np.arcsinh(wave - totals[:, 0]),
    }
    for ahead in (-8, -4, 0, 4, 8, 13):
        usual = known_mean(_around(weeks, (WEEKS_IN_YEARS - ahead)[None]), axis=1)
        features[f"usual level in {ahead} weeks"] = np.arcsinh(usual)
    return {f"{group}: {name}": np.where(_has_years(weeks), v, 0) for name, v in features.items()}


def earlier_year_changes(group: str, weeks: Array, ahead: Positions) -> Features:
    """Describe what earlier years did from this week to that `ahead` (forecasts, steps)."""
    back = (WEEKS_IN_YEARS - ahead[:, :, None]).reshape(len(weeks), -1)
    weeks = np.where(_has_years(weeks)[:, None], weeks, np.nan)
    then = _around(weeks, back).reshape(*ahead.shape, YEARS)
    changes = then - _around(weeks, WEEKS_IN_YEARS[None])[:, None]
    usual = known_mean(changes, axis=2)
    return {
        f"{group}: usual change": squashed(usual),
        f"{group}: last year's change": squashed(changes[:, :, 0]),
        f"{group}: spread of changes": squashed(
            known_mean(np.abs(changes - usual[:, :, None]), axis=2)
        ),
        f"{group}: usual level": np.arcsinh(known_mean(then, axis=2)),
    }


def _has_years(weeks: Array) -> NDArray[np.bool]:
    """One earlier year cannot show whether years are alike, so it takes two."""
    return ~np.isnan(weeks[:, WEEKS_IN_YEARS[1] + 8])


def _around(weeks: Array, back: Positions) -> Array:
    """The level `back` weeks ago, smoothed over three weeks."""
    before, then, after = (np.take_along_axis(weeks, back + side, axis=1) for side in (1, 0, -1))
    return (before + 2 * then + after) / 4


def squashed(change: Array) -> Array:
    """Compress a change by arcsinh, which keeps small ones apart and tames large ones."""
    return np.arcsinh(3 * change)


def _total(logs: Array) -> Array:
    return np.nansum(np.exp(logs), axis=-1) + 1e-9


def known_mean(values: Array, axis: int) -> Array:
    """Average the values that are not NaN; 0 if there is none."""
    return np.nansum(values, axis=axis) / np.maximum((~np.isnan(values)).sum(axis=axis), 1)


def correlation(first: Array, second: Array) -> Array:
    """Correlate the rows of two tables, × 2, shrunk towards 0 where they share few points."""
    gaps = 0 * first * second
    first, second = (v + gaps - known_mean(v + gaps, axis=1)[:, None] for v in (first, second))
    spread = np.sqrt(known_mean(first**2, axis=1) * known_mean(second**2, axis=1)) + 1e-3
    points = (gaps == 0).sum(axis=1)
    return 2 * known_mean(first * second, axis=1) / spread * points / (points + 4)
