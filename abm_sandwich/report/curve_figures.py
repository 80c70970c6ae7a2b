"""Figures of counts over time: the fit, forecasts and scenarios.

Matplotlib counts dates in days since 1970, so a day number is a place on either kind of axis.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.model.scenarios import UNCHANGED
from abm_sandwich.report import style
from abm_sandwich.report.drawing import (
    FAN_COLUMNS,
    colour_of,
    draw_counts,
    draw_fan,
    draw_held_out,
    draw_median,
    draw_outline,
    draw_past,
    fit_with_height,
    held_out_counts,
    marked_label,
    scenario_fans,
    series_of,
    shade,
)
from abm_sandwich.report.past_forecasts import PastForecasts
from abm_sandwich.report.wording import model_label, scenario_label


def plot_fit(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw the counts that were calibrated on, with the fit's median and 90% band."""
    ax, curve = style.styled(ax), posterior.curve
    first, (fit, top) = posterior.window_start, fit_with_height(posterior)
    entries = draw_counts(ax, curve, first, top, posterior)
    if len(fit):
        # Where nothing was fitted, the band has a gap; a point between two gaps gets a bar.
        fit = fit.set_index("date").reindex(curve.dates[first:])
        colour = colour_of(posterior)
        band = ax.fill_between(fit.index, fit["lower"], fit["upper"], **shade(colour, 0.2))
        (line,) = ax.plot(fit.index, fit["median"], color=colour, linewidth=1.4)
        alone = fit[fit["median"].shift(1).isna() & fit["median"].shift(-1).isna()].dropna()
        ax.vlines(alone.index, alone["lower"], alone["upper"], colour, alpha=0.2, linewidth=4)
        entries.append(((band, line), "Fit, with 90% band"))
    style.count_axes(ax, curve, top, series_of(posterior))
    style.legend(ax, entries)
    return ax


def plot_forecast(
    forecast: Forecast,
    ax: Axes | None = None,
    *,
    posterior: Posterior | None = None,
    held_out: Epicurve | None = None,
) -> Axes:
    """Draw recent counts, the forecast with its 50% and 90% bands, and the ABM's own.

    Args:
        forecast: One location's forecast.
        ax: The axes to draw on, which are returned. By default, those of a new figure.
        posterior: With it, unused counts are marked, and a forecast that is not trusted is grey.
        held_out: The same series as it went on.
    """
    ax, dates = style.styled(ax), forecast.dates
    best, abm = (forecast.quantiles[name][:, FAN_COLUMNS] for name in (forecast.best, "abm"))
    later = held_out_counts(forecast, held_out)
    top, entries = draw_past(ax, forecast, posterior, [best, abm], np.nan_to_num(later).max())

    is_corrected = not np.array_equal(best, abm)
    label = marked_label(model_label(forecast.best if is_corrected else "abm"), posterior)
    step = forecast.curve.step_days
    entries.append((draw_fan(ax, dates, best, step, colour_of(posterior)), label))
    if is_corrected:
        entries.append((draw_outline(ax, dates, abm, step, style.VERMILION), "ABM alone"))
    entries += draw_held_out(ax, dates, later, top)
    style.count_axes(ax, forecast.curve, top, series_of(posterior))
    style.legend(ax, entries)
    return ax


def plot_scenario(
    forecast: Forecast,
    ax: Axes | None = None,
    *,
    posterior: Posterior | None = None,
    unit: str | None = None,
) -> Axes:
    """Draw the forecast's scenarios beside the forecast without them.

    A lone scenario has its bands, and its days are shaded. Of several, the medians are drawn. The
    arguments are as for `plot_outlook`. A forecast without a scenario raises `InputError`.
    """
    if not forecast.planned:
        raise InputError("This forecast has no scenario. Pass interventions= to get one.")
    ax, curve, dates = style.styled(ax), forecast.curve, forecast.dates
    fans = scenario_fans(forecast)
    baseline, changed = fans["baseline"], [fans[name] for name in forecast.planned]
    top, entries = draw_past(ax, forecast, posterior, [baseline, *changed])
    step, is_alone = curve.step_days, len(changed) == 1
    draw_baseline = draw_outline if is_alone else draw_fan
    entries.append((draw_baseline(ax, dates, baseline, step, style.BLUE), "No intervention"))
    for name, fan, line_style in zip(forecast.planned, changed, style.SCENARIO_LINES, strict=False):
        if is_alone:
            entries.append((draw_fan(ax, dates, fan, step, line_style[0]), scenario_label(name)))
            _shade_days(ax, forecast, name)
        else:
            entries.append((draw_median(ax, dates, fan, step, *line_style), scenario_label(name)))
    if UNCHANGED in fans:
        line = draw_median(ax, dates, fans[UNCHANGED], step, *style.UNCHANGED_LINE)
        entries.append((line, scenario_label(UNCHANGED)))
    style.count_axes(ax, curve, top, series_of(posterior), unit)
    style.legend(ax, entries)
    return ax


def _shade_days(ax: Axes, forecast: Forecast, scenario: str) -> None:
    last = day_numbers(forecast.dates)[-1]
    for start, end in (action.span for action in forecast.scenarios[scenario].interventions):
        ax.axvspan(start - 0.5, min(end, last) + 0.5, zorder=0, **shade(style.ORANGE, 0.12))


def plot_past_forecasts(
    forecasts: pd.DataFrame,
    curve: Epicurve,
    ax: Axes | None = None,
    *,
    model: str = "sandwich",
    beside: str | None = None,
) -> Axes:
    """Draw one location's past forecasts over its counts, leaving out those that overlap.

    `model` is drawn as fans, and the model `beside` it as medians.
    """
    past = PastForecasts.of(forecasts, curve, model, beside)
    ax, step = style.styled(ax), curve.step_days
    entries = draw_counts(ax, past.curve, past.first, past.top)
    fans = [draw_fan(ax, days, fan, step, style.BLUE) for days, fan in past.fans]
    entries.append((fans[0], model_label(model)))
    lines = [draw_median(ax, days, fan, step, style.VERMILION, "--") for days, fan in past.others]
    entries += [(line, model_label(str(beside))) for line in lines[:1]]
    style.count_axes(ax, curve, past.top)
    style.legend(ax, entries)
    return ax
