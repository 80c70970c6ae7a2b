"""Estimate intervals for ratios of scores, by a moving-block bootstrap over forecast origins."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from abm_sandwich.engine.batch import checked_seed

_REPLICATES = 1000
_GROUPS_AT_ONCE = 2048


def ratio_intervals(
    numerators: NDArray[np.float64],
    denominators: NDArray[np.float64],
    *,
    groups: NDArray[np.int64],
    origins: NDArray[np.int64],
    reach_days: int,
    seed: int,
) -> NDArray[np.float64]:
    """Return 95% intervals (groups, 2) for each group's Σ numerators ÷ Σ denominators.

    Each array has one entry a task, and groups are numbered from 0. Origins are drawn in blocks,
    with all their tasks, because locations err together and so do forecasts within `reach_days`
    of each other. A group with less than two blocks of origins gets NaN.
    """
    days, columns = np.unique(origins, return_inverse=True)
    spacing = np.median(np.diff(days)) if days.size > 1 else 1
    block = max(math.ceil(reach_days / spacing), round(days.size ** (1 / 3)), 1)
    draws = _origin_draws(days.size, block, np.random.default_rng(checked_seed(seed)))
    above, below, present = (
        csr_array((values, (groups, columns)))
        for values in (numerators, denominators, np.ones(groups.size))
    )

    intervals = np.full((present.shape[0], 2), np.nan)
    long_enough = np.flatnonzero(((present > 0).sum(axis=1) >= 2 * block) & (below.sum(axis=1) > 0))
    for start in range(0, long_enough.size, _GROUPS_AT_ONCE):
        rows = long_enough[start : start + _GROUPS_AT_ONCE]
        totals = below[rows] @ draws
        ratios = (above[rows] @ draws) / np.where(totals > 0, totals, np.nan)
        # nanquantile loops over the rows, and few have a replicate without any task.
        is_whole = ~np.isnan(ratios).any(axis=1)
        for chosen, quantile in ((is_whole, np.quantile), (~is_whole, np.nanquantile)):
            if chosen.any():
                intervals[rows[chosen]] = quantile(ratios[chosen], [0.025, 0.975], axis=1).T
    return intervals


def _origin_draws(count: int, block: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """How often each origin is drawn in each replicate. Blocks wrap, so all are as likely."""
    starts = rng.integers(count, size=(_REPLICATES, math.ceil(count / block), 1))
    drawn = ((starts + np.arange(min(block, count))) % count).reshape(_REPLICATES, -1)[:, :count]
    draws = np.zeros((count, _REPLICATES))
    np.add.at(draws, (drawn, np.arange(_REPLICATES)[:, None]), 1)
    return draws
