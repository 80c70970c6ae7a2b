"""Score forecasts against what was observed, and compare the models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.data.keys import key_table, rows_by, series_name
from abm_sandwich.data.panel import Array, Positions
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation import skill
from abm_sandwich.evaluation.baseline import walk_quantiles
from abm_sandwich.evaluation.matching import observed_counts, series_rows, table_keys, unmatched
from abm_sandwich.evaluation.reading import filled_keys
from abm_sandwich.evaluation.task_scores import TaskScores, common_levels, plain_and_log_wis
from abm_sandwich.evaluation.units import check_units, log_offset
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import (
    check_table,
    day_numbers,
    forecast_columns,
    refuse_rows,
    series_columns,
    task_columns,
)
from abm_sandwich.model.days import day_number

QUANTILE_SKILLS = {"wis": "relative_skill", "log_wis": "log_relative_skill"}


def score(
    forecasts: pd.DataFrame | Iterable[pd.DataFrame],
    observed: Sequence[Epicurve],
    *,
    by: str | Sequence[str] = (),
    baseline: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Compute a forecast table's WIS, MAE, coverage and relative skill, by model and group.

    A task is a series, origin and date whose count was observed. `by` takes any of "horizon",
    "location", "age_group", "stream", "origin" and "date". Several streams are always scored
    apart, since their units differ. Models are compared at the quantile levels that they share.

    Relative WIS is summed WIS over the baseline's, on the tasks that both have, with a 95%
    bootstrap interval. `baseline` names a model of the table. By default it is the one whose name
    ends in "baseline", and failing that `flat_baseline`. The table may come in parts, as from
    `forecasts_by_model`; only one is in memory at a time. `attrs["notes"]` of the result tell
    what was left out.
    """
    by = skill.groupings(by)
    return Comparison.of(forecasts, observed, baseline).summary(by, seed)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Holds the scores of all `tasks` with an outcome, and the baseline's as the `reference`."""

    tasks: pd.DataFrame
    reference: pd.DataFrame
    notes: tuple[str, ...]
    _summaries: dict[tuple[object, ...], pd.DataFrame] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        forecasts: pd.DataFrame | Iterable[pd.DataFrame],
        observed: Sequence[Epicurve],
        baseline: str | None = None,
    ) -> "Comparison":
        """Score each forecast, as `score` does."""
        observed = [observed] if isinstance(observed, Epicurve) else observed
        offsets = _log_offsets(observed)
        tables = [forecasts] if isinstance(forecasts, pd.DataFrame) else forecasts
        parts, rows = zip(*(_scored(table, observed, offsets) for table in tables), strict=True)
        tasks, series = (
            pd.concat([p.scores for p in parts], ignore_index=True),
            np.concatenate(rows),
        )
        tasks = filled_keys(tasks)
        if (series < 0).all():
            raise unmatched(tasks, observed)
        baseline = skill.baseline_model(tasks["model"].unique(), baseline)
        notes = _unscored_note(tasks[series < 0])
        outcomes = observed_counts(day_numbers(tasks["date"]), series, observed)
        if np.isnan(outcomes).all():
            raise _no_outcome(tasks[series >= 0], observed[series[series >= 0][0]])

        levels = common_levels(parts)
        is_spread = np.concatenate([part.sizes > 1 for part in parts])
        if any((part.sizes[part.sizes > 1] != levels.size).any() for part in parts):
            notes.append(_levels_note(levels))
            if levels.size:
                shared = [p.quantiles[p.sizes > 1][:, np.isin(p.levels, levels)] for p in parts]
                quantiles = np.concatenate([each for each in shared if each.size])
                own = outcomes[is_spread], quantiles, levels, offsets[series[is_spread]]
                for name, values in plain_and_log_wis(*own).items():
                    tasks.loc[is_spread, name] = values

        keys = key_table(observed, columns=SeriesKey._fields).iloc[series]
        tasks = tasks.assign(**{name: keys[name].array for name in ("age_group", "stream")})
        tasks = tasks.assign(series=series)[~np.isnan(outcomes)].reset_index(drop=True)
        refuse_rows(tasks, tasks.duplicated(forecast_columns(tasks)), "is in two files. Remove one")
        if baseline is None:
            distinct = tasks.drop_duplicates(task_columns(tasks))
            reference = _flat_scores(distinct, observed, levels if levels.size else LEVELS, offsets)
        else:
            reference = tasks[tasks["model"] == baseline]
        return cls(tasks.drop(columns="series"), reference.drop(columns="series"), tuple(notes))

    def summary(self, by: str | Sequence[str] = (), seed: int = 0) -> pd.DataFrame:
        """Tabulate the models' scores by group, and by stream if there are several."""
        groups = skill.groupings(by)
        held = {name: self.tasks[name].unique() for name in ("age_group", "stream")}
        if "stream" not in groups and len(held["stream"]) > 1:
            groups.insert(0, "stream")
        # A command's tables and its report ask for the same splits.
        constant = {name: cells[0] for name, cells in held.items() if len(cells) == 1}
        splits = [name for name in groups if name not in constant]
        if (key := (*splits, seed)) not in self._summaries:
            tasks, reference = (
                t.drop(columns=list(constant)) for t in (self.tasks, self.reference)
            )
            self._summaries[key] = skill.summary(tasks, reference, QUANTILE_SKILLS, splits, seed)
        scores = self._summaries[key].copy()
        for position, name in enumerate(groups, 1):
            if name in constant:
                scores.insert(position, name, constant[name])
        if self.notes:
            scores.attrs["notes"] = self.notes
        return scores


def _log_offsets(observed: Sequence[Epicurve]) -> Array:
    """Each curve's offset, which is its stream's, and a last one for rows without a curve."""
    offsets = np.ones(len(observed) + 1)
    for rows in rows_by(observed, "stream").values():
        offsets[rows] = log_offset(np.concatenate([observed[row].counts for row in rows]))
    return offsets


def _scored(
    table: pd.DataFrame, observed: Sequence[Epicurve], offsets: Array
) -> tuple[TaskScores, Positions]:
    """A table's scores, and each forecast's position among the observed curves."""
    check_table(table)
    rows = series_rows(table, observed)
    outcomes = observed_counts(day_numbers(table["date"]), rows, observed)
    check_units(table, outcomes)
    scores = TaskScores.of(table, outcomes, offsets[rows])
    return scores, rows[scores.first_rows]


def _flat_scores(
    tasks: pd.DataFrame, observed: Sequence[Epicurve], levels: Array, offsets: Array
) -> pd.DataFrame:
    quantiles, series = np.full((len(tasks), levels.size), np.nan), tasks["series"].to_numpy()
    horizons, origins = tasks["horizon"].to_numpy(dtype=int), day_numbers(tasks["origin"])
    for (row, _), own in tasks.groupby(["series", "origin"]).indices.items():
        curve, own = observed[row], own[horizons[own] >= 1]
        if not own.size:
            continue
        length = (origins[own[0]] - day_number(curve.start)) // curve.step_days + 1
        known = curve.counts[: max(length, 0)]
        if not np.isnan(known).all():
            quantiles[own] = walk_quantiles(known, horizons[own].max(), levels)[horizons[own] - 1]
    outcomes = observed_counts(day_numbers(tasks["date"]), series, observed)
    return tasks.assign(model="", **plain_and_log_wis(outcomes, quantiles, levels, offsets[series]))


def _unscored_note(tasks: pd.DataFrame) -> list[str]:
    names = sorted(series_name(key, series_columns(tasks)) for key in table_keys(tasks)[1])
    return [f"There are no counts to score {listing(names)} against."] if names else []


def _levels_note(levels: Array) -> str:
    if not levels.size:
        return "The forecasts share no quantile level, so their scores are not comparable."
    shared = ", ".join(f"{level:g}" for level in levels)
    return f"The forecasts have different quantile levels, and all are scored at {shared}."


def _no_outcome(tasks: pd.DataFrame, curve: Epicurve) -> InputError:
    dates = tasks["date"]
    if curve.is_dated and ((day_numbers(dates) - day_number(curve.start)) % curve.step_days).all():
        return InputError(
            f"No forecast has an observed count: the forecasts' weeks end on {dates.iloc[0]:%A} "
            f"and the counts' on {curve.start:%A}. Date the weeks alike in both."
        )
    first, last = (str(dates.agg(end))[:10] for end in ("min", "max"))
    return InputError(
        f"No forecast has an observed count. They are for {first} to {last}, and the counts of "
        f"{curve.location} run from {curve.start} to {curve.end}, by {curve.unit}. "
        "Give counts for the same dates."
    )
