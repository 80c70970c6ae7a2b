"""The array functions in which networks are written, so that numpy and torch both run them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# A numpy array or a torch tensor.
Tensor = Any
Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Namespace:
    """What a forward pass needs beyond operators, indexing and `reshape`, under torch's names."""

    linear: Callable[..., Tensor]
    layer_norm: Callable[..., Tensor]
    silu: Callable[..., Tensor]
    softplus: Callable[..., Tensor]
    elu: Callable[..., Tensor]
    tanh: Callable[..., Tensor]
    exp: Callable[..., Tensor]
    concatenate: Callable[..., Tensor]
    asarray: Callable[..., Tensor]

    def dense(self, weights: Weights, name: str, values: Tensor) -> Tensor:
        """Apply the linear layer `name` to the last axis of `values`."""
        return self.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def residual_blocks(self, weights: Weights, name: str, hidden: Tensor) -> Tensor:
        """Add to `hidden` each block of `name`: layer norm, linear, SiLU, linear."""
        number = 0
        while f"{(block := f'{name}.{number}')}.0.weight" in weights:
            scale, shift = weights[f"{block}.0.weight"], weights[f"{block}.0.bias"]
            normed = self.layer_norm(hidden, scale.shape, scale, shift)
            inner = self.silu(self.dense(weights, f"{block}.1", normed))
            hidden, number = hidden + self.dense(weights, f"{block}.3", inner), number + 1
        return hidden


def standardised(weights: Weights, name: str, values: Tensor) -> Tensor:
    """Subtract the mean of the scaler `name` from `values`, and divide by its scale."""
    return (values - weights[f"{name}.mean"]) / weights[f"{name}.scale"]


def _linear(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    rows = values.reshape(-1, values.shape[-1]) @ weight.T
    return (rows + bias).reshape(*values.shape[:-1], len(bias))


def _layer_norm(values: Tensor, _: tuple[int], scale: Tensor = 1, shift: Tensor = 0) -> Tensor:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.mean(centred**2, axis=-1, keepdims=True) + 1e-5) * scale + shift


NUMPY = Namespace(
    linear=_linear,
    layer_norm=_layer_norm,
    silu=lambda values: values / (1 + np.exp(np.minimum(-values, 80))),
    softplus=lambda values: np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))),
    elu=lambda values: np.maximum(values, 0) + np.expm1(np.minimum(values, 0)),
    tanh=np.tanh,
    exp=np.exp,
    concatenate=np.concatenate,
    asarray=np.asarray,
)
