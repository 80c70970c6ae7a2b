"""The chart of one series' past forecasts, picked out of a forecast table."""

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
    rows = forecasts[forecasts["model"] == model]
    if rows.empty:
        raise InputError(f"The table has no forecast by {model} for {curve.location}.")
    origins, step = _spaced_origins(rows), curve.step_days
    fans, others = _fans(rows, origins), _fans(forecasts[forecasts["model"] == beside], origins)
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
    for number, fan in enumerate(others):
        line = parts.median_line(*fan, step, style.VERMILION, "--")
        chart.add(line, label=model_label(str(beside)) * (not number))
    return chart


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
