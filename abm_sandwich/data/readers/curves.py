"""Turn one location's reports into an Epicurve."""

from dataclasses import replace

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import IMPORTED, Epicurve, Measure
from abm_sandwich.data.readers import flags, meaning, strata
from abm_sandwich.data.readers.cumulative import Repairs, new_cases
from abm_sandwich.data.readers.layouts import LongTable
from abm_sandwich.data.readers.locations import Location, Rows
from abm_sandwich.data.readers.messages import cell_at, counted, listing
from abm_sandwich.data.readers.numbers import matches, scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import scan_populations, whole_population
from abm_sandwich.data.readers.steps import Calendar, Grid, backlogged_days
from abm_sandwich.data.readers.streams import Stream
from abm_sandwich.data.vintages import Floats
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import UNKNOWN_AGES
from abm_sandwich.model.days import day_number

# Counts that are this often 1 would sometimes be 0. If they never are, and this share of the days
# has no row, then the table lists only the days with cases.
_FEWEST_ONES, _ABSENT_SHARE = 3, 0.1
_BACKLOG = "no report, read as 0 since the next report holds the backlog"


class _Counts:
    """A column of counts, and the rows that each repair touched."""

    def __init__(self, cells: pd.Series, marked: Repairs, options: Options) -> None:
        unreported = np.logical_or.reduce([np.zeros(len(cells), bool), *marked.values()])
        self.is_percent = bool(4 * matches(cells, ".*%").sum() > (cells != "").sum())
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
        table, roles, others = reports.table, reports.roles, reports.roles.companions
        self.reports, self.stream, self.options = reports, stream, options
        own = np.where(stream.rows | options.line_list, reports.days.numbers, np.nan)
        if options.line_list:
            strata.refuse_overlap(reports)
        marked = {}
        if roles.reported:
            is_false = matches(table[roles.reported], flags.NO)
            marked["a row marked as not reported, read as missing"] = is_false
        if not options.line_list and options.as_of_column is None:  # else they are nowcast
            late = flags.incomplete_rows(table[roles.unused], own, reports.locations)
            marked["a row marked as incomplete, read as missing"] = late
        self._counts = _Counts(stream.cells, marked, options)
        self.counts = self._counts.values  # of each row, and NaN where it is missing
        self._companions = {n: _Counts(table[c], marked, options) for n, c in others.items()}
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
            self.measure = meaning.measure_of(labels, self.counts)
        if self.measure == "count" and stream.is_level:
            self.measure = "level"
        are_samples = self.measure == "concentration"
        self._calendar = Calendar(replace(reports.days, numbers=own), options, are_samples)
        labels = [] if options.wide else stream.labels
        self._notes = [*reports.notes, *meaning.notes_on_meaning(labels, self.counts, self.measure)]
        for each in (options.population, *self._series, self._sizes):
            self._notes += each.notes if each else ()
        self._is_dated_by_report = meaning.dates_reports(str(reports.days.cells.name))
        self._imported = self._imports(table[roles.imported]) if stream.has_imports else None
        self._omits_zeros = options.line_list or self._lists_only_cases()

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
        elif not self.options.line_list:  # rows of `NA` and `other` add up, but copies do not
            rows = rows[~self.reports.table.iloc[rows].duplicated().to_numpy()]
        span = self._calendar.whole_span if self._omits_zeros else None
        if is_unknown and not span:
            own = beside and (day_number(beside.start), day_number(beside.end), beside.step_days)
            span = own or self._calendar.whole_span
            days = self.reports.days.numbers[rows]
            rows = rows[(days >= span[0]) & (days <= span[1])]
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
        return Epicurve(
            counts,
            start=self.reports.days.day(grid.first),
            step_days=grid.step_days,
            location=location.name,
            population=None if is_unknown else self._population(location, rows, notes),
            companions=companions,
            covariates={n: grid.spread(c.at(rows)) for n, c in self._covariates.items()},
            notes=tuple(notes),
            measure=self.measure,
            suppressed=self._ranges(rows, grid),
            label=self.options.population.label_of(location),
            age_group=location.age_group,
            stream=self.stream.name,
            is_dated_by_report=self._is_dated_by_report,
        )

    def _imports(self, cells: pd.Series) -> Floats:
        """Each row's imported cases, which are added to the counts if those leave them out."""
        name = self.stream.name
        imported, are_apart = flags.imported_cases(cells, self.counts, name, self.options)
        self.counts += imported * are_apart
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
        is_irregular = step in gaps or np.unique(gaps).size > 3
        return is_irregular and listed.sum() <= (1 - _ABSENT_SHARE) * sum((last - first) / step + 1)

    def _observed(
        self, column: _Counts, rows: Rows, grid: Grid, notes: list[str], prefix: str = ""
    ) -> Floats:
        """The new cases at each point. Adds a note on each kind of repair."""
        made = {
            what: np.bincount(grid.positions, touched[rows], grid.length) > 0
            for what, touched in column.repairs.items()
        }
        values, repaired = self._new_cases(column.numbers.at(rows), grid)
        if (closed := repaired.get(_BACKLOG)) is not None:
            made = {what: touched & ~closed for what, touched in made.items()}
        for what, touched in (repaired | made).items():
            if number := int(np.count_nonzero(touched)):
                when = self.reports.days.name(grid.first + grid.step_days * touched.argmax())
                points = counted(number, "day" if grid.step_days == 1 else "week")
                notes.append(f"{prefix}{points} ({'the first ' * (number > 1)}{when}) had {what}.")
        return values

    def _new_cases(self, values: Floats, grid: Grid) -> tuple[Floats, Repairs]:
        if self.options.cumulative:
            return new_cases(grid.spread(values))
        absent = np.bincount(grid.positions, minlength=grid.length) == 0
        if grid.is_complete:
            sums = np.bincount(grid.positions, values, grid.length).astype(float).clip(0)
            return sums, {"no case listed, read as 0": absent}
        values, closed = grid.spread(values), np.zeros_like(absent)
        if grid.step_days == 1 and self.measure == "count" and np.isnan(values).any():
            closed = backlogged_days(values)
            values[closed] = 0
        absent &= ~closed
        is_common = absent.sum() > max(_ABSENT_SHARE * grid.length, 7) and not (values == 0).any()
        is_common = is_common and self.measure == "count"
        advice = ". If they had no cases, give --line-list and --count-column" * bool(is_common)
        return values, {f"no row, read as missing{advice}": absent, _BACKLOG: closed}

    def _ranges(self, rows: Rows, grid: Grid) -> dict[int, tuple[float, float]]:
        counts = self._counts
        if not counts.hidden.size or self.options.cumulative or self.options.line_list:
            return {}
        is_hidden = counts.is_hidden[rows]
        ranges = counts.ranges[np.searchsorted(counts.hidden, rows[is_hidden])].tolist()
        return dict(zip(grid.positions[is_hidden].tolist(), map(tuple, ranges), strict=True))

    def _population(self, location: Location, rows: Rows, notes: list[str]) -> int | None:
        """The population that the user gave, or else the latest in the rows."""
        if (given := self.options.population.of(location)) or self._sizes is None:
            return given
        sizes = self._sizes.at(rows)
        if not (known := sizes[~np.isnan(sizes)]).size:
            return None
        if (known != known[-1]).any():
            notes.append(f"The population changes. Took the latest, {known[-1]:,.0f}.")
        return whole_population(known[-1], f"The population in column {self._sizes.cells.name!r}")
