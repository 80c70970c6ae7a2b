"""Read a table that has several versions of each count, or each case's day of report."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers import strata
from abm_sandwich.data.readers.ages import with_totals
from abm_sandwich.data.readers.layouts import LongTable
from abm_sandwich.data.readers.locations import Location, Rows
from abm_sandwich.data.readers.messages import source_of
from abm_sandwich.data.readers.releases import Releases
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.data.vintages import Floats, ReportLog, numbered_day
from abm_sandwich.errors import InputError

# A date's last number ÷ its largest: above the first they are versions, below the second additions.
_VERSIONS, _ADDITIONS = 0.9, 0.7
_FEWEST_DATES = 10  # that can show, against the name of their column, that rows are additions


class Versions:
    """Sorts the rows of some `locations` by their location, their date and their release.

    `values` holds the count of every row of the `reports`.
    """

    def __init__(
        self, reports: LongTable, locations: Sequence[Location], releases: Releases, values: Floats
    ) -> None:
        self._reports, self._locations, self._releases = reports, locations, releases
        rows = np.concatenate([location.rows for location in locations])
        places = np.repeat(np.arange(len(locations)), [len(each.rows) for each in locations])
        days, released = reports.days.numbers[rows], releases.days[reports.positions[rows]]
        order = np.lexsort((released, days, places))
        self._rows, self._places, self._days, self._released = (
            each[order] for each in (rows, places, days, released)
        )
        self._values = values[self._rows]
        is_first = np.r_[True, (np.diff(self._places) != 0) | (np.diff(self._days) != 0)]
        self._firsts, self._cells = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self._repeats = np.flatnonzero(~is_first[1:] & (np.diff(self._released) == 0)) + 1

    def are_additions(self) -> bool:
        """Tell whether a date's rows add up, as opposed to each replacing the one before."""
        if self._repeats.size:  # rows of one release that share a date may be strata
            earlier, later = self._rows[self._repeats - 1], self._rows[self._repeats]
            strata.refuse_differences(self._reports, earlier, later)
        lasts = np.r_[self._firsts[1:], self._rows.size] - 1
        highest = np.fmax.reduceat(self._values, self._firsts)
        has_several = (lasts > self._firsts) & (highest > 0)
        last, highest = self._values[lasts][has_several], highest[has_several]
        kept = np.nansum(last) / highest.sum() if highest.size else 1
        column = self._releases.column
        if self._releases.dates_versions:
            if highest.size < _FEWEST_DATES or np.mean(last < _ADDITIONS * highest) <= 0.75:
                return False
            remedy = "If they are versions, keep only the newest."
        elif not _ADDITIONS < kept < _VERSIONS:
            return bool(kept <= _ADDITIONS)
        else:
            remedy = f"If not, rename {column!r} to 'as_of', or for a triangle give --cumulative."
        raise InputError(
            f"{source_of(self._reports.table)}: a date's rows may be new reports to add up, or "
            f"versions of its count. To add them up, give --line-list and --count-column. {remedy}"
        )

    def note(self, is_line_list: bool) -> str:
        """Say what the column of releases was taken for."""
        column, day = (
            self._releases.column,
            numbered_day(self._released.max(), self._releases.is_dated),
        )
        if is_line_list:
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
        self,
        newest: list[Epicurve],
        is_line_list: bool,
        build: Callable[[list[Location]], list[Epicurve]],
    ) -> Snapshots:
        """Gather every release. `build` makes the curves of some rows, as it made the `newest`."""
        row_of = {curve.key[:2]: row for row, curve in enumerate(newest)}
        keys = [(each.name, each.age_group) for each in self._locations]
        rows = np.array([row_of.get(key, -1) for key in keys])[self._places]
        values = self._values
        if is_line_list:
            values = pd.Series(values).groupby(self._cells).cumsum().to_numpy().clip(0)
        held = (rows >= 0) & ~np.isnan(self._days)
        reports = (each[held] for each in (rows, self._days, self._released, values))
        until = self._releases.last if is_line_list else None
        log = ReportLog(newest, *reports, complete_until=until)
        snapshots = Snapshots(log, range(log.released.size))
        if is_line_list and self._reports.roles.age:  # the totals have no reports of their own
            totalled = (with_totals(curves, {}) for curves in snapshots if curves)
            return Snapshots.of(
                totalled, [d for d, c in zip(log.released.tolist(), snapshots, strict=True) if c]
            )
        if is_line_list or _are_as_logged(newest, snapshots[-1]):
            return snapshots
        # Running totals, covariates and repaired counts need each release read for itself.
        versions = {int(day): build(self.standing(day)) for day in log.released}
        days = [day for day, curves in versions.items() if curves]
        return Snapshots.of([versions[day] for day in days], days)


def _are_as_logged(curves: list[Epicurve], logged: list[Epicurve]) -> bool:
    counts = {curve.key: curve.counts for curve in logged}
    return all(
        not (curve.covariates or curve.companions or curve.suppressed)
        and np.array_equal(curve.counts, counts.get(curve.key, ()), equal_nan=True)
        for curve in curves
        if curve.key in counts or curve.counts.any()
    )
