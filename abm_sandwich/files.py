"""Outputs that are written whole or not at all, and that keep text as text."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")

_SCRATCH_PREFIX, _SCRATCH_LOCK = ".partial-", ".lock"
_OUTPUT_SUFFIXES = {
    "",
    ".csv",
    ".html",
    ".json",
    ".lock",
    ".npy",
    ".parquet",
    ".arrow",
    ".png",
    ".yml",
}


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def scratch_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder on the disk of `destination`, and clear those that killed runs left."""
    from filelock import FileLock

    destination = destination.absolute()
    nearest = next(folder for folder in (destination, *destination.parents) if folder.exists())
    for folder in {nearest, destination.parent}:
        for leftover in folder.glob(f"{_SCRATCH_PREFIX}*/"):
            _clear_if_abandoned(leftover)
    scratch = nearest / f"{_SCRATCH_PREFIX}{uuid.uuid4().hex}"
    # On Windows, files keep the owner-only permissions of a folder that tempfile makes.
    scratch.mkdir()
    try:
        with FileLock(scratch / _SCRATCH_LOCK):
            (scratch / "files").mkdir()
            yield scratch / "files"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _clear_if_abandoned(scratch: Path) -> None:
    from filelock import FileLock

    # A live run's lock times out, which is an OSError. So is another user's folder.
    with suppress(OSError):
        if not scratch.is_symlink() and all(
            p.suffix in _OUTPUT_SUFFIXES for p in scratch.rglob("*")
        ):
            FileLock(scratch / _SCRATCH_LOCK).acquire(timeout=0).lock.release()
            shutil.rmtree(scratch)


def csv_text(table: pd.DataFrame) -> str:
    """Format a table as CSV, with an apostrophe before text that looks like a formula."""
    from abm_sandwich.csv_format import csv_parts

    return b"".join(csv_parts([table], _guard)).decode()


def write_csv(tables: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table, or its parts in turn, as `csv_text` formats it, whole or not at all."""
    import pandas as pd

    from abm_sandwich.csv_format import csv_parts

    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(csv_parts([tables] if isinstance(tables, pd.DataFrame) else tables, _guard))


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_SIGNS) else cell
