"""Which day each row of a case table is about."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.dates import Days, is_date, scan_days
from abm_sandwich.data.readers.messages import counted, listing, source_of
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.tables import TOTAL_LABEL
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import day_number

_SAMPLED_CELLS = 20


@dataclass(frozen=True)
class Timeline:
    """A table's rows with their days, and the cells that those were read from.

    The table no longer has the columns that told the time.
    """

    table: pd.DataFrame
    cells: pd.Series
    days: Days

    def keep(self, rows: np.ndarray, *notes: str) -> Timeline:
        days = replace(self.days, numbers=self.days.numbers[rows], notes=self.days.notes + notes)
        return Timeline(self.table.iloc[rows], self.cells.iloc[rows], days)


def read_timeline(table: pd.DataFrame, options: Options) -> Timeline:
    """Date the rows, and drop those after `until` before anything else looks at them."""
    cells, used = _time_cells(table, options)
    days = scan_days(cells, order=options.date_order, weeks=options.weeks)
    timeline = _without_undated(Timeline(table.drop(columns=used), cells, days), options)
    if options.until is None:
        return timeline

    if isinstance(options.until, dt.date) != days.is_dated:
        kind = "dates" if days.is_dated else "day numbers"
        raise InputError(f"{source_of(table)} goes by {kind}; --until {options.until} is not one.")
    is_later = timeline.days.numbers > day_number(options.until)
    if is_later.all():
        raise InputError(f"{source_of(table)} has no rows up to {options.until}.")
    return timeline.keep(~is_later)


def _time_cells(table: pd.DataFrame, options: Options) -> tuple[pd.Series, list[str]]:
    """The cells that tell each row's time, and the columns that they were put together from."""
    column = _time_column(table, options.date_column)
    year = columns.find_column(table, columns.YEAR_NAMES)
    month = columns.find_column(table, ["month"])
    if year and _counts_weeks(table[column], options):
        used = [year, column]
    elif month and column == columns.find_column(table, ["day"]) and _is_short(table[column]):
        if not year:
            raise InputError(f"{source_of(table)} has months and days. Add a column named 'year'.")
        used = [year, month, column]
    else:
        return table[column], [column]
    first, *rest = (_bare_numbers(table[name]) for name in used)
    cells = first.str.cat(rest, sep="-").rename(" and ".join(used))
    cells.attrs = table.attrs
    return cells, used


def _time_column(table: pd.DataFrame, named: str | None) -> str:
    if named is not None:
        return columns.require_column(table, named)
    if column := columns.find_column(table, columns.DATE_NAMES):
        return column
    dated = [name for name in table.columns if _holds_dates(table[name])]
    if len(dated) > 1:
        raise InputError(
            f"{source_of(table)} has dates in {listing(dated)}. Choose one with --date-column."
        )
    if dated:
        return dated[0]
    column = columns.find_column(table, columns.WEEK_NAMES + columns.DAY_NAMES)
    worded = [name for name in table.columns if columns.has_word(name, ["date", "week"])]
    if column is None and len(worded) != 1:
        raise InputError(
            f"{source_of(table)} has no column of dates, weeks or days among "
            f"{listing(table.columns)}. Name it with --date-column."
        )
    return column or worded[0]


def _holds_dates(cells: pd.Series) -> bool:
    sample = cells[~cells.isin(["", "NA"])].iloc[:_SAMPLED_CELLS]
    return 2 * sum(map(is_date, sample)) > len(sample)


def _counts_weeks(cells: pd.Series, options: Options) -> bool:
    says_week = re.search("week|woche|semana|semaine", columns.plain_name(str(cells.name)))
    return bool(says_week or options.weeks) and _is_short(cells)


def _is_short(cells: pd.Series) -> bool:
    """Whether the cells are numbers within a month or a year, and so need their year."""
    return bool(_bare_numbers(cells).str.fullmatch(r"\d\d?").mean() > 0.5)


def _bare_numbers(cells: pd.Series) -> pd.Series:
    return cells.str.replace(r"(?i)^(?:week|w) ?|\.0$", "", regex=True)


def _without_undated(timeline: Timeline, options: Options) -> Timeline:
    """Leave out totals, rows that say nothing, and a line list's cases without a date."""
    undated = np.flatnonzero(np.isnan(timeline.days.numbers))
    if not undated.size:
        return timeline
    cells = timeline.cells.iloc[undated]
    is_blank = cells.str.fullmatch(MISSING).to_numpy(dtype=bool)
    is_total = cells.str.fullmatch(TOTAL_LABEL).to_numpy(dtype=bool)
    is_last = undated == len(timeline.cells) - 1
    dropped = undated[is_total | (is_blank & (options.line_list | is_last))]
    if not dropped.size or dropped.size == len(timeline.cells):
        return timeline
    index = timeline.cells.index
    note = (
        f"Left out {counted(dropped.size, 'row')} without a date, "
        f"first on {index.name} {index[dropped[0]]}."
    )
    return timeline.keep(np.delete(np.arange(len(index)), dropped), note)
