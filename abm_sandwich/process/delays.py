"""The delay from becoming infectious to being counted.

Reports with a mean delay of δ days show the epidemic as it was δ days ago. So a posterior's state,
and every run from it, is on a clock that runs δ behind. An intervention comes δ days later on that
clock, and its effect is spread by the delay's own distribution, a gamma one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan

# A delay's standard deviation is half of its mean.
DELAY_SHAPE = 4
_POINTS = 8
# Equally likely delays, as multiples of the mean.
_MULTIPLES = gammaincinv(DELAY_SHAPE, (np.arange(_POINTS) + 0.5) / _POINTS)
_MULTIPLES /= _MULTIPLES.mean()


def whole_days(values: Values) -> NDArray[np.int64]:
    """Return each draw's mean delay in whole days, which is 0 where the draws have none."""
    return np.round(values.get("delay_days", 0 * values["Rt"])).astype(np.int64)


def weeks_to_run(days: int, values: Values, plans: Sequence[Plan]) -> int:
    """Count the weeks to simulate for `days` of reports. The quickest reports are of later days."""
    if any(plan.interventions for plan in plans):
        days += int(np.ceil(whole_days(values).max() * (1 - _MULTIPLES[0])))
    return -(-days // 7)


def on_the_clock_of_reports(plan: Plan, values: Values) -> Plan:
    """Move a plan to runs whose first day lies each draw's delay before the first report's."""
    return replace(plan, first_days=plan.first_days - whole_days(values))


def spread_effect(
    baseline: NDArray[np.integer], scenario: NDArray[np.integer], values: Values
) -> NDArray[np.integer]:
    """Spread a scenario's departure from its baseline, both (days, runs), by the delay.

    With K the delay's distribution around its mean, the result is baseline × (K*scenario) ÷
    (K*baseline). Where a scenario has changed nothing yet, it is the baseline itself.
    """
    delay = whole_days(values)
    if not delay.any():
        return scenario
    spread = np.empty(baseline.shape, np.int32)
    for days in np.unique(delay):
        runs = np.flatnonzero(delay == days)
        before, after = baseline.take(runs, 1), scenario.take(runs, 1)
        # Half a case keeps a wave that comes after the baseline's has ended.
        ratio = (_delayed(after, days) + 0.5) / (_delayed(before, days) + 0.5)
        cases = (before + 0.5) * ratio - 0.5
        spread[:, runs] = np.round(cases.clip(0, np.iinfo(np.int32).max // 7))
    return spread


def _delayed(cases: NDArray[np.integer], mean_days: int) -> NDArray[np.float64]:
    """Average `cases` (days, runs) over the delay's distribution around its mean."""
    shifts = np.round(mean_days * (_MULTIPLES - 1)).astype(np.int64)
    padded = np.pad(cases, [(shifts[-1], -shifts[0]), (0, 0)], "edge").astype(float)
    total = np.zeros(cases.shape)
    for first in shifts[-1] - shifts:
        total += padded[first : first + len(cases)]
    return total / _POINTS
