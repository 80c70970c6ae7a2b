"""Find the day on which each row of a table was published or reported."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.dates import Days, is_date, not_a_day_error, scan_days
from abm_sandwich.data.readers.layouts import dated_rows
from abm_sandwich.data.readers.messages import cell_at, counted, source_of
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.vintages import numbered_day
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import day_number

# These date a version of a count.
VERSION_NAMES = columns.names(
    "as of, as of date, data as of, vintage, vintage date, issue, issue date, version, release, "
    "release date, snapshot, snapshot date, publication date, date of publication, datenstand"
)
# A column with one of these words may also date new reports, or be the table's only dates.
_REPORT_WORDS = columns.words("report reported reporting notification notified")
_EVENT_NAMES = columns.TIME_NAMES + columns.names(
    "onset day, onset week, day of onset, week of onset"
)
_STRAY_DAYS = 180  # a lone report so much later has a mistyped date, and would add months of zeros


@dataclass(frozen=True)
class Releases:
    """Holds the day number on which each row was known, and the column's name.

    `last` is the day as of which the table is read.
    """

    days: NDArray[np.int64]
    column: str
    last: int
    is_dated: bool

    @property
    def dates_versions(self) -> bool:
        """Whether the column's name says that rows are versions of a count, as `as_of` does."""
        return bool(columns.columns_named(pd.DataFrame(columns=[self.column]), VERSION_NAMES))

    def applied_to(self, options: Options, table: pd.DataFrame) -> Options:
        """Name the column, and end a line list with the last release, up to which it has zeros.

        Weeks that are reported as they go on end it with the week in progress.
        """
        options = replace(options, as_of_column=self.column)
        if not options.line_list or (options.until is not None and options.as_of is None):
            return options
        days, last = dated_rows(table, options)[2].numbers, self.last
        newest, ahead = np.fmax.reduce(days), days - self.days
        if not np.nansum((newest - days) % 7) and ((ahead > 0) & (ahead < 7)).any():
            last += (newest - last) % 7
        last = last if options.until is None else min(last, day_number(options.until))
        return replace(options, until=numbered_day(last, self.is_dated))


def split_releases(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Releases | None]:
    """Keep the rows that were known by `options.as_of`, and split off their days of release."""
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
            raise not_a_day_error(cells, days, int(is_wrong.argmax()))
        onsets = _event_days(table, options)
        delay = np.nanmedian(numbers - onsets).round()
        numbers[is_unknown] = np.fmin(onsets + delay, np.nanmax(numbers))[is_unknown]
        table.attrs["notes"] += (
            f"{counted(int(is_unknown.sum()), 'row')} had no {column!r}, and got the median delay "
            f"of {counted(int(delay), 'day')}.",
        )
    last = int(numbers.max())
    *_, before_last, _ = np.r_[last, np.unique(numbers)]
    if options.line_list and last - before_last > _STRAY_DAYS and (numbers == last).sum() == 1:
        raise InputError(
            f"{cell_at(cells, int(numbers.argmax()))} lies over {_STRAY_DAYS} days after the "
            "other reports. Correct it, or remove the row."
        )
    if options.line_list and options.until is not None:
        last = max(last, days.number_of(options.until, "--until", source_of(table)))
    if (as_of := options.as_of) is not None:
        last = min(last, days.number_of(as_of, "--as-of", source_of(table)))
        if not (is_known := numbers <= last).any():
            raise InputError(
                f"{source_of(table)} had nothing reported by {as_of}. Its first {column!r} is "
                f"{cells.iloc[numbers.argmin()]}."
            )
        table, numbers = table[is_known], numbers[is_known]
    return table, Releases(numbers.astype(np.int64), column, last, days.is_dated)


def _release_column(table: pd.DataFrame, options: Options) -> tuple[str, Days] | None:
    if options.as_of_column is not None:
        column = columns.require_column(table, options.as_of_column)
        return column, _days_in(table[column], options)
    taken = options.date_column and columns.require_column(table, options.date_column)
    versions = columns.columns_named(table, VERSION_NAMES)
    for column in versions + [name for name in table if columns.has_word(name, _REPORT_WORDS)]:
        samples = table[column].head(1000)
        samples = samples[~samples.str.fullmatch(MISSING)].unique()[:5]
        is_plain_name = re.search(
            r"\bdate\b|^(as of|report (day|week))$", columns.plain_name(column)
        )
        if column == taken or not len(samples) or not (is_plain_name or all(map(is_date, samples))):
            continue
        if not (taken or _has_times(table.drop(columns=column))):
            continue
        days = _days_in(table[column], options)
        if np.isnan(days.numbers).mean() < 0.5 and (
            column in versions or _follows(days, _event_days(table.drop(columns=column), options))
        ):
            return column, days
    return None


def _days_in(cells: pd.Series, options: Options) -> Days:
    return scan_days(cells, order=options.date_order, weeks=options.weeks)


def _has_times(table: pd.DataFrame) -> bool:
    cells = table.head(20).to_numpy().ravel() if table.shape[1] < 100 else ()
    is_named = any(columns.has_word(name, ["date"]) for name in table)
    return bool(is_named or any(map(is_date, cells)) or columns.columns_named(table, _EVENT_NAMES))


def _event_days(table: pd.DataFrame, options: Options) -> np.ndarray:
    return dated_rows(table, options)[2].numbers


def _follows(reports: Days, events: np.ndarray) -> bool:
    """Whether reports come after the events, and are not merely the days of the events' weeks."""
    delays = (reports.numbers - events)[~np.isnan(reports.numbers + events)]
    known = np.unique(events[~np.isnan(events)])
    step = 7 if known.size > 1 and not (np.diff(known) % 7).any() else 1
    is_later = delays.size and np.mean(delays > -step) >= 0.9
    return bool(
        is_later and delays.max() - min(delays.min(), 0) >= step and np.median(delays) < 10_000
    )
