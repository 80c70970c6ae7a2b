"""The network of one head: from the trunk's summary to the quantiles of a change."""

import numpy as np
from scipy.special import ndtri

from abm_sandwich.arrays import Namespace, Tensor, Weights
from abm_sandwich.forecasting.levels import LEVELS, MEDIAN
from abm_sandwich.heads.inputs import ANCHORS
from abm_sandwich.ordered_quantiles import stairs

HEADS = ("error_correction", "predictions_as_feature", "mechanistic_penalty")
# The head that the trunk was trained with. It never saw the ABM, and serves for comparison.
ML_ALONE = "ml"
SEE_THE_MECHANISM = HEADS[:2]
MECHANISTIC_INPUTS = 4

# With equal factors on these gaps, the quantiles are a normal's.
STAIRS = stairs(np.diff(ndtri(LEVELS)), MEDIAN).astype(np.float32)


def changes(
    xp: Namespace,
    weights: Weights,
    head: str,
    features: Tensor,
    step_features: Tensor,
    mechanistic: Tensor,
) -> Tensor:
    """Predict ordered quantiles (forecasts, steps, 23) of the change in log(1 + count).

    `features` (forecasts, features) are the trunk's summary, then the ABM's state and any
    covariates. `error_correction` predicts the error of the mechanistic forecast, as a share of its
    distance from the head's own. `predictions_as_feature` has that forecast as an input, and
    `mechanistic_penalty` met it only in training.
    """
    summary = weights["origin.input.weight"].shape[1]
    origin = xp.dense(weights, "origin.input", features[:, :summary])
    if "told.weight" in weights:
        origin = origin + features[:, summary:] @ weights["told.weight"].T
    step = xp.dense(weights, "step.input", step_features)
    if head in SEE_THE_MECHANISM:
        low, centre, high = (mechanistic[..., part : part + 1] for part in range(3))
        seen = [3 * xp.tanh(centre / 3), *map(xp.tanh, (2 * centre, centre - low, high - centre))]
        step = step + xp.dense(weights, "mechanistic", 2 * xp.concatenate(seen, 2))
    # The product lets the origin say how much each step's inputs count.
    origin, width = origin[:, None], step.shape[2]
    hidden = origin[..., :width] + step * (1 + xp.tanh(origin[..., width:]))
    hidden = xp.residual_blocks(weights, "step.blocks", hidden)

    terms = xp.dense(weights, "quantiles.anchors", hidden) * step_features[..., :ANCHORS]
    median = xp.dense(weights, "quantiles.median", hidden) + terms.sum(2)[..., None]
    if head == "error_correction":
        wrong = 1 / (1 + xp.exp(xp.dense(weights, "quantiles.trust", hidden)))
        median = centre + wrong * (median - centre)
    gaps = xp.softplus(xp.dense(weights, "quantiles.gaps", hidden) - 1)
    return median + gaps @ xp.asarray(STAIRS)
