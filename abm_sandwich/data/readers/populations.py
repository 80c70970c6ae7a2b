"""Read populations from a number, a mapping, a table, or a column of the case file."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.locations import Location, is_code, location_key, place_names
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.data.readers.numbers import Numbers, holds_numbers, scan_numbers
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.age_groups import ALL_AGES, age_band, age_group_names, are_age_groups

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
_ANYWHERE = ""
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


@dataclass(frozen=True)
class Populations:
    """Looks up the `sizes` that a user gave, by age group and then by the key of a location.

    `everyone` is the age group that counts are of, if they are not split by age.
    """

    sizes: Mapping[str, Mapping[str, set[float]]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    everyone: str = ALL_AGES

    def of(self, location: Location) -> int | None:
        """Return a series' population: the sum of the given groups that fill its ages, or None."""
        is_narrowed = location.age_group == ALL_AGES and len(self.sizes) > 1
        whole = age_band(self.everyone if is_narrowed else location.age_group)
        if whole is None or not self.sizes:
            return None
        people, reached = 0, whole.low
        for band in sorted(filter(None, map(age_band, self.sizes)), key=lambda b: (b.low, -b.high)):
            if band.low == reached and whole.holds(band) and (n := self._in(band.name, location)):
                people, reached = people + n, band.high
        is_filled = reached == whole.high or (whole.high == np.inf and reached >= _OLDEST_LISTED)
        return people if is_filled else None

    def label_of(self, location: Location) -> str:
        """Return the name of a location that goes by a code, from its rows or from this table."""
        label = location.label or (self.labels and self.labels.get(location_key(location.name)))
        return label if label and is_code(location.name) else ""

    def _in(self, ages: str, location: Location) -> int | None:
        keys = [*map(location_key, filter(None, [location.name, *location.aliases])), _ANYWHERE]
        if not (found := [self.sizes[ages][key] for key in keys if key in self.sizes[ages]]):
            return None
        sizes = next((sizes for sizes in found if len(sizes) == 1), set.intersection(*found))
        if len(sizes) != 1:
            raise InputError(
                f"The table of populations gives {location.name!r} several: "
                f"{listing(f'{size:,.0f}' for size in sorted(found[0]))}. Keep one."
            )
        return whole_population(min(sizes), f"The population of {location.name!r}")


def read_populations(given: Population | None) -> Populations:
    """Read one population for all, or one for each location, age group or both."""
    if isinstance(given, Mapping | pd.Series):
        if not are_age_groups(list(map(str, given.keys()))):
            return Populations({ALL_AGES: _by_key(given.items())})
        given = pd.DataFrame(list(given.items()), columns=["age", "population"])
    if given is None:
        return Populations()
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        return Populations({ALL_AGES: {_ANYWHERE: {whole_population(given, "The population")}}})
    table = read_table(given)
    if (column := population_column(table)) is None:
        raise InputError(
            f"{source_of(table)} needs one column named 'population' that counts all people; "
            f"a density or a share does not. Its columns are {listing(table.columns)}."
        )
    numbers, places = scan_populations(table[column]), table.drop(columns=column)
    people, groups = numbers.exact(), pd.Series(ALL_AGES, table.index)
    if (age := columns.find_column(places, columns.AGE_NAMES)) and places[age].nunique() > 1:
        groups = places.pop(age).map(age_group_names(table[age].unique()))
    sizes, labels = {}, dict[str, str]()
    for ages, rows in groups.groupby(groups).indices.items():
        if places.shape[1] or not age:
            sizes[ages], own = _by_place(places.iloc[rows], people[rows])
            labels |= own
        else:
            sizes[ages] = {_ANYWHERE: {np.nansum(people[rows])}}
    return Populations(sizes, labels, numbers.notes)


def _by_place(
    places: pd.DataFrame, people: NDArray[np.float64]
) -> tuple[dict[str, set[float]], dict[str, str]]:
    """The sizes under each code and name of a place, and the names that go with the codes."""
    named = columns.columns_named(places, (*columns.LOCATION_NAMES, "code", "id"))
    is_lone = places.shape[1] == 1
    names = [c for n, c in places.items() if n in named or is_lone or not holds_numbers(c)]
    if not names:
        raise InputError(f"{source_of(places)} needs a column named 'location'.")
    labels = place_names(places)
    codes = [cells for cells in names if cells.is_unique and len(set(labels)) == len(places)]
    names += [places[own] + ", " + places[wider] for own, wider in permutations(named, 2)]
    sizes = _by_key(pair for cells in names for pair in zip(cells, people, strict=True))
    if named:  # a state's own row wins over those of the cities that name it as their state
        sizes |= _by_key(zip(places[named[0]], people, strict=True))
    return sizes, {location_key(c): n for own in codes for c, n in zip(own, labels, strict=True)}


def _by_key(entries: Iterable[tuple[object, float]]) -> dict[str, set[float]]:
    sizes = defaultdict(set)
    for name, size in entries:
        if name != "" and not pd.isna(size):
            sizes[location_key(name)].add(size)
    return dict(sizes)
