"""Draw what the recent counts will become."""

from collections.abc import Sequence

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.nowcast.errors import error_draws
from abm_sandwich.data.nowcast.expected import past_and_present
from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.data.vintages import Floats


def eventual_counts(
    curves: Sequence[Epicurve],
    earlier: Sequence[Sequence[Epicurve]],
    *,
    draws: int = 1000,
    seed: int = 0,
) -> Floats:
    """Draw jointly the eventual counts (draws, locations, K) of the last K steps.

    The last column is the latest date of any curve, and a count that is missing stays NaN. K
    reaches as far back as the `earlier` snapshots show revisions, and is 0 if they show none.
    Snapshots from after the curves' date are ignored.
    """
    nothing = np.empty((draws, len(curves), 0))
    if not len(earlier):
        return nothing
    snapshots = earlier if isinstance(earlier, Snapshots) else Snapshots.of(earlier)
    triangle = Triangle.of(curves, snapshots)
    reported = triangle.counts[-1]
    ages = min(reported.shape[1] - 1, triangle.youngest + triangle.steps)
    if ages <= triangle.youngest:
        return nothing
    record = past_and_present(triangle)
    eventual = error_draws(triangle, record, draws, np.random.default_rng(seed))
    eventual += record.eventual[-1]
    ever_falls = (triangle.outcomes[0] < triangle.counts).any()
    np.maximum(eventual, 0 if ever_falls else reported, out=eventual)
    np.minimum(eventual, curves[0].upper_bound, out=eventual)
    if triangle.unit == 1:
        eventual.round(out=eventual)
    return eventual[..., triangle.youngest : ages][..., ::-1]
