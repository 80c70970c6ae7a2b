"""Find forecast files, and the model that each belongs to."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import pandas as pd
from pandas.api.types import union_categoricals

from abm_sandwich.data.readers.columns import find_column
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.rows import HUB_DATES
from abm_sandwich.files import PathLike
from abm_sandwich.hubs.model_files import FileName, read_cells
from abm_sandwich.hubs.settings import output_folder
from abm_sandwich.workers import in_parallel

_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".arrow")
_FILES_AT_ONCE = 32
# What our own commands write beside a report and its forecasts.
_OTHER_OUTPUT = re.compile(
    r"(backtest|beds|changes|counts|parameters|rt|samples|scenarios|scores\w*|summary|totals)\.csv"
)


Tables = Iterator[tuple[pd.DataFrame, str]]


def forecast_files(source: PathLike | pd.DataFrame) -> Tables:
    """Read each file's table, and yield it with its model's name in case no column gives that."""
    for read in file_groups(source):
        yield from read()


def file_groups(source: PathLike | pd.DataFrame) -> list[Callable[[], Tables]]:
    """Return a reader like `forecast_files` for each of a hub's models, and one for the rest."""
    if isinstance(source, pd.DataFrame):
        return [lambda: iter([(read_table(source, categorical=True), "model")])]
    if not (path := Path(source)).is_dir():
        return [lambda: iter([(_table(path), _hub_model(path) or path.stem)])]
    by_model: dict[str | None, list[Path]] = {}
    for file in _files(path):
        by_model.setdefault(_hub_model(file), []).append(file)
    return [partial(_read, files, model) for model, files in by_model.items()]


def _read(paths: list[Path], model: str | None) -> Tables:
    for folder, group in groupby(paths, lambda file: file.parent):
        files = list(group)
        for start in range(0, len(files), _FILES_AT_ONCE):
            for table in _tables(files[start : start + _FILES_AT_ONCE]):
                yield table, model or folder.resolve().name


def _files(folder: Path) -> list[Path]:
    if (models := folder / output_folder(folder)).is_dir():
        folder = models
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not _is_other_output(file)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} holds no CSV or Parquet file. Give a folder of forecasts.")
    return files


def _is_other_output(file: Path) -> bool:
    """Whether a file is in the `--out` of one of our commands, and is not its forecasts."""
    if file.parent.name == "dates":
        return (file.parents[1] / "forecasts.csv").is_file()
    return bool(_OTHER_OUTPUT.fullmatch(file.name)) and file.with_name("report.html").is_file()


def _hub_model(file: Path) -> str | None:
    return name.model_id if (name := FileName.of(file)) else None


def _table(file: Path) -> pd.DataFrame:
    if file.suffix != ".arrow":
        return read_table(file, categorical=True)
    table = read_table(read_cells(file), categorical=True)
    table.attrs["source"] = str(file)
    return table


def _tables(files: list[Path]) -> list[pd.DataFrame]:
    """A hub's files are joined, since a small table costs as much to parse as a large.

    Others stay apart: each may spell numbers in its own way, or have an origin that it omits.
    """
    tables = list(in_parallel(_table, files))
    layouts = {(frozenset(table), table.attrs["usual_decimal"]) for table in tables}
    if len(layouts) > 1 or not (find_column(tables[0], HUB_DATES) and "output_type" in tables[0]):
        return tables
    cells = {name: union_categoricals([table[name] for table in tables]) for name in tables[0]}
    names = [f"{file.name}, {t.index.name}" for file, t in zip(files, tables, strict=True)]
    lines = pd.concat([table[[]] for table in tables], keys=names).index
    joined = pd.DataFrame(cells, lines)
    joined.attrs = tables[0].attrs | {"source": str(files[0].parent)}
    return [joined]
