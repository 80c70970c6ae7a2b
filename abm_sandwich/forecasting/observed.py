"""Matching the series that a model observes with those of a panel.

A curve's `companions` are one way to give streams, and rows of a panel are the other. A model that
observes several series is calibrated on the companions of the first, and every row is forecast.
"""

from dataclasses import replace

import numpy as np

from abm_sandwich.data.epicurve import IMPORTED, Epicurve
from abm_sandwich.data.keys import by_location, rows_by
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.model.model import Model

# These companions tell of the cases of their curve, and are no reports of infections themselves.
_NO_STREAMS = (IMPORTED, "recoveries")


def observed_rows(panel: Panel, model: Model) -> dict[int, int]:
    """Map the rows that a model of several series observes to their places in `model.observe`.

    A name is a row's stream, its age group, or both. The first may also be any row of no such name.
    """
    if len(model.observe) == 1:
        return {}
    places = {name.casefold(): place for place, name in enumerate(model.observe)}
    observed: dict[int, int] = {}
    for rows in rows_by(panel, "location").values():
        found: dict[int, int] = {}
        for row in rows:
            for name in _names(panel[row]):
                if name in places:
                    found.setdefault(places[name], row)
        for row in (row for row in rows if row not in found.values()):
            found.setdefault(0, row)
        observed |= {row: place for place, row in found.items()}
    return observed


def as_rows(panel: Panel, model: Model) -> Panel:
    """Give each companion a row of its own.

    A location's rows come together, since they share one calibration.
    """
    curves, keys = [], set(panel.keys)
    has_rows = {panel[row].location for row, place in observed_rows(panel, model).items() if place}
    for curve in by_location(panel):
        streams = [
            replace(curve, counts=counts, stream=name, companions={}, suppressed={}, notes=())
            for name, counts in curve.companions.items()
            if (name not in _NO_STREAMS or (model.runs_user_code and name in model.observe))
            and curve.key._replace(stream=name) not in keys
            and curve.location not in has_rows
        ]
        if streams and not curve.stream:
            first, *_ = model.observe
            curve = replace(curve, stream=first if model.runs_user_code else curve.kind)
        curves += [curve, *streams]
    return Panel.of(curves)


def with_companions(panel: Panel, model: Model) -> Panel:
    """Give each row, as companions, the further series that the model observes in its location."""
    further: dict[str, dict[str, int]] = {}
    for row, place in observed_rows(panel, model).items():
        if place:
            further.setdefault(panel[row].location, {})[model.observe[place]] = row
    curves = []
    for curve, end in zip(panel, panel.ends.positions, strict=True):
        if rows := further.get(curve.location):
            span = slice(end + 1 - len(curve), end + 1)
            counts = {name: panel.counts[row, span] for name, row in rows.items()}
            curve = replace(curve, companions={**curve.companions, **counts})
        curves.append(curve)
    return Panel.of(curves) if further else panel


def calibrated_rows(panel: Panel, model: Model) -> tuple[Panel, Origins]:
    """Return the panel `with_companions`, and the ends of the rows that get a posterior."""
    observed = observed_rows(panel, model)
    if not any(observed.values()):
        return panel, panel.ends
    firsts = sorted(row for row, place in observed.items() if not place)
    return with_companions(panel, model), panel.ends[np.array(firsts, int)]


def _names(curve: Epicurve) -> list[str]:
    stream, ages = curve.stream.casefold(), curve.age_group
    return [stream] if ages == ALL_AGES else [ages, f"{stream} {ages}", f"{stream}_{ages}"]
