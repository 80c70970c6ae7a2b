"""Split delimited text, workbooks, Parquet files and DataFrames into cells of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pcsv
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook

from abm_sandwich.data.readers.columns import usual_names_in
from abm_sandwich.data.readers.headers import SAMPLE_ROWS, find_header, is_value
from abm_sandwich.data.readers.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_limit
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError

# Each separator, with the decimal mark that files separated by it usually have.
SEPARATORS = {",": ".", ";": ",", "\t": None, "|": None}
# A table has too few words to tell further code pages apart: São Paulo would become Săo Paulo.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

_GARBLED = r"[À-ÿ]{5}"  # no word is spelled so
CODED = pa.dictionary(pa.int32(), pa.string())  # a long table has few distinct cells
_SAMPLE_BYTES = 1_000_000
_R_MISSING = -(2**31)  # R's NA among whole numbers, as reticulate hands it over


@dataclass(frozen=True)
class Grid:
    """Holds a header, the columns of text below it, and the number of each line or row."""

    header: Sequence[str]
    columns: Sequence[pa.ChunkedArray]
    labels: NDArray[np.int64]
    label_name: str = "row"
    usual_decimal: str | None = None
    titles: Sequence[Sequence[str]] = ()


def text_grid(data: bytes, source: str) -> Grid:
    """Decode delimited text, find its separator and its header, and split it into cells."""
    rows = data.count(b"\n") - SAMPLE_ROWS
    check_limit(rows, MAX_ROWS, "rows", source)
    # Judging only the first bytes, the library takes any valid UTF-8, however many signs it has.
    decoded = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=8, cp_isolation=ENCODINGS
    ).best()
    if decoded and decoded.encoding != "ascii":
        data = str(decoded).encode()
    start = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if decoded is None or (decoded.encoding != "ascii" and re.search(_GARBLED, start)):
        raise InputError(
            f"{source} is not Excel, Parquet, or text in a known encoding. Save it as CSV UTF-8."
        )
    del decoded

    sample = start.splitlines()[:SAMPLE_ROWS]
    separator = max(SEPARATORS, key=lambda separator: _fit(sample, separator))
    head = [row for _, row in islice(_text_rows(data, separator, source), SAMPLE_ROWS)] or [[]]
    position = find_header(head)
    header = head[position]
    _check_size(rows, len(header), source)
    table, numbers = _split(data, separator, len(header) or 1, position + 1, source)
    columns = table.columns[: len(header)]
    return Grid(header, columns, numbers, "line", SEPARATORS[separator], head[:position])


def workbook_grid(data: bytes, source: str, sheet: str | None) -> Grid:
    """Read the named sheet of a workbook, or its only sheet with a table."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{source} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        names = book.sheet_names if sheet is None else [sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise InputError(f"{source} cannot be read as a workbook: {error}.") from None

    heads = {
        name: [list(map(_text, row)) for row in cells.to_python(False, SAMPLE_ROWS)]
        for name, cells in sheets.items()
        if cells.height
    }
    if not heads:
        return Grid([], [], np.array([], dtype=np.int64))
    tables = [name for name, head in heads.items() if usual_names_in(head[find_header(head)])]
    name, *rivals = tables or heads
    if rivals:
        raise InputError(
            f"{source} has the sheets {listing([name, *rivals])}. Name one with --sheet."
        )
    _check_size(sheets[name].total_height, sheets[name].total_width, source)
    rows = (list(map(_text, row)) for row in sheets[name].to_python(skip_empty_area=False))
    position = find_header(heads[name])
    header, below = heads[name][position], list(islice(rows, position + 1, None))
    numbers = np.arange(len(below)) + position + 2
    return Grid(header, _table(below, len(header)).columns, numbers, titles=heads[name][:position])


def parquet_grid(data: bytes, source: str) -> Grid:
    """Read a Parquet file's cells as text."""
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(data))
        _check_size(file.metadata.num_rows, file.metadata.num_columns, source)
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from None
    return frame_grid(frame, source)


def frame_grid(frame: pd.DataFrame, source: str) -> Grid:
    """Convert a DataFrame's cells to text. An index of dates or names becomes a column."""
    _check_size(len(frame), len(frame.columns), source)
    index = frame.index
    if index.name is None and index.inferred_type in ("datetime64", "datetime", "date", "period"):
        frame = frame.rename_axis("date")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif index.inferred_type == "string":
        frame = frame.reset_index(allow_duplicates=True, names="")
    columns = [_text_column(cells) for _, cells in frame.items()]
    return Grid(list(map(_text, frame.columns)), columns, np.arange(1, len(frame) + 1))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """The right separator sets the most numbers and dates apart."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0, 0
    cells = Counter(cell for row in rows if len(row) > 1 for cell in row)
    return sum(number for cell, number in cells.items() if is_value(cell)), cells.total()


def _text_rows(data: bytes, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    # Without `strict`, a quotation mark that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line} cannot be split into cells ({error}). "
            "Check its quotation marks."
        ) from None


def _split(
    data: bytes, separator: str, width: int, skipped: int, source: str
) -> tuple[pa.Table, NDArray[np.int64]]:
    """The rows after the first `skipped`, in `width` columns, and the line on which each starts."""
    uneven: dict[int, str] = {}

    def set_aside(row: pcsv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    block = 2**20 + 2**12 * width  # small blocks are quicker, but each must hold whole rows
    try:
        table = pcsv.read_csv(
            pa.BufferReader(data or b"\n"),
            # Only a single thread knows the numbers of the rows.
            pcsv.ReadOptions(column_names=names, use_threads=False, block_size=block),
            pcsv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pcsv.ConvertOptions(column_types=dict.fromkeys(names, CODED)),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{source} cannot be split into cells: {error}") from None
    size = len(table) + len(uneven)
    _check_size(size - skipped, width, source)
    lines = np.arange(1, size + 1)
    if b'"' in data and size != (data.count(b"\n") or data.count(b"\r")) + (
        data[-1] not in b"\r\n"
    ):
        # A cell spans lines, or a quotation mark is astray.
        lines = np.array([line for line, _ in _text_rows(data, separator, source)])
        if len(lines) != size:
            raise InputError(f"{source} has a space before a quoted cell of several lines.")
    if uneven:
        rows = [
            next(csv.reader([t], delimiter=separator, skipinitialspace=True))
            for t in uneven.values()
        ]
        for position, row in zip(uneven, rows, strict=True):
            # A footnote may hold any number of commas.
            if position >= skipped and any(map(str.strip, row[width:])) and any(map(is_value, row)):
                raise InputError(
                    f"{source}, line {lines[position]} has {len(row)} cells, but the header has "
                    f"{width}. Put quotation marks around a cell that holds the separator."
                )
        positions = np.append(np.delete(np.arange(size), list(uneven)), list(uneven))
        table = pa.concat_tables([table, _table(rows, width)]).combine_chunks()
        table = table.take(np.argsort(positions, kind="stable"))
    return table.slice(skipped), lines[skipped:]


def _table(rows: Sequence[list[str]], width: int) -> pa.Table:
    """The rows, cut or padded to `width` cells."""
    cells = ([row[n] if n < len(row) else "" for row in rows] for n in range(width))
    return pa.table({str(n): pa.array(own, CODED) for n, own in enumerate(cells)})


def _check_size(rows: int, columns: int, source: str) -> None:
    check_limit(rows, MAX_ROWS, "rows", source)
    check_limit(columns, MAX_COLUMNS, "columns", source)
    check_limit(rows * columns, MAX_CELLS, "cells", source)


def _text_column(cells: pd.Series) -> pa.ChunkedArray:
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # cells that hold lists
        codes, values = pd.factorize(cells.map(str))
    texts = [*map(_text, values), ""]
    return pa.chunked_array([pa.array(texts, CODED).take(codes % len(texts))])


def _text(value: object) -> str:
    if isinstance(value, int | np.integer) and value == _R_MISSING:
        return ""
    if isinstance(value, pd.Period):
        return str(value.end_time.date())
    if not isinstance(value, float | np.floating):
        return str(value).removesuffix(" 00:00:00")
    text = str(value).removesuffix(".0")
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand and more.
    return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
