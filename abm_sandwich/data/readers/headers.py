"""Tell a table's header from the titles above it and the data below it."""

import re
from collections.abc import Sequence

from abm_sandwich.data.readers.columns import usual_names_in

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
        score = (usual_names_in(cells), len(cells) - values, len(cells))
        if score > best_score:
            best, best_score = position, score
        data_rows = data_rows + 1 if values >= 2 else 0
        if data_rows == _ROWS_THAT_PROVE_DATA:
            break
    return best
