"""Derive new cases from running totals, and from reports that cover several days."""

import numpy as np
from numpy.typing import NDArray

# Each kind of repair, with the points that it touched.
Repairs = dict[str, NDArray[np.bool_]]

_STEPS_TO_MAKE_UP_A_FALL = 2  # a slip is mended by then; a total that stays lower was revised
_FEWEST_BACKLOGGED_CASES = 30  # with fewer, a high Monday may be chance


def new_cases(totals: NDArray[np.float64]) -> tuple[NDArray[np.float64], Repairs]:
    """Return the rises of a running total, and the points that each kind of repair touched.

    A fall counts as 0 and is taken off the next rise, so the counts add up to the total's growth.
    A fall by more than half, and a second step below the highest total, are missing. From the
    third, the fall is a revision or a restart, and counting goes on from the lower total.
    A rise over a gap is shared evenly among the points that it spans.
    """
    known = np.flatnonzero(~np.isnan(totals))
    rises = np.diff(totals[known], prepend=np.nan)
    fell = rises < 0
    restarted = np.zeros(known.size, dtype=bool)
    if fell.any():
        rises, restarted = _rises_above_highest(totals[known].tolist())
    is_low = np.isnan(rises) & (known > known[:1])
    spans = np.diff(known, prepend=known[:1] - 1)
    repairs = {
        "a fall in the total, read as 0 and taken off the next rise": fell & (rises == 0),
        "a total below an earlier one, read as missing": is_low,
        "a total that stayed low, from which counting goes on": restarted,
        "an even share of a rise over a gap": (spans > 1) & ~is_low,
    }
    closing = np.searchsorted(known, np.arange(totals.size))  # each point's next known total
    counts = np.append(rises / spans, np.nan)[closing]
    return counts, {what: np.append(made, False)[closing] for what, made in repairs.items()}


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


def _rises_above_highest(totals: list[float]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    rises = np.full(len(totals), np.nan)
    restarted = np.zeros(len(totals), dtype=bool)
    highest, steps_below = totals[0], 0
    for step, total in enumerate(totals[1:], 1):
        if total < highest and steps_below < _STEPS_TO_MAKE_UP_A_FALL:
            steps_below += 1
            is_correction = steps_below == 1 and 2 * total >= highest
            rises[step] = 0 if is_correction else np.nan
            continue
        if total < highest:
            highest, restarted[step] = totals[step - 1], True
        rises[step] = total - highest if total >= highest else np.nan
        highest, steps_below = total, 0
    return rises, restarted
