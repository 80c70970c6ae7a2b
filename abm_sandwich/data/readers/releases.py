"""The day on which each row of a table was published or reported."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.dates import Days, is_date, not_a_day, scan_days
from abm_sandwich.data.readers.messages import counted, source_of
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.roles import time_columns
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import day_number

# These date a version of a count.
VERSION_NAMES = columns.names(
    "as of, as of date, data as of, vintage, vintage date, issue, issue date, version, release, "
    "release date, snapshot, snapshot date, publication date, date of publication, datenstand"
)
# These may also date new reports, or be the table's only dates.
REPORT_NAMES = columns.names(
    "report date, date reported, reported date, date of report, date report, reporting date, "
    "reported on, report week, reporting week, report day, notification date, date of notification"
)


@dataclass(frozen=True)
class Releases:
    """The day number on which each row was known, by the row's label, and the column's name.

    `last` is the day as of which the table is read.
    """

    days: pd.Series
    column: str
    last: int
    is_dated: bool

    @property
    def dates_versions(self) -> bool:
        return bool(columns.columns_named(self.days.to_frame(self.column), VERSION_NAMES))


def split_releases(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Releases | None]:
    """The rows known by `options.as_of`, without the column that tells when, and those days."""
    found = _release_column(table, options)
    if found is None:
        if options.as_of is not None:
            raise InputError(
                f"{source_of(table)} has no column such as 'as_of' or 'report_date', so it cannot "
                "be read as it stood. Name one with --as-of-column, or cut the dates with --until."
            )
        return table, None
    column, days = found
    cells, table, numbers = table[column], table.drop(columns=column), days.numbers.copy()
    if (is_unknown := np.isnan(numbers)).any():
        is_wrong = is_unknown & ~(cells.str.fullmatch(MISSING) & options.line_list).to_numpy(bool)
        if is_wrong.any():
            raise InputError(not_a_day(cells, int(is_wrong.argmax())))
        onsets = _event_days(table, options)
        delay = np.nanmedian(numbers - onsets).round()
        numbers[is_unknown] = np.fmin(onsets + delay, np.nanmax(numbers))[is_unknown]
        table.attrs["notes"] += (
            f"{counted(int(is_unknown.sum()), 'row')} had no {column!r}, and got the median delay "
            f"of {counted(int(delay), 'day')}.",
        )
    last = int(numbers.max())
    if (as_of := options.as_of) is not None:
        if isinstance(as_of, dt.date) != days.is_dated:
            kind = "dates" if days.is_dated else "day numbers"
            raise InputError(f"{source_of(table)} goes by {kind}; --as-of {as_of} is not one.")
        if not (is_known := numbers <= day_number(as_of)).any():
            raise InputError(
                f"{source_of(table)} had nothing reported by {as_of}. Its first {column!r} is "
                f"{cells.iloc[numbers.argmin()]}."
            )
        table, numbers, last = table[is_known], numbers[is_known], min(last, day_number(as_of))
    known = pd.Series(numbers.astype(np.int64), table.index)
    return table, Releases(known, column, last, days.is_dated)


def _release_column(table: pd.DataFrame, options: Options) -> tuple[str, Days] | None:
    def days_in(column: str) -> Days:
        spelling = {"order": options.date_order, "weeks": options.weeks}
        days = scan_days(table[column], **spelling)
        # A spreadsheet's serial numbers are taken for dates only under a name that says "date".
        return days if days.is_dated else scan_days(table[column].rename("date"), **spelling)

    if options.as_of_column is not None:
        column = columns.require_column(table, options.as_of_column)
        return column, days_in(column)
    taken = options.date_column and columns.require_column(table, options.date_column)
    versions = columns.columns_named(table, VERSION_NAMES)
    for column in versions + columns.columns_named(table, REPORT_NAMES):
        rest = table.drop(columns=column)
        if column == taken or not (taken or _has_times(rest)):
            continue
        samples = table[column].head(1000)
        samples = samples[~samples.str.fullmatch(MISSING)].unique()[:5]
        is_plain_name = columns.plain_name(column) in ("as of", "report day", "report week")
        if not len(samples) or not (is_plain_name or all(map(is_date, samples))):
            continue
        days = days_in(column)
        if np.isnan(days.numbers).mean() < 0.5 and (
            column in versions or _follows(days, _event_days(rest, options))
        ):
            return column, days
    return None


def _has_times(table: pd.DataFrame) -> bool:
    if columns.columns_named(table, columns.DATE_NAMES + columns.WEEK_NAMES + columns.DAY_NAMES):
        return True
    cells = table.head(20).to_numpy().ravel() if table.shape[1] < 100 else ()
    return any(map(is_date, [*table.columns, *cells])) or any(
        columns.has_word(name, ["onset"]) and columns.has_word(name, ["day", "week"])
        for name in table
    )


def _event_days(table: pd.DataFrame, options: Options) -> np.ndarray:
    """Each row's date, or NaN if no one column holds it."""
    times = time_columns(table, options)
    if len(times) > 1:
        return np.full(len(table), np.nan)
    return scan_days(table[times[0]], order=options.date_order, weeks=options.weeks).numbers


def _follows(reports: Days, events: np.ndarray) -> bool:
    """Whether reports come after the events, and are not merely the days of the events' weeks."""
    delays = (reports.numbers - events)[~np.isnan(reports.numbers + events)]
    known = np.unique(events[~np.isnan(events)])
    step = 7 if known.size > 1 and not (np.diff(known) % 7).any() else 1
    return bool(delays.size and np.mean(delays > -step) >= 0.9 and step <= delays.max() < 10_000)
