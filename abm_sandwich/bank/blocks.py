"""Runs with their parameters, and the records in which a bank keeps them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

Curves = NDArray[Any]
Records = NDArray[np.void]

ERROR_BYTES = 240


@dataclass(frozen=True, eq=False)
class Block:
    """Some runs of a bank.

    `curves` is (runs, series, points): int32 for exact counts, and else float32 with NaN for gaps.
    Where a model has `earlier_weeks`, those weekly sums come first among the points.
    `values` holds an array (runs,) for each parameter, and for each part of the present state.
    """

    curves: Curves
    values: Values

    def __len__(self) -> int:
        return len(self.curves)


def record_type(model: Model, value_count: int) -> np.dtype[np.void]:
    """Lay out one run's record. That of a function has room for an error, in UTF-8."""
    fields: list[Any] = [
        ("values", "<f8", (value_count,)),
        ("curves", model.curve_type, (len(model.observe), model.earlier_points + model.points)),
    ]
    if model.runs_user_code:
        fields.append(("error", f"S{ERROR_BYTES}"))
    return np.dtype(fields)


def to_records(model: Model, block: Block, names: tuple[str, ...], error: str = "") -> Records:
    """Pack runs into records, with their values in the order of `names`."""
    records = np.empty(len(block), record_type(model, len(names)))
    records["curves"] = block.curves
    records["values"] = np.array([block.values[name] for name in names]).T
    if model.runs_user_code:
        records["error"] = error.encode(errors="replace")[:ERROR_BYTES]
    return records


def failed(records: Records) -> NDArray[np.bool_]:
    """Say for each record whether its run ended in an error."""
    if "error" in (records.dtype.names or ()):
        return records["error"] != b""
    return np.zeros(len(records), bool)


def error_text(record: np.void) -> str:
    """Return the error that ended a record's run."""
    return record["error"].decode(errors="ignore")  # the cut may have split a character
