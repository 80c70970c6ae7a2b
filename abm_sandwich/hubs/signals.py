"""Gather a hub's series, as they stood at a round, into the streams of one panel."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.data.epicurve import ALL_AGES, Epicurve
from abm_sandwich.data.history import with_populations
from abm_sandwich.data.keys import by_location
from abm_sandwich.data.nowcast.triangle import RELEASES
from abm_sandwich.data.origin import STALE_WEEKS, share_origin
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.readers.columns import plain_name
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.data.vintages import numbered_day
from abm_sandwich.errors import InputError
from abm_sandwich.hubs.config import Round, Target
from abm_sandwich.hubs.questions import UnanswerableError
from abm_sandwich.hubs.sources import MAY_BE_REVISED
from abm_sandwich.model.days import day_number
from abm_sandwich.model.diseases import disease_name

OLDEST_DATA = 7 * (STALE_WEEKS + 1)  # in days before the reference date


@dataclass(frozen=True, eq=False)
class Signal:
    """Holds one `series` as it stood: its `curves`, the releases `known` by then, and `notes`."""

    series: Target
    curves: list[Epicurve]
    known: Snapshots
    notes: list[str]

    @classmethod
    def of(
        cls,
        series: Target,
        known: Snapshots,
        round_: Round,
        locations: Collection[str],
        populations: Mapping[str, int],
    ) -> "Signal":
        """Take the newest curves of these locations, or of all if there are none."""
        curves = _as_stream(cut_at(known[-1], round_.date - dt.timedelta(1)), series, locations)
        if curves and curves[0].step_days != series.step_days:
            raise InputError(
                f"The data of {series.label!r} go by {curves[0].unit}s; the target does not."
            )
        if not (curves := [curve for curve in curves if not np.isnan(curve.counts).all()]):
            raise UnanswerableError("its data have none of the hub's locations")
        notes = [MAY_BE_REVISED] * (MAY_BE_REVISED in curves[0].notes)
        curves, late = share_origin(curves)
        if (behind := (round_.date - _end(curves[0])).days) > OLDEST_DATA:
            raise UnanswerableError(f"its data end on {curves[0].end}, too long before the round")
        notes += [f"The data end on {curves[0].end}, {behind} days before the round."] * (
            behind >= 14
        )
        if absent := sorted(set(locations) - {curve.location for curve in curves}):
            notes.append(f"There are no recent data for {listing(absent)}.")
        if any(np.nanmax(curve.counts) > curve.upper_bound for curve in curves):
            raise InputError(
                f"{series.label!r} is a {curves[0].measure}, and its data go above "
                f"{curves[0].upper_bound:g}. Give them in the target's units."
            )
        curves = [replace(c, population=populations.get(c.location, c.population)) for c in curves]
        unsized = [c.location for c in curves if c.measure == "count" and not c.population]
        if unsized:
            notes.append(f"The hub gives no population for {listing(unsized)}, so one is assumed.")
            curves = list(with_populations(Panel.of(curves)))
        return cls(series, curves, known, [f"{series.label!r}: {note}" for note in notes + late])

    @property
    def disease(self) -> str | None:
        """The disease that the series' name tells."""
        return named_disease(self.series)

    def informs(self, other: "Signal") -> bool:
        """Tell whether this series may be read beside another, for the other's forecast.

        Counts that were revised after the round must not enter a replay that is free of them.
        """
        own, theirs = self.curves[0], other.curves[0]
        return (
            own.step_days == theirs.step_days
            and not (day_number(own.end) - day_number(theirs.end)) % own.step_days
            and (MAY_BE_REVISED in theirs.notes or MAY_BE_REVISED not in own.notes)
            and bool({c.location for c in self.curves} & {c.location for c in other.curves})
        )


def named_disease(target: Target) -> str | None:
    """Return the disease that a target's name or description tells, if any."""
    for word in plain_name(f"{target.name} {target.description}").split():
        with suppress(InputError):
            return disease_name(word)
    return None


def joined(signals: Sequence[Signal]) -> tuple[list[Epicurve], Snapshots]:
    """Return the signals' curves, location by location, and the releases that came before them."""
    curves = by_location([curve for signal in signals for curve in signal.curves])
    stores = {}
    for signal in signals:
        known = signal.known[-RELEASES[curves[0].step_days] - 1 :]
        places = [curve.location for curve in signal.curves]
        releases = {
            numbered_day(day, is_dated=True): held
            for day, release in zip(known.released, known, strict=True)
            if (held := _as_stream(release, signal.series, places))
        }
        stores[signal.series.name] = Snapshots.of(releases.values(), releases).vintages
    return curves, Snapshots.joined(stores)[:-1]


def _as_stream(
    curves: Sequence[Epicurve], series: Target, locations: Collection[str]
) -> list[Epicurve]:
    """The curves of these locations, in their order and spelling, as the series' stream."""
    named = {location_key(c.location): c for c in curves if c.age_group == ALL_AGES}
    measure = named_measure(series.units)
    return [
        replace(
            curve,
            location=name,
            stream=series.name,
            measure=curve.measure if measure == "count" else measure,
        )
        for name in locations or [curve.location for curve in named.values()]
        if (curve := named.get(location_key(name))) is not None
    ]


def _end(curve: Epicurve) -> dt.date:
    if not isinstance(curve.end, dt.date):
        raise InputError("A hub's data need calendar dates, not day numbers.")
    return curve.end
