"""Read any table that a user brings into a DataFrame of text."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from abm_sandwich.data.readers import formats
from abm_sandwich.data.readers.formats import is_value
from abm_sandwich.data.readers.limits import MAX_FILE_BYTES, check_limit
from abm_sandwich.data.readers.messages import listing, quoted
from abm_sandwich.errors import InputError
from abm_sandwich.files import FORMULA_SIGNS, PathLike

TOTAL_LABEL = r"(?i:(?:grand |sub-?)?totals?|sum|summe|gesamt|insgesamt|totale|totaal)\b.*"
UNNAMED = "unnamed"

_GUARD = f"^'([{re.escape(''.join(FORMULA_SIGNS))}])"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # a workbook is a zip file too
_CHUNK_BYTES = 2**22
_MOST_CLOSING_ROWS = 30
_MOST_CATEGORICAL_COLUMNS = 200  # beyond this, pandas spends more on each column than is saved


def read_table(
    source: PathLike | pd.DataFrame, *, sheet: str | None = None, categorical: bool = False
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file, or a DataFrame, into cells of trimmed text.

    The file may be packed as `.gz`, or as the one table of a `.zip`. An empty cell is "". Titles,
    empty rows, a row of units, a closing total and footnotes are left out. Each row's label is its
    line in the file. `attrs` holds the `source`'s name for messages, `notes` on rows left out, any
    `title` and row of `units`, and the `usual_decimal` mark of such a file, if it has one.
    `categorical` columns make a long table much quicker to work on.
    """
    if isinstance(source, pd.DataFrame):
        name, grid = "The table", formats.frame_grid(source, "The table")
    else:
        name, grid = str(source), _file_grid(Path(source), str(source), sheet)
    header = _trimmed(pa.array(grid.header, formats.CODED)).to_pylist()
    if not any(header):
        raise InputError(f"{name} is empty. It needs a header and rows of data.")
    if not isinstance(source, pd.DataFrame) and all(is_value(cell) for cell in header if cell):
        raise InputError(f"{name} has no header. Add a first row that names the columns.")

    columns = [_trimmed(column.combine_chunks()) for column in grid.columns]
    is_filled = np.zeros(len(grid.labels), dtype=bool)
    repeats_header = np.ones(len(grid.labels), dtype=bool)
    kept: dict[str, pa.Array] = {}
    for position, (title, column) in enumerate(zip(header, columns, strict=True), 1):
        has_text = ~_equals(column, "")
        is_filled |= has_text
        repeats_header &= _equals(column, title)
        if title in kept and kept[title].to_pylist() != column.to_pylist():
            raise InputError(f"{name} has two columns named {quoted(title)}. Rename one.")
        if title or has_text.any():
            kept[title or f"{UNNAMED} {position}"] = column
    if not categorical or len(kept) > _MOST_CATEGORICAL_COLUMNS:
        kept = {title: column.dictionary_decode() for title, column in kept.items()}
    table = pa.table(kept).to_pandas().set_axis(pd.Index(grid.labels, name=grid.label_name))
    table = table[is_filled & ~repeats_header]
    first, end = _data_rows(table)
    units = table.iloc[0].to_dict() if first else {}
    notes = tuple(
        f"Left out {grid.label_name} {table.index[row]}, which is not data: "
        f"{quoted(' '.join(filter(None, table.iloc[row])))}."
        for row in (*range(first), *range(end, len(table)))
    )
    table = table.iloc[first:end]
    if table.empty:
        raise InputError(f"{name} has a header but no rows of data.")
    table.attrs = {"source": name, "notes": notes, "usual_decimal": grid.usual_decimal}
    # pandas copies these at every step, so they are there only when they say something.
    title = " ".join(cell for row in grid.titles for cell in row).strip()
    table.attrs |= {key: value for key, value in (("units", units), ("title", title)) if value}
    return table


def tables_among(names: Iterable[str]) -> list[str]:
    """Return the file names that end as tables do, or else all but hidden files and notes."""
    files = [n for n in names if not re.search(r"(?i)/$|(^|/)([.~][^./]|readme|licen[sc]e)", n)]
    return [name for name in files if name.lower().endswith(_TABLE_SUFFIXES)] or files


def _file_grid(path: Path, name: str, sheet: str | None) -> formats.Grid:
    try:
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes", name)
        with path.open("rb") as file:
            data = _unpacked(_read(file, name), name)
    except (EOFError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked, nor read as a workbook: {error}.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror or error}.") from None
    if data.startswith(b"PAR1"):
        return formats.parquet_grid(data, name)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return formats.workbook_grid(data, name, sheet)
    return formats.text_grid(data, name)


def _read(file: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    # Asking for the limit at once would reserve that much memory, and a pipe tells no size.
    data = io.BytesIO()
    while data.write(file.read(_CHUNK_BYTES)):
        check_limit(data.tell(), MAX_FILE_BYTES, "bytes", name)
    return data.getvalue()


def _unpacked(data: bytes, name: str) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        return _read(gzip.GzipFile(fileobj=io.BytesIO(data)), name)
    if not data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return data
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return data
    tables = tables_among(archive.namelist())
    if len(tables) != 1:
        raise InputError(f"{name} must hold one table, and holds {listing(tables) or 'none'}.")
    return _read(archive.open(tables[0]), name)


def _trimmed(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Without outer spaces, the quotation marks of ` "Lake"`, or a spreadsheet's guard."""
    texts = column.dictionary
    if pc.any(pc.match_substring_regex(texts, r"^['\s\pZ]|[\s\pZ]$")).as_py():
        texts = pc.replace_substring_regex(texts, '^ +"(.*)" *$', r"\1")
        texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), _GUARD, r"\1")
    return texts.dictionary_encode().take(column.indices)


def _equals(column: pa.DictionaryArray, text: str) -> NDArray[np.bool_]:
    return np.asarray(column.indices) == column.dictionary.index(text).as_py()


def _data_rows(table: pd.DataFrame) -> tuple[int, int]:
    """Where the data start and end: below a row of units, and above totals and footnotes."""
    starts = [any(map(is_value, row)) for row in table.iloc[:2].to_numpy()]
    first, end = int(starts == [False, True]), len(table)
    while end > max(first + 1, len(table) - _MOST_CLOSING_ROWS):
        last = table.iloc[end - 1]
        totals = {name: cell for name, cell in last.items() if re.fullmatch(TOTAL_LABEL, cell)}
        # A label that other rows have too is a location, or a subtotal.
        is_total = any((table[name].iloc[:end] == cell).sum() == 1 for name, cell in totals.items())
        if not (is_total if any(map(is_value, last)) else any(starts)):
            break
        end -= 1
    return first, end
