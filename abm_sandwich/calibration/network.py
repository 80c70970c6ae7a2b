"""The 1-D CNN from curves to a posterior density."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import Namespace, Tensor, Weights, standardised

# The levels at which past growth is given.
PAST_LEVELS = (0.05, 0.5, 0.95)
# The points around a past date that are seen closely. Its infections show in later reports.
NEARBY = np.arange(-5, 11)


@dataclass(frozen=True)
class Architecture:
    """The sizes of a calibrator's network, which its file stores."""

    channels: int
    points: int
    context: int
    coordinates: int
    filters: tuple[int, ...]
    width: int
    blocks: int
    components: int
    edge: int  # points at the telling end that also bypass the convolutions; negative: the last
    past_points: tuple[int, ...] = ()  # how far before the end past growth is given


def summarise(
    xp: Namespace, weights: Weights, shape: Architecture, channels: Tensor, context: Tensor
) -> Tensor:
    """Map (batch, channels, points) to (batch, width) by convolutions and residual layers."""
    batch, signal = len(channels), standardised(weights, "channel_scaler", channels)
    nearest = signal[:, :, shape.edge :] if shape.edge < 0 else signal[:, :, : shape.edge]
    context = standardised(weights, "context_scaler", context)
    direct = xp.dense(weights, "direct", xp.concatenate([nearest.reshape(batch, -1), context], 1))
    signal = signal.swapaxes(1, 2)
    for layer in range(len(shape.filters)):
        signal = xp.silu(_convolve(xp, weights, f"convolutions.{layer}", signal))
    summary = xp.dense(weights, "summary", signal.swapaxes(1, 2).reshape(batch, -1))
    return xp.residual_blocks(weights, "blocks", summary + direct)


def nearby_places(shape: Architecture) -> NDArray[np.intp]:
    """List the points `NEARBY` each of the `past_points`. One outside the window is `points`."""
    places = shape.points - 1 - np.array(shape.past_points, np.intp)[:, None] + NEARBY
    places[(places < 0) | (places >= shape.points)] = shape.points
    return places.ravel()


def past_growth(
    xp: Namespace,
    weights: Weights,
    shape: Architecture,
    channels: Tensor,
    hidden: Tensor,
    places: Tensor | None = None,
) -> Tensor:
    """Estimate the growth coordinate at the `past_points`, as (batch, points, levels).

    One small network slides over the reports near each. From the summary alone, a lockdown's step
    would come out as a slope. `places` are the `nearby_places`, if they are already on the device.
    """
    signal = standardised(weights, "channel_scaler", channels).swapaxes(1, 2)
    padded = xp.concatenate([signal, signal[:, :1] * 0], 1)
    places = nearby_places(shape) if places is None else places
    nearby = padded[:, places].reshape(len(hidden), len(shape.past_points), -1)
    local = xp.dense(weights, "nearby", nearby) + xp.dense(weights, "overall", hidden)[:, None]
    local = xp.residual_blocks(weights, "nearby.blocks", xp.silu(local))
    raw = xp.dense(weights, "past", hidden).reshape(len(hidden), -1, 3)
    raw = raw + xp.dense(weights, "past_nearby", local)
    median, reach = raw[..., 1:2], xp.softplus(raw)
    return xp.concatenate([median - reach[..., :1], median, median + reach[..., 2:]], 2)


def _convolve(xp: Namespace, weights: Weights, name: str, signal: Tensor) -> Tensor:
    """Convolve (batch, points, channels), padded with zeros, by 4 points at a stride of 2."""
    batch, points, channels = signal.shape
    zero, kernel = signal[:, :1] * 0, weights[f"{name}.weight"]
    padded = xp.concatenate([*[zero] * (1 + points % 2), signal, zero], 1)
    pairs = padded.reshape(batch, -1, 2 * channels)
    patches = xp.concatenate([pairs[:, :-1], pairs[:, 1:]], 2)
    return xp.linear(
        patches, kernel.swapaxes(1, 2).reshape(len(kernel), -1), weights[f"{name}.bias"]
    )
