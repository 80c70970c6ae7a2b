"""Make a long table of one with a column for each delay, age group, date, release or location."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.readers import columns, roles
from abm_sandwich.data.readers.dates import is_date
from abm_sandwich.data.readers.layouts import row_days
from abm_sandwich.data.readers.limits import MAX_ROWS, check_limit
from abm_sandwich.data.readers.messages import listing, source_of
from abm_sandwich.data.readers.numbers import MISSING, matches
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import population_column
from abm_sandwich.data.readers.releases import release_column
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import age_group_name, are_age_groups

Long = tuple[pd.DataFrame, Options]

_NUMBERED = re.compile(r"(\D*?)(>?)(\d{1,3}|same)(?:\.0)?(\D*)", re.I)
_SAYS_DELAY = r"(?i)^d[\W_]*\d|delay|lag|\d[\W_]*(?:[dw]|days?|weeks?)\b"


def to_long(table: pd.DataFrame, options: Options) -> Long:
    """Return a table with one column of counts, and the options that read it."""
    if options.count_column:
        return table, options
    dates = [name for name in table if is_date(name)]
    if not (options.wide or options.line_list) and (triangle := _by_delay(table, options)):
        return triangle
    if are_age_groups(list(table)):
        # A spreadsheet may have made a date of `5-14`, and the date's number of that.
        names = [name for name in table if age_group_name(name) or name in dates or name.isdigit()]
        long, options = _stacked(table, names, "age", options, age_column="age")
        unused = roles.find_roles(long, roles.time_columns(long, options), options).unused
        if others := roles.number_columns(table[unused]):
            long.attrs["notes"] += (f"Left out {listing(others)}: no age group is so named.",)
        return long, options
    if len(dates) > 1:
        return _by_date(table, dates, options)
    return _by_location(table, options) if options.wide else (table, options)


def _stacked(
    table: pd.DataFrame, names: list[str], role: str, options: Options, **named: Any
) -> Long:
    """Put the named columns one below another under `count`, with their headers under `role`."""
    check_limit(len(table) * len(names), MAX_ROWS, "counts", source_of(table))
    cells = pd.concat([table[name] for name in names]).astype(str).array
    long = table.drop(columns=names).iloc[np.tile(np.arange(len(table)), len(names))]
    long = long.assign(**{role: pd.Categorical(names).repeat(len(table)), "count": cells})
    # The first header stands for all in saying what the numbers are, as "North total" may.
    unit = table.attrs.get("units", {}).get(names[0], "")
    long.attrs["units"] = {"count": f"{unit} {names[0] if role == 'location' else ''}".strip()}
    return long, replace(options, count_column="count", **named)


def _by_location(table: pd.DataFrame, options: Options) -> Long:
    covariates = [columns.require_column(table, name) for name in options.covariates]
    rest = table.drop(columns=[*covariates, *filter(None, [release_column(table, options)])])
    rest = rest.drop(columns=roles.time_columns(rest, options))
    if shared := population_column(rest) or next(iter(options.companions.values()), None):
        raise InputError(
            f"{source_of(table)} has a column for each location, so {shared!r} cannot serve them "
            "all. Give one row for each location and date."
        )
    totals = columns.columns_named(rest, ["total", "grand total"])
    if not (names := [name for name in roles.number_columns(rest) if name not in totals]):
        return table, options
    return _stacked(table, names, "location", options, location_column="location")


def _by_date(table: pd.DataFrame, dates: list[str], options: Options) -> Long:
    """Beside dated rows, the dates are releases."""
    if not any(is_date(table[n].iloc[0]) for n in columns.columns_named(table, columns.TIME_NAMES)):
        return _stacked(table, dates, "date", options)
    long, options = _stacked(table, dates, "as_of", options)
    return long[long["count"] != ""], options


def _delays(table: pd.DataFrame) -> dict[int, str]:
    """The most headers that begin alike and count up from 0 or 1, or in sevens, by their number."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for match in filter(None, map(_NUMBERED.fullmatch, table)):
        before, above, number, after = match.groups()
        delay = int(number) if number.isdigit() else 0
        families[columns.plain_name(before + after)[:3]][delay + bool(above)] = match[0]
    delays = dict(sorted(max(families.values(), key=len, default={}).items()))
    is_counting = set(np.diff(list(delays))) in ({1}, {7}) and min(delays) <= 1
    return delays if is_counting else {}


def _by_delay(table: pd.DataFrame, options: Options) -> Long | None:
    """Give a reporting triangle a row for each date and `report_date`.

    Unless its headers start with a plain delay of 0, as `d0` and `value_0w` do, a triangle shows
    by its newest dates, which lack their longest delays.
    """
    if not (by_delay := _delays(table)):
        return None
    names, delays = list(by_delay.values()), np.array(list(by_delay)) - min(by_delay)
    days = row_days(table.drop(columns=names), options)
    last, unit = np.fmax.reduce(days.numbers), re.search(r"(?i)\d[\W_]*([dw])", names[1])
    is_weekly = unit[1] in "wW" if unit else not np.nansum((last - days.numbers) % 7)
    delays *= 7 if is_weekly and delays[1] == 1 else 1
    column = "as_of" if options.cumulative else "report_date"
    until = days.day(last) if options.until is None else options.until
    long, options = _stacked(
        table, names, column, options, as_of_column=column, cumulative=None, until=until
    )
    reported, is_blank = np.add.outer(delays, days.numbers).ravel(), matches(long["count"], MISSING)
    is_empty = is_blank | (matches(long["count"], "0") & (0 in by_delay))
    newest = np.fmax.reduce(reported[~is_empty], initial=last)
    says_delay = bool(re.search(_SAYS_DELAY, names[0]))
    is_open = newest == last or (last + delays > newest).sum() > 1
    # Of these three signs it takes two, or else a long staircase of empty cells.
    if sum([is_open, says_delay, 0 in by_delay]) < 2 and not (newest == last and len(names) > 2):
        return None
    # An empty delay adds nothing, but a date with no number at all is missing.
    is_missing = np.tile(is_blank.reshape(len(names), -1).all(axis=0), len(names))
    kept = (reported <= newest) & (~is_blank | is_missing)
    spelled = reported[kept].astype(np.int64).astype("datetime64[D]" if days.is_dated else int)
    long = long[kept].assign(**{column: spelled.astype(str)})
    long.attrs["notes"] += (f"Read {names[0]!r} to {names[-1]!r} as reporting delays.",)
    return long, options
