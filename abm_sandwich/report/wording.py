"""How numbers, days, models and parameters are put to a reader."""

import datetime as dt
import math
from typing import Any

from abm_sandwich.evaluation.correction import SUFFIX
from abm_sandwich.model.days import as_day

MISSING = "–"

MODELS = {
    "abm": "ABM",
    "sandwich": "Sandwich",
    "baseline": "Flat baseline",
    "ml": "ML alone",
    "error_correction": "Error correction",
    "predictions_as_feature": "Predictions as feature",
    "mechanistic_penalty": "Mechanistic penalty",
}
PARAMETERS = {
    "Rt": "New infections per case, now",
    "growth_rate": "Exponential growth per day, now",
    "R0": "New infections per case, with nobody immune",
    "prevalence": "Share of people infectious, now",
    "contact_rate": "Contacts per person per day",
    "transmission_rate": "Chance of infection per contact",
    "recovery_rate": "Chance of recovery per day",
    "infectious_days": "Days infectious",
    "incubation_days": "Days from infection to infectious",
    "reported_share": "Share of infections reported",
    "importation": "Imported infections per person per day",
    "drift": "Weekly drift of log contacts",
    "jumpiness": "How often contacts jump",
    "adaptation": "Response of contacts to growth",
    "caution": "How soon a rise is checked",
    "latent_days": "Days from infection to infectious",
    "immunity": "Share immune before the outbreak",
    "introductions": "Infections from outside per day",
    "waning": "Daily chance of losing immunity",
    "noise": "Relative noise of reports",
    "slow_noise": "Slow changes in reporting",
}
SCENARIOS = {
    "baseline": "Forecast",
    "unchanged_contacts": "If contacts stay as now",
    "intervention": "Intervention",
}
FLAGS = {
    "misfit": "Poor fit",
    "outlier": "Outlier",
    "no_cases": "No cases",
    "short": "Few reports",
    "incomplete": "Late reports",
}


def model_label(model: str) -> str:
    if model.endswith(SUFFIX):
        return f"{model_label(model.removesuffix(SUFFIX))}, corrected"
    return MODELS.get(model, model)


def scenario_label(scenario: str) -> str:
    return SCENARIOS.get(scenario, scenario)


def capital(text: str) -> str:
    """Capitalise the first letter and leave the others, as in "ICU admissions"."""
    return text[:1].upper() + text[1:]


def whole(value: float) -> str:
    """Format a count with thousands separators."""
    return f"{round(value):,}".replace("-", "−") if math.isfinite(value) else MISSING


def roughly(value: float) -> str:
    """Format a count to three digits, since more would only seem exact."""
    return whole(float(f"{value:.3g}"))


def between(estimate: Any) -> str:
    """Format the interval of a count, from its `lower` to its `upper` end."""
    lower, upper = roughly(estimate.lower), roughly(estimate.upper)
    return lower if lower == upper else f"{lower} to {upper}"


def number(value: float) -> str:
    """Format a value to three digits, with an exponent only if it is very small."""
    if not math.isfinite(value) or abs(value) >= 999.5:
        return roughly(value)
    return f"{value + 0.0:.3g}".replace("-", "−")


def ratio(value: float) -> str:
    return f"{value:,.2f}" if math.isfinite(value) else MISSING


def percent(share: float) -> str:
    return f"{share:.0%}" if math.isfinite(share) else MISSING


def chance(probability: float) -> str:
    """Format a probability. It is never 0 or 100%, which a finite sample cannot show."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else percent(probability)


def day(value: object) -> str:
    """Format a date as in "8 Mar 2026", or a day number as in "day 12"."""
    when = as_day(value)
    return f"{when.day} {when:%b %Y}" if isinstance(when, dt.date) else f"day {when}"


def counted(count: int, noun: str) -> str:
    """Put a number before a noun, in the plural unless it is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
