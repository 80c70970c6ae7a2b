"""Match locations by code, name or abbreviation."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.columns import LOCATION_NAMES, columns_named, has_word, plain_name
from abm_sandwich.data.readers.limits import MAX_LOCATIONS, check_limit
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import ALL_AGES

Rows = NDArray[np.intp]

_WIDER_PLACES = frozenset(["state", "region", "province", "country", "bundesland"])


def location_key(name: object) -> str:
    """Return a name in lower case, or a code without the leading zeros that spreadsheets drop."""
    key = _folded(f"{name:.15g}" if isinstance(name, float) else str(name))
    return key.lstrip("0") or "0" if key.isdigit() else key


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Location:
    """Holds a location's rows, the spellings of its name, and what other columns call it."""

    spellings: list[str]
    aliases: list[str]
    rows: Rows
    label: str = ""
    age_group: str = ALL_AGES

    @property
    def name(self) -> str:
        """The first spelling in the file."""
        return self.spellings[0]


def is_code(name: str) -> bool:
    """Tell whether a place's name is a code such as 49, UT or E06000001."""
    return bool(re.fullmatch(r"[A-Z]{2,3}|[A-Z\d._-]*\d[A-Z\d._-]*", name))


def place_names(table: pd.DataFrame) -> list[str]:
    """Return each row's place in words, or empty texts if no column gives that."""
    headers = [*(f"{place} name" for place in LOCATION_NAMES), *LOCATION_NAMES, "name"]
    worded = [name for name in table if has_word(name, ["countries", "territories", "areas"])]
    for column in columns_named(table, headers) + worded:
        names = table[column].astype(str).tolist()
        if not all(map(is_code, names)):
            return names
    return [""] * len(table)


def find_locations(cells: pd.Series, others: pd.DataFrame, wanted: Sequence[str]) -> list[Location]:
    """Group the rows by location, in order of appearance, and keep those `wanted` or else all.

    A column of `others` with one cell for each location holds further names for them.
    """
    codes, names = pd.factorize(cells)
    names = names.astype(str)
    check_limit(len(names), MAX_LOCATIONS, "locations", source_of(others))
    groups, keys = pd.factorize(names.map(_folded))
    spellings: list[list[str]] = [[] for _ in keys]
    for group, name in zip(groups, names.tolist(), strict=True):
        spellings[group].append(name)
    codes = groups.astype(np.uint16)[codes]  # numpy sorts 16 bits by radix
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    firsts = others.iloc[[own[0] for own in rows]]
    firsts = firsts[[n for n in firsts if firsts[n].is_unique]]
    # A county's state may differ for each by chance, and must not lend it its population.
    level = "state" if names.str.fullmatch(r"\d\d?").all() else plain_name(str(cells.name))
    wider = _WIDER_PLACES.difference(level.split())
    own = [name for name in firsts if not has_word(name, wider)]
    aliases = firsts[own].to_numpy().tolist()
    labels = place_names(firsts[own])
    found = [Location(*parts) for parts in zip(spellings, aliases, rows, labels, strict=True)]
    if not len(wanted):
        return found

    def spelled(names: Iterable[object]) -> set[str]:
        return {plain_name(location_key(name)) or str(name) for name in names}

    known = [spelled([e.name, *more]) for e, more in zip(found, firsts.to_numpy(), strict=True)]
    everywhere, chosen = set().union(*known), spelled(wanted)
    if unknown := [name for name in wanted if not spelled([name]) <= everywhere]:
        held = f"It has {listing(names)}" if cells.name else "Give --location-column"
        raise InputError(f"{source_of(others)} has no location {listing(unknown)}. {held}.")
    return [each for each, own in zip(found, known, strict=True) if own & chosen]
