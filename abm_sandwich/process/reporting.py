"""From what happens to what is reported: a share, weekdays, noise and gaps."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

OUTLIER_SHARE = 0.02
OUTLIER_SD = 0.6
SWING_MEMORY = {1: 0.85, 7: 0.55}
# The factor of the window's points k, k + 7, … Windows are whole weeks, so it serves ahead too.
WEEKDAYS = tuple(f"weekday_{k}" for k in range(7))
BACKLOG_SHARE = 0.15
CLOSED_DAYS = {1: 0.15, 2: 0.7, 6: 0.15}


def by_step(daily: NDArray[np.number], series: str, step_days: int) -> NDArray[np.number]:
    """Flows add up over a step; prevalence is read at its end."""
    steps = daily.reshape(len(daily), -1, step_days)
    return steps[:, :, -1] if series == "prevalence" else steps.sum(axis=2)


def noise_factors(noise: Array, points: int, rng: np.random.Generator) -> Array:
    """Factors of mean 1 that make a Poisson count negative binomial, with rare outliers."""
    variance = np.maximum(noise[:, None] ** 2, 1e-12)
    factors = rng.gamma(1 / variance, variance, (len(noise), points))
    outliers = rng.random(factors.shape) < OUTLIER_SHARE
    factors[outliers] *= rng.lognormal(-(OUTLIER_SD**2) / 2, OUTLIER_SD, outliers.sum())
    return factors


def swings(
    last: Array, spread: Array, points: int, step_days: int, rng: np.random.Generator
) -> Array:
    """Passing changes in how much is reported: an AR(1) in logs, going on from `last`."""
    memory = SWING_MEMORY[step_days]
    path = rng.standard_normal((points, len(last))) * (spread * np.sqrt(1 - memory**2))
    for point in path:
        point += memory * last
        last = point
    return path.T


def weekday_factors(effect: Array, rng: np.random.Generator) -> Array:
    """Seven factors of mean 1 a run. Closed days have 0, and the next day takes their cases."""
    runs = len(effect)
    variance = np.maximum(effect[:, None] ** 2, 1e-12)
    factors = rng.gamma(1 / variance, variance, (runs, 7))
    closed_days = rng.choice(list(CLOSED_DAYS), runs, p=list(CLOSED_DAYS.values()))
    closed_days *= (rng.random(runs) < BACKLOG_SHARE) & (effect > 0)
    days_closed = (np.arange(7) - rng.integers(7, size=(runs, 1))) % 7
    closed = days_closed < closed_days[:, None]
    backlog = (factors * closed).sum(axis=1, keepdims=True)
    factors = factors * ~closed + backlog * (days_closed == closed_days[:, None])
    return factors / factors.mean(axis=1, keepdims=True)


def gaps(factors: Array, points: int, step_days: int, rng: np.random.Generator) -> NDArray[np.bool]:
    """Points without a report: scattered, in one stretch, or the same days of each week."""
    runs, position = len(factors), np.arange(points)

    def some_runs(share: float) -> NDArray[np.bool]:
        return rng.random((runs, 1)) < share

    missing = some_runs(0.3) & (rng.random((runs, points)) < 0.6 * rng.random((runs, 1)) ** 2)
    first = rng.integers(points, size=(runs, 1))
    length = 0.8 * points * rng.random((runs, 1)) ** 2
    missing |= some_runs(0.15) & (position >= first) & (position < first + length)
    if step_days == 1:
        missing |= some_runs(0.35) & (factors[:, position % 7] == 0)
        missing |= some_runs(0.03) & ((position - first) % 7 < 2)
    return missing
