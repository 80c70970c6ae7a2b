"""Where the present wave begins and ends, in a series that holds several waves or seasons."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.heading import is_below, spread_batches
from abm_sandwich.forecasting.trajectories import Array, sample_quantiles

YEAR_DAYS = 364
# A wave has peaked once a week is under this share of its highest week, which noise alone
# seldom brings about.
PAST_PEAK = 2 / 3
# It is over once its weeks stay under this share of the highest: endemic counts never reach 0.
OVER = 0.05
# Two waves are apart if the trough between them is under this share of both peaks, which is
# deeper than a holiday's dip.
TROUGH = 1 / 2
# The quietest time of year is sought in means this long, so that no holiday passes for it.
_SMOOTHED_DAYS = 35


class Wave(NamedTuple):
    """Positions in a curve and its forecast. `stop` is where the next wave starts, if one does."""

    first: int
    stop: int | None = None


def present_wave(curve: Epicurve, paths: NDArray[np.floating], is_growing: bool) -> Wave:
    """Find the troughs on each side of the present, in the counts and the median of the `paths`.

    A forecast that `is_growing` after a clear fall starts a new wave, however low that stays. If
    the last wave is over, the present one is the next that the forecast holds.
    """
    week, is_count = 7 // curve.step_days, curve.measure == "count"
    past = _weekly(_interpolated(spread_batches(curve))[::-1], week)[::-1]
    weeks = np.r_[past, sample_quantiles(_weekly(paths, week), 0.5)]
    weeks = np.convolve(np.pad(weeks, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    troughs, now = _troughs(weeks.tolist(), is_count), len(past) - 1
    start = max((trough for trough in troughs if trough <= now), default=0)
    later = [trough for trough in troughs if trough > now]

    peak = start + int(weeks[start : now + 1].argmax())
    lowest = peak + int(weeks[peak : now + 1].argmin())
    season = now - (len(curve) - 1 - season_start(curve)) // week
    if is_growing and is_below(weeks[lowest], PAST_PEAK, weeks[peak], is_count):
        start = lowest
    elif later and weeks[now] < OVER * weeks[peak]:
        start, later = now, later[1:]
    elif season > start and (
        now - start > YEAR_DAYS // 7 or (season > peak and weeks[season] < OVER * weeks[peak])
    ):
        start = season

    def position(number: int) -> int:
        return max(len(curve) + (number - len(past)) * week, 0)

    return Wave(position(start), position(later[0] + 1) if later else None)


def has_fallen(curve: Epicurve, wave: Wave) -> bool:
    """Whether the last month is clearly below the wave's highest, which no single spike makes."""
    counts = _interpolated(spread_batches(curve))[wave.first :]
    months = np.convolve(counts, np.ones(min(28 // curve.step_days, len(counts))), "valid")
    return is_below(months[-1], PAST_PEAK, months.max(), curve.measure == "count")


def _troughs(weeks: list[float], is_count: bool) -> list[int]:
    """Find the lowest week between each two waves."""
    troughs, highest, lowest = [], 0.0, 0
    for number, value in enumerate(weeks):
        is_apart = is_below(weeks[lowest], TROUGH, min(highest, value), is_count)
        if is_apart:
            troughs.append(lowest)
        if is_apart or value > highest:
            highest, lowest = value, number
        elif value <= weeks[lowest]:
            lowest = number
    return troughs


def _weekly(values: NDArray[np.floating], week: int) -> Array:
    """Sum the last axis by weeks. A last week that is cut short is scaled up."""
    starts = np.arange(0, values.shape[-1], week)
    lengths = np.diff(starts, append=values.shape[-1])
    return np.add.reduceat(values, starts, axis=-1) * (week / lengths)


def season_start(curve: Epicurve) -> int:
    """Find where the latest season starts: the quietest time of year, or 0 for one outbreak.

    A series of under two years is one outbreak unless a wave lies on each side of that time.
    """
    year, reported = YEAR_DAYS // curve.step_days, ~np.isnan(curve.counts)
    if len(curve) <= year or not reported.any():
        return 0
    points = _SMOOTHED_DAYS // curve.step_days
    padded = np.pad(without_gaps(curve), points // 2, "edge")
    level = np.convolve(padded, np.full(points, 1 / points), "valid")
    ages = np.arange(len(curve))[::-1] % year
    start = len(curve) - 1 - int(np.argmin(np.bincount(ages, level) / np.bincount(ages)))
    lower_wave = min(level[:start].max(initial=0), level[start:].max())
    return start if len(curve) >= 2 * year or lower_wave > 2 * level[start] + 1 else 0


def without_gaps(curve: Epicurve) -> Array:
    """Return the counts, with the missing ones interpolated in straight lines."""
    return _interpolated(curve.counts)


def _interpolated(counts: Array) -> Array:
    known = np.flatnonzero(~np.isnan(counts))
    if not known.size:
        return np.zeros(len(counts))
    return np.interp(np.arange(len(counts)), known, counts[known])
