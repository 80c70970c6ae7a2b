"""Estimators that are told that they predict counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.errors import InputError


def check_counts(counts: object, y: ArrayLike) -> None:
    """Refuse a `counts` that is no truth value, and a target that it does not describe."""
    if not isinstance(counts, bool | np.bool):
        raise InputError(f"counts must be True or False, got {counts!r}.")
    if counts and ((target := np.asarray(y)).dtype.kind in "SU" or (target < 0).any()):
        raise InputError("With counts=True, y must hold numbers of at least 0.")


def as_counts(counts: bool, predictions: NDArray[Any]) -> NDArray[Any]:
    """Cut predictions off at 0 if they are of counts, which can only lessen their error."""
    return np.maximum(predictions, 0) if counts else predictions
