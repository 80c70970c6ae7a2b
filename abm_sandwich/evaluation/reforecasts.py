"""Set another model's forecasts beside the heads' own forecasts of the same tasks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.history import with_populations
from abm_sandwich.data.panel import Array, Panel, Positions
from abm_sandwich.data.scales import Scale, as_counts
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.evaluation.matching import series_rows
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.heads.corrector import Corrector
from abm_sandwich.heads.tasks import PAST_DRAWS, Mechanistic, Tasks, quartile_means
from abm_sandwich.model.days import day_number
from abm_sandwich.ordered_quantiles import pinball

NOWCAST_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Reforecast:
    """Holds the forecasts from one `origin`, for the `series` that had counts by then.

    `series` are positions among the observed curves, and `streams` and `scales` are theirs. `known`
    (observed curves, steps) holds the nowcast counts up to the origin. `parts` hold quantiles
    (series, steps, 23) of the change, as `tasks` define it: the "input", and the heads' forecast
    from our ABM's ("heads") and from the input in its place ("informed"). Each of the table's
    `rows` has its place in them as `task` and `horizon`.
    """

    origin: int
    step_days: int
    series: Positions
    streams: np.ndarray
    scales: Sequence[Scale | None]
    known: Array
    tasks: Tasks
    parts: dict[str, Array]
    rows: pd.DataFrame

    def tasks_as_of(self, later: Reforecast) -> Tasks:
        """Return the tasks, with their outcomes as they were nowcast at a later reforecast."""
        values = np.full(self.tasks.outcome.shape, np.nan)
        values[self._asked] = self._outcomes_as_of(later)
        outcome = np.log1p(_converted(values, self.scales, "to_counts")) - self.tasks.level[:, None]
        return replace(self.tasks, outcome=outcome.astype(np.float32))

    def loss_as_of(self, later: Reforecast, values: pd.Series, stream: str) -> float:
        """Sum the pinball loss of the rows' `values` in a stream, by what was known `later`."""
        errors, levels = self._outcomes_as_of(later) - values.to_numpy(), self.rows["level"]
        return float(np.nansum(pinball(errors, levels.to_numpy())[self.of(stream)]))

    def of(self, stream: str) -> NDArray[np.bool]:
        """Mark the rows of a stream."""
        return (self.streams == stream)[self._asked[0]]

    def values_with(self, changes: Array) -> pd.Series:
        """Return the rows' values that these changes give, at the rows' own levels."""
        values = _converted(self.tasks.as_counts(changes), self.scales, "to_values")
        quantiles = values[self._asked]
        place = np.interp(self.rows["level"], LEVELS, np.arange(LEVELS.size))
        row, below = np.arange(len(place)), np.minimum(place.astype(int), LEVELS.size - 2)
        low, high = quantiles[row, below], quantiles[row, below + 1]
        return pd.Series(low + (place - below) * (high - low), self.rows.index)

    @cached_property
    def _asked(self) -> tuple[Positions, Positions]:
        return self.rows["task"].to_numpy(), self.rows["horizon"].to_numpy() - 1

    def _outcomes_as_of(self, later: Reforecast) -> Array:
        (tasks, steps), last = self._asked, later.known.shape[1] - 1
        columns = last - (later.origin - self.origin) // self.step_days + 1 + steps
        held = later.known[self.series[tasks], columns.clip(0, last)]
        return np.where((columns >= 0) & (columns <= last), held, np.nan)


class Reforecasts:
    """Makes the reforecast of each origin in a `table`, from the counts that it could know.

    `by_origin` holds the rows within the heads' reach, by day number and in time order.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        observed: Sequence[Epicurve],
        snapshots: Snapshots | None,
        calibration: Calibration,
        corrector: Corrector,
    ) -> None:
        self.observed, self.snapshots = observed, snapshots
        self.calibration, self.corrector = calibration, corrector
        table = table[table["horizon"].between(1, corrector.reach)]
        self.by_origin = dict(iter(table.groupby(day_numbers(table["origin"]))))
        self._steps = int(table["horizon"].to_numpy().max(initial=0))
        self._named = table.drop_duplicates("series")

    def of(self, origin: int) -> Reforecast | None:
        """Return an origin's reforecast, or None if none of its series had a count by then."""
        curves, earlier = as_they_stood(self.observed, self.snapshots, origin)
        if not (curves := _up_to(origin, curves)):
            return None
        # Every stream and age group of the model's locations informs the heads.
        found = series_rows(self._named, curves)
        found, firsts = np.unique(found, return_index=True)
        found, series = found[found >= 0], self._named["series"].to_numpy()[firsts[found >= 0]]
        places = {curves[row].location for row in found}
        kept = [row for row, curve in enumerate(curves) if curve.location in places]
        curves, held = [curves[row] for row in kept], np.searchsorted(kept, found)
        rows = self.by_origin[origin]
        rows = rows.assign(task=pd.Index(series).get_indexer(rows["series"]))
        if (rows := rows[rows["task"] >= 0]).empty:
            return None

        panel, (counted, scales) = Panel.of(curves), as_counts(curves)
        expected = Expected.of(panel, earlier, NOWCAST_DRAWS, self.calibration.seed)
        known = np.full((len(self.observed), len(panel.days)), np.nan)
        known[series] = expected.panel.counts[held]
        counts = expected.in_counts(Panel.of(counted), scales).panel
        hindcasts = hindcast(
            with_populations(counts), panel.ends[held], self._steps, self.calibration
        )
        tasks = self.corrector.tasks(
            counts, Mechanistic.of(hindcasts), self.calibration.knowledge.disease
        )

        rows = rows[["task", "horizon", "value"]].assign(level=rows["quantile"].fillna(0.5))
        scales, streams = [scales[row] for row in held], np.array([curves[r].stream for r in held])
        heads = self._blended(tasks)
        given = _as_changes(rows, scales, tasks, heads)
        parts = {
            "input": given,
            "heads": heads,
            "informed": self._blended(_with_forecast(tasks, given)),
        }
        return Reforecast(
            origin, panel.step_days, series, streams, scales, known, tasks, parts, rows
        )

    def _blended(self, tasks: Tasks) -> Array:
        return self.corrector.blend(self.corrector.changes(tasks))


def as_they_stood(
    observed: Sequence[Epicurve], snapshots: Snapshots | None, origin: int
) -> tuple[Sequence[Epicurve], Sequence[Sequence[Epicurve]]]:
    """Return the counts that a forecast from `origin` could know, and the snapshots before them."""
    if not snapshots:
        return observed, ()
    ends = [end for end in snapshots.versions if day_number(end) <= origin]
    return (snapshots.versions[ends[-1]], snapshots.before(ends[-1])) if ends else ((), ())


def _up_to(origin: int, curves: Sequence[Epicurve]) -> list[Epicurve]:
    """The curves that have a report by `origin`, cut or padded to end there."""
    stops = [(origin - day_number(curve.start)) // curve.step_days + 1 for curve in curves]
    cut = [curve.between(0, stop) for curve, stop in zip(curves, stops, strict=True) if stop > 0]
    return [curve for curve in cut if not np.isnan(curve.counts).all()]


def _converted(values: Array, scales: Sequence[Scale | None], way: str) -> Array:
    """Each series' values through its scale, if it has one: `to_counts` or `to_values`."""
    if not any(scales):
        return values
    return np.array([getattr(s, way)(v) if s else v for v, s in zip(values, scales, strict=True)])


def _with_forecast(tasks: Tasks, changes: Array) -> Tasks:
    """The tasks with these quantiles in the place of the ABM's forecast."""
    levels = (np.arange(PAST_DRAWS) + 0.5) / PAST_DRAWS
    interpolation = np.array([np.interp(levels, LEVELS, one) for one in np.eye(LEVELS.size)])
    logs = quartile_means(tasks.as_counts(changes @ interpolation)) - tasks.level[:, None, None]
    return replace(tasks, mechanistic=logs.astype(np.float32))


def _as_changes(
    rows: pd.DataFrame, scales: Sequence[Scale | None], tasks: Tasks, heads: Array
) -> Array:
    """The input at all 23 levels. Between and beyond its own, it takes the shape of the heads'."""
    wide = rows.pivot(index=["task", "horizon"], columns="level", values="value")
    task, step = (wide.index.get_level_values(name).to_numpy() for name in ("task", "horizon"))
    counts = _converted(wide.to_numpy().clip(min=0), [scales[row] for row in task], "to_counts")
    own = np.log1p(counts) - tasks.level[task, None]
    theirs = np.array([np.interp(wide.columns, LEVELS, row) for row in heads[task, step - 1]])
    gaps = pd.DataFrame(own - theirs, columns=wide.columns).reindex(
        columns=wide.columns.union(LEVELS)
    )
    if gaps.isna().any(axis=None):
        gaps = gaps.interpolate(method="index", axis=1, limit_direction="both")
    changes = heads.copy()
    changes[task, step - 1] += gaps[LEVELS].to_numpy()
    return np.sort(changes)
