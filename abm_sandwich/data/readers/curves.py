"""Turning one location's reports into an Epicurve."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, Measure
from abm_sandwich.data.readers import meaning, repairs, strata
from abm_sandwich.data.readers.columns import has_word
from abm_sandwich.data.readers.layouts import Reports
from abm_sandwich.data.readers.locations import Location, Rows
from abm_sandwich.data.readers.messages import cell_at, counted, listing
from abm_sandwich.data.readers.numbers import MISSING, Numbers, not_a_number, scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import Populations, scan_populations, whole_population
from abm_sandwich.data.readers.roles import NO, YES
from abm_sandwich.data.readers.steps import Calendar, Grid
from abm_sandwich.errors import InputError

_LABEL_WORDS = ["measure", "metric", "indicator", "unit", "units", "target", "signal", "variable"]


class _Column:
    """A column's cells and their numbers."""

    def __init__(self, cells: pd.Series, numbers: Numbers) -> None:
        self.cells, self.numbers, self.values = cells, numbers, numbers.values
        self._has_unreadable = numbers.unreadable.any()

    def at(self, rows: Rows) -> NDArray[np.float64]:
        if self._has_unreadable and (bad := rows[self.numbers.unreadable[rows]]).size:
            raise InputError(not_a_number(self.cells, bad[0]))
        return self.values[rows]


class _Counts(_Column):
    """A column of counts, and the rows that each repair touched."""

    def __init__(self, cells: pd.Series, unreported: NDArray[np.bool_], options: Options) -> None:
        self.is_percent = bool(cells.str.endswith("%").mean() > 0.25)
        cells = cells.str.rstrip(" %") if self.is_percent else cells
        super().__init__(cells, scan_numbers(cells, decimal=options.decimal, counts=True))
        values, hidden = self.values, self.numbers.suppressed & ~unreported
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

    def __init__(self, reports: Reports, options: Options, populations: Populations) -> None:
        table, roles = reports.table, reports.roles
        self.reports, self._options, self._populations = reports, options, populations
        self._calendar = Calendar(reports.days, reports.day_cells, options)
        if options.line_list:
            strata.refuse_overlap(reports)
        skipped = (
            _unreported(table[roles.reported]) if roles.reported else np.zeros(len(table), bool)
        )
        cells = pd.Series("1", table.index) if reports.counts is None else reports.counts
        self._counts = _Counts(cells, skipped, options)
        self._companions = {
            n: _Counts(table[c], skipped, options) for n, c in roles.companions.items()
        }
        self._covariates = {
            name: _Column(table[column], scan_numbers(table[column], decimal=options.decimal))
            for name, column in roles.covariates.items()
        }
        self._series = [self._counts, *self._companions.values(), *self._covariates.values()]
        sizes = table[roles.population] if roles.population else None
        self._sizes = None if sizes is None else _Column(sizes, scan_populations(sizes))
        self._measure = self._find_measure()
        self._notes = [*reports.notes, *populations.notes]
        self._notes += [n for c in (*self._series, self._sizes) if c for n in c.numbers.notes]
        if self._measure != "count":
            self._notes.append(f"Read the numbers as a {self._measure}, not as counts of people.")

    @property
    def counts(self) -> NDArray[np.float64]:
        """Each row's count, NaN where it is missing."""
        return self._counts.values

    def build(self, location: Location) -> Epicurve:
        if not location.name:
            cell = cell_at(self.reports.table[self.reports.roles.places[-1]], location.rows[0])
            raise InputError(f"{cell} leaves the row without a location. Fill it in.")
        notes = list(self._notes)
        if len(location.spellings) > 1:
            notes.append(f"Took {listing(location.spellings)} for one location.")
        rows = self._calendar.in_order(location.rows)
        if not self._options.line_list:
            rows = self._without_repeats(rows, notes)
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
        )

    def _find_measure(self) -> Measure:
        """By the count's name, its unit, and any column that says what all the rows measure."""
        if self._options.cumulative is False or self.reports.counts is None:
            return "count"
        table, name = self.reports.table, self._counts.cells.name
        labels = ["%" * self._counts.is_percent, table.attrs.get("units", {}).get(name, "")]
        labels += self.reports.roles.counts[:1]
        for column in self.reports.roles.unused:
            is_label = has_word(column, _LABEL_WORDS) or column in self._options.where
            if is_label and table[column].nunique() == 1:
                labels.append(table[column].iloc[0])
        return meaning.measure_of(labels, self._counts.values)

    def _without_repeats(self, rows: Rows, notes: list[str]) -> Rows:
        days = self.reports.days.numbers[rows]
        repeats = np.flatnonzero(days[1:] == days[:-1]) + 1
        if not repeats.size:
            return rows
        earlier, later = rows[repeats - 1], rows[repeats]
        strata.refuse_differences(self.reports, earlier, later)
        pairs = [(c.cells, c.at(earlier), c.at(later)) for c in self._series]
        for _, cells in self.reports.table[self.reports.roles.unused].items():
            pairs.append((cells, cells.iloc[earlier].to_numpy(), cells.iloc[later].to_numpy()))
        for cells, one, other in pairs:
            for n in np.flatnonzero((one != other) & (pd.notna(one) | pd.notna(other)))[:1]:
                day, count = self._calendar.name(days[repeats[n]]), self._counts.cells.name
                raise strata.conflict(cells, (earlier[n], later[n]), day, str(count))
        notes.append(
            f"Left out {counted(repeats.size, 'row')} that repeated another, "
            f"first for {self._calendar.name(days[repeats[0]])}."
        )
        return np.delete(rows, repeats)

    def _observed(
        self, column: _Counts, rows: Rows, grid: Grid, notes: list[str], prefix: str = ""
    ) -> NDArray[np.float64]:
        """The new cases at each point. Adds a note on each kind of repair."""
        made = {
            what: np.bincount(grid.positions, touched[rows], grid.length) > 0
            for what, touched in column.repairs.items()
        }
        absent = np.bincount(grid.positions, minlength=grid.length) == 0
        if self._options.line_list:
            values = np.bincount(grid.positions, column.at(rows), grid.length).astype(float).clip(0)
            made = {"no case listed, read as 0": absent, **made}
        elif self._options.cumulative:
            values, differenced = repairs.new_cases(grid.spread(column.at(rows)))
            made |= differenced
        else:
            values = grid.spread(column.at(rows))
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


def _unreported(cells: pd.Series) -> NDArray[np.bool_]:
    is_clear = cells.str.fullmatch(f"(?:{YES}|{NO}|{MISSING})").to_numpy(bool)
    if not is_clear.all():
        raise InputError(f"{cell_at(cells, int(is_clear.argmin()))} is neither true nor false.")
    return cells.str.fullmatch(NO).to_numpy(bool)
