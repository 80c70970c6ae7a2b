"""What the page of a forecast of shares or rates shows. It has no counts of people."""

from functools import partial
from typing import Any

import numpy as np

from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.model.scenarios import BASELINE
from abm_sandwich.report import sketches
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.curve_figures import plot_forecast, plot_scenario
from abm_sandwich.report.images import MAX_DETAILED, MAX_DRAWN, image


def shares_page(result: SandwichResult, questions: Questions, unit: str | None) -> dict[str, Any]:
    """Gather the values and figures that the template `shares.html` needs."""
    first = result.forecasts[0]
    answers = [
        Answer(*pair, questions) for pair in zip(result.posteriors, result.forecasts, strict=True)
    ]
    draw = _figures if len(answers) <= MAX_DETAILED else _sketches
    return {
        "result": result,
        "measure": unit or first.curve.measure,
        "origin": first.curve.end,
        "last": first.dates[-1],
        "horizon": first.horizon,
        "unit": first.curve.unit,
        "rows": [last_step(a.forecast) | {"check": a.posterior.check} for a in answers],
        "thresholds": [
            (answer.name, answer.threshold, answer.findings[BASELINE]["threshold_chance"])
            for answer in answers
            if answer.threshold is not None and answer.posterior.check.is_trusted
        ],
        "figures": {answer.name: draw(answer) for answer in answers[:MAX_DRAWN]},
    }


def _figures(answer: Answer) -> list[str]:
    plots = (plot_forecast, plot_scenario) if answer.forecast.planned else (plot_forecast,)
    return [image(partial(plot, answer.forecast, posterior=answer.posterior)) for plot in plots]


def _sketches(answer: Answer) -> list[str]:
    scenarios = [sketches.scenarios(answer)] if answer.forecast.planned else []
    return [sketches.outlook(answer, None), *scenarios]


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
