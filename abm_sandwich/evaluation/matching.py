"""Find the observed series that each row of a forecast table is about."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.data.keys import key_columns, series_name
from abm_sandwich.data.panel import Array, Positions
from abm_sandwich.data.readers.columns import plain_name
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.table import (
    UNSPLIT,
    day_numbers,
    is_dated,
    refuse_rows,
    series_columns,
)
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.model.days import day_number
from abm_sandwich.model.streams import stream_kind


def series_rows(table: pd.DataFrame, observed: Sequence[Epicurve]) -> Positions:
    """Return, for each row of the table, the position of its curve among `observed`, or −1.

    Names match in any letter case, and codes with or without their leading zeros. Where both sides
    have one location, one age group or one stream, these match unless their names say otherwise.
    """
    codes, keys = table_keys(table)
    places = _names({k.location for k in keys}, {c.location for c in observed}, "all")
    ages = _names({k.age_group for k in keys}, {c.age_group for c in observed}, ALL_AGES)
    streams = _streams({k.stream for k in keys}, list(dict.fromkeys(c.stream for c in observed)))
    row_of = {curve.key: row for row, curve in enumerate(observed)}
    found = (SeriesKey(places[k.location], ages[k.age_group], streams[k.stream]) for k in keys)
    rows = np.array([row_of.get(key, -1) for key in found], dtype=np.int64)[codes]

    if {observed[row].is_dated for row in np.unique(rows[rows >= 0])} - {is_dated(table["date"])}:
        raise InputError("Forecasts and counts must both go by dates, or both by day numbers.")
    steps = np.array([*(curve.step_days for curve in observed), 0])[rows]
    days_ahead = day_numbers(table["date"]) - day_numbers(table["origin"])
    refuse_rows(
        table,
        (steps > 0) & (days_ahead != table["horizon"] * steps),
        "goes by other steps than the counts. Give both by day, or both by week",
    )
    return rows


def table_keys(table: pd.DataFrame) -> tuple[Positions, list[SeriesKey]]:
    """Return a code for each row's series, and the series' keys as the table spells them."""
    codes = table.groupby(series_columns(table), sort=False, observed=True).ngroup().to_numpy()
    firsts = table.iloc[np.unique(codes, return_index=True)[1]]
    keys = firsts[series_columns(table)].to_dict("records")
    return codes, [SeriesKey(**UNSPLIT | key) for key in keys]


def unmatched(table: pd.DataFrame, observed: Sequence[Epicurve]) -> InputError:
    """Word the error for forecasts of which none has an observed series."""
    keys, columns = table_keys(table)[1], {*series_columns(table), *key_columns(observed)}
    sides = keys[:3], [curve.key for curve in observed[:3]]
    ours, theirs = ([series_name(key, list(columns)) for key in side] for side in sides)
    what = "locations" if columns == {"location"} else "series"
    return InputError(
        f"The forecasts are for {what} such as {ours}, and the counts for {theirs}. "
        "Name them alike in both."
    )


def observed_counts(days: Positions, rows: Positions, observed: Sequence[Epicurve]) -> Array:
    """Return the count of each of the `rows` of `observed` on its day, or NaN if there is none."""
    starts, steps, lengths = (
        np.array([*values, 1])[rows]
        for values in zip(
            *((day_number(c.start), c.step_days, len(c)) for c in observed), strict=True
        )
    )
    positions, off_grid = np.divmod(days - starts, steps)
    is_held = (rows >= 0) & (off_grid == 0) & (positions >= 0) & (positions < lengths)
    firsts = np.cumsum([0, *map(len, observed)])
    counts = np.concatenate([*(curve.counts for curve in observed), [np.nan]])
    return counts[np.where(is_held, firsts[rows] + positions, -1)]


def _names(ours: set[str], theirs: set[str], unnamed: str) -> dict[str, str]:
    if len(ours) == len(theirs) == 1 and unnamed in ours | theirs:
        return dict.fromkeys(ours, min(theirs))
    by_key = {location_key(name): name for name in sorted(theirs)}
    return {n: n if n in theirs else by_key.get(location_key(n), n) for n in ours}


def _streams(ours: set[str], theirs: list[str]) -> dict[str, str]:
    if "" in ours and len(theirs) > 1:
        raise InputError(
            f"The counts have the streams {listing(theirs)}, and the forecasts name none. Give "
            "them a column 'stream', or choose one stream of the counts with --count-column."
        )
    by_key = {plain_name(name): name for name in theirs}
    matched = {n: n if n in theirs else by_key.get(plain_name(n), n) for n in ours}
    if len(ours) == len(theirs) == 1:
        # Headers such as "count" and "value" say nothing, and read as cases.
        kinds = {stream_kind(name) for name in (*ours, *theirs)} - {stream_kind("")}
        is_named = {plain_name(name) for name in (*ours, *theirs)} & {"cases"}
        if "" in ours or len(kinds) + len(is_named) <= 1:
            return dict.fromkeys(ours, theirs[0])
    return matched
