"""Keep finished tables in a folder, so that a long job goes on where it stopped."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from abm_sandwich.files import replacing


def kept_table(path: Path, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Read the table at `path`. If it is missing or damaged, make it and write it there."""
    with suppress(OSError, ValueError, TypeError, KeyError, pa.ArrowException):
        table = _in_seconds(pd.read_parquet(path))
        if table.attrs.pop("checksum") == _checksum(table, path):
            return table
    table = _in_seconds(make().reset_index(drop=True))
    table.attrs = {"checksum": _checksum(table, path)}
    with replacing(path) as scratch:
        table.to_parquet(scratch)
    table.attrs = {}
    return table


def _checksum(table: pd.DataFrame, path: Path) -> str:
    """Sum up the cells, and name the columns and the file, so that a stray copy is told too."""
    return f"{path.name} {list(table)} {pd.util.hash_pandas_object(table).sum()}"


def _in_seconds(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet gives dates back in milliseconds."""
    return table.astype(dict.fromkeys(table.select_dtypes("datetime"), "datetime64[s]"))
