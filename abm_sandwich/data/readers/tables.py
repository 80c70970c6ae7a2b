"""Any table that a user brings, as a DataFrame of text."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm_sandwich.data.readers import formats
from abm_sandwich.data.readers.headers import is_value
from abm_sandwich.data.readers.limits import MAX_FILE_BYTES, check_limit
from abm_sandwich.data.readers.messages import quoted
from abm_sandwich.errors import InputError
from abm_sandwich.files import FORMULA_SIGNS, PathLike

TOTAL_LABEL = r"(?i:(?:grand |sub-?)?totals?|sum|summe|gesamt|insgesamt|totale|totaal)\b.*"
UNNAMED = "unnamed"

_GUARD = f"^'([{re.escape(''.join(FORMULA_SIGNS))}])"
_PARQUET_SIGNATURE = b"PAR1"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MOST_CLOSING_ROWS = 30


def read_table(source: PathLike | pd.DataFrame, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame, into cells of trimmed text.

    An empty cell is "". Titles, empty rows, a row of units, a closing total and footnotes are
    left out. Each row's label is its line in the file. `attrs` holds the `source`'s name for
    messages, `notes` on rows left out, and the `usual_decimal` mark of such a file, if it has one.
    """
    if isinstance(source, pd.DataFrame):
        name = "The table"
        grid = formats.frame_grid(source, name)
    else:
        name = str(source)
        grid = _file_grid(Path(source), name, sheet)

    header = _trimmed(pa.array(grid.header, pa.large_string())).to_pylist()
    if not any(header):
        raise InputError(f"{name} is empty. It needs a header and rows of data.")
    if not isinstance(source, pd.DataFrame) and all(is_value(cell) for cell in header if cell):
        raise InputError(f"{name} has no header. Add a first row that names the columns.")

    columns = [_trimmed(column) for column in grid.columns]
    is_filled = np.zeros(len(grid.labels), dtype=bool)
    repeats_header = np.ones(len(grid.labels), dtype=bool)
    kept: dict[str, pa.Array] = {}
    for position, (title, column) in enumerate(zip(header, columns, strict=True), 1):
        has_text = np.asarray(pc.not_equal(column, ""), dtype=bool)
        is_filled |= has_text
        repeats_header &= np.asarray(pc.equal(column, title), dtype=bool)
        if title in kept and not kept[title].equals(column):
            raise InputError(f"{name} has two columns named {quoted(title)}. Rename one.")
        if title or has_text.any():
            kept[title or f"{UNNAMED} {position}"] = column
    table = pa.table(kept).to_pandas().set_axis(pd.Index(grid.labels, name=grid.label_name))
    table, notes = _without_margins(table[is_filled & ~repeats_header])
    if table.empty:
        raise InputError(f"{name} has a header but no rows of data.")
    table.attrs = {"source": name, "notes": notes, "usual_decimal": grid.usual_decimal}
    return table


def _file_grid(path: Path, name: str, sheet: str | None) -> formats.Grid:
    try:
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes", name)
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}.") from None
    check_limit(len(data), MAX_FILE_BYTES, "bytes", name)  # a pipe tells no size beforehand
    if data.startswith(_PARQUET_SIGNATURE):
        return formats.parquet_grid(data, name)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return formats.workbook_grid(data, name, sheet)
    return formats.text_grid(data, name)


def _trimmed(column: pa.Array) -> pa.Array:
    """Without outer spaces, or the apostrophe that guards text from a spreadsheet."""
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.starts_with(column, "'")).as_py():
        return pc.replace_substring_regex(column, _GUARD, r"\1")
    return column


def _without_margins(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Leave out a row of units at the top, and totals and footnotes at the bottom."""
    first, end = 0, len(table)
    if end > 1 and not _has_values(table.iloc[0]) and _has_values(table.iloc[1]):
        first = 1
    while end > max(first + 1, len(table) - _MOST_CLOSING_ROWS) and _closes(table.iloc[:end]):
        end -= 1
    notes = tuple(
        f"Left out {table.index.name} {label}, which is not data: "
        f"{quoted(' '.join(filter(None, row)))}."
        for part in (table.iloc[:first], table.iloc[end:])
        for label, row in part.iterrows()
    )
    return table.iloc[first:end], notes


def _has_values(row: pd.Series) -> bool:
    return any(map(is_value, row))


def _closes(table: pd.DataFrame) -> bool:
    last = table.iloc[-1]
    if not _has_values(last):
        return any(_has_values(row) for _, row in table.iloc[:2].iterrows())
    # A label that other rows have too is a location, or a subtotal.
    return any(
        re.fullmatch(TOTAL_LABEL, cell) and (table[column] == cell).sum() == 1
        for column, cell in last.items()
    )
