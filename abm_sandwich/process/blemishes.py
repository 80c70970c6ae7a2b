"""What goes wrong with past reports: holidays, batches, and newest counts that will be revised.

Like gaps, blemishes are on the reports that are read, and not on those that are forecast.
"""

import numpy as np

from abm_sandwich.model.constants import Reporting
from abm_sandwich.process.seasons import YEAR_DAYS
from abm_sandwich.process.state import Array

# The share of a holiday's cases that are reported on time is uniform between these two.
_HOLIDAY_REPORTED = (0.0, 0.8)
_REVISED_POINTS = 4


def blemished(law: Reporting, counts: Array, step_days: int, rng: np.random.Generator) -> Array:
    """Change some of the series in `counts` (points, runs), in place, as real systems do."""
    blemishes = (
        (law.holiday_share, _with_holidays),
        (law.revised_share, _before_revision),
        (law.batched_share, _in_batches),
    )
    for share, blemish in blemishes:
        if share:
            runs = np.flatnonzero(rng.random(counts.shape[1]) < share)
            counts[:, runs] = blemish(law, counts[:, runs], step_days, rng)
    return counts


def _with_holidays(
    law: Reporting, counts: Array, step_days: int, rng: np.random.Generator
) -> Array:
    """Lose reports over holidays. Half the time, the next count makes up for them."""
    points, runs = counts.shape
    days = points * step_days
    holidays = rng.poisson(law.holidays_a_year * runs * days / YEAR_DAYS)
    run, start = rng.integers(runs or 1, size=holidays), rng.integers(days, size=holidays)
    length = rng.integers(1, law.holiday_days + 1, holidays)
    lost_share = (1 - rng.uniform(*_HOLIDAY_REPORTED, holidays)) / step_days
    lost = np.zeros(holidays)
    for day in range(law.holiday_days):
        on = np.flatnonzero((day < length) & (start + day < days))
        cells = (start[on] + day) // step_days, run[on]
        missed = rng.binomial(counts[cells].astype(np.int64), lost_share[on])
        counts[cells] -= missed
        lost[on] += missed
    after = (start + length - 1) // step_days + 1
    late = np.flatnonzero((after < points) & (rng.random(holidays) < 0.5))
    counts[after[late], run[late]] += lost[late]
    return counts


def _before_revision(
    law: Reporting, counts: Array, step_days: int, rng: np.random.Generator
) -> Array:
    """Leave out the reports that have yet to come in for the newest counts."""
    newest = counts[-_REVISED_POINTS:]
    decay = law.revision_decay ** np.arange(len(newest))[::-1, None]
    shortfall = rng.exponential(law.revision_size, counts.shape[1]) * decay
    newest[:] = rng.binomial(newest.astype(np.int64), np.exp(-shortfall))
    return counts


def _in_batches(law: Reporting, counts: Array, step_days: int, rng: np.random.Generator) -> Array:
    """Report 0 until a batch is due. Half of the systems keep to a fixed period."""
    points, runs = counts.shape
    shortest, longest = law.batch_days
    period = np.maximum(np.round(rng.uniform(shortest, longest, runs) / step_days), 2)
    on_period = (np.arange(points)[:, None] + np.floor(period * rng.random(runs))) % period == 0
    is_due = np.where(rng.random(runs) < 0.5, on_period, rng.random(counts.shape) * period < 1)
    released = np.maximum.accumulate(counts.cumsum(axis=0) * is_due, axis=0)
    return np.diff(released, axis=0, prepend=0)
