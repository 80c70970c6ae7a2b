"""How the heads combine into one forecast. It is learned, and adapts to a file's own past."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from abm_sandwich.data.panel import Array
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.heads.loss import task_loss
from abm_sandwich.heads.tasks import Tasks

# Before any evidence, the standard deviations of a weight, of a shift, and of the log spread.
WEIGHT_DEVIATION = 0.25
SHIFT_DEVIATION = 0.2
SPREAD_DEVIATION = 0.13
_SEARCH_STEPS = (0.2, 0.1, 0.05, 0.025)


@dataclass(frozen=True)
class Blend:
    """A weighted mean of log quantiles, whose distances from the median are then × `spread`.

    `shifts` are added to the parts that may be biased.
    """

    weights: Mapping[str, float]
    spread: float = 1.0
    shifts: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, parts: Mapping[str, Array]) -> Array:
        mean = np.sum([weight * parts[name] for name, weight in self.weights.items()], axis=0)
        mean += sum(self.weights[name] * shift for name, shift in self.shifts.items())
        median = mean[..., [MEDIAN]]
        return median + self.spread * (mean - median)

    def averaged_with(self, part: str) -> Blend:
        """Return the even mean of this blend and one of its parts."""
        weights = {name: (weight + (name == part)) / 2 for name, weight in self.weights.items()}
        return replace(self, weights=weights)

    def fitted(self, parts: Mapping[str, Array], tasks: Tasks) -> Blend:
        """Fit the blend to how the `parts` did on `tasks`, with this blend as the prior.

        Forecasts from one week err together, so the evidence is counted in weeks.
        """
        weeks = len(np.unique(tasks.days[~np.isnan(tasks.outcome).all(axis=1)] // 7))
        if not weeks:
            return self
        parts = {name: parts[name].astype(np.float32) for name in self.weights}

        def cost(blend: Blend) -> float:
            moved = sum((blend.weights[name] - old) ** 2 for name, old in self.weights.items())
            shifted = sum((blend.shifts[name] - old) ** 2 for name, old in self.shifts.items())
            prior = moved / WEIGHT_DEVIATION**2 + shifted / SHIFT_DEVIATION**2
            prior += (np.log(blend.spread / self.spread) / SPREAD_DEVIATION) ** 2
            return float(weeks * np.log(task_loss(tasks, blend(parts)) + 1e-9) + prior / 2)

        best, least = self, cost(self)
        for step in _SEARCH_STEPS:
            while (found := min(((cost(b), b) for b in best._near(step)), key=_first))[0] < least:
                least, best = found
        return best

    def _near(self, step: float) -> Iterator[Blend]:
        """The blends with another spread or shift, or with more of one part."""
        for change in (step, -step):
            yield replace(self, spread=self.spread * float(np.exp(change)))
            for name, shift in self.shifts.items():
                yield replace(self, shifts={**self.shifts, name: shift + change})
        for more in self.weights:
            weights = {n: (1 - step) * w + step * (n == more) for n, w in self.weights.items()}
            yield replace(self, weights=weights)


def _first(pair: tuple[float, Blend]) -> float:
    return pair[0]
