"""A change of contacts over a span of days."""

import math
from dataclasses import dataclass
from numbers import Real

from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, as_day, day_number

MAX_SCALE = 10


@dataclass(frozen=True, kw_only=True)
class Intervention:
    """Multiplies contacts by `contact_scale` from `start` to `end`, both included.

    Without an end it lasts. Where interventions overlap, their scales multiply.
    """

    start: Day | str
    contact_scale: float
    end: Day | str | None = None

    def __post_init__(self) -> None:
        scale = self.contact_scale
        if not isinstance(scale, Real) or math.isnan(scale) or not 0 <= float(scale) <= MAX_SCALE:
            raise InputError(
                f"contact_scale must lie in 0…{MAX_SCALE}, where 0.3 cuts contacts by 70%; "
                f"got {scale!r}."
            )
        start = as_day(self.start)
        object.__setattr__(self, "start", start)
        if self.end is not None:
            end = as_day(self.end)
            if type(end) is not type(start) or day_number(end) < day_number(start):
                raise InputError(f"An intervention that starts on {start} cannot end on {end}.")
            object.__setattr__(self, "end", end)

    def __str__(self) -> str:
        until = "on" if self.end is None else f"to {self.end}"
        return f"contacts × {self.contact_scale:g} from {self.start} {until}"
