"""Read forecast files that have a column for each quantile, each run or each stream."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.columns import find_column, plain_name
from abm_sandwich.data.readers.numbers import parse_numbers

_QUANTILE = re.compile(r"(?i)(?:q|p|quantile)[ _]?(\d*\.?\d+)|(\d*\.?\d+) ?%|(0\.\d+)")
_INTERVAL_END = re.compile(r"(lower|lo|upper|hi) ?(\d\d)")
_RUN = re.compile(r"(?:run|sim|simulation|sample|draw|rep|replicate|trajectory|v) ?\d+")


def in_long_form(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with columns such as `q0.05` or `run_1` with one `value` on each row.

    Any other table is returned as it is.
    """
    levels = {name: f"{level:g}" for name in table if (level := _level(name)) is not None}
    runs = {name: name for name in table if _RUN.fullmatch(plain_name(name))}
    kind, labels = ("run", runs) if len(runs) > 1 else ("quantile", levels)
    # Beside `q3`, `q1` is a quartile or a position, and not the level 0.01.
    if len(labels) < 2 or "q3" in map(plain_name, labels):
        return table
    rest = table.drop(columns=list(labels))
    long = pd.concat(rest.assign(**{kind: text}, value=table[n]) for n, text in labels.items())
    long.attrs = table.attrs
    return long


def by_stream_columns(
    table: pd.DataFrame, streams: Sequence[str], decimal: str | None
) -> pd.DataFrame:
    """Return a table with a column for any of these streams with one `value` on each row.

    If there are several `streams`, a column `stream` names each row's, and missing values go.
    """
    named = {name: column for name in streams if name and (column := find_column(table, [name]))}
    # Parsed here, a cell that is no number is named by the user's own column.
    is_given = {n: ~np.isnan(parse_numbers(table[c], decimal=decimal)) for n, c in named.items()}
    if not named or len(streams) == 1:
        return table.rename(columns=dict.fromkeys(named.values(), "value"))
    rest = table.drop(columns=list(named.values()))
    long = pd.concat(
        rest.assign(stream=name, value=table[column].astype(str))[is_given[name]]
        for name, column in named.items()
    )
    long.attrs = table.attrs
    return long


def _level(name: str) -> float | None:
    """Return the level of `median`, `lower_90`, `q0.05`, `5%`, `q05` or `q975`, or else None."""
    if plain_name(name) == "median":
        return 0.5
    if end := _INTERVAL_END.fullmatch(plain_name(name)):
        return 0.5 + int(end[2]) / (-200 if end[1].startswith("l") else 200)
    if not (match := _QUANTILE.fullmatch(name)):
        return None
    number = match[match.lastindex or 0]
    if float(number) in (0, 100):  # the least and the greatest value
        return None
    if "%" in name or ("." in number and float(number) >= 1):
        return float(number) / 100
    return float(number) if "." in number else int(number) / 10 ** max(len(number), 2)
