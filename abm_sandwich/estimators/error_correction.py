"""The head that learns the mechanistic model's errors."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, is_classifier
from sklearn.utils.validation import check_X_y

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.counts import as_counts, check_counts
from abm_sandwich.estimators.mechanistic import LearnerHead
from abm_sandwich.estimators.perceptron import Array
from abm_sandwich.estimators.quantiles import level_parameters, regression_score


class ErrorCorrection(RegressorMixin, LearnerHead):
    """Learns ε = M − y from M and x, and predicts M − ε̂.

    Parameters
    ----------
    mechanistic : the name or position of the column of X that holds M, in y's units.
    estimator : any scikit-learn regressor; by default a `NetworkRegressor`. Its quantile levels,
        if it has any, are those wanted of y. The fitted `estimator_` predicts ε at 1 − level.
    counts : whether y holds counts. Then no prediction is negative.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the learner to the mechanistic model's errors on X and y."""
        learner = self._new_learner()
        if is_classifier(learner):
            raise InputError(f"estimator must be a regressor, got {learner!r}.")
        X, mechanistic = self._split(X, reset=True)
        _, observed = check_X_y(mechanistic[:, None], y, y_numeric=True, estimator=self)
        check_counts(self.counts, observed)
        mirrored = {
            name: np.flip(1 - np.asarray(levels)).tolist()
            for name, levels in level_parameters(learner).items()
        }
        self._fit_learner(learner.set_params(**mirrored), X, mechanistic - observed, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Subtract the predicted error from M. Quantiles come as (rows, levels)."""
        X, mechanistic = self._split(X)
        errors = np.asarray(self.estimator_.predict(X))
        if errors.ndim == 1:
            return as_counts(self.counts, mechanistic - errors)
        return as_counts(self.counts, np.sort(mechanistic[:, None] - errors, axis=1))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², or for quantiles the mean share of pinball loss explained."""
        return regression_score(self, X, y, sample_weight)
