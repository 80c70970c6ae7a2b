"""The network of one head: from a task's features to the quantiles of its change."""

import numpy as np
from scipy.special import ndtri

from abm_sandwich.arrays import Namespace, Tensor, Weights
from abm_sandwich.forecasting.levels import LEVELS

HEADS = ("error_correction", "predictions_as_feature", "mechanistic_penalty")
# The same network with neither the mechanistic forecast nor a penalty, for comparison.
ML_ALONE = "ml"
SEE_THE_MECHANISM = HEADS[:2]
MECHANISTIC_FEATURES = 4

# Quantile j lies Σ_i gap_i × STAIRS[i, j] from the median. With equal gaps they are a normal's.
_SCORES = ndtri(LEVELS)
STAIRS = np.diff(_SCORES)[:, None] * (
    (_SCORES[:-1, None] < _SCORES).astype(float) - (_SCORES[:-1, None] < 0)
)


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
    if head in SEE_THE_MECHANISM:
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
