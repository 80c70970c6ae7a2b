"""The age groups of a panel's locations: their totals, their people and the bands to simulate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from abm_sandwich.data.contacts import ContactSource, contacts_from
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.data.totals import total_of_ages
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import (
    ALL_AGES,
    UNKNOWN_AGES,
    AgeBand,
    age_band,
    age_group_name,
    refuse_overlap,
)
from abm_sandwich.model.contacts.matrices import AgeDistribution

# A total that exceeds its groups by less than this share is taken for their sum, but for rounding.
LEAST_REMAINDER = 0.01
# A share of people that is less than one person anywhere.
NOBODY = 1e-10
# Groups may have this many times their total's people, as when they are of another year's census.
_MOST_PEOPLE = 1.25


def band_of(curve: Epicurve) -> AgeBand | None:
    """Return the ages of a series, or None for a total and for unknown ages."""
    return None if curve.age_group == ALL_AGES else age_band(curve.age_group)


def bands_between(bands: Iterable[AgeBand]) -> list[AgeBand]:
    """Cut all ages wherever one of the `bands` starts or ends."""
    edges = sorted({0.0, np.inf}.union(*bands))
    return [AgeBand(*pair) for pair in pairwise(edges)]


def shares_of_people(
    bands: Sequence[AgeBand], curves: Sequence[Epicurve], ages: AgeDistribution
) -> Array:
    """Share a location's people among `bands` as its `curves` do, and otherwise as `ages` do.

    Ages that no group holds get what is left of the total's people, which may be next to none.
    """
    shares = ages.within(bands)
    for rows in rows_by(curves, "stream").values():
        own = [curves[row] for row in rows]
        people = {band: c.population for c in own if (band := band_of(c)) and c.population}
        total = next((c.population for c in own if c.age_group == ALL_AGES), None)
        if people and total and sum(people.values()) <= _MOST_PEOPLE * total:
            holds = np.array([[group.holds(band) for band in bands] for group in people])
            holds = np.vstack([holds, ~holds.any(axis=0)])
            given = np.array([*people.values(), max(total - sum(people.values()), 0)]) / total
            usual = holds @ shares
            factors = np.divide(given, usual, out=np.zeros_like(usual), where=usual > 0)
            shares = np.maximum(shares * (factors @ holds), NOBODY)
    return shares / shares.sum()


def with_age_totals(panel: Panel, contacts: ContactSource = None) -> Panel:
    """Complete each location's stream that has age groups.

    It gets a total if it has none, and unknown ages if its total counts more than its groups. A
    group without a population gets its part of the total's, by the ages that go with `contacts`.
    """
    if "age_group" not in panel.key_columns:
        return panel
    ages, curves = contacts_from(contacts).ages, []
    for rows in rows_by(panel, "location", "stream").values():
        own = [panel[row] for row in rows]
        if any(curve.age_group != ALL_AGES for curve in own):
            own = _with_populations(_with_remainder(_with_total(_checked(own))), ages)
        curves += own
    return Panel.of(curves)


def with_group_populations(panel: Panel, contacts: ContactSource = None) -> Panel:
    """Give each age group without a population its part of the total's, and add no series."""
    if "age_group" not in panel.key_columns:
        return panel
    people = {curve.key: curve.population for curve in with_age_totals(panel, contacts)}
    return Panel.of([curve.with_population(people[curve.key]) for curve in panel])


def _checked(curves: list[Epicurve]) -> list[Epicurve]:
    for curve in curves:
        name = age_group_name(curve.age_group)
        if name is None or (name in (ALL_AGES, UNKNOWN_AGES) and name != curve.age_group):
            raise InputError(
                "age_group must be a band such as '0-4' or '65+', or else 'all' or 'unknown'; "
                f"got {curve.age_group!r}."
            )
    refuse_overlap(curve.age_group for curve in curves)
    return curves


def _with_total(curves: list[Epicurve]) -> list[Epicurve]:
    if any(curve.age_group == ALL_AGES for curve in curves):
        return curves
    return [total, *curves] if (total := total_of_ages(curves)) else curves


def _with_remainder(curves: list[Epicurve]) -> list[Epicurve]:
    """Add the unknown ages that a total implies, if its groups cover every age."""
    bands = [band for curve in curves if (band := band_of(curve))]
    is_whole = len(curves) == len(bands) + 1 and len(bands_between(bands)) == len(bands)
    total = next((curve for curve in curves if curve.age_group == ALL_AGES), None)
    if total is None or not is_whole or not total.adds_up:
        return curves
    parts = Panel.of([total, *(curve for curve in curves if curve is not total)])
    counts = parts.counts[:, parts.ends.positions[0] + np.arange(1 - len(total), 1)]
    remainder = np.maximum(counts[0] - counts[1:].sum(axis=0), 0)
    is_known = ~np.isnan(remainder) & (np.arange(len(total))[::-1] < 26 * parts.week)
    if remainder[is_known].sum() <= LEAST_REMAINDER * counts[0, is_known].sum():
        return curves
    unknown = replace(total, age_group=UNKNOWN_AGES, counts=remainder, population=None)
    return [*curves, replace(unknown, companions={}, covariates={}, suppressed={}, notes=())]


def _with_populations(curves: list[Epicurve], ages: AgeDistribution) -> list[Epicurve]:
    total = next((curve.population for curve in curves if curve.age_group == ALL_AGES), None)
    if total is None:
        return curves
    bands = bands_between(band for curve in curves if (band := band_of(curve)))
    people = dict(zip(bands, total * shares_of_people(bands, curves, ages), strict=True))
    return [
        replace(curve, population=max(round(people[band]), 1))
        if curve.population is None and (band := band_of(curve))
        else curve
        for curve in curves
    ]
