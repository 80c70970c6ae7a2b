"""Turning one location's reports into an Epicurve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers import repairs
from abm_sandwich.data.readers.layouts import Reports
from abm_sandwich.data.readers.locations import Location, Populations, whole_population
from abm_sandwich.data.readers.messages import cell_at, counted, listing, place, quoted, source_of
from abm_sandwich.data.readers.numbers import Numbers, not_a_number, scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.schedules import Calendar, Rows, Schedule
from abm_sandwich.errors import InputError


@dataclass(frozen=True)
class _Column:
    cells: pd.Series
    numbers: Numbers

    def at(self, rows: Rows) -> NDArray[np.float64]:
        unreadable = rows[self.numbers.unreadable[rows]]
        if unreadable.size:
            raise InputError(not_a_number(self.cells, unreadable[0]))
        return self.numbers.values[rows]


class CurveBuilder:
    """Parses the reports' numbers once, then makes an Epicurve of any location's rows."""

    def __init__(self, reports: Reports, options: Options) -> None:
        def column(cells: pd.Series, **kind: bool) -> _Column:
            return _Column(cells, scan_numbers(cells, decimal=options.decimal, **kind))

        self._reports, self._options = reports, options
        self._calendar = Calendar(reports.days, reports.day_cells)
        self._counts = None if reports.counts is None else column(reports.counts, counts=True)
        self._sizes = None if reports.population is None else column(reports.population, whole=True)
        self._companions = {n: column(c, counts=True) for n, c in reports.companions.items()}
        self._covariates = {n: column(c) for n, c in reports.covariates.items()}
        series = (self._counts, *self._companions.values(), *self._covariates.values())
        self._series = [column for column in series if column]
        self._notes = reports.notes + tuple(n for c in self._series for n in c.numbers.notes)

    def build(self, location: Location, populations: Populations) -> Epicurve:
        if not location.name:
            cell = cell_at(self._reports.locations, location.rows[0])
            raise InputError(f"{cell} leaves the row without a location. Fill it in.")
        notes = list(self._notes)
        if len(location.spellings) > 1:
            notes.append(f"Took {listing(location.spellings)} for one location.")
        rows = self._calendar.in_order(location.rows)
        if self._options.line_list:
            schedule = self._calendar.whole_schedule(rows)
        else:
            rows = self._without_repeats(rows, notes)
            schedule = self._calendar.own_schedule(rows)

        counts, made = self._observed(self._counts, schedule)
        notes += schedule.describe(made)
        if self._options.cumulative:
            notes.append("Took differences of the running totals, so the first count is missing.")
        elif repairs.looks_cumulative(counts):
            notes.append("The counts never fall. If they are running totals, give --cumulative.")
        companions = {}
        for name, column in self._companions.items():
            companions[name], made = self._observed(column, schedule)
            notes += [f"{name}: {note}" for note in schedule.describe(made)]
        return Epicurve(
            counts,
            start=schedule.start,
            step_days=schedule.step_days,
            location=location.name,
            population=populations.of(location) or self._population(rows, notes),
            companions=companions,
            covariates={n: schedule.spread(c.at(rows)) for n, c in self._covariates.items()},
            notes=tuple(notes),
        )

    def _without_repeats(self, rows: Rows, notes: list[str]) -> Rows:
        days = self._reports.days.numbers[rows]
        repeats = np.flatnonzero(np.diff(days) == 0) + 1
        if not repeats.size:
            return rows
        earlier, later = rows[repeats - 1], rows[repeats]
        for column in self._series:
            agree = np.isclose(column.at(earlier), column.at(later), 0, 0, equal_nan=True)
            self._refuse_conflict(column.cells, earlier[~agree], later[~agree])
        for _, cells in self._reports.unused.items():
            agree = cells.iloc[earlier].to_numpy() == cells.iloc[later].to_numpy()
            self._refuse_conflict(cells, earlier[~agree], later[~agree])
        notes.append(
            f"Left out {counted(repeats.size, 'row')} that repeated another, "
            f"first for {self._calendar.name(days[repeats[0]])}."
        )
        return np.delete(rows, repeats)

    def _refuse_conflict(self, cells: pd.Series, earlier: Rows, later: Rows) -> None:
        if earlier.size:
            day = self._calendar.name(self._reports.days.numbers[earlier[0]])
            one, other = (
                f"{quoted(cells.iloc[row])} on {cells.index.name} {cells.index[row]}"
                for row in (earlier[0], later[0])
            )
            raise InputError(
                f"{source_of(cells)}: {day} has {one} but {other}. Keep one row, or give "
                "--location-column if they are two places, or --line-list if two cases."
            )

    def _observed(
        self, column: _Column | None, schedule: Schedule
    ) -> tuple[NDArray[np.float64], repairs.Repairs]:
        rows = schedule.rows
        values = np.ones(rows.size) if column is None else column.at(rows)
        unreported = self._reports.unreported[rows]
        suppressed = column.numbers.suppressed[rows] if column else np.zeros(rows.size, bool)
        negative = values < 0
        made = {
            "an empty or NA cell, read as missing": np.isnan(values) & ~suppressed & ~unreported,
            "a suppressed count such as <5, read as missing and not as a number": suppressed,
            "a row marked as not reported, read as missing": unreported,
            "a negative count, read as missing": negative,
        }
        made = {what: schedule.total(touched) > 0 for what, touched in made.items()}
        values = np.where(unreported | negative, np.nan, values)
        absent = schedule.total(np.ones(rows.size)) == 0
        if self._options.line_list:
            return schedule.total(values), {"no case listed, read as 0": absent, **made}
        values, made = schedule.spread(values), {"no row, read as missing": absent, **made}
        if self._options.cumulative:
            values, differenced = repairs.new_cases(values)
            made |= differenced
        return values, made

    def _population(self, rows: Rows, notes: list[str]) -> int | None:
        if self._sizes is None:
            return None
        given = rows[~np.isnan(self._sizes.at(rows))]
        if not given.size:
            return None
        sizes, cells = self._sizes.at(given), self._sizes.cells
        size = whole_population(sizes[-1], f"{place(cells, cells.index[given[-1]])}: a population")
        if (sizes != sizes[-1]).any():
            notes.append(f"The population changes from row to row. Took the latest, {size:,}.")
        return size
