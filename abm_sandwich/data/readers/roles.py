"""Which columns of a case table hold the counts, the locations and the reporting days."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.columns import has_word, plain_name
from abm_sandwich.data.readers.messages import cell_at, listing, source_of
from abm_sandwich.data.readers.numbers import MISSING, holds_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.tables import UNNAMED
from abm_sandwich.errors import InputError


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CASE_WORDS = _words("cases falle faelle casos admissions infections incidence count counts")
_TOTAL_WORDS = _words("total totals tot")
_NEW_WORDS = _words("new daily weekly neue nuevos")
_STOCK_WORDS = _words("bed beds prevalence active current currently occupancy occupied census")
# A column with one of these words measures something, so it is not a location of a wide table.
_MEASURE_WORDS = _words(
    "death deaths dead died recovered recoveries convalescent tests tested positive positives "
    "negative probable suspected hospitalized hospitalised icu patients visits infected "
    "susceptible exposed ili male males female females temperature humidity rainfall mobility"
).union(_CASE_WORDS, _STOCK_WORDS, _TOTAL_WORDS)
_RATE_WORDS = _words("rate percent pct avg average mean 100k 100000 million 000 capita")
# These describe a row. The names count only alone, for the sake of Long Beach and Day County.
_ROW_WORDS = _words(f"age id index zip code date year month epiweek {UNNAMED}")
_ROW_NAMES = _words(
    "nr no lat latitude lon long longitude week day t time note notes comment comments"
)
_YES, _NO = r"true|t|yes|y|1(?:\.0)?|wahr", r"false|f|no|n|0(?:\.0)?|falsch"


def count_columns(
    table: pd.DataFrame, options: Options, has_locations: bool
) -> tuple[list[str], tuple[str, ...]]:
    """The column of counts, or one for each location of a wide table, and notes on the choice.

    `table` has only the columns without another role.
    """
    numeric = [name for name in table.columns if _could_count(table, name)]
    places = [name for name in numeric if not re.fullmatch("(grand )?total", plain_name(name))]
    named = [name for name in table.columns if _names_count(name)]
    named = [name for name in named if name in numeric] or named
    measures = [name for name in places if _names_measure(name)]
    is_individual = any(has_word(name, ["id", "age"]) for name in table if name not in numeric)
    looks_wide = len(places) > 1 and not (measures or has_locations or is_individual)
    if places and (options.wide or looks_wide):
        left_out = [name for name in table.columns if name not in places]
        return places, (
            "Took each column of numbers for a location"
            + (f", and left out {listing(left_out)}." if left_out else "."),
        )

    fitting = [name for name in named if says_cumulative(name) == options.cumulative]
    candidates = fitting or named or ([] if is_individual else numeric)
    if len(candidates) > 1:
        raise InputError(
            f"{source_of(table)}: the count could be any of {listing(candidates)}. Choose one "
            "with --count-column"
            + ("." if has_locations else ", or give --wide if each is a location.")
        )
    if not candidates:
        raise InputError(
            f"{source_of(table)} has no column that is plainly the count. Name it with "
            "--count-column, or give --line-list if each row is one case."
        )
    [column] = candidates
    if says_cumulative(column) and not options.cumulative:
        raise InputError(
            f"{source_of(table)}: by its name, {column!r} holds running totals. If it does, give "
            f"--cumulative. If it holds new cases, give --count-column {column!r}."
        )
    others = [name for name in numeric if name != column]
    if others:
        return [column], (f"Counted {column!r}, not {listing(others)}.",)
    return [column], () if named else (f"Counted {column!r}, the only column of numbers.",)


def cautions(column: str, options: Options) -> tuple[str, ...]:
    """Notes on a count whose name belies how it is read."""
    if says_cumulative(column) and not options.cumulative:
        return (f"Read {column!r} as new cases. If it holds running totals, give --cumulative.",)
    if has_word(column, _STOCK_WORDS):
        return (
            f"Read {column!r} as new cases, but its name suggests people ill at one time, "
            "which would count each case on several days.",
        )
    return ()


def says_cumulative(name: str) -> bool:
    if re.search(
        r"\bcum(?:ul|cas|conf|\b)|kumul|acumul|\bto date|\bso far|\bytd", plain_name(name)
    ):
        return True
    return has_word(name, _TOTAL_WORDS) and not has_word(name, _NEW_WORDS)


def location_columns(table: pd.DataFrame, options: Options) -> list[str]:
    """The fewest columns that tell locations apart: one, or such as a county and its state."""
    if options.location_column is not None:
        return [columns.require_column(table, options.location_column)]
    found = columns.columns_named(table, columns.LOCATION_NAMES)
    found = [name for name in found if (table[name] != "").any()]
    if len(found) < 2 or plain_name(found[0]) == "location":
        return found[:1]
    distinct = table[found].drop_duplicates()
    for name in found:
        if distinct[name].is_unique and (distinct[name] != "").all():
            return [name]
    return [name for name in found if not holds_numbers(distinct[name])] or found


def aliases(table: pd.DataFrame, chosen: list[str], others: list[str]) -> list[str]:
    """Those of `others` that name the same places as `chosen`. A county's state does not."""
    return [
        name
        for name in others
        if len(chosen) == 1
        and name != chosen[0]
        and has_word(name, ["name", "code", "id", "fips", "geoid", "county"])
        and not has_word(name, {"state", "region"}.difference(plain_name(chosen[0]).split()))
        and table[name].nunique() == table[chosen[0]].nunique()
    ]


def reported_column(table: pd.DataFrame, options: Options) -> str | None:
    if options.reported_column is not None:
        return columns.require_column(table, options.reported_column)
    if options.line_list:  # there it would tell of a case, not of a day
        return None
    for name in columns.columns_named(table, ["reporting", "is reported", "reported"]):
        cells = pd.Series(table[name].unique())
        could_be_count = plain_name(name) == "reported" and holds_numbers(cells)
        if not could_be_count and (_says(cells, f"{_YES}|{_NO}") | _says(cells, MISSING)).all():
            return name
    return None


def unreported_rows(cells: pd.Series) -> NDArray[np.bool_]:
    is_no = _says(cells, _NO)
    unclear = ~(is_no | _says(cells, _YES) | _says(cells, MISSING))
    if unclear.any():
        raise InputError(f"{cell_at(cells, int(unclear.argmax()))} is neither true nor false.")
    return is_no


def without(table: pd.DataFrame, names: Collection[str | None]) -> pd.DataFrame:
    return table[[name for name in table.columns if name not in names]]


def _says(cells: pd.Series, pattern: str) -> NDArray[np.bool_]:
    return cells.str.lower().str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


def _names_count(name: str) -> bool:
    is_rate = has_word(name, _RATE_WORDS)
    return plain_name(name) in columns.COUNT_NAMES or (has_word(name, _CASE_WORDS) and not is_rate)


def _names_measure(name: str) -> bool:
    return _names_count(name) or says_cumulative(name) or has_word(name, _MEASURE_WORDS)


def _could_count(table: pd.DataFrame, name: str) -> bool:
    cells = table[name]
    is_idaho = name == "ID" and sum(bool(re.fullmatch("[A-Z]{2}", n)) for n in table.columns) > 1
    is_row_number = name == "X" and cells.iloc[0] == "1"  # as R writes them
    describes_row = plain_name(name) in _ROW_NAMES or has_word(name, _ROW_WORDS | _RATE_WORDS)
    return not is_row_number and (is_idaho or not describes_row) and holds_numbers(cells)
