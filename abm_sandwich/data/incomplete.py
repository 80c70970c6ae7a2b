"""Recognise last counts that are low because their reports are still coming in.

Where earlier releases show how counts are revised, `nowcast` corrects them. This needs none.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

# These go by the days in a step.
_WINDOW = {1: 35, 7: 12}  # points: enough to judge the noise, and recent enough to share it
_MOST_INCOMPLETE = {1: 7, 7: 3}  # a longer fall is as likely to be the epidemic's own
# The last count's share of what was expected, at most. A real fall seldom halves it, but a holiday
# can take four fifths of a single day.
_LAST_SHARE, _LONE_SHARE = 0.45, {1: 0.17, 7: 0.45}
_COMPLETE_SHARE = 0.85  # a count above this share is worth more used than dropped
# A holiday's dip is level, whereas late reports leave the last count at most these shares of the
# first low one and of the one just before it.
_DEEPENING, _LAST_STEP = 0.6, 0.75
# Thousands of series are judged at once, so chance alone must almost never pass the test.
_STANDARD_ERRORS = 4.0
_LEAST_NOISE = 0.08  # in logarithms, since a few quiet weeks understate the noise of reporting


def incomplete_points(windows: ArrayLike, step_days: int) -> NDArray[np.int64]:
    """Count the last points that look incomplete, in windows of shape (..., points).

    Each number k is tried in turn. The counts before the last k give an expected count for each of
    those: the one a week earlier, times the weekly growth. They look incomplete if they fall ever
    further short of that, the last by more than half and by far more than the earlier noise. So a
    steady decline, a usual weekend and a holiday's level dip do not count. Only the window is used.
    """
    counts = np.asarray(windows, dtype=np.float64)[..., -_WINDOW[step_days] :]
    padding = [(0, 0)] * (counts.ndim - 1) + [(_WINDOW[step_days] - counts.shape[-1], 0)]
    counts = np.pad(counts, padding, constant_values=np.nan)
    found = np.zeros(counts.shape[:-1], dtype=np.int64)
    for last in range(1, _MOST_INCOMPLETE[step_days] + 1):
        found = np.where(_falls_short(counts, last, step_days), last, found)
    return found


def weekly_changes(counts: Array, week: int, unit: float = 1) -> Array:
    """Return log((count + unit) ÷ (count a `week` of points before + unit)) along the last axis."""
    return np.log((counts[..., week:] + unit) / (counts[..., :-week] + unit))


def _falls_short(counts: Array, last: int, step_days: int) -> NDArray[np.bool_]:
    week = 7 // step_days
    earlier, recent = counts[..., :-last], counts[..., -last:]
    now, before = earlier[..., week:], earlier[..., :-week]
    changes = weekly_changes(earlier, week)
    growth = _mean(changes[..., -max(week, 2) :], (now + before)[..., -max(week, 2) :] + 1)
    # Growth may stop at any time, so it is not counted on in judging the last count.
    weeks_ahead = np.arange(last) // week + 1
    base = earlier[..., np.arange(last) % week - week]
    shares = (recent + 1) / (base * np.exp(growth * weeks_ahead) + 1)
    least = base[..., -1:] * np.exp(np.minimum(growth, 0) * weeks_ahead[-1]) + 1
    last_share = (recent[..., -1:] + 1) / least

    variance = _mean(np.diff(changes) ** 2, now[..., 1:] + 1) / 2
    noise = np.sqrt(np.maximum(variance, _LEAST_NOISE**2) * weeks_ahead[-1] + 1 / least)
    is_low = np.log(last_share) < -_STANDARD_ERRORS * noise
    if last == 1:
        is_open = (recent > 0) | (step_days > 1)  # a day with no report at all is a day off
        return (is_low & is_open & (last_share < _LONE_SHARE[step_days]))[..., 0]
    # A day that is always empty says nothing either way.
    is_low_before = (shares[..., -2] < np.exp(-2 * noise[..., 0])) | (base[..., -2] == 0)
    return (
        (is_low & (last_share < _LAST_SHARE))[..., 0]
        & (shares[..., 0] < _COMPLETE_SHARE)
        & ((shares < _COMPLETE_SHARE) | (base == 0)).all(axis=-1)
        & is_low_before
        & (shares[..., -1] < _DEEPENING * shares[..., 0])
        & (shares[..., -1] < _LAST_STEP * shares[..., -2])
        & ((step_days == 1) | _drops_at_the_end(counts))
    )


def _drops_at_the_end(counts: Array) -> NDArray[np.bool_]:
    """Tell late reports, which take most from the last week, from a steady fall after a peak."""
    before, last = np.moveaxis(weekly_changes(counts[..., -3:], 1), -1, 0)
    return last < np.log(_DEEPENING) + np.minimum(before, 0)


def _mean(values: Array, weights: Array) -> Array:
    """Return the weighted mean of the last axis, or NaN where fewer than two values are known."""
    is_known = ~np.isnan(values)
    weights = np.where(is_known, weights, 0)
    total = np.where(is_known.sum(-1, keepdims=True) > 1, weights.sum(-1, keepdims=True), np.nan)
    return np.nansum(values * weights, axis=-1, keepdims=True) / total
