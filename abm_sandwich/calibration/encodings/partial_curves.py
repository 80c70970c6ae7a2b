"""Inputs for the first part of a curve. A window starts on day 1, and is missing after its end."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.curves import FunctionEncoding, logs_and_growth
from abm_sandwich.calibration.encodings.encoding import Array, Inputs
from abm_sandwich.calibration.windows import Windows, forward_filled, latest_reports
from abm_sandwich.model.constants import Reporting
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.process.schedules import gaps

# The share of training curves that are seen to their last day.
_WHOLE_SHARE = 0.15
# Gaps are as in any surveillance system, but most curves have none, and few begin late.
_GAPS = Reporting(scattered_gaps=(0.15, 0.6), long_gap=(0.05, 0.5), late_start=0.05)
# The share in which a further series has gaps of its own, and ends up to two weeks earlier.
_APART_SHARE = 0.3
_RECENT_POINTS = (1, 3, 7, 14)


def points_seen(windows: Windows) -> NDArray[np.int64]:
    """Count the points up to each window's last report."""
    return latest_reports(windows.counts[:, 0])[:, -1] + 1


def from_day_1(windows: Windows, lengths: NDArray[np.integer]) -> Windows:
    """Shift windows that end with curves of these `lengths`, so that they begin with them."""
    points = windows.counts.shape[2]
    places = (np.arange(points) - lengths[:, None, None]) % points
    return replace(windows, counts=cut(np.take_along_axis(windows.counts, places, 2), lengths))


def cut(curves: NDArray[np.number], lengths: NDArray[np.integer]) -> NDArray[np.float32]:
    """Make each of `curves` (runs, series, points) missing after its length."""
    is_later = np.arange(curves.shape[2]) >= lengths[:, None, None]
    return np.where(is_later, np.float32("nan"), curves.astype(np.float32))


@dataclass(frozen=True)
class PartialFunctionEncoding(FunctionEncoding):
    """Encodes a function's curve up to any point, with gaps."""

    model: FunctionModel

    passes: ClassVar[int] = 72

    @property
    def is_random(self) -> bool:
        return True

    def as_observed(
        self, curves: NDArray[np.number], rng: np.random.Generator
    ) -> NDArray[np.number]:
        model, runs = self.model, len(curves)
        lengths = rng.integers(model.least_points, model.points + 1, runs)
        lengths[rng.random(runs) < _WHOLE_SHARE] = model.points
        law = getattr(model, "reporting", _GAPS)
        missing = gaps(law, None, model.points, runs, rng).T[:, None].repeat(curves.shape[1], 1)
        missing[np.arange(runs), :, lengths - 1] = False
        for series in range(1, curves.shape[1]):
            ends = lengths - rng.integers(2 * model.week + 1, size=runs)
            own = gaps(law, None, model.points, runs, rng).T
            own |= np.arange(model.points) >= ends[:, None]
            is_apart = rng.random(runs) < _APART_SHARE
            missing[is_apart, series] = own[is_apart]
        return np.where(missing, np.float32("nan"), cut(curves, lengths))

    def _count_inputs(self, windows: Windows) -> Inputs:
        seen, points = points_seen(windows), self.model.points
        counts, is_seen = gaps_filled(windows.counts), np.arange(points) < seen[:, None, None]
        logs, growth = (channel * is_seen for channel in logs_and_growth(counts))
        totals = np.cumsum(counts * is_seen, axis=2)
        # The newest points tell most, so they also come in reverse, at places that never move.
        back = np.maximum(seen[:, None, None] - 1 - np.arange(points), 0)
        newest = np.take_along_axis(counts, back, axis=2)
        recent = [np.arcsinh(newest[:, :, :span].mean(axis=2)) for span in _RECENT_POINTS]
        channels = [logs, growth, windows.reported.astype(float), np.arcsinh(totals) * is_seen]
        channels.append((np.arcsinh(newest) - recent[1][:, :, None]) * is_seen)
        channels.append(counts * is_seen / (np.abs(newest).max(axis=2, keepdims=True) + 1e-9))
        return channels, [*recent, np.arcsinh(totals[:, :, -1]), seen / points, np.log1p(seen)]


def gaps_filled(counts: NDArray[np.floating]) -> Array:
    """Fill each gap in counts (…, points) with the report before it, or else with 0."""
    return np.nan_to_num(forward_filled(counts))
