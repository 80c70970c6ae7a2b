"""Read which of the cases were infected elsewhere."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers import columns, flags
from abm_sandwich.data.readers.meaning import suppressed_ranges
from abm_sandwich.data.readers.messages import cell_at
from abm_sandwich.data.readers.numbers import MISSING, holds_numbers, scan_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError

IMPORTED = "imported"
_NAMES = columns.names(
    "imported, imports, imported cases, cases imported, new imported, new imported cases, "
    "importations, is imported, travel related, travel associated, importados, importes"
)
_LOCAL = r"local|autoch?t|domestic|indigenous|community|non ?import"
_SAYS_IMPORTED = rf"{flags.YES}|(?i:import|travel|abroad|overseas).*"
_SAYS_LOCAL = rf"{flags.NO}|{MISSING}|(?i:{_LOCAL}).*"


def imported_column(table: pd.DataFrame, options: Options) -> str | None:
    """Return the column that counts or marks the imported cases, if there is one beside others."""
    if options.imported_column is not None:
        return columns.require_column(table, options.imported_column)
    if not (column := columns.find_column(table, _NAMES)):
        return None
    if options.line_list:
        return column if holds_numbers(table[column]) or _are_marks(table[column]).all() else None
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
    if not (is_mark := _are_marks(cells)).all() or not options.line_list:
        raise InputError(
            f"{cell_at(cells, int(is_mark.argmin()))} is not a number of imported cases. With "
            "--line-list, the column may say 'imported' or 'local', or yes or no, of each row."
        )
    return counts * cells.str.fullmatch(f"(?:{_SAYS_IMPORTED})").to_numpy(bool), False


def _are_marks(cells: pd.Series) -> NDArray[np.bool_]:
    return cells.str.fullmatch(f"(?:{_SAYS_IMPORTED}|{_SAYS_LOCAL})").to_numpy(bool)
