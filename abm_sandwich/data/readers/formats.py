"""The cells of delimited text, workbooks, Parquet files and DataFrames, as text."""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook

from abm_sandwich.data.readers.headers import SAMPLE_ROWS, find_header, is_value, usual_names_in
from abm_sandwich.data.readers.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_limit
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError

# Each separator, with the decimal mark that files separated by it usually have.
SEPARATORS = {",": ".", ";": ",", "\t": None, "|": None}
# A table has too few words to tell further code pages apart: São Paulo would become Săo Paulo.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

_CHUNK_CELLS = 20_000  # Python's strings take many times the room of Arrow's
_SAMPLE_BYTES = 1_000_000


@dataclass(frozen=True)
class Grid:
    """A header and the columns of text below it, with the number of each line or row."""

    header: Sequence[str]
    columns: Sequence[pa.Array]
    labels: NDArray[np.int64]
    label_name: str = "row"
    usual_decimal: str | None = None


def text_grid(data: bytes, source: str) -> Grid:
    check_limit(data.count(b"\n") - SAMPLE_ROWS, MAX_ROWS, "rows", source)
    decoded = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS).best()
    if decoded is None:
        raise InputError(
            f"{source} is not Excel, Parquet, or text in a known encoding. Save it as CSV UTF-8."
        )
    data = str(decoded).encode()
    del decoded

    sample = data[:_SAMPLE_BYTES].decode(errors="ignore").splitlines()[:SAMPLE_ROWS]
    separator = max(SEPARATORS, key=lambda separator: _fit(sample, separator))
    rows = _text_rows(data, separator, source)
    head = [row for _, row in islice(_text_rows(data, separator, source), SAMPLE_ROWS)]
    header, columns, labels = _below_header(rows, find_header(head), source)
    return Grid(header, columns, labels, "line", SEPARATORS[separator])


def workbook_grid(data: bytes, source: str, sheet: str | None) -> Grid:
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
    return Grid(*_below_header(enumerate(rows, 1), find_header(heads[name]), source))


def parquet_grid(data: bytes, source: str) -> Grid:
    try:
        file = pq.ParquetFile(io.BytesIO(data))
        _check_size(file.metadata.num_rows, file.metadata.num_columns, source)
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from None
    return frame_grid(frame, source)


def frame_grid(frame: pd.DataFrame, source: str) -> Grid:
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
    cells = [cell for row in rows if len(row) > 1 for cell in row]
    return sum(map(is_value, cells)), len(cells)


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


def _below_header(
    rows: Iterable[tuple[int, list[str]]], header_position: int, source: str
) -> tuple[list[str], list[pa.Array], NDArray[np.int64]]:
    rows = islice(rows, header_position, None)
    _, header = next(rows, (0, []))
    width = len(header)
    _check_size(0, width, source)
    lines, pieces = array("q"), []
    chunk: list[str] = []
    for line, row in rows:
        if len(row) != width:
            if any(map(str.strip, row[width:])) and _holds_data(row):
                raise InputError(
                    f"{source}, line {line} has {len(row)} cells, but the header has {width}. "
                    "Put quotation marks around a cell that holds the separator."
                )
            row = row[:width] + [""] * (width - len(row))
        lines.append(line)
        chunk += row
        if len(chunk) >= _CHUNK_CELLS:
            _check_size(len(lines), width, source)
            pieces.append(pa.array(chunk, pa.large_string()))
            chunk.clear()
    _check_size(len(lines), width, source)
    cells = pa.concat_arrays([*pieces, pa.array(chunk, pa.large_string())])
    pieces.clear()
    columns = [cells.take(np.arange(first, len(cells), width)) for first in range(width)]
    return header, columns, np.array(lines, dtype=np.int64)


def _holds_data(row: list[str]) -> bool:
    """A footnote may hold any number of commas."""
    return any(map(is_value, row))


def _check_size(rows: int, columns: int, source: str) -> None:
    check_limit(rows, MAX_ROWS, "rows", source)
    check_limit(columns, MAX_COLUMNS, "columns", source)
    check_limit(rows * columns, MAX_CELLS, "cells", source)


def _text_column(cells: pd.Series) -> pa.Array:
    try:
        codes, values = pd.factorize(cells)
    except TypeError:  # cells that hold lists
        codes, values = pd.factorize(cells.map(str))
    texts = pa.array([*map(_text, values), ""], pa.large_string())
    return texts.take(codes % len(texts))


def _text(value: object) -> str:
    if isinstance(value, pd.Period):
        return str(value.end_time.date())
    if not isinstance(value, float | np.floating):
        return str(value).removesuffix(" 00:00:00")
    text = str(value).removesuffix(".0")
    # A fourth decimal keeps a stored 1.234 from being taken for a thousand and more.
    return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
