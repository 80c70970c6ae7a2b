"""Past seasons, or a related signal, as further series for the heads to learn from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.snapshots import cut_at
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day
from abm_sandwich.pipeline.panel import PER, Array, Panel, from_scale, to_scale

MATCHED_LEVELS = (0.15, 0.95)
SAME_SIGNAL_RATIO = 1.25


def comparable_history(
    history: Sequence[Epicurve], curves: Sequence[Epicurve], today: Day
) -> list[Epicurve]:
    """The history up to `today`, with populations, and in the units of `curves`.

    Whole numbers stay as they are if they are for a location of the curves and do not contradict
    it, or for another whose population is given. Any other signal is stretched so that its lows
    and highs match theirs.
    """
    first = curves[0]
    for series in history:
        if (series.step_days, series.is_dated) != (first.step_days, first.is_dated):
            labels = "dates" if first.is_dated else "day numbers"
            raise InputError(
                f"The history must go by {first.unit}s and {labels}, as the counts do; "
                f"that of {series.location} does not."
            )
    known = cut_at(history, today)
    by_name = {curve.location.casefold(): curve for curve in curves}
    typical = int(np.median([curve.population or PER for curve in curves]))
    # In steps of a tenth, so that the history stays the same from one forecast date to the next.
    lows_and_highs = np.exp(np.log(_range(curves)).round(1))

    comparable = []
    for series in known:
        if np.isnan(series.counts).all():
            continue
        twin = by_name.get(
            series.location.casefold(), first if len(known) == len(curves) == 1 else None
        )
        population = series.population or (twin and twin.population) or typical
        is_same = _is_same_signal(series, twin)
        series = replace(series, population=population)
        if not is_same:
            series = replace(series, counts=_stretched(series, lows_and_highs))
        comparable.append(series)
    return comparable


def _range(curves: Sequence[Epicurve]) -> Array:
    panel = Panel.of(curves)
    return np.nanquantile(to_scale(panel.counts, panel.populations[:, None]), MATCHED_LEVELS)


def _is_same_signal(series: Epicurve, twin: Epicurve | None) -> bool:
    if np.nansum(series.counts % 1):
        return False
    if twin is None:
        return series.population is not None
    both = Panel.of([series, twin]).counts
    theirs, ours = both[:, ~np.isnan(both).any(axis=0)].sum(axis=1) + 1
    return bool(max(theirs / ours, ours / theirs) <= SAME_SIGNAL_RATIO)


def _stretched(series: Epicurve, lows_and_highs: Array) -> Array:
    roots = series.counts**0.25
    low, high = np.nanquantile(roots, MATCHED_LEVELS)
    slope = np.ptp(lows_and_highs) / (high - low) if high > low else 0.0
    population = np.array(series.population, dtype=float)
    return from_scale(lows_and_highs[0] + slope * (roots - low), population).round()
