"""A table of compartments over time, as shares of the population."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm_sandwich.compartmental.discrete_sir import Array, check_population
from abm_sandwich.compartmental.systems import check_names
from abm_sandwich.data.readers.columns import (
    DATE_NAMES,
    DAY_NAMES,
    POPULATION_NAMES,
    WEEK_NAMES,
    find_column,
    require_column,
)
from abm_sandwich.data.readers.dates import parse_dates
from abm_sandwich.data.readers.limits import check_limit
from abm_sandwich.data.readers.messages import cell_at, listing, source_of
from abm_sandwich.data.readers.numbers import parse_numbers, scan_numbers
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike

MIN_ROWS, MAX_ROWS, MAX_SPAN_DAYS = 5, 10_000, 10_000
NOISE_ALLOWANCE = 0.25  # how far noise may carry a row's sum from 1, or a value below 0

LONG_NAMES = {
    "S": ("susceptible",),
    "E": ("exposed",),
    "I": ("infectious", "infected", "active"),
    "R": ("recovered", "removed"),
    "D": ("dead", "deceased", "deaths"),
}


@dataclass(frozen=True, eq=False)
class Observations:
    """Observed compartments, as shares of the population.

    `shares` has a row for each of `days`, counted from `start`, and a column for each of `names`.
    NaN is a gap. The table's own values are `shares` × `unit`.
    """

    start: pd.Timestamp | float
    days: Array
    names: tuple[str, ...]
    shares: Array
    unit: float
    notes: tuple[str, ...]

    def times_at(self, days: Array) -> pd.Index:
        if isinstance(self.start, pd.Timestamp):
            return pd.Index(self.start + pd.to_timedelta(days, unit="D"), name="date")
        return pd.Index(self.start + days, name="day")

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.shares * self.unit, self.times_at(self.days), self.names)


def read_observations(
    source: PathLike | pd.DataFrame,
    compartments: tuple[str, ...],
    *,
    population: float | None = None,
    columns: Mapping[str, str] | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    weeks: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Observations:
    """Read one row a day. `columns` maps compartments to columns that bear other names."""
    table = read_table(source, sheet=sheet)
    source_name = source_of(table)
    check_limit(len(table), MAX_ROWS, "rows", source_name)
    time_column = _time_column(table, date_column)
    times = _times(table[time_column], date_order, weeks, decimal)
    found = _compartment_columns(table, compartments, columns or {})
    values = pd.DataFrame({name: _values(table[c], decimal) for name, c in found.items()})
    values = values.dropna(axis="columns", how="all")

    is_new = ~values.assign(**{"": times}).duplicated().to_numpy()
    if (conflicts := is_new & times.duplicated()).any():
        raise InputError(
            f"{cell_at(table[time_column], int(conflicts.argmax()))} is there twice, with other "
            "values. Give one row a day, and each region's compartments in columns of their own."
        )
    values = values.set_axis(times)[is_new].sort_index()
    if (values > 0).any(axis="columns").sum() < MIN_ROWS:
        raise InputError(f"{source_name} needs values above 0 on at least {MIN_ROWS} days.")
    start = values.index[0]
    elapsed = values.index - start
    days = np.asarray(elapsed.days if isinstance(start, pd.Timestamp) else elapsed, dtype=float)
    check_limit(days[-1], MAX_SPAN_DAYS, "days from its first row to its last", source_name)

    used = {time_column, *(found[name] for name in values)}
    if population is None and (column := find_column(table, POPULATION_NAMES)):
        population = float(np.nanmedian(parse_numbers(table[column], decimal=decimal, counts=True)))
        used.add(column)
    unit = _unit(values, population, len(values.columns) == len(compartments), source_name)

    notes = list(table.attrs["notes"])
    if unused := [column for column in table if column not in used]:
        notes.append(f"Did not use the columns {listing(unused)}.")
    if hidden := [name for name in compartments if name not in values]:
        notes.append(f"Not observed, so inferred from the equations: {', '.join(hidden)}.")
    return Observations(start, days, tuple(values), values.to_numpy() / unit, unit, tuple(notes))


def _time_column(table: pd.DataFrame, named: str | None) -> str:
    if named is not None:
        return require_column(table, named)
    column = find_column(table, DATE_NAMES + DAY_NAMES + WEEK_NAMES)
    if column is None:
        raise InputError(
            f"{source_of(table)} has no column of dates or days among {listing(table.columns)}. "
            "Call it 'date' or 'day', or name it with --date-column."
        )
    return column


def _times(cells: pd.Series, order: str | None, weeks: str | None, decimal: str | None) -> pd.Index:
    """Parse dates or day numbers. A solver's output may have fractions of days."""
    if find_column(cells.to_frame(), DAY_NAMES):
        numbers = scan_numbers(cells, decimal=decimal).values
        if np.isfinite(numbers).all() and (numbers % 1).any():
            return pd.Index(numbers)
    return pd.Index(parse_dates(cells, order=order, weeks=weeks))


def _compartment_columns(
    table: pd.DataFrame, compartments: tuple[str, ...], named: Mapping[str, str]
) -> dict[str, str]:
    check_names("columns", named, compartments)
    chosen = {name: require_column(table, column) for name, column in named.items()}
    others = table.drop(columns=list(chosen.values()))
    found = {}
    for name in compartments:
        spellings = [name, *(long + name[1:] for long in LONG_NAMES.get(name[0], ()))]
        if column := chosen.get(name) or find_column(others, spellings):
            found[name] = column
    if not found:
        raise InputError(
            f"{source_of(table)} has no column for any of {listing(compartments)}; its columns "
            f"are {listing(table.columns)}. Say which holds a compartment, as in "
            f"--column {compartments[-1]}=NAME."
        )
    return found


def _values(cells: pd.Series, decimal: str | None) -> Array:
    values = parse_numbers(cells, decimal=decimal, counts=True)
    too_low = values < -NOISE_ALLOWANCE * np.nanmax(values, initial=0)
    if too_low.any():
        raise InputError(
            f"{cell_at(cells, int(too_low.argmax()))} is too far below 0 to be noise. "
            "Correct it, or leave the cell empty."
        )
    return values


def _unit(values: pd.DataFrame, population: float | None, has_all: bool, source: str) -> float:
    """Find what the whole population comes to in the table, which is 1 for shares."""
    totals = values.dropna().sum(axis="columns") if has_all else pd.Series([])
    if population is not None:
        check_population(population)
    if values.max(axis=None) < 2:
        unit = 1.0
    elif population is not None:
        unit = float(population)
    elif len(totals):
        unit = float(totals.median())
    else:
        raise InputError(
            f"{source} holds counts of only some compartments, so give the population: "
            "--population N."
        )

    typical = totals.head().median() if len(totals) else unit
    for total in (typical, max(values.max(axis=None) / (1 + NOISE_ALLOWANCE), unit)):
        if not abs(total - unit) < NOISE_ALLOWANCE * unit:
            raise InputError(
                f"The compartments in {source} do not fit a population of {unit:,.10g}: all of "
                "them together must come to it. Check the population, and that each column counts "
                "the people in a compartment, or their share of the whole population."
            )
    return unit
