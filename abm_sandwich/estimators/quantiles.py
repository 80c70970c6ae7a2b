"""Learners that predict quantiles: their levels, and a score for them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import d2_pinball_score, r2_score

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.perceptron import Array


def checked_levels(quantiles: ArrayLike | None) -> Array | None:
    """Return quantile levels as an array, if they rise strictly between 0 and 1."""
    if quantiles is None:
        return None
    levels = np.array(quantiles, dtype=float)
    if levels.ndim != 1 or not levels.size or not (np.diff([0, *levels, 1]) > 0).all():
        raise InputError(
            f"quantiles must be a sequence of rising levels between 0 and 1, got {quantiles!r}."
        )
    return levels


def level_parameters(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters that hold quantile levels, in an estimator or in those nested in it."""
    parameters = estimator.get_params()
    found = {}
    for key, value in parameters.items():
        name = key.rpartition("__")[2]
        owner = key.removesuffix(name)
        # Gradient boosting calls its level alpha.
        is_alpha = name == "alpha" and any(
            parameters.get(owner + loss) == "quantile" for loss in ("loss", "objective")
        )
        if value is not None and (is_alpha or name in ("quantile", "quantiles")):
            found[key] = value
    return found


def regression_score(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> float:
    """R² for points; for quantiles its counterpart, the share of pinball loss explained."""
    predicted = estimator.predict(X)
    if predicted.ndim == 1:
        return r2_score(y, predicted, sample_weight=sample_weight)
    levels = next(iter(level_parameters(estimator).values()), None)
    if levels is None:
        raise InputError("The learner has no `quantiles` parameter. Score it with your own metric.")
    scores = [
        d2_pinball_score(y, column, alpha=level, sample_weight=sample_weight)
        for level, column in zip(np.sort(levels), predicted.T, strict=True)
    ]
    return float(np.mean(scores))
