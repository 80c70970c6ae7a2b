"""Decide whether a location's rows are daily or weekly, and handle changes between the two."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.dates import Days, are_weeks, monthly_error
from abm_sandwich.data.readers.limits import MAX_SPAN_YEARS
from abm_sandwich.data.readers.locations import Rows
from abm_sandwich.data.readers.messages import cell_at, counted
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, day_number

Span = tuple[float, float, int]  # the first day, the last day, and the days in a step

_STRAY_GAP_DAYS, _MOST_STRAY_ROWS = 300, 3  # a few rows about a year away have a mistyped year
_TELLING_GAPS = 3  # one or two gaps of a week may be missing days
_WEEK_TO_DAY = 7**0.5  # halfway, in logarithms, between a day's count and a week's
_FEWEST_BACKLOGGED_CASES = 30  # with fewer, a high Monday may be chance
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
    """Finds each location's grid from the days of all the table's rows.

    Rows that `are_samples`, as of wastewater, may be taken on any days.
    """

    days: Days
    options: Options
    are_samples: bool = False

    def in_order(self, rows: Rows) -> Rows:
        """Sort rows by their day, and refuse one that has none."""
        return rows[self.days.at(rows).argsort(kind="stable")]

    def grid(self, rows: Rows, span: Span | None = None) -> Grid:
        """Return the grid of sorted rows, over their own span, or else complete over this one."""
        days = self.days.numbers[rows]
        first, last, step = span or (days[0], days[-1], self._step(rows))
        positions = ((days - first) / step).astype(np.intp)
        return Grid(first, step, int(last - first) // step + 1, positions, span is not None)

    @cached_property
    def _gaps(self) -> set[float]:
        return set(np.diff(self.days.numbers[row_of_each_day(self.days.numbers)]))

    @cached_property
    def whole_span(self) -> Span:
        """The span of the whole table, up to `until`, for rows that list only days with cases."""
        days = self.days.numbers[rows := row_of_each_day(self.days.numbers)]
        last = days[-1] if self.options.until is None else day_number(self.options.until)
        self._check_gaps(rows, np.diff(days), last - days[0])
        shows_weeks = self.days.is_weekly or (7 in self._gaps and days.size > _TELLING_GAPS)
        return days[0], last, 7 if shows_weeks and are_weeks(days, fewest=1) else 1

    def _check_gaps(self, rows: Rows, gaps: NDArray[np.float64], span: float) -> None:
        refuse_stray(self.days, rows)
        if span > 365.25 * MAX_SPAN_YEARS:
            raise InputError(
                f"{cell_at(self.days.cells, rows[-1])} is in a series that runs "
                f"past the limit of {MAX_SPAN_YEARS} years. Check them, or keep a shorter period."
            )
        ends_in_months = _are_months(gaps[-3:]) and gaps[-3:].max() <= 31
        if _are_months(gaps) or (ends_in_months and not self.options.line_list):
            raise monthly_error(cell_at(self.days.cells, rows[-1]))

    def _step(self, rows: Rows) -> int:
        """The days between sorted rows. Where they are too few to tell, the whole table does."""
        days, says_weeks = self.days.numbers[rows], self.days.is_weekly
        if 0 < days[-1] - days[0] == rows.size - 1 <= 365 * MAX_SPAN_YEARS and not says_weeks:
            return 1
        gaps = np.diff(days)
        self._check_gaps(rows, gaps, days[-1] - days[0])
        in_weeks, is_few = not (gaps % 7).any(), gaps.size < _TELLING_GAPS
        may_be_totals = gaps.max(initial=0) < 28
        remedy = " If they are running totals, give --cumulative." * bool(may_be_totals)
        if in_weeks and not is_few and 7 in gaps:
            return 7
        # Each rise of a total is shared among the days that it spans.
        is_daily = self.options.cumulative or self.are_samples or (gaps == 1).sum() >= _TELLING_GAPS
        if is_daily and not (in_weeks or says_weeks):
            return 1
        if not in_weeks and (says_weeks or (not is_few and np.mean(gaps == 7) >= 0.5)):
            odd = rows[(days % 7 != np.bincount((days % 7).astype(int)).argmax()).argmax()]
            raise InputError(
                f"{cell_at(self.days.cells, odd)} falls on another weekday than most of these "
                f"weekly rows. Date every week by the same weekday.{remedy}"
            )
        # Rows of every fortnight or quarter are refused, whatever the other locations do.
        if is_few or gaps.min() <= 7 or np.median(gaps) - gaps.min() > 3:
            if not says_weeks and (1 in self._gaps or not (gaps.size or 7 in self._gaps)):
                return 1
            if in_weeks and (says_weeks or 7 in self._gaps or (is_few and gaps.min() <= 14)):
                return 7
            if is_few and gaps.min() < 7:
                return 1
        if self.options.cumulative and may_be_totals:
            return 7
        raise InputError(
            f"{cell_at(self.days.cells, rows[1])} comes {gaps[0]:,.0f} days after the row before "
            "it, and no rows are a day or a week apart. Give daily or weekly counts, or "
            f"--line-list and --count-column if the other days had no cases.{remedy}"
        )


def row_of_each_day(days: NDArray[np.float64]) -> Rows:
    """Return the first row of each day, in the order of the days."""
    return pd.Series(days).drop_duplicates().dropna().sort_values().index.to_numpy()


def refuse_stray(days: Days, rows: Rows) -> None:
    """Refuse the few of these sorted rows that lie about a year or more from the rest."""
    gaps = np.diff(days.numbers[rows])
    if not gaps.size or not gaps.min() < _STRAY_GAP_DAYS <= gaps.max():
        return
    before = int(gaps.argmax()) + 1
    if min(before, rows.size - before) <= _MOST_STRAY_ROWS:
        raise InputError(
            f"{cell_at(days.cells, rows[before - (2 * before < rows.size)])} lies "
            f"{gaps.max():,.0f} days from the other rows. Correct its year, or remove the row."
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


def backlogged_days(counts: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the weekdays that no longer have reports, if the next report holds their cases too."""
    days, known = np.arange(counts.size), np.flatnonzero(~np.isnan(counts))
    is_closed = ~np.isin(days % 7, known[known > known.max(initial=0) - 21] % 7)
    since = known[is_closed[known]].max(initial=-1)
    closed = is_closed & (days > since) & (days < known.max(initial=0))
    # A report covers its own day and the closed ones just before it.
    spans = np.diff(np.cumsum(closed)[known], prepend=0) + 1
    after, usual = known[spans > 1], known[(spans == 1) & (known > since - 14)]
    weekly = is_closed[:7].sum()
    is_weekend = since < 0 and weekly == 2 and (spans == 3).any()
    is_habit = 0 < weekly <= 4 and (is_weekend or closed.sum() >= 2 * weekly)
    if is_habit and counts.size > 7 and usual.size:
        span, level = spans[spans > 1].mean(), counts[usual].mean()
        is_raised = level * (1 + span) / 2 <= counts[after].mean() <= level * 3 * span
        if is_raised and counts[after].sum() >= _FEWEST_BACKLOGGED_CASES:
            return closed
    return np.zeros(counts.size, dtype=bool)
