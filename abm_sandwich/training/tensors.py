"""What all training shares: torch as a namespace, new weights and devices."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from abm_sandwich.arrays import Namespace
from abm_sandwich.errors import InputError
from abm_sandwich.weight_files import Arrays

TORCH = Namespace(
    linear=functional.linear,
    layer_norm=functional.layer_norm,
    silu=functional.silu,
    softplus=functional.softplus,
    elu=functional.elu,
    tanh=torch.tanh,
    exp=torch.exp,
    concatenate=torch.cat,
    asarray=torch.from_numpy,
)
_NOT_TRAINED = (".mean", ".scale", "widening", "stairs")


class Layers:
    """Makes the weights of a new network, from its own generator and not torch's global one."""

    def __init__(self, seed: int) -> None:
        self.weights: dict[str, Tensor] = {}
        self._generator = torch.Generator().manual_seed(seed)

    def dense(self, name: str, *shape: int, gain: float = 1.0) -> None:
        """Add a layer whose weight has the `shape` (outputs, inputs, …)."""
        weight = torch.randn(shape, generator=self._generator)
        self.weights[f"{name}.weight"] = weight * gain * weight[0].numel() ** -0.5
        self.weights[f"{name}.bias"] = 0.1 * torch.randn(shape[0], generator=self._generator)

    def residual_blocks(self, name: str, width: int, count: int) -> None:
        for block in (f"{name}.{number}" for number in range(count)):
            self.weights[f"{block}.0.weight"] = torch.ones(width)
            self.weights[f"{block}.0.bias"] = torch.zeros(width)
            self.dense(f"{block}.1", width, width)
            self.dense(f"{block}.3", width, width)

    def scaler(self, name: str, sample: Tensor) -> None:
        """Add the mean and the standard deviation of a sample along its second axis."""
        columns = sample.transpose(0, 1).flatten(1)
        shape, spread = (-1, *[1] * (sample.ndim - 2)), columns.std(1)
        self.weights[f"{name}.mean"] = columns.mean(1).view(shape)
        self.weights[f"{name}.scale"] = torch.where(spread > 1e-6, spread, 1).view(shape)

    def on(self, device: torch.device) -> dict[str, Tensor]:
        return trainable(self.weights, device)


def trainable(weights: Mapping[str, Tensor] | Arrays, device: torch.device) -> dict[str, Tensor]:
    """Copy weights to the device, with gradients unless they only scale inputs or outputs."""
    return {
        name: torch.asarray(values, dtype=torch.float32, device=device, copy=True).requires_grad_(
            not name.endswith(_NOT_TRAINED)
        )
        for name, values in weights.items()
    }


def as_arrays(weights: Mapping[str, Tensor]) -> Arrays:
    """Copy tensors to numpy arrays."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in weights.items()}


def device_named(name: str | None) -> torch.device:
    """Return the named device or, by default, the CPU."""
    try:
        device = torch.device(name or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {name!r} cannot be used ({reason}). Try 'cpu'.") from None
    return device


def fast_type(device: torch.device) -> torch.dtype:
    """Return bfloat16 where the hardware multiplies in it, and else float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # An older torch cannot tell.
        capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
        is_native = device.type == "cpu" and bool(capabilities.get("avx512_bf16"))
    return torch.bfloat16 if is_native else torch.float32
