"""The contacts that a user names: a packaged place's, or a matrix of their own."""

import re
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.numbers import parse_numbers
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.age_groups import AgeBand, age_band, age_group_names, refuse_overlap
from abm_sandwich.model.contacts.matrices import Contacts
from abm_sandwich.model.contacts.packaged import mean_contacts, packaged_contacts
from abm_sandwich.model.intervention import SETTINGS, listed

ContactSource: TypeAlias = PathLike | pd.DataFrame | None

# The one setting of a matrix that is not divided by setting.
ANYWHERE = "all"
_LONG = ("age", "contactage", "contacts")
_LAYOUTS = (
    "Give a square table with the age groups in its header and in its first column, or the columns "
    "age, contact_age and contacts. Either may have a column setting."
)


def contacts_from(source: ContactSource) -> Contacts:
    """Return the contacts of a packaged place, a file or a table; without any, the mean ones."""
    if source is None:
        return mean_contacts()
    if not isinstance(source, str | Path | pd.DataFrame):
        raise InputError(
            f"contacts must be a place's name, a file or a DataFrame, not {type(source).__name__}."
        )
    if isinstance(source, str) and not (Path(source).is_file() or re.search(r"\.\w{3,}$", source)):
        return packaged_contacts(source)
    return read_contacts(source)


def read_contacts(source: PathLike | pd.DataFrame) -> Contacts:
    """Read the daily contacts that one person of each age group has with each age group."""
    if isinstance(source, pd.DataFrame) and not isinstance(source.index, pd.RangeIndex):
        source = source.reset_index(drop=pd.api.types.is_integer_dtype(source.index))
    table = read_table(source)
    cells = _cells(table)
    try:
        names = age_group_names([*cells["age"], *cells["contact_age"]])
        refuse_overlap(names.values())
        cells[["age", "contact_age"]] = cells[["age", "contact_age"]].map(names.get)
        groups = list(dict.fromkeys(names.values()))
        settings, bands = _settings(cells["setting"]), _bands(groups)
        by_setting = _matrices(cells, settings, groups)
    except InputError as error:
        raise InputError(f"The contacts in {table.attrs['source']}: {error}") from None
    name = "your table" if isinstance(source, pd.DataFrame) else Path(source).name
    return Contacts(name, bands, settings, by_setting, mean_contacts().ages, is_of_those_ages=False)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """The columns `setting, age, contact_age, contacts`, from either layout."""
    by_key = {re.sub(r"[\W_]", "", column.casefold()): column for column in table}
    setting = table[by_key["setting"]].str.casefold() if "setting" in by_key else ANYWHERE
    if all(key in by_key for key in _LONG):
        parts = [[table[by_key[key]] for key in _LONG]]
    else:
        groups = [column for column in table if age_band(column)]
        labels = [c for c in table if c not in groups and all(map(age_band, table[c]))]
        if len(groups) < 2 or not labels:
            raise InputError(f"{table.attrs['source']} holds no contact matrix. {_LAYOUTS}")
        parts = [[table[labels[-1]], group, table[group]] for group in groups]
    cells = pd.concat(
        pd.DataFrame({"setting": setting, "age": age, "contact_age": met, "contacts": contacts})
        for age, met, contacts in parts
    )
    cells.attrs = table.attrs
    return cells.assign(contacts=parse_numbers(cells["contacts"]))


def _settings(cells: pd.Series) -> tuple[str, ...]:
    given = tuple(cells.unique())
    if given != (ANYWHERE,) and (unknown := [name for name in given if name not in SETTINGS]):
        raise InputError(f"a setting must be {listed(SETTINGS, 'or')}; got {unknown[0]!r}.")
    return given


def _bands(groups: list[str]) -> tuple[AgeBand, ...]:
    bands = [band for name in groups if (band := age_band(name)) and band != (0, np.inf)]
    if len(bands) < len(groups):
        raise InputError("a total, or unknown ages, stand among the age groups. Leave them out.")
    for band, following in pairwise(bands):
        if band.high < following.low:
            raise InputError(f"no age group lies between {band.name} and {following.name}.")
    return tuple(bands)


def _matrices(cells: pd.DataFrame, settings: tuple[str, ...], groups: list[str]) -> np.ndarray:
    contacts = cells.set_index(["setting", "age", "contact_age"])["contacts"]

    def pair(key: tuple[str, str, str]) -> str:
        return f"ages {key[1]} with {key[2]}" + ("" if key[0] == ANYWHERE else f" at {key[0]}")

    if contacts.index.has_duplicates:
        twice = contacts.index[contacts.index.duplicated()][0]
        raise InputError(f"{pair(twice)} are given twice. Keep one place's matrix.")
    contacts = contacts.reindex(pd.MultiIndex.from_product([settings, groups, groups]))
    if len(faulty := contacts.index[~(contacts >= 0)]):
        raise InputError(f"{pair(faulty[0])} need a number of at least 0.")
    if not contacts.any():
        raise InputError("nobody meets anybody.")
    return contacts.to_numpy().reshape(len(settings), len(groups), len(groups))
