"""Split each location's rows by age group, and give the groups their total."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.locations import Location
from abm_sandwich.data.readers.messages import source_of
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.totals import people_of_ages, total_of_ages
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import ALL_AGES, UNKNOWN_AGES, age_group_names, refuse_overlap

# The CDC's groups, for a line list that gives each case's age in years.
_USUAL_GROUPS = {"0-4": 5, "5-17": 18, "18-49": 50, "50-64": 65, "65+": np.inf}
_YEARS = r"\d{1,3}(?:\.\d+)?"


def age_column(table: pd.DataFrame, options: Options) -> str | None:
    """Return the column of age groups. One that holds a single group tells no rows apart."""
    if options.age_column is not None:
        return columns.require_column(table, options.age_column)
    for name in [] if options.line_list else columns.columns_named(table, columns.AGE_NAMES):
        if table[name].nunique() > 1 and not _are_other_numbers(table[name]):
            return name
    return None


def for_one_group(unused: pd.DataFrame, options: Options) -> Options:
    """Narrow a table of populations by age to the one group that all rows are of, if any."""
    names = [n for n in columns.columns_named(unused, columns.AGE_NAMES) if unused[n].nunique() < 2]
    everyone = unused[names[0]].iloc[0] if names else ALL_AGES
    return replace(options, population=replace(options.population, everyone=everyone))


def given_totals(locations: Sequence[Location], options: Options) -> dict[str, int | None]:
    """Return the population that the user gave for each location, but not for its groups."""
    people = options.population.of
    by_group = {each.name for each in locations if each.age_group != ALL_AGES and people(each)}
    wholes = {each.name: each for each in locations if each.name not in by_group}
    return {name: people(replace(each, age_group=ALL_AGES)) for name, each in wholes.items()}


def by_age(locations: Sequence[Location], cells: pd.Series, is_line_list: bool) -> list[Location]:
    """Split each location by age. In a line list, a group without rows had no cases."""
    split = []
    try:
        groups = _groups(cells, is_line_list)
        names, codes = groups.categories.tolist(), groups.codes
        for place in locations:
            own = codes[place.rows]
            held = range(len(names)) if is_line_list else np.flatnonzero(np.bincount(own))
            refuse_overlap(names[code] for code in held)
            split += [replace(place, age_group=names[c], rows=place.rows[own == c]) for c in held]
    except InputError as error:
        raise InputError(
            f"{source_of(cells)}, column {cells.name!r}: {error} Correct the ages, or keep some "
            f"with --where {shlex.quote(str(cells.name))}=GROUP for each."
        ) from None
    return split


def _groups(cells: pd.Series, is_line_list: bool) -> pd.Categorical:
    """Each row's group by the name that tables give it, in the order of tables."""
    codes, texts = pd.factorize(cells)
    texts = texts.astype(str)
    if is_line_list and texts.str.fullmatch(_YEARS).any():
        years = pd.to_numeric(texts, errors="coerce")
        groups = pd.cut(years, [0, *_USUAL_GROUPS.values()], False, list(_USUAL_GROUPS))
        texts = texts.where(years.isna(), groups.astype(str))
    elif _are_other_numbers(texts):
        raise InputError("The numbers are not each year of age from 0, nor bands such as 0-4.")
    names = age_group_names(texts)
    return pd.Categorical(texts.map(names), list(dict.fromkeys(names.values())))[codes]


def with_totals(curves: Sequence[Epicurve], populations: dict[str, int | None]) -> list[Epicurve]:
    """Put a total before each location's groups, with the location's population if it is given."""
    completed = []
    for (location,), rows in rows_by(curves, "location").items():
        own = [curves[row] for row in rows]
        total = own.pop(0) if own[0].age_group == ALL_AGES else None
        sizes = [curve.population for curve in own if curve.age_group != UNKNOWN_AGES]
        people = people_of_ages(own)
        # A column that gives all groups one population gives the location's.
        if len(sizes) > 1 and {*sizes, total.population if total else sizes[0]} == {sizes[0]}:
            own, people = [curve.with_population(None) for curve in own], sizes[0]
        if total := total or total_of_ages(own):
            people = populations.get(location) or total.population or people
            completed.append(total.with_population(people))
        completed += own
    return completed


def _are_other_numbers(cells: pd.Series | pd.Index) -> bool:
    """Whether the cells are bare numbers, such as codes or mean ages, but not every year of age."""
    texts = pd.Series(cells.unique()).astype(str)
    numbers = np.unique(texts[texts.str.fullmatch(_YEARS)].astype(float))
    return 2 * numbers.size > len(texts) and not np.array_equal(numbers, np.arange(numbers.size))
