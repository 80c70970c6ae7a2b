"""What the heads share: finding the mechanistic prediction in X, and wrapping a learner."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.network import NetworkRegressor
from abm_sandwich.estimators.perceptron import Array


def mechanistic_position(head: BaseEstimator) -> int:
    """Where `head.mechanistic` is among the columns that the head was fitted on."""
    column, count = head.mechanistic, head.n_features_in_
    if isinstance(column, Integral) and -count <= int(column) < count:
        return int(column) % count
    names = list(getattr(head, "feature_names_in_", ()))
    if column in names:
        return names.index(column)
    found = f"the columns {names}" if names else f"{count} feature(s) without names"
    raise InputError(
        f"mechanistic must be the name or position of the column of X that holds the mechanistic "
        f"prediction, got {column!r}. X has {found}."
    )


class LearnerHead(BaseEstimator):
    """A head that hands all of X, M included, to a scikit-learn learner."""

    def __init__(
        self, mechanistic: str | int = "abm", estimator: Any = None, *, counts: bool = False
    ) -> None:
        self.mechanistic = mechanistic
        self.estimator = estimator
        self.counts = counts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = get_tags(self._new_learner()).input_tags.allow_nan
        return tags

    def _new_learner(self) -> Any:
        return NetworkRegressor() if self.estimator is None else clone(self.estimator)

    def _fit_learner(
        self, learner: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> None:
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        learner.fit(X, y, **weighting)
        self.estimator_ = learner

    def _split(self, X: Any, *, reset: bool = False) -> tuple[Any, Array]:
        """X for the learner, and M. A DataFrame stays one: its learner may encode text columns."""
        if not reset:
            check_is_fitted(self, "estimator_")
        is_frame = isinstance(X, pd.DataFrame)
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False)
        position = mechanistic_position(self)
        column = X.iloc[:, position] if is_frame else X[:, position]
        name = f"X[{self.mechanistic!r}]"
        return X, check_array(column, ensure_2d=False, dtype=np.float64, input_name=name)
