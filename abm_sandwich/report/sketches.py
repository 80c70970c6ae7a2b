"""The figures of a page with many places, drawn on a `Canvas` and returned as data URIs."""

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.rt import RtSeries
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.model.scenarios import BASELINE, UNCHANGED
from abm_sandwich.report import drawing, style
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.answer_figures import recent_rt
from abm_sandwich.report.canvas import Canvas
from abm_sandwich.report.drawing import Array
from abm_sandwich.report.past_forecasts import PastForecasts
from abm_sandwich.report.wording import model_label, scenario_label

LineStyles = dict[str, tuple[str, str]]


def outlook(answer: Answer, held_out: Epicurve | None) -> str:
    """Sketch what `plot_outlook` draws."""
    forecast = answer.forecast
    seasons, followed = (
        drawing.earlier_seasons(forecast),
        drawing.held_out_counts(forecast, held_out),
    )
    behind = [(day_numbers(forecast.dates), followed), *seasons.values()]
    canvas = _forecast(answer, {UNCHANGED: style.UNCHANGED_LINE}, behind)
    for (label, season), dashes in zip(seasons.items(), style.SEASON_DASHES, strict=False):
        canvas.line(*season, style.GREY, dashes, label, width=0.9)
    if not np.isnan(followed).all():
        canvas.dots(*behind[0], style.PURPLE, "What followed")
    if answer.threshold is not None and not answer.questions.stay_days:
        canvas.level(answer.threshold, ":", f"Threshold, {answer.threshold:,.10g}")
    return canvas.data_uri()


def scenarios(answer: Answer) -> str:
    """Sketch what `plot_scenario` draws."""
    lines = dict(zip(answer.forecast.planned, style.SCENARIO_LINES, strict=False))
    return _forecast(answer, lines | {UNCHANGED: style.UNCHANGED_LINE}, []).data_uri()


def rt(series: RtSeries) -> str:
    """Sketch what `plot_rt` draws."""
    days, (lower, median, upper), top = recent_rt(series)
    canvas = Canvas(series.curve, days[0], days[-1], top, "Rt")
    canvas.band(days, lower, upper, style.BLUE)
    canvas.line(days, median, style.BLUE, label="Rt, with 90% band")
    canvas.level(1, "-", "Cases grow above 1")
    return canvas.data_uri()


def fit(answer: Answer) -> str:
    """Sketch what `plot_fit` draws."""
    posterior, curve = answer.posterior, answer.posterior.curve
    first, (table, top) = posterior.window_start, drawing.fit_with_height(posterior)
    days = day_numbers(curve.dates[first:])
    canvas, colour = _canvas(answer, days[0], days[-1], top), drawing.colour_of(posterior)
    fitted = day_numbers(table["date"])
    canvas.band(fitted, table["lower"], table["upper"], colour)
    canvas.dots(days, curve.counts[first:], style.INK, "Reported")
    canvas.line(fitted, table["median"], colour, label="Fit, with 90% band")
    return canvas.data_uri()


def past_forecasts(
    forecasts: pd.DataFrame, curve: Epicurve, *, model: str, beside: str | None
) -> str:
    """Sketch what `plot_past_forecasts` draws."""
    past, step = PastForecasts.of(forecasts, curve, model, beside), curve.step_days
    days, last = day_numbers(past.curve.dates[past.first :]), past.fans[-1][0][-1]
    first, top = min(days[0], past.fans[0][0][0]), style.axis_top(curve, past.top)
    canvas = Canvas(curve, first, last, top, style.count_label(curve))
    canvas.dots(days, past.curve.counts[past.first :], style.INK, "Reported")
    for number, (dates, fan) in enumerate(past.fans):
        along, values = drawing.widened(dates, fan.T, step)
        canvas.bands(along, values, style.BLUE)
        canvas.line(along, values[2], style.BLUE, label="" if number else model_label(model))
    for number, (dates, fan) in enumerate(past.others):
        label = "" if number else model_label(str(beside))
        canvas.line(*drawing.widened(dates, fan[:, 2], step), style.VERMILION, "--", label, 1.2)
    return canvas.data_uri()


def _forecast(answer: Answer, lines: LineStyles, others: list[tuple[np.ndarray, Array]]) -> Canvas:
    """Draw recent counts, the fan and the medians in `lines`, with room for `others`."""
    forecast, curve = answer.forecast, answer.forecast.curve
    first = max(len(curve) - drawing.shown_points(forecast), 0)
    past, dates = day_numbers(curve.dates[first:]), day_numbers(forecast.dates)
    fans = drawing.scenario_fans(forecast)
    highest = drawing.highest_count(curve, first, answer.posterior)
    highest = max([highest, *(np.nan_to_num(values).max() for _, values in others)])
    top = drawing.height_for(highest, [fans[BASELINE]])
    top = drawing.raised_height(
        top, max(fans[n][:, 2].max() for n in fans if n in (BASELINE, *lines))
    )
    last = max([dates[-1] + curve.step_days / 2, *(days[-1] for days, _ in others)])
    canvas, colour = _canvas(answer, past[0], last, top), drawing.colour_of(answer.posterior)

    days, fan = drawing.widened(forecast.dates, fans[BASELINE].T, curve.step_days)
    canvas.bands(days, fan, colour)
    canvas.dots(past, curve.counts[first:], style.INK, "Reported")
    if steps := min(forecast.nowcast.shape[1], len(past)):
        expected = np.median(forecast.nowcast[:, -steps:], axis=0)
        canvas.line(past[-steps:], expected, style.ORANGE, label="Expected when complete")
    label = drawing.marked_label("Forecast", answer.posterior)
    canvas.line(days, fan[2], colour, label=label, width=2)
    for name in (name for name in lines if name in fans):
        canvas.line(
            days, np.resize(fans[name][:, 2], len(days)), *lines[name], scenario_label(name)
        )
    return canvas


def _canvas(answer: Answer, first: float, last: float, top: float) -> Canvas:
    curve = answer.forecast.curve
    label = style.count_label(curve, drawing.series_of(answer.posterior), answer.unit)
    return Canvas(curve, first, last, style.axis_top(curve, top), label)
