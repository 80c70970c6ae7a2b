"""One gradient step of a calibrator's network. It never waits for the device."""

import math
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import Tensor

from abm_sandwich.arrays import standardised
from abm_sandwich.calibration import network
from abm_sandwich.calibration.encodings.encoding import Encoding
from abm_sandwich.calibration.mixture import Mixture
from abm_sandwich.calibration.network import Architecture
from abm_sandwich.ordered_quantiles import pinball
from abm_sandwich.training.batches import Examples
from abm_sandwich.training.optimiser import Optimiser
from abm_sandwich.training.tensors import TORCH, fast_type

POINT_WEIGHT = 10.0
PAST_WEIGHT = 25.0


class Descent:
    """Trains `weights` in place. Its constants lie on their device, so a step copies nothing."""

    def __init__(
        self, weights: dict[str, Tensor], shape: Architecture, encoding: Encoding, decay: float
    ) -> None:
        device = weights["widening"].device
        fast = fast_type(device)
        self._weights, self._shape = weights, shape
        self._in_bfloat16 = encoding.allows_low_precision and fast == torch.bfloat16
        self._optimiser = Optimiser(weights, ("point", "density", "past"), decay, fast)
        self._emphasis = torch.tensor(encoding.emphasis, device=device)
        self._levels = torch.tensor(network.PAST_LEVELS, device=device)
        self._nearby = torch.tensor(network.nearby_places(shape), device=device)

    @property
    def state(self) -> dict[str, Tensor]:
        """All that a checkpoint must keep."""
        return self._weights | self._optimiser.state

    def step(self, batch: Examples, number: int, learning_rate: float) -> None:
        """Take step `number`, counted from 1."""
        self._loss(batch).backward()
        self._optimiser.step(number, learning_rate)

    def _loss(self, batch: Examples) -> Tensor:
        """Add the density's log loss and the absolute error of the point estimate at its centre.

        By likelihood alone the network settles for a wide density before it finds faint signals,
        such as the one that tells contact from transmission.
        """
        channels, context, truth, past = batch
        weights, shape = self._weights, self._shape
        with self._low_precision(channels):
            hidden = network.summarise(TORCH, weights, shape, channels, context).float()
            outputs = TORCH.dense(weights, "density", hidden).float()
        point = TORCH.dense(weights, "point", hidden)
        target = standardised(weights, "coordinate_scaler", truth)
        density = log_density(Mixture.around(TORCH, point.detach(), outputs), target)
        loss = POINT_WEIGHT * (self._emphasis * (point - target).abs()).mean() - density.mean()
        if shape.past_points:
            with self._low_precision(channels):
                growth = network.past_growth(TORCH, weights, shape, channels, hidden, self._nearby)
                errors = past[..., None] - growth
            loss += PAST_WEIGHT * pinball(errors, self._levels).mean()
        return loss

    def _low_precision(self, like: Tensor) -> AbstractContextManager[object]:
        return (
            torch.autocast(like.device.type, torch.bfloat16) if self._in_bfloat16 else nullcontext()
        )


def log_density(mixture: Mixture, points: Tensor) -> Tensor:
    """Compute the log density of each of `points` (batch, dimensions) under its own mixture."""
    size = points.shape[1]
    # Products with rows of the identity gather and scatter faster than indexing does.
    rows, columns = _lower_triangle(size, points.device)
    scaled = (points[:, None] - mixture.means) * mixture.log_precisions.exp()
    white = scaled + (mixture.shears * (scaled @ columns.T)) @ rows
    components = (mixture.log_precisions - white.square() / 2).sum(-1)
    mixed = (components + mixture.logits.log_softmax(1)).logsumexp(1)
    return mixed - size * math.log(2 * math.pi) / 2


@cache
def _lower_triangle(size: int, device: torch.device) -> Tensor:
    """Return the rows and the columns of a strictly lower triangle, as rows of the identity."""
    return torch.eye(size)[torch.tril_indices(size, size, -1)].to(device)
