"""Scenarios as plans for particular places."""

from collections.abc import Iterator, Sequence

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.totals import find_totals
from abm_sandwich.errors import InputError
from abm_sandwich.model.intervention import Action, Days, Vaccination, listed
from abm_sandwich.model.plan import Plan
from abm_sandwich.model.scenarios import INTERVENTION, Scenarios

MOST_CHOICES = 60


def is_for(action: Action, curve: Epicurve) -> bool:
    """Say whether an action is for a curve's location, which it may name by code or by label."""
    return not action.locations or not _names(curve).isdisjoint(map(location_key, action.locations))


def plans_for(
    scenarios: Scenarios | None, curves: Sequence[Epicurve], first_days: Days, draws: int
) -> dict[str, Plan]:
    """Make each scenario's plan for `draws` runs of each curve, which start on `first_days`."""
    plans = {}
    for name, actions in (scenarios or {}).items():
        reach = np.array([[is_for(action, curve) for curve in curves] for action in actions])
        plans[name] = Plan(tuple(actions), first_days, reach=reach.repeat(draws, axis=1))
    return plans


def check_places(scenarios: Scenarios | None, curves: Sequence[Epicurve]) -> None:
    """Refuse a location without an outbreak of its own, and doses for unknown populations."""
    known = set().union(*map(_names, curves))
    for subject, action in each_action(scenarios):
        for name in action.locations:
            if location_key(name) not in known:
                places = choices([curve.name for curve in curves])
                raise InputError(f"{subject} names the location {name!r}. Choose from {places}.")
        for total in find_totals(curves) if action.locations else ():
            if is_for(action, whole := curves[total.row]):
                raise InputError(
                    f"{subject} names {whole.name}, which is forecast as the sum of the other "
                    "locations. Name those, or leave out locations to act in all."
                )
        if isinstance(action, Vaccination) and action.doses is not None:
            _check_people(subject, [curve for curve in curves if is_for(action, curve)])


def _check_people(subject: str, curves: Sequence[Epicurve]) -> None:
    counted = {c.location for c in curves if c.population is not None and c.measure == "count"}
    for curve in (curve for curve in curves if curve.location not in counted):
        raise InputError(
            f"{subject} gives doses, which takes counts of people in {curve.name} and its "
            "population. Give --population, or a share in place of the doses."
        )


def each_action(scenarios: Scenarios | None) -> Iterator[tuple[str, Action]]:
    """Yield every action, after the words with which a message about it starts."""
    for name, actions in (scenarios or {}).items():
        for action in actions:
            yield "An intervention" if name == INTERVENTION else f"The scenario {name!r}", action


def choices(names: Sequence[str]) -> str:
    """List the names that a user may give, or the first of very many."""
    names = list(dict.fromkeys(names))
    if len(names) > MOST_CHOICES:
        names[MOST_CHOICES:] = [f"{len(names) - MOST_CHOICES:,} more"]
    return listed(names)


def _names(curve: Epicurve) -> set[str]:
    return {location_key(curve.location), location_key(curve.name)}
