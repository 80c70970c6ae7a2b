"""The network of a head of format 1, and how its forecast ends in the ABM's."""

import numpy as np

from abm_sandwich.arrays import Namespace, Tensor, Weights
from abm_sandwich.stored.corrector_counts import Array, Positions

# The steps that the heads reach, by the days in a step.
REACH = {1: 28, 7: 26}
# Past that reach, their correction falls by a factor e over this part of it.
FADING = 0.5


def changes(
    xp: Namespace,
    weights: Weights,
    head: str,
    features: Tensor,
    step_features: Tensor,
    mechanistic: Tensor,
) -> Tensor:
    """Predict ordered quantiles (forecasts, steps, 23) of the change in log(1 + count).

    A residual network sums the origin up once, and a small one turns that into each step's
    quantiles. `error_correction` gives the mechanistic forecast's error, `predictions_as_feature`
    has that forecast as an input, and `mechanistic_penalty` met it only in training.
    """
    origin = xp.residual_blocks(
        weights, "origin.blocks", xp.dense(weights, "origin.input", features)
    )
    low, centre, high = (mechanistic[..., part : part + 1] for part in range(3))
    if head in ("error_correction", "predictions_as_feature"):
        told = [
            3 * xp.tanh(centre / 3),
            xp.tanh(2 * centre),
            xp.tanh(centre - low),
            xp.tanh(high - centre),
        ]
        step_features = xp.concatenate([step_features, *(2 * values for values in told)], 2)
    step = xp.dense(weights, "step.input", step_features)
    summary = xp.dense(weights, "origin.output", origin)[:, None]
    # The product lets the origin say how much each step's features count.
    width = step.shape[2]
    hidden = summary[..., :width] + step * (1 + xp.tanh(summary[..., width:]))
    raw = xp.dense(weights, "quantiles", xp.residual_blocks(weights, "step.blocks", hidden))
    median = raw[..., :1] + centre if head == "error_correction" else raw[..., :1]
    return median + xp.softplus(raw[..., 1:2] + raw[..., 2:] - 1) @ weights["stairs"]


def faded(near: Array, abm: Array, steps: Positions, step_days: int) -> Array:
    """Corrected quantiles (forecasts, steps, 23) that pass into the `abm`'s beyond the reach.

    There they are the ABM's, times a fading ratio: that of the two in the last week within reach.
    """
    reach, known = REACH[step_days], near.shape[1]
    is_last_week = (steps > reach - 7 // step_days) & (steps <= reach)
    ratios = (np.log1p(near) - np.log1p(abm[:, :known])) * is_last_week[:, :known, None]
    ratio = ratios.sum(axis=1) / np.maximum(is_last_week.sum(axis=1), 1)[:, None]
    left = np.exp(-np.maximum(steps - reach, 0) / (FADING * reach))
    quantiles = np.sort(np.expm1(np.log1p(abm) + left[:, :, None] * ratio[:, None])).clip(min=0)
    np.copyto(quantiles[:, :known], near, where=steps[:, :known, None] <= reach)
    return quantiles
