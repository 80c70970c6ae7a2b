"""A `Chart` on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.ticker import FuncFormatter, Locator, NullLocator

from abm_sandwich.report.axis import Axis
from abm_sandwich.report.chart import Band, Bars, Chart, Dots, Line, Mark, Rule, Span, printable
from abm_sandwich.report.style import GREY, PALE

_MARKERS = {"dot": "o", "ring": "o", "cross": "x", "peak": "^"}
# A legend with more letters than this takes two columns, and a shorter one three.
_LEGEND_LETTERS = 50


def draw(chart: Chart, ax: Axes | None) -> Axes:
    """Draw a chart on these axes or, without any, on those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    artists = {mark: _artist(ax, mark) for mark in chart.marks}
    ax.set(
        xscale="log" if chart.x.is_log else "linear",
        yscale="log" if chart.y.is_log else "linear",
        xlim=(chart.x.low, chart.x.high),
        ylim=(chart.y.low, chart.y.high),
    )
    _label(ax.xaxis, chart.x)
    _label(ax.yaxis, chart.y)
    ax.set_title(literal(chart.title), fontsize="small")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    ax.grid(axis="y", color=PALE)
    if chart.keys:
        labels = [literal(label) for label, _ in chart.keys]
        # Above the axes it hides no data, unless a title is there.
        place: dict[str, Any] = (
            {} if chart.title else {"loc": "lower left", "bbox_to_anchor": (0, 1.01)}
        )
        ax.legend(
            [tuple(artists[mark] for mark in marks) for _, marks in chart.keys],
            labels,
            ncols=3 if sum(map(len, labels)) <= _LEGEND_LETTERS else 2,
            frameon=False,
            fontsize="small",
            borderpad=0,
            borderaxespad=0.2,
            columnspacing=1.2,
            handletextpad=0.5,
            **place,
        )
    return ax


def literal(text: str) -> str:
    """Escape a user's text, so that matplotlib does not read it as a formula."""
    return printable(text).replace("$", r"\$")


def _artist(ax: Axes, mark: Mark) -> Artist:
    colour = mark.colour
    match mark:
        case Line():
            return ax.plot(mark.x, mark.y, color=colour, ls=mark.dashes, lw=mark.width)[0]
        case Dots():
            look: dict[str, Any] = {"mew": 0} if mark.shape == "dot" else {"mfc": "white"}
            look |= {"color": colour, "ms": mark.size, "alpha": mark.opacity, "zorder": 3}
            return ax.plot(mark.x, mark.y, _MARKERS[mark.shape], **look)[0]
        case Band():
            edges = mark.low, mark.high
            return ax.fill_between(mark.x, *edges, color=colour, alpha=mark.opacity, lw=0)
        case Bars():
            shape = mark.left, mark.heights, np.subtract(mark.right, mark.left)
            return ax.bar(*shape, align="edge", color=colour, alpha=mark.opacity, lw=0)[0]
        case Span():
            return ax.axvspan(mark.start, mark.end, color=colour, alpha=mark.opacity, lw=0)
        case Rule():
            across = ax.axvline if mark.axis == "x" else ax.axhline
            return across(mark.at, color=colour, ls=mark.dashes, lw=mark.width)


def _label(drawn: MatplotlibAxis, axis: Axis) -> None:
    drawn.set_label_text(literal(axis.label))
    drawn.set_major_locator(_Ticks(axis))
    drawn.set_minor_locator(NullLocator())
    drawn.set_major_formatter(FuncFormatter(lambda value, _: literal(axis.spell(value))))


class _Ticks(Locator):
    """An `Axis`' ticks, which follow when the user zooms or sets other limits."""

    def __init__(self, axis: Axis) -> None:
        self._ticks = axis.ticks

    def __call__(self) -> list[float]:
        return self._ticks(*sorted(self.axis.get_view_interval())) if self.axis else []
