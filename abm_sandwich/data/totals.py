"""Totals: of a location's age groups, and a location that is the sum of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.vintages import Floats, last_days, on_days
from abm_sandwich.model.age_groups import ALL_AGES, UNKNOWN_AGES
from abm_sandwich.model.days import day_number

# A total is judged on recent counts, as its parts may change. A correlation needs two seasons.
RECENT_STEPS, RECENT_WEEKS = 26, 104
# Before any week is seen, the parts' errors have a correlation of a half, worth this many weeks.
PRIOR_WEEKS = 8
# How far a total may lie from the sum of its parts: it may hold a territory that is not listed.
TOLERANCE = 0.02
# A date still counts if at most this share of the parts has not reported it.
MISSING_PARTS = 0.1
# Without populations that add up too, it takes this many counts to rule out a coincidence.
FEWEST_STEPS, FEWEST_CASES = 8, 200


@dataclass(frozen=True)
class Total:
    """Says that the curve in `row` is `ratio` times the sum of those in the rows `parts`."""

    row: int
    ratio: float
    parts: tuple[int, ...]


def find_totals(curves: Sequence[Epicurve]) -> list[Total]:
    """Return the location that is the sum of the others, for each age group and stream with one."""
    totals = []
    for rows in rows_by(curves, "age_group", "stream").values():
        if total := find_total([curves[row] for row in rows]):
            totals.append(Total(rows[total.row], total.ratio, tuple(rows[p] for p in total.parts)))
    return totals


def find_total(curves: Sequence[Epicurve]) -> Total | None:
    """Return the curve whose recent counts are the sum of all the others', if there is one."""
    if len(curves) < 3:
        return None
    counts = recent_counts(curves, RECENT_STEPS)
    row = int(np.nansum(counts, axis=1).argmax())
    others = np.delete(counts, row, axis=0)
    is_known = ~np.isnan(counts[row]) & (np.isnan(others).mean(axis=0) <= MISSING_PARTS)
    total, parts = counts[row, is_known], np.nansum(others[:, is_known], axis=0)
    if not parts.any() or np.abs(total - parts).sum() > TOLERANCE * total.sum():
        return None
    people = np.array([curve.population or np.nan for curve in curves], dtype=float)
    people_add_up = abs(people.sum() / people[row] - 2) <= 2 * TOLERANCE
    if not people_add_up and (total.size < FEWEST_STEPS or total.sum() < FEWEST_CASES):
        return None
    rest = tuple(other for other in range(len(curves)) if other != row)
    is_complete = ~np.isnan(others[:, is_known]).any(axis=0)
    if np.median(np.abs(total - parts)) == 0 or not parts[is_complete].any():
        return Total(row, 1.0, rest)
    return Total(row, float(total[is_complete].sum() / parts[is_complete].sum()), rest)


def total_of_ages(groups: Sequence[Epicurve]) -> Epicurve | None:
    """Sum the age groups' counts, or average their rates if their populations are known."""
    first, end = min(groups, key=lambda c: day_number(c.start)), max(groups, key=lambda c: c.end)
    days = last_days(groups, first.days_to(end.end) // first.step_days + 1)
    is_known = np.array([curve.age_group != UNKNOWN_AGES for curve in groups])
    people = np.array([curve.population or 0 for curve in groups])
    if not first.adds_up and not (is_known.any() and people[is_known].all()):
        return None
    weights = np.ones(len(groups)) if first.adds_up else people / people.sum()

    def added(curves: Sequence[Epicurve]) -> Floats:
        values = on_days(curves, days)
        return weights @ np.where(is_known[:, None], values, np.nan_to_num(values))

    companions = {
        name: added([replace(curve, counts=curve.companions[name]) for curve in groups])
        for name in first.companions
    }
    notes = tuple(note for note in first.notes if all(note in curve.notes for curve in groups))
    whole = first if len(first) == days.size else first.between(0, days.size)
    return replace(
        whole,
        counts=added(groups),
        companions=companions,
        notes=notes,
        age_group=ALL_AGES,
        population=people_of_ages(groups),
        suppressed={},
    )


def people_of_ages(groups: Sequence[Epicurve]) -> int | None:
    """Sum the age groups' populations, if each has one. Unknown ages have no people."""
    sizes = [curve.population for curve in groups if curve.age_group != UNKNOWN_AGES]
    return sum(filter(None, sizes)) if sizes and all(sizes) else None


def recent_counts(curves: Sequence[Epicurve], steps: int) -> Floats:
    """Return the counts (series, steps) up to the last date of any curve."""
    return on_days(curves, last_days(curves, steps))


def error_correlation(parts: Sequence[Epicurve]) -> float:
    """Estimate the correlation of the parts' errors in forecasting two weeks ahead.

    The errors are those of a damped trend, on square roots, so that seasons count more than lulls.
    This is the one correlation between all pairs that gives their sum the variance that it had.
    """
    week = 7 // parts[0].step_days
    counts = recent_counts(parts, RECENT_WEEKS * week).reshape(len(parts), -1, week).sum(axis=2)
    roots = np.sqrt(counts + 1)
    errors = roots[:, 3:] - roots[:, 1:-2] * np.sqrt(roots[:, 1:-2] / roots[:, :-3])
    weeks = (~np.isnan(errors)).any(axis=0).sum()
    errors = np.nan_to_num(errors) * np.sqrt(np.nansum(counts, axis=1, keepdims=True))
    spreads = np.sqrt((errors**2).sum(axis=1))
    apart, alike = (spreads**2).sum(), spreads.sum() ** 2
    seen = ((errors.sum(axis=0) ** 2).sum() - apart) / (alike - apart) if alike > apart else 0
    return float(np.clip((weeks * seen + PRIOR_WEEKS / 2) / (weeks + PRIOR_WEEKS), 0, 1))
