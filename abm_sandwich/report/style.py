"""What all figures share. The colours are Okabe and Ito's, for colour-blind readers."""

import datetime as dt
from collections.abc import Iterable

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, num2date
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.days import day_number
from abm_sandwich.report.wording import capital

BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7"
INK, GREY, PALE = "#1F2933", "#7B8794", "#E4E7EB"
# Colours and dashes. No two scenarios have both alike.
SCENARIO_LINES = [(c, d) for d in ("-", "-.", ":") for c in (GREEN, ORANGE, PURPLE, INK)]
SEASON_DASHES = ("-", "--", ":")
UNCHANGED_LINE = VERMILION, "--"
MAX_LABEL = 32
LEGEND_LETTERS = 50
MAX_TICKS = 6
TICK_DAYS = (1, 2, 3, 7, 14, 28, 42)


def styled(ax: Axes | None) -> Axes:
    """Give the axes the report's style. Without any, make those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def literal(text: str) -> str:
    """Escape a user's text, so that matplotlib does not read it as a formula."""
    return printable(text).replace("$", r"\$")


def printable(text: str) -> str:
    """Replace the characters that SVG cannot hold with spaces."""
    return "".join(sign if sign.isprintable() else " " for sign in text)


def clipped(label: str) -> str:
    """Shorten a label so that it fits a legend."""
    return label if len(label) <= MAX_LABEL else f"{label[: MAX_LABEL - 1]}…"


def legend(ax: Axes, entries: Iterable[tuple[Artist | tuple[Artist, ...], str]]) -> None:
    """Put a legend above the axes, where it hides no data."""
    handles, labels = zip(*entries, strict=True)
    ax.legend(
        handles,
        [literal(clipped(label)) for label in labels],
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=3 if sum(map(len, labels)) <= LEGEND_LETTERS else 2,
        frameon=False,
        fontsize="small",
        borderpad=0,
        borderaxespad=0.2,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def day_axis(ax: Axes, curve: Epicurve) -> None:
    """Label the days of what has been drawn."""
    start, end = ax.dataLim.intervalx
    margin = max(0.02 * (end - start), curve.step_days / 2)
    ax.set_xlim(start - margin, end + margin)
    if curve.is_dated:
        _date_ticks(ax, curve)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        ax.set_xlabel("Day")


def count_label(curve: Epicurve, series: str = "incidence", unit: str | None = None) -> str:
    """Name the vertical axis, as in "Cases per day"."""
    if curve.measure != "count":
        return curve.measure.capitalize()
    nouns = {"incidence": "cases", "prevalence": "people ill"}
    noun = capital(unit or nouns.get(series, series))
    return noun if series == "prevalence" else f"{noun} per {curve.unit}"


def axis_top(curve: Epicurve, top: float) -> float:
    """Leave a margin above `top`. An axis of counts reaches at least 4, so that ticks are whole."""
    return 1.06 * (max(top, 4) if curve.measure == "count" else top or 1)


def count_axes(
    ax: Axes, curve: Epicurve, top: float, series: str = "incidence", unit: str | None = None
) -> None:
    """Label what has been drawn: days along, and counts of `series`, called `unit`, up to `top`."""
    day_axis(ax, curve)
    top = axis_top(curve, top)
    ax.set(ylim=(-0.02 * top, top), ylabel=literal(count_label(curve, series, unit)))
    ax.grid(axis="y", color=PALE)
    if curve.measure == "count":
        ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 2.5, 5, 10]))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda count, _: short_count(count, top)))


def _date_ticks(ax: Axes, curve: Epicurve) -> None:
    """Put ticks on days that have a count or, over a long span, on months."""
    start, end = ax.dataLim.intervalx
    strides = [
        days for days in TICK_DAYS if days >= max((end - start) / MAX_TICKS, curve.step_days)
    ]
    if strides:
        ax.xaxis.set_major_locator(MultipleLocator(strides[0], day_number(curve.end)))
        years = dict.fromkeys(str(num2date(day, dt.UTC).year) for day in (start, end))
        ax.set_xlabel("–".join(years))
    else:
        ax.xaxis.set_major_locator(AutoDateLocator(dt.UTC, minticks=3, maxticks=MAX_TICKS))
    ax.xaxis.set_major_formatter(DateFormatter("%d %b" if strides else "%b %Y", dt.UTC))


def short_count(count: float, top: float) -> str:
    """Format a tick's count, with k or M on an axis that reaches 10,000."""
    if top < 10_000 or not count:
        return f"{count:,.0f}"
    return f"{count / 1e6:g}M" if top >= 1e6 else f"{count / 1e3:g}k"
