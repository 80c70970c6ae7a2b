"""Inputs for the few runs that rounds spend near one observed curve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.curves import FunctionEncoding
from abm_sandwich.calibration.encodings.encoding import Array, Inputs
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.neighbourhood import Neighbourhood
from abm_sandwich.model.parameters import Values

# A curve is summed into at most this many equal spans.
_SPANS = 12
# Its timing is given by when its cumulative count reaches these shares of its total.
_SHARES = (0.002, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99)


@dataclass(frozen=True)
class NearbyEncoding(FunctionEncoding):
    """Encodes a run by its size, timing, coarse shape and roughness, on the observed points.

    From a few hundred runs, a network that saw every point would learn their noise by heart.
    """

    near: Neighbourhood

    passes: ClassVar[int] = 24

    def windows_of(self, curves: NDArray[np.number], values: Values) -> Windows:
        is_missing = np.isnan(self.near.padded(self.model.points))
        return super().windows_of(np.where(is_missing, np.nan, curves), values)

    def _count_inputs(self, windows: Windows) -> Inputs:
        observed = self.near.observed[None]
        counts = np.nan_to_num(windows.counts[:, :, : observed.shape[2]]).astype(float)
        total, spans, times = counts.sum(axis=2), _log_spans(counts), _times_to_shares(counts)
        bends = np.abs(np.diff(np.sqrt(counts), 2))
        summaries = [total, np.arcsinh(total), times, np.log(np.diff(times) + 0.1)]
        summaries += [spans, np.diff(spans), np.log1p(bends.sum(axis=2))]
        channel = spans - _log_spans(np.nan_to_num(observed))
        return [channel], [summary.reshape(len(counts), -1) for summary in summaries]


def _log_spans(counts: NDArray[np.floating]) -> Array:
    """Sum counts (runs, series, points) over equal spans, and take the arcsinh."""
    spans = np.array_split(counts, min(counts.shape[2], _SPANS), axis=2)
    return np.arcsinh(np.stack([span.sum(axis=2) for span in spans], axis=2))


def _times_to_shares(counts: Array) -> Array:
    """Find when, in points, the cumulative count reaches each of `_SHARES` of its total."""
    before, total = counts.cumsum(axis=2) - counts, counts.sum(axis=2, keepdims=True)
    parts = (((share * total - before) / (counts + 1e-9)).clip(0, 1) for share in _SHARES)
    return np.stack([part.sum(axis=2) for part in parts], axis=2)
