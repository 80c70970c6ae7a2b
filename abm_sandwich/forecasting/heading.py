"""Where a forecast is heading: its own paths, held against the last counts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import levelled
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.trajectories import Array, sample_quantiles

# Counts are said to grow, or to shrink, when the chance of it is at least this: 3 to 1 on.
LIKELY = 0.75
# The steps ahead that are judged, by the days in a step, however long the forecast is.
NEAR_STEPS = {1: 14, 7: 4}
# A median that moves by less than the first factor is no trend, however sure. One that moves by
# more than the second is one, however unsure.
SLIGHT, MARKED = 1.1, 1.25
# Counts without a trend are steady if their last few weeks stay within this factor, or if half
# of the paths do and the median's move is slight.
STEADY, STEADY_WEEKS = 1.5, 4
# The square root of a count varies by about 0.5 by chance alone, and this is three times that.
_BEYOND_CHANCE = 1.5
# A week with fewer cases is mostly chance, so earlier weeks join it, up to this many in all.
ENOUGH_CASES, MOST_WEEKS = 20, 3
# At this many cases a day, a day without any was not a day of reporting (the chance is under 1%).
_BUSY_DAY = 5


class Heading(NamedTuple):
    """How the mean of the next `steps` compares with `level`, the mean of the last `past_steps`.

    `ahead` is the median over the paths of that mean, and `chance_of_rise` the share of the paths
    in which it is above `level`. `trend` is "growing", "shrinking", "steady" or "unclear".
    """

    trend: str
    chance_of_rise: float
    level: float
    past_steps: int
    ahead: float
    steps: int

    @property
    def confidence(self) -> float:
        """The chance of a move in the trend's direction, rounded as it is shown."""
        rise = self.chance_of_rise
        return round(1 - rise if self.trend == "shrinking" else rise, 2)


def heading_of(settled: Epicurve, paths: NDArray[np.floating]) -> Heading:
    """Compare the `paths` (draws, steps) with the last of the `settled` counts."""
    week, steps = 7 // settled.step_days, min(paths.shape[1], NEAR_STEPS[settled.step_days])
    steps = steps // week * week or steps
    level, past_steps = _present_level(settled, steps)
    means = paths[:, :steps].mean(axis=1, dtype=float)
    # One case a week on each side keeps a move from 1 to 2 from counting as a doubling.
    slack = 1 / week if settled.measure == "count" else 1e-12
    changes = (means + slack) / (level + slack)
    ahead = float(sample_quantiles(means, 0.5))
    change = (ahead + slack) / (level + slack)
    chance = float(np.heaviside((changes - 1).round(9), 0.5).mean())
    is_likely = round(max(chance, 1 - chance), 2) >= LIKELY
    if (move := max(change, 1 / change)) > (SLIGHT if is_likely else MARKED):
        trend = "growing" if change > 1 else "shrinking"
    else:
        is_narrow = move <= SLIGHT and np.mean(np.abs(np.log(changes)) < np.log(STEADY)) >= 0.5
        trend = "steady" if is_narrow or _has_been_flat(settled) else "unclear"
    return Heading(trend, chance, level, past_steps, ahead, steps)


def is_below(low: float, share: float, high: float, is_count: bool) -> bool:
    """Whether `low` is under this share of `high`, by more than chance explains among counts."""
    return bool(low < share * high and (not is_count or high**0.5 - low**0.5 > _BEYOND_CHANCE))


def _has_been_flat(curve: Epicurve) -> bool:
    week, counts = 7 // curve.step_days, spread_batches(curve)
    recent = counts[~np.isnan(counts)][-STEADY_WEEKS * week :]
    if len(recent) < STEADY_WEEKS * week:
        return False
    weeks = recent.reshape(STEADY_WEEKS, week).sum(axis=1)
    return not is_below(weeks.min(), 1 / STEADY, weeks.max(), curve.measure == "count")


def _present_level(curve: Epicurve, steps: int) -> tuple[float, int]:
    """The recent mean on the weekdays of the next `steps`, and how many points it looks back."""
    week, counts = 7 // curve.step_days, spread_batches(curve)
    known = np.flatnonzero(~np.isnan(counts))
    if not known.size:
        return 0.0, week
    stop, weeks = known[-1] + 1, 1
    while curve.measure == "count" and weeks < MOST_WEEKS and weeks * week < stop:
        if np.nansum(counts[stop - weeks * week : stop]) >= ENOUGH_CASES:
            break
        weeks += 1
    recent = known[known >= stop - weeks * week]
    alike = recent[(recent - len(counts)) % week < steps]
    return float(counts[alike if alike.size else recent].mean()), min(weeks * week, int(stop))


def spread_batches(curve: Epicurve) -> Array:
    """Return the counts with each batch of a daily series spread over the empty days before it.

    Empty days at the end are missing if the next batch is not yet overdue.
    """
    counts, reports = curve.counts.copy(), np.flatnonzero(curve.counts > 0)
    if curve.step_days != 1 or curve.measure != "count" or len(reports) < 2:
        return counts
    spread = levelled(counts[None, None], 1)[0, 0]
    np.copyto(counts, spread, where=spread >= _BUSY_DAY)
    waits = np.diff(reports[-8:]) * (spread[reports[-8:][1:]] >= _BUSY_DAY)
    is_awaited = 1 < waits.max() >= len(counts) - reports[-1]
    counts[reports[-1] + 1 :] = np.nan if is_awaited else curve.counts[reports[-1] + 1 :]
    return counts
