"""What the heads know at a forecast's origin. Nothing here looks past that origin."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.pipeline.panel import Array, Panel, to_scale

Positions = NDArray[np.int64]

WEEKS_BACK = (1, 2, 3, 4, 6)
YEAR = 365.2425
HOLIDAY_DAYS = 10
# Days from 1 January to the middle of the holidays that end the year.
HOLIDAY_CENTRE = -3
SEASONAL = ("season_sine", "season_cosine", "holiday_ahead", "holiday_now", "holiday_past")


def features_at(
    panel: Panel, rows: Positions, origins: Positions, horizons: Positions
) -> pd.DataFrame:
    """One row for each location, origin and horizon. Heads predict the change from `level`."""
    population = panel.populations[:, None]
    level = to_scale(_recent_mean(panel.counts, panel.week), population)
    reported = ~np.isnan(panel.counts)

    def pooled(values: Array) -> Array:
        """The mean over the locations that reported; larger ones are less noisy."""
        weights = reported * np.sqrt(population)
        total = np.nansum(values * weights, axis=0)
        return (total / np.maximum(weights.sum(axis=0), 1e-9))[origins]

    columns = {
        "level": level[rows, origins],
        "horizon": np.sqrt(horizons),
        "log_population": np.log(panel.populations[rows]),
        "below_peak": (np.fmax.accumulate(level, axis=1) - level)[rows, origins],
        "pooled_level": pooled(level),
    }
    for weeks in WEEKS_BACK:
        change = level - _earlier(level, weeks * panel.week)
        columns[f"change_{weeks}"] = change[rows, origins]
        if weeks <= 4:
            columns[f"pooled_change_{weeks}"] = pooled(change)
    bend = np.abs(level - 2 * _earlier(level, panel.week) + _earlier(level, 2 * panel.week))
    columns["roughness"] = _recent_mean(bend, 8 * panel.week)[rows, origins]

    if panel.step_days == 1:
        latest = to_scale(_recent_mean(panel.counts, 3), population)
        columns["latest_days"] = (latest - level)[rows, origins]
        unusual = np.nan_to_num(to_scale(panel.counts, population) - level)
        usual_for_weekday = sum(_earlier(unusual, 7 * weeks) for weeks in range(3)) / 3
        same_weekday = np.maximum(origins - (-horizons) % 7, 0)
        columns["weekday"] = np.asarray(usual_for_weekday)[rows, same_weekday]
    if panel.is_dated:
        columns |= _calendar(panel.days[origins], horizons * panel.step_days)
    for name, values in panel.covariates.items():
        known = _recent_mean(values, 1)
        columns[f"covariate {name}"] = known[rows, origins]
        change = known - _earlier(known, panel.week)
        columns[f"change of covariate {name}"] = change[rows, origins]
    return pd.DataFrame(columns)


def _calendar(origin_days: Positions, days_ahead: Positions) -> dict[str, Array]:
    def nearness_to_holidays(days: Positions) -> Array:
        distance = (days - HOLIDAY_CENTRE + YEAR / 2) % YEAR - YEAR / 2
        return np.exp(-((distance / HOLIDAY_DAYS) ** 2))

    angle = 2 * np.pi * origin_days / YEAR
    values = (
        np.sin(angle),
        np.cos(angle),
        nearness_to_holidays(origin_days + days_ahead),
        nearness_to_holidays(origin_days),
        nearness_to_holidays(origin_days - 2 * HOLIDAY_DAYS),
    )
    return dict(zip(SEASONAL, values, strict=True))


def _recent_mean(values: Array, points: int) -> Array:
    """The mean of what is known among the last `points`, or else the last such mean."""
    return pd.DataFrame(values.T).rolling(points, min_periods=1).mean().ffill().to_numpy().T


def _earlier(values: Array, points: int) -> Array:
    """Each value `points` ago, or the series' first where it had not yet begun."""
    first = np.argmax(~np.isnan(values), axis=1)[:, None]
    positions = np.maximum(np.arange(values.shape[1]) - points, first)
    return np.take_along_axis(values, positions, axis=1)
