"""The contacts and ages of 34 countries and 52 areas of the United States.

They are from Mistry et al. 2021, Nature Communications 12:323, under the licence in LICENSE.txt.
Their single-year matrices were weighted by setting, pooled into five-year bands and rounded.
"""

from difflib import get_close_matches
from functools import cache
from pathlib import Path

import numpy as np

from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import AgeBand
from abm_sandwich.model.contacts.matrices import AgeDistribution, Contacts
from abm_sandwich.model.intervention import SETTINGS, listed

FILE = Path(__file__).with_name("matrices.npz")
BANDS = (*(AgeBand(low, low + 5) for low in range(0, 75, 5)), AgeBand(75, np.inf))
MEAN = "the mean of 34 countries"
_STATE = "United States/"
_OTHER_NAMES = {
    "us": "unitedstates",
    "usa": "unitedstates",
    "unitedstatesofamerica": "unitedstates",
    "uk": "unitedkingdom",
    "czech": "czechia",
    "czechrepublic": "czechia",
    "thenetherlands": "netherlands",
}


def packaged_contacts(name: str) -> Contacts:
    """Return the contacts of a country or a US state, named in any letter case."""
    places, key = _places(), _letters(name)
    by_key = {_letters(n): place for place in places for n in (place, place.removeprefix(_STATE))}
    if (place := by_key.get(_OTHER_NAMES.get(key, key))) is None:
        guess = "".join(f" Is it {by_key[k]}?" for k in get_close_matches(key, by_key, 1, 0.8))
        countries = [place for place in places if not place.startswith(_STATE)]
        raise InputError(
            f"contacts is {name!r}, which is neither a file nor a packaged place.{guess} Choose a "
            f"US state by its name, or {listed(countries, 'or')}."
        )
    return places[place]


@cache
def mean_contacts() -> Contacts:
    """Return the mean of the countries' contacts, for the mean of their ages."""
    countries = [own for place, own in _places().items() if not place.startswith(_STATE)]
    by_setting = np.mean([own.by_setting for own in countries], axis=0)
    ages = AgeDistribution(BANDS, np.mean([own.ages.shares for own in countries], axis=0))
    return Contacts(MEAN, BANDS, SETTINGS, by_setting, ages, is_of_those_ages=True)


@cache
def _places() -> dict[str, Contacts]:
    with np.load(FILE) as stored:
        places, contacts, people = stored["places"].tolist(), stored["contacts"], stored["people"]
    return {
        place: Contacts(
            f"{place.removeprefix(_STATE)}, USA" if place.startswith(_STATE) else place,
            BANDS,
            SETTINGS,
            by_setting.astype(float),
            AgeDistribution(BANDS, ages / ages.sum()),
            is_of_those_ages=True,
        )
        for place, by_setting, ages in zip(places, contacts, people, strict=True)
    }


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name)).casefold()
