"""Decide which column of a case table holds the time, the count, the location, and the rest."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns, meaning
from abm_sandwich.data.readers.columns import has_word, plain_name, words
from abm_sandwich.data.readers.cumulative import RUNNING, TOTAL_WORDS, says_cumulative
from abm_sandwich.data.readers.dates import is_date, says_start, says_week
from abm_sandwich.data.readers.messages import cell_at, listing, source_of
from abm_sandwich.data.readers.months import MONTH_WORDS
from abm_sandwich.data.readers.numbers import MISSING, holds_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import population_column
from abm_sandwich.data.readers.tables import UNNAMED
from abm_sandwich.errors import InputError

_YES, _NO = r"(?i:true|t|yes|y|1(?:\.0)?|wahr)", r"(?i:false|f|no|n|0(?:\.0)?|falsch)"
_FLAG = f"(?:{_YES}|{_NO}|{MISSING})"

# A column with one of these words measures something, so it is not a location of a wide table.
_MEASURE_WORDS = words(
    "death deaths dead died recovered recoveries convalescent tests tested positive positives "
    "negative probable suspected hospitalized hospitalised hosp icu patients visits infected "
    "susceptible exposed ili male males female females temperature humidity rainfall mobility "
    "casi ricoveri decessi guariti tamponi positivi deces gueris hospitalisations muertes "
    "fallecidos defunciones confirmados obitos internacoes todesfalle verstorbene genesene"
).union(meaning.CASE_WORDS, meaning.STOCK_WORDS, TOTAL_WORDS)
# These describe a row. The names count only alone, for the sake of Long Beach and Day County.
_ROW_WORDS = words(f"age id index zip code date year month epiweek density {UNNAMED}")
_ROW_NAMES = words(
    "nr no lat latitude lon long longitude week day t time note notes comment comments"
)
_LABEL_WORDS = words("measure metric indicator unit units target signal variable")
_DELAY = re.compile(r"(delay|lag|d) ?[012]|(value )?[012] ?(d|w|days?|weeks?)")
_SAMPLED_CELLS = 20


@dataclass(frozen=True)
class Roles:
    """Names the columns by role. A wide table has several `counts`; a line list may have none.

    `places` together tell the locations apart, and `other_names` may name them too. `labels`
    are the texts that say what the counts are, and `total_label` tells of any that calls them
    running totals.
    """

    counts: list[str]
    is_wide: bool
    places: list[str]
    other_names: list[str]
    population: str | None
    reported: str | None
    companions: dict[str, str]
    covariates: dict[str, str]
    unused: list[str]
    labels: list[str]
    total_label: str
    notes: list[str]


def time_columns(table: pd.DataFrame, options: Options) -> list[str]:
    """Return the column of times, or those of a year and a week, or of a year, month and day."""
    column = _time_column(table, options.date_column)
    year = columns.find_column(table, columns.YEAR_NAMES)
    month = columns.find_column(table, sorted(MONTH_WORDS))
    if table[column].head(1000).str.fullmatch(r"(?i)(?:w|week)? ?\d\d?(?:\.0)?").mean() <= 0.5:
        return [column]
    if month and plain_name(column) == "day":
        if not year:
            raise InputError(f"{source_of(table)} has months and days. Add a column named 'year'.")
        return [year, month, column]
    return [year, column] if year and (says_week(column) or options.weeks) else [column]


def find_roles(table: pd.DataFrame, times: list[str], options: Options) -> Roles:
    """Give each column other than the `times` its role, by the options or else by its name."""
    count = options.count_column and columns.require_column(table, options.count_column)
    if count in times:
        raise InputError(f"{source_of(table)}: {count!r} cannot be both the date and the count.")
    companions = {name: columns.require_column(table, c) for name, c in options.companions.items()}
    covariates = {name: columns.require_column(table, name) for name in options.covariates}
    free = _without(table, {count, *times, *companions.values(), *covariates.values()})
    reported, population = _reported_column(free, options), population_column(free)
    places = [] if options.wide else location_columns(free, options)
    geography = columns.columns_named(free, columns.LOCATION_NAMES) if places else []
    free = _without(free, {reported, population, *places, *geography})
    codes = [name for name in free if has_word(name, ["name", "code", "abbreviation", "iso"])]

    counts = [count] if count else []
    notes: list[str] = []
    if not count and not options.line_list:
        is_english = has_word(times[-1], ["date", "week", "day", "epiweek", "time", "dates"])
        counts, notes = _count_columns(free, options, bool(places), is_english)
    is_wide = len(counts) > 1 or bool(options.wide and counts)
    if is_wide and (companions or population):
        raise InputError(
            f"{source_of(table)} has a column for each location, so "
            f"{population or next(iter(companions.values()))!r} cannot serve them all. "
            "Give one row for each location and date, or name the count with --count-column."
        )
    others = [name for name in geography + codes if name not in places + counts]
    unused = [name for name in free if name not in counts]
    labels = _labels(table, counts, unused, options)
    return Roles(
        counts, is_wide, places, others, population, reported, companions, covariates, unused,
        labels, _total_label(table, labels, unused), notes,
    )  # fmt: skip


def location_columns(table: pd.DataFrame, options: Options) -> list[str]:
    """Return the fewest columns that tell locations apart, such as a county and its state."""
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


def unreported_rows(table: pd.DataFrame, roles: Roles) -> NDArray[np.bool_]:
    """Mark the rows on which the `reported` column, if there is one, is false."""
    if not roles.reported:
        return np.zeros(len(table), bool)
    cells = table[roles.reported]
    if not (is_clear := cells.str.fullmatch(_FLAG).to_numpy(bool)).all():
        raise InputError(f"{cell_at(cells, int(is_clear.argmin()))} is neither true nor false.")
    return cells.str.fullmatch(_NO).to_numpy(bool)


def _time_column(table: pd.DataFrame, named: str | None) -> str:
    if named is not None:
        return columns.require_column(table, named)
    if column := columns.find_column(table, columns.DATE_NAMES):
        return column
    samples = {
        name: cells[~cells.isin(["", "NA"])].head(_SAMPLED_CELLS) for name, cells in table.items()
    }
    dated = [name for name, cells in samples.items() if 2 * sum(map(is_date, cells)) > len(cells)]
    ends = [name for name in dated if has_word(name, ["end", "ending"])]
    if len(dated) == 2 and len(ends) == 1 and any(says_week(n) or says_start(n) for n in dated):
        return ends[0]
    if len(dated) > 1:
        raise InputError(
            f"{source_of(table)} has dates in {listing(dated)}. Choose one with --date-column. "
            "If another is the day on which a row was reported, name it with --as-of-column."
        )
    column = (
        dated[0] if dated else columns.find_column(table, columns.WEEK_NAMES + columns.DAY_NAMES)
    )
    worded = [name for name in table if has_word(name, ["date", "week"])]
    if column is None and not worded and any(has_word(name, MONTH_WORDS) for name in table):
        raise InputError(f"{source_of(table)} is monthly. The model needs daily or weekly counts.")
    if column is None and len(worded) != 1:
        raise InputError(
            f"{source_of(table)} has no column of dates, weeks or days among "
            f"{listing(table.columns)}. Name it with --date-column."
        )
    return column or worded[0]


def _count_columns(
    table: pd.DataFrame, options: Options, has_locations: bool, is_english: bool
) -> tuple[list[str], list[str]]:
    """The column of counts, or one for each location of a wide table, and a note on the choice."""
    measured = [name for name in table if _could_count(table, name)]
    derived = [
        n
        for n in measured
        if meaning.named_measure(n) != "count"
        or has_word(n, meaning.AVERAGE_WORDS)
        or meaning.is_rolling(n)
    ]
    numeric = [name for name in measured if name not in derived] or derived
    places = [name for name in numeric if not re.fullmatch("(grand )?total", plain_name(name))]
    named = [name for name in table if name not in derived and _names_count(name)]
    named = [name for name in named if name in numeric] or named
    is_individual = any(has_word(name, ["id", "age"]) for name in table if name not in numeric)
    # In a language whose words we lack, only capitals and codes mark the names of places.
    has_measures = numeric is derived or any(
        _names_count(name)
        or says_cumulative(name)
        or has_word(name, _MEASURE_WORDS)
        or (name.islower() and not is_english)
        for name in places
    )
    if not options.wide and sum(bool(_DELAY.fullmatch(plain_name(name))) for name in places) > 2:
        raise InputError(
            f"{source_of(table)} has a column for each reporting delay, such as {places[0]!r}. "
            "Give a row for each date and 'report_date' instead, or --wide if they are locations."
        )
    looks_wide = len(places) > 1 and not (has_measures or has_locations or is_individual)
    if places and (options.wide or looks_wide):
        left_out = [name for name in table if name not in places]
        rest = f", and left out {listing(left_out)}." if left_out else "."
        return places, [f"Took each column of numbers for a location{rest}"]

    fitting = [name for name in named if says_cumulative(name, named) == bool(options.cumulative)]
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
    if others := [name for name in numeric if name != column]:
        return [column], [f"Counted {column!r}, not {listing(others)}."]
    return [column], [] if named else [f"Counted {column!r}, the only column of numbers."]


def _labels(
    table: pd.DataFrame, counts: list[str], unused: list[str], options: Options
) -> list[str]:
    """The count's unit and name, and the cell of any column that says what all rows measure."""
    if not counts:
        return []
    chosen = columns.columns_named(table, list(options.where))
    worded = [name for name in unused if name in chosen or has_word(name, _LABEL_WORDS)]
    cells = [table[name].iloc[0] for name in worded if table[name].nunique() == 1]
    cells = [cell for cell in cells if plain_name(cell) not in TOTAL_WORDS]  # as of all ages
    return [table.attrs.get("units", {}).get(counts[0], ""), counts[0], *cells]


def _total_label(table: pd.DataFrame, labels: list[str], neighbours: list[str]) -> str:
    for label in filter(None, labels):
        if says_cumulative(label):
            return f"the label {label!r}"
        if says_cumulative(label, neighbours):
            return f"the column of rises beside {label!r}"
    return "the title" if re.search(RUNNING, plain_name(table.attrs.get("title", ""))) else ""


def _reported_column(table: pd.DataFrame, options: Options) -> str | None:
    if options.reported_column is not None:
        return columns.require_column(table, options.reported_column)
    if options.line_list:  # there it would tell of a case, not of a day
        return None
    for name in columns.columns_named(table, ["reporting", "is reported", "reported"]):
        cells = pd.Series(table[name].unique())
        could_be_count = plain_name(name) == "reported" and holds_numbers(cells)
        if not could_be_count and cells.str.fullmatch(_FLAG).all():
            return name
    return None


def _without(table: pd.DataFrame, names: Collection[str | None]) -> pd.DataFrame:
    return table[[name for name in table if name not in names]]


def _names_count(name: str) -> bool:
    stem = plain_name(name).removeprefix("new ").removeprefix("daily ")
    return stem in columns.COUNT_NAMES or has_word(name, meaning.CASE_WORDS | {"incidence"})


def _could_count(table: pd.DataFrame, name: str) -> bool:
    cells = table[name]
    is_idaho = name == "ID" and sum(bool(re.fullmatch("[A-Z]{2}", n)) for n in table) > 1
    is_row_number = name == "X" and cells.iloc[0] == "1"  # as R writes them
    describes_row = plain_name(name) in _ROW_NAMES or has_word(name, _ROW_WORDS)
    return not is_row_number and (is_idaho or not describes_row) and holds_numbers(cells)
