"""The weekday pattern of daily reports, given the network's draws of its strength."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.parameters import Values

Array = NDArray[np.float64]

# Under this spread of the weekday factors, a weekday without cases is chance.
CLOSED_SPREAD = 0.4
# A weekday that was due this many cases has none once in twenty.
CLOSED_EVIDENCE = 3.0
# A day that also holds a closed day's cases has about twice as many as the others.
BACKLOG_RATIO = 1.6


def draw_weekday_factors(windows: Windows, values: Values, streams: Streams) -> Array:
    """Draw factors (7, windows × draws) of mean 1. Row k serves the points k, k + 7, …

    The factors have a gamma prior with the drawn spread. It is updated by each weekday's counts
    against the week around them, and noisy reports count for less.
    """
    counts, reported = np.nan_to_num(windows.counts[:, 0]), windows.reported[:, 0]
    usual = _centred_week(counts) / np.maximum(_centred_week(reported), 1) * reported

    def by_weekday(points: NDArray[np.number | np.bool]) -> Array:
        return points.reshape(len(windows), 1, -1, 7).sum(axis=2)

    ratio = by_weekday(counts) / np.maximum(by_weekday(usual), 1e-9)
    noise = np.median(values["noise"].reshape(len(windows), -1), axis=1, keepdims=True)
    weights = 1 / (1 + usual * np.tile(ratio[:, 0], counts.shape[1] // 7) * noise**2)
    seen, expected = by_weekday(weights * counts), by_weekday(weights * usual)

    spread = values["weekday_spread"].reshape(len(windows), -1, 1)
    strength = 1 / np.clip(spread, 1e-3, 2) ** 2
    gammas = streams["weekdays"].gamma(7, (strength + seen).reshape(-1, 7).T)
    factors = gammas.T.reshape(len(windows), -1, 7) / (strength + expected) + 1e-12
    always_zero = (seen == 0) & (expected > CLOSED_EVIDENCE)
    is_closed = always_zero | _feeds_backlog(ratio, by_weekday(reported) == 0)
    factors[is_closed & (spread > CLOSED_SPREAD) & (seen.sum(axis=2, keepdims=True) > 0)] = 0
    return (factors / factors.mean(axis=2, keepdims=True)).reshape(-1, 7).T.copy()


def _centred_week(points: NDArray[np.number | np.bool]) -> Array:
    totals = sliding_window_view(points, 7, axis=1).sum(axis=2)
    return np.pad(totals, ((0, 0), (3, 3)), mode="edge")


def _feeds_backlog(ratio: Array, never_reported: NDArray[np.bool]) -> NDArray[np.bool]:
    """Mark the weekdays without any report whose cases seem to turn up in the next one."""
    open_days = (~never_reported).sum(axis=2, keepdims=True)
    others = (ratio.sum(axis=2, keepdims=True) - ratio) / np.maximum(open_days - 1, 1)
    feeds = ratio > BACKLOG_RATIO * others
    for _ in range(6):
        feeds = np.where(never_reported, np.roll(feeds, -1, axis=2), feeds)
    return feeds & never_reported
