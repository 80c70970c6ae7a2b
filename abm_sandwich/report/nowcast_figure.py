"""Counts as reported so far, beside what they are expected to become."""

import numpy as np
from matplotlib.figure import Figure

from abm_sandwich.data.keys import key_columns, series_name
from abm_sandwich.data.vintages import last_day_number, on_days
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.nowcast import Nowcast
from abm_sandwich.report import count_parts as parts
from abm_sandwich.report import style
from abm_sandwich.report.chart import Bars, Chart
from abm_sandwich.report.on_axes import draw, literal

MOST_PANELS = 6


def nowcast_chart(nowcast: Nowcast, row: int) -> Chart:
    """Chart one series' reports so far as bars, and its eventual counts with a 90% band."""
    curve, steps, step = nowcast.curves[row], nowcast.draws.shape[2], nowcast.curves[row].step_days
    shown = min(max(round(1.5 * steps), 12), max(map(len, nowcast.curves)))
    days = last_day_number(nowcast.curves) - step * np.arange(max(shown, steps))[::-1]
    counts = np.nan_to_num(on_days([curve], days)[0])
    expected = np.quantile(nowcast.draws[:, row], [0.05, 0.5, 0.95], axis=0).T
    top = np.nanmax(np.r_[counts, expected[:, 2]])
    chart = Chart(parts.time_axis(curve, days[0], days[-1]), parts.count_axis(curve, top))
    bars = Bars(days - 0.4 * step, days + 0.4 * step, counts, style.GREY)
    chart.add(bars, label="Reported so far")
    marks = parts.band_marks(days[-steps:], expected, step, style.VERMILION)
    chart.add(*marks, label="Expected, with 90% interval")
    return chart


def save_nowcast(nowcast: Nowcast, path: PathLike) -> None:
    """Draw the series with the highest recent counts."""
    rows = np.argsort(-np.nansum(nowcast.reported, axis=1), kind="stable")[:MOST_PANELS]
    columns, keys = min(len(rows), 2), key_columns(nowcast.curves)
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(6.4 * columns, 3.6 * lines), layout="constrained")
    for position, row in enumerate(rows, 1):
        ax = draw(nowcast_chart(nowcast, row), figure.add_subplot(lines, columns, position))
        ax.set_title(literal(series_name(nowcast.curves[row], keys)), loc="left", pad=22)
    figure.savefig(path, dpi=110)
