"""Read the columns that mark a row's count as missing, incomplete or zero."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.messages import cell_at
from abm_sandwich.data.readers.numbers import MISSING, holds_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError

YES, NO = r"(?i:true|t|yes|y|1(?:\.0)?|wahr)", r"(?i:false|f|no|n|0(?:\.0)?|falsch)"
_FLAG = f"(?:{YES}|{NO}|{MISSING})"
INCOMPLETE_WORDS = columns.words("delay delayed lag incomplete partial provisional preliminary")
# Some agencies call a whole year provisional, which says nothing of its last counts.
_MOST_INCOMPLETE_DAYS = 28


def reported_column(table: pd.DataFrame, options: Options) -> str | None:
    """Return the column that is false on days without a report, if there is one."""
    if options.reported_column is not None:
        cells = table[columns.require_column(table, options.reported_column)]
        if not (is_clear := cells.str.fullmatch(_FLAG).to_numpy(bool)).all():
            raise InputError(f"{cell_at(cells, int(is_clear.argmin()))} is neither true nor false.")
        return str(cells.name)
    # In a line list it would tell of a case, not of a day.
    usual = [] if options.line_list else ["reporting", "is reported", "reported"]
    for name in columns.columns_named(table, usual):
        could_be_count = columns.plain_name(name) == "reported" and holds_numbers(table[name])
        if not could_be_count and table[name].str.fullmatch(_FLAG).all():
            return name
    return None


def incomplete_rows(table: pd.DataFrame, days: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the rows of the last weeks that any column calls incomplete."""
    is_recent = days > np.fmax.reduce(days) - _MOST_INCOMPLETE_DAYS
    for name, cells in table.items():
        sign = f"(?i:{'|'.join(INCOMPLETE_WORDS)})"
        if columns.has_word(str(name), INCOMPLETE_WORDS):
            sign = rf"{YES}|{sign}|[*x]"
        elif columns.has_word(str(name), ["complete", "final"]):
            sign = f"{NO}|{sign}"
        marked = cells.str.fullmatch(f"(?:{sign})").to_numpy(bool)
        if marked.any() and is_recent[marked].all() and not marked.all():
            return marked
    return np.zeros(len(table), bool)


def with_flagged_zeros(cells: pd.Series, others: pd.DataFrame) -> pd.Series:
    """Write 0 in the empty cells whose flag is a dash, which the CDC's tables use for no cases."""
    for flag in columns.columns_named(others, [f"{cells.name} flag", "flag"])[:1]:
        return cells.astype(str).mask((cells == "") & others[flag].isin(["-", "–", "—"]), "0")
    return cells
