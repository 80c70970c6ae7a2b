"""Bring long, wide and line-list tables to one dated row for each report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import ages
from abm_sandwich.data.readers.columns import TIME_NAMES, find_column, plain_name, require_column
from abm_sandwich.data.readers.dates import Days, is_date, scan_days
from abm_sandwich.data.readers.limits import MAX_ROWS, check_limit
from abm_sandwich.data.readers.locations import Rows, location_key
from abm_sandwich.data.readers.messages import counted, listing, quoted, source_of
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import population_column
from abm_sandwich.data.readers.roles import (
    Roles,
    find_roles,
    location_columns,
    number_columns,
    time_columns,
)
from abm_sandwich.data.readers.tables import TOTAL_LABEL
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import age_group_name, are_age_groups


@dataclass(frozen=True)
class LongTable:
    """Holds a long table, and each row's day, the cell that spells it, and its location.

    `positions` say where each row stood in the table that was read.
    """

    table: pd.DataFrame
    roles: Roles
    days: Days
    day_cells: pd.Series
    locations: pd.Series
    positions: Rows
    notes: tuple[str, ...]


def read_reports(table: pd.DataFrame, options: Options) -> LongTable:
    """Date the rows, and drop those after `until` before anything else looks at them."""
    times, cells, days = dated_rows(table, options)
    kept, dropped = _kept_rows(cells, days, options)
    rows = np.flatnonzero(kept)
    table = table if kept.all() else table[kept]
    role, names = _wide_columns(table.drop(columns=times), options)
    if names:
        rows, table = np.tile(rows, len(names)), _long(table, names, role)
        named: dict[str, Any] = {"count_column": "count", f"{role}_column": role}
        options = replace(options, **named)
    if names or not kept.all():
        cells, days = cells.iloc[rows], replace(days, numbers=days.numbers[rows])
    roles = find_roles(table, times, options)
    places = [table[name] for name in roles.places] or [pd.Series("all", index=table.index)]
    notes = (*table.attrs["notes"], *roles.notes, *days.notes, *dropped)
    return LongTable(table, roles, days, cells, _joined(places, ", "), rows, notes)


def dated_rows(table: pd.DataFrame, options: Options) -> tuple[list[str], pd.Series, Days]:
    """Return the columns of time, the cell that spells each row's, and the days."""
    times = time_columns(table, options)
    parts = [table[name] for name in times]
    if len(times) > 1:
        parts = [part.str.replace(r"(?i)^(?:week|w) ?|\.0$", "", regex=True) for part in parts]
    cells = _joined(parts, "-")
    return times, cells, scan_days(cells, order=options.date_order, weeks=options.weeks)


def dates_to_rows(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Make a table with a column for each date a long one. Beside dated rows, they are releases."""
    names = [] if options.count_column else [name for name in table if is_date(name)]
    if len(names) < 2:
        return table, options
    rest, options = table.drop(columns=names), replace(options, count_column="count")
    if any(
        is_date(cells.iloc[0]) and find_column(rest[[n]], TIME_NAMES) for n, cells in rest.items()
    ):
        long = _long(table, names, "as_of")
        return long[long["count"] != ""], options
    if (
        len(table) > 1
        and not location_columns(rest, options)
        and not ages.age_column(rest, options)
    ):
        if rest.shape[1] != 1:
            raise InputError(
                f"{source_of(table)} has a column for each date. "
                "Name the column of locations with --location-column."
            )
        options = replace(options, location_column=list(rest))
    return _long(table, names, "date"), options


def stacked(table: pd.DataFrame, names: list[str]) -> tuple[Rows, pd.Series]:
    """Put the named columns one below another, and return each cell's row and the cells."""
    check_limit(len(table) * len(names), MAX_ROWS, "counts", source_of(table))
    cells = pd.concat([table[name] for name in names]).astype(str)
    return np.tile(np.arange(len(table)), len(names)), cells


def rows_where(table: pd.DataFrame, where: Mapping[str, object]) -> pd.DataFrame:
    """Keep the rows that have the value, or one of the values, in each column of `where`."""
    for name, wanted in where.items():
        cells = table[require_column(table, name)]
        held = {text: location_key(text) for text in cells.unique()}
        keys = set(
            map(location_key, wanted if isinstance(wanted, list | tuple | set) else [wanted])
        )
        if absent := sorted(keys.difference(held.values())):
            raise InputError(
                f"{source_of(table)} has no row with {quoted(absent[0])} in column {cells.name!r}, "
                f"only {listing(held)}."
            )
        table = table[cells.isin([text for text, key in held.items() if key in keys])]
    return table


def _kept_rows(
    cells: pd.Series, days: Days, options: Options
) -> tuple[NDArray[np.bool_], tuple[str, ...]]:
    """All rows but totals, a line list's undated cases and those after `until`, with a note."""
    undated = np.flatnonzero(np.isnan(days.numbers))
    is_blank, is_total = (
        cells.iloc[undated].str.fullmatch(text).to_numpy(bool) for text in (MISSING, TOTAL_LABEL)
    )
    dropped = undated[is_total | (is_blank & (options.line_list | (undated == len(cells) - 1)))]
    kept, notes = np.ones(len(cells), dtype=bool), []
    if 0 < dropped.size < len(cells):
        kept[dropped] = False
        first = f"{cells.index.name} {cells.index[dropped[0]]}"
        notes.append(f"Left out {counted(dropped.size, 'row')} without a date, first on {first}.")
    if (until := options.until) is not None:
        kept &= ~(days.numbers > days.number_of(until, "--until", source_of(cells)))
        if not kept.any():
            raise InputError(f"{source_of(cells)} has no rows up to {until}.")
    return kept, tuple(notes)


def _joined(parts: list[pd.Series], separator: str) -> pd.Series:
    joined = parts[0]
    for part in parts[1:]:
        joined = (joined.astype(str) + separator + part.astype(str)).str.strip(separator)
        joined = joined.rename(" and ".join(str(each.name) for each in parts))
    joined.attrs = parts[0].attrs
    return joined


def _wide_columns(table: pd.DataFrame, options: Options) -> tuple[str, list[str]]:
    """The role and the names of the columns that each hold one location or one age group."""
    table = table.drop(columns=[require_column(table, name) for name in options.covariates])
    if not options.count_column and are_age_groups(list(table)):
        return "age", [name for name in table if age_group_name(name)]
    if not options.wide or options.count_column:
        return "", []
    if shared := population_column(table) or next(iter(options.companions.values()), None):
        raise InputError(
            f"{source_of(table)} has a column for each location, so {shared!r} cannot serve them "
            "all. Give one row for each location and date."
        )
    totals = ("total", "grand total")
    return "location", [name for name in number_columns(table) if plain_name(name) not in totals]


def _long(table: pd.DataFrame, names: list[str], role: str) -> pd.DataFrame:
    """Stack the named columns under `count`, with their headers under `role`."""
    rows, cells = stacked(table, names)
    headers = pd.Categorical(names).repeat(len(table))
    long = table.drop(columns=names).iloc[rows].assign(**{role: headers, "count": cells.array})
    # The first header stands for all in saying what the numbers are, as "North total" may.
    unit = table.attrs.get("units", {}).get(names[0], "")
    long.attrs["units"] = {"count": f"{unit} {names[0] if role == 'location' else ''}".strip()}
    return long
