"""Recent counts are often revised upwards. Earlier snapshots of a file tell by how much."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve

RECENT_WEEKS = 10
REVISED_WEEKS = 2
# A location's own revisions count as much as the common ones once it has shown this many.
SHRINKAGE = 2
SMALL_COUNT = 5
NOTE = "The last two weeks' counts are scaled by the revisions that earlier snapshots show."


def with_expected_revisions(
    curves: Sequence[Epicurve], earlier: Sequence[Sequence[Epicurve]]
) -> list[Epicurve]:
    """Scale each curve's last counts as counts of that age grew since `earlier` snapshots."""
    ages = REVISED_WEEKS * 7 // curves[0].step_days
    snapshots = [{curve.location: curve for curve in snapshot} for snapshot in earlier]
    counts = [curve.counts.copy() for curve in curves]
    for age in range(ages):
        pairs = [_then_and_now(curve, snapshots, age) for curve in curves]
        then, now = np.concatenate(pairs).sum(axis=0) + SMALL_COUNT
        common = np.log(now / then)
        for values, pair in zip(counts, pairs, strict=True):
            ratios = np.log((pair[:, 1] + SMALL_COUNT) / (pair[:, 0] + SMALL_COUNT))
            own = np.median(ratios) if ratios.size else common
            if age < values.size:
                values[-1 - age] *= np.exp(
                    np.average([own, common], weights=[ratios.size, SHRINKAGE])
                )
    return [
        replace(curve, counts=values, notes=(*curve.notes, NOTE))
        for curve, values in zip(curves, counts, strict=True)
    ]


def _then_and_now(curve: Epicurve, snapshots: list[dict[str, Epicurve]], age: int) -> np.ndarray:
    """Counts (snapshots, 2) as they stood at this age, and as they stand today."""
    pairs = []
    for snapshot in snapshots:
        old = snapshot.get(curve.location)
        if old is None or len(old) <= age:
            continue
        position = curve.days_to(old.end) // curve.step_days - age
        is_recent = 0 < old.days_to(curve.end) - old.days_to(old.end) <= 7 * RECENT_WEEKS
        if is_recent and position >= 0:
            pairs.append((old.counts[-1 - age], curve.counts[position]))
    both = np.array(pairs).reshape(-1, 2)
    return both[~np.isnan(both).any(axis=1)]
