"""Set another model's forecasts beside the heads' own forecasts of the same tasks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.history import with_populations
from abm_sandwich.data.panel import Array, Origins, Panel
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import COLUMNS, day_numbers, matching_curves
from abm_sandwich.heads.corrector import REACH, Corrector
from abm_sandwich.heads.tasks import PAST_DRAWS, Mechanistic, Tasks, quartile_means
from abm_sandwich.model.days import day_number

NOWCAST_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Round:
    """Holds the forecasts from one `origin`, for the `locations` that had counts by then.

    `parts` hold quantiles (locations, steps, 23) of the change, as `tasks` define it: the "input",
    and the heads' forecast from our ABM's ("heads") and from the input in its place ("informed").
    Each of the table's `rows` has its place in them as `task` and `horizon`.
    """

    origin: int
    locations: list[str]
    panel: Panel
    tasks: Tasks
    parts: dict[str, Array]
    rows: pd.DataFrame

    def tasks_as_of(self, later: Round) -> Tasks:
        """Return the tasks, with their outcomes as they were nowcast at a later round."""
        panel, steps = later.panel, np.arange(1, self.tasks.outcome.shape[1] + 1)
        places = pd.Index(later.locations).get_indexer(self.locations)
        position = panel.positions_of(np.full(len(places), self.origin))
        counts = panel.at(Origins(places, position), steps)
        is_asked = np.zeros(counts.shape, bool)
        is_asked[self.rows["task"], self.rows["horizon"] - 1] = True
        outcome = np.log1p(counts) - self.tasks.level[:, None]
        return replace(
            self.tasks, outcome=np.where(is_asked & (places >= 0)[:, None], outcome, np.nan)
        )

    def table_with(self, changes: Array) -> pd.DataFrame:
        """Return the rows with the values that these changes give, at the rows' own levels."""
        quantiles = self.tasks.as_counts(changes)[self.rows["task"], self.rows["horizon"] - 1]
        place = np.interp(self.rows["quantile"].fillna(0.5), LEVELS, np.arange(LEVELS.size))
        row, below = np.arange(len(place)), np.minimum(place.astype(int), LEVELS.size - 2)
        low, high = quantiles[row, below], quantiles[row, below + 1]
        return self.rows[COLUMNS].assign(value=low + (place - below) * (high - low))


def rounds_of(
    table: pd.DataFrame,
    observed: Sequence[Epicurve],
    snapshots: Snapshots | None,
    calibration: Calibration,
    corrector: Corrector,
) -> Iterator[Round]:
    """Yield a round for each origin of the table that has counts before it, in time order."""
    table = table[table["horizon"].between(1, REACH[corrector.step_days])]
    steps = int(table["horizon"].max()) if len(table) else 0
    places = table.drop_duplicates("location")
    for origin, rows in table.groupby(day_numbers(table["origin"])):
        curves, earlier = as_they_stood(observed, snapshots, origin)
        named = _up_to(origin, matching_curves(places, curves) if curves else {})
        if rows["location"].isin(named).any():
            panel = Panel.of(named.values())
            expected = Expected.of(panel, earlier, NOWCAST_DRAWS, calibration.seed).panel
            done = hindcast(with_populations(expected), panel.ends, steps, calibration)
            tasks = Tasks.of(
                expected, Mechanistic.of(done), calibration.knowledge.disease, corrector.covariates
            )
            heads = corrector.blend(corrector.changes(tasks))
            rows = rows.assign(task=pd.Index(named).get_indexer(rows["location"])).query(
                "task >= 0"
            )
            given = _as_changes(rows, tasks, heads)
            informed = corrector.blend(corrector.changes(_with_forecast(tasks, given)))
            parts = {"input": given, "heads": heads, "informed": informed}
            yield Round(origin, list(named), expected, tasks, parts, rows)


def as_they_stood(
    observed: Sequence[Epicurve], snapshots: Snapshots | None, origin: int
) -> tuple[Sequence[Epicurve], Sequence[Sequence[Epicurve]]]:
    """Return the counts that a forecast from `origin` could know, and the snapshots before them."""
    if not snapshots:
        return observed, ()
    ends = [end for end in snapshots.versions if day_number(end) <= origin]
    return (snapshots.versions[ends[-1]], snapshots.before(ends[-1])) if ends else ((), ())


def _up_to(origin: int, curves: dict[str, Epicurve]) -> dict[str, Epicurve]:
    """The curves that have a report by `origin`, cut or padded to end there."""
    stops = {n: (origin - day_number(c.start)) // c.step_days + 1 for n, c in curves.items()}
    cut = {name: curves[name].between(0, stop) for name, stop in stops.items() if stop > 0}
    return {name: curve for name, curve in cut.items() if not np.isnan(curve.counts).all()}


def _with_forecast(tasks: Tasks, changes: Array) -> Tasks:
    """The tasks with these quantiles in the place of the ABM's forecast."""
    levels = (np.arange(PAST_DRAWS) + 0.5) / PAST_DRAWS
    interpolation = np.array([np.interp(levels, LEVELS, one) for one in np.eye(LEVELS.size)])
    logs = quartile_means(tasks.as_counts(changes @ interpolation)) - tasks.level[:, None, None]
    return replace(tasks, mechanistic=logs.astype(np.float32))


def _as_changes(rows: pd.DataFrame, tasks: Tasks, heads: Array) -> Array:
    """The input at all 23 levels. Between and beyond its own, it takes the shape of the heads'."""
    rows = rows.assign(level=rows["quantile"].fillna(0.5))
    wide = rows.pivot(index=["task", "horizon"], columns="level", values="value")
    task, step = (wide.index.get_level_values(name).to_numpy() for name in ("task", "horizon"))
    own = np.log1p(wide.to_numpy().clip(min=0)) - tasks.level[task, None]
    theirs = np.array([np.interp(wide.columns, LEVELS, row) for row in heads[task, step - 1]])
    gaps = pd.DataFrame(own - theirs, columns=wide.columns).reindex(
        columns=wide.columns.union(LEVELS)
    )
    gaps = gaps.interpolate(method="index", axis=1, limit_direction="both")[LEVELS]
    changes = heads.copy()
    changes[task, step - 1] += gaps.to_numpy()
    return np.sort(changes)
