"""A tanh network from time to trajectories, as a function of its weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.compartmental.discrete_sir import Array

OUTPUT_GAIN = 4.0


@dataclass(frozen=True)
class Network:
    """One hidden layer of `width` units, over the days from 0 to `span`.

    With time as the only input, one layer whose units are spread along it meets the equations
    sooner and more closely than a deeper network with as many weights.
    """

    span: float
    width: int

    def __call__(self, weights: Sequence[Tensor], days: Tensor) -> Tensor:
        """Compute the outputs (…, outputs) at days of shape (…)."""
        slopes, offsets, mixing, bias = weights
        return OUTPUT_GAIN * (self._units(slopes, offsets, days) @ mixing + bias)

    def with_derivatives(self, weights: Sequence[Tensor], days: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the outputs and their derivatives by the day."""
        # Reverse mode twice gives what torch.func.jvp gives, in under half its time.
        outputs, pull_back = torch.func.vjp(lambda days: self(weights, days), days)[:2]
        push_forward = torch.func.vjp(pull_back, torch.zeros_like(outputs))[1]
        return outputs, push_forward((torch.ones_like(days),))[0]

    def initial_weights(self, days: Tensor, targets: Tensor, seed: int) -> list[Tensor]:
        """Draw units of random steepness, and mix them by ridge regression to fit `targets`."""
        generator = torch.Generator().manual_seed(seed)
        steepness = 0.5 + torch.rand(self.width, generator=generator, dtype=torch.float64)
        slopes = steepness * self.width / 6
        offsets = -slopes * torch.linspace(-1.05, 1.05, self.width, dtype=torch.float64)

        units, goals = self._units(slopes, offsets, days), targets / OUTPUT_GAIN
        centred = units - units.mean(dim=0)
        ridge = 1e-3 * len(days) * torch.eye(self.width, dtype=torch.float64)
        mixing = torch.linalg.solve(centred.T @ centred + ridge, centred.T @ goals)
        return [slopes, offsets, mixing, (goals - units @ mixing).mean(dim=0)]

    def collocation_days(self) -> Array:
        """Choose the days at which the equations must hold, four to each hidden unit."""
        fine = self.span * torch.linspace(0, 1, 40 * self.width, dtype=torch.float64) ** 2
        return np.interp(np.linspace(-1, 1, 4 * self.width), self._clock(fine), fine)

    def _units(self, slopes: Tensor, offsets: Tensor, days: Tensor) -> Tensor:
        return torch.tanh(self._clock(days)[..., None] * slopes + offsets)

    def _clock(self, days: Tensor) -> Tensor:
        """Map days to [−1, 1], stretching the start, where empty compartments fill fastest."""
        elapsed = days / self.span
        return 1.5 * elapsed + 0.5 * torch.log1p(100 * elapsed) / math.log1p(100) - 1
