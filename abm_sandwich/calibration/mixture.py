"""A batch of Gaussian mixtures with full covariances."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Mixture:
    """In component k, (I + shear_k) · (precision_k ∘ (x − mean_k)) is standard normal.

    With the factor of the precision, not of the covariance, a density needs no linear solve,
    and trains twice as fast as zuko's mixture.
    Shapes: `log_weights` (batch, components); `means` and `log_precisions` (batch, components,
    dimensions); `shears` (batch, components, dimensions, dimensions), strictly lower triangular.
    """

    log_weights: Tensor
    means: Tensor
    log_precisions: Tensor
    shears: Tensor

    @property
    def mean(self) -> Tensor:
        return (self.log_weights.exp()[..., None] * self.means).sum(1)

    def log_prob(self, points: Tensor) -> Tensor:
        scaled = (points[:, None] - self.means) * self.log_precisions.exp()
        white = scaled + (self.shears * scaled[:, :, None]).sum(-1)
        components = (self.log_precisions - white.square() / 2).sum(-1) + self.log_weights
        return components.logsumexp(1) - points.shape[1] * math.log(2 * math.pi) / 2

    def sample(self, draws: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """Draws (batch, draws, dimensions)."""
        batch, components, dimensions = self.means.shape
        identity = torch.eye(dimensions)
        roots = torch.linalg.solve_triangular(
            identity + self.shears, identity, upper=False, unitriangular=True
        )
        roots = (roots * (-self.log_precisions).exp()[..., None]).mT

        white = torch.from_numpy(rng.standard_normal((batch, draws, dimensions), dtype=np.float32))
        choice = torch.from_numpy(rng.random((batch, draws), dtype=np.float32))
        chosen = torch.searchsorted(self.log_weights.exp().cumsum(1), choice).clamp(
            max=components - 1
        )
        candidates = torch.baddbmm(
            self.means.flatten(1)[:, None], white, roots.transpose(1, 2).flatten(2)
        )
        rows = torch.arange(batch * draws) * components + chosen.flatten()
        return candidates.view(-1, dimensions).index_select(0, rows).view_as(white).numpy()
