"""Convert shares and rates to the counts that a model of people needs, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import rows_by
from abm_sandwich.errors import InputError

# The usual location's highest week stands for this share of its people, as emergency visits for
# influenza do, and for at least this many, so that whole numbers are fine enough.
PEAK_SHARE = 0.001
PEAK_COUNT = 1000
UNKNOWN_POPULATION = 1_000_000  # it sets only how fine the counts are, not the forecast's level
_NEARLY_ALL = 0.999  # a share of 1 would stand for infinitely many


@dataclass(frozen=True)
class Scale:
    """Maps a value to `factor` × value or, if bounded, to `factor` × −log(1 − value ÷ bound).

    The two agree for small shares, and no count maps back to more than the bound.
    """

    factor: float
    bound: float = np.inf

    def to_counts(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """Convert shares or rates to counts."""
        if np.isfinite(self.bound):
            values = -np.log1p(-np.minimum(values / self.bound, _NEARLY_ALL))
        return self.factor * values.astype(float)

    def to_values(self, counts: NDArray[np.floating]) -> NDArray[np.float64]:
        """Convert counts back to shares or rates."""
        values = np.asarray(counts, dtype=float) / self.factor
        return -self.bound * np.expm1(-values) if np.isfinite(self.bound) else values


def as_counts(curves: Sequence[Epicurve]) -> tuple[Sequence[Epicurve], Sequence[Scale | None]]:
    """Return curves of counts that move as these shares or rates do, and each one's scale.

    The counts go with the populations, so that the rate of a total is that of its parts' sum.
    Curves that already count people stay as they are, and have no scale. Each stream is scaled
    by itself.
    """
    if all(curve.measure == "count" for curve in curves):
        return curves, [None] * len(curves)
    counted, scales = list(curves), list[Scale | None]([None] * len(curves))
    for rows in rows_by(curves, "stream").values():
        own, own_scales = _stream_as_counts([curves[row] for row in rows])
        for row, curve, scale in zip(rows, own, own_scales, strict=True):
            counted[row], scales[row] = curve, scale
    return counted, scales


def _stream_as_counts(curves: list[Epicurve]) -> tuple[list[Epicurve], Sequence[Scale | None]]:
    if len({curve.measure for curve in curves}) > 1:
        raise InputError("Give a stream's series as all counts, all shares or all rates.")
    if curves[0].measure == "count":
        return curves, [None] * len(curves)
    if any(np.fmax.reduce(curve.counts) > curve.upper_bound for curve in curves):
        raise InputError(f"A {curves[0].measure} cannot be above {curves[0].upper_bound:g}.")
    plain = [Scale(1, curve.upper_bound) for curve in curves]
    peaks = [np.fmax.reduce(s.to_counts(c.counts)) for s, c in zip(plain, curves, strict=True)]
    peak = np.median([peak for peak in peaks if peak > 0] or 1)
    sizes = np.array([curve.population or UNKNOWN_POPULATION for curve in curves], dtype=float)
    share = PEAK_SHARE * curves[0].step_days / 7
    people = sizes * max(PEAK_COUNT / (share * np.median(sizes)), 1)
    factors = people * share / peak
    if curves[0].adds_up:  # a level counts people already
        factors, people = np.ones(len(curves)), sizes
    scales = [replace(scale, factor=f) for scale, f in zip(plain, factors, strict=True)]
    counted = [
        replace(
            curve,
            counts=scale.to_counts(curve.counts).round(),
            population=round(n),
            measure="count",
            suppressed={},
            is_scaled=True,
        )
        for curve, scale, n in zip(curves, scales, people, strict=True)
    ]
    return counted, scales
