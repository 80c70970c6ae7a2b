"""Parse one forecast file's rows into common columns, each with its kind of output."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.dates import parse_dates
from abm_sandwich.data.readers.messages import cell_at, listing, source_of
from abm_sandwich.data.readers.numbers import MISSING, parse_numbers
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.origins import with_origins
from abm_sandwich.evaluation.wide import by_stream_columns, in_long_form
from abm_sandwich.forecasting.table import day_numbers, is_dated
from abm_sandwich.model.age_groups import ALL_AGES, age_group_name, age_group_names

# Kinds of output, the most telling first.
QUANTILE, SAMPLE, MEDIAN, MEAN = range(4)
_KINDS = {"quantile": QUANTILE, "sample": SAMPLE, "median": MEDIAN, "point": MEDIAN, "mean": MEAN}
_UNREAD_KINDS = ("pmf", "cdf", "observed")

HUB_DATES = ("reference date",)
_FORECAST_NAMES = ("value", "forecast", "prediction", "predicted", "median", "point", "mean")
_NAMES = {
    "model": ("model", "model id", "model name"),
    "location": columns.LOCATION_NAMES,
    "age_group": columns.AGE_NAMES,
    "stream": ("stream",),
    "target": ("target",),
    "origin": ("origin", "last observed", "data until"),
    "made": (*HUB_DATES, "forecast date", "origin date", "issue date", "forecast day", "as of"),
    "date": (
        *("target end date", "target date", "target day", "target week"),
        *columns.TIME_NAMES,
    ),
    "horizon": ("horizon", "weeks ahead", "days ahead", "steps ahead", "lead time", "lead"),
    "kind": ("output type", "type"),
    "level": ("output type id", "quantile", "quantile level", "q"),
    "run": (
        *("run", "run id", "sample", "sample id", "draw", "replicate", "rep", "trajectory"),
        *("simulation", "sim", "sim id", "sim num", "seed", "iteration", "run number"),
    ),
    "value": (
        *_FORECAST_NAMES,
        *(f"{word} {name}" for word in ("new", "daily") for name in columns.COUNT_NAMES),
        *(name for name in columns.COUNT_NAMES if not name.startswith("observ")),
    ),
}


def forecast_rows(
    table: pd.DataFrame,
    *,
    model: str,
    step_days: int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    streams: Sequence[str] = (),
) -> pd.DataFrame | None:
    """Parse the rows of a table that forecast a count for a date, or return None if none does.

    Dates come as day numbers, and `dated` tells whether they are calendar dates. `level` is a
    quantile's level, and `run` tells samples apart. Columns named as `streams` hold their values.
    """
    table = in_long_form(table)
    if not columns.find_column(table, [*_FORECAST_NAMES, "stream"]):
        table = by_stream_columns(table, streams, decimal)
    found = _find_columns(table)
    kinds = _kinds(table, found)
    wanted = ~np.isnan(kinds)
    if "target" in found:
        # A hub's targets for a whole season, such as its peak, have no date.
        timing = found.get("date", found.get("horizon"))
        wanted &= ~(_is_missing(table[timing]) & _is_missing(table[found.get("horizon", timing)]))
    if not wanted.any():
        return None
    table, kinds = table[wanted], kinds[wanted].astype(int)

    for role in found.keys() & {"model", "location"}:
        _refuse(table[found[role]], table[found[role]] == "", f"the name of a {role}")
    levels = np.full(len(table), np.nan)
    if (is_quantile := kinds == QUANTILE).any():
        levels[is_quantile] = _levels(table.loc[is_quantile, found["level"]])
    values = parse_numbers(table[found["value"]], decimal=decimal)
    _refuse(table[found["value"]], np.isnan(values), "a number")
    rows = {
        "model": _per_text(table[found["model"]]) if "model" in found else model,
        "location": _per_text(table[found["location"]]) if "location" in found else "all",
        "age_group": _per_text(table[found["age_group"]], _ages)
        if "age_group" in found
        else ALL_AGES,
        "stream": _per_text(table[found["stream"]]) if "stream" in found else "",
        "target": _per_text(table[found["target"]], _without_horizon) if "target" in found else "",
        "kind": kinds,
        "level": levels,
        "run": _per_text(table[run]) if (run := found.get("run", found.get("level"))) else "",
        "value": values,
    }
    if "horizon" in found:
        cells = table[found["horizon"]]
        horizons = parse_numbers(cells)
        _refuse(cells, ~(np.abs(horizons) < 1e6) | (horizons % 1 != 0), "a whole number of steps")
        rows["horizon"] = horizons.astype(np.int64)
    days = {
        role: parse_dates(table[found[role]], order=date_order)
        for role in ("origin", "made", "date")
        if role in found
    }
    dated = {is_dated(column) for column in days.values()}
    if len(dated) > 1:
        raise InputError(
            f"{source_of(table)} mixes dates and day numbers in "
            f"{listing(found[role] for role in days)}. Use one or the other."
        )
    rows |= {role: day_numbers(column) for role, column in days.items()}
    step = _named_step(table, found) or step_days
    return with_origins(pd.DataFrame(rows), step, source_of(table)).assign(dated=any(dated))


def _find_columns(table: pd.DataFrame) -> dict[str, str]:
    found = {
        role: column
        for role, names in _NAMES.items()
        if (column := columns.find_column(table, names))
    }
    if "value" not in found or not {"date", "horizon"} & set(found):
        raise InputError(
            f"{source_of(table)} needs a value column, and a date or horizon column, among "
            f"{listing(table.columns)}. Name them 'value' and 'date'."
        )
    scenario = columns.find_column(table, ["scenario", "scenario id"])
    if scenario and len(names := table[scenario].unique()) > 1:
        raise InputError(
            f"{source_of(table)} holds the scenarios {listing(names)}. Keep the rows of one."
        )
    if "origin" in found:
        found.pop("made", None)
    return found


def _per_text(cells: pd.Series, convert: Callable[[pd.Index], Any] = lambda texts: texts) -> Any:
    """Convert each distinct text once, since a long table has few, and return one for each row."""
    codes, texts = pd.factorize(cells)
    return convert(texts.astype(str)).take(codes)


def _ages(texts: pd.Index) -> pd.Index:
    """Name age groups as the counts' are named."""
    names = age_group_names([text for text in texts if text and age_group_name(text)])
    return pd.Index([names.get(text, text or ALL_AGES) for text in texts])


def _without_horizon(targets: pd.Index) -> pd.Index:
    """Take the horizon out of a target's name, where older hubs write it."""
    return targets.str.replace(r"^-?\d+ (wk|day) ahead ", r"\1 ", regex=True)


def _kinds(table: pd.DataFrame, found: dict[str, str]) -> NDArray[np.float64]:
    """Return each row's kind of output, or NaN if it is no forecast of a count."""
    if "kind" in found:
        cells = table[found["kind"]]
        is_known = _per_text(cells, lambda texts: texts.str.lower().isin([*_KINDS, *_UNREAD_KINDS]))
        _refuse(cells, ~is_known, f"one of {listing(_KINDS)}")
        kinds = _per_text(cells, lambda texts: texts.str.lower().map(_KINDS).to_numpy(float))
        if "level" not in found:
            _refuse(cells, kinds == QUANTILE, "readable without a quantile column")
        return kinds
    kinds = np.full(len(table), float(MEDIAN))
    for role, kind in (("run", SAMPLE), ("level", QUANTILE)):
        if role in found:
            kinds[~_is_missing(table[found[role]])] = kind
    return kinds


def _levels(cells: pd.Series) -> NDArray[np.float64]:
    is_percent = cells.str.endswith("%").to_numpy(bool)
    levels = parse_numbers(cells.str.removesuffix("%") if is_percent.any() else cells)
    levels = np.where(is_percent, levels / 100, levels).round(6)
    _refuse(cells, ~((levels > 0) & (levels < 1)), "a level between 0 and 1, such as 0.95")
    return levels


def _named_step(table: pd.DataFrame, found: dict[str, str]) -> int | None:
    """The step that the names of the horizon, the target or a hub's columns give away."""
    words = found.get("horizon", "")
    if "target" in found:
        words += " " + table[found["target"]].iloc[0]
    if columns.has_word(words, ["day", "days"]):
        return 1
    is_hub = columns.find_column(table, HUB_DATES) and "kind" in found
    return 7 if is_hub or columns.has_word(words, ["wk", "week", "weeks"]) else None


def _is_missing(cells: pd.Series) -> NDArray[np.bool_]:
    return cells.str.fullmatch(MISSING).to_numpy(bool)


def _refuse(cells: pd.Series, faulty: ArrayLike, expected: str) -> None:
    if np.any(faulty):
        cell = cell_at(cells, int(np.argmax(faulty)))
        raise InputError(f"{cell} is not {expected}. Correct it, or remove the row.")
