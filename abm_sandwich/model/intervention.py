"""Interventions: small objects that change an outbreak's state at the start of a day."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.model.age_groups import ALL_AGES, age_group_name
from abm_sandwich.model.days import Day, as_day, day_number

Array = NDArray[np.float64]
Days = NDArray[np.int64]
# Draws how many of some people are chosen, if each is with some probability.
Binomial = Callable[[Array, Array], Array]
Names = str | Sequence[str]

SETTINGS = ("home", "school", "work", "other")
MAX_SCALE = 10
MAX_DOSES = 1_000_000_000
MAX_AFTER_DAYS = 60


@dataclass(frozen=True, eq=False)
class DailyState:
    """The state that an intervention can change before a `day` is simulated, each (runs,).

    `new_cases` became infectious yesterday and are at large. Row k of `older_cases` (days, runs)
    holds those at large who did so k + 1 days before that. `isolated` cases infect nobody.

    A run is one age group, or all ages. `eligible` counts the people that the intervention is for,
    in all the groups of the run's epidemic.
    """

    day: Days
    contact_rate: Array
    susceptible: Array
    new_cases: Array
    isolated: Array
    older_cases: Array
    eligible: Array


@dataclass(frozen=True, kw_only=True)
class Action(ABC):
    """An intervention of any kind, from `start` to `end`, both included.

    It is for the people of these `ages` in these `locations`. Each is a name or a list of names,
    and is kept as a tuple, which is empty for all.
    """

    start: Day | str
    end: Day | str | None = None
    ages: Names = ()
    locations: Names = ()

    def __post_init__(self) -> None:
        start = as_day(self.start)
        object.__setattr__(self, "start", start)
        if self.end is not None:
            end = as_day(self.end)
            if type(end) is not type(start) or day_number(end) < day_number(start):
                raise InputError(f"An intervention that starts on {start} cannot end on {end}.")
            object.__setattr__(self, "end", end)
        ages = _names("ages", self.ages, '"65+" or ["0-4", "5-17"]')
        object.__setattr__(self, "ages", () if ALL_AGES in map(age_group_name, ages) else ages)
        places = _names("locations", self.locations, '"Utah" or ["Utah", "Ohio"]', codes=True)
        object.__setattr__(self, "locations", places)

    def __str__(self) -> str:
        return self.describe(str)

    @property
    def span(self) -> tuple[int, float]:
        """The day numbers of the first and the last day on which it acts."""
        last = np.inf if self.end is None else day_number(as_day(self.end))
        return day_number(as_day(self.start)), last

    @property
    def is_by_age(self) -> bool:
        """Whether it takes age groups and their contacts to simulate it."""
        return bool(self.ages)

    @property
    def days_followed(self) -> int:
        """The number of rows of `older_cases` that it reads."""
        return 0

    def is_on(self, days: Days) -> NDArray[np.bool]:
        """Say for each of `days`, which are day numbers, whether the intervention acts on it."""
        first, last = self.span
        return (days >= first) & (days <= last)

    @abstractmethod
    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        """Return the state as this intervention leaves it, using `binomial` to choose people.

        What it does to runs outside its `ages` and `locations` is discarded.
        """

    @abstractmethod
    def describe(self, spell: Callable[[object], str]) -> str:
        """Say in a phrase what is done, with the days as `spell` writes them."""

    def _period(self, spell: Callable[[object], str]) -> str:
        return f"from {spell(self.start)} {'on' if self.end is None else f'to {spell(self.end)}'}"

    @property
    def _whom(self) -> str:
        ages = f" aged {listed(self.ages)}" if self.ages else ""
        return ages + (f" in {listed(self.locations)}" if self.locations else "")


@dataclass(frozen=True, kw_only=True)
class Intervention(Action):
    """Multiplies contacts by `contact_scale` for a period.

    Where interventions overlap, their scales multiply.

    Args:
        start: The first day, as a date, ISO text or, for counts without dates, a day number.
        end: The last day. Without one, the intervention lasts.
        contact_scale: A factor from 0 to 10. For example, 0.3 cuts contacts by 70%.
        setting: Scale only the contacts at "home", "school", "work" or "other" places, or a list.
        ages: Scale only the contacts in which either person is of these ages, such as "65+".
        locations: Act only in these locations.
    """

    contact_scale: float
    setting: Names = ()

    def __post_init__(self) -> None:
        _check_range("contact_scale", self.contact_scale, MAX_SCALE, "0.3 cuts contacts by 70%")
        settings = _names("setting", self.setting, '"school"')
        for name in settings:
            if name.casefold() not in SETTINGS:
                raise InputError(f"setting must be {listed(SETTINGS, 'or')}; got {name!r}.")
        object.__setattr__(self, "setting", tuple(dict.fromkeys(map(str.casefold, settings))))
        super().__post_init__()

    @property
    def is_by_age(self) -> bool:
        return bool(self.ages or self.setting)

    def scale_on(self, days: Days) -> Array:
        """Return the factor on contacts for each of `days`, which are day numbers."""
        return np.where(self.is_on(days), self.contact_scale, 1.0)

    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        if self.is_by_age:  # It acts on the contact matrix, in `Plan.mixing_on`.
            return state
        return replace(state, contact_rate=state.contact_rate * self.scale_on(state.day))

    def describe(self, spell: Callable[[object], str]) -> str:
        what = f"{listed(self.setting)} contacts".strip() + (" of people" if self.ages else "")
        return f"{what}{self._whom} × {self.contact_scale:g} {self._period(spell)}"


@dataclass(frozen=True, kw_only=True)
class Vaccination(Action):
    """Vaccinates a `share` of the people, or gives some `doses` a day.

    A person gets one dose, whether or not they are already immune. It protects fully, with the
    chance `efficacy`, or not at all.

    Args:
        start: The day on which protection begins, as a date, ISO text or a day number.
        end: The last such day of a campaign. Without one, a `share` is all vaccinated on `start`,
            and `doses` go on until everyone has had one.
        share: The coverage, from 0 to 1, reached evenly. Without `efficacy`, coverage × efficacy.
        doses: The doses a day in each location, in place of `share`.
        efficacy: The chance that a dose protects, from 0 to 1. By default it is 1.
        ages: Vaccinate only these ages, such as "65+". They share the doses by their numbers.
        locations: Vaccinate only in these locations.
    """

    share: float | None = None
    doses: float | None = None
    efficacy: float | None = None

    def __post_init__(self) -> None:
        if (self.share is None) == (self.doses is None):
            raise InputError("A vaccination needs either the key 'share' or the key 'doses'.")
        if self.doses is None:
            _check_range("share", self.share, 1, "0.7 is 70% of the susceptible")
        else:
            _check_range("doses", self.doses, MAX_DOSES, "5000 is that many a day")
        if self.efficacy is not None:
            _check_range("efficacy", self.efficacy, 1, "0.6 protects 60% of the vaccinated")
        super().__post_init__()

    @property
    def span(self) -> tuple[int, float]:
        first, last = super().span
        return first, first if self.end is None and self.doses is None else last

    def coverage(self, day: Days | int, eligible: Array | float) -> Array:
        """Return the share of the `eligible` people who have had a dose by the end of a `day`."""
        first, last = self.span
        days = np.clip(day, first - 1, last) - (first - 1)
        if self.share is not None:
            return self.share * days / (last - first + 1)
        return np.minimum((self.doses or 0) * days / np.maximum(eligible, 1), 1)

    def doses_by(self, day: int, eligible: float) -> float:
        """Count the doses given by the end of a `day`. A `share` alone tells none."""
        is_known = self.doses is not None or self.efficacy is not None
        return float(np.round(self.coverage(day, eligible) * eligible)) if is_known else 0.0

    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        if not self.is_on(state.day).any():
            return state
        efficacy = 1 if self.efficacy is None else self.efficacy
        before, after = (efficacy * self.coverage(state.day - k, state.eligible) for k in (1, 0))
        chance = (after - before) / np.maximum(1 - before, np.finfo(float).tiny)
        return replace(state, susceptible=state.susceptible - binomial(state.susceptible, chance))

    def describe(self, spell: Callable[[object], str]) -> str:
        when = f"on {spell(self.start)}" if self.span[1] == self.span[0] else self._period(spell)
        efficacy = "" if self.efficacy is None else f" at {100 * self.efficacy:g}% efficacy"
        if self.share is None:
            whom = f" of people{self._whom}" if self.ages else self._whom
            return f"vaccination{whom} with {self.doses:,.10g} doses a day{efficacy} {when}"
        whom = "the susceptible" if self.efficacy is None else "people"
        return f"vaccination of {100 * self.share:g}% of {whom}{self._whom}{efficacy} {when}"


@dataclass(frozen=True, kw_only=True)
class Isolation(Action):
    """Stops a share of new cases from infecting anyone, at once or after some days.

    They still count as cases. Those who were infectious before the start go on transmitting.

    Args:
        start: The first day whose new cases are isolated, as a date, ISO text or a day number.
        end: The last such day. Without one, the intervention lasts.
        share: The share of new cases that are isolated, from 0 to 1.
        after_days: The whole days for which a case is infectious and at large before that.
        ages: Isolate only cases of these ages, such as "5-17".
        locations: Isolate only in these locations.
    """

    share: float
    after_days: int = 0

    def __post_init__(self) -> None:
        _check_range("share", self.share, 1, "0.5 is half of the new cases")
        days = whole_number("after_days", self.after_days, 0, MAX_AFTER_DAYS)
        object.__setattr__(self, "after_days", days)
        super().__post_init__()

    @property
    def days_followed(self) -> int:
        return self.after_days

    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        cases = np.vstack([state.new_cases, state.older_cases])
        is_sought = self.is_on(state.day - 1 - self.after_days)
        found = binomial(cases[self.after_days], self.share * is_sought.astype(float))
        cases[self.after_days] -= found
        isolated = state.isolated + found
        return replace(state, new_cases=cases[0], older_cases=cases[1:], isolated=isolated)

    def describe(self, spell: Callable[[object], str]) -> str:
        days = self.after_days
        delay = f" after {days} day{'s' * (days > 1)}" if days else ""
        cases = f"{100 * self.share:g}% of new cases{self._whom}"
        return f"isolation of {cases}{delay} {self._period(spell)}"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Join names as a sentence does: "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _names(key: str, value: object, example: str, codes: bool = False) -> tuple[str, ...]:
    """One name or several, as a tuple. With `codes`, a whole number is a name too."""
    if value is None or (isinstance(value, tuple) and not value):
        return ()
    names = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    kinds = (str, Integral) if codes else (str,)
    if not names or not all(isinstance(name, kinds) and str(name).strip() for name in names):
        raise InputError(
            f"{key} must be a name or a list of names, as in {example}; got {value!r}."
        )
    return tuple(dict.fromkeys(str(name).strip() for name in names))


def _check_range(name: str, value: object, most: float, example: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must lie in 0…{most:,}, where {example}; got {value!r}.")
