"""Keep finished tables in a folder, so that a long job goes on where it stopped."""

import io
import zlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from abm_sandwich.files import replacing


def kept_table(folder: Path, name: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Read the table of this name. If it is missing or damaged, make it and write it.

    A file's name ends in its checksum, since a damaged Parquet file may still read.
    """
    for path in filter(Path.is_file, folder.glob(f"{name}-????????.parquet")):
        if path.name == _file_name(name, content := path.read_bytes()):
            return _in_seconds(pd.read_parquet(io.BytesIO(content)))
        path.unlink()
    table = _in_seconds(make().reset_index(drop=True))
    content = table.to_parquet()
    with replacing(folder / _file_name(name, content)) as scratch:
        scratch.write_bytes(content)
    return table


def _file_name(name: str, content: bytes) -> str:
    return f"{name}-{zlib.crc32(content):08x}.parquet"


def _in_seconds(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet gives dates back in milliseconds."""
    return table.astype(dict.fromkeys(table.select_dtypes("datetime"), "datetime64[s]"))
