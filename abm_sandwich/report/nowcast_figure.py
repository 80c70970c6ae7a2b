"""Counts as reported so far, beside what they are expected to become."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_sandwich.data.vintages import counts_on, last_day_number
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.nowcast import Nowcast
from abm_sandwich.report import style

MOST_PANELS = 6


def plot_nowcast(nowcast: Nowcast, row: int = 0, ax: Axes | None = None) -> Axes:
    """Draw one location's reports so far as bars, and its eventual counts with a 90% band."""
    ax, curve, steps = style.styled(ax), nowcast.curves[row], nowcast.draws.shape[2]
    shown = min(max(round(1.5 * steps), 12), max(map(len, nowcast.curves)))
    days = last_day_number(nowcast.curves) - curve.step_days * np.arange(max(shown, steps))[::-1]
    counts = counts_on([curve], [curve.location], days)[0]
    low, median, high = np.quantile(nowcast.draws[:, row], [0.05, 0.5, 0.95], axis=0)
    bars = ax.bar(days, np.nan_to_num(counts), 0.8 * curve.step_days, color=style.GREY, alpha=0.6)
    band = ax.fill_between(days[-steps:], low, high, color=style.ORANGE, alpha=0.35, linewidth=0)
    [line] = ax.plot(days[-steps:], median, color=style.VERMILION)
    style.count_axes(ax, curve, np.fmax.reduce([0, *counts, *high]))
    style.legend(ax, [(bars[0], "Reported so far"), ((band, line), "Expected, with 90% interval")])
    return ax


def save_nowcast(nowcast: Nowcast, path: PathLike) -> None:
    """Draw the locations with the highest recent counts."""
    rows = np.argsort(-np.nansum(nowcast.reported, axis=1), kind="stable")[:MOST_PANELS]
    columns = min(len(rows), 2)
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(6.4 * columns, 3.6 * lines), layout="constrained")
    for position, row in enumerate(rows, 1):
        ax = plot_nowcast(nowcast, row, figure.add_subplot(lines, columns, position))
        ax.set_title(style.literal(nowcast.curves[row].location), loc="left", pad=22)
    figure.savefig(path, dpi=110)
