"""Write the quantiles of any forecast table in the form that hubverse hubs take."""

import calendar
import re
from pathlib import Path

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.targets import is_count_target
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, write_csv
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import (
    FORECAST,
    check_table,
    day_numbers,
    is_dated,
    refuse_rows,
)

FLU_ADMISSIONS = "wk inc flu hosp"

_LONGEST_NAME = 100


def to_hubverse(table: pd.DataFrame, *, target: str = FLU_ADMISSIONS) -> pd.DataFrame:
    """Convert a forecast table to `model_id` and a hub's columns. Counts are rounded.

    The reference date is the Saturday after the origin, and is the hub's horizon 0.
    """
    check_table(table)
    table = table.assign(quantile=table["quantile"].round(6)).sort_values([*FORECAST, "quantile"])
    _check_for_hub(table)
    return pd.DataFrame(
        {
            "model_id": table["model"],
            "reference_date": table["origin"] + pd.Timedelta(weeks=1),
            "target": target,
            "horizon": table["horizon"].astype(np.int64) - 1,
            "target_end_date": table["date"],
            "location": table["location"],
            "output_type": "quantile",
            "output_type_id": table["quantile"].map({level: f"{level:g}" for level in LEVELS}),
            "value": table["value"].round().astype(np.int64)
            if is_count_target(target)
            else table["value"],
        }
    ).reset_index(drop=True)


def write_hubverse(
    table: pd.DataFrame, folder: PathLike, *, target: str = FLU_ADMISSIONS
) -> list[Path]:
    """Write `folder/<model>/<reference_date>-<model>.csv` files, and return their paths."""
    rows = to_hubverse(table, target=target)
    names = _file_names(list(rows["model_id"].unique()))
    paths = []
    for (model, reference_date), submission in rows.groupby(["model_id", "reference_date"]):
        paths.append(Path(folder, names[model], f"{reference_date:%Y-%m-%d}-{names[model]}.csv"))
        write_csv(submission.drop(columns="model_id"), paths[-1])
    return paths


def _check_for_hub(table: pd.DataFrame) -> None:
    if not is_dated(table["date"]):
        raise InputError("A hub needs calendar dates, not day numbers. Give counts with dates.")
    forecasts = table.groupby(FORECAST, observed=True)
    faults = {
        "is not for a week. A hub takes weekly counts: sum them from Sunday to Saturday": (
            day_numbers(table["date"]) - day_numbers(table["origin"]) != 7 * table["horizon"]
        ),
        "is not for a Saturday. A hub's weeks end on Saturdays: date the counts so": (
            table["date"].dt.day_of_week != calendar.SATURDAY
        ),
        f"needs exactly the hub's {LEVELS.size} quantile levels": (
            ~table["quantile"].isin(LEVELS) | (forecasts["value"].transform("size") != LEVELS.size)
        ),
        "is negative, or too large for a count": ~table["value"].between(0, 2**53),
        "has quantiles that fall as their level rises": forecasts["value"].diff() < 0,
    }
    for fault, rows in faults.items():
        refuse_rows(table, rows, fault)


def _file_names(models: list[str]) -> dict[str, str]:
    names = {
        model: re.sub(r"[^A-Za-z0-9_+-]", "_", model)[:_LONGEST_NAME] or "_" for model in models
    }
    if len({name.lower() for name in names.values()}) < len(names):
        raise InputError(
            f"Some of the models {models} would share a file name. Make their names differ in "
            "more than punctuation or letter case."
        )
    return names
