"""Join a series' counts, nowcast and forecast into the trajectories that answer its targets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.vintages import Floats, last_day_number, on_days
from abm_sandwich.forecasting.forecast import Forecast


@dataclass(frozen=True, eq=False)
class Paths:
    """Holds in `recent` (draws, locations, steps) the nowcast and the forecast, from `first` on.

    Before that day number, every draw has the curves' counts. `populations` are those that the hub
    lists, and else NaN.
    """

    curves: Sequence[Epicurve]
    recent: Floats
    first: int
    populations: Floats

    @classmethod
    def of(cls, forecasts: Sequence[Forecast], populations: Mapping[str, int]) -> Paths:
        """Join each location's nowcast to its forecast, draw by draw."""
        curves = [forecast.curve for forecast in forecasts]
        step, last = curves[0].step_days, last_day_number(curves)
        future = np.stack([forecast.samples for forecast in forecasts], axis=1)
        nowcast = np.stack([forecast.nowcast for forecast in forecasts], axis=1)
        unreported = max(int(np.isnan(curve.counts[::-1]).argmin()) for curve in curves)
        days = last - step * np.arange(max(nowcast.shape[2], unreported + 1))[::-1]
        past = np.tile(on_days(curves, days), (len(future), 1, 1))
        past[..., days.size - nowcast.shape[2] :] = nowcast
        recent = _bridged(np.concatenate([past, future], axis=2))
        recent = recent.round() if curves[0].measure == "count" else recent
        sizes = np.array([populations.get(curve.location, np.nan) for curve in curves], float)
        return cls(curves, recent, int(days[0]), sizes)

    @property
    def locations(self) -> list[str]:
        """The names of the locations."""
        return [curve.location for curve in self.curves]

    def on(self, days: ArrayLike) -> Floats:
        """Return the values (draws, locations, days) on day numbers; NaN for a missing count."""
        step = self.curves[0].step_days
        positions = (np.asarray(days) - self.first) // step
        values = self.recent[..., positions.clip(0)]
        if (is_past := positions < 0).any():
            earlier = self.first + step * np.arange(positions.min(), 0)
            counts = on_days(self.curves, earlier)
            values[..., is_past] = counts[:, positions[is_past]]
        return values


def _bridged(paths: Floats) -> Floats:
    """Join each path across the steps that a location has not reported."""
    steps = np.arange(paths.shape[2])
    for location in np.flatnonzero(np.isnan(paths[0]).any(axis=1)):
        known = np.flatnonzero(~np.isnan(paths[0, location]))
        weights = np.array([np.interp(steps, known, row) for row in np.eye(known.size)])
        paths[:, location] = paths[:, location, known] @ weights
    return paths
