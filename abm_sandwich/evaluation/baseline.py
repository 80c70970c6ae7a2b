"""Make the flat forecast that others are compared with."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.levels import LEVELS

_WALKS = 2000


def flat_baseline(curve: Epicurve, horizon: int) -> NDArray[np.float64]:
    """Return the quantiles (horizon, 23) of a random walk from the last count, floored at 0.

    Its steps are the curve's own past changes, each with either sign, so the median is flat.
    """
    if horizon < 1:
        raise InputError(f"horizon must be at least 1, got {horizon}.")
    if np.isnan(curve.counts).all():
        raise InputError(f"{curve.location} has no count to forecast from.")
    return walk_quantiles(curve.counts, horizon, LEVELS)


def walk_quantiles(
    series: NDArray[np.float64], horizon: int, levels: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Do as `flat_baseline` does for an array, at any levels."""
    known = np.flatnonzero(~np.isnan(series))
    counts = series[known]
    # A walk's change over a gap grows as the root of its length.
    changes = np.diff(counts) / np.sqrt(np.diff(known)) if known.size > 1 else np.zeros(1)
    choices = np.sort(np.concatenate([changes, -changes]))

    unreported = len(series) - 1 - known[-1]
    steps = choices[(_latin_hypercube(unreported + horizon) * choices.size).astype(np.intp)]
    distances = np.sort(np.abs(steps.cumsum(axis=0)[unreported:]), axis=1)
    ranks = (np.abs(2 * levels - 1) * _WALKS).round().astype(np.intp).clip(max=_WALKS - 1)
    spread = distances[:, ranks]
    return np.maximum(counts[-1] + np.sign(levels - 0.5) * spread, 0)


@lru_cache(maxsize=8)
def _latin_hypercube(steps: int) -> NDArray[np.float64]:
    """Return fixed uniform numbers (steps, walks), so that a curve always gets one baseline."""
    strata = (np.arange(_WALKS) + 0.5) / _WALKS
    return np.random.default_rng(0).permuted(np.tile(strata, (steps, 1)), axis=1)
