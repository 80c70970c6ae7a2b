"""The learner that the heads use unless they are given another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.counts import as_counts, check_counts
from abm_sandwich.estimators.perceptron import Array, Perceptron
from abm_sandwich.estimators.quantiles import checked_levels, regression_score
from abm_sandwich.estimators.settings import Loss, Settings


class NetworkRegressor(RegressorMixin, BaseEstimator):
    """An averaged ensemble of small networks that scales its inputs and its target itself.

    Parameters
    ----------
    p : 2 for squared error, which learns the mean; 1 for absolute error, the median.
    quantiles : rising levels. If given, the loss is pinball, whatever `p`, and `predict`
        returns ordered quantiles, (rows, levels).
    counts : whether y holds counts. Then no prediction is negative.
    hidden : the widths of the hidden layers.
    members : networks that are trained side by side and averaged.
    steps, batch_size, learning_rate, weight_decay : AdamW's, with a one-cycle rate.
    validation_fraction : each member holds out this share of the rows, 1,024 at most, and
        keeps the weights that did best on them. With 0, it keeps its last weights.
    random_state : a seed, or None for a new one at each fit.
    """

    def __init__(
        self,
        *,
        p: int = 2,
        quantiles: Sequence[float] | Array | None = None,
        counts: bool = False,
        hidden: Sequence[int] = (64, 64),
        members: int = 4,
        steps: int = 1000,
        batch_size: int = 128,
        learning_rate: float = 0.01,
        weight_decay: float = 0.5,
        validation_fraction: float = 0.15,
        random_state: int | None = 0,
    ) -> None:
        self.p = p
        self.quantiles = quantiles
        self.counts = counts
        self.hidden = hidden
        self.members = members
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the ensemble on X and y."""
        features, target, weights = self._training_rows(X, y, sample_weight)
        self.network_ = self._train(features, target[:, None], weights, self._loss())
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the members' mean: (rows,), or (rows, levels) for quantiles."""
        check_is_fitted(self, "network_")
        outputs = as_counts(self.counts, self.network_.predict(self._features(X)))
        return outputs[:, 0] if self.quantiles is None else outputs

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², or for quantiles the mean share of pinball loss explained."""
        return regression_score(self, X, y, sample_weight)

    def _features(self, X: ArrayLike) -> Array:
        return validate_data(self, X, reset=False, dtype=np.float64)

    def _training_rows(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Array, Array, Array]:
        features, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        target = target.astype(np.float64)
        check_counts(self.counts, target)
        if sample_weight is None:
            return features, target, np.ones(target.size)
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if weights.shape != target.shape:
            raise InputError(f"sample_weight needs shape {target.shape}, got {weights.shape}.")
        if weights.min() < 0 or not weights.any():
            raise InputError("Each sample weight must be at least 0, and they cannot all be zero.")
        return features, target, weights

    def _loss(self, penalty: float = 0.0) -> Loss:
        return Loss(self.p, checked_levels(self.quantiles), penalty)

    def _train(self, features: Array, targets: Array, weights: Array, loss: Loss) -> Perceptron:
        from abm_sandwich.estimators.training import train

        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        return train(features, targets, weights, loss, settings)
