"""Name, write and read the file that one model hands in for one round."""

import datetime as dt
import io
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, feather, parquet

from abm_sandwich.errors import InputError
from abm_sandwich.files import csv_text, replacing, write_csv
from abm_sandwich.hubs.config import FILE_FORMATS, Hub, is_date

_NAME = re.compile(
    r"(\d{4}-\d\d-\d\d)-(.+?)(?:\.(?:snappy|gzip|gz|brotli|zstd|lz4|lzo|bz2)(?=\.parquet$))?\.(\w+)"
)


@dataclass(frozen=True)
class FileName:
    """Holds the parts of a name such as `2026-01-10-myteam-abm.csv`."""

    date: dt.date
    model_id: str
    file_format: str = "csv"

    @classmethod
    def of(cls, path: Path) -> "FileName | None":
        """Split a file's name, or return None if no hub's file is named so."""
        parts = _NAME.fullmatch(path.name)
        if parts is None or not is_date(parts[1]):
            return None
        return cls(dt.date.fromisoformat(parts[1]), parts[2], parts[3])

    @property
    def path(self) -> Path:
        """The file's place within the hub's folder of model output."""
        return Path(self.model_id, f"{self.date}-{self.model_id}.{self.file_format}")


def write_model_file(
    rows: pd.DataFrame, folder: Path, name: FileName, hub: Hub | None = None
) -> Path:
    """Write the rows into a folder of model output. Parquet and Arrow take the hub's types."""
    path = folder / name.path
    if hub is None or name.file_format == "csv":
        write_csv(rows, path)
        return path
    types = csv.ConvertOptions(column_types=_schema(hub), strings_can_be_null=True)
    types.null_values = [""]
    table = csv.read_csv(io.BytesIO(csv_text(rows).encode()), convert_options=types)
    with replacing(path) as scratch:
        write = parquet.write_table if name.file_format == "parquet" else feather.write_feather
        write(table, scratch)
    return path


def as_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows as the texts that a CSV file of them holds."""
    return pd.read_csv(io.StringIO(csv_text(rows)), dtype=str, keep_default_na=False)


def read_cells(path: Path) -> pd.DataFrame:
    """Read a file as texts, and as strictly as a hub does: CSV has commas, and no title."""
    if (file_format := path.suffix[1:]) not in FILE_FORMATS:
        raise InputError(f"{path} is in none of the formats {', '.join(FILE_FORMATS)}.")
    try:
        if file_format == "csv":
            return pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
        typed = (parquet if file_format == "parquet" else feather).read_table(path)
        texts = [column.cast(pa.string()).fill_null("") for column in typed.columns]
        return pa.table(texts, typed.column_names).to_pandas()
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read as {file_format}: {error}") from None


def _schema(hub: Hub) -> pa.Schema:
    from hubdata import create_hub_schema

    try:
        return create_hub_schema(hub.tasks.content, partitions=None)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{hub.tasks.path} does not give the type of each column, which Parquet and Arrow "
            f"files need: {error!r}."
        ) from None
