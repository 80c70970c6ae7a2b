"""Which locations are simulated by age, in which bands, and whom their streams count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.data.contacts import contacts_from
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.engine.groups import MAX_GROUPS
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.age_groups import NOBODY, band_of, bands_between, shares_of_people
from abm_sandwich.forecasting.planning import choices, each_action, is_for
from abm_sandwich.model.age_groups import ALL_AGES, AgeBand, age_band
from abm_sandwich.model.age_profiles import AGE_PROFILES, AgeProfile
from abm_sandwich.model.contacts.matrices import Contacts
from abm_sandwich.model.intervention import SETTINGS, Action, Intervention, Vaccination, listed
from abm_sandwich.model.mixing import USUAL_BANDS, Mixing
from abm_sandwich.model.model import Model
from abm_sandwich.model.scenarios import Scenarios
from abm_sandwich.model.surveillance import SurveillanceModel


@dataclass(frozen=True, eq=False)
class AgeStructure:
    """One location's `mixing`, the `shares` of its people in each band, and its panel's `rows`."""

    mixing: Mixing
    shares: Array
    rows: Sequence[int]


@dataclass(frozen=True, eq=False)
class Ages:
    """The `places` that are simulated by age: those with age groups, or with a plan by age."""

    panel: Panel
    knowledge: Knowledge
    contacts: Contacts | None
    places: Mapping[str, AgeStructure]

    @classmethod
    def of(
        cls, panel: Panel, model: Model, knowledge: Knowledge, scenarios: Scenarios | None
    ) -> Ages:
        """Fit the contacts to each such location, and refuse a plan that does not fit them."""
        by_age = [pair for pair in each_action(scenarios) if pair[1].is_by_age]
        is_asked = by_age or "age_group" in panel.key_columns or knowledge.contacts is not None
        if not is_asked or not isinstance(model, SurveillanceModel):
            return cls(panel, knowledge, None, {})
        contacts, places = contacts_from(knowledge.contacts), {}
        for subject, action in by_age:
            _check_setting(subject, action, contacts)
        for (location,), rows in rows_by(panel, "location").items():
            curves = [panel[row] for row in rows]
            actions = [pair for pair in by_age if is_for(pair[1], curves[0])]
            groups = sorted({band for curve in curves if (band := band_of(curve))})
            has_total = any(curve.age_group == ALL_AGES for curve in curves)
            if actions and not (groups and has_total):
                _check_totals(actions[0][0], curves, knowledge)
            if groups and has_total:
                for subject, action in actions:
                    _check_ages(subject, action, groups, curves[0])
                places[location] = _structure(groups, groups, curves, rows, contacts)
            elif actions:
                # Counts without ages get the usual bands or the matrix's, cut at the plans' ages.
                named = [band for pair in actions for band in _named_bands(*pair, USUAL_BANDS)]
                own = USUAL_BANDS if contacts.is_of_those_ages else contacts.bands
                usual = own if len(own) < MAX_GROUPS else USUAL_BANDS
                places[location] = _structure([*usual, *named], named, curves, rows, contacts)
        return cls(panel, knowledge, contacts, places)

    def profile_of(self, curve: Epicurve) -> AgeProfile | None:
        """Return the usual rates by age in a stream, if its kind and the disease tell them."""
        return AGE_PROFILES.get((self.knowledge.disease or "", curve.kind))

    def doses(self, curve: Epicurve, actions: Sequence[Action], last_day: int) -> float:
        """Count the doses that a curve's location gives by `last_day`, or 0 if it cannot tell."""
        if curve.population is None or curve.is_scaled:
            return 0.0
        doses, place = 0.0, self.places.get(curve.location)
        for action in actions:
            if isinstance(action, Vaccination) and is_for(action, curve):
                share = 1 if place is None else place.shares @ place.mixing.bands_of(action)
                doses += action.doses_by(last_day, float(share * curve.population))
        return doses

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Say in sentences what was taken for granted about contacts, and about who is counted."""
        if self.contacts is None or not self.places:
            return ()
        name = self.contacts.name
        if self.knowledge.contacts is None:
            said = [
                f"No contacts were given, so age groups meet as in {name}. Name a country, a US "
                "state or a matrix of your own with --contacts (contacts= in Python)."
            ]
        else:
            said = [f"Age groups meet as in the contact matrix of {name}."]
        is_named = self.knowledge.contacts is not None and self.contacts.is_of_those_ages
        for place in self.places.values():
            if np.allclose(place.shares, self.contacts.ages.within(place.mixing.bands), rtol=0.002):
                said.append(
                    f"People are as old as in {name if is_named else 'a typical country'} in about "
                    "2010. If they are not, give each age group's population."
                )
            curves = [self.panel[row] for row in place.rows]
            for rows in rows_by(curves, "stream").values():
                if len(rows) == 1:
                    said.append(self._who_is_counted(curves[rows[0]]))
        return tuple(dict.fromkeys(said))

    def _who_is_counted(self, curve: Epicurve) -> str:
        counts = f"the counts of {curve.stream}" if curve.stream else "the counts"
        if profile := self.profile_of(curve):
            return f"Where {counts} are not by age, their rates vary by age as do {profile.source}."
        return (
            f"Where {counts} are not by age, an infection is taken to be counted equally often at "
            "every age. Give counts by age if some ages fall more ill than others."
        )


def _structure(
    cuts: Sequence[AgeBand],
    needed: Sequence[AgeBand],
    curves: Sequence[Epicurve],
    rows: Sequence[int],
    contacts: Contacts,
) -> AgeStructure:
    """Simulate the bands between `cuts` that have contacts, which all of the `needed` must."""
    known = AgeBand(contacts.bands[0].low, contacts.bands[-1].high)
    for band in needed:
        if not known.overlaps(band):
            raise InputError(
                f"The contacts in {contacts.name} are of the ages {known.name}, and so have none "
                f"for {band.name}."
            )
    bands = [band for band in bands_between(cuts) if known.overlaps(band)]
    is_peopled = shares_of_people(bands, curves, contacts.ages) > 2 * NOBODY
    bands = [
        band
        for band, has_people in zip(bands, is_peopled, strict=True)
        if has_people or any(map(band.overlaps, needed))
    ]
    if len(bands) > MAX_GROUPS:
        raise InputError(
            f"There may be {MAX_GROUPS} age groups at most, and {curves[0].name} has {len(bands)}. "
            "Join them into wider bands."
        )
    shares = shares_of_people(bands, curves, contacts.ages)
    mixing = Mixing(tuple(bands), contacts.settings, contacts.regrouped(bands, shares))
    return AgeStructure(mixing, shares, rows)


def _named_bands(subject: str, action: Action, groups: Sequence[AgeBand]) -> list[AgeBand]:
    for text in action.ages:
        if age_band(text) is None:
            names = choices([group.name for group in groups])
            raise InputError(
                f"{subject} names the ages {text!r}. Write them in years, as in {names}."
            )
    return [band for text in action.ages if (band := age_band(text))]


def _check_ages(subject: str, action: Action, groups: Sequence[AgeBand], curve: Epicurve) -> None:
    """Refuse ages that are not one group of a location, or several."""
    lows, highs = zip(*groups, strict=True)
    for band in _named_bands(subject, action, groups):
        if band.low not in lows or band.high not in highs:
            raise InputError(
                f"{subject} names the ages {band.name}, and the age groups of {curve.name} are "
                f"{choices([group.name for group in groups])}. Name one or more of those."
            )


def _check_totals(subject: str, curves: Sequence[Epicurve], knowledge: Knowledge) -> None:
    if all(curve.age_group != ALL_AGES for curve in curves):
        raise InputError(
            f"{subject} names ages or a setting, which takes the total of {curves[0].name} beside "
            "its age groups. Give that or the groups' populations, and use run_sandwich."
        )
    if knowledge.contacts is None:
        raise InputError(
            f"{subject} names ages or a setting, and the counts of {curves[0].name} are not by "
            "age. Say who meets whom with --contacts, as in --contacts Germany (contacts= in "
            "Python)."
        )


def _check_setting(subject: str, action: Action, contacts: Contacts) -> None:
    named = action.setting if isinstance(action, Intervention) else ()
    for setting in (name for name in named if name not in contacts.settings):
        known = [name for name in contacts.settings if name in SETTINGS]
        has = f"only {listed(known)}" if known else f"no column setting of {listed(SETTINGS, 'or')}"
        raise InputError(f"{subject} names the setting {setting!r}, and {contacts.name} has {has}.")
