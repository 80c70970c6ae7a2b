"""The forecast table: one row for each quantile of each forecast.

`origin` is the last date whose count the forecaster could know, `date` is the target, and
`horizon` counts the steps between them. Both dates are timestamps, or both are day numbers.
A point forecast has one row, whose `quantile` is NaN. After `location`, a table has the columns
`age_group` if it has ages, and `stream` if it has several.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.model.days import day_number

TASK = ["location", "origin", "date"]
FORECAST = ["model", *TASK]
COLUMNS = [*FORECAST, "horizon", "quantile", "value"]
# What a table without these columns holds in them.
UNSPLIT = {"age_group": ALL_AGES, "stream": ""}


def series_columns(table: pd.DataFrame) -> list[str]:
    """Return the table's columns that tell one series from another."""
    return [name for name in SeriesKey._fields if name in table]


def task_columns(table: pd.DataFrame) -> list[str]:
    """Return the table's columns that say what is forecast, and from when."""
    return [*series_columns(table), "origin", "date"]


def forecast_columns(table: pd.DataFrame) -> list[str]:
    """Return the table's columns that tell one forecast from another."""
    return ["model", *task_columns(table)]


def table_columns(table: pd.DataFrame) -> list[str]:
    """Return those of a table's columns that make it a forecast table, in their order."""
    return [*forecast_columns(table), "horizon", "quantile", "value"]


def quantile_table(model: str, curve: Epicurve, quantiles: ArrayLike) -> pd.DataFrame:
    """Make a forecast table of quantiles (horizon, 23) that start a step after `curve` ends."""
    values = np.asarray(quantiles, dtype=float)
    if values.shape[1:] != LEVELS.shape:
        raise InputError(f"quantiles needs shape (horizon, {LEVELS.size}), got {values.shape}.")
    return quantile_tables([(model, curve, values)])


def quantile_tables(
    forecasts: Sequence[tuple[str, Epicurve, NDArray[np.float64]]],
    keys: Sequence[str] = ("location",),
) -> pd.DataFrame:
    """Make one forecast table of many (model, curve, quantiles), all of the same horizon.

    `keys` are the columns that tell the series apart, as `Panel.key_columns` gives them.
    """
    models, curves, quantiles = zip(*forecasts, strict=True)
    steps, step_days = len(quantiles[0]), curves[0].step_days
    rows = np.arange(len(models)).repeat(steps * LEVELS.size)
    horizons = np.tile(np.arange(1, steps + 1).repeat(LEVELS.size), len(models))
    origins = np.array([day_number(c.start) + step_days * (len(c) - 1) for c in curves])[rows]
    kind = "datetime64[D]" if curves[0].is_dated else np.int64
    return pd.DataFrame(
        {
            "model": pd.Index(models)[rows],
            **{key: pd.Index([getattr(curve, key) for curve in curves])[rows] for key in keys},
            "origin": origins.astype(kind),
            "date": (origins + step_days * horizons).astype(kind),
            "horizon": horizons,
            "quantile": np.tile(LEVELS, len(models) * steps),
            "value": np.ravel(quantiles),
        }
    )


def check_table(table: pd.DataFrame) -> None:
    """Refuse what is not a forecast table with one finite value for each quantile."""
    if missing := [name for name in COLUMNS if name not in table]:
        raise InputError(f"The forecasts lack the columns {missing}. Use read_forecasts on them.")
    if table.empty:
        raise InputError("There are no forecasts.")
    refuse_rows(
        table,
        table[[*forecast_columns(table), "horizon"]].isna().any(axis=1),
        "is not fully labelled",
    )
    refuse_rows(table, ~np.isfinite(table["value"]), "has no finite value")
    outside = (table["quantile"] <= 0) | (table["quantile"] >= 1)
    refuse_rows(table, outside, "has a quantile level outside 0 to 1. Write 95% as 0.95")
    refuse_rows(
        table,
        table.duplicated([*forecast_columns(table), "quantile"]),
        "has two values. Tell them apart by a model, location, age_group, stream, forecast_date, "
        "quantile or run column",
    )


def refuse_rows(table: pd.DataFrame, faulty: ArrayLike, fault: str) -> None:
    """Raise an error that names the first faulty forecast, if there is one."""
    if np.any(faulty):
        row = table.iloc[int(np.argmax(faulty))]
        date = str(row["date"]).removesuffix(" 00:00:00")
        series = ", ".join(str(row[name]) for name in series_columns(table))
        raise InputError(f"{row['model']}'s forecast for {series} on {date} {fault}.")


def is_dated(days: pd.Series) -> bool:
    """Whether a column of a forecast table holds dates, and not day numbers."""
    return not pd.api.types.is_numeric_dtype(days)


def day_numbers(days: pd.Series | pd.Index) -> NDArray[np.int64]:
    """Convert timestamps to days since 1970, and leave day numbers as they are."""
    return days.to_numpy().astype("datetime64[D]").astype(np.int64)
