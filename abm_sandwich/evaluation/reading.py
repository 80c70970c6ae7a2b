"""Read anyone's forecasts, from a file, a folder or a DataFrame, into a forecast table."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.readers.targets import is_count_target
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.folders import file_groups
from abm_sandwich.evaluation.rows import QUANTILE, SAMPLE, forecast_rows
from abm_sandwich.evaluation.samples import sample_columns, sample_quantiles
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.table import (
    UNSPLIT,
    check_table,
    forecast_columns,
    refuse_rows,
    table_columns,
)


def read_forecasts(
    source: PathLike | pd.DataFrame,
    *,
    target: str | None = None,
    step_days: int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    keep_samples: bool = False,
    streams: Sequence[str] = (),
) -> pd.DataFrame:
    """Read points, sample runs or quantiles into a forecast table.

    Its columns are `model, location, origin, date, horizon, quantile, value`. `origin` is the last
    date whose count the forecaster could know, and rows for that date or earlier are left out.
    Sample runs become the 23 quantiles, and a point's `quantile` is NaN. Forecasts by age or by
    stream also have the columns `age_group` and `stream`. If a file has a column for each stream
    in place of `value`, name these as `streams`.

    `target` picks one of a hub's targets. `step_days`, 1 or 7, serves where the dates do not
    show it. `date_order` and `decimal` are as in `read_epicurves`. For `correct`,
    `keep_samples` adds the latest origin's sample runs as further rows, named in a column `run`.
    """
    options: dict[str, Any] = {"step_days": step_days, "date_order": date_order, "decimal": decimal}
    options["streams"] = [streams] if isinstance(streams, str) else streams
    tables = list(forecasts_by_model(source, target=target, keep_samples=keep_samples, **options))
    if len(tables) == 1:
        return tables[0]
    table = filled_keys(pd.concat(tables, ignore_index=True))
    table = table[list(dict.fromkeys([*table_columns(table), *table]))]
    return table.sort_values(forecast_columns(table), kind="stable", ignore_index=True)


def forecasts_by_model(
    source: PathLike | pd.DataFrame,
    *,
    target: str | None = None,
    keep_samples: bool = False,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """Read as `read_forecasts` does, one model at a time, so that a large hub fits in memory.

    Each table's `attrs["target"]` names its target, or is empty if the files name none.
    """
    if options.get("step_days") not in (None, 1, 7):
        raise InputError(f"step_days must be 1 or 7, got {options['step_days']}.")
    name = "The table" if isinstance(source, pd.DataFrame) else str(source)
    dated: set[bool] = set()
    for rows in _rows_of_target(source, target, options, name):
        if len(rows := rows[rows["horizon"] >= 1]):
            dated |= set(rows["dated"].unique())
            if len(dated) > 1:
                raise InputError(
                    f"Some files of {name} go by dates, others by day numbers. Use one."
                )
            table = _table(rows, keep_samples)
            table.attrs["target"] = rows["target"].max()
            yield table
    if not dated:
        raise InputError(f"{name} forecasts nothing after its forecast dates. Check its dates.")


def _rows_of_target(
    source: PathLike | pd.DataFrame, target: str | None, options: dict[str, Any], name: str
) -> Iterator[pd.DataFrame]:
    """Each group of files' rows for `target`, or else for the only target that is a count."""
    seen: set[str] = set()
    is_read = False

    def rows_of(is_wanted: Callable[[str], bool]) -> Iterator[pd.DataFrame]:
        nonlocal is_read
        for read in file_groups(source):
            parts = []
            for cells, model in read():
                if (part := forecast_rows(cells, model=model, **options)) is not None:
                    is_read = True
                    seen.update(held := set(part["target"].unique()) - {""})
                    parts.append(part[part["target"].isin(["", *filter(is_wanted, held)])])
            if len(set(filter(is_wanted, seen))) <= 1 and parts:
                yield pd.concat(parts, ignore_index=True)

    is_wanted = is_count_target if target is None else target.__eq__
    yield from rows_of(is_wanted)
    if not is_read:
        raise InputError(
            f"{name} holds no quantiles, samples or points for a date. To score a hub's categories "
            "or peaks, name their target with --target."
        )
    if target is None and len(seen) == 1 and not any(map(is_wanted, seen)):
        yield from (rows[rows["target"] != ""] for rows in rows_of(seen.__contains__))
    elif seen and sum(map(is_wanted, seen)) != 1:
        raise InputError(
            f"{name} has the targets {listing(sorted(seen))}. Choose one with --target."
        )


def _table(rows: pd.DataFrame, keep_samples: bool) -> pd.DataFrame:
    if rows["dated"].all():
        rows = rows.assign(
            **{day: rows[day].to_numpy().astype("datetime64[D]") for day in ("origin", "date")}
        )
    rows = rows.assign(**{n: _one_spelling(rows[n]) for n in ("model", "location", "stream")})
    rows = rows.drop(columns=[name for name, cell in UNSPLIT.items() if (rows[name] == cell).all()])

    # Of one task's forecasts, keep the latest, in its most telling kind.
    rows = rows.assign(task=rows.groupby(forecast_columns(rows)).ngroup())
    rows = rows[rows["made"] == rows.groupby("task")["made"].transform("max")]
    is_latest = rows["origin"] == rows.groupby("model")["origin"].transform("max")
    samples = rows[(rows["kind"] == SAMPLE) & is_latest]
    rows = rows[rows["kind"] == rows.groupby("task")["kind"].transform("min")]
    rows = rows.rename(columns={"level": "quantile"})
    is_sample = rows["kind"] == SAMPLE
    table = rows[~is_sample].drop_duplicates(["task", "quantile", "value"])
    _check_levels(table[table["kind"] == QUANTILE])
    if is_sample.any():
        _check_runs(rows[is_sample])
        table = pd.concat([table, sample_quantiles(rows[is_sample])])
    table = table.sort_values(["task", "quantile"], ignore_index=True)[table_columns(table)]
    check_table(table)
    if keep_samples and len(samples):
        return pd.concat([table, samples[sample_columns(samples)]], ignore_index=True)
    return table


def filled_keys(joined: pd.DataFrame) -> pd.DataFrame:
    """Make the keys of tables that were joined agree: in spelling, and where some lacked one."""
    joined = joined.fillna({name: cell for name, cell in UNSPLIT.items() if name in joined})
    return joined.assign(location=_one_spelling(joined["location"]))


def _one_spelling(cells: pd.Series) -> pd.Series:
    """Give each name its longest spelling, which has a code's leading zeros."""
    codes, spellings = pd.factorize(cells)
    longest = {location_key(name): name for name in sorted(spellings, key=len)}
    names = pd.Index([longest[location_key(name)] for name in spellings])
    return pd.Series(names.take(codes), cells.index)


def _check_levels(quantiles: pd.DataFrame) -> None:
    """Refuse a forecast that lacks some levels, since a lost row would change a score unnoticed."""
    levels = quantiles.groupby("task")["quantile"].transform("nunique")
    refuse_rows(
        quantiles,
        levels < levels.groupby([quantiles["model"], quantiles["origin"]]).transform("max"),
        "has fewer quantile levels than the others made with it. Add or correct its rows",
    )


def _check_runs(samples: pd.DataFrame) -> None:
    refuse_rows(
        samples,
        samples.duplicated(["task", "run"]) & (samples["run"] != ""),
        "has two values for one run. Tell them apart by a model, location, age_group, stream or "
        "forecast_date column",
    )
