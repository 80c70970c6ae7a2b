"""Decide which column of a case table holds the time, the count, the location, and the rest."""

import re
from dataclasses import dataclass

import pandas as pd

from abm_sandwich.data.readers import columns, flags, meaning
from abm_sandwich.data.readers.ages import age_column
from abm_sandwich.data.readers.columns import has_word, plain_name, words
from abm_sandwich.data.readers.cumulative import says_cumulative
from abm_sandwich.data.readers.dates import WEEK_NUMBER, is_date, says_start, says_week
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.data.readers.months import MONTH_WORDS
from abm_sandwich.data.readers.numbers import holds_numbers, matches
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import population_column
from abm_sandwich.data.readers.tables import UNNAMED
from abm_sandwich.errors import InputError

# These describe a row. The names count only alone, for the sake of Long Beach and Day County.
_ROW_WORDS = words(f"age id index zip code date year month epiweek density flag {UNNAMED}")
_ROW_NAMES = words("nr no lat latitude lon long longitude week day t time note notes comment")
_TIME_WORDS = words("date period periodid")
_BOUND_WORDS = words("lower upper low high up min max ci lcl ucl")
_YEAR = r"(?:19|20)\d\d(?:\.0|[年년])?"


@dataclass(frozen=True)
class Roles:
    """Names the columns by role. Each of the `counts` is a stream; a line list may have none.

    `places` together tell the locations apart, and `other_names` may name them too.
    """

    counts: list[str]
    places: list[str]
    other_names: list[str]
    stream: str | None
    age: str | None
    population: str | None
    reported: str | None
    imported: str | None
    companions: dict[str, str]
    covariates: dict[str, str]
    unused: list[str]
    notes: list[str]


def time_columns(table: pd.DataFrame, options: Options) -> list[str]:
    """Return the column of times, or those of a year and a week, or of a year, month and day."""
    column = _time_column(table, options.date_column)
    if matches(table[column].head(1000), WEEK_NUMBER).mean() <= 0.5:
        return [column]
    rest = table.drop(columns=[column, *options.count_column], errors="ignore")
    years = [name for name in rest if _holds_years(rest[name], is_needed=bool(options.weeks))]
    # `ISO year` goes with `ISO week`.
    years.sort(key=lambda name: not has_word(name, plain_name(column).split()))
    month = columns.find_column(rest, sorted(MONTH_WORDS)) if plain_name(column) == "day" else None
    if not years and (month or options.weeks):
        raise InputError(f"{source_of(table)}: {column!r} has no year. Add a column named 'year'.")
    if month:
        return [years[0], month, column]
    is_week = says_week(column) or options.weeks or not columns.usual_names_in([column])
    return [*years[:1], column] if is_week else [column]


def _holds_years(cells: pd.Series, is_needed: bool) -> bool:
    """Whether the cells are calendar years. Under an unknown header, they must run on slowly."""
    name, texts = str(cells.name), pd.Series(cells.unique())
    if has_word(name, ["season", "saison"]) or matches(texts, _YEAR).mean() < 0.5:
        return False
    is_slow = 1 < len(texts) <= 1 + len(cells) / 4 and texts.str[:3].nunique() <= 2
    is_unknown = not columns.usual_names_in([name])
    return has_word(name, columns.YEAR_NAMES) or (is_unknown and (is_needed or is_slow))


def find_roles(table: pd.DataFrame, times: list[str], options: Options) -> Roles:
    """Give each column other than the `times` its role, by the options or else by its name."""
    counts = [*dict.fromkeys(columns.require_column(table, name) for name in options.count_column)]
    if both := set(counts).intersection(times):
        raise InputError(f"{source_of(table)}: {listing(both)} cannot be both date and count.")
    companions = {name: columns.require_column(table, c) for name, c in options.companions.items()}
    covariates = {name: columns.require_column(table, name) for name in options.covariates}
    free = table.drop(columns=list({*counts, *times, *companions.values(), *covariates.values()}))
    places = _location_columns(free, options)
    free = free.drop(columns=places)
    named = {
        "stream": columns.named_or_usual(free, options.stream_column, ["stream"]),
        "age": age_column(free, options),
        "population": population_column(free),
        "reported": flags.reported_column(free, options),
        "imported": flags.imported_column(free, options),
    }
    geography = columns.columns_named(free, columns.LOCATION_NAMES) if places else []
    free = free[[name for name in free if name not in (*named.values(), *geography)]]
    # A model's series "deaths 65+" may be in the column `deaths`.
    series = () if counts or options.line_list else options.observed
    observed = [columns.find_column(free, [n, re.sub(r"[ _][<\d].*", "", n)]) for n in series]
    counts, notes = counts or [*dict.fromkeys(filter(None, observed))], list[str]()
    if not options.count_column and not options.line_list and not any(observed[:1]):
        understood = {"date": times, "location": places} | {r: [n] for r, n in named.items() if n}
        column, notes = _count_column(free.drop(columns=counts), options, understood)
        counts = [column, *counts]
    unused = [name for name in free if name not in counts]
    return Roles(
        counts, places, geography, companions=companions, covariates=covariates, unused=unused,
        notes=notes, **named,
    )  # fmt: skip


def _location_columns(table: pd.DataFrame, options: Options) -> list[str]:
    """Return the fewest columns that tell locations apart, such as a county and its state."""
    if options.location_column:
        return [*dict.fromkeys(columns.require_column(table, n) for n in options.location_column)]
    found = columns.columns_named(table, columns.LOCATION_NAMES)
    found = [name for name in found if (table[name] != "").any()]
    if len(found) < 2 or plain_name(found[0]) == "location":
        return found[:1]
    distinct = table[found].drop_duplicates()
    for name in found:
        if distinct[name].is_unique and (distinct[name] != "").all():
            return [name]
    return [name for name in found if not holds_numbers(distinct[name])] or found


def number_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that could hold counts, or else those of rates and averages."""
    has_states = sum(bool(re.fullmatch("[A-Z]{2}", name)) for name in table) > 1
    found = [
        name
        for name in table
        if not (name == "X" and table[name].iloc[0] == "1")  # R's row numbers
        and ((name == "ID" and has_states) or not _describes_row(name))
        and holds_numbers(table[name])
    ]
    return [name for name in found if not meaning.is_derived(name)] or found


def _describes_row(name: str) -> bool:
    return plain_name(name) in _ROW_NAMES or has_word(name, _ROW_WORDS) or flags.says_late(name)


def _time_column(table: pd.DataFrame, named: str | None) -> str:
    if column := columns.named_or_usual(table, named, columns.DATE_NAMES):
        return column
    samples = {name: cells[~cells.isin(["", "NA"])].head(20) for name, cells in table.items()}
    dated = [name for name, cells in samples.items() if 2 * sum(map(is_date, cells)) > len(cells)]
    ends = [name for name in dated if has_word(name, ["end", "ending"])]
    if len(dated) == 2 and len(ends) == 1 and any(says_week(n) or says_start(n) for n in dated):
        return ends[0]
    if len(dated) > 1:
        raise InputError(
            f"{source_of(table)} has dates in {listing(dated)}. Choose one with --date-column. "
            "If another is the day on which a row was reported, name it with --as-of-column."
        )
    usual = columns.WEEK_NAMES + columns.DAY_NAMES
    if column := dated[0] if dated else columns.find_column(table, usual):
        return column
    worded = [name for name in table if says_week(name) or has_word(name, _TIME_WORDS)]
    if len(worded) == 1:
        return worded[0]
    if not worded and any(has_word(name, MONTH_WORDS) for name in table):
        raise InputError(f"{source_of(table)} is monthly. The model needs daily or weekly counts.")
    raise InputError(
        f"{source_of(table)} has no column of dates, weeks or days among "
        f"{listing(table.columns)}. Name it with --date-column."
    )


def _count_column(
    table: pd.DataFrame, options: Options, understood: dict[str, list[str]]
) -> tuple[str, list[str]]:
    """The one column that is named as a count, or the only one of numbers, and a note. Else ask."""
    numeric = number_columns(table)
    named = [name for name in table if _names_count(name) and not meaning.is_derived(name)]
    named = [name for name in named if name in numeric] or named
    fitting = [name for name in named if says_cumulative(name, named) == bool(options.cumulative)]
    lists_people = any(has_word(name, ["id", "age"]) for name in table if name not in numeric)
    candidates = fitting or named or ([] if lists_people else numeric)
    shown = [name for name in table if holds_numbers(table[name])] if numeric else []
    if len(candidates) != 1 or (has_word(candidates[0], _BOUND_WORDS) and len(shown) > 1):
        roles = [f"the {role} in {listing(names)}" for role, names in understood.items() if names]
        raise InputError(
            f"{source_of(table)} has {', '.join(roles)}, and "
            + (f"numbers in {listing(shown)}" if shown else "no plain column of counts")
            + ". Name the count with --count-column, once for each stream. Or give --wide if each "
            "column is a location, or --line-list if each row is one case."
            + " If they are a reporting triangle's delays, name them d0, d1 and so on."
            * (sum(bool(re.search(r"\d", name)) for name in shown) > 2)
        )
    [column] = candidates
    if others := [name for name in numeric if name != column]:
        return column, [f"Counted {column!r}, not {listing(others)}."]
    return column, [] if named else [f"Counted {column!r}, the only column of numbers."]


def _names_count(name: str) -> bool:
    stem = plain_name(name).removeprefix("new ").removeprefix("daily ")
    is_count = stem in columns.COUNT_NAMES or has_word(name, meaning.CASE_WORDS | {"incidence"})
    return is_count and not has_word(name, _BOUND_WORDS)
