"""What all figures share. The colours are Okabe and Ito's, for colour-blind readers."""

import datetime as dt
from collections.abc import Iterable

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator

from abm_sandwich.surveillance.epicurve import Epicurve

BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7"
INK, GREY, PALE = "#1F2933", "#7B8794", "#E4E7EB"


def styled(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def literal(text: str) -> str:
    """Users' text, kept from being read as a formula, and free of what SVG cannot hold."""
    return "".join(sign if sign.isprintable() else " " for sign in text).replace("$", r"\$")


def legend(ax: Axes, entries: Iterable[tuple[Artist | tuple[Artist, ...], str]]) -> None:
    """A legend above the axes, where it hides no data."""
    handles, labels = zip(*entries, strict=True)
    ax.legend(
        handles,
        [literal(label) for label in labels],
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=3,
        frameon=False,
        fontsize="small",
        borderpad=0,
        borderaxespad=0.2,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def count_axes(ax: Axes, curve: Epicurve, top: float, series: str = "incidence") -> None:
    """Dates or day numbers along, and whole counts of `series` from 0 to `top` up."""
    if curve.is_dated:
        dates = AutoDateLocator(dt.UTC, minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(dates)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(dates, dt.UTC, formats=_DATE_FORMATS))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
        ax.set_xlabel("Day")
    top = 1.06 * max(top, 4)
    ax.set_ylim(-0.02 * top, top)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda count, _: _short(count)))
    ax.grid(axis="y", color=PALE)
    ax.margins(x=0.02)
    labels = {"incidence": f"Cases per {curve.unit}", "prevalence": "People ill"}
    ax.set_ylabel(literal(labels.get(series, f"{series.capitalize()} per {curve.unit}")))


_DATE_FORMATS = ["%Y", "%b", "%d %b", "", "", ""]


def _short(count: float) -> str:
    return f"{count / 1e6:g}M" if count >= 1e6 else f"{count:,.0f}"
