"""Bring long, wide and line-list tables to one dated row for each report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.columns import require_column
from abm_sandwich.data.readers.dates import Days, is_date, scan_days
from abm_sandwich.data.readers.limits import MAX_ROWS, check_limit
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import counted, listing, quoted, source_of
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.roles import Roles, find_roles, location_columns, time_columns
from abm_sandwich.data.readers.tables import TOTAL_LABEL
from abm_sandwich.errors import InputError


@dataclass(frozen=True)
class Reports:
    """Holds a long table, and each row's day, the cell that spells it, its location and count."""

    table: pd.DataFrame
    roles: Roles
    days: Days
    day_cells: pd.Series
    locations: pd.Series
    counts: pd.Series | None
    notes: tuple[str, ...]


def read_reports(table: pd.DataFrame, options: Options) -> Reports:
    """Date the rows, and drop those after `until` before anything else looks at them."""
    notes = table.attrs["notes"]
    dated = [] if options.count_column else [name for name in table if is_date(name)]
    if len(dated) > 1:
        table = _dates_to_rows(table, dated, options)
        options = replace(options, count_column="count")
    times = time_columns(table, options)
    cells = table[times[0]]
    if len(times) > 1:
        parts = [
            table[name].str.replace(r"(?i)^(?:week|w) ?|\.0$", "", regex=True) for name in times
        ]
        cells = _joined(parts, "-")
    days = scan_days(cells, order=options.date_order, weeks=options.weeks)
    kept, dropped = _kept_rows(cells, days, options)
    if not kept.all():
        table, cells, days = table[kept], cells[kept], replace(days, numbers=days.numbers[kept])

    roles = find_roles(table, times, options)
    notes += (*roles.notes, *days.notes, *dropped)
    if roles.is_wide:
        rows, locations, counts = _stacked(table, roles.counts)
        table, cells = table.drop(columns=roles.counts).iloc[rows], cells.iloc[rows]
        days = replace(days, numbers=days.numbers[rows])
    else:
        places = [table[name] for name in roles.places] or [pd.Series("all", index=table.index)]
        locations, counts = _joined(places, ", "), table[roles.counts[0]] if roles.counts else None
    return Reports(table, roles, days, cells, locations, counts, notes)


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


def _stacked(
    table: pd.DataFrame, names: list[str]
) -> tuple[NDArray[np.intp], pd.Series, pd.Series]:
    """The named columns one below another: each cell's row, its column's name, and the cell."""
    check_limit(len(table) * len(names), MAX_ROWS, "counts", source_of(table))
    rows = np.tile(np.arange(len(table)), len(names))
    cells = pd.concat([table[name] for name in names]).astype(str).rename("count")
    cells.attrs = table.attrs
    headers = pd.Series(pd.Categorical(names).repeat(len(table)), index=cells.index)
    return rows, headers, cells


def _dates_to_rows(table: pd.DataFrame, names: list[str], options: Options) -> pd.DataFrame:
    """A table with a column for each date, as a long one."""
    rows, dates, counts = _stacked(table, names)
    rest = table.drop(columns=names)
    if len(table) > 1 and not location_columns(rest, options):
        if rest.shape[1] != 1:
            raise InputError(
                f"{source_of(table)} has a column for each date. "
                "Name the column of locations with --location-column."
            )
        rest = rest.set_axis(["location"], axis=1)
    return rest.iloc[rows].assign(date=dates.array, count=counts.array)
