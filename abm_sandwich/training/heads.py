"""Training one head's network on forecast tasks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from abm_sandwich.forecasting.levels import LEVELS, MEDIAN
from abm_sandwich.heads import network
from abm_sandwich.heads.loss import on_loss_scale, pinball
from abm_sandwich.heads.tasks import Tasks, in_groups
from abm_sandwich.training.optimiser import Optimiser, rate_at
from abm_sandwich.training.tensors import TORCH, Layers, as_arrays, fast_type, trainable
from abm_sandwich.weight_files import Arrays

CPU = torch.device("cpu")
# The weight of the mechanistic penalty, |median − the ABM's|, beside that of the median's error.
PENALTY = 0.15
# The chance that a task is shown without each set of feature groups. A file may lack any of them,
# and through them a network would learn the few real seasons by heart.
HIDING = {
    ("others", "others' years"): 0.2,
    ("years", "others' years"): 0.2,
    ("season",): 0.6,
    ("holidays",): 0.3,
    ("population",): 0.3,
}
# The standard deviation of the noise that is added to each group's features, for the same reason.
JITTER = {
    "own": 0.02,
    "others": 0.2,
    "years": 0.3,
    "others' years": 0.5,
    "season": 0.3,
    "holidays": 0.2,
    "population": 0.3,
}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    batch_size: int = 1024
    peak_rate: float = 5e-3
    weight_decay: float = 0.1
    jitter: Mapping[str, float] = field(default_factory=lambda: JITTER)


def new_head(head: str, tasks: Tasks, seed: int, width: int = 160, step_width: int = 64) -> Arrays:
    """Draw a head's first weights. A feature that is always 0 gets 0, and so has no effect."""
    layers = Layers(seed)
    told = network.MECHANISTIC_FEATURES * (head in network.SEE_THE_MECHANISM)
    layers.dense("origin.input", width, len(tasks.names))
    layers.weights["origin.input.weight"] *= torch.from_numpy(tasks.features.any(axis=0))
    layers.residual_blocks("origin.blocks", width, 2)
    layers.dense("origin.output", 2 * step_width, width, gain=0.5)
    layers.dense("step.input", step_width, len(tasks.step_names) + told)
    layers.residual_blocks("step.blocks", step_width, 1)
    layers.dense("quantiles", LEVELS.size + 1, step_width, gain=0.05)
    return as_arrays(layers.weights) | {"stairs": network.STAIRS.astype(np.float32)}


def trained_head(
    head: str,
    start: Arrays,
    tasks: Tasks,
    schedule: Schedule,
    seed: int,
    chances: NDArray[np.float64] | None = None,
    on_progress: Callable[[int], None] = lambda steps: None,
) -> Arrays:
    """Train the weights `start` on `tasks`, which are drawn with these `chances`."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    weights, fast = trainable(start, CPU), fast_type(CPU)
    optimiser = Optimiser(weights, ("quantiles",), schedule.weight_decay, fast)
    perturb = _FeatureNoise(tasks, schedule.jitter, generator)
    arrays = (tasks.features, tasks.step_features, tasks.mechanistic, tasks.highest, tasks.outcome)
    tensors = [torch.from_numpy(array) for array in arrays]
    order = rng.choice(len(tasks), (schedule.steps, schedule.batch_size), p=chances)
    for step, rows in enumerate(torch.from_numpy(order), start=1):
        features, step_features, mechanistic, *rest = (t.index_select(0, rows) for t in tensors)
        features, step_features = perturb(features, step_features)
        with torch.autocast("cpu", torch.bfloat16, enabled=fast == torch.bfloat16):
            changes = network.changes(TORCH, weights, head, features, step_features, mechanistic)
        _loss(head, changes.float(), mechanistic, *rest).backward()
        optimiser.step(step, rate_at(step, schedule.steps, schedule.peak_rate))
        on_progress(1)
    return as_arrays(weights)


def _loss(
    head: str, changes: Tensor, mechanistic: Tensor, highest: Tensor, outcome: Tensor
) -> Tensor:
    quantiles = on_loss_scale(TORCH, changes, highest)
    errors = on_loss_scale(TORCH, outcome.nan_to_num()[..., None], highest) - quantiles
    losses = pinball(errors, errors.new_tensor(LEVELS)).mean(2)
    if head == "mechanistic_penalty":
        centre = on_loss_scale(TORCH, mechanistic[..., 1:2], highest)[..., 0]
        losses = losses + PENALTY * (quantiles[..., MEDIAN] - centre).abs() / 2
    return (losses * ~outcome.isnan()).mean()


class _FeatureNoise:
    """Hides groups of features at random, and adds noise to those that remain."""

    def __init__(
        self, tasks: Tasks, jitter: Mapping[str, float], generator: torch.Generator
    ) -> None:
        self._generator, self._chances = generator, torch.tensor(list(HIDING.values()))
        self._members, self._noise = [], []
        for names in (tasks.names, tasks.step_names):
            members = np.array([in_groups(names, groups) for groups in HIDING], np.float32)
            self._members.append(torch.from_numpy(members))
            self._noise.append(torch.tensor([jitter.get(n.partition(":")[0], 0.0) for n in names]))

    def __call__(self, *tables: Tensor) -> list[Tensor]:
        draws = torch.rand(len(tables[0]), len(self._chances), generator=self._generator)
        is_hidden, noisy = (draws < self._chances).float(), []
        for table, members, noise in zip(tables, self._members, self._noise, strict=True):
            shape = (len(table), *[1] * (table.ndim - 2), -1)
            is_shown = (is_hidden @ members == 0).view(shape) & (table != 0)
            shifts = torch.randn(len(table), len(noise), generator=self._generator) * noise
            noisy.append((table + shifts.view(shape)) * is_shown)
        return noisy
