"""Interventions: small objects that change an outbreak's state at the start of a day."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, as_day, day_number

Array = NDArray[np.float64]
Days = NDArray[np.int64]
# Draws how many of some people are chosen, if each is with some probability.
Binomial = Callable[[Array, Array], Array]

MAX_SCALE = 10


@dataclass(frozen=True, eq=False)
class DailyState:
    """The state that an intervention can change before a `day` is simulated, each (runs,).

    `new_cases` became infectious yesterday and are at large. `isolated` cases infect nobody.
    """

    day: Days
    contact_rate: Array
    susceptible: Array
    new_cases: Array
    isolated: Array


@dataclass(frozen=True, kw_only=True)
class Action(ABC):
    """An intervention of any kind, from `start` to `end`, both included."""

    start: Day | str
    end: Day | str | None = None

    def __post_init__(self) -> None:
        start = as_day(self.start)
        object.__setattr__(self, "start", start)
        if self.end is not None:
            end = as_day(self.end)
            if type(end) is not type(start) or day_number(end) < day_number(start):
                raise InputError(f"An intervention that starts on {start} cannot end on {end}.")
            object.__setattr__(self, "end", end)

    def __str__(self) -> str:
        return self.describe(str)

    @property
    def span(self) -> tuple[int, float]:
        """The day numbers of the first and the last day on which it acts."""
        last = np.inf if self.end is None else day_number(as_day(self.end))
        return day_number(as_day(self.start)), last

    def is_on(self, days: Days) -> NDArray[np.bool]:
        """Say for each of `days`, which are day numbers, whether the intervention acts on it."""
        first, last = self.span
        return (days >= first) & (days <= last)

    @abstractmethod
    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        """Return the state as this intervention leaves it, using `binomial` to choose people."""

    @abstractmethod
    def describe(self, spell: Callable[[object], str]) -> str:
        """Say in a phrase what is done, with the days as `spell` writes them."""

    def _period(self, spell: Callable[[object], str]) -> str:
        return f"from {spell(self.start)} {'on' if self.end is None else f'to {spell(self.end)}'}"


@dataclass(frozen=True, kw_only=True)
class Intervention(Action):
    """Multiplies everyone's contacts by `contact_scale` for a period.

    Where interventions overlap, their scales multiply.

    Args:
        start: The first day, as a date, ISO text or, for counts without dates, a day number.
        end: The last day. Without one, the intervention lasts.
        contact_scale: A factor from 0 to 10. For example, 0.3 cuts contacts by 70%.
    """

    contact_scale: float

    def __post_init__(self) -> None:
        _check_range("contact_scale", self.contact_scale, MAX_SCALE, "0.3 cuts contacts by 70%")
        super().__post_init__()

    def scale_on(self, days: Days) -> Array:
        """Return the factor on contacts for each of `days`, which are day numbers."""
        return np.where(self.is_on(days), self.contact_scale, 1.0)

    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        return replace(state, contact_rate=state.contact_rate * self.scale_on(state.day))

    def describe(self, spell: Callable[[object], str]) -> str:
        return f"contacts × {self.contact_scale:g} {self._period(spell)}"


@dataclass(frozen=True, kw_only=True)
class Vaccination(Action):
    """Makes a share of the susceptible immune, at once or evenly over a period.

    Args:
        start: The day on which protection begins, as a date, ISO text or a day number.
        end: The last such day of a campaign. Without one, all are protected on `start`.
        share: Coverage × efficacy, from 0 to 1.
    """

    share: float

    def __post_init__(self) -> None:
        _check_range("share", self.share, 1, "0.7 is 70% of the susceptible")
        super().__post_init__()

    @property
    def span(self) -> tuple[int, float]:
        first, last = super().span
        return first, first if self.end is None else last

    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        first, last = self.span
        daily = self.share / (last - first + 1)
        not_yet_reached = 1 - daily * (np.clip(state.day, first, last) - first)
        chance = np.minimum(daily / not_yet_reached, 1) * self.is_on(state.day)
        return replace(state, susceptible=state.susceptible - binomial(state.susceptible, chance))

    def describe(self, spell: Callable[[object], str]) -> str:
        when = f"on {spell(self.start)}" if self.end is None else self._period(spell)
        return f"vaccination of {100 * self.share:g}% of the susceptible {when}"


@dataclass(frozen=True, kw_only=True)
class Isolation(Action):
    """Stops a share of new cases from infecting anyone.

    They still count as cases. Those who were infectious before the start go on transmitting.

    Args:
        start: The first day whose new cases are isolated, as a date, ISO text or a day number.
        end: The last such day. Without one, the intervention lasts.
        share: The share of new cases that are isolated, from 0 to 1.
    """

    share: float

    def __post_init__(self) -> None:
        _check_range("share", self.share, 1, "0.5 is half of the new cases")
        super().__post_init__()

    def act(self, state: DailyState, binomial: Binomial) -> DailyState:
        found = binomial(state.new_cases, self.share * self.is_on(state.day - 1).astype(float))
        return replace(state, new_cases=state.new_cases - found, isolated=state.isolated + found)

    def describe(self, spell: Callable[[object], str]) -> str:
        return f"isolation of {100 * self.share:g}% of new cases {self._period(spell)}"


def _check_range(name: str, value: object, most: float, example: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must lie in 0…{most}, where {example}; got {value!r}.")
