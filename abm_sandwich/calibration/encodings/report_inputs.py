"""The network's inputs for surveillance reports: channels along time, and summaries."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.encoding import Inputs
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.model import Model

Array = NDArray[np.float32]

# A coordinate is arcsinh(value ÷ unit): linear within a unit of 0, and logarithmic beyond.
GROWTH_UNIT = 0.04
LEVEL_UNIT = 0.4
# By the days in a step, the spans of the fitted trends.
_TREND_POINTS = {1: (7, 14, 28, 56), 7: (2, 3, 6, 16)}


def report_inputs(windows: Windows, model: Model) -> Inputs:
    """Compute levels relative to the last week's, their changes, and marks for gaps."""
    reported = windows.reported.astype(np.float32)
    counts = np.nan_to_num(windows.counts)
    log_population = np.log(windows.population(model)).astype(np.float32)[:, None, None]
    anchor = windows.log_anchor.astype(np.float32)[:, :, None]

    span = 7 if model.step_days == 1 else 2
    reports = trailing_sum(reported, span)
    log_counts = np.log(counts + 0.5)
    log_level = np.log(
        (trailing_sum(np.nan_to_num(windows.levelled), span) + 0.5) / np.maximum(reports, 1)
    )
    has_level = (reports > 0).astype(np.float32)
    log_total = np.log(np.cumsum(counts, axis=2) + 0.5)

    step_change = _change(log_counts, reported, 1)
    long_change = _change(log_counts, reported, span)
    channels = [
        reported,
        reported / np.sqrt(counts + 1),
        reported * np.arcsinh(log_counts - anchor),
        has_level * (log_level - anchor),
        has_level * (log_level - log_population + 10),
        _squash(_change(log_level, has_level, model.week)),
        _squash(step_change),
        _squash(long_change),
        _squash(np.abs(_change(long_change, (long_change != 0).astype(np.float32), 1))),
    ]
    summaries = [anchor[:, :, 0], (anchor - log_population)[:, :, 0], reported.mean(axis=2)]
    summaries += [log_total[:, :, -1] - anchor[:, :, 0], (log_total - log_population)[:, :, -1]]
    return channels, summaries


def trends(windows: Windows) -> list[NDArray[np.floating]]:
    """Estimate the growth and level coordinates by lines through the last log counts."""
    estimates, anchor = [], windows.log_anchor[:, 0]
    for span in _TREND_POINTS[windows.step_days]:
        counts = np.nan_to_num(windows.levelled[:, 0, -span:]).astype(float)
        weights, logs = windows.reported[:, 0, -span:], np.log(counts + 0.5)
        times, reports = np.arange(-counts.shape[1], 0), np.maximum(weights.sum(axis=1), 1)
        middle, mean = (weights * times).sum(1) / reports, (weights * logs).sum(1) / reports
        spread = weights * (times - middle[:, None])
        slope = (spread * logs).sum(axis=1) / ((spread**2).sum(axis=1) + 1e-9)
        misses = weights * np.abs(logs - mean[:, None] - slope[:, None] * spread)
        estimates += [
            np.arcsinh(np.expm1(slope / windows.step_days) / GROWTH_UNIT),
            np.arcsinh((mean - slope * middle - anchor) / LEVEL_UNIT),
            np.log(misses.sum(axis=1) / reports + 0.02),
        ]
    return estimates


def trailing_sum(values: Array, span: int) -> Array:
    """Sum the last `span` points up to each point."""
    total = values.copy()
    for lag in range(1, span):
        total[:, :, lag:] += values[:, :, :-lag]
    return total


def _change(values: Array, present: Array, lag: int) -> Array:
    """Return the difference over `lag` points where both ends are present, and else 0."""
    change = np.zeros_like(values)
    both = present[:, :, lag:] * present[:, :, :-lag]
    change[:, :, lag:] = both * (values[:, :, lag:] - values[:, :, :-lag])
    return change


def _squash(change: Array) -> Array:
    """Compress large changes, and keep small ones apart."""
    return np.arcsinh(8 * change)
