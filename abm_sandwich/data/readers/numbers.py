"""Read numbers as people and spreadsheets spell them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.messages import cell_at, source_of
from abm_sandwich.errors import InputError

MISSING = (
    r"(?i:|na|n/a|n\.a\.|#n/a|nan|nat|<na>|null|none|missing|unknown|pending|n[dr]|\.+|[-–—]+|\?)"
)
_SMALL = (
    r"(?i:n? ?(?:[<>]=?|[≤≥]|(?:less|fewer) than|under) ?\d+(?:[.,]\d\d?)?(?:\*| cases)?|[*†‡]+"
    r"|\d ?(?:-|–|to) ?\d\d?|(?:data )?(?:suppressed|masked|redacted)\*?|\[c\]|\.\.c|< ?lo[dq])"
)
# Age groups are spelled like these wider ranges, so they do not make a column one of numbers.
_SUPPRESSED = rf"{_SMALL}|[1-9]\d{{0,2}} ?(?:-|–|to) ?[1-9]\d{{0,2}}|\d+\+"
_SCIENTIFIC = r"[-+]?\d[.,]\d+[eE]\+?\d+"
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Numbers:
    """Holds a column's values, with NaN where a cell is missing, suppressed or unreadable."""

    cells: pd.Series
    values: NDArray[np.float64]
    suppressed: NDArray[np.bool_]
    unreadable: NDArray[np.bool_]
    notes: tuple[str, ...]

    def at(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the values of these rows, and refuse an unreadable cell among them."""
        if (wrong := rows[self.unreadable[rows]]).size:
            raise InputError(
                f"{cell_at(self.cells, wrong[0])} is not a number, or is not spelled like the "
                "others. Correct it, or leave the cell empty."
            )
        return self.values[rows]

    def exact(self) -> NDArray[np.float64]:
        """Return all the values, and refuse any unreadable or suppressed cell."""
        strict = replace(self, unreadable=self.unreadable | self.suppressed)
        return strict.at(np.arange(self.values.size))


def parse_numbers(cells: pd.Series, **spelling: Any) -> NDArray[np.float64]:
    """Parse a column as `scan_numbers` does, with NaN where missing, and refuse other text."""
    return scan_numbers(cells, **spelling).exact()


def scan_numbers(
    cells: pd.Series, *, decimal: str | None = None, counts: bool = False, whole: bool = False
) -> Numbers:
    """Parse a column from `read_table`, and mark the cells that are not numbers.

    `decimal` is the decimal mark, where the column does not show it. `counts` says that the
    numbers are usually whole, which speaks for 1,040 being a thousand and forty; `whole` says
    that they always are, which settles it.
    """
    if decimal not in (None, *_OTHER_MARK):
        raise InputError(f"The decimal mark must be '.' or ',', got {decimal!r}.")
    codes, distinct = pd.factorize(cells)
    spelled = _normalised(pd.Series(distinct))
    # The mark in 9.8E+02 is a decimal one, whatever the other cells use.
    is_scientific = matches(spelled, _SCIENTIFIC)
    texts = spelled.mask(is_scientific, "0")
    notes: tuple[str, ...] = ()
    decimal = decimal or _shown_decimal(texts, cells, counts)
    if decimal is None and whole:
        decimal = "," if texts.str.contains(".", regex=False).any() else "."
    elif decimal is None:
        decimal, notes = _likely_decimal(texts, codes, cells, counts)

    is_number = matches(texts, _spelling(decimal))
    digits = texts[is_number].str.replace(f"[{_OTHER_MARK[decimal]} ']", "", regex=True)
    values = np.full(len(texts), np.nan)
    values[is_number] = digits.str.replace(decimal, ".").astype(float) + 0.0  # no negative zero
    values[is_scientific] = spelled[is_scientific].str.replace(",", ".").astype(float)
    values[np.isinf(values)] = np.nan
    suppressed = matches(texts, _SUPPRESSED)
    unreadable = np.isnan(values) & ~suppressed & ~matches(texts, MISSING)
    return Numbers(cells, values[codes], suppressed[codes], unreadable[codes], notes)


def holds_numbers(cells: pd.Series) -> bool:
    """Tell whether a column's cells are numbers at least as often as other text."""
    # Spares a wide table many regex searches.
    if np.mean([*map(str.isdecimal, cells.array[:100].tolist())]) > 0.5:
        return True
    texts = _normalised(pd.Series(cells.unique())).str.rstrip(" %")
    numeric = matches(texts, f"{_spelling('.')}|{_spelling(',')}|{_SMALL}").sum()
    return bool(2 * numeric >= (~matches(texts, MISSING)).sum())


def _normalised(texts: pd.Series) -> pd.Series:
    """With plain digits, spaces and signs in place of their typographic forms."""
    plain = texts.astype(str).str.replace("[⁰¹²³⁴-⁹]", "^", regex=True)  # footnotes, not digits
    return plain.str.normalize("NFKC").str.replace("−", "-").str.replace("’", "'")


def matches(texts: pd.Series, pattern: str) -> NDArray[np.bool_]:
    """Mark the cells whose whole text fits the pattern."""
    if isinstance(coded := texts.array, pd.Categorical):
        return matches(pd.Series(coded.categories), pattern)[coded.codes]
    return texts.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


def _spelling(decimal: str) -> str:
    group = f"[{_OTHER_MARK[decimal]} ']"
    # Groups of two are India's: 1,02,225.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _shown_decimal(texts: pd.Series, cells: pd.Series, counts: bool) -> str | None:
    """The mark under which more cells are numbers; None if cells such as 1.040 stay in doubt."""
    fits = {mark: matches(texts, _spelling(mark)) for mark in ".,"}
    lead = fits["."].sum() - fits[","].sum()
    doubtful = texts[matches(texts, _AMBIGUOUS)]
    if not lead:
        return None if len(doubtful) else "."
    mark, other = (".", ",") if lead > 0 else (",", ".")
    # One slip, 1,04 for 1,040, must not turn every other thousand into a fraction.
    doubtful = doubtful[doubtful.str.contains(mark, regex=False)]
    if counts and cells.attrs.get("usual_decimal") == other and abs(lead) < len(doubtful):
        clear = texts[fits[mark] & ~fits[other]]
        raise InputError(
            f"{source_of(cells)}: in column {cells.name!r}, {clear.iloc[0]!r} has decimals, but "
            f"{doubtful.iloc[0]!r} looks like thousands. Correct it, or give --decimal-mark."
        )
    return mark


def _likely_decimal(
    texts: pd.Series, codes: NDArray[np.intp], cells: pd.Series, counts: bool
) -> tuple[str, tuple[str, ...]]:
    """Settle whether 1.040 or 1,040 has three decimals or a thousands mark, or else refuse."""
    is_marked = matches(texts, _AMBIGUOUS)
    marked, position = texts[is_marked], int(is_marked[codes].argmax())
    example, usual = marked.iloc[0], cells.attrs.get("usual_decimal")
    mark, wholes = example[-4], matches(texts, r"[-+]?\d+")[codes].sum()
    # A program that writes 980 without decimals does not pad 1.04 to 1.040.
    is_padded = wholes and marked.str.endswith("0").any()
    if mark == ",":
        groups = usual == "." or (counts and (usual is None or wholes > is_marked[codes].sum()))
    else:
        groups = counts and usual == ","
    if marked.str[-4].nunique() == 1:
        if is_padded or groups:
            note = f"Took the {mark!r} in column {cells.name!r} for a thousands mark."
            return _OTHER_MARK[mark], (note,)
        if mark == usual == "." and not (counts and wholes):
            return ".", ()
    raise InputError(
        f"{cell_at(cells, position)} could be {example.replace(mark, '')} or have three decimals. "
        "Write it without a thousands mark, or give --decimal-mark point or comma."
    )
