"""Score a hub's categories, and its targets for a whole season."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.dates import parse_dates
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.data.readers.numbers import MISSING, parse_numbers
from abm_sandwich.data.vintages import Floats, on_days
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation import skill
from abm_sandwich.evaluation.folders import forecast_files
from abm_sandwich.evaluation.scoring import QUANTILE_SKILLS
from abm_sandwich.evaluation.task_scores import TaskScores
from abm_sandwich.evaluation.units import check_units
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.table import FORECAST, day_numbers, refuse_rows
from abm_sandwich.hubs import events
from abm_sandwich.hubs.config import Hub
from abm_sandwich.model.age_groups import ALL_AGES

Source: TypeAlias = PathLike | pd.DataFrame

_COLUMNS = ("reference_date", "location", "target", "output_type", "output_type_id", "value")
_WEEK = pd.Timedelta(weeks=1)
_DATE = r"\d{4}-\d\d-\d\d"
_SUM_TOLERANCE = 1e-3


def ranked_probability_score(observed: ArrayLike, probabilities: ArrayLike) -> Floats:
    """Compute Σ (cumulative probability − cumulative outcome)² over the ordered categories.

    The last axis of `probabilities` runs over the categories, and `observed` is the position of
    the true one. Lower is better.
    """
    below = np.cumsum(probabilities, axis=-1)
    return ((below - (np.arange(below.shape[-1]) >= np.asarray(observed)[..., None])) ** 2).sum(-1)


def is_event(forecasts: Source, target: str) -> bool:
    """Tell whether a hub's files give this target in categories, or for a whole season."""
    for table, _ in forecast_files(forecasts):
        if set(_COLUMNS) <= set(table) and len(rows := table[table["target"] == target]):
            kinds = set(rows["output_type"].unique())
            is_undated = "horizon" not in rows or rows["horizon"].str.fullmatch(MISSING).all()
            return is_undated or ("pmf" in kinds and not kinds & {"quantile", "sample"})
    return False


def score_events(
    forecasts: Source,
    observed: Sequence[Epicurve],
    *,
    target: str,
    oracle: pd.DataFrame | None = None,
    by: str | Sequence[str] = (),
    baseline: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Score one target of a hub's files: categories by RPS, and the size of the peak by WIS.

    True categories come from `oracle`, a table like a hub's `oracle-output`, if it has the target.
    Otherwise rate changes and peaks are worked out from the `observed` counts. `by` and `baseline`
    are as in `score`; categories are compared by default with equal probabilities.
    """
    by = skill.groupings(by)
    curves = {location_key(c.location): c for c in observed[::-1] if c.age_group == ALL_AGES}
    rows, seasons = _read(forecasts, target)
    model = skill.baseline_model(rows["model"].unique(), baseline)
    if (rows["output_type"] == "pmf").any():
        rows = rows[rows["output_type"] == "pmf"]
        tasks, uniform = _category_scores(rows, forecasts, curves, oracle, target)
        skills = {"rps": "relative_skill"}
    else:
        tasks = _peak_scores(rows[rows["output_type"] == "quantile"], seasons, curves)
        uniform, skills = tasks[:0], QUANTILE_SKILLS
    if tasks.empty:
        raise InputError(
            f"No forecast of {target!r} has an observed outcome. Give the counts for the same "
            "locations and dates; a peak needs those of its whole season."
        )
    reference = uniform if model is None else tasks[tasks["model"] == model]
    return skill.summary(tasks, reference, skills, by, seed)


def _read(source: Source, target: str) -> tuple[pd.DataFrame, dict[pd.Timestamp, set[str]]]:
    """The target's rows, and for each origin the weeks among which the files place the peak."""
    parts, targets = [], set()
    seasons: dict[pd.Timestamp, set[str]] = {}
    for table, model in forecast_files(source):
        if missing := [name for name in _COLUMNS if name not in table]:
            raise InputError(f"{source_of(table)} is no hub's file: it lacks {listing(missing)}.")
        targets |= set(table["target"].unique())
        is_week = table["output_type_id"].str.fullmatch(_DATE)
        weeks = table[is_week].drop_duplicates(["reference_date", "output_type_id"])
        if len(weeks := weeks.astype(str)):
            for day, ids in weeks["output_type_id"].groupby(parse_dates(weeks["reference_date"])):
                seasons.setdefault(day - _WEEK, set()).update(ids)
        if len(table := table[table["target"] == target]):
            parts.append(_parsed(table.astype(str), model))
    if not parts:
        raise InputError(f"The forecasts have no target {target!r}, only {listing(targets)}.")
    rows = pd.concat(parts, ignore_index=True)
    rows = rows[~(rows["horizon"] < 1)]
    last_weeks = {origin: pd.Timestamp(max(weeks)) for origin, weeks in seasons.items()}
    ahead = rows["origin"] + _WEEK * rows["horizon"]
    rows["date"] = ahead.fillna(pd.to_datetime(rows["origin"].map(last_weeks)))
    if rows["date"].isna().any():
        raise InputError(
            f"The season of {target!r} is not known. Score it in a folder that also holds "
            "forecasts of the peak week, which list the season's weeks."
        )
    rows["horizon"] = (rows["date"] - rows["origin"]).dt.days // 7
    refuse_rows(rows, rows.duplicated([*FORECAST, "output_type", "id"]), "has two values")
    refuse_rows(rows, ~np.isfinite(rows["value"]), "has no finite value")
    return rows, seasons


def _parsed(table: pd.DataFrame, model: str) -> pd.DataFrame:
    """The columns of a forecast table, in which the hub's horizon 0 is horizon 1."""
    return pd.DataFrame(
        {
            "model": table.get("model_id", model),
            "location": table["location"].map(
                {name: _code(name) for name in set(table["location"])}
            ),
            "origin": parse_dates(table["reference_date"]) - _WEEK,
            "horizon": parse_numbers(table["horizon"]) + 1 if "horizon" in table else np.nan,
            "output_type": table["output_type"],
            "id": table["output_type_id"],
            "value": parse_numbers(table["value"], decimal="."),
        }
    )


def _code(location: str) -> str:
    """A state's code with the leading zero that a spreadsheet drops."""
    return location.zfill(2) if location.isdigit() else location


def _category_scores(
    rows: pd.DataFrame,
    source: Source,
    curves: dict[str, Epicurve],
    oracle: pd.DataFrame | None,
    target: str,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each forecast's RPS, and that of equal probabilities."""
    is_peak = rows["id"].str.fullmatch(_DATE).all()
    parts = []
    # Each season has its own peak weeks.
    for _, season in rows.groupby("date") if is_peak else [(None, rows)]:
        order = sorted(set(season["id"])) if is_peak else _order(set(season["id"]), source, target)
        wide = season.pivot(index=[*FORECAST, "horizon"], columns="id", values="value")
        chances = wide.reindex(columns=order).fillna(0).to_numpy()
        tasks = wide.index.to_frame(index=False)
        is_wrong = (np.abs(chances.sum(axis=1) - 1) > _SUM_TOLERANCE) | (chances < 0).any(axis=1)
        refuse_rows(tasks, is_wrong, "has probabilities that are negative or do not sum to 1")
        if is_peak:
            truth = _true_peak_weeks(tasks, order, curves)
        elif oracle is not None and (oracle["target"] == target).any():
            truth = _from_oracle(tasks, order, oracle[oracle["target"] == target])
        elif order == list(events.RATE_CHANGES):
            truth = _true_rate_changes(tasks, curves)
        else:
            raise InputError(f"The true categories of {target!r} need the hub's oracle-output.")
        tasks["rps"] = ranked_probability_score(truth, chances)
        tasks["uniform"] = ranked_probability_score(truth, np.full(len(order), 1 / len(order)))
        parts.append(tasks[~np.isnan(truth)])
    tasks = pd.concat(parts, ignore_index=True)
    uniform = tasks.pop("uniform")
    return tasks, tasks.assign(model="", rps=uniform).drop_duplicates(FORECAST)


def _order(categories: set[str], source: Source, target: str) -> list[str]:
    if categories <= set(events.RATE_CHANGES):
        return list(events.RATE_CHANGES)
    for order in _configured_orders(source, target):
        if categories <= set(order):
            return order
    raise InputError(
        f"The order of the categories {listing(sorted(categories))} is not known. Score the files "
        "inside their hub, whose hub-config/tasks.json lists them."
    )


def _configured_orders(source: Source, target: str) -> Iterator[list[str]]:
    path = Path(source).resolve() if isinstance(source, str | os.PathLike) else None
    for folder in (path, *path.parents) if path else ():
        if (folder / "hub-config" / "tasks.json").is_file():
            hub = Hub(folder)
            for each in (each for day in hub.rounds for each in hub.round(day).targets):
                if each.name == target and "pmf" in each.outputs:
                    yield list(each.outputs["pmf"].ids.allowed)


def _from_oracle(tasks: pd.DataFrame, order: list[str], oracle: pd.DataFrame) -> Floats:
    true = oracle[pd.to_numeric(oracle["oracle_value"], errors="coerce") == 1]
    keys = pd.DataFrame(
        {
            "location": true["location"].astype(str).map(_code),
            "date": pd.to_datetime(true["target_end_date"]),
            **({"horizon": pd.to_numeric(true["horizon"]) + 1} if "horizon" in true else {}),
        }
    )
    truths = keys.assign(truth=true["output_type_id"].map({c: i for i, c in enumerate(order)}))
    if "as_of" in true:
        truths = truths.iloc[np.argsort(true["as_of"].to_numpy(), kind="stable")]
    truths = truths.drop_duplicates(list(keys), keep="last")
    return tasks.merge(truths, "left", on=list(keys))["truth"].to_numpy(dtype=float)


def _true_rate_changes(tasks: pd.DataFrame, curves: dict[str, Epicurve]) -> Floats:
    truth = np.full(len(tasks), np.nan)
    origins, horizons = day_numbers(tasks["origin"]), tasks["horizon"].to_numpy(dtype=int)
    for location, rows in tasks.groupby("location").indices.items():
        if (curve := curves.get(location_key(location))) is None:
            continue
        if curve.population is None:
            raise InputError(
                "Rate changes depend on the populations. Give them with --population, or give the "
                "hub's oracle-output as the observed file."
            )
        rows = rows[horizons[rows] <= len(events.THRESHOLDS)]
        days = np.arange(origins.min(), origins.max() + 7 * horizons.max() + 1, 7)
        counts = on_days([curve], days)[0]
        first = (origins[rows] - days[0]) // 7
        change = counts[first + horizons[rows]] - counts[first]
        rows, change = rows[~np.isnan(change)], change[~np.isnan(change)]
        truth[rows] = events.rate_change(change, curve.population, horizons[rows] - 1)
    return truth


def _season_counts(tasks: pd.DataFrame, weeks: list[str], curves: dict[str, Epicurve]) -> Floats:
    """(tasks, weeks); all NaN where the counts stop before the season does."""
    days = np.array(weeks, dtype="datetime64[D]").astype(np.int64)
    codes, locations = pd.factorize(tasks["location"])
    counts = np.full((len(locations), len(days)), np.nan)
    for row, location in zip(counts, locations, strict=True):
        curve = curves.get(location_key(location))
        if curve is not None and curve.days_to(weeks[-1]) <= curve.days_to(curve.end):
            every = np.arange(days[0], days[-1] + 1, 7)
            row[:] = on_days([curve], every)[0, (days - days[0]) // 7]
    return counts[codes]


def _true_peak_weeks(tasks: pd.DataFrame, weeks: list[str], curves: dict[str, Epicurve]) -> Floats:
    """Return the position of each task's peak week, or NaN if weeks tie for the peak."""
    peaks = events.peak_weeks(_season_counts(tasks, weeks, curves))
    return np.where(peaks.max(axis=1) == 1, peaks.argmax(axis=1), np.nan)


def _peak_scores(
    rows: pd.DataFrame, seasons: dict[pd.Timestamp, set[str]], curves: dict[str, Epicurve]
) -> pd.DataFrame:
    rows = rows.assign(quantile=parse_numbers(rows["id"], decimal=".")).reset_index(drop=True)
    peaks = np.full(len(rows), np.nan)
    for origin, held in rows.groupby("origin").indices.items():
        counts = _season_counts(rows.iloc[held], sorted(seasons[origin]), curves)
        peaks[held] = np.fmax.reduce(counts, axis=1)
    check_units(rows, peaks)
    return TaskScores.of(rows, peaks, 1).scores.dropna(subset="wis").reset_index(drop=True)
