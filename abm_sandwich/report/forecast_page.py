"""What the page of a `SandwichResult` shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.calibration.posterior import INTERVAL, Posterior
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.report.answer import TRENDS, Answer, Estimate
from abm_sandwich.report.curve_figures import RECENT_POINTS, plot_fit, plot_forecast, plot_scenario
from abm_sandwich.report.images import MAX_DRAWN, SMALL, image
from abm_sandwich.report.parameter_figures import has_ridge, plot_parameter, plot_ridge
from abm_sandwich.report.wording import PARAMETERS

# Up to this many locations, parameters get figures as well as a table.
MAX_DETAILED = 4
MAX_PARAMETER_FIGURES = 8


@dataclass(frozen=True)
class Chapter:
    """A location that has figures."""

    answer: Answer
    figures: dict[str, str]
    parameters: list[dict[str, Any]]
    parameter_figures: dict[str, str]


def forecast_page(
    result: SandwichResult, held_out: Sequence[Epicurve], scores: pd.DataFrame | None
) -> dict[str, Any]:
    answers = [Answer(*pair) for pair in zip(result.posteriors, result.forecasts, strict=True)]
    largest = sorted(answers, key=lambda answer: -_recent_cases(answer.forecast.curve))[:MAX_DRAWN]
    followed = {curve.location: curve for curve in held_out}
    is_detailed = len(answers) <= MAX_DETAILED
    chapters = [
        _chapter(answer, followed.get(answer.location), is_detailed)
        for answer in sorted(largest, key=lambda answer: answer.location.casefold())
    ]
    active = [answer for answer in answers if answer.has_trend]
    trends = Counter(answer.trend for answer in answers)
    return {
        "result": result,
        "answers": sorted(answers, key=_urgency),
        "latest": max(answers, key=lambda answer: answer.forecast.curve.end),
        "busiest": max(active, key=lambda answer: answer.expected.median, default=None),
        "trends": {trend: trends[trend] for trend in TRENDS if trends[trend]},
        "chapters": chapters,
        "anchors": {chapter.answer.location: f"place-{n}" for n, chapter in enumerate(chapters, 1)},
        "sparklines": {answer.location: _sparkline(answer) for answer in largest},
        "warnings": _by_message({a.location: a.posterior.warnings for a in answers}),
        "repairs": _by_message({a.location: a.forecast.curve.notes for a in answers}),
        "past_scores": result.past_scores.to_dict("records"),
        "held_out_scores": [] if scores is None else scores.to_dict("records"),
    }


def _chapter(answer: Answer, held_out: Epicurve | None, is_detailed: bool) -> Chapter:
    posterior, forecast = answer.posterior, answer.forecast
    figures = {
        "forecast": image(partial(plot_forecast, forecast, posterior=posterior, held_out=held_out)),
        "fit": image(partial(plot_fit, posterior)),
    }
    if forecast.scenario is not None and posterior.check.is_trusted:
        figures["scenario"] = image(partial(plot_scenario, forecast, posterior=posterior))
    if is_detailed and has_ridge(posterior):
        figures["ridge"] = image(partial(plot_ridge, posterior))
    parameters = _parameters(posterior)
    drawn = [row["name"] for row in parameters if is_detailed and not row["is_given"]]
    small = {
        name: image(partial(plot_parameter, posterior, name), SMALL)
        for name in drawn[:MAX_PARAMETER_FIGURES]
    }
    return Chapter(answer, figures, parameters, small)


def _parameters(posterior: Posterior) -> list[dict[str, Any]]:
    meanings = PARAMETERS
    if not posterior.has_present:
        meanings = PARAMETERS | {"prevalence": "Share of people infectious at the start"}
    priors = {
        name: Estimate(*np.quantile(draws, INTERVAL))
        for name, draws in posterior.prior_draws.items()
    }
    return [
        {
            "name": row.parameter,
            "meaning": meanings.get(row.parameter, ""),
            "posterior": Estimate(row.lower, row.median, row.upper),
            "prior": priors.get(row.parameter),
            "is_informed": row.informed,
            "is_given": row.parameter in priors and np.isclose(row.lower, row.upper, atol=0),
        }
        for row in posterior.to_frame().itertuples()
    ]


def _recent_cases(curve: Epicurve) -> float:
    return float(np.nansum(curve.counts[-RECENT_POINTS[curve.step_days] :]))


def _urgency(answer: Answer) -> tuple[bool, float, float]:
    growth = round(answer.chance_of_growth, 2) if answer.has_trend else 0
    return not answer.has_trend, -growth, -_recent_cases(answer.forecast.curve)


def _sparkline(answer: Answer) -> tuple[str, str]:
    """SVG points, in a box of 100 by 24, of the recent counts and of the forecast's median."""
    curve = answer.forecast.curve
    past = curve.counts[-RECENT_POINTS[curve.step_days] :]
    ahead = [step.median for step in answer.by_step()] if answer.has_trend else []
    values = np.r_[past, ahead]
    across = np.linspace(0, 100, len(past) + answer.forecast.horizon)
    down = 24 - 24 * values / np.nanmax(values, initial=1)
    points = [
        "" if np.isnan(y) else f"{x:.1f},{y:.1f} " for x, y in zip(across, down, strict=False)
    ]
    return "".join(points[: len(past)]), "".join(points[len(past) - 1 :])


def _by_message(messages: dict[str, Sequence[str]]) -> dict[str, list[str]]:
    """The locations of each message, so that one which many share is told once."""
    locations = defaultdict(list)
    for location, texts in messages.items():
        for text in texts:
            locations[text].append(location)
    return locations
