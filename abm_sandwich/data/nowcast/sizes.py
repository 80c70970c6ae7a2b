"""Estimate each date's eventual count, given the share of it that is reported.

Arrays are (releases, locations, ages).
"""

import numpy as np

from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.vintages import Floats

# From rough to smooth series: the squared relative error of a date's count about the level of the
# dates before it, and that of its reported share.
SMOOTHNESS = ((1.0, 0.0), (0.05, 0.05), (0.01, 0.5))
# Weekdays and momentum show once they rest on about this many events.
FEW_EVENTS = 5
# The weight of a new date in the running level, by the days in a step: days are noisier than weeks.
GAIN = {1: 0.3, 7: 0.7}


def by_neighbours(triangle: Triangle, share: Floats, smoothness: int) -> Floats:
    """Estimate count ÷ share, leaning on the dates before where little is reported yet.

    This is Bühlmann's credibility: (count + k × prior) ÷ (share + k), where k is the share of the
    date's cases that the prior is worth.
    """
    roughness, share_noise = SMOOTHNESS[smoothness]
    counts, unit = triangle.counts, triangle.unit
    gain = GAIN[triangle.step_days]
    sizes = counts / share
    level = sizes[..., -1].copy()
    for age in range(counts.shape[2] - 2, -1, -1):
        weekday = _weekday(sizes[..., age + 1 :], unit) if triangle.step_days == 1 else 1.0
        prior = level * weekday
        p, poisson = np.minimum(share[..., age], 1), unit / (prior + unit)
        k = (1 - p) * (poisson + share_noise * p) / (roughness + poisson / 2)
        size = (counts[..., age] + k * prior) / (share[..., age] + k)
        # The first date of a series has no neighbour, and a missing count has only neighbours.
        first = counts[..., age] / (share[..., age] + 0.05 * (1 - p))
        size = np.where(np.isnan(level), first, np.where(np.isnan(size), prior, size))
        sizes[..., age] = size
        level = np.where(np.isnan(level), size, level + gain * (size / weekday - level))
    return np.nan_to_num(sizes)


def by_momentum(triangle: Triangle, share: Floats, otherwise: Floats) -> Floats:
    """Estimate the eventual count from the reports that arrived in the last week alone."""
    week = 7 // triangle.step_days
    arrived, expected = triangle.counts.copy(), share.copy()
    arrived[week:, :, week:] -= triangle.filled[:-week, :, :-week]
    arrived[:week, :, week:] = np.nan
    expected[..., week:] -= share[..., :-week]
    k = FEW_EVENTS * triangle.unit / (otherwise + triangle.unit)
    size = (arrived.clip(0) + k * otherwise) / (expected.clip(0) + k)
    # One week's arrivals may be a backlog or an outage, so they at most halve or double the size.
    return np.where(np.isnan(size), otherwise, size.clip(otherwise / 2, otherwise * 2))


def _weekday(older: Floats, unit: float) -> Floats:
    """The next date's weekday against the average day, in the four weeks before it."""
    older = np.nan_to_num(older[..., : min(older.shape[-1] // 7, 4) * 7])
    few = FEW_EVENTS * unit
    return (older[..., 6::7].sum(axis=-1) + few) / (older.sum(axis=-1) / 7 + few)
