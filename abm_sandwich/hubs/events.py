"""Work out the events that hubs ask about besides the weekly counts: rate changes and peaks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

RATE_CHANGES = ("large_decrease", "decrease", "stable", "increase", "large_increase")
# A hub's configuration does not state these. They are FluSight's since 2024–25: by horizon, the
# change per 100,000 people below which a count is stable, and from which its change is large.
THRESHOLDS = {0: (0.3, 1.7), 1: (0.5, 3.0), 2: (0.7, 4.0), 3: (1.0, 5.0)}
SMALLEST_CHANGE = 10
THRESHOLDS_NOTE = (
    "A hub's configuration does not state the thresholds of its rate changes. These are FluSight's "
    "since 2024–25; for another hub or an earlier season, compare them with its README."
)


def rate_change(change: ArrayLike, population: ArrayLike, horizon: ArrayLike) -> NDArray[np.int64]:
    """Classify changes since the week before horizon 0, as positions in `RATE_CHANGES`."""
    change = np.asarray(change)
    stable, large = np.moveaxis(np.array(list(THRESHOLDS.values()))[np.asarray(horizon)], -1, 0)
    rate = np.abs(change) * 100_000 / np.asarray(population)
    size = np.where((np.abs(change) < SMALLEST_CHANGE) | (rate < stable), 0, 1 + (rate >= large))
    return RATE_CHANGES.index("stable") + np.sign(change).astype(np.int64) * size


def peak_weeks(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give 1 to the highest count on the last axis, shared among ties, and 0 to the others."""
    is_highest = counts == np.fmax.reduce(counts, axis=-1, keepdims=True)
    return is_highest / np.maximum(is_highest.sum(axis=-1, keepdims=True), 1)
