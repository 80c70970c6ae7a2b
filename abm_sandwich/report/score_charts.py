"""Charts of the tables that `score` gives."""

from itertools import cycle

import numpy as np
import pandas as pd

from abm_sandwich.errors import InputError
from abm_sandwich.report import style
from abm_sandwich.report.axis import Axis, NamedAxis
from abm_sandwich.report.chart import Chart, Dots, Line, Rule
from abm_sandwich.report.count_parts import value_axis
from abm_sandwich.report.wording import model_label

_LINES = {
    "sandwich": (style.BLUE, "-"),
    "abm": (style.VERMILION, "--"),
    "baseline": (style.GREY, ":"),
}
_OTHER_LINES = ((style.GREEN, "-."), (style.PURPLE, "--"), (style.ORANGE, ":"), (style.INK, "-"))


def scores_chart(scores: pd.DataFrame) -> Chart:
    """Chart each model's WIS relative to the reference's with its 95% interval, best first."""
    if scores["model"].duplicated().any():
        raise InputError("plot_scores takes one row a model. Score one stream, without by=.")
    scores = scores.sort_values("relative_wis")
    ratios = scores[["relative_wis", "relative_wis_lower", "relative_wis_upper"]].to_numpy(float)
    most = np.max(ratios, where=np.isfinite(ratios), initial=1)
    chart = Chart(
        Axis(0, 1.1 * most, "Error relative to the reference (WIS)"),
        NamedAxis(len(scores) - 0.5, -0.5, names=[model_label(m) for m in scores["model"]]),
    )
    chart.add(Rule("x", 1, style.GREY, "--"))
    for row, (model, (ratio, *ends)) in enumerate(zip(scores["model"], ratios, strict=True)):
        colour, rows = _LINES.get(model, (style.INK,))[0], np.full(2, row)
        chart.add(Line(ends, rows, colour), Dots([ratio], [row], colour, size=6))
    return chart


def horizon_chart(scores: pd.DataFrame, unit: str = "step") -> Chart:
    """Chart each model's mean WIS against the horizon, whose `unit` is "day" or "week"."""
    if "horizon" not in scores or scores.duplicated(["model", "horizon"]).any():
        raise InputError('plot_scores_by_horizon takes one stream\'s scores from by="horizon".')
    first, last, others = scores["horizon"].min(), scores["horizon"].max(), cycle(_OTHER_LINES)
    chart = Chart(
        Axis(first - 0.3, last + 0.3, f"{unit.capitalize()}s ahead", is_whole=True, most=8),
        value_axis(scores["wis"].max(), "Mean error (WIS)"),
    )
    for model, rows in scores.groupby("model", observed=True, sort=False):
        colour, dashes = _LINES.get(model) or next(others)
        points = rows["horizon"].to_numpy(), rows["wis"].to_numpy()
        chart.add(Line(*points, colour, dashes), Dots(*points, colour), label=model_label(model))
    return chart
