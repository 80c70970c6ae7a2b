"""Long, wide and line-list tables, brought to one row for each report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns, roles
from abm_sandwich.data.readers.dates import Days, is_date
from abm_sandwich.data.readers.limits import MAX_ROWS, check_limit
from abm_sandwich.data.readers.messages import source_of
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.timeline import Timeline, read_timeline
from abm_sandwich.errors import InputError

ONLY_LOCATION = "all"


@dataclass(frozen=True)
class Reports:
    """Columns of text with one cell for each report. A line list may have no `counts`.

    `aliases` are further columns that name the location, such as a name beside a code.
    `unused` columns tell a repeated row from another report of the same day.
    """

    days: Days
    day_cells: pd.Series
    locations: pd.Series
    aliases: pd.DataFrame
    unused: pd.DataFrame
    counts: pd.Series | None
    unreported: NDArray[np.bool_]
    population: pd.Series | None
    companions: Mapping[str, pd.Series]
    covariates: Mapping[str, pd.Series]
    notes: tuple[str, ...]


def read_reports(table: pd.DataFrame, options: Options) -> Reports:
    notes: tuple[str, ...] = table.attrs["notes"]
    count = options.count_column and columns.require_column(table, options.count_column)
    dated_columns = [name for name in table.columns if is_date(name)]
    if len(dated_columns) > 1 and not count:
        table, count = _dates_to_rows(table, dated_columns, options), "count"
    timeline = read_timeline(table, options)
    table = timeline.table
    if count and count not in table.columns:
        raise InputError(f"{source_of(table)}: {count!r} cannot be both the date and the count.")

    companions = {name: columns.require_column(table, c) for name, c in options.companions.items()}
    covariates = {name: columns.require_column(table, name) for name in options.covariates}
    free = roles.without(table, {count, *companions.values(), *covariates.values()})
    reported = roles.reported_column(free, options)
    population = columns.find_column(free, columns.POPULATION_NAMES)
    places = [] if options.wide else roles.location_columns(free, options)
    geography = columns.columns_named(free, columns.LOCATION_NAMES) if places else []
    free = roles.without(free, {reported, population, *places, *geography})

    counted = [count] if count else []
    if count:
        notes += roles.cautions(count, options)
    elif not options.line_list:
        counted, choice = roles.count_columns(free, options, has_locations=bool(places))
        notes += choice + (roles.cautions(counted[0], options) if len(counted) == 1 else ())

    if len(counted) > 1 or (options.wide and counted):
        if companions or population:
            raise InputError(
                f"{source_of(table)} has a column for each location, so "
                f"{population or next(iter(companions.values()))!r} cannot serve them all. "
                "Give one row for each location and date, or name the count with --count-column."
            )
        timeline, locations, counts = _locations_to_rows(timeline, counted)
        table = timeline.table
    else:
        locations = _joined(table, places)
        counts = table[counted[0]] if counted else None
    return Reports(
        days=timeline.days,
        day_cells=timeline.cells,
        locations=locations,
        aliases=table[roles.aliases(table, places, geography)],
        unused=table[[name for name in free.columns if name not in counted]],
        counts=counts,
        unreported=(
            roles.unreported_rows(table[reported]) if reported else np.zeros(len(table), bool)
        ),
        population=table[population] if population else None,
        companions={name: table[column] for name, column in companions.items()},
        covariates={name: table[column] for name, column in covariates.items()},
        notes=notes + timeline.days.notes,
    )


def _joined(table: pd.DataFrame, names: list[str]) -> pd.Series:
    if not names:
        return pd.Series(ONLY_LOCATION, index=table.index)
    joined = table[names[0]]
    for name in names[1:]:
        joined = (joined + ", " + table[name]).str.strip(", ")
    return joined


def _stacked(table: pd.DataFrame, names: list[str]) -> tuple[pd.Series, pd.Series]:
    """The named columns one below another: each cell's column name, and the cell."""
    check_limit(len(table) * len(names), MAX_ROWS, "counts", source_of(table))
    cells = pd.concat([table[name] for name in names]).rename("count")
    cells.attrs = table.attrs
    return pd.Series(pd.Index(names).repeat(len(table)), index=cells.index), cells


def _locations_to_rows(
    timeline: Timeline, names: list[str]
) -> tuple[Timeline, pd.Series, pd.Series]:
    table = timeline.table
    locations, counts = _stacked(table, names)
    shared = Timeline(table.drop(columns=names), timeline.cells, timeline.days)
    return shared.keep(np.tile(np.arange(len(table)), len(names))), locations, counts


def _dates_to_rows(table: pd.DataFrame, names: list[str], options: Options) -> pd.DataFrame:
    """A table with a column for each date, as a long one."""
    dates, counts = _stacked(table, names)
    rest = table.drop(columns=names)
    if len(table) > 1 and not roles.location_columns(rest, options):
        if rest.shape[1] != 1:
            raise InputError(
                f"{source_of(table)} has a column for each date. "
                "Name the column of locations with --location-column."
            )
        rest = rest.set_axis(["location"], axis=1)
    rows = np.tile(np.arange(len(table)), len(names))
    return rest.iloc[rows].assign(date=dates.array, count=counts.array)
