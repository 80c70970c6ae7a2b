"""Hand in the quantiles of any forecast table, for a hub that is laid out as FluSight is."""

import calendar
import datetime as dt
import re
from pathlib import Path

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.targets import is_count_target
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import (
    FORECAST,
    check_table,
    day_numbers,
    is_dated,
    refuse_rows,
)
from abm_sandwich.hubs.config import OUTPUT_COLUMNS, Choice, Output, Round, Target
from abm_sandwich.hubs.metadata import LONGEST_NAME
from abm_sandwich.hubs.model_files import FileName, as_cells, write_model_file
from abm_sandwich.hubs.rules import check_cells

FLU_ADMISSIONS = "wk inc flu hosp"

_LEVELS = tuple(LEVELS.tolist())
_QUANTILES = Output(Choice(_LEVELS, _LEVELS), is_required=True, minimum=0, maximum=2**53)


def to_hubverse(table: pd.DataFrame, *, target: str = FLU_ADMISSIONS) -> pd.DataFrame:
    """Convert a forecast table to `model_id` and a hub's columns. Counts are rounded.

    The reference date is the Saturday after the origin, and is the hub's horizon 0.
    """
    check_table(table)
    table = table.sort_values([*FORECAST, "quantile"], ignore_index=True)
    _check_weeks(table)
    if "stream" in table and len(streams := table["stream"].unique()) > 1:
        raise InputError(f"A hub's target is one stream. Keep one of {', '.join(streams)}.")
    rows = pd.DataFrame(
        {
            "model_id": table["model"],
            "reference_date": table["origin"] + pd.Timedelta(weeks=1),
            "target": target,
            "horizon": table["horizon"].astype(np.int64) - 1,
            "target_end_date": table["date"],
            **table.filter(["location", "age_group"]),
            "output_type": "quantile",
            "output_type_id": table["quantile"].round(6).map("{:g}".format),
            "value": table["value"],
        }
    )
    for (model, day), own in rows.groupby(["model_id", "reference_date"]):
        cells = as_cells(own.drop(columns="model_id"))
        check_cells(cells, _round_of(cells, day.date(), target), f"{model}'s forecast")
    is_count = is_count_target(target)
    return rows.assign(value=rows["value"].round().astype(np.int64)) if is_count else rows


def write_hubverse(
    table: pd.DataFrame, folder: PathLike, *, target: str = FLU_ADMISSIONS
) -> list[Path]:
    """Write `folder/<model>/<reference_date>-<model>.csv` files, and return their paths."""
    rows = to_hubverse(table, target=target)
    ids = _model_ids(list(rows["model_id"].unique()))
    return [
        write_model_file(
            own.drop(columns="model_id"), Path(folder), FileName(day.date(), ids[model])
        )
        for (model, day), own in rows.groupby(["model_id", "reference_date"])
    ]


def _round_of(cells: pd.DataFrame, date: dt.date, target: str) -> Round:
    """A round that takes the 23 quantiles of whatever tasks these cells have."""
    tasks = cells.drop(columns=list(OUTPUT_COLUMNS))
    columns = {name: Choice(allowed=tuple(own.unique())) for name, own in tasks.items()}
    return Round(date, None, date, (Target(target, {}, columns, {"quantile": _QUANTILES}),))


def _check_weeks(table: pd.DataFrame) -> None:
    if not is_dated(table["date"]):
        raise InputError("A hub needs calendar dates, not day numbers. Give counts with dates.")
    refuse_rows(
        table,
        day_numbers(table["date"]) - day_numbers(table["origin"]) != 7 * table["horizon"],
        "is not for a week. A hub takes weekly counts: sum them from Sunday to Saturday",
    )
    refuse_rows(
        table,
        table["date"].dt.day_of_week != calendar.SATURDAY,
        "is not for a Saturday. A hub's weeks end on Saturdays: date the counts so",
    )


def _model_ids(models: list[str]) -> dict[str, str]:
    ids = {model: re.sub(r"[^A-Za-z0-9_-]", "_", model)[:LONGEST_NAME] or "_" for model in models}
    if len({name.lower() for name in ids.values()}) < len(ids):
        raise InputError(
            f"Some of the models {models} would share a file name. Make their names differ in "
            "more than punctuation or letter case."
        )
    return ids
