"""What the page of a `SandwichResult` shows."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.posterior import INTERVAL, Posterior
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.rt import RtSeries
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.report import sketches
from abm_sandwich.report.answer import TRENDS, Answer, Estimate
from abm_sandwich.report.answer_figures import draw_rt, plot_beds, plot_outlook
from abm_sandwich.report.curve_figures import plot_fit, plot_forecast, plot_scenario
from abm_sandwich.report.drawing import RECENT_POINTS
from abm_sandwich.report.images import MAX_DETAILED, MAX_DRAWN, SMALL, image
from abm_sandwich.report.parameter_figures import has_ridge, plot_parameter, plot_ridge
from abm_sandwich.report.wording import PARAMETERS

MAX_PARAMETER_FIGURES = 4


@dataclass(frozen=True)
class Chapter:
    """What the page holds of one location."""

    answer: Answer
    figures: dict[str, str]
    parameters: list[dict[str, Any]]
    parameter_figures: dict[str, str]


def forecast_page(
    result: SandwichResult,
    held_out: Sequence[Epicurve],
    scores: pd.DataFrame | None,
    questions: Questions,
    unit: str | None,
) -> dict[str, Any]:
    """Gather the values and figures that the template `forecast.html` needs."""
    answers = [
        Answer(*pair, questions, unit)
        for pair in zip(result.posteriors, result.forecasts, strict=True)
    ]
    largest = sorted(answers, key=lambda answer: -_recent_cases(answer.forecast.curve))[:MAX_DRAWN]
    followed = {curve.location: curve for curve in held_out}
    is_detailed = len(answers) <= MAX_DETAILED
    rts, drawn = {series.curve.location: series for series in result.rt_series}, set(largest)
    draw = _chapter if is_detailed else _sketched_chapter
    chapters = [
        draw(answer, followed.get(answer.location), rts.get(answer.location))
        if answer in drawn
        else Chapter(answer, {}, [], {})
        for answer in sorted(answers, key=lambda answer: answer.name.casefold())
    ]
    active = [answer for answer in answers if answer.has_trend]
    busiest = max(active, key=lambda answer: answer.expected.median, default=None)
    trends = Counter(answer.trend for answer in answers)
    return {
        "result": result,
        "answers": sorted(answers, key=_urgency),
        "latest": max(answers, key=lambda answer: answer.forecast.curve.end),
        "busiest": busiest,
        "pictured": next((c for c in chapters if c.answer is busiest and c.figures), None),
        "likely_above": sum(
            answer.findings["baseline"]["threshold_chance"].chance > 0.5
            for answer in answers
            if answer.threshold is not None and answer.trend != "unreliable"
        ),
        "trends": {trend: trends[trend] for trend in TRENDS if trends[trend]},
        "chapters": chapters,
        "drawn": len(drawn),
        "names": {answer.location: answer.name for answer in answers},
        **(_sorting_script() if len(answers) > 1 else {}),
        "anchors": {chapter.answer.location: f"place-{n}" for n, chapter in enumerate(chapters, 1)},
        "sparklines": {answer.location: _sparkline(answer) for answer in largest},
        "warnings": _by_message({a.location: a.posterior.warnings for a in answers}),
        "repairs": _by_message({a.location: a.forecast.curve.notes for a in answers}),
        "past_scores": result.past_scores.to_dict("records"),
        "held_out_scores": [] if scores is None else scores.to_dict("records"),
    }


def _sorting_script() -> dict[str, str]:
    """Return the page's one script, and the hash by which its policy allows no other."""
    script = (files("abm_sandwich.report") / "templates" / "sorting.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": script, "script_hash": digest}


def _chapter(answer: Answer, held_out: Epicurve | None, rt: RtSeries | None) -> Chapter:
    posterior, forecast, stay_days = answer.posterior, answer.forecast, answer.questions.stay_days
    given: dict[str, Any] = {"posterior": posterior, "held_out": held_out}
    level = None if stay_days else answer.threshold
    plots = {
        "outlook": partial(plot_outlook, forecast, threshold=level, unit=answer.unit, **given),
        "fit": partial(plot_fit, posterior),
    }
    if len(forecast.models) > 2:
        plots["models"] = partial(plot_forecast, forecast, **given)
    if posterior.check.is_trusted:
        if rt is not None and len(rt.days) > 1:
            plots["rt"] = partial(draw_rt, rt)
        if forecast.planned:
            plots["scenario"] = partial(
                plot_scenario, forecast, posterior=posterior, unit=answer.unit
            )
        if stay_days:
            plots["beds"] = partial(plot_beds, forecast, stay_days, threshold=answer.threshold)
    if has_ridge(posterior):
        plots["ridge"] = partial(plot_ridge, posterior)
    parameters = _parameters(posterior)
    drawn = [row["name"] for row in parameters if not row["is_given"]]
    small = {
        name: image(partial(plot_parameter, posterior, name), SMALL)
        for name in drawn[:MAX_PARAMETER_FIGURES]
    }
    return Chapter(answer, {name: image(plot) for name, plot in plots.items()}, parameters, small)


def _sketched_chapter(answer: Answer, held_out: Epicurve | None, rt: RtSeries | None) -> Chapter:
    figures = {"outlook": sketches.outlook(answer, held_out), "fit": sketches.fit(answer)}
    if answer.posterior.check.is_trusted:
        if rt is not None and len(rt.days) > 1:
            figures["rt"] = sketches.rt(rt)
        if answer.forecast.planned:
            figures["scenario"] = sketches.scenarios(answer)
    return Chapter(answer, figures, _parameters(answer.posterior), {})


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
    """Rank a location for the overview: the likeliest to grow first, and then the largest."""
    growth = round(answer.chance_of_growth, 2) if answer.has_trend else 0
    return not answer.has_trend, -growth, -_recent_cases(answer.forecast.curve)


def _sparkline(answer: Answer) -> tuple[str, str]:
    """Return SVG points, in a box of 100 by 24, for recent counts and the forecast's median."""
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
    """Group locations by message, so that a message that many share is shown once."""
    locations = defaultdict(list)
    for location, texts in messages.items():
        for text in texts:
            locations[text].append(location)
    return locations
