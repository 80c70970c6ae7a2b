"""Handle rows that share a location and a date: repeats, strata, and conflicts."""

import shlex

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.columns import COUNT_NAMES, columns_named, has_word
from abm_sandwich.data.readers.dates import is_date
from abm_sandwich.data.readers.layouts import Reports
from abm_sandwich.data.readers.locations import Rows
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import counted, listing, quoted, source_of
from abm_sandwich.data.readers.numbers import Numbers, holds_numbers
from abm_sandwich.data.readers.steps import Calendar
from abm_sandwich.errors import InputError

_EVERYONE = r"(?i)(?:all|all[ _](?:ages?|sexes|groups?)|both(?: sexes)?|total|overall|gesamt|00\+)"


def without_repeats(
    reports: Reports, rows: Rows, series: list[Numbers], calendar: Calendar, notes: list[str]
) -> Rows:
    """Drop the sorted rows that repeat another, and refuse two that differ for one day."""
    days = reports.days.numbers[rows]
    repeats = np.flatnonzero(days[1:] == days[:-1]) + 1
    if not repeats.size:
        return rows
    earlier, later = rows[repeats - 1], rows[repeats]
    refuse_differences(reports, earlier, later)
    pairs = [(each.cells, each.at(earlier), each.at(later)) for each in series]
    for _, cells in reports.table[reports.roles.unused].items():
        pairs.append((cells, cells.iloc[earlier].to_numpy(), cells.iloc[later].to_numpy()))
    for cells, one, other in pairs:
        for n in np.flatnonzero((one != other) & (pd.notna(one) | pd.notna(other)))[:1]:
            both = " but ".join(
                f"{quoted(cells.iloc[row])} on {cells.index.name} {cells.index[row]}"
                for row in (earlier[n], later[n])
            )
            raise InputError(
                f"{source_of(cells)}: {calendar.name(days[repeats[n]])} has {both}. Keep one row. "
                "If the rows are separate cases to add up, give --line-list --count-column "
                f"{shlex.quote(str(series[0].cells.name))}."
            )
    left_out, first = counted(repeats.size, "row"), calendar.name(days[repeats[0]])
    notes.append(f"Left out {left_out} that repeated another, first for {first}.")
    return np.delete(rows, repeats)


def refuse_differences(reports: Reports, earlier: Rows, later: Rows) -> None:
    """Refuse pairs of rows of one location and day that differ in a column without a role."""
    table = reports.table
    for name in reports.roles.unused + reports.roles.other_names:
        cells = table[name].iloc[np.union1d(earlier, later)]
        differs = table[name].iloc[earlier].to_numpy() != table[name].iloc[later].to_numpy()
        # A stratum comes back on other dates, as a note, an identifier or another count does not.
        recurs = 2 * cells.nunique() <= len(cells)
        is_one_day = np.ptp(reports.days.numbers[earlier]) == 0
        is_word = not holds_numbers(cells) and not has_word(
            name, ["id", "note", "notes", "comment"]
        )
        is_label = is_word or has_word(name, ["age", "group", "sex", "type"])
        if (differs.all() and recurs) or (differs.any() and is_label and (recurs or is_one_day)):
            raise _choice(cells, can_be_places=not reports.roles.places)


def refuse_overlap(reports: Reports) -> None:
    """Refuse to add up rows if some of them are the total of others, or are no counts."""
    has_counts = reports.roles.counts or columns_named(reports.table, COUNT_NAMES)
    for name in reports.roles.unused if has_counts else []:
        values = pd.Series(reports.table[name].unique())
        has_total = values.str.fullmatch(_EVERYONE).any()
        if len(values) > 1 and (has_total or has_word(name, ["measure", "metric", "indicator"])):
            raise _choice(reports.table[name], can_be_places=False)


def _choice(cells: pd.Series, can_be_places: bool) -> InputError:
    values = pd.Series(cells.unique())
    totals = values[values.str.fullmatch(_EVERYONE)].tolist()
    example = [*totals, *(v for v in values if named_measure(v) == "count"), *values][0]
    places = f" If they are places, give --location-column {shlex.quote(str(cells.name))}."
    if is_date(example):
        places = f" If they date versions, give --as-of-column {shlex.quote(str(cells.name))}."
        can_be_places = True
    remedy = f"Choose one, as with --where {shlex.quote(f'{cells.name}={example}')}."
    remedy += places if can_be_places and not totals else ""
    if has_word(str(cells.name), ["delay", "lag"]):
        remedy = "If these are reporting delays, give each row's 'report_date' in their place."
    return InputError(
        f"{source_of(cells)} has several rows for one date, which differ in column {cells.name!r}: "
        f"{listing(values)}. {remedy}"
    )
