"""Stream the tables in which another simulator wrote its runs: CSV, Parquet or a DataFrame."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike

TableSource: TypeAlias = PathLike | pd.DataFrame

# The headers that serve for want of the usual one. They are epiworldR's.
_OTHER_HEADERS = {"run": "sim_num", "day": "date"}
_TABLE_NAME = re.compile(r"[^._~].*\.(parquet|pq|(csv|tsv|txt)(\.gz|\.bz2|\.zst)?)", re.IGNORECASE)
_SEPARATORS = ",;\t| "
_SAMPLE_BYTES = 2**16
_CHUNK_ROWS = 2**19


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. A row's run is `names[runs[row]]`, and an empty cell is NaN."""

    names: pa.Array
    runs: NDArray[np.int32]
    columns: dict[str, NDArray[np.float64]]


def tables_in(source: TableSource, but: TableSource | None = None) -> list[Path | pd.DataFrame]:
    """List a table, or the tables in a folder and its subfolders other than `but`."""
    if isinstance(source, pd.DataFrame):
        return [source]
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    left_out = None if but is None or isinstance(but, pd.DataFrame) else Path(but).resolve()
    files = [
        file
        for file in sorted(path.resolve().rglob("*"))
        if _TABLE_NAME.fullmatch(file.name) and left_out not in (file, file.parent)
    ]
    if not (files := [file for file in files if file.is_file()]):
        raise InputError(f"The folder {path} holds no CSV or Parquet file.")
    return [*files]


def chunks(
    tables: Sequence[Path | pd.DataFrame], needed: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Chunk]:
    """Yield the `run` and the named columns of numbers, a few hundred thousand rows at a time."""
    waiting: list[pa.Table] = []
    rows = 0
    for table in tables:
        for part in _parts(table, ["run", *needed], optional):
            if waiting and (rows >= _CHUNK_ROWS or part.schema != waiting[0].schema):
                yield _chunk(pa.concat_tables(waiting))
                waiting, rows = [], 0
            waiting.append(part)
            rows += len(part)
    if waiting:
        yield _chunk(pa.concat_tables(waiting))


def _chunk(table: pa.Table) -> Chunk:
    runs = table["run"].combine_chunks().dictionary_encode(null_encoding="encode")
    names = pc.utf8_trim_whitespace(runs.dictionary.cast(pa.string())).fill_null("")
    columns = {name: table[name].to_numpy() for name in table.column_names if name != "run"}
    return Chunk(names, runs.indices.to_numpy(), columns)


def _parts(
    table: Path | pd.DataFrame, needed: Sequence[str], optional: Sequence[str]
) -> Iterator[pa.Table]:
    """Yield a table's wanted columns under the wanted names, without its empty rows."""
    source = "The data frame" if isinstance(table, pd.DataFrame) else str(table)
    try:
        if isinstance(table, pd.DataFrame):
            frame = table.reset_index() if any(table.index.names) else table
            headers = _matched(list(map(str, frame.columns)), needed, optional, source)
            wanted = frame.rename(columns=str)[list(headers.values())]
            batches = pa.Table.from_pandas(wanted, preserve_index=False).to_batches(_CHUNK_ROWS)
        elif _sample(table).startswith(b"PAR1"):
            file = pq.ParquetFile(table)
            headers = _matched(file.schema_arrow.names, needed, optional, source)
            batches = file.iter_batches(_CHUNK_ROWS, columns=list(headers.values()))
        else:
            headers, batches = _text_batches(table, needed, optional)
        for batch in batches:
            yield _typed({name: batch[header] for name, header in headers.items()})
    except (pa.ArrowException, UnicodeError) as error:
        cause = re.sub(r"^In CSV column #\d+: |CSV (conversion|parse) error:? ?", "", str(error))
        raise InputError(
            f"{source} cannot be read: {cause.replace('to double: ', '')}. "
            f"It needs a header, and plain numbers under {', '.join(needed[1:]) or 'the others'}."
        ) from None


def _typed(columns: Mapping[str, pa.Array]) -> pa.Table:
    runs = columns["run"]
    if pa.types.is_dictionary(runs.type):
        runs = runs.dictionary_decode()
    numbers = {name: cells.cast(pa.float64()) for name, cells in columns.items() if name != "run"}
    table = pa.table({"run": runs} | numbers)
    if runs.null_count:
        table = table.filter(np.any([cells.is_valid() for cells in table.columns], axis=0))
    return table


def _sample(path: Path) -> bytes:
    with pa.input_stream(str(path)) as stream:  # which unpacks a .gz
        return stream.read(_SAMPLE_BYTES)


def _text_batches(
    path: Path, needed: Sequence[str], optional: Sequence[str]
) -> tuple[dict[str, str], pcsv.CSVStreamingReader]:
    sample = _sample(path)
    encoding = "utf-16" if sample[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8"
    text = sample.decode(encoding, errors="replace").removeprefix("\ufeff")
    if encoding == "utf-8" and "\ufffd" in text[:-1]:
        encoding, text = "cp1252", sample.decode("cp1252", errors="replace")
    lines = re.split(r"\r\n?|\n", text)
    number, separator, header = _header(lines, path)
    headers = _matched(header, needed, optional, str(path))
    below = lines[number + 1 :]
    if below and len(next(csv.reader(below[:1], delimiter=separator), [])) == len(header) + 1:
        header = ["", *header]  # R's write.table gives its row names no header
    has_commas = any(re.search(r"\d,\d", line) for line in below)
    if separator == ";" and not has_commas:
        _refuse_grouped_digits(below[:-1], path)
    types = {h: pa.string() if name == "run" else pa.float64() for name, h in headers.items()}
    return headers, pcsv.open_csv(
        str(path),
        pcsv.ReadOptions(skip_rows=number + 1, column_names=header, encoding=encoding),
        pcsv.ParseOptions(
            delimiter=separator,
            invalid_row_handler=lambda row: "error" if row.text.strip(_SEPARATORS) else "skip",
        ),
        pcsv.ConvertOptions(
            include_columns=list(types),
            column_types=types,
            strings_can_be_null=True,
            decimal_point="," if separator != "," and has_commas else ".",
        ),
    )


def _refuse_grouped_digits(lines: Sequence[str], path: Path) -> None:
    dotted = re.findall(r"[\d.]*\d\.\d+", " ".join(lines))
    if dotted and all(re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", number) for number in dotted):
        raise InputError(
            f"In {path}, the point in {dotted[0]} may mark decimals or thousands. Save the file "
            "with commas between its columns, and no mark for thousands."
        )


def _header(lines: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """Find the first line with a column of runs, and the separator that sets that apart."""
    names = {"run", _OTHER_HEADERS["run"]}
    # A title may hold the word too, so a space is tried only after the rest.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1]):
        for number, line in enumerate(lines):
            for separator in separators:
                cells = next(csv.reader([line], delimiter=separator), [])
                if len(cells) > 1 and names & set(map(_plain, cells)):
                    return number, separator, cells
    raise InputError(
        f"{path} has no column named run. It must be CSV or Parquet, and begins {lines[0][:80]!r}."
    )


def _matched(
    header: Sequence[str], needed: Sequence[str], optional: Sequence[str], source: str
) -> dict[str, str]:
    """Find the header of each wanted column, whatever its letter case."""
    found = {}
    for name in (*needed, *optional):
        plain = [_plain(name), _OTHER_HEADERS.get(name)]
        choices = [[h for h in header if h == name]]
        choices += [[h for h in header if _plain(h) == other] for other in plain]
        if len(matches := next(filter(None, choices), [])) > 1:
            raise InputError(f"{source} has {len(matches)} columns named {name}. Keep one.")
        if matches:
            found[name] = matches[0]
    spare = [h for h in header if _plain(h) and h not in found.values()]
    # "incidence" is what a model observes when its file does not say.
    if list(needed) == ["run", "day", "incidence"] and len(spare) == 1:
        found.setdefault("incidence", spare[0])
    if missing := [name for name in needed if name not in found]:
        raise InputError(
            f"{source} has no column {', '.join(missing)}, only {', '.join(filter(None, header))}. "
            "The runs need run, day and each name in the model's observe; the parameters need run "
            "and each name in its [priors]."
        )
    return {name: found[name] for name in (*needed, *optional) if name in found}


def _plain(header: str) -> str:
    return re.sub(r"[\s._-]+", "_", header.strip().strip("\"'")).casefold()
