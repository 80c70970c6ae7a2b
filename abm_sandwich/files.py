"""Outputs that are written whole or not at all, and that keep text as text."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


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


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which an apostrophe guards text that a spreadsheet would run as a formula."""
    guarded = table.rename(columns=_guard)
    for column in guarded.select_dtypes(exclude=["number", "datetime", "bool"]):
        cells = guarded[column]
        guarded[column] = cells.map({cell: _guard(cell) for cell in cells.dropna().unique()})
    return guarded.to_csv(index=False, lineterminator="\n", float_format="%.10g")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_text(csv_text(table), encoding="utf-8", newline="")


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_SIGNS) else cell
