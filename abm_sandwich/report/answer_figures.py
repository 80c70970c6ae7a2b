"""The figures that answer a planner's questions: the outlook, Rt by date, and occupied beds."""

import numpy as np
from matplotlib.axes import Axes

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.beds import past_beds
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.forecasting.rt import RtSeries, rt_series
from abm_sandwich.forecasting.seasons import YEAR_DAYS
from abm_sandwich.forecasting.trajectories import sample_quantiles
from abm_sandwich.model.scenarios import UNCHANGED
from abm_sandwich.report import drawing, style
from abm_sandwich.report.drawing import FAN, Array, Entry
from abm_sandwich.report.wording import scenario_label


def plot_outlook(
    forecast: Forecast,
    ax: Axes | None = None,
    *,
    posterior: Posterior | None = None,
    held_out: Epicurve | None = None,
    threshold: float | None = None,
    unit: str | None = None,
) -> Axes:
    """Draw the report's opening picture: the forecast, with earlier seasons behind it.

    While cases grow, it also shows what unchanged contacts would give.

    Args:
        forecast: One location's forecast.
        ax: The axes to draw on, which are returned. By default, those of a new figure.
        posterior: With it, unused counts are marked, and a forecast that is not trusted is grey.
        held_out: The same series as it went on.
        threshold: A level to mark.
        unit: What the counts are called, such as "admissions".
    """
    ax, curve, dates = style.styled(ax), forecast.curve, forecast.dates
    fans = drawing.scenario_fans(forecast)
    seasons, followed = (
        drawing.earlier_seasons(forecast),
        drawing.held_out_counts(forecast, held_out),
    )
    least = np.nanmax(np.concatenate([[0], followed, *(counts for _, counts in seasons.values())]))
    top, entries = drawing.draw_past(ax, forecast, posterior, [fans["baseline"]], least)
    colour, step = drawing.colour_of(posterior), curve.step_days
    fan = drawing.draw_fan(ax, dates, fans["baseline"], step, colour)
    entries.append((fan, drawing.marked_label("Forecast", posterior)))
    if UNCHANGED in fans:
        line = drawing.draw_median(ax, dates, fans[UNCHANGED], step, *style.UNCHANGED_LINE)
        entries.append((line, scenario_label(UNCHANGED)))
        top = drawing.raised_height(top, fans[UNCHANGED][:, 2].max())
    for (label, season), dashes in zip(seasons.items(), style.SEASON_DASHES, strict=False):
        (line,) = ax.plot(*season, color=style.GREY, linestyle=dashes, linewidth=1, zorder=1)
        entries.append((line, label))
    entries += drawing.draw_held_out(ax, dates, followed, top)
    top = _draw_threshold(ax, threshold, top, entries)
    style.count_axes(ax, curve, top, drawing.series_of(posterior), unit)
    style.legend(ax, entries)
    return ax


def plot_beds(
    forecast: Forecast, stay_days: float, ax: Axes | None = None, *, threshold: float | None = None
) -> Axes:
    """Draw the beds that past and forecast admissions occupy, at this mean stay in days."""
    ax, curve, shown = style.styled(ax), forecast.curve, drawing.shown_points(forecast)
    fan, past = (
        sample_quantiles(forecast.beds(stay_days), FAN),
        past_beds(curve, stay_days)[-shown:],
    )
    (line,) = ax.plot(curve.dates[-shown:], past, color=style.INK, linewidth=1.5)
    bands = drawing.draw_fan(ax, forecast.dates, fan, curve.step_days, style.BLUE)
    entries: list[Entry] = [(line, "From past admissions"), (bands, "Forecast")]
    top = _draw_threshold(ax, threshold, drawing.height_for(past.max(), [fan]), entries)
    style.count_axes(ax, curve, top, "prevalence", "occupied beds")
    style.legend(ax, entries)
    return ax


def plot_rt(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw the last year's Rt by date with its 90% band. It needs a surveillance model."""
    if not posterior.has_present:
        raise InputError(f"The model {posterior.model.name} has no Rt. A surveillance model has.")
    return draw_rt(rt_series([posterior])[0], ax)


def draw_rt(series: RtSeries, ax: Axes | None = None) -> Axes:
    """Draw an Rt series that has already been estimated."""
    ax, (days, (lower, median, upper), top) = style.styled(ax), recent_rt(series)
    band = ax.fill_between(days, lower, upper, **drawing.shade(style.BLUE, 0.2))
    (line,) = ax.plot(days, median, color=style.BLUE, linewidth=1.8)
    level = ax.axhline(1, color=style.INK, linewidth=0.8)
    style.day_axis(ax, series.curve)
    ax.set(ylim=(0, top), ylabel="Rt")
    ax.grid(axis="y", color=style.PALE)
    style.legend(ax, [((band, line), "Rt, with 90% band"), (level, "Cases grow above 1")])
    return ax


def recent_rt(series: RtSeries) -> tuple[Array, Array, float]:
    """Return the last year's days, their Rt (3, days), and the height for its axis."""
    shown = series.days > series.days[-1] - YEAR_DAYS
    rt = series.rt[shown].T
    top = 1.06 * max(min(rt[2].max(), 1.5 * rt[1].max()), rt[2, -1], 1.5)
    return series.days[shown].astype(float), rt, float(top)


def _draw_threshold(ax: Axes, level: float | None, top: float, entries: list[Entry]) -> float:
    """Draw a level unless it is far above the rest, and return the height that shows it."""
    if level is None or drawing.raised_height(top, level) < level:
        return top
    line = ax.axhline(level, color=style.INK, linestyle=":", linewidth=1.2)
    entries.append((line, f"Threshold, {level:,.10g}"))
    return max(top, level)
