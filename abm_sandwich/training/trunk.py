"""Training the trunk, with a head that knows no ABM, on batches of whole panels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from abm_sandwich.data.panel import Array, Positions
from abm_sandwich.heads import network, trunk
from abm_sandwich.heads.inputs import Inputs
from abm_sandwich.training.heads import CPU, new_head, quantile_losses
from abm_sandwich.training.optimiser import Optimiser, rate_at
from abm_sandwich.training.tensors import TORCH, Layers, as_arrays, fast_type, trainable
from abm_sandwich.training.threads import torch_threads
from abm_sandwich.weight_files import Arrays

WIDTH = 64
PEAK_RATE = 6e-3
WEIGHT_DECAY = 0.1
# The result is the mean of the weights over this last part of the steps.
AVERAGED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Batch:
    """Panels side by side, and forecasts from some of their series (`rows`) and `weeks`.

    Each forecast is of the points `steps` (forecasts, steps) ahead, which had the counts `outcome`.
    """

    inputs: Inputs
    rows: Positions
    weeks: Positions
    steps: Positions
    outcome: Array


@torch_threads(1)
def trained_trunk(
    batches: Iterator[Batch],
    steps: int,
    seed: int,
    on_step: Callable[[float], None] = lambda loss: None,
) -> tuple[Arrays, Arrays]:
    """Train a new trunk for so many `steps`, and return it with its head."""
    first = next(batches)
    step_inputs = first.inputs.of_steps(first.rows, first.weeks, first.steps).shape[2]
    body = trainable(new_trunk(first.inputs.table().shape[2], seed), CPU)
    head = trainable(new_head(WIDTH, step_inputs, seed), CPU)
    weights, fast = body | head, fast_type(CPU)
    plain = ("quantiles", *(name for name in body if ".say." in name or "kernels" in name))
    optimiser = Optimiser(weights, plain, WEIGHT_DECAY, fast)
    means = {name: tensor.detach().clone() for name, tensor in weights.items()}
    for step, batch in enumerate(islice(batches, steps), start=1):
        loss = _loss(body, head, batch, fast)
        loss.backward()
        optimiser.step(step, rate_at(step, steps, PEAK_RATE))
        averaged = max(step - round(steps * (1 - AVERAGED_SHARE)), 1)
        for name, mean in means.items():
            mean.lerp_(weights[name].detach(), 1 / averaged)
        on_step(loss.item())
    return as_arrays({n: means[n] for n in body}), as_arrays({n: means[n] for n in head})


def new_trunk(inputs: int, seed: int) -> Arrays:
    """Draw a trunk's first weights."""
    layers, half = Layers(seed), WIDTH // 2
    layers.dense("input", WIDTH, inputs)
    for block in (f"blocks.{number}" for number in range(trunk.BLOCKS)):
        layers.dense(f"{block}.past", half, WIDTH)
        del layers.weights[f"{block}.past.bias"]
        kernels = torch.eye(trunk.KERNELS)[torch.arange(half) % trunk.KERNELS]
        layers.weights[f"{block}.kernels"] = kernels
        layers.dense(f"{block}.present", WIDTH, half, gain=0.5)
        for group in range(2):
            layers.dense(f"{block}.say.{group}", 1, WIDTH, gain=0.1)
            layers.dense(f"{block}.values.{group}", half, WIDTH)
        layers.dense(f"{block}.gate", 3 * half, 2 * WIDTH)
        layers.dense(f"{block}.inner", 3 * half, 2 * WIDTH)
        layers.dense(f"{block}.output", WIDTH, 3 * half, gain=0.5)
    return as_arrays(layers.weights)


def _loss(
    body: dict[str, Tensor], head: dict[str, Tensor], batch: Batch, fast: torch.dtype
) -> Tensor:
    inputs, at = batch.inputs, (batch.rows, batch.weeks)

    def tensor(array: NDArray[np.generic], dtype: torch.dtype = fast) -> Tensor:
        return torch.from_numpy(array).to(dtype, memory_format=torch.contiguous_format)

    others = ~np.eye(len(inputs.weeks), dtype=bool)
    peers = [
        partial(_summed, tensor((groups[:, None] == groups) & others))
        for groups in (inputs.weeks.streams, inputs.weeks.places)
    ]
    table, is_current = tensor(inputs.table()), tensor(inputs.is_current[..., None])
    step_inputs = tensor(inputs.of_steps(*at, batch.steps))
    with torch.autocast("cpu", torch.bfloat16, enabled=fast == torch.bfloat16):
        summaries = trunk.summaries(TORCH, body, table, is_current, peers, inputs.length)
        chosen = torch.from_numpy(batch.rows * inputs.length + batch.weeks)
        features = summaries.reshape(-1, WIDTH).index_select(0, chosen)
        changes = network.changes(TORCH, head, network.ML_ALONE, features, step_inputs, None)
    level = inputs.level[at]
    outcome = tensor(np.log1p(batch.outcome) - level[:, None], torch.float32)
    losses = quantile_losses(
        changes.float(), outcome, tensor(inputs.highest[at] - level, torch.float32)
    )
    return losses.mean()


def _summed(is_peer: Tensor, values: Tensor) -> Tensor:
    return (is_peer @ values.reshape(len(values), -1)).reshape(values.shape)
