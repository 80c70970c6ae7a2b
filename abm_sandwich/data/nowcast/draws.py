"""Draw what the recent counts will become."""

from collections.abc import Sequence

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import by_stream
from abm_sandwich.data.nowcast.errors import error_draws
from abm_sandwich.data.nowcast.expected import past_and_present
from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.snapshots import Snapshots, up_to_last_report
from abm_sandwich.data.vintages import Floats, JoinedVintages, last_day_number, last_days, on_days


def eventual_counts(
    curves: Sequence[Epicurve],
    earlier: Sequence[Sequence[Epicurve]],
    *,
    draws: int = 1000,
    seed: int = 0,
) -> Floats:
    """Draw jointly the eventual counts (draws, series, K) of the last K steps.

    The last column is the latest date of any curve, and a count that is missing stays NaN. K
    reaches as far back as the `earlier` snapshots show revisions, and is 0 if they show none.
    Snapshots from after the curves' date are ignored. Each stream has its own delays, and is
    nowcast as it would be alone.
    """
    if not len(earlier):
        return np.empty((draws, len(curves), 0))
    snapshots = earlier if isinstance(earlier, Snapshots) else Snapshots.of(earlier)
    streams = by_stream(curves)
    if len(streams) == 1 and not isinstance(snapshots.vintages, JoinedVintages):
        return _one_stream(curves, snapshots, draws, seed)

    step, end = curves[0].step_days, last_day_number(curves)
    row_of = {curve.key: row for row, curve in enumerate(curves)}
    revised = []
    for name, releases in snapshots.by_stream().items():
        if releases and (own := up_to_last_report(streams.get(name, []))):
            drawn = _one_stream(own, releases, draws, seed)
            if drawn.size:
                reach = (end - last_day_number(own)) // step + drawn.shape[2]
                revised.append(([row_of[curve.key] for curve in own], reach, drawn))
    steps = max((reach for _, reach, _ in revised), default=0)
    eventual = np.tile(on_days(curves, last_days(curves, steps)), (draws, 1, 1))
    for rows, reach, drawn in revised:
        eventual[:, rows, steps - reach : steps - reach + drawn.shape[2]] = drawn
    return eventual


def _one_stream(curves: Sequence[Epicurve], snapshots: Snapshots, draws: int, seed: int) -> Floats:
    triangle = Triangle.of(curves, snapshots)
    reported = triangle.counts[-1]
    ages = min(reported.shape[1] - 1, triangle.youngest + triangle.steps)
    if ages <= triangle.youngest:
        return np.empty((draws, len(curves), 0))
    record = past_and_present(triangle)
    eventual = error_draws(triangle, record, draws, np.random.default_rng(seed))
    eventual += record.eventual[-1]
    ever_falls = (triangle.outcomes[0] < triangle.counts).any()
    np.maximum(eventual, 0 if ever_falls else reported, out=eventual)
    np.minimum(eventual, curves[0].upper_bound, out=eventual)
    if triangle.unit == 1:
        eventual.round(out=eventual)
    return eventual[..., triangle.youngest : ages][..., ::-1]
