"""Charts of one series over time: its forecast, scenarios, beds, fit and Rt."""

from collections.abc import Sequence

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.beds import past_beds
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.forecasting.rt import RtSeries
from abm_sandwich.forecasting.seasons import YEAR_DAYS
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.forecasting.trajectories import sample_quantiles
from abm_sandwich.model.days import day_number
from abm_sandwich.model.scenarios import BASELINE, UNCHANGED
from abm_sandwich.report import count_parts as parts
from abm_sandwich.report import style
from abm_sandwich.report.chart import Chart, Dots, Line, Rule, Span
from abm_sandwich.report.count_parts import FAN, FAN_COLUMNS, Array, Days
from abm_sandwich.report.wording import counted, model_label, scenario_label

MAX_SEASONS = 3
# Rt is not joined up across more days than this without an estimate.
_LONGEST_GAP = 14


def outlook_chart(
    forecast: Forecast,
    posterior: Posterior | None = None,
    held_out: Epicurve | None = None,
    threshold: float | None = None,
    unit: str | None = None,
) -> Chart:
    """Chart the forecast with earlier seasons behind it, and what unchanged contacts would give."""
    days, step, fans = parts.days_ahead(forecast), forecast.curve.step_days, _fans(forecast)
    seasons, followed = _earlier_seasons(forecast), _followed(forecast, held_out)
    behind = [followed, *(counts for _, counts in seasons.values())]
    wanted = [fans[UNCHANGED][:, 2].max()] if UNCHANGED in fans else []
    last = max([days[-1], *(along[-1] for along, _ in seasons.values())])
    chart = _with_past(
        forecast, posterior, unit, [fans[BASELINE]], behind, [*wanted, threshold or 0], last
    )
    fan = parts.fan_marks(days, fans[BASELINE], step, _colour(posterior))
    chart.add(*fan, label=_marked("Forecast", posterior))
    _add_unchanged(chart, forecast, fans)
    for (label, season), dashes in zip(seasons.items(), style.SEASON_DASHES, strict=False):
        chart.add(Line(*season, style.GREY, dashes, 0.9), label=label)
    _add_followed(chart, days, followed)
    _add_threshold(chart, threshold)
    return chart


def models_chart(
    forecast: Forecast,
    posterior: Posterior | None = None,
    held_out: Epicurve | None = None,
    unit: str | None = None,
) -> Chart:
    """Chart the forecast beside the ABM's own."""
    days, step = parts.days_ahead(forecast), forecast.curve.step_days
    best, abm = (forecast.quantiles[name][:, FAN_COLUMNS] for name in (forecast.best, "abm"))
    followed, is_corrected = _followed(forecast, held_out), not np.array_equal(best, abm)
    chart = _with_past(forecast, posterior, unit, [best, abm], [followed])
    label = _marked(model_label(forecast.best if is_corrected else "abm"), posterior)
    chart.add(*parts.fan_marks(days, best, step, _colour(posterior)), label=label)
    if is_corrected:
        parts.add_outline(chart, days, abm, step, style.VERMILION, "ABM alone")
    _add_followed(chart, days, followed)
    return chart


def scenario_chart(
    forecast: Forecast, posterior: Posterior | None = None, unit: str | None = None
) -> Chart:
    """Chart a lone scenario with its bands and its days, or the medians of several."""
    if not (planned := forecast.planned):
        raise InputError("This forecast has no scenario. Pass interventions= to get one.")
    days, step, fans = parts.days_ahead(forecast), forecast.curve.step_days, _fans(forecast)
    chart = _with_past(forecast, posterior, unit, [fans[name] for name in (BASELINE, *planned)])
    if len(planned) == 1:
        parts.add_outline(chart, days, fans[BASELINE], step, style.BLUE, "No intervention")
        fan = parts.fan_marks(days, fans[planned[0]], step, style.GREEN)
        chart.add(*fan, label=scenario_label(planned[0]))
        for start, end in (action.span for action in forecast.scenarios[planned[0]].interventions):
            chart.add(Span(start - 0.5, min(end, days[-1]) + 0.5, style.ORANGE))
    else:
        chart.add(*parts.fan_marks(days, fans[BASELINE], step, style.BLUE), label="No intervention")
        for name, line in zip(planned, style.SCENARIO_LINES, strict=False):
            chart.add(parts.median_line(days, fans[name], step, *line), label=scenario_label(name))
    _add_unchanged(chart, forecast, fans)
    return chart


def beds_chart(forecast: Forecast, stay_days: float, threshold: float | None = None) -> Chart:
    """Chart the beds that past and forecast admissions occupy."""
    curve, first, ahead = forecast.curve, parts.first_shown(forecast), parts.days_ahead(forecast)
    fan, past = sample_quantiles(forecast.beds(stay_days), FAN), past_beds(curve, stay_days)[first:]
    days, top = parts.days_of(curve, first), parts.height_for(past.max(), [fan])
    chart = Chart(
        parts.time_axis(curve, days[0], ahead[-1]),
        parts.value_axis(parts.raised_height(top, threshold or 0), "Occupied beds", True),
    )
    chart.add(Line(days, past, style.INK, width=1.5), label="From past admissions")
    chart.add(*parts.fan_marks(ahead, fan, curve.step_days, style.BLUE), label="Forecast")
    _add_threshold(chart, threshold)
    return chart


def fit_chart(posterior: Posterior, unit: str | None = None) -> Chart:
    """Chart the counts that were calibrated on, with the fit's median and 90% band."""
    curve, first, table = posterior.curve, posterior.window_start, posterior.fit()
    days, used = parts.days_of(curve, first), parts.used_counts(curve, posterior)
    fit = np.full((len(days), 3), np.nan)
    fit[np.searchsorted(days, day_numbers(table["date"]))] = table[["lower", "median", "upper"]]
    top = float(np.nanmax(np.r_[0, used[first:], fit[:, 2]]))
    chart = Chart(
        parts.time_axis(curve, days[0], days[-1]),
        parts.count_axis(curve, top, posterior.model.measured, unit),
    )
    parts.add_counts(chart, curve, first, used)
    if len(table):
        marks = parts.band_marks(days, fit, curve.step_days, _colour(posterior))
        chart.add(*marks, label="Fit, with 90% band")
    return chart


def rt_chart(series: RtSeries, unseen_days: float = 0) -> Chart:
    """Chart the last year's Rt. No report shows the last `unseen_days` of it yet."""
    shown = series.days > series.days[-1] - YEAR_DAYS
    days, rt = series.days[shown], series.rt[shown]
    top = max(min(rt[:, 2].max(), 1.5 * rt[:, 1].max()), rt[-1, 2], 1.5)
    chart = Chart(parts.time_axis(series.curve, days[0], days[-1]), parts.value_axis(top, "Rt"))
    gaps = np.flatnonzero(np.diff(days) > _LONGEST_GAP) + 1
    days, rt = np.insert(days, gaps, days[gaps]), np.insert(rt, gaps, np.nan, axis=0)
    marks = parts.band_marks(days, rt, series.curve.step_days, style.BLUE)
    chart.add(*marks, label="Rt, with 90% band")
    chart.add(Rule("y", 1, style.INK), label="Infections grow above 1")
    if unseen_days:
        chart.add(Span(days[-1] - unseen_days, days[-1], style.GREY, 0.2), label="Projected")
    return chart


def _with_past(
    forecast: Forecast,
    posterior: Posterior | None,
    unit: str | None,
    fans: Sequence[Array],
    shown: Sequence[Array] = (),
    wanted: Sequence[float] = (),
    last_day: float = -np.inf,
) -> Chart:
    """Start a chart with the recent counts and any nowcast.

    It is high enough for the `fans` and for the counts in `shown`, and for the `wanted` heights
    as far as the rest stays readable.
    """
    curve, used = forecast.curve, parts.used_counts(forecast.curve, posterior)
    first = max(parts.first_shown(forecast) - (posterior.lag if posterior else 0), 0)
    days, steps = parts.days_of(curve, first), min(forecast.nowcast.shape[1], len(curve) - first)
    expected = np.quantile(forecast.nowcast[:, -steps:], FAN, axis=0).T if steps else fans[0][:0]
    highest = np.nanmax(np.concatenate([[0], used[first:], *shown]))
    top = parts.height_for(highest, [*fans, expected])
    top = parts.raised_height(top, max(wanted, default=0))
    chart = Chart(
        parts.time_axis(curve, days[0], max(parts.days_ahead(forecast)[-1], last_day)),
        parts.count_axis(curve, top, forecast.abm.series, unit),
    )
    parts.add_counts(chart, curve, first, used)
    if steps:
        marks = parts.band_marks(days[-steps:], expected, curve.step_days, style.ORANGE)
        chart.add(*marks, label="Expected when complete")
    chart.add(parts.origin_rule(curve))
    return chart


def _fans(forecast: Forecast) -> dict[str, Array]:
    """The reported forecast's quantiles (steps, `FAN`) in each scenario that is shown."""
    quantiles = forecast.view(forecast.best).quantiles
    return {name: table[:, FAN_COLUMNS] for name, table in quantiles.items()}


def _add_unchanged(chart: Chart, forecast: Forecast, fans: dict[str, Array]) -> None:
    if UNCHANGED in fans:
        days, step = parts.days_ahead(forecast), forecast.curve.step_days
        line = parts.median_line(days, fans[UNCHANGED], step, *style.UNCHANGED_LINE)
        chart.add(line, label=scenario_label(UNCHANGED))


def _add_threshold(chart: Chart, level: float | None) -> None:
    if level is not None and level < chart.y.high:
        chart.add(Rule("y", level, style.INK, ":", 1.2), label=f"Threshold, {level:,.10g}")


def _followed(forecast: Forecast, held_out: Epicurve | None) -> Array:
    """The counts of `held_out` on the forecast's dates, with NaN where there is none."""
    if held_out is None:
        return np.full(forecast.horizon, np.nan)
    counts = dict(zip(parts.days_of(held_out).tolist(), held_out.counts, strict=True))
    return np.array([counts.get(day, np.nan) for day in parts.days_ahead(forecast).tolist()])


def _add_followed(chart: Chart, days: Days, counts: Array) -> None:
    if not np.isnan(counts).all():
        chart.add(Dots(days, counts, style.INK, "cross", 5), label="What followed")


def _earlier_seasons(forecast: Forecast) -> dict[str, tuple[Days, Array]]:
    """The same weeks of earlier years by label, moved to this year's day numbers."""
    curve = forecast.curve
    year, step = YEAR_DAYS // curve.step_days, curve.step_days
    ahead = min(max(forecast.horizon, parts.RECENT_POINTS[step]), year // 2)
    offsets = np.arange(1 - min(len(curve) - parts.first_shown(forecast), year - ahead), ahead + 1)
    seasons = {}
    for back in range(1, MAX_SEASONS + 1):
        first, last = len(curve) - 1 - back * year + offsets[[0, -1]]
        if last < 0:
            break
        counts = curve.between(first, last + 1).counts
        if np.count_nonzero(~np.isnan(counts)) > 1:
            seasons[f"{counted(back, 'year')} ago"] = day_number(curve.end) + step * offsets, counts
    return seasons


def _colour(posterior: Posterior | None) -> str:
    return style.BLUE if posterior is None or posterior.check.is_trusted else style.GREY


def _marked(label: str, posterior: Posterior | None) -> str:
    return label if posterior is None or posterior.check.is_trusted else f"{label} (not reliable)"
