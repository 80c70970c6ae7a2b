"""Training one head's network on forecast tasks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.forecasting.levels import LEVELS, MEDIAN
from abm_sandwich.heads import network
from abm_sandwich.heads.inputs import ANCHORS
from abm_sandwich.heads.loss import on_loss_scale
from abm_sandwich.heads.tasks import STATE_FEATURES, Tasks
from abm_sandwich.ordered_quantiles import pinball
from abm_sandwich.training.optimiser import Optimiser, rate_at
from abm_sandwich.training.tensors import TORCH, Layers, as_arrays, fast_type, trainable
from abm_sandwich.training.threads import torch_threads
from abm_sandwich.weight_files import Arrays

CPU = torch.device("cpu")
WIDTH = 48
# The weight of the mechanistic penalty, |median − the ABM's|, beside that of the median's error.
PENALTY = 0.15
# Error correction starts by putting this logit's share of trust in the ABM, about a tenth.
_FIRST_TRUST = -2.0
_NEW_LAYERS = ("told", "mechanistic", "quantiles.trust")


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The layers that see the ABM and covariates start from nothing, and have their own rate."""

    steps: int
    batch_size: int
    peak_rate: float
    new_layers_rate: float


def new_head(features: int, step_features: int, seed: int) -> Arrays:
    """Draw the first weights of a head that knows no ABM."""
    layers = Layers(seed)
    layers.dense("origin.input", 2 * WIDTH, features, gain=0.5)
    layers.dense("step.input", WIDTH, step_features)
    layers.residual_blocks("step.blocks", WIDTH, 1)
    for name, size in {"median": 1, "anchors": ANCHORS, "gaps": LEVELS.size - 1}.items():
        layers.dense(f"quantiles.{name}", size, WIDTH, gain=0.05)
    return as_arrays(layers.weights)


def with_mechanism(head: str, start: Arrays) -> Arrays:
    """Add to the weights `start` the layers by which this head sees the ABM."""
    added: Arrays = {"told.weight": np.zeros((2 * WIDTH, STATE_FEATURES))}
    if head in network.SEE_THE_MECHANISM:
        added["mechanistic.weight"] = np.zeros((WIDTH, network.MECHANISTIC_INPUTS))
        added["mechanistic.bias"] = np.zeros(WIDTH)
    if head == "error_correction":
        added["quantiles.trust.weight"] = np.zeros((1, WIDTH))
        added["quantiles.trust.bias"] = np.full(1, _FIRST_TRUST)
    return start | {name: array.astype(np.float32) for name, array in added.items()}


def with_features(start: Arrays, added: int) -> Arrays:
    """Return the same head with so many `added` features, which have no effect yet."""
    # A head of format 1 takes all its features in one layer.
    name = "told.weight" if "told.weight" in start else "origin.input.weight"
    return start | {name: np.pad(start[name], ((0, 0), (0, added)))}


@torch_threads(1)
def trained_head(
    head: str,
    start: Arrays,
    tasks: Tasks,
    schedule: Schedule,
    seed: int,
    *,
    forward: Callable[..., Tensor] = network.changes,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Arrays:
    """Train the weights `start` of the network `forward` on `tasks`."""
    weights, fast = trainable(start, CPU), fast_type(CPU)
    new = {name: tensor for name, tensor in weights.items() if name.startswith(_NEW_LAYERS)}
    old = {name: tensor for name, tensor in weights.items() if name not in new}
    optimisers = [
        (Optimiser(layers, ("quantiles",), 0, fast), rate)
        for layers, rate in ((old, schedule.peak_rate), (new, schedule.new_layers_rate))
        if layers
    ]
    arrays = (tasks.features, tasks.step_features, tasks.mechanistic, tasks.highest, tasks.outcome)
    tensors = [torch.from_numpy(np.ascontiguousarray(array, np.float32)) for array in arrays]
    shape = (schedule.steps, schedule.batch_size)
    order = np.random.default_rng(seed).choice(len(tasks), shape)
    for step, rows in enumerate(torch.from_numpy(order), start=1):
        *inputs, mechanistic, highest, outcome = (t.index_select(0, rows) for t in tensors)
        changes = forward(TORCH, weights, head, *inputs, mechanistic)
        losses = quantile_losses(changes, outcome, highest)
        if head == "mechanistic_penalty":
            median, centre = (
                on_loss_scale(TORCH, values, highest)[..., 0]
                for values in (changes[..., MEDIAN, None], mechanistic[..., 1:2])
            )
            losses = losses + PENALTY * (median - centre).abs() / 2 * ~outcome.isnan()
        losses.mean().backward()
        for optimiser, rate in optimisers:
            optimiser.step(step, rate_at(step, schedule.steps, rate))
        on_progress(1)
    return as_arrays(weights)


def quantile_losses(changes: Tensor, outcome: Tensor, highest: Tensor) -> Tensor:
    """Compute the loss (forecasts, steps) of predicted changes; 0 where the outcome is unknown."""
    truth = on_loss_scale(TORCH, outcome.nan_to_num()[..., None], highest)
    errors = truth - on_loss_scale(TORCH, changes, highest)
    return pinball(errors, errors.new_tensor(LEVELS)).mean(2) * ~outcome.isnan()
