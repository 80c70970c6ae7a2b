"""The ABM sees one location at a time, but locations move together and their noise does not."""

import numpy as np

from abm_sandwich.pipeline.panel import Array, from_scale, to_scale
from abm_sandwich.pipeline.tasks import Tasks

# These are fixed: fitted to part of a season, they follow its rise straight through the peak.
TOWARDS_MEAN_FORECAST = 0.5
TOWARDS_SHARED_TREND = 0.4
LOCAL_NOISE = 0.15


def pooled_forecast(known: Tasks, wanted: Tasks) -> Array:
    """The mechanistic quantiles, moved towards what all locations are doing.

    The move is cut back, to nothing if need be, where it would not have helped the `known` tasks.
    """
    own = known[known.row >= 0]
    moves, errors = _move(own), own.change - own.features["abm"].to_numpy()
    if moves @ errors <= 0:
        return wanted.mechanistic
    share = min(moves @ errors / (moves @ moves), 1)
    population = wanted.population[:, None]
    moved = to_scale(wanted.mechanistic, population) + share * _move(wanted)[:, None]
    return from_scale(moved, population)


def _move(tasks: Tasks) -> Array:
    """On the common scale. A trend fades, so it is carried on by the root of the weeks ahead."""
    features = tasks.features
    trend = features["pooled_change_1"] * np.sqrt((tasks.date - tasks.origin) / 7)
    return np.asarray(
        TOWARDS_MEAN_FORECAST * (features["abm_pooled"] - features["abm"])
        + TOWARDS_SHARED_TREND * (trend - features["abm_pooled"])
        + LOCAL_NOISE * (features["pooled_change_1"] - features["change_1"])
    )
