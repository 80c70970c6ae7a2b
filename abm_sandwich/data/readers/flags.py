"""Read the columns that mark a row's count as missing, incomplete, zero or imported."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns
from abm_sandwich.data.readers.meaning import suppressed_ranges
from abm_sandwich.data.readers.messages import cell_at
from abm_sandwich.data.readers.numbers import MISSING, holds_numbers, matches, scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError

YES = r"(?i:true|t|yes|y|1(?:\.0)?|wahr|ja|oui|vrai|s[ií]|sim)"
NO = r"(?i:false|f|no|n|0(?:\.0)?|falsch|nein|nee|non|faux|n[aã]o)"
_FLAG = f"{YES}|{NO}|{MISSING}"
_SAYS_LATE = (
    r"delay|\blag\b|incomplet|\bpar[tc]i[ae]l|provv?is|prelim|vorlaufig|unvollst|voorlopig|unstable"
    r"|revision|pending|pendiente|ausstehend|^p$"
)
_OVER_ONE = r"[2-9](?:\.0)?|\d\d.*"
_SAYS_SETTLED = r"\b(complet|final|consolid|definiti|endgultig|vollst|stable)"
# Some agencies call a whole year provisional, which says nothing of its last counts.
_MOST_INCOMPLETE_DAYS = 42
_MOST_MARKS = 20  # a column with more texts is no flag
_IMPORTED_NAMES = columns.names(
    "imported, imports, imported cases, cases imported, new imported, new imported cases, "
    "importations, is imported, travel related, travel associated, importados, importes"
)
_LOCAL = r"local|autoch?t|domestic|indigenous|community|non ?import"
_SAYS_IMPORTED = rf"{YES}|(?i:import|travel|abroad|overseas).*"
_MARK = rf"{_SAYS_IMPORTED}|{NO}|{MISSING}|(?i:{_LOCAL}).*"


def reported_column(table: pd.DataFrame, options: Options) -> str | None:
    """Return the column that is false on days without a report, if there is one."""
    # In a line list it would tell of a case, not of a day.
    usual = [] if options.line_list else ["reporting", "is reported", "reported"]
    if (name := columns.named_or_usual(table, options.reported_column, usual)) is None:
        return None
    if not (is_clear := matches(table[name], _FLAG)).all() and options.reported_column:
        raise InputError(f"{cell_at(table[name], int(is_clear.argmin()))} is not true or false.")
    could_be_count = columns.plain_name(name) == "reported" and holds_numbers(table[name])
    return name if options.reported_column or (is_clear.all() and not could_be_count) else None


def says_late(text: str) -> bool:
    """Tell whether a header or a cell calls counts incomplete or provisional."""
    return bool(re.search(_SAYS_LATE, columns.plain_name(text)))


def incomplete_rows(
    table: pd.DataFrame, days: NDArray[np.float64], locations: pd.Series
) -> NDArray[np.bool_]:
    """Mark the rows of each location's last weeks that any column calls incomplete."""
    for name, cells in table.items():
        texts = cells.unique()
        if len(texts) > _MOST_MARKS:
            continue
        marked = cells.isin(list(filter(says_late, texts))).to_numpy(bool)
        # A column such as `pending` may also count tests, and then its ones mark nothing.
        if says_late(str(name)) and len(str(name)) > 1 and not matches(cells, _OVER_ONE).any():
            marked = marked | matches(cells, f"{YES}|[*xX]")
        elif re.search(_SAYS_SETTLED, columns.plain_name(str(name))):
            marked = marked | matches(cells, NO)
        if marked.any() and not marked.all():
            last = pd.Series(days).groupby(locations.to_numpy()).transform("max").to_numpy()
            if ((last - days)[marked] < _MOST_INCOMPLETE_DAYS).all():
                return marked
    return np.zeros(len(table), bool)


def with_flagged_zeros(cells: pd.Series, others: pd.DataFrame) -> pd.Series:
    """Write 0 in the empty cells whose flag is a dash, which the CDC's tables use for no cases."""
    for flag in columns.columns_named(others, [f"{cells.name} flag", "flag"])[:1]:
        return cells.astype(str).mask((cells == "") & others[flag].isin(["-", "–", "—"]), "0")
    return cells


def imported_column(table: pd.DataFrame, options: Options) -> str | None:
    """Return the column that counts or marks the imported cases, if there is one beside others."""
    column = columns.named_or_usual(table, options.imported_column, _IMPORTED_NAMES)
    if column is None or options.imported_column:
        return column
    if options.line_list:
        return (
            column if holds_numbers(table[column]) or matches(table[column], _MARK).all() else None
        )
    rest = table.drop(columns=column)
    has_counts = options.count_column or any(holds_numbers(rest[name]) for name in rest)
    return column if has_counts and holds_numbers(table[column]) else None


def imported_cases(
    cells: pd.Series, counts: NDArray[np.float64], header: str, options: Options
) -> tuple[NDArray[np.float64], bool]:
    """Return each row's imported cases, and whether the `counts` under `header` leave them out.

    They do if the header calls them local, or if they are ever fewer than the imported ones.
    """
    if holds_numbers(cells):
        numbers = scan_numbers(cells, decimal=options.decimal, counts=True)
        imported, hidden = numbers.at(np.arange(len(cells))), numbers.suppressed
        imported[hidden] = suppressed_ranges(cells[hidden], imported).mean(axis=1)
        imported = np.nan_to_num(imported, posinf=0)
        says_local = re.search(_LOCAL, columns.plain_name(header))
        return imported, bool(says_local or (imported > counts.clip(0))[~hidden].any())
    if not (is_mark := matches(cells, _MARK)).all() or not options.line_list:
        raise InputError(
            f"{cell_at(cells, int(is_mark.argmin()))} is not a number of imported cases. With "
            "--line-list, the column may say 'imported' or 'local', or yes or no, of each row."
        )
    return counts * matches(cells, _SAYS_IMPORTED), False
