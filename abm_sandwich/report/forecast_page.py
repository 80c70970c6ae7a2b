"""What the page of a `SandwichResult` shows."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.posterior import INTERVAL, Posterior
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.rt import RtSeries
from abm_sandwich.forecasting.summary import stream_order
from abm_sandwich.forecasting.trajectories import sample_quantiles
from abm_sandwich.model.scenarios import BASELINE
from abm_sandwich.report import count_charts, panel_charts
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.assumptions import unseen_days
from abm_sandwich.report.chart import Chart
from abm_sandwich.report.count_parts import RECENT_POINTS
from abm_sandwich.report.outlook import TRENDS, Estimate
from abm_sandwich.report.parameter_charts import has_ridge, parameter_chart, ridge_chart
from abm_sandwich.report.places import Place
from abm_sandwich.report.signals import describe_signals
from abm_sandwich.report.svg import MAX_DRAWN, SMALL, image
from abm_sandwich.report.wording import PARAMETERS

# Up to this many locations also get the figures that only a modeller reads.
MAX_DETAILED = 4
MAX_PARAMETER_FIGURES = 4


@dataclass(frozen=True)
class Chapter:
    """The figures and parameters of one location. A stream's figure is keyed (name, stream)."""

    figures: dict[str | tuple[str, str], str] = field(default_factory=dict)
    parameters: list[dict[str, Any]] = field(default_factory=list)
    parameter_figures: dict[str, str] = field(default_factory=dict)


def forecast_page(
    result: SandwichResult,
    places: Sequence[Place],
    held_out: Sequence[Epicurve],
    scores: pd.DataFrame | None,
) -> dict[str, Any]:
    """Gather the values and figures that the template `forecast.html` needs."""
    streams = stream_order([forecast.curve for forecast in result.forecasts])
    comparable = [place for place in places if place.lead.curve.stream == streams[0]]
    largest = sorted(comparable, key=lambda place: -place.recent_cases)
    largest = list(dict.fromkeys([*largest, *places]))[:MAX_DRAWN]
    active = [place for place in comparable if place.lead.has_trend]
    alphabetical = sorted(places, key=lambda place: place.lead.name.casefold())
    trends = Counter(place.lead.trend for place in places if not place.lead.is_only_possible)
    possible = Counter(place.lead.trend for place in places if place.lead.is_only_possible)
    active.sort(key=lambda place: -place.lead.expected.median)
    asked = [p.asked for p in places if p.asked.trend != "unreliable"]
    return {
        "result": result,
        "places": sorted(places, key=_urgency),
        "alphabetical": alphabetical,
        "chapters": _chapters(largest, result, held_out, len(places) <= MAX_DETAILED),
        "latest": max((place.lead for place in comparable), key=lambda answer: answer.curve.end),
        "busiest": next(iter(active), None),
        "plans_by_name": _where_plans_act([place.lead for place in active]),
        "likely_above": sum(
            answer.findings[BASELINE]["threshold_chance"].chance > 0.5
            for answer in asked
            if answer.threshold is not None
        ),
        "trends": {trend: trends[trend] for trend in TRENDS if trends[trend]},
        "possible_trends": possible,
        "streams": streams,
        "signals": describe_signals(result.signals, comparable[0].lead.units.noun),
        "has_ages": any(place.ages for place in places),
        "names": {place.lead.location: place.lead.name for place in places},
        **(_sorting_script() if len(places) > 1 else {}),
        "anchors": {place.lead.location: f"place-{n}" for n, place in enumerate(alphabetical, 1)},
        "sparklines": {place: _sparkline(place.lead) for place in largest},
        "warnings": _by_message((place, place.warnings) for place in places),
        "repairs": _by_message((p, a.curve.notes) for p in places for a in p.answers),
        "past_scores": result.past_scores.to_dict("records"),
        "held_out_scores": [] if scores is None else scores.to_dict("records"),
    }


def _where_plans_act(answers: Sequence[Answer]) -> dict[str, Answer]:
    """For each plan, the first of the `answers` that it changes, or else the first of all."""
    names = answers[0].forecast.planned if answers else ()
    alike = [answer for answer in answers if answer.forecast.planned == names]
    return {n: next((a for a in alike if a.outcome(n) != a.expected), alike[0]) for n in names}


def _sorting_script() -> dict[str, str]:
    """Return the page's one script, and the hash by which its policy allows no other."""
    script = (files("abm_sandwich.report") / "templates" / "sorting.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": script, "script_hash": digest}


def _chapters(
    places: Sequence[Place], result: SandwichResult, held_out: Sequence[Epicurve], is_detailed: bool
) -> dict[Place, Chapter]:
    followed = {curve.key: curve for curve in held_out}
    # Counts that were read without their header's name still belong to the leading series.
    by_location = {curve.location: curve for curve in held_out if not curve.stream}
    rts = {series.curve.key: series for series in result.rt_series}
    return {
        place: _chapter(
            place,
            followed.get(place.lead.curve.key, by_location.get(place.lead.location)),
            rts.get(place.lead.posterior.curve.key),
            is_detailed,
        )
        for place in places
    }


def _chapter(
    place: Place, held_out: Epicurve | None, rt: RtSeries | None, is_detailed: bool
) -> Chapter:
    lead, posterior = place.lead, place.lead.posterior
    charts: dict[str | tuple[str, str], Chart] = {"outlook": _outlook(lead, held_out)}
    if posterior.check.is_trusted:
        charts |= _answer_charts(place, rt, is_detailed)
    if is_detailed and len(lead.forecast.models) > 2:
        charts["models"] = count_charts.models_chart(lead.forecast, posterior, held_out, lead.unit)
    parameters, small = [], {}
    # A share or a rate was fitted as made-up counts, whose parameters mean nothing.
    if place.fitted.units.is_count:
        parameters = _parameters(posterior)
    # A fit takes a calibration for each count, so of many places only the doubtful ones get it.
    if parameters and (is_detailed or posterior.warnings):
        charts["fit"] = count_charts.fit_chart(posterior, place.fitted.unit)
    if parameters and is_detailed:
        drawn = [row["name"] for row in parameters if not row["is_given"]][:MAX_PARAMETER_FIGURES]
        small = {name: image(parameter_chart(posterior, name), SMALL) for name in drawn}
        if has_ridge(posterior):
            charts["ridge"] = ridge_chart(posterior)
    return Chapter({name: image(chart) for name, chart in charts.items()}, parameters, small)


def _answer_charts(
    place: Place, rt: RtSeries | None, is_detailed: bool
) -> dict[str | tuple[str, str], Chart]:
    """The charts that only a trusted fit gets."""
    lead, asked, planned = place.lead, place.asked, place.lead.forecast.planned
    charts: dict[str | tuple[str, str], Chart] = {}
    if rt is not None and len(rt.days) > 1:
        charts["rt"] = count_charts.rt_chart(rt, unseen_days(lead.posterior))
    if planned:
        charts["scenario"] = count_charts.scenario_chart(lead.forecast, lead.posterior, lead.unit)
    if asked.stay_days:
        charts["beds"] = count_charts.beds_chart(asked.forecast, asked.stay_days, asked.threshold)
    if len(place.streams) > 1:
        charts["streams"] = panel_charts.streams_chart(place.streams)
        charts |= {
            ("outlook", a.curve.stream): _outlook(a) for a in place.streams[1:] if is_detailed
        }
    for total, groups in list(place.ages.items())[: None if is_detailed else 1]:
        charts["ages", total.curve.stream] = panel_charts.ages_chart(groups)
        if planned and total.is_summed:
            charts["averted", total.curve.stream] = panel_charts.averted_chart(groups)
    return charts


def _outlook(answer: Answer, held_out: Epicurve | None = None) -> Chart:
    level = None if answer.stay_days else answer.threshold
    return count_charts.outlook_chart(
        answer.forecast, answer.posterior, held_out, level, answer.unit
    )


def _parameters(posterior: Posterior) -> list[dict[str, Any]]:
    meanings = PARAMETERS
    if not posterior.has_present:
        meanings = PARAMETERS | {"prevalence": "Share of people infectious at the start"}
    summary, priors = posterior.summary, posterior.prior_draws
    columns = (summary[name] for name in ("parameter", "informed", *Estimate._fields))
    return [
        {
            "name": name,
            "meaning": meanings.get(name, ""),
            "posterior": Estimate(lower, median, upper),
            "prior": Estimate(*sample_quantiles(priors[name], INTERVAL))
            if name in priors
            else None,
            "is_informed": is_informed,
            "is_given": name in priors and np.allclose(priors[name], median, rtol=1e-5, atol=0),
        }
        for name, is_informed, lower, median, upper in zip(*columns, strict=True)
    ]


def _urgency(place: Place) -> tuple[int, float, float]:
    """Rank a location for the overview: by its trend, its chance of a rise, and then its size."""
    lead = place.lead
    rise = round(lead.heading.chance_of_rise, 2) if lead.has_trend else 0
    return list(TRENDS).index(lead.trend), -rise, -place.recent_cases


def _sparkline(answer: Answer) -> tuple[str, str]:
    """Return SVG points, in a box of 100 by 24, for recent counts and the forecast's median."""
    past = answer.findings.used[-RECENT_POINTS[answer.curve.step_days] :]
    ahead = [step.median for step in answer.by_step()] if answer.has_trend else []
    values = np.r_[past, ahead]
    across = np.linspace(0, 100, len(past) + answer.forecast.horizon)
    down = 24 - 24 * values / (np.nanmax(values, initial=0) or 1)
    points = [
        "" if np.isnan(y) else f"{x:.1f},{y:.1f} " for x, y in zip(across, down, strict=False)
    ]
    return "".join(points[: len(past)]), "".join(points[len(past) - 1 :])


def _by_message(messages: Iterable[tuple[Place, Sequence[str]]]) -> dict[str, dict[str, None]]:
    """Group locations by message, so that a message that many share is shown once."""
    locations: dict[str, dict[str, None]] = defaultdict(dict)
    for place, texts in messages:
        for text in texts:
            locations[text][place.lead.location] = None
    return locations
