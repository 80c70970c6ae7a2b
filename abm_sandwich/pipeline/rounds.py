"""Correcting forecasts round by round, in time order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abm_sandwich.pipeline.blending import Blend
from abm_sandwich.pipeline.learning import HEADS, head_forecasts, weeks_of
from abm_sandwich.pipeline.panel import Array
from abm_sandwich.pipeline.pooling import pooled_forecast
from abm_sandwich.pipeline.tasks import Tasks


@dataclass(frozen=True, eq=False)
class Round:
    """Quantiles (tasks, 23) of "abm", of each learner and of "sandwich".

    `parts` are what the blend took in: there, "abm" is pooled across locations.
    """

    tasks: Tasks
    quantiles: dict[str, Array]
    parts: dict[str, Array]
    blend: Blend


def next_round(
    known: Tasks,
    wanted: Tasks,
    today: int,
    earlier: Sequence[Round],
    seed: int,
    learners: Sequence[str] = HEADS,
) -> Round:
    """Learn from `known`, and blend by how the `earlier` rounds had turned out by `today`."""
    parts = {"abm": pooled_forecast(known, wanted)} | head_forecasts(known, wanted, seed, learners)
    blend = Blend.fixed(weeks_of(known))
    if earlier:
        past = Tasks.joined([done.tasks for done in earlier])
        is_known = past.is_known_by(today)
        if is_known.any():
            past_parts = {
                name: np.concatenate([done.parts[name] for done in earlier])[is_known]
                for name in blend.weights
            }
            blend = blend.updated(past[is_known], past_parts)
    quantiles = parts | {"abm": wanted.mechanistic, "sandwich": blend(parts)}
    return Round(wanted, quantiles, parts, blend)
