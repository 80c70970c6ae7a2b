"""Decide whether a location's rows are daily or weekly, and handle changes between the two."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.dates import Days, monthly_error, not_a_day_error
from abm_sandwich.data.readers.limits import MAX_SPAN_YEARS
from abm_sandwich.data.readers.locations import Rows
from abm_sandwich.data.readers.messages import cell_at, counted
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, day_number

Span = tuple[float, float, int]  # the first day, the last day, and the days in a step

_STRAY_GAP_DAYS, _MOST_STRAY_ROWS = 300, 3  # a few rows about a year away have a mistyped year
_GAPS_THAT_SHOW_A_STEP = 3  # one or two gaps of a week may be missing days
_WEEK_TO_DAY = 7**0.5  # halfway, in logarithms, between a day's count and a week's
_FEWEST_CASES = 15  # in a report that shows by its size alone that it covers a week


@dataclass(frozen=True)
class Grid:
    """Places a location's rows at `positions` among `length` points from day number `first` on.

    If it `is_complete`, a point without a row had no cases.
    """

    first: float
    step_days: int
    length: int
    positions: Rows
    is_complete: bool

    def spread(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Put the rows' values at their points, and NaN at the others."""
        spread = np.full(self.length, np.nan)
        spread[self.positions] = values
        return spread


@dataclass(frozen=True)
class Calendar:
    """Finds each location's grid from the days of all the table's rows."""

    days: Days
    cells: pd.Series
    options: Options

    def in_order(self, rows: Rows) -> Rows:
        """Sort rows by their day, and refuse one that has none."""
        days = self.days.numbers[rows]
        if np.isnan(days).any():
            raise not_a_day_error(self.cells, self.days, rows[np.isnan(days).argmax()])
        return rows[days.argsort(kind="stable")]

    def grid(self, rows: Rows, span: Span | None = None) -> Grid:
        """Return the grid of sorted rows, over their own span, or else complete over this one."""
        days = self.days.numbers[rows]
        first, last, step = span or self.span(rows)
        positions = ((days - first) / step).astype(np.intp)
        return Grid(first, step, int(last - first) // step + 1, positions, span is not None)

    @cached_property
    def _row_of_each_day(self) -> Rows:
        rows = np.flatnonzero(
            ~pd.Series(self.days.numbers).duplicated() & ~np.isnan(self.days.numbers)
        )
        return rows[np.argsort(self.days.numbers[rows])]

    @cached_property
    def _gaps(self) -> set[float]:
        return set(np.diff(self.days.numbers[self._row_of_each_day]))

    @cached_property
    def whole_span(self) -> Span:
        """The span of the whole table, up to `until`, for rows that list only days with cases."""
        rows = self._row_of_each_day
        days = self.days.numbers[rows]
        last = days[-1] if self.options.until is None else day_number(self.options.until)
        self._check_gaps(rows, np.diff(days), last - days[0])
        shows_weeks = self.days.is_weekly or (
            7 in self._gaps and rows.size > _GAPS_THAT_SHOW_A_STEP
        )
        return days[0], last, 7 if shows_weeks and not (np.diff(days) % 7).any() else 1

    def span(self, rows: Rows) -> Span:
        """Return the span of sorted rows, one for each day."""
        days = self.days.numbers[rows]
        span = days[-1] - days[0]
        if 0 < span == rows.size - 1 <= 365 * MAX_SPAN_YEARS and not self.days.is_weekly:
            return days[0], days[-1], 1
        gaps = np.diff(days)
        self._check_gaps(rows, gaps, span)
        return days[0], days[-1], self._step(rows, gaps)

    def _check_gaps(self, rows: Rows, gaps: NDArray[np.float64], span: float) -> None:
        widest = int(gaps.argmax()) if gaps.size else -1
        before, after = widest + 1, gaps.size - widest
        stray = rows[widest] if 0 < before < after else rows[widest + 1]
        is_alone = gaps.size and min(before, after) <= _MOST_STRAY_ROWS
        if is_alone and gaps.min() < _STRAY_GAP_DAYS <= gaps[widest]:
            raise InputError(
                f"{cell_at(self.cells, stray)} lies {gaps[widest]:,.0f} days from the other rows. "
                "Correct its year, or remove the row."
            )
        if span > 365.25 * MAX_SPAN_YEARS:
            first = self.days.numbers[rows[0]]
            raise InputError(
                f"{cell_at(self.cells, stray)} is in a series from {self.days.name(first)} to "
                f"{self.days.name(first + span)}, past the limit of {MAX_SPAN_YEARS} years. "
                "Check the years, or keep a shorter period."
            )
        if _are_months(gaps):
            raise monthly_error(cell_at(self.cells, rows[0]))
        if not self.options.line_list and _are_months(gaps[-3:]) and gaps[-3:].max() <= 31:
            raise monthly_error(cell_at(self.cells, rows[-1]))

    def _step(self, rows: Rows, gaps: NDArray[np.float64]) -> int:
        may_be_totals = gaps.max(initial=0) < 28 and not self.days.is_weekly
        if_totals = " If they are running totals, give --cumulative." if may_be_totals else ""
        shows_step = gaps.size >= _GAPS_THAT_SHOW_A_STEP
        # Such as every fortnight or quarter, whatever the other locations do.
        is_slower = shows_step and gaps.min() > 7 and np.median(gaps) - gaps.min() <= 3
        if not (gaps % 7).any():
            if shows_step and (gaps == 7).any():
                return 7
            if not is_slower:  # too few rows to tell: the rest of the table does
                if self.days.is_weekly or (7 in self._gaps and 1 not in self._gaps):
                    return 7
                if 1 in self._gaps or not gaps.size:
                    return 1
                if not shows_step and gaps.min() <= 14:
                    return 7
        elif np.count_nonzero(gaps == 1) >= _GAPS_THAT_SHOW_A_STEP and not self.days.is_weekly:
            return 1
        elif self.options.cumulative and not self.days.is_weekly:
            return 1  # each rise is shared among the days that it spans
        elif self.days.is_weekly or np.mean(gaps == 7) >= (0.5 if shows_step else 1):
            weekdays = (self.days.numbers[rows] % 7).astype(int)
            odd = rows[(weekdays != np.bincount(weekdays).argmax()).argmax()]
            raise InputError(
                f"{cell_at(self.cells, odd)} falls on another weekday than most of these weekly "
                f"rows. Date every week by the same weekday.{if_totals}"
            )
        elif not is_slower and (1 in self._gaps or (gaps.min() < 7 and not shows_step)):
            return 1
        if self.options.cumulative and gaps.max() < 28:
            return 1 if (gaps % 7).any() else 7
        raise InputError(
            f"{cell_at(self.cells, rows[1])} comes {gaps[0]:,.0f} days after the row before it, "
            f"and no rows are a day or a week apart. Give daily or weekly counts.{if_totals}"
        )


def _are_months(gaps: NDArray[np.float64]) -> bool:
    return bool(gaps.size > 1 and gaps.min() >= 28 and np.median(gaps) <= 31 and (gaps % 7).any())


def with_one_step(curves: list[Epicurve]) -> list[Epicurve]:
    """Share each weekly report among its days. If most curves end in weeks, sum all into weeks."""
    shared = [_shared(curve) if curve.step_days == 1 else (curve, curve.end) for curve in curves]
    ends = [end for _, end in shared if end is not None]
    has_changed = any(curve.step_days == 1 and end is not None for curve, end in shared)
    if not has_changed or 2 * len(ends) < len(curves):
        return [curve for curve, _ in shared]
    note = "The reports change from daily to weekly, so the series is read as weeks."
    ending = max(ends, key=day_number)
    return [c.by_week(ending).with_note(note) if c.step_days == 1 else c for c, _ in shared]


def _shared(curve: Epicurve) -> tuple[Epicurve, Day | None]:
    """The curve with weekly reports shared among their days, and its last day if it ends in one."""
    spans = _weekly_reports(curve.counts)
    if not spans:
        return curve, None
    first = min(0, *(days.start for days in spans.values()))
    ends_in_weeks = not (curve.counts[max(spans) + 1 :] > 0).any()
    stop = spans[max(spans)].stop if ends_in_weeks else len(curve)
    grid = curve.between(first, stop)

    def shared(reports: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
        values = values.copy()
        for report, days in spans.items():
            values[days.start - first : days.stop - first] = reports[report] / len(days)
        return values

    grid = replace(
        grid,
        counts=shared(curve.counts, grid.counts),
        companions={n: shared(curve.companions[n], days) for n, days in grid.companions.items()},
        notes=tuple(note for note in curve.notes if "no row" not in note),
    )
    note = f"Shared {counted(len(spans), 'weekly report')} evenly among the days that they cover."
    return grid.with_note(note), grid.end if ends_in_weeks else None


def _weekly_reports(counts: NDArray[np.float64]) -> dict[int, range]:
    """The position of each report that covers a week, with the positions of its days."""
    if np.count_nonzero(counts > 0) > counts.size - 6:
        return {}
    reports = np.flatnonzero(counts > 0)
    # Some agencies fill the six days between weekly reports with zeros.
    is_padded = reports.size > 2 and (np.diff(reports[-3:]) == 7).all()
    is_padded = is_padded and counts[reports[-3:]].min() >= _FEWEST_CASES
    if not is_padded:
        reports = np.flatnonzero(~np.isnan(counts))
    gaps = np.diff(reports)
    is_week = (gaps % 7 == 0) | (np.abs(gaps - 7) <= 2)  # holidays move a report by a day or two
    if not is_week.any():
        return {}
    is_week = np.append(is_week[0], is_week)
    is_week &= np.append(False, is_week[:-1]) | np.append(is_week[1:], True)
    weeks, days = reports[is_week], reports[~is_week]
    lengths = np.append(7, np.where((gaps < 14) & (is_week[:-1] | (gaps > 7)), gaps, 7))[is_week]
    spans = {int(w): range(w + 1 - n, w + 1) for w, n in zip(weeks, lengths, strict=True)}
    if not (weeks.size and days.size):
        return spans if is_padded else {}

    # Judge by the last change of step, since a week's count is some seven times a day's.
    change = np.flatnonzero(np.diff(is_week))[-1]
    edge, near = (
        (reports[change + 1], days[days <= reports[change]][-8:])
        if is_week[-1]
        else (reports[change], days[days > reports[change]][:7])
    )
    level, size = np.median(counts[near]), counts[weeks[np.abs(weeks - edge) <= 7]].mean()
    if size < _WEEK_TO_DAY * level or (weeks.size < 3 and size < max(_FEWEST_CASES, 4 * level)):
        return {}
    if is_week[-1] and change:  # the first weekly report may follow the last daily one closely
        first, gap = int(reports[change]), int(reports[change] - reports[change - 1])
        if counts[first] >= max((7 * gap) ** 0.5 * level, size / 2):
            spans = {first: range(first - 6, first + 1), **spans}
            if gap == 1:  # the weeks are dated by their first days
                spans |= {week: range(week, week + 7) for week in spans if week >= first}
        elif 1 < gap < 7 and counts[first] >= gap**0.5 * level:
            spans = {first: range(first - gap + 1, first + 1), **spans}
    return spans
