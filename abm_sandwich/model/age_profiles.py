"""Who is counted, by age, for counts that do not say."""

from dataclasses import dataclass

import numpy as np

from abm_sandwich.model.age_groups import AgeBand
from abm_sandwich.model.intervention import Array

# The standard deviation of a band's log rate, from one place or season to another.
PROFILE_SPREAD = 0.3


@dataclass(frozen=True)
class AgeProfile:
    """The relative `rates` per person in some counts, by the first age of each band."""

    source: str
    rates: dict[float, float]

    @property
    def bands(self) -> list[AgeBand]:
        """The band of each rate."""
        edges = [*self.rates, np.inf]
        return list(map(AgeBand, edges, edges[1:]))

    @property
    def values(self) -> Array:
        """The rates, from the youngest band on."""
        return np.array(list(self.rates.values()))


_FLU = AgeProfile(
    "influenza admissions in the CDC's FluSurv-NET, 2009 to 2023",
    {0: 0.34, 5: 0.095, 18: 0.12, 50: 0.32, 65: 1},
)
_RSV = AgeProfile(
    "RSV admissions in the CDC's RSV-NET, 2018 to 2023",
    {0: 1, 0.5: 0.4, 1: 0.26, 2: 0.092, 5: 0.006, 18: 0.0023, 50: 0.0082, 65: 0.016, 75: 0.041},
)
# By disease and kind of stream.
AGE_PROFILES = {
    ("flu", "admissions"): _FLU,
    ("flu", "deaths"): _FLU,
    ("rsv", "admissions"): _RSV,
    ("covid", "admissions"): AgeProfile(
        "COVID-19 admissions reported to the Robert Koch-Institut, 2021 to 2023",
        {0: 0.11, 5: 0.032, 15: 0.073, 35: 0.1, 60: 0.29, 80: 1},
    ),
    ("covid", "deaths"): AgeProfile(
        "COVID-19 deaths reported to the Robert Koch-Institut, 2020 to 2023",
        {0: 0.00069, 5: 0.00027, 15: 0.0013, 35: 0.016, 60: 0.15, 80: 1},
    ),
}
