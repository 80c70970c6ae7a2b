"""The one training loop behind `NetworkRegressor` and `MechanisticPenalty`."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
import torch

from abm_sandwich.errors import InputError
from abm_sandwich.estimators.perceptron import (
    Array,
    Perceptron,
    Scaling,
    forward,
    moments,
    starting_readout,
)
from abm_sandwich.estimators.settings import Loss, Settings
from abm_sandwich.training.tensors import TORCH
from abm_sandwich.training.threads import torch_threads

_CHECK_EVERY = 20
_WARM_UP_SHARE = 0.15
_HELD_OUT_ROWS = range(5, 1025)  # fewer tell nothing, and more only cost time


@torch_threads(1)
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
        """Draw a batch (members, batch_size, columns), a row from each of as many strata."""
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
    """Train, and return each member's layers as they did best on its held-out rows."""
    features = layers[0].shape[1]

    def losses(table: torch.Tensor) -> torch.Tensor:
        return loss(forward(TORCH, layers, readout, table[..., :features]), table[..., features:])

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
    progress = (step + 0.5) / steps
    return min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
