"""What the page of a forecast of shares or rates shows. It has no counts of people."""

from functools import partial
from typing import Any

import numpy as np

from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.report.curve_figures import plot_forecast, plot_scenario
from abm_sandwich.report.images import MAX_DRAWN, image


def shares_page(result: SandwichResult, questions: Questions, unit: str | None) -> dict[str, Any]:
    """Gather the values and figures that the template `shares.html` needs."""
    first = result.forecasts[0]
    posteriors = {posterior.curve.location: posterior for posterior in result.posteriors}
    checks = {location: posterior.check for location, posterior in posteriors.items()}
    plots = (plot_forecast, plot_scenario) if first.planned else (plot_forecast,)
    return {
        "result": result,
        "measure": unit or first.curve.measure,
        "origin": first.curve.end,
        "last": first.dates[-1],
        "horizon": first.horizon,
        "unit": first.curve.unit,
        "rows": [last_step(f) | {"check": checks[f.curve.location]} for f in result.forecasts],
        "thresholds": [
            (
                forecast.curve.name,
                level,
                forecast.findings(questions)["baseline"]["threshold_chance"],
            )
            for forecast in result.forecasts
            if (level := questions.threshold_for(forecast.curve)) is not None
            and checks[forecast.curve.location].is_trusted
        ],
        "figures": {
            forecast.curve.name: [
                image(partial(plot, forecast, posterior=posteriors[forecast.curve.location]))
                for plot in plots
            ]
            for forecast in result.forecasts[:MAX_DRAWN]
        },
    }


def last_step(forecast: Forecast) -> dict[str, str]:
    """Format the last reported value, and the median and 90% interval at the horizon."""
    counts, quantiles = forecast.curve.counts, forecast.quantiles[forecast.best][-1]
    levels = {"lower": 0.05, "median": 0.5, "upper": 0.95}
    values = {name: quantiles[level_index(level)] for name, level in levels.items()}
    values["reported"] = counts[~np.isnan(counts)][-1]
    texts = {
        name: np.format_float_positional(value, 3, fractional=False, trim="-")
        for name, value in values.items()
    }
    return {"location": forecast.curve.name, **texts}
