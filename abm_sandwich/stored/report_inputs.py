"""The inputs of surveillance calibrators of formats 1 and 2. Nothing here may change."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

Array = NDArray[np.floating]
GROWTH_UNIT = 0.04
LEVEL_UNIT = 0.4
_TREND_POINTS = {1: (7, 14, 28, 56), 7: (2, 3, 6, 16)}


class Windows(Protocol):
    """What these formats read of the windows that a calibrator is shown."""

    @property
    def counts(self) -> Array: ...
    @property
    def given(self) -> Values: ...
    @property
    def ranges(self) -> Values: ...
    @property
    def reported(self) -> NDArray[np.bool]: ...
    @property
    def cases_this_year(self) -> NDArray[np.float64]: ...
    def __len__(self) -> int: ...
    def population(self, model: Model) -> NDArray[np.float64]: ...


def log_anchor(windows: Windows, model: Model) -> NDArray[np.float64]:
    """Return the log of the last week's mean count, (windows, series)."""
    reports = np.maximum(windows.reported[:, :, -model.week :].sum(axis=2), 1)
    total = np.nansum(windows.counts[:, :, -model.week :], axis=2, dtype=float)
    return np.log(total / reports + 0.5 / model.week)


def report_inputs(windows: Windows, model: Model) -> tuple[list[Array], list[Array]]:
    """Compute levels relative to the last week's, their changes, and marks for gaps."""
    reported = windows.reported.astype(np.float32)
    counts = np.nan_to_num(windows.counts)
    log_population = np.log(windows.population(model)).astype(np.float32)[:, None, None]
    anchor = log_anchor(windows, model).astype(np.float32)[:, :, None]

    span = 7 if model.step_days == 1 else 2
    reports = _trailing_sum(reported, span)
    log_counts = np.log(counts + 0.5)
    log_level = np.log((_trailing_sum(counts, span) + 0.5) / np.maximum(reports, 1))
    has_level = (reports > 0).astype(np.float32)
    log_total = np.log(np.cumsum(counts, axis=2) + 0.5)

    step_change = _change(log_counts, reported, 1)
    long_change = _change(log_counts, reported, span)
    channels: list[Array] = [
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


def _trailing_sum(values: Array, span: int) -> Array:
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


def trends(windows: Windows, model: Model) -> list[Array]:
    """Estimate the growth and level coordinates by lines through the last log counts."""
    estimates, anchor = [], log_anchor(windows, model)[:, 0]
    for span in _TREND_POINTS[model.step_days]:
        counts = np.nan_to_num(windows.counts[:, 0, -span:]).astype(float)
        weights, logs = windows.reported[:, 0, -span:], np.log(counts + 0.5)
        times, reports = np.arange(-counts.shape[1], 0), np.maximum(weights.sum(axis=1), 1)
        middle, mean = (weights * times).sum(1) / reports, (weights * logs).sum(1) / reports
        spread = weights * (times - middle[:, None])
        slope = (spread * logs).sum(axis=1) / ((spread**2).sum(axis=1) + 1e-9)
        misses = weights * np.abs(logs - mean[:, None] - slope[:, None] * spread)
        estimates += [
            np.arcsinh(np.expm1(slope / model.step_days) / GROWTH_UNIT),
            np.arcsinh((mean - slope * middle - anchor) / LEVEL_UNIT),
            np.log(misses.sum(axis=1) / reports + 0.02),
        ]
    return estimates
