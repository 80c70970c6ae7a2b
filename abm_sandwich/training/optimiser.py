"""Orthogonalised momentum (Muon) for hidden weights, and AdamW for the rest."""

from collections.abc import Mapping

import torch
from torch import Tensor

MOMENTUM = 0.95
# The quintic that pushes singular values towards 1, with Jordan et al.'s coefficients.
_QUINTIC = (3.4445, -4.7750, 2.0315)


class Optimiser:
    """Updates weights in place. Its `state` is flat, so that a checkpoint needs no pickle."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        outputs: tuple[str, ...],
        weight_decay: float,
        dtype: torch.dtype,
    ) -> None:
        self.parameters = {name: tensor for name, tensor in weights.items() if tensor.requires_grad}
        self.outputs = outputs  # the names of the last layers
        self.weight_decay = weight_decay
        self.dtype = dtype  # orthogonalising needs little precision
        self.state = {
            f"{moment}.{name}": torch.zeros_like(parameter)
            for name, parameter in self.parameters.items()
            for moment in ("first", "second")
        }

    @torch.no_grad()
    def step(self, number: int, learning_rate: float) -> None:
        """Take step `number`, counted from 1, and clear the gradients."""
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 5.0)
        for name, parameter in self.parameters.items():
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            first = self.state[f"first.{name}"].lerp_(gradient, 1 - MOMENTUM)
            if parameter.ndim > 1 and not name.startswith(self.outputs):
                direction = _orthogonal(gradient.lerp_(first, MOMENTUM).flatten(1).to(self.dtype))
                # This gives the step the same root mean square as Adam's usually has.
                update = direction.view_as(parameter) * (0.2 * max(direction.shape) ** 0.5)
            else:
                second = self.state[f"second.{name}"].lerp_(gradient.square(), 0.01)
                update = first / ((second / (1 - 0.99**number)).sqrt() + 1e-8)
            if parameter.ndim > 1:
                parameter.mul_(1 - learning_rate * self.weight_decay)
            parameter.sub_(update, alpha=learning_rate)


def rate_at(step: int, steps: int, peak: float) -> float:
    """Return a learning rate that rises for 3% of the steps, and then falls linearly to 0."""
    return peak * min(step / (0.03 * steps), (steps + 1 - step) / steps)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Push a matrix's singular values towards 1, by Newton–Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
