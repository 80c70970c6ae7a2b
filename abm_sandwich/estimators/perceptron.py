"""An ensemble of small networks as plain arrays, and its forward pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import NUMPY, Namespace, Tensor
from abm_sandwich.ordered_quantiles import stairs

Array = NDArray[np.float64]

_SOFTPLUS_IS_ONE = float(np.log(np.e - 1))
_GAP_GAIN = 3.0  # with a strong signal, gaps must shrink many times over in a short training
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises features, and holds them within one training range of the training range.

    So a column that was constant in training stays at 0, whatever it holds later.
    """

    mean: Array
    spread: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, features: Array, weights: Array) -> Scaling:
        mean, spread = moments(features, weights)
        low, high = features.min(axis=0), features.max(axis=0)
        width = high - low
        return cls(mean, np.where(spread > 0, spread, np.inf), low - width, high + width)

    def apply(self, features: Array) -> Array:
        return (features.clip(self.low, self.high) - self.mean) / self.spread


@dataclass(frozen=True, eq=False)
class Perceptron:
    """A fitted ensemble. `layers` and `readout` are as `forward` takes them, in y's units."""

    scaling: Scaling
    layers: tuple[NDArray[np.float32], ...]
    readout: Array

    def predict(self, features: Array) -> Array:
        """The members' mean, (rows, outputs)."""
        # In double precision a row's prediction does not depend on the rows beside it.
        inputs = self.scaling.apply(features)
        chunks = np.split(inputs, range(_CHUNK_ROWS, len(inputs), _CHUNK_ROWS))
        means = [forward(NUMPY, self.layers, self.readout, rows).mean(0) for rows in chunks]
        return np.sort(np.concatenate(means), axis=1)  # round-off may cross equal quantiles


def forward(xp: Namespace, layers: Sequence[Tensor], readout: Tensor, inputs: Tensor) -> Tensor:
    """From (members, rows, features) to (members, rows, outputs).

    `layers` alternates weights (members, in, out) and biases (members, 1, out). The last layer
    gives a shift of the centre, and a positive factor for each gap between neighbouring
    quantiles, so quantiles cannot cross. `readout` has a row for the starting centre, one for
    the shift, and one for each gap.
    """
    values = inputs
    for weight, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        values = xp.silu(values @ weight + bias)
    raw = values @ layers[-2] + layers[-1]
    factors = xp.softplus(_GAP_GAIN * raw[..., 1:] + _SOFTPLUS_IS_ONE)
    return xp.concatenate([raw[..., :1], factors], -1) @ readout[1:] + readout[0]


def starting_readout(start: Array, centre: int) -> Array:
    """The readout with which a last layer of zeros gives the ordered outputs `start`."""
    gaps = np.maximum(np.diff(start), 0.01)  # tied quantiles must be able to part
    return np.vstack(
        [np.full(start.size, start[centre]), np.ones(start.size), stairs(gaps, centre)]
    )


def moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted mean and standard deviation by column, which is exactly 0 for a constant."""
    shares = weights / weights.sum()
    mean = values[0] + shares @ (values - values[0])
    return mean, np.sqrt(shares @ np.square(values - mean))
