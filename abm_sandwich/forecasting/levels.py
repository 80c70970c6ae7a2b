"""The quantile levels of every forecast: the 23 that forecast hubs ask for."""

import numpy as np

LEVELS = np.array([0.01, 0.025, *np.round(np.arange(1, 20) * 0.05, 2), 0.975, 0.99])
# A summary gives the median and the 90% interval.
SUMMARY_LEVELS = {"median": 0.5, "lower": 0.05, "upper": 0.95}


def level_index(level: float) -> int:
    """Return the position of a quantile level in `LEVELS`."""
    return int(np.flatnonzero(np.isclose(LEVELS, level))[0])


MEDIAN = level_index(0.5)
