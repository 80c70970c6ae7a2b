"""A batch of Gaussian mixtures with full covariances."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import Namespace, Tensor
from abm_sandwich.engine.streams import Streams

_DRAWS_IN_CACHE = 1_000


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

        roots = _unsheared(self.shears, size) * (widening * np.exp(-self.log_precisions))[..., None]
        maps = np.concatenate([roots, means[..., None]], axis=3).swapaxes(1, 2)
        choice = streams["component"].uniform(1).reshape(batch, 1, -1)
        chosen = (choice >= weights.cumsum(axis=1)[:, :-1, None]).sum(axis=1)
        is_chosen = 1.0 * (chosen[:, None, None] == np.arange(components)[:, None, None])
        white = np.ones((batch, 1, size + 1, chosen.shape[1]))
        white[:, 0, :size] = streams["white"].normal(size).reshape(size, batch, -1).swapaxes(0, 1)
        # A draw's noise is 0 in all components but its own, so one product maps every draw.
        points = np.empty((size, batch, chosen.shape[1]))
        at_once = max(_DRAWS_IN_CACHE // chosen.shape[1], 1)
        for some in (slice(first, first + at_once) for first in range(0, batch, at_once)):
            noise = (white[some] * is_chosen[some]).reshape(-1, maps[0, 0].size, chosen.shape[1])
            points[:, some] = (maps[some].reshape(len(noise), size, -1) @ noise).swapaxes(0, 1)
        return points.reshape(size, -1)


def _unsheared(shears: Tensor, size: int) -> NDArray[np.float64]:
    """Invert each I + shear by forward substitution, which is quicker than a general inverse."""
    inverse = np.tile(np.eye(size), (*shears.shape[:2], 1, 1))
    for row in range(1, size):
        first = row * (row - 1) // 2
        own = shears[..., None, first : first + row]
        inverse[..., row : row + 1, :row] = -own @ inverse[..., :row, :row]
    return inverse
