"""The one training loop behind `NetworkRegressor` and `MechanisticPenalty`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from numbers import Integral, Real

import numpy as np
import torch

from abm_sandwich.errors import InputError
from abm_sandwich.heads.perceptron import (
    Array,
    Perceptron,
    Scaling,
    forward,
    moments,
    starting_readout,
)

_CHECK_EVERY = 20
_WARM_UP_SHARE = 0.15
_HELD_OUT_ROWS = range(5, 1025)  # fewer tell nothing, and more only cost time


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

    def __call__(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Each row's loss. The last axis of `targets` holds y and, with a penalty, M."""
        errors = targets[..., :1] - outputs
        if self.levels is None:
            power, loss = self.p, errors[..., 0].abs() ** self.p
        else:
            slopes = errors.detach().sign() + errors.new_tensor(2 * self.levels - 1)
            power, loss = 1, (slopes * errors).sum(-1)
        if not self.penalty:
            return loss
        distance = (outputs[..., self.centre] - targets[..., 1]).abs() ** power
        return (loss + self.penalty * distance) / (1 + self.penalty)


def train(
    features: Array, targets: Array, weights: Array, loss: Loss, settings: Settings
) -> Perceptron:
    """Fit an ensemble. `targets` is (rows, 1) for y, or (rows, 2) for y and M."""
    if not weights.all():
        features, targets, weights = (part[weights > 0] for part in (features, targets, weights))
    targets = targets if loss.penalty else targets[:, :1]
    scaling = Scaling.of(features, weights)
    pooled_weights = np.outer(weights, [1, loss.penalty][: targets.shape[1]])
    mean, spread = moments(targets.ravel(), pooled_weights.ravel())
    targets = (targets - mean) / (spread or 1.0)
    readout = starting_readout(loss.start(targets, weights), loss.centre)

    rng = np.random.default_rng(settings.random_state)
    rows = _Rows(np.hstack([scaling.apply(features), targets]), weights, settings, rng)
    layers = _new_layers([features.shape[1], *settings.hidden, readout.shape[1]], settings, rng)
    with torch.enable_grad():
        best = _descend(layers, torch.tensor(readout, dtype=torch.float32), rows, loss, settings)

    readout *= spread
    readout[0] += mean
    return Perceptron(scaling, tuple(layer.numpy() for layer in best), readout)


class _Rows:
    """Draws batches in proportion to weight. Each member holds out rows of its own."""

    def __init__(
        self, table: Array, weights: Array, settings: Settings, rng: np.random.Generator
    ) -> None:
        # Sorting by a random projection shuffles the rows and merges copies. So row order does not
        # matter, a weight of 2 equals a repeated row, and a held-out row has no copy in training.
        keys = (table * rng.standard_normal(table.shape[1])).sum(axis=1)
        _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
        self._table = torch.from_numpy(table.astype(np.float32)[first])
        weights = np.bincount(copies, weights).astype(float)

        count = min(int(settings.validation_fraction * first.size), _HELD_OUT_ROWS[-1])
        count = count if count in _HELD_OUT_ROWS else 0
        held = np.resize(rng.permutation(first.size), (settings.members, count))
        self.held_out = self._table[torch.from_numpy(held)]
        self.held_out_weights = torch.from_numpy(weights[held])

        kept = np.tile(weights, (settings.members, 1))
        np.put_along_axis(kept, held, 0.0, axis=1)
        cumulative = kept.cumsum(axis=1)
        self._edges = torch.from_numpy(cumulative / cumulative[:, -1:])
        self._rng, self._shape = rng, (settings.members, settings.batch_size)

    def batch(self) -> torch.Tensor:
        """(members, batch_size, columns): one draw from each of as many equal strata."""
        size = self._shape[1]
        points = (np.arange(1, size + 1) - self._rng.random(self._shape)) / size
        drawn = torch.searchsorted(self._edges, torch.from_numpy(points))
        return self._table.index_select(0, drawn.ravel()).unflatten(0, self._shape)


def _new_layers(
    widths: list[int], settings: Settings, rng: np.random.Generator
) -> list[torch.Tensor]:
    arrays = []
    for inputs, outputs in pairwise(widths):
        weight = rng.standard_normal((settings.members, inputs, outputs)) / math.sqrt(inputs or 1)
        arrays += [weight, np.zeros((settings.members, 1, outputs))]
    arrays[-2][:] = 0  # training starts from the readout's marginal answer
    return [torch.tensor(array, dtype=torch.float32, requires_grad=True) for array in arrays]


def _descend(
    layers: list[torch.Tensor], readout: torch.Tensor, rows: _Rows, loss: Loss, settings: Settings
) -> list[torch.Tensor]:
    """Each member's layers as they were when it did best on its held-out rows."""
    features = layers[0].shape[1]

    def losses(table: torch.Tensor) -> torch.Tensor:
        return loss(forward(layers, readout, table[..., :features]), table[..., features:])

    best = [layer.detach().clone() for layer in layers]
    least = torch.full((settings.members,), math.inf, dtype=torch.float64)

    @torch.no_grad()
    def keep_best() -> None:
        held_out_loss = (losses(rows.held_out) * rows.held_out_weights).sum(1)
        improved = held_out_loss <= least  # with no row held out, the latest layers win the tie
        least[improved] = held_out_loss[improved]
        for kept, layer in zip(best, layers, strict=True):
            kept[improved] = layer[improved]

    optimiser = torch.optim.AdamW(layers, weight_decay=settings.weight_decay, fused=True)
    for step in range(settings.steps):
        if step % _CHECK_EVERY == 0:
            keep_best()
        optimiser.param_groups[0]["lr"] = settings.learning_rate * _one_cycle(step, settings.steps)
        optimiser.zero_grad()
        losses(rows.batch()).mean(1).sum().backward()
        optimiser.step()
    if not all(layer.isfinite().all() for layer in layers):
        raise InputError(f"Training diverged. Lower learning_rate from {settings.learning_rate}.")
    keep_best()
    return best


def _one_cycle(step: int, steps: int) -> float:
    done = (step + 0.5) / steps
    return min(done / _WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)
