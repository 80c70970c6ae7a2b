"""Projections of the ABM with constant parameters, which has no present state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abm_sandwich.calibration.encodings.partial_curves import points_seen
from abm_sandwich.calibration.windows import Array
from abm_sandwich.forecasting.predictive.projector import Projection, Projector
from abm_sandwich.model.kinds import CurveModel
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.curves import simulate_curves

JOIN_POINTS = 3


@dataclass(frozen=True, eq=False)
class CurveProjector(Projector):
    """Runs the ABM from day 1, and scales each run so that it meets the last counts."""

    model: CurveModel

    def project(self, steps: int, plans: Sequence[Plan]) -> list[Projection]:
        scales = [None, *(plan.contact_scale(steps) for plan in plans)]
        return [self._scenario(steps, scale) for scale in scales]

    def _scenario(self, steps: int, contact_scale: Array | None) -> Projection:
        parts = []
        for row, (own, values, streams) in enumerate(self._by_window()):
            days = points_seen(self.windows[row : row + 1]).item()
            multiplier = None
            if contact_scale is not None:
                multiplier = np.r_[np.ones(days), contact_scale[:, own.start]]
            runs = simulate_curves(
                self.model,
                values,
                seed=int(streams.starts[0]),
                days=days + steps,
                contact_multiplier=multiplier,
            )[:, 0].T
            last = slice(max(days - JOIN_POINTS, 0), days)
            observed = self.windows.counts[row, 0, last].mean(dtype=float)
            parts.append(runs[days:] * ((observed + 1) / (runs[last].mean(axis=0) + 1)))
        cases = np.hstack(parts)
        return Projection(np.round(cases), cases)
