"""Matching locations by code, name or abbreviation, and finding their populations."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.layouts import Reports
from abm_sandwich.data.readers.limits import MAX_LOCATIONS, check_limit
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.data.readers.numbers import holds_numbers, parse_numbers
from abm_sandwich.data.readers.schedules import Rows
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike

Population: TypeAlias = float | Mapping[Any, float] | pd.Series | pd.DataFrame | PathLike


def location_key(name: object) -> str:
    """What two spellings of one location share. Spreadsheets drop a code's leading zeros."""
    key = " ".join(str(name).casefold().split())
    return key.lstrip("0") or "0" if key.isdigit() else key


@dataclass(frozen=True)
class Location:
    """A location's rows, the spellings of its name in them, and what other columns call it."""

    spellings: list[str]
    aliases: list[str]
    rows: Rows

    @property
    def name(self) -> str:
        return self.spellings[0]


def find_locations(reports: Reports, wanted: Sequence[str]) -> list[Location]:
    """The locations in their order of appearance: those `wanted`, or else all."""
    source = source_of(reports.day_cells)
    codes, names = pd.factorize(reports.locations)
    check_limit(len(names), MAX_LOCATIONS, "locations", source)
    groups, keys = pd.factorize(names.map(lambda name: " ".join(name.casefold().split())))
    spellings: list[list[str]] = [[] for _ in keys]
    for group, name in zip(groups, names, strict=True):
        spellings[group].append(name)
    codes = groups[codes]
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    aliases = reports.aliases.iloc[[own[0] for own in rows]].to_numpy().tolist()
    found = [Location(*parts) for parts in zip(spellings, aliases, rows, strict=True)]
    if not len(wanted):
        return found

    known = [set(map(location_key, [each.name, *each.aliases])) for each in found]
    all_known, wanted_keys = set().union(*known), set(map(location_key, wanted))
    if unknown := [name for name in wanted if location_key(name) not in all_known]:
        raise InputError(f"{source} has no location {listing(unknown)}. It has {listing(names)}.")
    return [each for each, own in zip(found, known, strict=True) if own & wanted_keys]


def whole_population(value: object, whose: str) -> int:
    if not (isinstance(value, Real) and 1 <= float(value) < np.inf):
        raise InputError(f"{whose} must be a number of at least 1, got {value}.")
    return round(float(value))


class Populations:
    """The populations that a user gave: one for all locations, or one for each."""

    def __init__(self, given: Population | None) -> None:
        self._common: int | None = None
        self._by_key: dict[str, set[float]] = defaultdict(set)
        if isinstance(given, str | os.PathLike | pd.DataFrame):
            self._add(_table_entries(read_table(given)))
        elif isinstance(given, Mapping | pd.Series):
            self._add(given.items())
        elif given is not None:
            self._common = whole_population(given, "The population")

    def of(self, location: Location) -> int | None:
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

    def _add(self, entries: Iterable[tuple[object, float]]) -> None:
        for name, size in entries:
            if not pd.isna(size):
                self._by_key[location_key(name)].add(size)


def _table_entries(table: pd.DataFrame) -> Iterable[tuple[object, float]]:
    column = columns.find_column(table, columns.POPULATION_NAMES)
    worded = [name for name in table.columns if columns.has_word(name, ["population", "pop"])]
    if column is None and len(worded) != 1:
        raise InputError(
            f"{source_of(table)} needs one column named 'population'. "
            f"Its columns are {listing(table.columns)}."
        )
    column = column or worded[0]
    sizes = parse_numbers(table[column], whole=True)
    rest = table.drop(columns=column)
    named = columns.columns_named(rest, (*columns.LOCATION_NAMES, "code", "id"))
    keys = [
        n for n in rest.columns if n in named or rest.shape[1] == 1 or not holds_numbers(rest[n])
    ]
    if not keys:
        raise InputError(f"{source_of(table)} needs a column named 'location'.")
    names = [table[key] for key in keys]
    names += [table[own] + ", " + table[wider] for own, wider in permutations(named, 2)]
    return (entry for cells in names for entry in zip(cells, sizes, strict=True) if entry[0])
