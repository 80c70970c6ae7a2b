"""The head that takes the mechanistic prediction as one more feature."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from abm_sandwich.estimators.counts import as_counts, check_counts
from abm_sandwich.estimators.mechanistic import LearnerHead
from abm_sandwich.estimators.perceptron import Array
from abm_sandwich.estimators.quantiles import regression_score


def _learner_has(method: str) -> Callable[[Any], bool]:
    return lambda head: hasattr(getattr(head, "estimator_", head.estimator), method)


class PredictionsAsFeature(LearnerHead):
    """Learns y from M and x. It is a classifier if its learner is one.

    Parameters
    ----------
    mechanistic : the name or position of the column of X that holds M.
    estimator : any scikit-learn regressor or classifier; by default a `NetworkRegressor`.
    counts : whether y holds counts. Then no prediction is negative.
    """

    def __sklearn_tags__(self) -> Tags:
        tags, learner = super().__sklearn_tags__(), get_tags(self._new_learner())
        tags.estimator_type = learner.estimator_type
        tags.regressor_tags, tags.classifier_tags = learner.regressor_tags, learner.classifier_tags
        return tags

    @property
    def classes_(self) -> NDArray[Any]:
        return self.estimator_.classes_

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the learner to y from all of X, M included."""
        X, _ = self._split(X, reset=True)
        check_counts(self.counts, y)
        self._fit_learner(self._new_learner(), X, y, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the learner's predictions."""
        return as_counts(self.counts, self._ask("predict", X))

    @available_if(_learner_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the learner's class probabilities."""
        return self._ask("predict_proba", X)

    @available_if(_learner_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> Array:
        """Return the learner's decision scores."""
        return self._ask("decision_function", X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, R², or for quantiles the mean share of pinball loss explained."""
        if is_classifier(self):
            return accuracy_score(y, self.predict(X), sample_weight=sample_weight)
        return regression_score(self, X, y, sample_weight)

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        X, _ = self._split(X)
        return np.asarray(getattr(self.estimator_, method)(X))
