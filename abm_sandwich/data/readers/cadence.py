"""Daily series in which some reports cover a week."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.messages import counted
from abm_sandwich.model.days import Day, day_number

_WEEK_TO_DAY = 7**0.5  # halfway, in logarithms, between a day's count and a week's
_FEWEST_CASES = 15  # in a report that shows by its size alone that it covers a week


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
