"""When a surveillance system reports: its weekday pattern, and its gaps."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.constants import Reporting
from abm_sandwich.process.state import Array


def weekday_factors(law: Reporting, effect: Array, rng: np.random.Generator) -> Array:
    """Draw factors (7, runs) of mean 1. A closed day has 0, and the next takes its cases."""
    runs = len(effect)
    variance = np.maximum(effect**2, 1e-12)
    factors = Streams(rng.integers(2**64, size=runs, dtype=np.uint64)).gamma(7, 1 / variance)
    closed_days = 1 + rng.choice(6, runs, p=np.divide(law.closed_days, sum(law.closed_days)))
    closed_days *= (rng.random(runs) < law.backlog_share) & (effect > 0)
    days_closed = (np.arange(7)[:, None] - rng.integers(7, size=runs)) % 7
    closed = days_closed < closed_days
    factors = factors * ~closed + (factors * closed).sum(axis=0) * (days_closed == closed_days)
    return factors / factors.mean(axis=0)


def share_changes(law: Reporting, weeks: int, runs: int, rng: np.random.Generator) -> Array:
    """Draw the reported share (weeks, runs) of earlier weeks, relative to the last one's.

    Its log is a random walk from year to year, and a straight line in between.
    """
    years = np.arange(weeks)[::-1] / 52
    passed = np.clip(years[:, None] - np.arange(int(years[0]) + 1), 0, 1)
    steps = (
        law.yearly_share_change * rng.random(runs) * rng.standard_normal((passed.shape[1], runs))
    )
    return np.exp(np.einsum("wy,yr->wr", passed, steps))


def gaps(
    law: Reporting, weekdays: Array | None, points: int, runs: int, rng: np.random.Generator
) -> NDArray[np.bool]:
    """Draw which (points, runs) lack a report: at the start, scattered, in a row or weekly."""
    position = np.arange(points, dtype=np.int16)[:, None]

    def some_runs(share: float) -> NDArray[np.bool]:
        return rng.random(runs) < share

    late, first = rng.integers(points, size=(2, runs), dtype=np.int16)
    missing = position < late * some_runs(law.late_start)
    share, most = law.long_gap
    length = np.ceil(most * points * rng.random(runs) ** 2).astype(np.int16) * some_runs(share)
    missing |= (position >= first) & (position < first + length)
    share, most = law.scattered_gaps
    scattered = np.flatnonzero(some_runs(share))
    draws = rng.random((points, len(scattered)), np.float32)
    missing[:, scattered] |= draws < most * rng.random(len(scattered)) ** 2
    if weekdays is not None:
        weekly = some_runs(law.closed_days_missing) & (weekdays == 0)
        weekly |= some_runs(law.weekends_missing) & ((position[:7] - first) % 7 < 2)
        missing |= weekly[position[:, 0] % 7]
    return missing
