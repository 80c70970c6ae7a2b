"""One location's past forecasts, picked out of a forecast table for drawing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.model.days import day_number
from abm_sandwich.report.drawing import FAN, RECENT_POINTS, Array, height_for, highest_count

# One forecast's day numbers (steps,), and its quantiles (steps, `FAN`).
Fan = tuple[NDArray[np.int64], Array]

MAX_FANS = 12


@dataclass(frozen=True, eq=False)
class PastForecasts:
    """One model's `fans` and `others` from the same origins, over `curve` from position `first`."""

    curve: Epicurve
    first: int
    fans: list[Fan]
    others: list[Fan]

    @classmethod
    def of(
        cls, forecasts: pd.DataFrame, curve: Epicurve, model: str, beside: str | None
    ) -> PastForecasts:
        """Pick the forecasts of `model` that do not overlap, and those of the model `beside` it."""
        if forecasts["location"].nunique() > 1:
            forecasts = forecasts[forecasts["location"] == curve.location]
        rows = forecasts[forecasts["model"] == model]
        if rows.empty:
            raise InputError(f"The table has no forecast by {model} for {curve.location}.")
        origins, step = _spaced_origins(rows), curve.step_days
        first, last = (
            (day - day_number(curve.start)) // step
            for day in (origins[0], day_numbers(rows["date"]).max())
        )
        shown = curve.until(curve.day_at(max(last, 0)))
        first = int(np.clip(first - RECENT_POINTS[step] // 2, 0, len(shown) - 1))
        others = forecasts[forecasts["model"] == beside]
        return cls(shown, first, _fans(rows, origins), _fans(others, origins))

    @property
    def top(self) -> float:
        """The height that shows the counts and the fans."""
        return height_for(highest_count(self.curve, self.first), [fan for _, fan in self.fans])


def _spaced_origins(rows: pd.DataFrame) -> list[int]:
    """Choose the day numbers of origins whose forecasts do not overlap, from the latest."""
    origins, dates = day_numbers(rows["origin"]), day_numbers(rows["date"])
    gap = max((dates - origins).max(), np.ptp(origins) / (MAX_FANS - 1))
    chosen: list[int] = []
    for origin in np.unique(origins)[::-1]:
        if not chosen or chosen[-1] - origin >= gap:
            chosen.append(int(origin))
    return chosen[::-1]


def _fans(rows: pd.DataFrame, origins: list[int]) -> list[Fan]:
    """Interpolate the fan of each origin that has rows. A level beyond those given is NaN."""
    if rows.empty:
        return []
    made_on, days = day_numbers(rows["origin"]), day_numbers(rows["date"])
    levels, values = rows["quantile"].fillna(0.5).to_numpy(float), rows["value"].to_numpy(float)
    order, fans = np.argsort(levels), []
    for origin in np.intersect1d(origins, made_on):
        own = order[made_on[order] == origin]
        own_days = np.unique(days[own])
        by_day = (own[days[own] == day] for day in own_days)
        quantiles = [np.interp(FAN, levels[at], values[at], np.nan, np.nan) for at in by_day]
        fans.append((own_days, np.array(quantiles)))
    return fans
