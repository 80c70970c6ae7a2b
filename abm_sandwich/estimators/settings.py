"""What `NetworkRegressor` and `MechanisticPenalty` are trained with: settings and a loss."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real

import numpy as np

from abm_sandwich.arrays import Tensor
from abm_sandwich.errors import InputError
from abm_sandwich.estimators.perceptron import Array
from abm_sandwich.ordered_quantiles import pinball


@dataclass(frozen=True)
class Settings:
    """See `NetworkRegressor`."""

    hidden: tuple[int, ...]
    members: int
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    validation_fraction: float
    random_state: int | None

    def __post_init__(self) -> None:
        # R gives whole numbers as floats.
        for name in ("hidden", "members", "steps", "batch_size", "random_state"):
            given = np.asarray(getattr(self, name), object)
            if given.size and all(isinstance(n, float) and n.is_integer() for n in given.flat):
                object.__setattr__(self, name, given.astype(int).tolist())

        def is_count(value: object) -> bool:
            return isinstance(value, Integral) and int(value) >= 1

        def is_below(value: object, limit: float) -> bool:
            return isinstance(value, Real) and 0 <= float(value) < limit

        def require(name: str, holds: bool, constraint: str) -> None:
            if not holds:
                raise InputError(f"{name} must be {constraint}, got {getattr(self, name)!r}.")

        widths = np.ndim(self.hidden) == 1 and all(map(is_count, self.hidden))
        require("hidden", widths, "a sequence of layer widths, such as (64, 64)")
        for name in ("members", "steps", "batch_size"):
            require(name, is_count(getattr(self, name)), "a whole number of at least 1")
        rate, seed = self.learning_rate, self.random_state
        require("learning_rate", is_below(rate, math.inf) and rate > 0, "above 0")
        require("weight_decay", is_below(self.weight_decay, math.inf), "at least 0")
        require("validation_fraction", is_below(self.validation_fraction, 1), "in [0, 1)")
        is_seed = seed is None or (isinstance(seed, Integral) and seed >= 0)
        require("random_state", is_seed, "None or a whole number of at least 0")


@dataclass(frozen=True, eq=False)
class Loss:
    """|y − f|ᵖ + λ|f − M|ᵖ or, with levels, 2 Σ pinball(y − f) + λ|median − M|.

    Twice the median's pinball loss is |y − median|, so λ means the same there as with p = 1.
    """

    p: int
    levels: Array | None
    penalty: float = 0.0

    def __post_init__(self) -> None:
        if self.p not in (1, 2):
            raise InputError(f"p must be 1 or 2, got {self.p!r}.")

    @property
    def centre(self) -> int:
        return 0 if self.levels is None else int(np.abs(self.levels - 0.5).argmin())

    def start(self, targets: Array, weights: Array) -> Array:
        """y's marginal mean or quantiles, shifted as far towards M as the penalty draws them."""
        levels = np.array([0.5]) if self.levels is None else self.levels
        pooled_weights = np.outer(weights, [levels.size, self.penalty][: targets.shape[1]])
        if self.levels is None and self.p == 2:
            return np.array([np.average(targets, weights=pooled_weights)])
        quantiles = partial(np.quantile, method="inverted_cdf")
        marginal = quantiles(targets[:, 0], levels, weights=weights)
        centre = quantiles(targets, levels[self.centre], weights=pooled_weights)
        return marginal + (centre - marginal[self.centre])

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Each row's loss. The last axis of `targets` holds y and, with a penalty, M."""
        errors = targets[..., :1] - outputs
        if self.levels is None:
            power, loss = self.p, errors[..., 0].abs() ** self.p
        else:
            power, loss = 1, 2 * pinball(errors, errors.new_tensor(self.levels)).sum(-1)
        if not self.penalty:
            return loss
        distance = (outputs[..., self.centre] - targets[..., 1]).abs() ** power
        return (loss + self.penalty * distance) / (1 + self.penalty)
