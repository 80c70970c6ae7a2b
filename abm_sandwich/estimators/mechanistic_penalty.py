"""The head that is drawn towards the mechanistic prediction while it trains."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.mechanistic import mechanistic_position
from abm_sandwich.estimators.network import NetworkRegressor
from abm_sandwich.estimators.perceptron import Array

PENALTIES = (0.0, 0.3, 1.0, 3.0, 10.0)
_VALIDATED_SHARE = 0.25


class MechanisticPenalty(NetworkRegressor):
    """A network f of x alone, with loss |y − f|ᵖ + λ|f − M|ᵖ. M plays no part in `predict`.

    With p = 2, f learns (y + λM) / (1 + λ). With p = 1 it turns from y to M at λ = 1.
    With `quantiles`, the loss is 2 Σ pinball(y − f) + λ|median − M|.

    Parameters
    ----------
    mechanistic : the name or position of the column of X that holds M, in y's units.
        A DataFrame given to `predict` may leave it out.
    penalty : λ, or "auto" for the one of `PENALTIES` that best predicts the last quarter of
        the rows from those before them. Rows must then be in time order. `penalty_` is λ.

    The others are `NetworkRegressor`'s.
    """

    def __init__(
        self,
        mechanistic: str | int = "abm",
        penalty: float | Literal["auto"] = 0.5,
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
        super().__init__(
            p=p,
            quantiles=quantiles,
            counts=counts,
            hidden=hidden,
            members=members,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            validation_fraction=validation_fraction,
            random_state=random_state,
        )
        self.mechanistic = mechanistic
        self.penalty = penalty

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the network to y from every column but M, with the penalty towards M."""
        columns, observed, weights = self._training_rows(X, y, sample_weight)
        position = mechanistic_position(self)
        features = np.delete(columns, position, axis=1)
        targets = np.column_stack([observed, columns[:, position]])
        levels = self._loss().levels
        if levels is not None and not np.isclose(levels, 0.5).any():
            raise InputError(
                f"quantiles must include 0.5, on which the penalty acts, got {self.quantiles!r}."
            )
        if self.penalty == "auto":
            self.penalty_ = self._best_penalty(features, targets, weights)
        elif isinstance(self.penalty, Real) and 0 <= float(self.penalty) < np.inf:
            self.penalty_ = float(self.penalty)
        else:
            raise InputError(f'penalty must be at least 0, or "auto", got {self.penalty!r}.')
        loss = self._loss(self.penalty_)
        self.network_ = self._train(features, targets, weights, loss)
        return self

    def _best_penalty(self, features: Array, targets: Array, weights: Array) -> float:
        import torch  # only fitting may import it

        rows = np.flatnonzero(weights)
        if rows.size < 2:
            raise InputError('penalty="auto" cannot validate on 1 sample. Give it a number.')
        early, late = np.split(rows, [int(rows.size * (1 - _VALIDATED_SHARE))])
        training_rows = features[early], targets[early], weights[early]

        def later_loss(penalty: float) -> float:
            network = self._train(*training_rows, self._loss(penalty))
            predicted = torch.from_numpy(network.predict(features[late]))
            return self._loss()(predicted, torch.from_numpy(targets[late])).numpy() @ weights[late]

        return min(PENALTIES, key=later_loss)

    def _features(self, X: Any) -> Array:
        position = mechanistic_position(self)
        if isinstance(X, pd.DataFrame):
            names = getattr(self, "feature_names_in_", None)
            if names is not None:
                # Whether M was left out or is unknown, a placeholder lets the names be checked.
                X = X.drop(columns=names[position], errors="ignore")
                X.insert(min(position, X.shape[1]), names[position], 0.0)
        return np.delete(super()._features(X), position, axis=1)
