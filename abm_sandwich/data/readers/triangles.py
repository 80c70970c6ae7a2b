"""Read a reporting triangle, which has a row for each date and a column for each delay."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.layouts import dated_rows, stacked
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options

_DELAY = re.compile(
    r"(?i)(?P<word>delay|lag|[dwx]|days?|weeks?|value|cases|n)?[ _.]*(?:delay)?[ _.]*"
    r"(?P<above>>)?(?P<delay>\d{1,3})\+?[ _]*(?P<unit>[dw]|days?|weeks?)?(?:[ _]late)?"
)


def triangle_to_rows(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Give a triangle a row for each date and `report_date`. Any other table stays as it is.

    Its headers count the delays up from 0 or 1. Unless they start with a plain delay of 0, as
    `d0` and `value_0w` do, the newest dates must also lack their longest delays.
    """
    matches = filter(None, map(_DELAY.fullmatch, table))
    by_delay = dict(sorted((int(m["delay"]) + bool(m["above"]), m[0]) for m in matches))
    delays, names = np.array(list(by_delay)), list(by_delay.values())
    is_counting = delays.size > 1 and delays[0] <= 1 and (np.diff(delays) == 1).all()
    first = is_counting and _DELAY.fullmatch(names[0])
    if options.wide or options.count_column or options.line_list or not first:
        return table, options
    days = dated_rows(table.drop(columns=names), options)[2]
    last, unit = np.fmax.reduce(days.numbers), (first["unit"] or "").lower()[:1]
    is_weekly = unit == "w" or (unit != "d" and not np.nansum((last - days.numbers) % 7))
    rows, cells = stacked(table, names)
    reported = days.numbers[rows] + np.repeat(delays - delays[0], len(table)) * (
        7 if is_weekly else 1
    )
    is_blank, is_later = cells.str.fullmatch(MISSING).to_numpy(bool), ~(reported <= last)
    is_open = (is_blank | ((cells == "0").to_numpy() & (delays[0] == 0)))[is_later].all()
    if not is_open and (delays[0] or not (unit or re.match("(?i)d|lag", names[0]))):
        return table, options
    # An empty delay adds nothing, but a date with no number at all is missing.
    is_missing = np.tile(is_blank.reshape(len(names), -1).all(axis=0), len(names))
    kept = np.where(is_later, ~is_blank & (not is_open), ~is_blank | is_missing) & ~np.isnan(
        reported
    )
    spelled = reported[kept].astype(np.int64).astype("datetime64[D]" if days.is_dated else int)
    column = "as_of" if options.cumulative else "report_date"
    long = table.drop(columns=names).iloc[rows[kept]]
    long = long.assign(**{"count": cells.array[kept], column: spelled.astype(str)})
    long.attrs["notes"] += (f"Read {names[0]!r} to {names[-1]!r} as reporting delays.",)
    return long, replace(
        options, count_column="count", as_of_column=column, cumulative=None,
        until=days.day(last) if options.until is None else options.until,
    )  # fmt: skip
