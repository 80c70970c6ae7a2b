"""Format tables as CSV, several times as fast as pandas does."""

import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Guard = Callable[[object], object]

_DIGITS = 10
_ROWS_AT_ONCE = 200_000
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def csv_parts(tables: Iterable[pd.DataFrame], guard: Guard) -> Iterator[bytes]:
    """Yield the first table's header, and then all rows, in UTF-8. `guard` sees each text."""
    for number, table in enumerate(tables):
        if not number:
            yield (",".join(_cell(guard(name)) for name in table) + "\n").encode()
        for start in range(0, len(table), _ROWS_AT_ONCE):
            yield _lines(table.iloc[start : start + _ROWS_AT_ONCE], guard)


def _lines(table: pd.DataFrame, guard: Guard) -> bytes:
    # A lone empty cell would make an empty line, which readers skip.
    missing = '""' * (table.shape[1] == 1)
    columns = [_texts(cells, guard).fill_null(missing) for _, cells in table.items()]
    lines = pc.binary_join_element_wise(*columns, ",")
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return text[0].as_buffer().to_pybytes() + b"\n"


def _texts(cells: pd.Series, guard: Guard) -> pa.StringArray:
    """Each distinct value is formatted once, since most of ours repeat."""
    codes, values = cells.factorize()
    if values.dtype.kind == "f":
        texts = _decimals(values.to_numpy(dtype=float))
    elif values.dtype.kind == "M":
        texts = pa.array(values.astype(str).tolist(), pa.string())
    else:
        texts = pa.array([_cell(guard(value)) for value in values.tolist()], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _decimals(values: NDArray[np.float64]) -> pa.StringArray:
    """The numbers to ten significant digits. Arrow writes those that need no exponent."""
    is_plain = (np.abs(values) >= 1e-4) & (np.abs(values) < 1e9)
    plain = np.where(is_plain, values, 1)
    scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.abs(plain))))
    texts = pa.array((plain * scale).round() / scale).cast(pa.string())
    others = pa.array([f"{value:.{_DIGITS}g}" for value in values[~is_plain]], pa.string())
    return pc.replace_with_mask(texts, ~is_plain, others)


def _cell(value: object) -> str:
    text = str(value)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
