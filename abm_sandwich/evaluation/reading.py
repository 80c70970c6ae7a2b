"""Anyone's forecasts, from a file, a folder or a DataFrame, as a forecast table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.columns import has_word
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.folders import forecast_files
from abm_sandwich.evaluation.rows import QUANTILE, SAMPLE, forecast_rows
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import COLUMNS, FORECAST, check_table, refuse_rows


def read_forecasts(
    source: PathLike | pd.DataFrame,
    *,
    target: str | None = None,
    step_days: int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read points, sample runs or quantiles into a forecast table.

    Its columns are `model, location, origin, date, horizon, quantile, value`. `origin` is the last
    date whose count the forecaster could know, and rows for that date or earlier are left out.
    Sample runs become the 23 quantiles, and a point's `quantile` is NaN.

    `target` picks one of a hub's targets. `step_days`, 1 or 7, serves where the dates do not
    show it. `date_order` and `decimal` are as in `read_epicurves`.
    """
    if step_days not in (None, 1, 7):
        raise InputError(f"step_days must be 1 or 7, got {step_days}.")
    name = "The table" if isinstance(source, pd.DataFrame) else str(source)
    read = (
        forecast_rows(
            cells, model=model, step_days=step_days, date_order=date_order, decimal=decimal
        )
        for cells, model in forecast_files(source)
    )
    parts = [part for part in read if part is not None]
    if not parts:
        raise InputError(f"{name} holds no quantiles, samples or points for a date.")
    rows = _of_target(pd.concat(parts, ignore_index=True), target, name)
    rows = rows[rows["horizon"] >= 1]
    if rows.empty:
        raise InputError(f"{name} forecasts nothing after its forecast dates. Check its dates.")
    if rows["dated"].nunique() > 1:
        raise InputError(f"Some files of {name} go by dates, others by day numbers. Use one.")
    if rows["dated"].all():
        rows = rows.assign(
            **{day: rows[day].to_numpy().astype("datetime64[D]") for day in ("origin", "date")}
        )

    rows = rows.assign(location=_one_spelling(rows["location"]))

    # Of one task's forecasts, keep the latest, in its most telling kind.
    rows = rows.assign(task=rows.groupby(FORECAST).ngroup())
    for column, best in (("made", "max"), ("kind", "min")):
        rows = rows[rows[column] == rows.groupby("task")[column].transform(best)]
    rows = rows.rename(columns={"level": "quantile"})
    is_sample = rows["kind"] == SAMPLE
    table = rows[~is_sample].drop_duplicates(["task", "quantile", "value"])
    _check_levels(table[table["kind"] == QUANTILE])
    if is_sample.any():
        table = pd.concat([table, _sample_quantiles(rows[is_sample])])
    table = table.sort_values(["task", "quantile"], ignore_index=True)[COLUMNS]
    check_table(table)
    return table


def _of_target(rows: pd.DataFrame, target: str | None, source: str) -> pd.DataFrame:
    targets = sorted(set(rows["target"].unique()) - {""})
    if target is None:
        counts = [name for name in targets if not has_word(name, ["prop", "rate", "perc"])]
        chosen = counts or targets
    else:
        chosen = [target]
    if len(chosen) > 1 or (targets and chosen[0] not in targets):
        raise InputError(f"{source} has the targets {listing(targets)}. Choose one with --target.")
    return rows[rows["target"].isin(["", *chosen])]


def _one_spelling(locations: pd.Series) -> pd.Series:
    """Each location under its longest spelling, which has a code's leading zeros."""
    spellings = sorted(locations.unique(), key=len)
    longest = {location_key(name): name for name in spellings}
    return locations.map({name: longest[location_key(name)] for name in spellings})


def _check_levels(quantiles: pd.DataFrame) -> None:
    """A lost or mislabelled row would otherwise change a score unnoticed."""
    levels = quantiles.groupby("task")["quantile"].transform("nunique")
    refuse_rows(
        quantiles,
        levels < levels.groupby([quantiles["model"], quantiles["origin"]]).transform("max"),
        "has fewer quantile levels than the others made with it. Add or correct its rows",
    )


def _sample_quantiles(samples: pd.DataFrame) -> pd.DataFrame:
    samples = samples.sort_values(["task", "value"])
    refuse_rows(
        samples,
        samples.duplicated(["task", "run"]) & (samples["run"] != ""),
        "has two values for one run. Tell them apart by a model, location or forecast_date column",
    )
    _, starts, sizes = np.unique(samples["task"], return_index=True, return_counts=True)
    positions = (starts[:, None] + np.outer(sizes - 1, LEVELS)).ravel()
    values = np.interp(positions, np.arange(len(samples)), samples["value"])
    return samples.iloc[starts.repeat(LEVELS.size)].assign(
        quantile=np.tile(LEVELS, starts.size), value=values
    )
