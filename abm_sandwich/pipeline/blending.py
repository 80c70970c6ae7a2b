"""A correction earns its place: the blend of the mechanistic forecast and the heads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from abm_sandwich.evaluation.scoring import weighted_interval_score
from abm_sandwich.forecasting.levels import MEDIAN, level_index
from abm_sandwich.pipeline.learning import HEADS, weeks_of
from abm_sandwich.pipeline.panel import Array
from abm_sandwich.pipeline.tasks import Tasks

# The ABM's fixed weight falls from the first towards the second as the heads see more weeks.
# It falls slowly at first: heads that have seen part of one season mistake it for the rule.
ABM_WEIGHTS = (1.0, 0.25)
LEARNING_WEEKS = 100
# Past scores get half of their say after this many weeks.
EVIDENCE_WEEKS = 12
SHARPNESS = 4.0
STRETCH_LIMITS = (0.8, 2.0)


@dataclass(frozen=True)
class Blend:
    """A weighted mean of quantiles, whose distances from the median grow by `stretch`."""

    weights: Mapping[str, float]
    stretch: float = 1.0

    @classmethod
    def fixed(cls, weeks: int) -> Blend:
        first, last = ABM_WEIGHTS
        abm = last + (first - last) * float(np.exp(-((weeks / LEARNING_WEEKS) ** 2)))
        return cls({"abm": abm} | dict.fromkeys(HEADS, (1 - abm) / len(HEADS)))

    def updated(self, past: Tasks, parts: Mapping[str, Array]) -> Blend:
        """Move with how `parts` scored on `past` tasks, which none of them was trained on."""
        say = weeks_of(past) / (weeks_of(past) + EVIDENCE_WEEKS)
        weights = {
            name: weight
            * (1 + weighted_interval_score(past.outcome, parts[name]).sum()) ** (-SHARPNESS * say)
            for name, weight in self.weights.items()
        }
        weights = {name: float(weight / sum(weights.values())) for name, weight in weights.items()}
        return Blend(weights, _covering_stretch(Blend(weights)(parts), past.outcome) ** say)

    def __call__(self, parts: Mapping[str, Array]) -> Array:
        mean = np.sum([weight * parts[name] for name, weight in self.weights.items()], axis=0)
        median = mean[:, [MEDIAN]]
        return np.maximum(median + self.stretch * (mean - median), 0)


def _covering_stretch(quantiles: Array, outcome: Array) -> float:
    """The least stretch with which the 90% intervals would have held 90% of the outcomes."""
    low, median, high = quantiles[:, [level_index(0.05), MEDIAN, level_index(0.95)]].T
    reach = np.where(outcome > median, high - median, median - low)
    needed = np.quantile(np.abs(outcome - median) / np.maximum(reach, 0.5), 0.9)
    return float(np.clip(needed, *STRETCH_LIMITS))
