"""The report's figures on matplotlib axes.

Each function draws on the axes `ax`, or on those of a new figure, and returns them.
"""

import pandas as pd
from matplotlib.axes import Axes

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.forecasting.rt import rt_series
from abm_sandwich.report import count_charts, parameter_charts, score_charts
from abm_sandwich.report.assumptions import unseen_days
from abm_sandwich.report.on_axes import draw
from abm_sandwich.report.past_forecasts import past_forecasts_chart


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
        forecast: One series' forecast.
        ax: The axes to draw on, which are returned. By default, those of a new figure.
        posterior: With it, unused counts are marked, and a forecast that is not trusted is grey.
        held_out: The same series as it went on.
        threshold: A level to mark.
        unit: What the counts are called, such as "admissions".
    """
    return draw(count_charts.outlook_chart(forecast, posterior, held_out, threshold, unit), ax)


def plot_forecast(
    forecast: Forecast,
    ax: Axes | None = None,
    *,
    posterior: Posterior | None = None,
    held_out: Epicurve | None = None,
) -> Axes:
    """Draw recent counts, the forecast with its 50% and 90% bands, and the ABM's own.

    The arguments are as for `plot_outlook`.
    """
    return draw(count_charts.models_chart(forecast, posterior, held_out), ax)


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
    return draw(count_charts.scenario_chart(forecast, posterior, unit), ax)


def plot_beds(
    forecast: Forecast, stay_days: float, ax: Axes | None = None, *, threshold: float | None = None
) -> Axes:
    """Draw the beds that past and forecast admissions occupy, at this mean stay in days."""
    return draw(count_charts.beds_chart(forecast, stay_days, threshold), ax)


def plot_fit(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw the counts that were calibrated on, with the fit's median and 90% band."""
    return draw(count_charts.fit_chart(posterior), ax)


def plot_rt(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw the last year's Rt by date with its 90% band. It needs a surveillance model."""
    if not posterior.has_present:
        raise InputError(f"The model {posterior.model.name} has no Rt. A surveillance model has.")
    return draw(count_charts.rt_chart(rt_series([posterior])[0], unseen_days(posterior)), ax)


def plot_past_forecasts(
    forecasts: pd.DataFrame,
    curve: Epicurve,
    ax: Axes | None = None,
    *,
    model: str = "sandwich",
    beside: str | None = None,
) -> Axes:
    """Draw one series' past forecasts over its counts, leaving out those that overlap.

    `model` is drawn as fans, and the model `beside` it as medians.
    """
    for column, value in curve.key._asdict().items():
        if column in forecasts and forecasts[column].nunique() > 1:
            forecasts = forecasts[forecasts[column] == value]
    return draw(past_forecasts_chart(forecasts, curve, model, beside), ax)


def plot_parameter(posterior: Posterior, name: str, ax: Axes | None = None) -> Axes:
    """Draw one parameter's posterior over its prior, and say if it is hardly narrower."""
    return draw(parameter_charts.parameter_chart(posterior, name), ax)


def plot_ridge(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw contact rate against transmission, with the line of their median product."""
    return draw(parameter_charts.ridge_chart(posterior), ax)


def plot_ranks(
    histograms: pd.DataFrame, name: str, ax: Axes | None = None, *, runs: int | None = None
) -> Axes:
    """Draw one column of `rank_histograms`. Flat is right, a U too narrow, a hump too wide.

    With the number of `runs`, a band shows where 99% of bars would end by chance alone.
    """
    return draw(parameter_charts.ranks_chart(histograms, name, runs), ax)


def plot_recovery(recovered: pd.DataFrame, name: str, ax: Axes | None = None) -> Axes:
    """Draw each run's posterior median against its true value, from `recovery`'s table."""
    ax = draw(parameter_charts.recovery_chart(recovered, name), ax)
    ax.set_aspect("equal")
    return ax


def plot_scores(scores: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each model's WIS relative to the reference's with its 95% interval, best first."""
    return draw(score_charts.scores_chart(scores), ax)


def plot_scores_by_horizon(
    scores: pd.DataFrame, ax: Axes | None = None, *, unit: str = "step"
) -> Axes:
    """Draw each model's mean WIS against the horizon, whose `unit` is "day" or "week"."""
    return draw(score_charts.horizon_chart(scores, unit), ax)
