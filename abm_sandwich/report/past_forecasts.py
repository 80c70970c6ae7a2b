"""The chart of one series' past forecasts, picked out of a forecast table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.model.days import day_number
from abm_sandwich.report import count_parts as parts
from abm_sandwich.report import style
from abm_sandwich.report.chart import Chart
from abm_sandwich.report.count_parts import FAN, RECENT_POINTS, Array, Days
from abm_sandwich.report.wording import model_label

# One forecast's day numbers (steps,), and its quantiles (steps, `FAN`).
Fan = tuple[Days, Array]

MAX_FANS = 12


def past_forecasts_chart(
    forecasts: pd.DataFrame,
    curve: Epicurve,
    model: str,
    beside: str | None = None,
    unit: str | None = None,
) -> Chart:
    """Chart the forecasts of `model` that do not overlap, and the medians of the one `beside` it.

    The table holds this curve's forecasts alone.
    """
    rows, others = (_Rows.of(forecasts, name) for name in (model, beside))
    if not len(rows.origins):
        raise InputError(f"The table has no forecast by {model} for {curve.location}.")
    origins, step = rows.spaced_origins(), curve.step_days
    fans = rows.fans(origins)
    last_day = fans[-1][0][-1]
    first, last = ((day - day_number(curve.start)) // step for day in (origins[0], last_day))
    shown = curve.until(curve.day_at(max(last, 0)))
    first = int(np.clip(first - RECENT_POINTS[step] // 2, 0, len(shown) - 1))
    top = parts.height_for(np.nanmax(np.r_[0, shown.counts[first:]]), [fan for _, fan in fans])
    chart = Chart(
        parts.time_axis(curve, min(day_number(curve.day_at(first)), fans[0][0][0]), last_day),
        parts.count_axis(curve, top, unit=unit),
    )
    parts.add_counts(chart, shown, first, shown.counts)
    for number, fan in enumerate(fans):
        chart.add(*parts.fan_marks(*fan, step, style.BLUE), label=model_label(model) * (not number))
    for number, fan in enumerate(others.fans(origins)):
        line = parts.median_line(*fan, step, style.VERMILION, "--")
        chart.add(line, label=model_label(str(beside)) * (not number))
    return chart


class _Rows(NamedTuple):
    """One model's rows of a forecast table, in the order of their quantile `levels`."""

    origins: Days
    days: Days
    levels: Array
    values: Array

    @classmethod
    def of(cls, table: pd.DataFrame, model: str | None) -> "_Rows":
        levels = np.nan_to_num(table["quantile"].to_numpy(float), nan=0.5)
        own = np.flatnonzero(table["model"] == model)
        own = own[levels[own].argsort()]
        origins, days = (day_numbers(table[column])[own] for column in ("origin", "date"))
        return cls(origins, days, levels[own], table["value"].to_numpy(float)[own])

    def spaced_origins(self) -> list[int]:
        """Choose the day numbers of origins whose forecasts do not overlap, from the latest."""
        gap = max((self.days - self.origins).max(), np.ptp(self.origins) / (MAX_FANS - 1))
        chosen: list[int] = []
        for origin in np.unique(self.origins)[::-1]:
            if not chosen or chosen[-1] - origin >= gap:
                chosen.append(int(origin))
        return chosen[::-1]

    def fans(self, origins: list[int]) -> list[Fan]:
        """Interpolate the fan of each origin that has rows. A level beyond those given is NaN."""
        fans = []
        for origin in np.intersect1d(origins, self.origins):
            own = np.flatnonzero(self.origins == origin)
            days = np.unique(self.days[own])
            by_day = (own[self.days[own] == day] for day in days)
            fan = [
                np.interp(FAN, self.levels[at], self.values[at], np.nan, np.nan) for at in by_day
            ]
            fans.append((days, np.array(fan)))
        return fans
