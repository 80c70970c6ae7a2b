"""The grid of days or weeks on which a location's rows fall."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.dates import Days, not_a_day
from abm_sandwich.data.readers.limits import MAX_SPAN_YEARS
from abm_sandwich.data.readers.messages import cell_at, counted
from abm_sandwich.data.readers.repairs import Repairs
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, day_number

Rows = NDArray[np.intp]

_STRAY_GAP_DAYS = 300
_MOST_STRAY_ROWS = 3
_GAPS_THAT_SHOW_A_STEP = 3


def _day(number: float, is_dated: bool) -> Day:
    return np.datetime64(int(number), "D").item() if is_dated else int(number)


def _named(day: Day) -> str:
    return f"day {day}" if isinstance(day, int) else str(day)


@dataclass(frozen=True)
class Schedule:
    """A grid of `length` points, and the position on it of each of a location's rows."""

    start: Day
    step_days: int
    length: int
    rows: Rows
    positions: Rows

    def spread(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The rows' values at their points, and NaN at the others."""
        spread = np.full(self.length, np.nan)
        spread[self.positions] = values
        return spread

    def total(self, values: np.ndarray) -> NDArray[np.float64]:
        """The sum of the rows' values at each point."""
        return np.bincount(self.positions, values, self.length).astype(np.float64)

    def describe(self, repairs: Repairs) -> list[str]:
        notes = []
        for what, touched in repairs.items():
            if number := int(touched.sum()):
                first = day_number(self.start) + self.step_days * int(touched.argmax())
                when = _named(_day(first, is_dated=not isinstance(self.start, int)))
                points = counted(number, "day" if self.step_days == 1 else "week")
                notes.append(f"{points} ({'' if number == 1 else 'the first '}{when}) had {what}.")
        return notes


@dataclass(frozen=True)
class Calendar:
    """The days of all the rows of a table, with the cells that spell them."""

    days: Days
    cells: pd.Series

    def name(self, number: float) -> str:
        return _named(_day(number, self.days.is_dated))

    def in_order(self, rows: Rows) -> Rows:
        days = self.days.numbers[rows]
        if np.isnan(days).any():
            raise InputError(not_a_day(self.cells, rows[np.isnan(days).argmax()]))
        return rows[np.argsort(days, kind="stable")]

    def own_schedule(self, rows: Rows) -> Schedule:
        """From the first of these rows, which are in order and on distinct days, to the last."""
        self._check_span(rows)
        return self._schedule(rows, rows, self._step(rows))

    def whole_schedule(self, rows: Rows) -> Schedule:
        """From the table's first day to its last, as a line list covers all its locations."""
        self._check_span(self._row_of_each_day)
        is_weekly = self.days.is_weekly and not (self._gaps % 7).any()
        return self._schedule(rows, self._row_of_each_day, 7 if is_weekly else 1)

    @cached_property
    def _row_of_each_day(self) -> Rows:
        days, rows = np.unique(self.days.numbers, return_index=True)
        return rows[~np.isnan(days)]

    @cached_property
    def _gaps(self) -> NDArray[np.float64]:
        return np.diff(self.days.numbers[self._row_of_each_day])

    def _schedule(self, rows: Rows, covered: Rows, step: int) -> Schedule:
        first, last = self.days.numbers[covered[[0, -1]]]
        positions = ((self.days.numbers[rows] - first) // step).astype(np.intp)
        length = int(last - first) // step + 1
        return Schedule(_day(first, self.days.is_dated), step, length, rows, positions)

    def _check_span(self, rows: Rows) -> None:
        days = self.days.numbers[rows]
        gaps = np.diff(days)
        if not gaps.size:
            return
        widest = int(gaps.argmax())
        before, after = widest + 1, gaps.size - widest
        stray = rows[widest] if before < after else rows[widest + 1]
        is_alone = min(before, after) <= _MOST_STRAY_ROWS
        if gaps[widest] >= _STRAY_GAP_DAYS and is_alone and gaps.min() < _STRAY_GAP_DAYS:
            raise InputError(
                f"{cell_at(self.cells, stray)} lies {gaps[widest]:,.0f} days from the other rows. "
                "Correct its year, or remove the row."
            )
        if days[-1] - days[0] > 365.25 * MAX_SPAN_YEARS:
            raise InputError(
                f"{cell_at(self.cells, stray)} is among rows from {self.name(days[0])} to "
                f"{self.name(days[-1])}, past the limit of {MAX_SPAN_YEARS} years. "
                "Check the years, or keep a shorter period."
            )

    def _step(self, rows: Rows) -> int:
        days = self.days.numbers[rows]
        gaps = np.diff(days)
        shows_step = gaps.size >= _GAPS_THAT_SHOW_A_STEP
        if not (gaps % 7).any():
            if shows_step and (gaps == 7).any():
                return 7
            # Too few rows to tell: the rest of the table does.
            if self.days.is_weekly or (7 in self._gaps and 1 not in self._gaps):
                return 7
            if 1 in self._gaps or not gaps.size:
                return 1
            if not shows_step and gaps.min() <= 14:
                return 7
        elif self.days.is_weekly or np.mean(gaps == 7) >= (0.5 if shows_step else 1):
            weekdays = (days % 7).astype(int)
            odd = rows[(weekdays != np.bincount(weekdays).argmax()).argmax()]
            raise InputError(
                f"{cell_at(self.cells, odd)} falls on another weekday than most of these weekly "
                "rows. Date every week by the same weekday."
            )
        elif 1 in self._gaps or (gaps.min() < 7 and not shows_step):
            return 1
        raise InputError(
            f"{cell_at(self.cells, rows[1])} comes {gaps[0]:,.0f} days after the row before it, "
            "and no rows are a day or a week apart. Give daily or weekly counts."
        )
