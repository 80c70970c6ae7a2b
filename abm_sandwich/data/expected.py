"""What a panel's counts are expected to become, once their late reports are in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.nowcast.draws import eventual_counts
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.data.scales import Scale


@dataclass(frozen=True, eq=False)
class Expected:
    """The `nowcast` (draws, locations, K) of the last K counts, and a `panel` with its medians.

    The user's own panel is not changed. Without earlier snapshots, K is 0.
    """

    panel: Panel
    nowcast: Array

    @classmethod
    def of(
        cls, panel: Panel, earlier: Sequence[Sequence[Epicurve]], draws: int, seed: int
    ) -> Expected:
        """All the curves of `panel` must end on one date."""
        nowcast = eventual_counts(panel, earlier, draws=draws, seed=seed)
        if not (steps := nowcast.shape[2]):
            return cls(panel, nowcast)
        curves = [
            replace(curve, counts=np.r_[curve.counts[:-steps], medians[-len(curve) :]])
            for curve, medians in zip(panel, np.median(nowcast, axis=0), strict=True)
        ]
        return cls(Panel.of(curves), nowcast)

    def in_counts(self, counted: Panel, scales: Sequence[Scale | None]) -> Expected:
        """With a `panel` of shares or rates as counts, on the `scales` of the `counted` curves."""
        curves = (
            own if scale is None else replace(like, counts=scale.to_counts(own.counts).round())
            for own, like, scale in zip(self.panel, counted, scales, strict=True)
        )
        return replace(self, panel=Panel.of(curves)) if any(scales) else self

    @property
    def notes(self) -> tuple[str, ...]:
        if not (steps := self.nowcast.shape[2]):
            return ()
        return (
            f"The last {steps} {self.panel[0].unit}(s) are nowcast from the revisions that earlier "
            "snapshots show. The model starts from the counts that are expected.",
        )
