"""The 1-D CNN from curves to a posterior density."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from abm_sandwich.calibration.mixture import Mixture


@dataclass(frozen=True)
class Architecture:
    channels: int
    points: int
    context: int
    coordinates: int
    filters: tuple[int, ...]
    width: int
    blocks: int
    components: int
    edge: int  # points at the telling end that also bypass the convolutions; negative: the last


class Standardiser(nn.Module):
    """Centres and scales along axis 1."""

    mean: Tensor
    scale: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(shape))

    def fit(self, sample: Tensor) -> None:
        columns = sample.transpose(0, 1).flatten(1)
        spread = columns.std(1)
        self.mean.copy_(columns.mean(1).view_as(self.mean))
        self.scale.copy_(torch.where(spread > 1e-6, spread, 1).view_as(self.scale))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.scale


class PosteriorNetwork(nn.Module):
    """Strided convolutions, residual layers, and a mixture centred on a point estimate.

    The point estimate has a loss of its own: by likelihood alone the network settles for a wide
    density before it finds faint signals, such as the one that tells contact from transmission.
    """

    widening: Tensor

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.channel_scaler = Standardiser(shape.channels, 1)
        self.context_scaler = Standardiser(shape.context)
        self.coordinate_scaler = Standardiser(shape.coordinates)
        self.register_buffer("widening", torch.ones(shape.coordinates))

        self.convolutions = nn.ModuleList()
        channels, points = shape.channels, shape.points
        for filters in shape.filters:
            self.convolutions.append(nn.Conv1d(channels, filters, 4, stride=2, padding=1))
            channels, points = filters, (points + 1) // 2
        edge = shape.channels * min(abs(shape.edge), shape.points)
        self.summary = nn.Linear(channels * points, shape.width)
        self.direct = nn.Linear(edge + shape.context, shape.width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(shape.width),
                nn.Linear(shape.width, shape.width),
                nn.SiLU(),
                nn.Linear(shape.width, shape.width),
            )
            for _ in range(shape.blocks)
        )
        size = shape.coordinates
        self.point = nn.Linear(shape.width, size)
        self.density = nn.Linear(shape.width, shape.components * (1 + size * (size + 3) // 2))

    def initialise(self, generator: torch.Generator) -> None:
        """Draw every weight from `generator`, leaving torch's global one alone."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d) and layer.bias is not None:
                gain = 0.05 if layer in (self.point, self.density) else 1.0
                spread = gain * layer.weight[0].numel() ** -0.5
                nn.init.normal_(layer.weight, std=spread, generator=generator)
                nn.init.normal_(layer.bias, std=0.1, generator=generator)
            elif isinstance(layer, nn.LayerNorm):
                layer.reset_parameters()
        self.widening.fill_(1)

    def forward(self, channels: Tensor, context: Tensor) -> tuple[Tensor, Mixture]:
        """The point estimate and the density, both in standardised coordinates."""
        signal = self.channel_scaler(channels)
        edge = self.shape.edge
        nearest = signal[:, :, edge:] if edge < 0 else signal[:, :, :edge]
        direct = torch.cat([nearest.flatten(1), self.context_scaler(context)], dim=1)
        for convolution in self.convolutions:
            if signal.shape[2] % 2:
                signal = nn.functional.pad(signal, (1, 0))
            signal = silu(convolution(signal))
        hidden = self.summary(signal.flatten(1)).float() + self.direct(direct)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with torch.autocast(hidden.device.type, enabled=False):
            point = self.point(hidden)
        return point, self._mixture(point.detach(), self.density(hidden).float())

    def _mixture(self, centre: Tensor, outputs: Tensor) -> Mixture:
        size = self.shape.coordinates
        outputs = outputs.unflatten(1, (self.shape.components, -1))
        logits, offsets, log_precisions, entries = outputs.split(
            [1, size, size, size * (size - 1) // 2], dim=2
        )
        log_precisions = 8 * torch.tanh(log_precisions / 8)
        rows, columns = torch.tril_indices(size, size, -1, device=outputs.device)
        shears = outputs.new_zeros(*outputs.shape[:2], size * size)
        shears = shears.index_copy(2, rows * size + columns, entries).unflatten(2, (size, size))
        means = centre[:, None] + offsets * (-log_precisions).exp()
        return Mixture(logits[:, :, 0].log_softmax(1), means, log_precisions, shears)


def empty_network(shape: Architecture) -> PosteriorNetwork:
    """A network whose weights are yet to be drawn or loaded."""
    with torch.device("meta"):
        network = PosteriorNetwork(shape)
    return network.to_empty(device="cpu")
