"""The loss by which the trunk and the heads are trained, and the heads combined."""

import numpy as np

from abm_sandwich.arrays import NUMPY, Namespace, Tensor
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.heads.tasks import Tasks
from abm_sandwich.ordered_quantiles import pinball

# Counts are compared as (count ÷ the year's highest) to this power. At 1, as in WIS, a few peaks
# would decide everything; in logs, the quiet weeks would.
POWER = 0.4
# The part of the loss that is in logs, so that the quantiles of quiet weeks are right too.
IN_LOGS = 0.04


def on_loss_scale(xp: Namespace, changes: Tensor, highest: Tensor) -> Tensor:
    """Turn changes of log(1 + count) into ((1 + count) ÷ the year's highest) ** POWER.

    Above that highest it goes on in logs, or one new outbreak would outweigh all else. The scale
    rises with the count and is known at the origin, so the best quantiles are still the true ones.
    """
    ratios = changes - highest[:, None, None]
    return xp.elu(POWER * ratios) + IN_LOGS * ratios


def task_loss(tasks: Tasks, changes: Tensor) -> float:
    """Average the quantile loss of predicted changes over the steps with a known outcome."""
    # No count is below 0, so a quantile that is would be cut off there.
    changes = np.maximum(changes, -tasks.level[:, None, None], dtype=np.float32)
    outcome = on_loss_scale(NUMPY, tasks.outcome[..., None], tasks.highest)
    errors = outcome - on_loss_scale(NUMPY, changes, tasks.highest)
    losses = pinball(errors, LEVELS.astype(np.float32))[~np.isnan(tasks.outcome)]
    return float(losses.sum(dtype=float) / max(losses.size, 1))
