"""Finding a table's columns by their usual names."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import pandas as pd

from abm_sandwich.data.readers.limits import MAX_COLUMNS
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.errors import InputError


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


DATE_NAMES = names(
    "date, dates, datum, fecha, week ending, week end, week ending date, weekendingdate, "
    "target end date, week starting, week start, week beginning, time value, meldedatum"
)
WEEK_NAMES = names(
    "week, epiweek, epi week, mmwr week, mmwrweek, iso week, isoweek, year week, yearweek, "
    "week number, epidemiological week, woche, kalenderwoche, semana, semaine, settimana"
)
YEAR_NAMES = names("year, mmwr year, mmwryear, iso year, isoyear, epi year, epiyear, jahr")
DAY_NAMES = names("day, days, day number, time, t, timestamp, datetime, tag, dia, jour")
LOCATION_NAMES = names(
    "location, fips, county fips, fips code, geoid, geo value, location code, location id, "
    "location name, county, county name, district, municipality, city, area, area name, "
    "area code, region, region name, province, province state, state, state name, jurisdiction, "
    "country, country region, place, site, landkreis, bundesland"
)
POPULATION_NAMES = names("population, pop, population size, total population, einwohner")
COUNT_NAMES = names(
    "cases, case count, case counts, count, counts, incidence, value, observation, observed, n, "
    "confirmed, confirm, reported, onset, onsets, infections, admissions, hospitalizations, "
    "hospitalisations, positives, probable, suspected, falle, faelle, anzahl, casos, cas, casi"
)
USUAL_NAMES = frozenset(
    DATE_NAMES + WEEK_NAMES + YEAR_NAMES + DAY_NAMES + LOCATION_NAMES + POPULATION_NAMES
).union(COUNT_NAMES)


@lru_cache(maxsize=MAX_COLUMNS)
def plain_name(name: str) -> str:
    """A name in lower-case words, without accents or punctuation: `NewCases` is `new cases`."""
    letters = "".join(
        letter
        for letter in unicodedata.normalize("NFKD", name)
        if not unicodedata.combining(letter)
    )
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", letters)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def has_word(name: str, among: Iterable[str]) -> bool:
    return not set(plain_name(name).split()).isdisjoint(among)


def columns_named(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The columns that bear one of `names`, in the order of `names`."""
    ranks = {_squeezed(name): rank for rank, name in enumerate(names)}
    found = [column for column in table.columns if _squeezed(column) in ranks]
    return sorted(found, key=lambda column: ranks[_squeezed(column)])


def find_column(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    """The column with the first of `names` that the table has, in any case or punctuation."""
    found = columns_named(table, names)
    if len(found) > 1 and _squeezed(found[0]) == _squeezed(found[1]):
        raise InputError(
            f"{source_of(table)} has both {found[0]!r} and {found[1]!r}. Rename or remove one."
        )
    return found[0] if found else None


def require_column(table: pd.DataFrame, name: str) -> str:
    """The column that a user named."""
    column = name if name in table.columns else find_column(table, [str(name)])
    if column is None:
        raise InputError(
            f"{source_of(table)} has no column {name!r}. Its columns are {listing(table.columns)}."
        )
    return column


def _squeezed(name: str) -> str:
    return plain_name(name).replace(" ", "")
