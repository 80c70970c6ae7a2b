"""Handle rows that share a location and a date: repeats, strata, and conflicts."""

import shlex

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.columns import COUNT_NAMES, columns_named, has_word
from abm_sandwich.data.readers.dates import is_date
from abm_sandwich.data.readers.layouts import LongTable
from abm_sandwich.data.readers.locations import Rows
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import counted, listing, quoted, source_of
from abm_sandwich.data.readers.numbers import Numbers, holds_numbers
from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import are_age_groups

_EVERYONE = r"(?i)(?:all|all[ _](?:ages?|sexes|groups?)|both(?: sexes)?|total|overall|gesamt|00\+)"
_ADD_UP = "If the rows are separate cases to add up, give --line-list and --count-column."


def without_repeats(
    reports: LongTable, rows: Rows, series: list[Numbers], notes: list[str]
) -> Rows:
    """Drop the sorted rows that repeat another, and refuse two that differ for one day."""
    days = reports.days.numbers[rows]
    repeats = np.flatnonzero(days[1:] == days[:-1]) + 1
    if not repeats.size:
        return rows
    earlier, later = rows[repeats - 1], rows[repeats]
    refuse_differences(reports, earlier, later)
    for each in series:
        one, other, cells = each.at(earlier), each.at(later), each.cells
        for n in np.flatnonzero(~np.isclose(one, other, 0, 0, equal_nan=True))[:1]:
            both = " but ".join(
                f"{quoted(cells.iloc[row])} on {cells.index.name} {cells.index[row]}"
                for row in (earlier[n], later[n])
            )
            day = reports.days.name(days[repeats[n]])
            raise InputError(f"{source_of(cells)}: {day} has {both}. Keep one row. {_ADD_UP}")
    left_out, first = counted(repeats.size, "row"), reports.days.name(days[repeats[0]])
    notes.append(f"Left out {left_out} that repeated another, first for {first}.")
    return np.delete(rows, repeats)


def refuse_differences(reports: LongTable, earlier: Rows, later: Rows) -> None:
    """Refuse pairs of rows of one series and day that differ in a column without a role.

    The message names the likeliest strata: words before numbers, and few values before many.
    """
    table = reports.table[reports.roles.unused + reports.roles.other_names]
    differs = (table.iloc[earlier].to_numpy() != table.iloc[later].to_numpy()).any(axis=0)
    candidates = [table[name].iloc[np.union1d(earlier, later)] for name in table.columns[differs]]
    if candidates:
        raise choice(min(candidates, key=lambda cells: (holds_numbers(cells), cells.nunique())))


def refuse_overlap(reports: LongTable) -> None:
    """Refuse to add up rows if some of them are the total of others, or are no counts."""
    has_counts = reports.roles.counts or columns_named(reports.table, COUNT_NAMES)
    for name in reports.roles.unused if has_counts else []:
        values = pd.Series(reports.table[name].unique())
        has_total = values.str.fullmatch(_EVERYONE).any()
        if len(values) > 1 and (has_total or has_word(name, ["measure", "metric", "indicator"])):
            raise choice(reports.table[name])


def choice(cells: pd.Series) -> InputError:
    """Return the error that asks which of the values in a column to read."""
    values, column = pd.Series(cells.unique()), shlex.quote(str(cells.name))
    totals = values[values.str.fullmatch(_EVERYONE)].tolist()
    example = [*totals, *(v for v in values if named_measure(v) == "count"), *values][0]
    remedy = f"Choose one, as with --where {shlex.quote(f'{cells.name}={example}')}."
    if is_date(example):
        remedy = f"Give --as-of-column {column} if they date reports, or else --date-column."
    elif has_word(str(cells.name), ["delay", "lag"]):
        remedy = "Give each delay a column, as d0 and d1, or give each row's 'report_date'."
    elif has_word(str(cells.name), ["id"]):
        remedy += f" {_ADD_UP}"
    elif are_age_groups(values):
        remedy += f" To read each age group, give --age-column {column}."
    elif not totals:
        remedy += f" For places, give --location-column {column}; for streams, --stream-column."
    return InputError(
        f"{source_of(cells)} has several rows for one date, which differ in column {cells.name!r}: "
        f"{listing(values)}. {remedy}"
    )
