"""How numbers, days, models and parameters are put to a reader."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.age_groups import ALL_AGES, UNKNOWN_AGES
from abm_sandwich.model.days import as_day
from abm_sandwich.model.streams import CASES

MISSING = "–"
# Headers are often in lower case, and "Ed visits" would read as a name.
_ACRONYMS = {"ari", "covid", "ed", "icu", "ili", "rsv", "sari"}

MODELS = {
    "abm": "ABM",
    "sandwich": "Sandwich",
    "baseline": "Flat forecast",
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
    "seasonality": "Yearly swing of log contacts",
    "new_strains": "Weekly chance of a strain that escapes immunity",
    "community": "Share of the population that the outbreak keeps to",
    "contact_change": "Present contacts over the usual ones",
    "other_share": "Share of present reports that have other causes",
    "imported_share": "Share of present cases that were imported",
    "other_cases": "Reports a day that have other causes",
    "delay_days": "Days from becoming infectious to being counted",
}
SCENARIOS = {
    "baseline": "Forecast",
    "unchanged_contacts": "If contacts do not change",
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
    name, is_corrected = model.removesuffix("-corrected"), model.endswith("-corrected")
    return MODELS.get(name, name) + ", corrected" * is_corrected


def scenario_label(scenario: str) -> str:
    return SCENARIOS.get(scenario, scenario)


def age_label(group: str) -> str:
    return {ALL_AGES: "All ages", UNKNOWN_AGES: "Unknown age"}.get(group, group.replace("-", "–"))


def stream_label(stream: str) -> str:
    return " ".join(w.upper() if w in _ACRONYMS else w for w in re.split("[_ ]", stream))


def noun_for(curve: Epicurve, series: str = "incidence", unit: str | None = None) -> str:
    """Name what a curve measures, unless the user's `unit` does."""
    if unit or curve.measure != "count":
        return unit or curve.measure
    return {"incidence": curve.kind, "prevalence": "people ill"}.get(series, series)


def capital(text: str) -> str:
    """Capitalise the first letter and leave the others, as in "ICU admissions"."""
    return text[:1].upper() + text[1:]


def whole(value: float) -> str:
    """Format a count with thousands separators."""
    return f"{round(value):,}".replace("-", "−") if math.isfinite(value) else MISSING


def roughly(value: float) -> str:
    """Format a count to three digits, since more would only seem exact."""
    return whole(float(f"{value:.3g}"))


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


def day_span(first: object, last: object) -> str:
    """Format two days as in "4 Jan to 25 Jan 2026", or as one if they are the same."""
    start, end = day(first), day(last)
    if start == end:
        return end
    is_dated = isinstance(as_day(last), dt.date)
    return f"{start.removesuffix(end[-5:] * is_dated)} to {end}"


def counted(count: int, noun: str) -> str:
    """Put a number before a noun, in the plural unless it is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(steps: int, unit: str) -> str:
    """Spell a stretch of time that follows "the next" or "the last", as "week" or "4 weeks"."""
    return counted(steps, unit).removeprefix("1 ")


def listed(words: Sequence[str]) -> str:
    """Join words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@dataclass(frozen=True)
class Units:
    """Spells one series' values: counts of a `noun` `per` step, or shares with their `sign`."""

    noun: str
    per: str = ""
    is_count: bool = True
    sign: str = ""

    @classmethod
    def of(cls, curve: Epicurve, series: str, unit: str | None) -> "Units":
        """Choose the units of a curve that holds a model's `series`, which the user may name."""
        noun = noun_for(curve, series, unit)
        if curve.measure != "count":
            return cls(noun, is_count=False, sign="%" * (curve.measure == "percentage"))
        if series == "prevalence":
            return cls(noun)
        return cls(f"reported {noun}" if noun == CASES and not unit else noun, f" a {curve.unit}")

    def value(self, value: float) -> str:
        """Spell a value to three digits."""
        return roughly(value) if self.is_count else number(value) + self.sign

    def observed(self, value: float) -> str:
        """Spell a value that was reported, and so is exact."""
        return whole(value) if self.is_count or math.isnan(value) else self.value(value)

    def mean(self, value: float) -> str:
        """Spell a mean, in which a fraction of a case matters if there are few."""
        return f"{round(value, 1):g}" if self.is_count and value < 10 else self.value(value)

    def between(self, estimate: Any) -> str:
        """Spell an interval, from its `lower` to its `upper` end."""
        return " to ".join(dict.fromkeys(map(self.value, (estimate.lower, estimate.upper))))

    @property
    def total(self) -> str:
        """The words that follow a sum, as " admissions"."""
        return f" {self.noun}" * self.is_count

    @property
    def rate(self) -> str:
        """The words that follow one step's value, as " admissions a week"."""
        return self.total + self.per
