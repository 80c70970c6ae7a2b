"""Turn one location's reports into an Epicurve."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, Measure
from abm_sandwich.data.readers import flags, meaning, repairs, strata
from abm_sandwich.data.readers.imports import IMPORTED, imported_cases
from abm_sandwich.data.readers.layouts import LongTable
from abm_sandwich.data.readers.locations import Location, Rows
from abm_sandwich.data.readers.messages import cell_at, counted, listing
from abm_sandwich.data.readers.numbers import scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import scan_populations, whole_population
from abm_sandwich.data.readers.steps import Calendar, Grid, Span
from abm_sandwich.data.readers.streams import Stream
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import UNKNOWN_AGES
from abm_sandwich.model.days import day_number

# Counts that are this often 1 would sometimes be 0. If they never are, and this share of the days
# has no row, then the table lists only the days with cases.
_FEWEST_ONES, _ABSENT_SHARE = 3, 0.1
_BACKLOG = "no report, read as 0 since the next report holds the backlog"


class _Counts:
    """A column of counts, and the rows that each repair touched."""

    def __init__(self, cells: pd.Series, marked: repairs.Repairs, options: Options) -> None:
        unreported = np.logical_or.reduce([np.zeros(len(cells), bool), *marked.values()])
        self.is_percent = bool(cells.str.endswith("%").mean() > 0.25)
        cells = cells.str.rstrip(" %") if self.is_percent else cells
        self.numbers = scan_numbers(cells, decimal=options.decimal, counts=True)
        values, hidden = self.numbers.values, self.numbers.suppressed & ~unreported
        self.values = values
        self.is_hidden, self.hidden = hidden, np.flatnonzero(hidden)
        self.ranges = np.empty((0, 2))
        if hidden.any():
            self.ranges = meaning.suppressed_ranges(cells[hidden], values)
            values[hidden] = np.where(np.isinf(self.ranges[:, 1]), np.nan, self.ranges.mean(axis=1))
        # Among dated reports, a negative one takes back an earlier one.
        takes_back = options.line_list and options.as_of_column is not None
        missing, negative = np.isnan(values), (values < 0) & (not takes_back)
        made = {
            "an empty or NA cell, read as missing": missing & ~hidden & ~unreported,
            "a suppressed count, read as the middle of its range (<5 as 2)": hidden & ~missing,
            "a suppressed count with no upper bound, read as missing": hidden & missing,
            **marked,
            "a negative count, read as missing": negative,
        }
        self.repairs = {what: rows for what, rows in made.items() if rows.any()}
        values[unreported | negative] = np.nan


class CurveBuilder:
    """Parses the reports' numbers once, then makes an Epicurve of any location's rows."""

    def __init__(self, reports: LongTable, stream: Stream, options: Options) -> None:
        table, roles, populations = reports.table, reports.roles, options.population
        self.reports, self.stream, self.options = reports, stream, options
        own = np.where(stream.rows | options.line_list, reports.days.numbers, np.nan)
        self._calendar = Calendar(replace(reports.days, numbers=own), reports.day_cells, options)
        if options.line_list:
            strata.refuse_overlap(reports)
        marked = {}
        if roles.reported:
            is_false = table[roles.reported].str.fullmatch(flags.NO).to_numpy(bool)
            marked["a row marked as not reported, read as missing"] = is_false
        if not options.line_list and options.as_of_column is None:  # else they are nowcast
            late = flags.incomplete_rows(table[roles.unused], reports.days.numbers)
            marked["a row marked as incomplete, read as missing"] = late
        self._counts = _Counts(stream.cells, marked, options)
        self._companions = {
            n: _Counts(table[c], marked, options) for n, c in roles.companions.items()
        }
        self._covariates = {
            name: scan_numbers(table[column], decimal=options.decimal)
            for name, column in roles.covariates.items()
        }
        self._series = [counts.numbers for counts in (self._counts, *self._companions.values())]
        self._series += self._covariates.values()
        self._sizes = scan_populations(table[roles.population]) if roles.population else None
        self.measure: Measure = "count"
        if options.cumulative is not False:
            labels = ["%" * self._counts.is_percent, *stream.labels]
            self.measure = meaning.measure_of(labels, self._counts.values)
        labels = [] if options.wide else stream.labels
        self._notes = [
            *reports.notes,
            *meaning.notes_on_meaning(labels, self.counts, self.measure),
        ]
        for each in (populations, *self._series, self._sizes):
            self._notes += each.notes if each else ()
        self._imported = self._imports(table[roles.imported]) if stream.has_imports else None
        self._omits_zeros = options.line_list or self._lists_only_cases()

    @property
    def counts(self) -> NDArray[np.float64]:
        """Each row's count, NaN where it is missing."""
        return self._counts.values

    def build(self, location: Location, beside: Epicurve | None = None) -> Epicurve:
        """Make one series' curve, with a note on each repair.

        Unknown ages are 0 wherever they have no row and the group `beside` them has a date.
        """
        if not location.name:
            cell = cell_at(self.reports.table[self.reports.roles.places[-1]], location.rows[0])
            raise InputError(f"{cell} leaves the row without a location. Fill it in.")
        notes = list(self._notes)
        if len(location.spellings) > 1:
            notes.append(f"Took {listing(location.spellings)} for one location.")
        rows = self._calendar.in_order(location.rows)
        is_unknown = location.age_group == UNKNOWN_AGES and not self.options.cumulative
        if not self.options.line_list and not is_unknown:
            rows = strata.without_repeats(self.reports, rows, self._series, notes)
        span = self._calendar.whole_span if self._omits_zeros else None
        if is_unknown and not span:
            rows, span = self._within(rows, beside)
        grid = self._calendar.grid(rows, span)

        counts = self._observed(self._counts, rows, grid, notes)
        if self.options.cumulative:
            notes.append("Took differences of the running totals, so the first count is missing.")
        companions = {
            name: self._observed(column, rows, grid, notes, f"{name}: ")
            for name, column in self._companions.items()
        }
        if self._imported is not None:
            imported = self._new_cases(self._imported[rows], grid)[0]
            companions[IMPORTED] = np.minimum(np.nan_to_num(imported).clip(0), counts)
        people = self.options.population
        return Epicurve(
            counts,
            start=self.reports.days.day(grid.first),
            step_days=grid.step_days,
            location=location.name,
            population=None if is_unknown else people.of(location) or self._population(rows, notes),
            companions=companions,
            covariates={n: grid.spread(c.at(rows)) for n, c in self._covariates.items()},
            notes=tuple(notes),
            measure=self.measure,
            suppressed=self._ranges(rows, grid),
            label=people.label_of(location),
            age_group=location.age_group,
            stream=self.stream.name,
        )

    def _imports(self, cells: pd.Series) -> NDArray[np.float64]:
        """Each row's imported cases, which are added to the counts if those leave them out."""
        name = self.stream.name
        imported, are_apart = imported_cases(cells, self.counts, name, self.options)
        self._counts.values[:] += imported * are_apart
        verb = f"added them to {name!r}" if are_apart else "took them for part of the count"
        self._notes.append(f"Read the imported cases from {cells.name!r}, and {verb}.")
        return imported

    def _lists_only_cases(self) -> bool:
        counts, reports = self.counts[self.stream.rows], self.reports
        is_sparse = (counts > 0).all() and (counts == 1).sum() >= _FEWEST_ONES
        if not is_sparse or self.measure != "count" or self.options.cumulative:
            return False
        days = pd.Series(reports.days.numbers[self.stream.rows])
        ages = [reports.table[reports.roles.age]] if reports.roles.age else []
        keys = [each.to_numpy()[self.stream.rows] for each in (reports.locations, *ages)]
        first, last, listed = days.groupby(keys).agg(["min", "max", "nunique"]).to_numpy().T
        gaps = np.diff(np.unique(days.dropna()))
        step = 1 if (gaps % 7).any() else 7
        return step in gaps and listed.sum() <= (1 - _ABSENT_SHARE) * sum((last - first) / step + 1)

    def _within(self, rows: Rows, other: Epicurve | None) -> tuple[Rows, Span]:
        if other is None:
            return rows, self._calendar.whole_span
        first, last = day_number(other.start), day_number(other.end)
        days = self.reports.days.numbers[rows]
        return rows[(days >= first) & (days <= last)], (first, last, other.step_days)

    def _observed(
        self, column: _Counts, rows: Rows, grid: Grid, notes: list[str], prefix: str = ""
    ) -> NDArray[np.float64]:
        """The new cases at each point. Adds a note on each kind of repair."""
        made = {
            what: np.bincount(grid.positions, touched[rows], grid.length) > 0
            for what, touched in column.repairs.items()
        }
        values, repaired = self._new_cases(column.numbers.at(rows), grid)
        if (closed := repaired.get(_BACKLOG)) is not None:
            made = {what: touched & ~closed for what, touched in made.items()}
        made = repaired | made
        for what, touched in made.items():
            if number := np.count_nonzero(touched):
                when = self.reports.days.name(grid.first + grid.step_days * touched.argmax())
                points = counted(int(number), "day" if grid.step_days == 1 else "week")
                notes.append(
                    f"{prefix}{points} ({'the first ' if number > 1 else ''}{when}) had {what}."
                )
        return values

    def _new_cases(
        self, values: NDArray[np.float64], grid: Grid
    ) -> tuple[NDArray[np.float64], repairs.Repairs]:
        if self.options.cumulative:
            return repairs.new_cases(grid.spread(values))
        absent = np.bincount(grid.positions, minlength=grid.length) == 0
        if grid.is_complete:
            sums = np.bincount(grid.positions, values, grid.length).astype(float).clip(0)
            return sums, {"no case listed, read as 0": absent}
        values, closed = grid.spread(values), np.zeros_like(absent)
        if grid.step_days == 1 and self.measure == "count" and np.isnan(values).any():
            closed = repairs.backlogged_days(values)
            values[closed] = 0
        absent &= ~closed
        is_common = absent.sum() > max(_ABSENT_SHARE * grid.length, 7) and not (values == 0).any()
        advice = ". If they had no cases, give --line-list and --count-column" * bool(is_common)
        return values, {f"no row, read as missing{advice}": absent, _BACKLOG: closed}

    def _ranges(self, rows: Rows, grid: Grid) -> dict[int, tuple[float, float]]:
        counts = self._counts
        if not counts.hidden.size or self.options.cumulative or self.options.line_list:
            return {}
        is_hidden = counts.is_hidden[rows]
        ranges = counts.ranges[np.searchsorted(counts.hidden, rows[is_hidden])].tolist()
        return dict(zip(grid.positions[is_hidden].tolist(), map(tuple, ranges), strict=True))

    def _population(self, rows: Rows, notes: list[str]) -> int | None:
        if self._sizes is None:
            return None
        sizes = self._sizes.at(rows)
        known = sizes[~np.isnan(sizes)]
        if not known.size:
            return None
        if (known != known[-1]).any():
            notes.append(
                f"The population changes from row to row. Took the latest, {known[-1]:,.0f}."
            )
        return whole_population(known[-1], f"The population in column {self._sizes.cells.name!r}")
