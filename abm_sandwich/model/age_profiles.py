"""Who is infected and who is counted, by age, before a file's own counts are seen."""

from dataclasses import dataclass

import numpy as np

from abm_sandwich.model.age_groups import AgeBand
from abm_sandwich.model.intervention import Array

# From one of FluSurv-NET's places and seasons to another, a band's log rate has a standard
# deviation of 0.5 about the others'. These are the parts of susceptibility and of severity in it.
SUSCEPTIBILITY_SPREAD, SEVERITY_SPREAD = 0.3, 0.4
# That of a severity which is our choice: a factor of two either way.
_CHOSEN_SPREAD = 0.7
# Relative susceptibility at 0-4, 5-17, 18-49, 50-64 and 65+, of our choice. Children have met fewer
# strains of flu and RSV than adults have, and catch COVID-19 less easily.
SUSCEPTIBILITY = {
    "flu": (1.2, 1.2, 1, 1, 1),
    "rsv": (1.5, 1.2, 1, 1, 1),
    "covid": (0.7, 0.7, 1, 1, 1),
}


@dataclass(frozen=True)
class AgeProfile:
    """The relative `rates` of some counts, by the first age of each band.

    They are per person if the profile `is_measured`, and otherwise per infection.
    """

    source: str
    rates: dict[float, float]
    is_measured: bool = True

    @property
    def spread(self) -> float:
        """The standard deviation of a band's log rate."""
        measured = float(np.hypot(SUSCEPTIBILITY_SPREAD, SEVERITY_SPREAD))
        return measured if self.is_measured else _CHOSEN_SPREAD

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
_OF_THE_OLD = {
    "admissions": AgeProfile(
        "the admissions of a disease that is most severe in the old",
        {0: 2, 5: 0.5, 18: 1, 50: 2.5, 65: 8},
        is_measured=False,
    ),
    "deaths": AgeProfile(
        "the deaths of a disease that is most severe in the old",
        {0: 1, 5: 0.3, 18: 1, 50: 5, 65: 40},
        is_measured=False,
    ),
}
_OF_BOTH_ENDS = AgeProfile(
    "those of a disease that is most severe in young children and in the old",
    {0: 3, 5: 1, 50: 1.5, 65: 3},
    is_measured=False,
)
_OF_INFANTS = AgeProfile(
    "those of a disease that is most severe in infants",
    {0: 50, 1: 5, 5: 1, 65: 4},
    is_measured=False,
)

# By disease, if one is named, and kind of stream. Ebola and Marburg are severe at every age.
AGE_PROFILES = {
    **{(d, kind): own for d in ("", "flu", "rsv", "mers") for kind, own in _OF_THE_OLD.items()},
    **{
        (disease, kind): _OF_BOTH_ENDS
        for disease in ("measles", "mpox", "dengue", "chikungunya", "zika", "cholera")
        for kind in _OF_THE_OLD
    },
    **{("pertussis", kind): _OF_INFANTS for kind in _OF_THE_OLD},
    ("flu", "admissions"): _FLU,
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
