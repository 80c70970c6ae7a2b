"""Word the parts that the readers' errors and notes share."""

from collections.abc import Iterable

import pandas as pd

SHOWN_ITEMS = 12
SHOWN_CHARACTERS = 60


def source_of(cells: pd.DataFrame | pd.Series) -> str:
    """Return the name of the file that a table or column came from."""
    return cells.attrs.get("source", "The table")


def cell_at(cells: pd.Series, position: int) -> str:
    """Describe a cell and its place, as in `cases.csv, line 4: 'ten' in column 'cases'`."""
    text = cells.iloc[position]
    content = quoted(text) if text else "the empty cell"
    # Rows that were joined from several files are labelled with their file, too.
    label = cells.index[position]
    row = "{} {}".format(*label if isinstance(label, tuple) else (cells.index.name or "row", label))
    return f"{source_of(cells)}, {row}: {content} in column {cells.name!r}"


def quoted(text: object) -> str:
    """Put a text in quotation marks, and cut it short if it is long."""
    text = str(text)
    return repr(text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}…")


def listing(names: Iterable[object]) -> str:
    """List the first dozen names, and count the rest."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:SHOWN_ITEMS])
    return shown if len(names) <= SHOWN_ITEMS else f"{shown} and {len(names) - SHOWN_ITEMS:,} more"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in `1 day` or `3 days`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
