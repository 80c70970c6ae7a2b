"""Read a reporting triangle, which has a row for each date and a column for each delay."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.layouts import dated_rows, stacked
from abm_sandwich.data.readers.numbers import MISSING
from abm_sandwich.data.readers.options import Options

_DELAY = re.compile(
    r"(?i)(delay|lag|d|w|x|days?|weeks?|value|cases|n)?[ _.]*(?:delay)?[ _.]*([>≥]=?)?(\d{1,3})\+?"
    r"[ _]*(d|w|days?|weeks?)?(?:[ _]late)?"
)


def triangle_to_rows(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Give a triangle a row for each date and `report_date`. Any other table stays as it is.

    Its headers count the delays up from 0 or 1. Unless they name a delay or its unit, the newest
    dates must also lack their longest delays.
    """
    matches = [match for name in table if (match := _DELAY.fullmatch(name))]
    delays = np.array([int(match[3]) + (match[2] == ">") for match in matches])
    is_counting = delays.size > 1 and delays[0] <= 1 and (np.diff(delays) == 1).all()
    if options.wide or options.count_column or options.line_list or not is_counting:
        return table, options
    names, prefix, unit = [match[0] for match in matches], matches[0][1] or "", matches[0][4] or ""
    _, _, days = dated_rows(table.drop(columns=names), options)
    known = np.unique(days.numbers[~np.isnan(days.numbers)])
    step = 1 if not days.is_weekly and (np.diff(known) % 7).any() else 7
    step = {"d": 1, "w": 7}.get(
        (unit or (prefix if prefix.lower() == "day" else ""))[:1].lower(), step
    )
    rows, cells = stacked(table, names)
    reported = days.numbers[rows] + step * np.repeat(delays - delays[0], len(table))
    is_blank = cells.str.fullmatch(MISSING).to_numpy(bool)
    is_due = reported <= np.fmax.reduce(days.numbers) + step - 1
    is_open = ~is_due & (is_blank | (cells == "0").to_numpy())
    if not unit and not re.match("(?i)d|lag", prefix) and not is_open[~is_due].all():
        return table, options
    kept = ~is_open & ~is_blank if is_open[~is_due].all() else ~is_blank
    kept &= ~np.isnan(reported)
    spelled = reported[kept].astype(np.int64).astype("datetime64[D]" if days.is_dated else int)
    long = table.drop(columns=names).iloc[rows[kept]]
    long = long.assign(count=cells.array[kept], report_date=spelled.astype(str))
    long.attrs["notes"] += (f"Read {names[0]!r} to {names[-1]!r} as reporting delays.",)
    last = days.day(known[-1]) if options.until is None else options.until
    return long, replace(options, count_column="count", as_of_column="report_date", until=last)
