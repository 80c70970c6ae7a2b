"""The trunk: a causal network that sums up every series of a panel in every week."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import Namespace, Tensor, Weights

BLOCKS = 2
# A block looks back over this many weeks, so a summary does not depend on where reading began.
MEMORY_WEEKS = 18
WARM_UP_WEEKS = BLOCKS * MEMORY_WEEKS
# Each channel mixes the last two weeks and running means with these half-lives, in weeks.
HALF_LIVES = (1.5, 3, 6, 12)
KERNELS = 2 + len(HALF_LIVES)


def summaries(
    xp: Namespace,
    weights: Weights,
    inputs: Tensor,
    is_current: Tensor,
    peers: Sequence[Callable[[Tensor], Tensor]],
    last: int,
) -> Tensor:
    """Turn `inputs` (series, weeks, inputs) into summaries (series, `last` weeks, width).

    Each block mixes along time, then across series, then applies a gated perceptron. Each of the
    `peers` sums a table over the others of a series' group. A series hears from a group
    Σ wⱼvⱼ ÷ (1 + Σ wⱼ), with learned weights w and values v, so that one neighbour counts for less
    than many. Only weeks in which a series `is_current` (series, weeks, 1) are heard of.
    """
    hidden = xp.dense(weights, "input", inputs)
    for number in range(BLOCKS):
        block = f"blocks.{number}"
        kept = min(last + (BLOCKS - 1 - number) * MEMORY_WEEKS, hidden.shape[1])
        past = _along_time(xp, weights, block, _normed(xp, hidden) * is_current, kept)
        hidden, is_current = hidden[:, -kept:] + past, is_current[:, -kept:]

        own = _normed(xp, hidden)
        heard = [own]
        for group, total in enumerate(peers):
            say = xp.exp(2 * xp.tanh(xp.dense(weights, f"{block}.say.{group}", own))) * is_current
            values = xp.dense(weights, f"{block}.values.{group}", own)
            heard.append(total(values * say) / (total(say) + 1))
        both = xp.concatenate(heard, 2)
        gate = xp.silu(xp.dense(weights, f"{block}.gate", both))
        inner = gate * xp.dense(weights, f"{block}.inner", both)
        hidden = hidden + xp.dense(weights, f"{block}.output", inner)
    return _normed(xp, hidden)


def _along_time(xp: Namespace, weights: Weights, block: str, hidden: Tensor, kept: int) -> Tensor:
    """Convolve each channel with its own causal kernel, for the last `kept` weeks."""
    series, weeks, width = hidden.shape
    channels = weights[f"{block}.past.weight"] @ hidden.reshape(-1, width).T
    kernels = weights[f"{block}.kernels"] @ xp.asarray(_kernels(weeks, kept))
    mixed = channels.reshape(-1, series, weeks) @ kernels.reshape(-1, weeks, kept)
    rows = mixed.reshape(len(mixed), -1).T
    return xp.dense(weights, f"{block}.present", rows).reshape(series, kept, width)


@cache
def _kernels(weeks: int, kept: int) -> NDArray[np.float32]:
    """The weight of each week in each of the last `kept`, as (kernels, weeks × kept)."""
    back = np.arange(weeks - kept, weeks) - np.arange(weeks)[:, None]
    is_seen = (back >= 1) & (back <= MEMORY_WEEKS)
    memories = 0.5 ** (1 / np.array(HALF_LIVES))
    means = [is_seen * (1 - memory) * memory ** (back - 1) for memory in memories]
    return np.array([back == 1, back == 2, *means], np.float32).reshape(KERNELS, -1)


def _normed(xp: Namespace, hidden: Tensor) -> Tensor:
    return xp.layer_norm(hidden, hidden.shape[-1:])
