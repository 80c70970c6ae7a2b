"""A batch of Gaussian mixtures with full covariances."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import Namespace, Tensor
from abm_sandwich.engine.streams import Streams


@dataclass(frozen=True)
class Mixture:
    """Gaussian mixtures, each given by the Cholesky factors of its components' precisions.

    In component k, (I + shear_k) · (precision_k ∘ (x − mean_k)) is standard normal, so a density
    needs no linear solve. Shapes: `logits` (batch, components); `means` and `log_precisions`
    (batch, components, dimensions). `shears` hold each strictly lower triangle, row by row.
    """

    logits: Tensor
    means: Tensor
    log_precisions: Tensor
    shears: Tensor

    @classmethod
    def around(cls, xp: Namespace, centre: Tensor, outputs: Tensor) -> Mixture:
        """Make the mixture that a network's `outputs` describe around its point estimate."""
        batch, size = centre.shape
        outputs = outputs.reshape(batch, -1, 1 + size * (size + 3) // 2)
        log_precisions = 8 * xp.tanh(outputs[..., 1 + size : 1 + 2 * size] / 8)
        means = centre[:, None] + outputs[..., 1 : 1 + size] * xp.exp(-log_precisions)
        return cls(outputs[..., 0], means, log_precisions, outputs[..., 1 + 2 * size :])

    def sample(self, streams: Streams, widening: Tensor) -> NDArray[np.float64]:
        """Draw (dimensions, batch × draws), with distances from the mean × `widening`."""
        batch, components, size = self.means.shape
        weights = np.exp(self.logits - self.logits.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights[..., None] * self.means).sum(axis=1, keepdims=True)
        means = centre + (self.means - centre) * widening

        factors = np.tile(np.eye(size), (batch, components, 1, 1))
        factors[:, :, *np.tril_indices(size, -1)] = self.shears
        roots = np.linalg.inv(factors) * (widening * np.exp(-self.log_precisions))[..., None]
        choice = streams["component"].uniform(1).reshape(batch, 1, -1)
        white = streams["white"].normal(size).reshape(size, batch, -1).swapaxes(0, 1)
        points = np.empty((size, batch, white.shape[2]))
        below = weights.cumsum(axis=1) - weights
        for k in range(components):
            candidates = roots[:, k] @ white + means[:, k, :, None]
            np.copyto(points.swapaxes(0, 1), candidates, where=choice >= below[:, k, None, None])
        return points.reshape(size, -1)
