"""Another model's forecast table as tasks, and corrected tasks as that table again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import COLUMNS, TASK, day_numbers, matching_curves
from abm_sandwich.model.days import day_number
from abm_sandwich.pipeline.features import Positions
from abm_sandwich.pipeline.panel import Array, Panel
from abm_sandwich.pipeline.tasks import Tasks


@dataclass(frozen=True, eq=False)
class ForeignForecasts:
    """`table` has each row's position in `tasks` as `task`. `versions` start on their day."""

    table: pd.DataFrame
    tasks: Tasks
    versions: dict[float, list[Epicurve]]

    @classmethod
    def of(
        cls, table: pd.DataFrame, observed: Sequence[Epicurve], snapshots: Snapshots | None
    ) -> ForeignForecasts:
        curves = matching_curves(table, observed)
        versions = {-np.inf: list(curves.values())}
        if snapshots is not None:
            versions = {
                day_number(end): _in_order(curves, matching_curves(table, version))
                for end, version in snapshots.versions.items()
            }
        table = table[table["location"].isin(curves)]
        table = table.assign(level=table["quantile"].fillna(0.5))
        wide = table.pivot(index=[*TASK, "horizon"], columns="level", values="value")
        keys = wide.index.to_frame(index=False)
        quantiles = _at_our_levels(wide)

        row = pd.Index(list(curves)).get_indexer(keys["location"])
        origin, horizon = day_numbers(keys["origin"]), keys["horizon"].to_numpy()
        version = np.searchsorted(list(versions), origin, side="right") - 1
        parts, kept = [], []
        for number, version_curves in enumerate(versions.values()):
            panel = Panel.of(version_curves)
            position = panel.positions_of(origin)
            # A forecast from beyond the last count is corrected from that count.
            start = np.clip(position, 0, len(panel.days) - 1)
            has_counts = (~np.isnan(panel.counts)).cumsum(axis=1)[row, start] > 0
            chosen = np.flatnonzero((version == number) & (position >= 0) & has_counts)
            ahead = (horizon + position - start)[chosen]
            part = Tasks.of(panel, row[chosen], start[chosen], ahead, quantiles[chosen])
            parts.append(replace(part, origin=origin[chosen]))
            kept.append(chosen)
        tasks = Tasks.joined(parts)
        if not len(tasks):
            raise InputError("No forecast has a count from before its date. Give earlier counts.")
        numbered = keys.iloc[np.concatenate(kept)][TASK].assign(task=np.arange(len(tasks)))
        return cls(table.join(numbered.set_index(TASK), on=TASK, how="inner"), tasks, versions)

    def counts_on(self, day: int) -> list[Epicurve]:
        return self.versions[max(start for start in self.versions if start <= day)]

    def as_of(self, day: int) -> Tasks:
        """The tasks, with their outcomes as they stood in that day's version."""
        outcome = Panel.of(self.counts_on(day)).counts_on(self.tasks.row, self.tasks.date)
        return replace(self.tasks, outcome=outcome)

    def table_with(self, tasks: Positions, quantiles: Array) -> pd.DataFrame:
        """The rows of these tasks with new values, at the levels that they came with."""
        rows = self.table[self.table["task"].isin(tasks)]
        task = pd.Index(tasks).get_indexer(rows["task"])
        place = np.interp(rows["level"], LEVELS, np.arange(LEVELS.size))
        below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
        step = quantiles[task, above] - quantiles[task, below]
        return rows[COLUMNS].assign(value=quantiles[task, below] + (place - below) * step)


def _in_order(curves: dict[str, Epicurve], version: dict[str, Epicurve]) -> list[Epicurve]:
    """A version's curves in the order of `curves`, with an empty one for each that it lacks."""
    blank = replace(
        next(iter(version.values())), counts=np.full(1, np.nan), companions={}, covariates={}
    )
    return [
        version.get(name, replace(blank, location=curve.location)) for name, curve in curves.items()
    ]


def _at_our_levels(wide: pd.DataFrame) -> Array:
    spread = wide.reindex(columns=wide.columns.union(pd.Index(LEVELS)))
    filled = spread.interpolate(method="index", axis=1, limit_direction="both")
    return np.sort(filled[LEVELS].to_numpy().clip(min=0), axis=1)
