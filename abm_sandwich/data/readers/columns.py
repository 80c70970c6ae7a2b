"""Find a table's columns by their usual names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import filterfalse

import pandas as pd

from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.errors import InputError


def words(text: str) -> frozenset[str]:
    """Split a text into a set of words."""
    return frozenset(text.split())


def names(text: str) -> tuple[str, ...]:
    """Split a text at its commas into names."""
    return tuple(name.strip() for name in text.split(","))


DATE_NAMES = names(
    "date, dates, datum, fecha, week ending, week end, week ending date, "
    "target end date, week starting, week start, week beginning, time value, meldedatum"
)
WEEK_NAMES = names(
    "week, epiweek, mmwr week, iso week, year week, week number, epidemiological week, "
    "woche, kalenderwoche, meldewoche, semana, semaine, settimana"
)
YEAR_NAMES = names("year, mmwr year, iso year, epi year, jahr, meldejahr, ano, anno, annee, 年")
DAY_NAMES = names("day, days, day number, time, t, timestamp, datetime, tag, dia, jour")
LOCATION_NAMES = names(
    "location, fips, county fips, fips code, geoid, geo value, location code, location id, "
    "location name, county, county name, district, municipality, city, area, area name, "
    "area code, region, region name, province, province state, state, state name, jurisdiction, "
    "country, country region, place, site, geography, geographic aggregation, geo name, "
    "reporting area, landkreis, bundesland"
)
POPULATION_NAMES = names(
    "population, pop, population size, total population, residents, inhabitants, einwohner, "
    "bevolkerung, poblacion, populacao, popolazione"
)
AGE_NAMES = names(
    "age group, age groups, age, ages, age band, age class, age category, age range, agegrp, "
    "age years, age group years, altersgruppe, grupo edad, classe age, faixa etaria"
)
COUNT_NAMES = names(
    "cases, case count, case counts, count, counts, incidence, value, observation, observed, n, "
    "confirmed, confirm, reported, onset, onsets, infections, admissions, hospitalizations, "
    "hospitalisations, positives, probable, suspected, falle, faelle, anzahl, casos, cas, casi"
)
TIME_NAMES = DATE_NAMES + WEEK_NAMES + DAY_NAMES
_USUAL_NAMES = frozenset(
    name.replace(" ", "")
    for name in TIME_NAMES + YEAR_NAMES + LOCATION_NAMES + POPULATION_NAMES + COUNT_NAMES
)
_CAMEL_CASE, _WORD = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])"), re.compile(r"[^\W_]+")


def plain_name(name: str) -> str:
    """Return a name in lower-case words, without accents or punctuation: `new cases`."""
    if not name.isascii():
        name = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", name)))
    return " ".join(_WORD.findall(_CAMEL_CASE.sub(" ", name).casefold()))


def usual_names_in(row: Sequence[str]) -> int:
    """Count the usual names of columns among a row's cells."""
    return len(_USUAL_NAMES.intersection(map(_squeezed, row)))


def has_word(name: str, among: Iterable[str]) -> bool:
    """Tell whether any word of a name is among these."""
    return not set(plain_name(name).split()).isdisjoint(among)


def columns_named(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return the columns that bear one of `names`, in the order of `names`."""
    ranks = {_squeezed(name): rank for rank, name in reversed(list(enumerate(names)))}
    found = [column for column in table.columns if _squeezed(column) in ranks]
    return sorted(found, key=lambda column: ranks[_squeezed(column)])


def is_named(column: str, names: Iterable[str]) -> bool:
    """Tell whether a column bears one of `names`, in any case or punctuation."""
    return _squeezed(column) in map(_squeezed, names)


def find_column(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    """Return the column that bears the first of `names`, in any case or punctuation, or None."""
    found = columns_named(table, names)
    if len(found) > 1 and _squeezed(found[0]) == _squeezed(found[1]):
        raise InputError(
            f"{source_of(table)} has both {found[0]!r} and {found[1]!r}. Rename or remove one."
        )
    return found[0] if found else None


def require_column(table: pd.DataFrame, name: str) -> str:
    """Return the column that a user named, or refuse a name that the table lacks."""
    column = name if name in table.columns else find_column(table, [str(name)])
    if column is None:
        raise InputError(
            f"{source_of(table)} has no column {name!r}. Its columns are {listing(table.columns)}."
        )
    return column


def named_or_usual(table: pd.DataFrame, name: str | None, usual: Sequence[str]) -> str | None:
    """Return the column that a user named, or else one with a `usual` name, or None."""
    return find_column(table, usual) if name is None else require_column(table, name)


def _squeezed(name: str) -> str:
    return plain_name(name).replace(" ", "")
