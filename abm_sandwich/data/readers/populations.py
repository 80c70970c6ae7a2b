"""Read populations from a number, a mapping, a table, or a column of the case file."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from itertools import permutations
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.locations import Location, is_code, location_key, place_names
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.data.readers.numbers import Numbers, holds_numbers, scan_numbers
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.age_groups import (
    ALL_AGES,
    AgeBand,
    age_band,
    age_group_names,
    are_age_groups,
)

Population: TypeAlias = float | Mapping[Any, float] | pd.Series | pd.DataFrame | PathLike

_NOT_A_HEAD_COUNT = (
    r"dens|dichte|km|\b(sq|square|per|area|growth|change|rank|aged?|over|under|(fe)?males?)\b"
)
_UNITS = {
    r"\b(millions?|millionen|millones|mio|mn|m|1 ?000 ?000s?)\b": 1_000_000,
    r"\b100 ?(k|000s?)\b": 100_000,
    r"\b10 ?(k|000s?)\b": 10_000,
    r"\b(thousands?|tausend|tsd|milliers|miles de|k|(x ?)?1? ?000s?)\b": 1000,
}
_OLDEST_LISTED = 100  # a table that ends at this age has left nobody out
_SMALLEST_ESTIMATE = 10_000  # a smaller population with a fraction is a density, or in thousands


def population_column(table: pd.DataFrame) -> str | None:
    """Return the one column that counts each location's people, in any unit, or None."""
    worded = [
        name
        for name in table
        if columns.has_word(name, ["population", "pop", "einwohner"])
        and not re.search(_NOT_A_HEAD_COUNT, columns.plain_name(name))
        and (named_measure(name) == "count" or re.search("100 ?(k|,?000)", name))
        and holds_numbers(table[name])
    ]
    exact = columns.find_column(table.filter(regex="^[^%]*$"), columns.POPULATION_NAMES)
    return exact or (worded[0] if len(worded) == 1 else None)


def scan_populations(cells: pd.Series) -> Numbers:
    """Parse a column of populations, and multiply it if its header says thousands or millions."""
    label = columns.plain_name(f"{cells.name} {cells.attrs.get('units', {}).get(cells.name, '')}")
    unit = next((unit for sign, unit in _UNITS.items() if re.search(sign, label)), 1)
    numbers = scan_numbers(cells, whole=unit == 1, counts=unit == 1000)
    notes = (f"Multiplied {cells.name!r} by {unit:,}, as its header says.",) if unit > 1 else ()
    return replace(numbers, values=(numbers.values * unit).round(6), notes=notes)


def whole_population(value: object, whose: str) -> int:
    """Round a population, and refuse one that cannot be a number of people."""
    if not (isinstance(value, Real) and 1 <= float(value) < np.inf):
        raise InputError(f"{whose} must be a number of at least 1, got {value}.")
    if float(value) % 1 and float(value) < _SMALLEST_ESTIMATE:
        raise InputError(
            f"{whose} is {value}, which is no number of people. If it is in thousands or millions, "
            "write it in full, or say so in the header, as in 'population (thousands)'."
        )
    return round(float(value))


class Populations:
    """Looks up the populations that a user gave: one for all, or one for each location or group."""

    def __init__(self, given: Population | None) -> None:
        self.notes: tuple[str, ...] = ()
        self._common: int | None = None
        self._by_key: dict[str, set[float]] = defaultdict(set)
        self._labels: dict[str, str] = {}
        self._by_age: dict[AgeBand, Populations] = {}
        self._everyone = ALL_AGES
        entries: Iterable[tuple[object, float]] = ()
        if isinstance(given, Mapping | pd.Series) and are_age_groups(list(map(str, given.keys()))):
            given = pd.DataFrame(list(given.items()), columns=["age", "population"])
        if isinstance(given, str | os.PathLike | pd.DataFrame):
            entries = self._table_entries(read_table(given))
        elif isinstance(given, Mapping | pd.Series):
            entries = given.items()
        elif given is not None:
            self._common = whole_population(given, "The population")
        for name, size in entries:
            if name != "" and not pd.isna(size):
                self._by_key[location_key(name)].add(size)

    def of(self, location: Location) -> int | None:
        """Return a location's population, matched by any of its names, or None."""
        if self._by_age or location.age_group != ALL_AGES:
            return self._of_ages(location) if self._by_age else None
        names = [location.name, *location.aliases]
        matches = [self._by_key[key] for key in map(location_key, names) if key in self._by_key]
        if not matches:
            return self._common
        sizes = next((sizes for sizes in matches if len(sizes) == 1), None)
        sizes = sizes or set.intersection(*matches)
        if len(sizes) != 1:
            raise InputError(
                f"The table of populations gives {names[0]!r} several: "
                f"{listing(f'{size:,.0f}' for size in sorted(matches[0]))}. Keep one."
            )
        return whole_population(min(sizes), f"The population of {names[0]!r}")

    def within(self, ages: str) -> "Populations":
        """Return the populations for counts that are all of one age group."""
        narrowed = copy(self)
        narrowed._everyone = ages
        return narrowed

    def label_of(self, location: Location) -> str:
        """Return the name of a location that goes by a code, from its rows or from this table."""
        if not is_code(location.name):
            return ""
        return location.label or self._labels.get(location_key(location.name), "")

    def _of_ages(self, location: Location) -> int | None:
        """Add up the table's groups that fill the location's age group."""
        ages = self._everyone if location.age_group == ALL_AGES else location.age_group
        whole, place = age_band(ages), replace(location, age_group=ALL_AGES)
        if whole is None:
            return None
        people, reached = 0, whole.low
        for band in sorted(self._by_age, key=lambda band: (band.low, -band.high)):
            if band.low == reached and whole.holds(band) and (size := self._by_age[band].of(place)):
                people, reached = people + size, band.high
        is_filled = reached == whole.high or (whole.high == np.inf and reached >= _OLDEST_LISTED)
        return people if is_filled else None

    def _table_entries(self, table: pd.DataFrame) -> Iterable[tuple[object, float]]:
        column = population_column(table)
        if column is None:
            raise InputError(
                f"{source_of(table)} needs one column named 'population' that counts all people; "
                f"a density or a share does not. Its columns are {listing(table.columns)}."
            )
        sizes = scan_populations(table[column])
        people, self.notes = sizes.exact(), sizes.notes
        rest = table.drop(columns=column)
        if (age := columns.find_column(rest, columns.AGE_NAMES)) and rest[age].nunique() > 1:
            rest, bands = rest.drop(columns=age), rest[age].map(age_group_names(rest[age].unique()))
            for name, rows in rest.assign(population=people).groupby(bands):
                if band := age_band(name):
                    own = Populations(rows if rest.shape[1] else rows["population"].sum())
                    self._by_age[band], self._labels = own, self._labels | own._labels
            return ()
        named = columns.columns_named(rest, (*columns.LOCATION_NAMES, "code", "id"))
        keys = [n for n in rest if n in named or rest.shape[1] == 1 or not holds_numbers(rest[n])]
        if not keys:
            raise InputError(f"{source_of(table)} needs a column named 'location'.")
        names, labels = [table[key] for key in keys], place_names(rest)
        for codes in (
            cells for cells in names if cells.is_unique and len(set(labels)) == len(rest)
        ):
            self._labels |= zip(map(location_key, codes), labels, strict=True)
        names += [table[own] + ", " + table[wider] for own, wider in permutations(named, 2)]
        # A state's own row wins over those of the cities that name it as their state.
        own_names = set(map(location_key, rest[named[0]])) if named else set()
        return (
            (name, size)
            for cells in names
            for name, size in zip(cells, people, strict=True)
            if cells.name in named[:1] or location_key(name) not in own_names
        )
