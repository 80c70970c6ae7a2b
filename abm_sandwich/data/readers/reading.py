"""The one reader of case counts."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.cadence import with_one_step
from abm_sandwich.data.readers.curves import CurveBuilder
from abm_sandwich.data.readers.layouts import read_reports
from abm_sandwich.data.readers.limits import MAX_POINTS, check_limit
from abm_sandwich.data.readers.locations import find_locations
from abm_sandwich.data.readers.meaning import looks_cumulative
from abm_sandwich.data.readers.messages import source_of
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import Population, Populations
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.days import Day, as_day

_LONG_RISE = 21


def read_epicurves(
    source: PathLike | pd.DataFrame | pd.Series | ArrayLike,
    *,
    population: Population | None = None,
    date_column: str | None = None,
    count_column: str | None = None,
    location_column: str | None = None,
    reported_column: str | None = None,
    companions: Mapping[str, str] | None = None,
    covariates: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    cumulative: bool | None = None,
    line_list: bool = False,
    wide: bool = False,
    until: Day | str | None = None,
    locations: Sequence[str] = (),
    date_order: str | None = None,
    weeks: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    on_error: Callable[[str, str], object] | None = None,
) -> list[Epicurve]:
    """Read one Epicurve for each location, in the order in which they first appear.

    Args:
        source: A CSV, TSV, Excel or Parquet file, which may be a `.gz` or `.zip`; a DataFrame;
            a Series; or an array of daily counts from day 1.
        population: One number, a mapping from locations, or a table or file of locations. It
            takes precedence over a `population` column.
        date_column, count_column, location_column: Needed where the usual names do not tell.
        reported_column: A column that is false on rows whose count is missing.
        companions: Further observed series, such as `{"recoveries": "recovered"}`.
        covariates: Numeric columns to carry along.
        where: Keep the rows with these values, or lists of values, as `{"age_group": "all"}`.
        cumulative: True if the counts and companions are running totals, and False to insist that
            they are new cases. By default, numbers that look like totals are refused.
        line_list: Each row is one case or, with `count_column`, that many cases.
        wide: Each column of numbers is a location, whatever its name.
        until: Later rows are dropped before any count is read. A line list has zeros up to it.
        locations: The codes or names of the locations to keep; all, if empty.
        date_order: "day-first" or "month-first", where the dates do not show it.
        weeks: "mmwr" or "iso", where the column's name does not tell.
        decimal: "." or ",", where the numbers do not show it.
        sheet: The workbook's sheet, where several hold tables.
        on_error: Called with the location and the message of each series that cannot be read,
            provided that another can. Without it, such a series raises InputError.

    Each curve's `notes` tell of the repairs made to it.
    """
    if line_list and (cumulative or wide):
        raise InputError("A line list has one row a case; it cannot be cumulative or wide too.")
    is_array = not isinstance(source, str | os.PathLike | pd.DataFrame | pd.Series)
    options = Options(
        date_column=date_column,
        count_column=count_column,
        location_column=location_column,
        reported_column=reported_column,
        companions=companions or {},
        covariates=[covariates] if isinstance(covariates, str) else covariates,
        where=where or {},
        cumulative=cumulative,
        line_list=line_list,
        wide=wide,
        until=None if until is None else as_day(until),
        date_order=date_order,
        weeks=weeks,
        decimal=decimal,
    )
    populations = Populations(population)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = _series_frame(source)
    reports = read_reports(read_table(source, sheet=sheet, categorical=True), options)
    builder = CurveBuilder(reports, options, populations)
    name = source_of(reports.table)

    curves, failures, points = [], {}, 0
    wanted = [locations] if isinstance(locations, str) else locations
    found = find_locations(reports.locations, reports.table[reports.roles.other_names], wanted)
    for location in found:
        try:
            curve = builder.build(location)
        except InputError as error:
            failures[location.name] = str(error)
            continue
        curves.append(curve)
        points += len(curve)
        check_limit(points, MAX_POINTS, "days or weeks", name)
    if cumulative is None and not line_list:
        failures |= {} if is_array else _running_totals(curves, name)
        curves = [_with_caution(curve) for curve in curves if curve.location not in failures]

    for place, message in failures.items():
        if on_error is None or not curves:
            raise InputError(f"Location {place!r}: {message}" if len(found) > 1 else message)
        on_error(place, message)
    is_new_counts = not (cumulative or line_list) and curves[0].measure == "count"
    return with_one_step(curves) if is_new_counts else curves


def _running_totals(curves: list[Epicurve], source: str) -> dict[str, str]:
    """Refuse a file of running totals. Among new cases, give a message for each such location."""
    verdicts = {c.location: looks_cumulative(c.counts) for c in curves if c.measure == "count"}
    totals = [name for name, verdict in verdicts.items() if verdict]
    message = (
        f"{source}: the numbers hardly ever fall, so they look like running totals. If they are, "
        "give {}--cumulative. If they are new cases, give --new-cases."
    )
    if len(totals) > list(verdicts.values()).count(False):
        raise InputError(message.replace("{}", ""))
    return dict.fromkeys(totals, message.replace("{}", "--location with this name and "))


def _with_caution(curve: Epicurve) -> Epicurve:
    """Steady growth is read as new cases, but totals can look the same."""
    counts = curve.counts
    if counts.size > _LONG_RISE and (counts[1:] >= counts[:-1]).all() and counts[-1] > counts[0]:
        return curve.with_note("The counts never fall. If they are totals, give --cumulative.")
    return curve


def _series_frame(source: pd.Series | ArrayLike) -> pd.DataFrame:
    if not isinstance(source, pd.Series):
        shape = np.asarray(source, dtype=object).shape
        if len(shape) != 1:
            raise InputError(
                "The counts must be a path, a DataFrame, a Series or an array of one dimension, "
                f"got {type(source).__name__} of shape {shape}."
            )
        source = pd.Series(source)
    if source.index.nlevels > 1:
        return source.rename("count").reset_index()
    days = source.index
    if days.name is None and days.equals(pd.RangeIndex(len(days))):
        days = days + 1
    is_weekly = "week" in str(days.name).lower()
    return pd.DataFrame({days.name if is_weekly else "date": days, "count": source.array})
