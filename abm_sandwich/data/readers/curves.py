"""Turn one location's reports into an Epicurve."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, Measure
from abm_sandwich.data.readers import meaning, repairs, strata
from abm_sandwich.data.readers.layouts import Reports
from abm_sandwich.data.readers.locations import Location, Rows
from abm_sandwich.data.readers.messages import cell_at, counted, listing
from abm_sandwich.data.readers.numbers import scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import scan_populations, whole_population
from abm_sandwich.data.readers.roles import unreported_rows
from abm_sandwich.data.readers.steps import Calendar, Grid
from abm_sandwich.errors import InputError


class _Counts:
    """A column of counts, and the rows that each repair touched."""

    def __init__(self, cells: pd.Series, unreported: NDArray[np.bool_], options: Options) -> None:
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
            "a row marked as not reported, read as missing": unreported,
            "a negative count, read as missing": negative,
        }
        self.repairs = {what: rows for what, rows in made.items() if rows.any()}
        values[unreported | negative] = np.nan


class CurveBuilder:
    """Parses the reports' numbers once, then makes an Epicurve of any location's rows."""

    def __init__(self, reports: Reports, options: Options) -> None:
        table, roles, populations = reports.table, reports.roles, options.population
        self.reports, self._options, self._populations = reports, options, populations
        self._calendar = Calendar(reports.days, reports.day_cells, options)
        if options.line_list:
            strata.refuse_overlap(reports)
        skipped = unreported_rows(table, roles)
        cells = pd.Series("1", table.index) if reports.counts is None else reports.counts
        self._counts = _Counts(cells, skipped, options)
        self._companions = {
            n: _Counts(table[c], skipped, options) for n, c in roles.companions.items()
        }
        self._covariates = {
            name: scan_numbers(table[column], decimal=options.decimal)
            for name, column in roles.covariates.items()
        }
        self._series = [counts.numbers for counts in (self._counts, *self._companions.values())]
        self._series += self._covariates.values()
        self._sizes = scan_populations(table[roles.population]) if roles.population else None
        self._measure: Measure = "count"
        if options.cumulative is not False:
            labels = ["%" * self._counts.is_percent, *roles.labels]
            self._measure = meaning.measure_of(labels, self._counts.values)
        labels = [] if options.wide else roles.labels
        self._notes = [
            *reports.notes,
            *meaning.notes_on_meaning(labels, self.counts, self._measure),
        ]
        for each in (populations, *self._series, self._sizes):
            self._notes += each.notes if each else ()

    @property
    def counts(self) -> NDArray[np.float64]:
        """Each row's count, NaN where it is missing."""
        return self._counts.values

    def build(self, location: Location) -> Epicurve:
        """Make the curve of one location, with a note on each repair."""
        if not location.name:
            cell = cell_at(self.reports.table[self.reports.roles.places[-1]], location.rows[0])
            raise InputError(f"{cell} leaves the row without a location. Fill it in.")
        notes = list(self._notes)
        if len(location.spellings) > 1:
            notes.append(f"Took {listing(location.spellings)} for one location.")
        rows = self._calendar.in_order(location.rows)
        if not self._options.line_list:
            rows = strata.without_repeats(self.reports, rows, self._series, self._calendar, notes)
        grid = self._calendar.grid(rows)

        counts = self._observed(self._counts, rows, grid, notes)
        if self._options.cumulative:
            notes.append("Took differences of the running totals, so the first count is missing.")
        companions = {
            name: self._observed(column, rows, grid, notes, f"{name}: ")
            for name, column in self._companions.items()
        }
        return Epicurve(
            counts,
            start=self._calendar.day(grid.first),
            step_days=grid.step_days,
            location=location.name,
            population=self._populations.of(location) or self._population(rows, notes),
            companions=companions,
            covariates={n: grid.spread(c.at(rows)) for n, c in self._covariates.items()},
            notes=tuple(notes),
            measure=self._measure,
            suppressed=self._ranges(rows, grid),
            label=self._populations.label_of(location),
        )

    def _observed(
        self, column: _Counts, rows: Rows, grid: Grid, notes: list[str], prefix: str = ""
    ) -> NDArray[np.float64]:
        """The new cases at each point. Adds a note on each kind of repair."""
        made = {
            what: np.bincount(grid.positions, touched[rows], grid.length) > 0
            for what, touched in column.repairs.items()
        }
        absent = np.bincount(grid.positions, minlength=grid.length) == 0
        values = column.numbers.at(rows)
        if self._options.line_list:
            values = np.bincount(grid.positions, values, grid.length).astype(float).clip(0)
            made = {"no case listed, read as 0": absent, **made}
        elif self._options.cumulative:
            values, differenced = repairs.new_cases(grid.spread(values))
            made |= differenced
        else:
            values = grid.spread(values)
            made = {"no row, read as missing": absent, **made}
            if grid.step_days == 1 and self._measure == "count" and np.isnan(values).any():
                closed = repairs.backlogged_days(values)
                values[closed] = 0
                made = {what: touched & ~closed for what, touched in made.items()}
                made["no report, read as 0 since the next report holds the backlog"] = closed
        for what, touched in made.items():
            if number := np.count_nonzero(touched):
                when = self._calendar.name(grid.first + grid.step_days * touched.argmax())
                points = counted(int(number), "day" if grid.step_days == 1 else "week")
                notes.append(
                    f"{prefix}{points} ({'the first ' if number > 1 else ''}{when}) had {what}."
                )
        return values

    def _ranges(self, rows: Rows, grid: Grid) -> dict[int, tuple[float, float]]:
        counts = self._counts
        if not counts.hidden.size or self._options.cumulative or self._options.line_list:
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
