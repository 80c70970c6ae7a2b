"""The losses of a disease-informed network, as residuals with a cheap Jacobian."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.compartmental.discrete_sir import Array
from abm_sandwich.compartmental.network import Network
from abm_sandwich.compartmental.noise import Noise
from abm_sandwich.compartmental.problem import STARTING_RATE, Problem

# The network's weights, then the logarithms of the constant parameters.
Unknowns = Sequence[Tensor]

ROUGHNESS_PRICE = 5.0  # the log likelihood that a varying rate pays to change by a factor of e


@dataclass(frozen=True)
class Loss:
    """`function(unknowns, *inputs)` gives a row of residuals for each row of its inputs."""

    function: Callable[..., Tensor]
    inputs: tuple[Tensor, ...]
    weight: float


class Objective:
    """Maps one flat vector of unknowns to trajectories and to residuals.

    The network's first outputs z are the compartments, as share = scale · sinh(z). That is a
    logarithm above the scale, so a few cases count as much as the peak, and it is linear below,
    so a compartment can start empty. Its other outputs are the logarithms of varying rates.
    """

    def __init__(self, problem: Problem, *, width: int, seed: int) -> None:
        self.problem = problem
        compartments, observations = problem.system.compartments, problem.observations
        span = float(observations.days[-1])
        self.network = Network(span, width)
        self.size = len(compartments)
        self.observed = [compartments.index(name) for name in observations.names]
        anchored = (*observations.names, *problem.initial)
        self.unanchored = [k for k, name in enumerate(compartments) if name not in anchored]

        self.grid = self.network.collocation_days()
        rough = problem.rough_trajectories(self.grid)
        scales = _scales(rough, self.grid)
        self.scales = torch.tensor(scales)

        log_rate = np.log(STARTING_RATE)
        log_rates = np.full((self.grid.size, len(problem.varying)), log_rate)
        targets = torch.tensor(np.hstack([np.arcsinh(rough / scales), log_rates]))
        unknowns = self.network.initial_weights(torch.tensor(self.grid), targets, seed)
        unknowns.append(torch.full((len(problem.constants),), log_rate, dtype=torch.float64))
        self.shapes = [part.shape for part in unknowns]
        self.start = torch.cat([part.flatten() for part in unknowns]).numpy()

    def losses(self, noise: Noise, stiffness: float) -> dict[str, Loss]:
        """Define each loss. `stiffness` weighs the equations and the start against the data."""
        days = torch.tensor(self.problem.observations.days)
        shares = torch.tensor(self.problem.observations.shares)
        floors = torch.tensor(noise.floors).expand_as(shares)
        weights = torch.tensor(noise.weights) * ~shares.isnan()
        grid = torch.tensor(self.grid)
        density = (len(days) / len(grid)) ** 0.5
        losses = {
            "data": Loss(self._data, (days, shares.nan_to_num(), floors, weights), 1.0),
            "initial": Loss(self._initial, (grid[:1],), stiffness),
            "equations": Loss(self._equations, (grid,), stiffness * density),
        }
        if self.unanchored:  # not stiff, because the descent stalls at a stiff corner
            losses["negativity"] = Loss(self._negativity, (grid[:1],), 1.0)
        if self.problem.varying:
            weight = noise.level * (2 * ROUGHNESS_PRICE) ** 0.5
            losses["roughness"] = Loss(self._roughness, (grid[:-1], grid[1:]), weight)
        return losses

    def residuals(self, losses: dict[str, Loss], point: Array) -> Array:
        unknowns = self.unpack(point)
        parts = [loss.weight * loss.function(unknowns, *loss.inputs) for loss in losses.values()]
        return torch.cat([part.flatten() for part in parts]).numpy()

    def jacobian(self, losses: dict[str, Loss], point: Array) -> Array:
        """Differentiate the residuals, with one pass for each column of a loss."""
        parts = []
        for loss in losses.values():
            by_row = (None, *[0] * len(loss.inputs))
            differentiate = torch.func.vmap(torch.func.jacrev(loss.function), by_row)
            blocks = differentiate(self.unpack(point), *loss.inputs)
            parts.append([block.flatten(2).flatten(0, 1) for block in blocks])
        heights = [len(blocks[0]) for blocks in parts]
        whole = torch.empty((sum(heights), point.size), dtype=torch.float64)
        for loss, blocks, rows in zip(losses.values(), parts, whole.split(heights), strict=True):
            torch.cat(blocks, dim=1, out=rows).mul_(loss.weight)
        return whole.numpy()

    def unpack(self, point: Array) -> Unknowns:
        parts = torch.from_numpy(point).split([shape.numel() for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def evaluate(self, point: Array, days: Array) -> tuple[Array, Array]:
        """Compute the compartments' shares and the varying rates, with a row for each day."""
        outputs = self.network(self.unpack(point)[:-1], torch.tensor(days))
        return self._shares(outputs).numpy(), outputs[..., self.size :].exp().numpy()

    def constants(self, point: Array) -> dict[str, float]:
        return dict(zip(self.problem.constants, self.unpack(point)[-1].exp().tolist(), strict=True))

    def _shares(self, outputs: Tensor) -> Tensor:
        return self.scales * outputs[..., : self.size].sinh()

    def _data(
        self, unknowns: Unknowns, days: Tensor, observed: Tensor, floors: Tensor, weights: Tensor
    ) -> Tensor:
        fitted = self._shares(self.network(unknowns[:-1], days))[..., self.observed]
        return weights * (torch.asinh(fitted / floors) - torch.asinh(observed / floors))

    def _initial(self, unknowns: Unknowns, days: Tensor) -> Tensor:
        """Compute the residuals of the known initial shares, and of their sum being 1."""
        outputs = self.network(unknowns[:-1], days)
        compartments = self.problem.system.compartments
        errors = []
        for name, share in self.problem.initial.items():
            k = compartments.index(name)
            errors.append(outputs[..., k] - torch.asinh(share / self.scales[k]))
        if len(errors) < self.size:
            errors.append(self._shares(outputs).sum(dim=-1) - 1)
        return torch.stack(errors, dim=-1)

    def _negativity(self, unknowns: Unknowns, days: Tensor) -> Tensor:
        return self.network(unknowns[:-1], days)[..., self.unanchored].clamp(max=0)

    def _equations(self, unknowns: Unknowns, days: Tensor) -> Tensor:
        """Compute dz/dt less what the equations require, over a hundredth of the span."""
        problem, system = self.problem, self.problem.system
        outputs, slopes = self.network.with_derivatives(unknowns[:-1], days)
        state = dict(zip(system.compartments, self._shares(outputs).unbind(-1), strict=True))
        rates = {
            **problem.known,
            **dict(zip(problem.constants, unknowns[-1].exp().unbind(), strict=True)),
            **dict(zip(problem.varying, outputs[..., self.size :].exp().unbind(-1), strict=True)),
        }
        changes = system.derivatives(state, rates)
        # Adding zero gives a constant change the shape of the others.
        stacked = torch.stack([changes[name] + 0 * days for name in system.compartments], dim=-1)
        required = stacked / (self.scales * outputs[..., : self.size].cosh())
        return (slopes[..., : self.size] - required) * (self.network.span / 100)

    def _roughness(self, unknowns: Unknowns, days: Tensor, next_days: Tensor) -> Tensor:
        """Compute residuals whose squares sum to the total variation of the log rates.

        So a step in a rate costs no more than a ramp.
        """
        before, after = self.network(unknowns[:-1], torch.stack([days, next_days]))
        change = (after - before)[..., self.size :]
        corner = ((next_days - days) / self.network.span)[..., None] * 0.1
        return change / (change.square() + corner.square()) ** 0.25


def _scales(rough: Array, days: Array) -> Array:
    """Choose for each compartment a scale that leaves z smooth.

    It is far below a compartment that is never empty, and else the size that it soon reaches.
    """
    is_filled = rough > 1e-20
    smallest = np.where(is_filled, rough, np.inf).min(axis=0)
    early = np.maximum(rough[days <= days[-1] / 50].max(axis=0), smallest)
    scales = np.where(is_filled.all(axis=0), smallest / 1000, early)
    return np.where(np.isfinite(scales), scales, smallest.min())
