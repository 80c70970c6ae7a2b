"""Forecast tasks: a mechanistic forecast, the features beside it, and the outcome if known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.forecasting.levels import MEDIAN, level_index
from abm_sandwich.pipeline.features import Positions, features_at
from abm_sandwich.pipeline.panel import Array, Panel, from_scale, to_scale

# The heads find the mechanistic median in the first; the rest tell more of that forecast.
MECHANISTIC = ("abm", "abm_below", "abm_above", "abm_pooled")
_ARRAYS = ("row", "origin", "date", "population", "mechanistic", "outcome")


@dataclass(frozen=True, eq=False)
class Tasks:
    """One location, origin and horizon a row; `origin` and `date` are day numbers.

    `row` is the location's place in its panel, and negative for a series of the history.
    """

    row: Positions
    origin: Positions
    date: Positions
    population: Array
    mechanistic: Array
    outcome: Array
    features: pd.DataFrame

    @classmethod
    def of(
        cls,
        panel: Panel,
        rows: Positions,
        origins: Positions,
        horizons: Positions,
        mechanistic: Array,
        is_history: bool = False,
    ) -> Tasks:
        """`origins` are positions in the panel, and `mechanistic` is (tasks, 23) counts."""
        features = features_at(panel, rows, origins, horizons)
        population = panel.populations[rows]
        levels = [level_index(0.1), MEDIAN, level_index(0.9)]
        low, median, high = to_scale(mechanistic[:, levels].T, population)
        change = pd.Series(median - features["level"])
        pooled = change.groupby([origins, horizons]).transform("mean")
        described = zip(MECHANISTIC, (change, median - low, high - median, pooled), strict=True)
        features = features.assign(is_history=float(is_history), **dict(described))

        origin = panel.days[origins]
        date = origin + horizons * panel.step_days
        row = -1 - rows if is_history else rows
        return cls(
            row, origin, date, population, mechanistic, panel.counts_on(rows, date), features
        )

    @classmethod
    def joined(cls, parts: Sequence[Tasks]) -> Tasks:
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS}
        features = pd.concat([part.features for part in parts], ignore_index=True)
        return cls(**arrays, features=features)

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: NDArray[np.bool] | Positions) -> Tasks:
        """The index of `features` keeps each task's first position."""
        arrays = {name: getattr(self, name)[chosen] for name in _ARRAYS}
        return Tasks(**arrays, features=self.features.iloc[chosen])

    def is_known_by(self, day: int) -> NDArray[np.bool]:
        return (self.date <= day) & ~np.isnan(self.outcome)

    def known_by(self, day: int) -> Tasks:
        return self[self.is_known_by(day)]

    @property
    def change(self) -> Array:
        """The outcome as the heads predict it: on the common scale, less the present level."""
        return to_scale(self.outcome, self.population) - self.features["level"].to_numpy()

    def as_counts(self, changes: Array) -> Array:
        """Predicted changes (tasks, levels) as counts."""
        level = self.features["level"].to_numpy()[:, None]
        return from_scale(level + changes, self.population[:, None])
