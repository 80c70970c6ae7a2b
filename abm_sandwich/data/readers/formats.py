"""Split delimited text, workbooks, Parquet files and DataFrames into a header and cells of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pcsv
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from abm_sandwich.data.readers.columns import COUNT_NAMES, plain_name, usual_names_in
from abm_sandwich.data.readers.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_limit
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError

# Each separator, with the decimal mark that files separated by it usually have.
SEPARATORS = {",": ".", ";": ",", "\t": None, "|": None}
# A table has too few words to tell further code pages apart: São Paulo would become Săo Paulo.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

_GARBLED = r"[À-ÿ]{5}"  # no word is spelled so
CODED = pa.dictionary(pa.int32(), pa.string())  # a long table has few distinct cells
_csv_rows = partial(csv.reader, skipinitialspace=True)
_SAMPLE_BYTES = 1_000_000
_R_MISSING = -(2**31)  # R's NA among whole numbers, as reticulate hands it over
SAMPLE_ROWS = 200

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}+"
_VALUE = re.compile(
    r"(?!\d\d? ?(?:- ?\d{1,3}|\+)$)"  # an age group is a name
    rf"[-+<.]?(?:{_WEEKDAY}\W{{1,2}})?(?:{_MONTH}\W{{0,2}})?"
    rf"\d(?:{_MONTH}|st|nd|rd|th|am|pm|utc|[\d\s.,:/+'%etwz-])*+"
    r"|\d\d?[. /-]{1,2}(?:de )?[^\W\d]{3,12}[. /-]{1,2}(?:de )?\d{2,4}",
    re.IGNORECASE,
)
_ROWS_THAT_PROVE_DATA = 4


@dataclass(frozen=True)
class Grid:
    """Holds a header, the columns of text below it, and the number of each line or row."""

    header: Sequence[str]
    columns: Sequence[pa.ChunkedArray]
    labels: NDArray[np.int64]
    titles: Sequence[Sequence[str]] = ()
    label_name: str = "row"
    usual_decimal: str | None = None


def text_grid(data: bytes, source: str) -> Grid:
    """Decode delimited text, find its separator and its header, and split it into cells."""
    breaks = data.count(b"\n") or data.count(b"\r")
    check_limit(breaks - SAMPLE_ROWS, MAX_ROWS, "rows", source)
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
    _check_size(breaks - SAMPLE_ROWS, len(header), source)
    table, uneven = _split(data, separator, len(header) or 1, source)
    _check_size(len(table) - position - 1, len(header), source)
    lines = np.arange(1, len(table) + 1)
    if b'"' in data and len(table) != breaks + (data[-1] not in b"\r\n"):
        # A cell spans lines, or a quotation mark is astray.
        lines = np.array([line for line, _ in _text_rows(data, separator, source)])
        if len(lines) != len(table):
            raise InputError(f"{source} has a space before a quoted cell of several lines.")
    for number, row in uneven.items():
        # A footnote may hold any number of commas.
        if number > position and "".join(row[len(header) :]).strip() and any(map(is_value, row)):
            raise InputError(
                f"{source}, line {lines[number]} has {len(row)} cells, but the header has "
                f"{len(header)}. Put quotation marks around a cell that holds the separator."
            )
    columns, below = table[position + 1 :].columns[: len(header)], lines[position + 1 :]
    return Grid(header, columns, below, head[:position], "line", SEPARATORS[separator])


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

    heads = {name: _sheet_rows(own, SAMPLE_ROWS) for name, own in sheets.items() if own.height}
    tables = [name for name, head in heads.items() if usual_names_in(head[find_header(head)])]
    name, *rivals = tables or heads or sheets
    if rivals and heads:
        raise InputError(f"{source} has the sheets {listing(tables or heads)}. Give --sheet.")
    _check_size(sheets[name].total_height, sheets[name].total_width, source)
    rows = _sheet_rows(sheets[name]) or [[]]
    first = find_header(rows) + 1
    header, numbers = rows[first - 1], np.arange(first, len(rows)) + 1
    return Grid(header, _table(rows[first:], len(header)).columns, numbers, rows[: first - 1])


def _sheet_rows(sheet: CalamineSheet, most: int | None = None) -> list[list[str]]:
    return [list(map(_text, row)) for row in sheet.to_python(False, most)]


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
    kind = frame.index.inferred_type
    if frame.index.name is None and kind in ("datetime64", "datetime", "date", "period", "string"):
        frame = frame.rename_axis("" if kind == "string" else "date")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_text_column(cells) for _, cells in frame.items()]
    return Grid(list(map(_text, frame.columns)), columns, np.arange(1, len(frame) + 1))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """The right separator sets the most numbers and dates apart."""
    try:
        rows = list(_csv_rows(lines, delimiter=separator))
    except csv.Error:
        return 0, 0
    cells = Counter(cell for row in rows if len(row) > 1 for cell in row)
    return sum(number for cell, number in cells.items() if is_value(cell)), cells.total()


def _text_rows(data: bytes, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    # Without `strict`, a quotation mark that is never closed swallows the rest of the file.
    reader = _csv_rows(lines, delimiter=separator, strict=True)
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
    data: bytes, separator: str, width: int, source: str
) -> tuple[pa.Table, dict[int, list[str]]]:
    """All rows in `width` columns, and by their positions those that had more or fewer cells."""
    uneven = {}

    def set_aside(row: pcsv.InvalidRow) -> str:
        [uneven[row.number - 1]] = _csv_rows([row.text], delimiter=separator)
        return "skip"

    names = list(map(str, range(width)))
    # Small blocks are quicker, but must hold whole rows. Only a single thread numbers the rows.
    read = pcsv.ReadOptions(column_names=names, use_threads=False, block_size=2**20 + 2**12 * width)
    parse = pcsv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    parse.delimiter, parse.invalid_row_handler = separator, set_aside
    convert = pcsv.ConvertOptions(column_types=dict.fromkeys(names, CODED))
    try:
        table = pcsv.read_csv(pa.BufferReader(data or b"\n"), read, parse, convert)
    except pa.ArrowInvalid as error:
        raise InputError(f"{source} cannot be split into cells: {error}") from None
    if uneven:
        table = pa.concat_tables([table, _table(uneven.values(), width)]).combine_chunks()
        positions = np.append(np.delete(np.arange(len(table)), list(uneven)), list(uneven))
        table = table.take(np.argsort(positions, kind="stable"))
    return table, uneven


def _table(rows: Collection[list[str]], width: int) -> pa.Table:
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


def is_value(cell: str) -> bool:
    """Tell whether a cell looks like a number or a date, and so not like a name."""
    return bool(_VALUE.fullmatch(cell.strip()))


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """Return the position of the row with the most usual names, or else the most words."""
    filled = [[cell for cell in row if cell.strip()] for row in rows[:SAMPLE_ROWS]]
    widths = sorted(len(cells) for cells in filled if cells)
    typical_width = widths[len(widths) // 2] if widths else 0
    best, best_score, data_rows = 0, (-1, 0, 0), 0
    for position, cells in enumerate(filled):
        if not cells or 2 * len(cells) < typical_width:
            continue
        values = sum(map(is_value, cells))
        # Before a row of numbers, `cases` is the row's name.
        names = [c for c in cells if 2 * values <= len(cells) or plain_name(c) not in COUNT_NAMES]
        score = (usual_names_in(names), len(cells) - values, len(cells))
        if score > best_score:
            best, best_score = position, score
        data_rows = data_rows + 1 if values >= 2 else 0
        if data_rows == _ROWS_THAT_PROVE_DATA:
            break
    return best
