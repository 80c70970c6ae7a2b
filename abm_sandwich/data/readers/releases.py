"""Read a table that says on which day each count was published, or each case reported."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers import columns, strata
from abm_sandwich.data.readers.ages import with_totals
from abm_sandwich.data.readers.dates import are_weeks, is_date, scan_days
from abm_sandwich.data.readers.layouts import LongTable, row_days
from abm_sandwich.data.readers.locations import Location, Rows
from abm_sandwich.data.readers.messages import counted, source_of
from abm_sandwich.data.readers.numbers import MISSING, matches
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.roles import time_columns
from abm_sandwich.data.readers.steps import refuse_stray, row_of_each_day
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.data.vintages import Floats, ReportLog
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import day_number

# These date a version of a count.
VERSION_NAMES = columns.names(
    "as of, as of date, data as of, vintage, vintage date, issue, issue date, version, release, "
    "release date, snapshot, snapshot date, publication date, date of publication, datenstand"
)
# A column with one of these words may also date new reports, or be the table's only dates.
_REPORT_WORDS = columns.words("report reported reporting notification notified meldedatum")
# A date's last number ÷ its largest: above the first they are versions, below the second additions.
_VERSIONS, _ADDITIONS = 0.9, 0.7
_FEWEST_DATES = 10  # that can show, against the name of their column, that rows are additions


@dataclass(frozen=True)
class Releases:
    """Holds the day number on which each row was known, and the `last` as of which all are read.

    The `options` name the column, and end a line list where its zeros end.
    """

    days: NDArray[np.int64]
    last: int
    options: Options


def split_releases(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Releases | None]:
    """Keep the rows that were known by `options.as_of`, and split off their days of release."""
    if (column := release_column(table, options)) is None:
        if options.as_of is not None:
            raise InputError(
                f"{source_of(table)} has no column such as 'as_of' or 'report_date', so it cannot "
                "be read as it stood. Name one with --as-of-column, or cut the dates with --until."
            )
        return table, None
    cells, table = table[column], table.drop(columns=column)
    days = scan_days(cells, order=options.date_order, weeks=options.weeks)
    numbers = days.numbers
    if (is_unknown := np.isnan(numbers)).any():
        days.at(np.flatnonzero(~(matches(cells, MISSING) & options.line_list)))
        onsets = row_days(table, options).numbers
        delay = np.nanmedian(numbers - onsets).round()
        numbers[is_unknown] = np.fmin(onsets + delay, np.nanmax(numbers))[is_unknown]
        table.attrs["notes"] += (
            f"{counted(int(is_unknown.sum()), 'row')} had no {column!r}, and got the median delay "
            f"of {counted(int(delay), 'day')}.",
        )
    last = int(numbers.max())
    if options.line_list:  # a mistyped year would add months of zeros
        refuse_stray(days, row_of_each_day(numbers))
    if options.line_list and options.until is not None:
        last = max(last, days.number_of(options.until, "--until"))
    if (as_of := options.as_of) is not None:
        last = min(last, days.number_of(as_of, "--as-of"))
        if not (is_known := numbers <= last).any():
            raise InputError(
                f"{source_of(table)} had nothing reported by {as_of}. Its first {column!r} is "
                f"{cells.iloc[numbers.argmin()]}."
            )
        table, numbers = table[is_known], numbers[is_known]
    options = replace(options, as_of_column=column)
    if options.line_list and (options.until is None or as_of is not None):
        onsets, end = row_days(table, options).numbers, last
        # Weeks that are reported as they go on end with the week in progress.
        if are_weeks(onsets, fewest=1) and ((onsets > numbers) & (onsets < numbers + 7)).any():
            end += int(np.nanmax(onsets) - last) % 7
        end = end if options.until is None else min(end, day_number(options.until))
        options = replace(options, until=days.day(end))
    return table, Releases(numbers.astype(np.int64), last, options)


def release_column(table: pd.DataFrame, options: Options) -> str | None:
    """Return the column that dates versions or reports, if the others date the rows too."""
    if options.as_of_column is not None:
        return columns.require_column(table, options.as_of_column)
    versions = columns.columns_named(table, VERSION_NAMES)
    for name in versions + [name for name in table if columns.has_word(name, _REPORT_WORDS)]:
        cells, rest = table[name], table.drop(columns=name)
        says_day = re.search(r"\bdate\b|^(as of|report (day|week))$", columns.plain_name(name))
        samples = cells[~matches(cells, MISSING)].unique()[:5]
        if not (len(samples) and (says_day or all(map(is_date, samples)))):
            continue
        try:
            time_columns(rest, options)
        except InputError:  # the table's only dates, or one of several that the user must name
            continue
        days = scan_days(cells, order=options.date_order, weeks=options.weeks).numbers
        is_release = name in versions or _follows(days, row_days(rest, options).numbers)
        if is_release and np.isnan(days).mean() < 0.5:
            return name
    return None


def _follows(reports: Floats, events: Floats) -> bool:
    """Whether reports come after the events, and are not merely the days of the events' weeks."""
    delays = (reports - events)[~np.isnan(reports + events)]
    step = 7 if are_weeks(events, fewest=2) else 1
    if not delays.size or np.mean(delays > -step) < 0.9:
        return False
    return bool(delays.max() - min(delays.min(), 0) >= step and np.median(delays) < 10_000)


class Versions:
    """Sorts the rows of some `locations` by their location, their date and their release.

    `values` holds the count of every row of the `reports`.
    """

    def __init__(
        self, reports: LongTable, locations: Sequence[Location], releases: Releases, values: Floats
    ) -> None:
        self._reports, self._locations, self._last = reports, locations, releases.last
        self._column, self._is_line_list = releases.options.as_of_column, releases.options.line_list
        rows = np.concatenate([location.rows for location in locations])
        places = np.repeat(np.arange(len(locations)), [len(each.rows) for each in locations])
        days, released = reports.days.numbers[rows], releases.days[reports.kept][rows]
        order = np.lexsort((released, days, places))
        self._rows, self._places, self._days, self._released = (
            each[order] for each in (rows, places, days, released)
        )
        self._values = values[self._rows]
        is_first = np.r_[True, (np.diff(self._places) != 0) | (np.diff(self._days) != 0)]
        self._firsts, self._cells = np.flatnonzero(is_first), np.cumsum(is_first) - 1

    def are_additions(self) -> bool:
        """Tell whether a date's rows add up, as opposed to each replacing the one before."""
        # Rows of one release that share a date may be strata.
        repeats = np.flatnonzero((np.diff(self._cells) == 0) & (np.diff(self._released) == 0))
        strata.refuse_differences(self._reports, self._rows[repeats], self._rows[repeats + 1])
        lasts = np.r_[self._firsts[1:], self._rows.size] - 1
        highest = np.fmax.reduceat(self._values, self._firsts)
        has_several = (lasts > self._firsts) & (highest > 0)
        last, highest = self._values[lasts][has_several], highest[has_several]
        kept = np.nansum(last) / highest.sum() if highest.size else 1
        if columns.is_named(str(self._column), VERSION_NAMES):
            if highest.size < _FEWEST_DATES or np.mean(last < _ADDITIONS * highest) <= 0.75:
                return False
            remedy = "If they are versions, keep only the newest."
        elif not _ADDITIONS < kept < _VERSIONS:
            return bool(kept <= _ADDITIONS)
        else:
            remedy = f"If not, rename {self._column!r} 'as_of', or give a triangle --cumulative."
        raise InputError(
            f"{source_of(self._reports.table)}: a date's rows may be new reports to add up, or "
            f"versions of its count. To add them up, give --line-list and --count-column. {remedy}"
        )

    def note(self) -> str:
        """Say what the column of releases was taken for."""
        column, day = self._column, self._reports.days.day(self._released.max())
        if self._is_line_list:
            return f"Took {column!r} for the day on which each row's cases were reported."
        return f"Took {column!r} for each count's version, and read them as of {day}."

    def standing(self, day: float = np.inf) -> list[Location]:
        """Return the locations with only each date's latest rows up to `day`."""
        known = np.where(self._released <= day, self._released, -np.inf)
        latest = np.maximum.reduceat(known, self._firsts)[self._cells]
        stands = self._released == latest
        ends = np.cumsum(np.bincount(self._places[stands], minlength=len(self._locations)))
        parts: list[Rows] = np.split(self._rows[stands], ends[:-1])
        pairs = zip(self._locations, parts, strict=True)
        return [replace(location, rows=rows) for location, rows in pairs if rows.size]

    def snapshots(
        self, newest: list[Epicurve], build: Callable[[list[Location]], list[Epicurve]]
    ) -> Snapshots:
        """Gather every release. `build` makes the curves of some rows, as it made the `newest`."""
        row_of = {curve.key[:2]: row for row, curve in enumerate(newest)}
        keys = [(each.name, each.age_group) for each in self._locations]
        rows = np.array([row_of.get(key, -1) for key in keys])[self._places]
        values, is_line_list = self._values, self._is_line_list
        if is_line_list:
            values = pd.Series(values).groupby(self._cells).cumsum().to_numpy().clip(0)
        held = (rows >= 0) & ~np.isnan(self._days)
        reports = (each[held] for each in (rows, self._days, self._released, values))
        until = self._last if is_line_list else None
        log = ReportLog(newest, *reports, complete_until=until)
        snapshots = Snapshots(log, range(log.released.size))
        days = log.released.tolist()
        if is_line_list and self._reports.roles.age:  # the totals have no reports of their own
            versions = [with_totals(curves, {}) for curves in snapshots]
        elif is_line_list or _are_as_logged(newest, snapshots[-1]):
            return snapshots
        else:  # running totals, covariates and repaired counts need each release read for itself
            versions = [build(self.standing(day)) for day in days]
        return Snapshots.of(filter(None, versions), list(compress(days, versions)))


def _are_as_logged(curves: list[Epicurve], logged: list[Epicurve]) -> bool:
    counts = {curve.key: curve.counts for curve in logged}
    return all(
        not (curve.covariates or curve.companions or curve.suppressed)
        and np.array_equal(curve.counts, counts.get(curve.key, ()), equal_nan=True)
        for curve in curves
        if curve.key in counts or curve.counts.any()
    )
