"""What every network that predicts quantiles shares: how they keep their order, and their loss."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import Tensor


def stairs(gaps: NDArray[np.float64], centre: int) -> NDArray[np.float64]:
    """Return the matrix (gaps, quantiles) that turns a factor on each gap into quantiles.

    Quantile j lies Σᵢ factorᵢ × stairs[i, j] from that at the position `centre`, so with positive
    factors no two can cross.
    """
    positions = np.arange(len(gaps) + 1)
    signs = (positions > positions[:-1, None]).astype(float) - (centre > positions[:-1, None])
    return gaps[:, None] * signs


def pinball(errors: Tensor, levels: Tensor) -> Tensor:
    """Compute the quantile loss of errors y − q, whose last axis runs over `levels`."""
    return errors * (levels - 0.5) + abs(errors) / 2
