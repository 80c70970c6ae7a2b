"""Where the present outbreak begins, in a series that holds several seasons."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from abm_sandwich.data.epicurve import Epicurve

YEAR_DAYS = 364
_SMOOTHED_DAYS = 35


def season_start(curve: Epicurve) -> int:
    """Find where the latest season starts: the quietest time of year, or 0 for one outbreak.

    A series of under two years is one outbreak unless a wave lies on each side of that time.
    """
    year, reported = YEAR_DAYS // curve.step_days, ~np.isnan(curve.counts)
    if len(curve) <= year or not reported.any():
        return 0
    level = uniform_filter1d(without_gaps(curve), _SMOOTHED_DAYS // curve.step_days, mode="nearest")
    ages = np.arange(len(curve))[::-1] % year
    start = len(curve) - 1 - int(np.argmin(np.bincount(ages, level) / np.bincount(ages)))
    lower_wave = min(level[:start].max(initial=0), level[start:].max())
    return start if len(curve) >= 2 * year or lower_wave > 2 * level[start] + 1 else 0


def without_gaps(curve: Epicurve) -> np.ndarray:
    """Return the counts, with the missing ones interpolated in straight lines."""
    known = np.flatnonzero(~np.isnan(curve.counts))
    if not known.size:
        return np.zeros(len(curve))
    return np.interp(np.arange(len(curve)), known, curve.counts[known])
