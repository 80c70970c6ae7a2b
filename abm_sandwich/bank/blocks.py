"""Runs with their parameters, and the records in which a bank keeps them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

Curves = NDArray[Any]
Records = NDArray[np.void]

ERROR_BYTES = 240


@dataclass(frozen=True, eq=False)
class Block:
    """`curves` is (runs, series, points): int32 if exact counts, else float32 with NaN for gaps.

    `values` holds an array (runs,) for each parameter, and for each state that the model reports.
    """

    curves: Curves
    values: Values

    def __len__(self) -> int:
        return len(self.curves)


def record_type(model: Model, value_count: int) -> np.dtype[np.void]:
    """One run. A function's run also has room for the error that ended it, in UTF-8."""
    fields: list[Any] = [
        ("values", "<f8", (value_count,)),
        ("curves", model.curve_type, (len(model.observe), model.points)),
    ]
    if isinstance(model, FunctionModel):
        fields.append(("error", f"S{ERROR_BYTES}"))
    return np.dtype(fields)


def to_records(model: Model, block: Block, names: tuple[str, ...], error: str = "") -> Records:
    records = np.empty(len(block), record_type(model, len(names)))
    records["curves"] = block.curves
    records["values"] = np.array([block.values[name] for name in names]).T
    if "error" in (records.dtype.names or ()):
        records["error"] = error.encode(errors="replace")[:ERROR_BYTES]
    return records


def failed(records: Records) -> NDArray[np.bool_]:
    if "error" in (records.dtype.names or ()):
        return records["error"] != b""
    return np.zeros(len(records), bool)


def error_text(record: np.void) -> str:
    return record["error"].decode(errors="ignore")  # the cut may have split a character
