"""Fitting the three heads, and ML alone, to past tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.pipeline.features import SEASONAL
from abm_sandwich.pipeline.panel import Array, from_scale
from abm_sandwich.pipeline.tasks import MECHANISTIC, Tasks

HEADS = ("error_correction", "predictions_as_feature", "mechanistic_penalty")
ML_ALONE = "ml"

MIN_WEEKS = 8
MIN_LOCATION_WEEKS = 40
TOO_LITTLE_HISTORY = (
    f"There is too little history (under {MIN_WEEKS} weeks of past forecasts, or under "
    f"{MIN_LOCATION_WEEKS} over all locations) to fit the heads"
)
# With fewer weeks, a season's shape cannot be told from one year's accident.
SEASONAL_WEEKS = 100
PENALTY = 3.0
SIZE_POWER = 0.25
# Locations move together, so it is weeks, not rows, that say how much can be learnt.
DECAY_OF_ONE_WEEK = 100.0


def weeks_of(tasks: Tasks) -> int:
    return np.unique(tasks.origin // 7).size


def is_enough(known: Tasks) -> bool:
    location_weeks = pd.DataFrame({"row": known.row, "week": known.origin // 7}).drop_duplicates()
    return weeks_of(known) >= MIN_WEEKS and len(location_weeks) >= MIN_LOCATION_WEEKS


def head_forecasts(
    known: Tasks, wanted: Tasks, seed: int, names: Sequence[str] = (*HEADS, ML_ALONE)
) -> dict[str, Array]:
    """Each learner's quantiles (tasks, 23) for the `wanted` tasks, learnt from the `known` ones."""
    columns = known.features.columns
    if weeks_of(known) < SEASONAL_WEEKS:
        columns = columns.difference(SEASONAL, sort=False)
    # A covariate that history lacks, or that has not yet begun, stands at its usual value.
    usual = known.features[columns].mean().fillna(0)
    inputs, asked = (tasks.features[columns].fillna(usual) for tasks in (known, wanted))
    # Scores are in cases, so large counts matter more than the common scale shows.
    weights = (from_scale(known.features["level"].to_numpy(), known.population) + 1) ** SIZE_POWER

    forecasts = {}
    for number, name in enumerate(names):
        learner, hidden = _learner(name, weeks_of(known), seed + number)
        learner.fit(inputs.drop(columns=hidden), known.change, sample_weight=weights)
        forecasts[name] = wanted.as_counts(learner.predict(asked.drop(columns=hidden)))
    return forecasts


def _learner(name: str, weeks: int, seed: int) -> tuple[Any, list[str]]:
    """A learner, and the mechanistic columns that it must not see."""
    from abm_sandwich.heads.error_correction import ErrorCorrection
    from abm_sandwich.heads.mechanistic_penalty import MechanisticPenalty
    from abm_sandwich.heads.network import NetworkRegressor
    from abm_sandwich.heads.predictions_as_feature import PredictionsAsFeature

    settings: dict[str, Any] = {
        "quantiles": LEVELS,
        "members": 2,
        "steps": 400,
        "weight_decay": DECAY_OF_ONE_WEEK / weeks**0.5,
        "random_state": seed,
    }
    if name == "mechanistic_penalty":
        return MechanisticPenalty(penalty=PENALTY, **settings), list(MECHANISTIC[1:])
    if name == ML_ALONE:
        return NetworkRegressor(**settings), list(MECHANISTIC)
    head = ErrorCorrection if name == "error_correction" else PredictionsAsFeature
    return head(estimator=NetworkRegressor(**settings)), []
