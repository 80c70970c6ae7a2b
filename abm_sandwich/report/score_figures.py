"""Figures of the tables that `score` gives."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from abm_sandwich.errors import InputError
from abm_sandwich.report import style
from abm_sandwich.report.wording import model_label

_LINES = {
    "sandwich": (style.BLUE, "o-"),
    "abm": (style.VERMILION, "s--"),
    "baseline": (style.GREY, ".:"),
}
_OTHER_LINES = (
    (style.GREEN, "^-."),
    (style.PURPLE, "v--"),
    (style.ORANGE, "D:"),
    (style.INK, "x-"),
)


def plot_scores(scores: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each model's WIS relative to the baseline's with its 95% interval, best first."""
    if scores["model"].duplicated().any():
        raise InputError("plot_scores takes one row a model. Score without by=.")
    ax, scores = style.styled(ax), scores.sort_values("relative_wis")
    rows = np.arange(len(scores))
    colours = [_LINES.get(model, (style.INK,))[0] for model in scores["model"]]
    ax.axvline(1, color=style.GREY, linewidth=0.8, linestyle="--")
    ax.hlines(rows, scores["relative_wis_lower"], scores["relative_wis_upper"], colors=colours)
    ax.scatter(scores["relative_wis"], rows, color=colours, zorder=3)
    ax.set_yticks(rows, [style.literal(model_label(model)) for model in scores["model"]])
    ax.set(xlim=(0, 1.05 * ax.get_xlim()[1]), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("Error relative to the baseline (WIS)")
    ax.grid(axis="y", color=style.PALE)
    return ax


def plot_scores_by_horizon(
    scores: pd.DataFrame, ax: Axes | None = None, *, unit: str = "step"
) -> Axes:
    """Draw each model's mean WIS against the horizon, whose `unit` is "day" or "week"."""
    if "horizon" not in scores or scores.duplicated(["model", "horizon"]).any():
        raise InputError('plot_scores_by_horizon takes scores from by="horizon".')
    ax, others, entries = style.styled(ax), cycle(_OTHER_LINES), []
    for model, rows in scores.groupby("model", observed=True, sort=False):
        colour, pattern = _LINES.get(model) or next(others)
        (line,) = ax.plot(rows["horizon"], rows["wis"], pattern, color=colour, ms=4)
        entries.append((line, model_label(model)))
    ax.set(xlabel=f"{unit.capitalize()}s ahead", ylabel="Mean error in cases (WIS)", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    ax.grid(axis="y", color=style.PALE)
    style.legend(ax, entries)
    return ax
