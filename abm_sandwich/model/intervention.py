"""What can be done about an outbreak. Each intervention acts on the state, morning by morning."""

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
# How many of these people are picked, if each is with this chance.
Pick = Callable[[Array, Array], Array]

MAX_SCALE = 10


@dataclass(frozen=True, eq=False)
class Morning:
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
        first, last = self.span
        return (days >= first) & (days <= last)

    @abstractmethod
    def act(self, morning: Morning, pick: Pick) -> Morning:
        """The morning as this intervention leaves it."""

    @abstractmethod
    def describe(self, spell: Callable[[object], str]) -> str:
        """A phrase that says what is done, with the days as `spell` writes them."""

    def _period(self, spell: Callable[[object], str]) -> str:
        return f"from {spell(self.start)} {'on' if self.end is None else f'to {spell(self.end)}'}"


@dataclass(frozen=True, kw_only=True)
class Intervention(Action):
    """Multiplies contacts by `contact_scale` from `start` to `end`, both included.

    Without an end it lasts. Where interventions overlap, their scales multiply.
    """

    contact_scale: float

    def __post_init__(self) -> None:
        _check_range("contact_scale", self.contact_scale, MAX_SCALE, "0.3 cuts contacts by 70%")
        super().__post_init__()

    def scale_on(self, days: Days) -> Array:
        return np.where(self.is_on(days), self.contact_scale, 1.0)

    def act(self, morning: Morning, pick: Pick) -> Morning:
        return replace(morning, contact_rate=morning.contact_rate * self.scale_on(morning.day))

    def describe(self, spell: Callable[[object], str]) -> str:
        return f"contacts × {self.contact_scale:g} {self._period(spell)}"


@dataclass(frozen=True, kw_only=True)
class Vaccination(Action):
    """Makes this `share` of the susceptible immune on `start`, or bit by bit up to an `end`.

    The share is coverage × efficacy, and the days are those on which protection begins.
    """

    share: float

    def __post_init__(self) -> None:
        _check_range("share", self.share, 1, "0.7 is 70% of the susceptible")
        super().__post_init__()

    @property
    def span(self) -> tuple[int, float]:
        first, last = super().span
        return first, first if self.end is None else last

    def act(self, morning: Morning, pick: Pick) -> Morning:
        first, last = self.span
        daily = self.share / (last - first + 1)
        not_yet_reached = 1 - daily * (np.clip(morning.day, first, last) - first)
        chance = np.minimum(daily / not_yet_reached, 1) * self.is_on(morning.day)
        return replace(morning, susceptible=morning.susceptible - pick(morning.susceptible, chance))

    def describe(self, spell: Callable[[object], str]) -> str:
        when = f"on {spell(self.start)}" if self.end is None else self._period(spell)
        return f"vaccination of {100 * self.share:g}% of the susceptible {when}"


@dataclass(frozen=True, kw_only=True)
class Isolation(Action):
    """This `share` of those who become infectious from `start` to `end` infect nobody.

    They still count as cases. Those who were infectious before the start go on transmitting.
    """

    share: float

    def __post_init__(self) -> None:
        _check_range("share", self.share, 1, "0.5 is half of the new cases")
        super().__post_init__()

    def act(self, morning: Morning, pick: Pick) -> Morning:
        found = pick(morning.new_cases, self.share * self.is_on(morning.day - 1).astype(float))
        return replace(
            morning, new_cases=morning.new_cases - found, isolated=morning.isolated + found
        )

    def describe(self, spell: Callable[[object], str]) -> str:
        return f"isolation of {100 * self.share:g}% of new cases {self._period(spell)}"


def _check_range(name: str, value: object, most: float, example: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must lie in 0…{most}, where {example}; got {value!r}.")
