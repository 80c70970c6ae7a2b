"""Give each row of a long table or a line list its day and its location."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.columns import require_column
from abm_sandwich.data.readers.dates import Days, scan_days
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import counted, listing, quoted, source_of
from abm_sandwich.data.readers.numbers import MISSING, matches
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.roles import Roles, find_roles, time_columns
from abm_sandwich.data.readers.tables import TOTAL_LABEL
from abm_sandwich.errors import InputError


@dataclass(frozen=True)
class LongTable:
    """Holds a long table, and each row's day and location.

    `kept` marks its rows in the table that was read.
    """

    table: pd.DataFrame
    roles: Roles
    days: Days
    locations: pd.Series
    kept: NDArray[np.bool_]
    notes: tuple[str, ...]


def read_reports(table: pd.DataFrame, options: Options) -> LongTable:
    """Date the rows, and drop those after `until` before anything else looks at them."""
    days = row_days(table, options)
    kept, dropped = _kept_rows(days, options)
    times = time_columns(table, options)
    if not kept.all():
        table, days = table[kept], replace(days, numbers=days.numbers[kept], cells=days.cells[kept])
    roles = find_roles(table, times, options)
    places = [table[name] for name in roles.places] or [pd.Series("all", index=table.index)]
    notes = (*table.attrs["notes"], *roles.notes, *days.notes, *dropped)
    return LongTable(table, roles, days, _joined(places, ", "), kept, notes)


def row_days(table: pd.DataFrame, options: Options) -> Days:
    """Return each row's day, from one column or from those of its year, month, week or day."""
    parts = [table[name] for name in time_columns(table, options)]
    if len(parts) > 1:
        parts = [part.str.replace(r"^\D*(\d+)(?:\.0|\D*)$", r"\1", regex=True) for part in parts]
    return scan_days(_joined(parts, "-"), order=options.date_order, weeks=options.weeks)


def rows_where(table: pd.DataFrame, where: Mapping[str, Sequence[object]]) -> pd.DataFrame:
    """Keep the rows that have one of the values in each column of `where`."""
    for name, wanted in where.items():
        cells = table[require_column(table, name)]
        held = {text: location_key(text) for text in cells.unique()}
        keys = set(map(location_key, wanted))
        if absent := sorted(keys.difference(held.values())):
            raise InputError(
                f"{source_of(table)} has no row with {quoted(absent[0])} in column {cells.name!r}, "
                f"only {listing(held)}."
            )
        table = table[cells.isin([text for text, key in held.items() if key in keys])]
    return table


def _kept_rows(days: Days, options: Options) -> tuple[NDArray[np.bool_], tuple[str, ...]]:
    """All rows but totals, a line list's undated cases and those after `until`, with a note."""
    cells, undated = days.cells, np.flatnonzero(np.isnan(days.numbers))
    own = cells.iloc[undated]
    may_be_blank = options.line_list | (own.index == cells.index[-1])
    dropped = undated[matches(own, TOTAL_LABEL) | (matches(own, MISSING) & may_be_blank)]
    kept, notes = np.ones(len(cells), dtype=bool), []
    if 0 < dropped.size < len(cells):
        kept[dropped] = False
        lines = cells.index[dropped].unique()
        first = f"{lines.name} {lines[0]}"
        notes.append(f"Left out {counted(lines.size, 'row')} without a date, first on {first}.")
    if (until := options.until) is not None:
        kept &= ~(days.numbers > days.number_of(until, "--until"))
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
