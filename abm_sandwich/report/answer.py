"""One location's answer in plain words: growing or shrinking, how many cases, how sure."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.hindcast import LIKELY
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.posterior import INTERVAL, Posterior
from abm_sandwich.forecasting.summary import Finding, Questions
from abm_sandwich.model.scenarios import BASELINE, INTERVENTION, UNCHANGED, averted_by
from abm_sandwich.report import milestones
from abm_sandwich.report.wording import between, chance, counted, day, ratio, roughly, whole

VERY_LIKELY = 0.9
# Reports without a case, by the days in a step, after which a trend means nothing.
QUIET_REPORTS = {1: 14, 7: 3}
# Factors by which an interval counts as wide, and a median as having turned.
WIDE_RANGE, TURN = 10, 1.15
TRENDS = {
    "growing": "growing",
    "shrinking": "shrinking",
    "unclear": "no clear trend",
    "quiet": "no recent cases",
    "unreliable": "no reliable answer",
}


class Estimate(NamedTuple):
    """A median within its 90% interval."""

    lower: float
    median: float
    upper: float


@dataclass(frozen=True, eq=False)
class Answer:
    """Puts one location's posterior and forecast into the numbers and sentences of the page."""

    posterior: Posterior
    forecast: Forecast
    questions: Questions = field(default_factory=Questions)
    unit: str | None = None

    @property
    def name(self) -> str:
        return self.forecast.curve.name

    @property
    def threshold(self) -> float | None:
        return self.questions.threshold_for(self.forecast.curve)

    @property
    def findings(self) -> dict[str, dict[str, Finding]]:
        return self.forecast.findings(self.questions)

    @cached_property
    def last_day(self) -> str:
        return day(self.forecast.curve.day_at(len(self.forecast.curve) - 1 + self.forecast.horizon))

    @property
    def location(self) -> str:
        return self.forecast.curve.location

    @property
    def is_prevalence(self) -> bool:
        """Counts of who is ill now, which cannot be added up over time."""
        return self.posterior.model.observe[0] == "prevalence"

    @property
    def noun(self) -> str:
        nouns = {"incidence": "reported cases", "prevalence": "people ill"}
        series = self.posterior.model.observe[0]
        return self.unit or nouns.get(series, f"reported {series}")

    @property
    def period(self) -> str:
        if self.is_prevalence:
            return f"on {self.last_day}"
        return f"in the {self._span} to {self.last_day}"

    @property
    def _span(self) -> str:
        return counted(self.forecast.horizon, self.forecast.curve.unit).removeprefix("1 ")

    @cached_property
    def rt(self) -> Estimate | None:
        """The present Rt. It is None for a model that runs from day 1, which has no state."""
        if not self.posterior.has_present:
            return None
        return Estimate(*np.quantile(self.posterior.draws["Rt"], INTERVAL))

    @cached_property
    def chance_of_growth(self) -> float:
        """The chance that Rt is above 1 or, without Rt, that the next week tops the last."""
        if self.rt is not None:
            return float(np.mean(self.posterior.draws["Rt"] > 1))
        steps = self._trend_steps
        change = self.forecast.samples[:, :steps].mean(axis=1) - self.used_counts[-steps:].mean()
        return float(np.mean(np.heaviside(change, 0.5)))

    @property
    def _trend_steps(self) -> int:
        """The steps on each side of the present that are compared where there is no Rt."""
        return min(self.posterior.model.week, self.forecast.horizon, len(self.used_counts))

    @cached_property
    def trend(self) -> str:
        """A key of `TRENDS`."""
        if not self.posterior.check.is_trusted:
            return "unreliable"
        if not self.used_counts[-QUIET_REPORTS[self.forecast.curve.step_days] :].any():
            return "quiet"
        if self._confidence < LIKELY:
            return "unclear"
        return "growing" if self.chance_of_growth > 0.5 else "shrinking"

    @property
    def _confidence(self) -> float:
        """The chance of the likelier trend, rounded as it is shown, so that the words agree."""
        return round(max(self.chance_of_growth, 1 - self.chance_of_growth), 2)

    @property
    def has_trend(self) -> bool:
        return self.trend not in ("quiet", "unreliable")

    @property
    def verdict(self) -> str:
        if self.trend not in ("growing", "shrinking"):
            return TRENDS[self.trend].capitalize()
        is_clear = self._confidence >= VERY_LIKELY
        is_sound = self.posterior.check.flag not in ("misfit", "short", "incomplete")
        return f"{'Very likely' if is_clear and is_sound else 'Probably'} {self.trend}"

    @cached_property
    def totals(self) -> dict[str, Estimate]:
        """The best model's sums over the horizon; see `Forecast.totals`."""
        forecast = self.forecast
        totals = forecast.view(forecast.best).totals.items()
        return {name: Estimate(lower, median, upper) for name, (median, lower, upper) in totals}

    @property
    def expected(self) -> Estimate:
        """The forecast that the page leads with: the horizon's total, or the last prevalence."""
        return self.by_step()[-1] if self.is_prevalence else self.totals["baseline"]

    def by_step(self, scenario: str = BASELINE) -> list[Estimate]:
        """Return the median and the 90% interval of each step in a scenario."""
        columns = [level_index(level) for level in INTERVAL]
        quantiles = self.forecast.scenario_quantiles(self.forecast.best, scenario)
        return [Estimate(*row) for row in quantiles[:, columns]]

    @property
    def before(self) -> float:
        """The counterpart of `expected` in the last counts, or NaN if any was not used."""
        points = 1 if self.is_prevalence else self.forecast.horizon
        counts = self.posterior.used_counts[-points:]
        return float(counts.sum()) if len(counts) == points else np.nan

    def sentences(self) -> list[str]:
        """Say whether cases are growing and how many to expect, or why that cannot be said."""
        if self.trend == "unreliable":
            return ["The model cannot reproduce these counts, so it gives no forecast to act on."]
        if self.trend == "quiet":
            used = self.used_counts
            reports = len(used) - len(np.trim_zeros(used, "b"))
            return [
                f"The last {counted(reports, 'usable report')} held no case. "
                f"The forecast, {between(self.expected)} {self.noun} {self.period}, rests on the "
                "model's assumptions more than on the data. It does not rule out a new outbreak."
            ]
        return [self._describe_trend(), self._describe_cases()]

    def replies(self) -> list[tuple[str, str]]:
        """Pair each question that can be answered with its answer."""
        curve, found = self.forecast.curve, self.findings[BASELINE]
        replies = [("", " ".join(self.sentences()))]
        if self.has_trend:
            replies = list(zip(("Is it growing?", "How many?"), self.sentences(), strict=True))
        if self.trend == "unreliable":
            return replies
        if self.used_counts.any():
            peak = milestones.describe_peak(found, curve, self._rate, self.last_day)
            end = milestones.describe_end(found, self.noun, self._first_day, self.last_day)
            replies.append(("When is the peak, and the end?", f"{peak} {end}"))
        if "peak_beds" in found:
            beds = milestones.describe_peak(
                found, curve, "occupied beds", self.last_day, "peak_beds"
            )
            stay = f"With a mean stay of {self.questions.stay_days:g} days:"
            replies.append(("How many beds?", f"{stay} {beds[0].lower()}{beds[1:]}"))
        if self.threshold is not None:
            what = "occupied beds" if self.questions.stay_days else self._rate
            question = f"Will we pass {self.threshold:,.10g} {what}?"
            replies.append((question, milestones.describe_threshold(found, self.last_day)))
        if UNCHANGED in self.findings:
            replies.append(("What if nothing slows it?", self._describe_unchanged()))
        if self.forecast.planned:
            effects = [self.describe_scenario(name) for name in self.forecast.planned]
            replies.append(("What would action change?", " ".join(effects)))
        return replies

    def averted(self, scenario: str) -> Estimate | None:
        return self.totals.get(averted_by(scenario))

    @property
    def _rate(self) -> str:
        return self.noun if self.is_prevalence else f"{self.noun} a {self.forecast.curve.unit}"

    @property
    def _first_day(self) -> str:
        return day(self.forecast.curve.day_at(self.questions.first_position(self.forecast.curve)))

    def _describe_unchanged(self) -> str:
        expected = self.totals[UNCHANGED]
        if self.is_prevalence:
            expected = self.by_step(UNCHANGED)[-1]
        return (
            "The forecast allows that people react to a rise. If contacts stay as they are now, "
            f"expect about {roughly(expected.median)} {self.noun} {self.period} "
            f"(90% interval {between(expected)})."
        )

    def describe_scenario(self, name: str = INTERVENTION, where: str = "") -> str:
        """Say how many cases a scenario would avert or add."""
        subject = "The intervention" if name == INTERVENTION else f"“{name}”"
        lower, median, upper = averted = self.totals[averted_by(name)]
        unit = self.forecast.curve.unit
        noun = f"person-{unit}s of illness" if self.is_prevalence else self.noun
        is_worse = lower + upper < 0 if median == 0 else median < 0
        change = Estimate(-upper, -median, -lower) if is_worse else averted
        return (
            f"{subject} would {'add' if is_worse else 'avert'} about "
            f"{roughly(change.median)} {noun}{where} by {self.last_day} "
            f"(90% interval {between(change)})."
        )

    @property
    def used_counts(self) -> np.ndarray:
        """The counts that the calibrator saw, without their gaps."""
        counts = self.posterior.used_counts
        return counts[~np.isnan(counts)]

    def _describe_trend(self) -> str:
        is_falling = self.trend == "shrinking"
        odds = chance(1 - self.chance_of_growth if is_falling else self.chance_of_growth)
        if self.rt is None:
            span = counted(self._trend_steps, self.forecast.curve.unit).removeprefix("1 ")
            side = "lower" if is_falling else "higher"
            return f"The chance of {side} counts in the next {span} than in the last is {odds}."
        curve = self.forecast.curve
        when = day(curve.day_at(len(curve) - 1 - self.posterior.lag))
        lower, median, upper = map(ratio, self.rt)
        return (
            f"The chance that infections were {'falling' if is_falling else 'rising'} on {when} "
            f"is {odds}. Each case infected about {median} people "
            f"(Rt; 90% interval {lower} to {upper}).{self._describe_pace()}"
        )

    def _describe_pace(self) -> str:
        if self.trend not in ("growing", "shrinking"):
            return ""
        days = np.log(2) / abs(np.median(self.posterior.draws["growth_rate"]))
        verb = "double" if self.trend == "growing" else "halve"
        return f" At that pace they {verb} in about {counted(max(round(days), 1), 'day')}."

    def _describe_cases(self) -> str:
        when = "at the last count" if self.is_prevalence else f"in the {self._span} before"
        against = "" if np.isnan(self.before) else f", against {whole(self.before)} {when}"
        is_wide = bool(self.expected.upper > WIDE_RANGE * (self.expected.lower + 1))
        return (
            f"Expect about {roughly(self.expected.median)} {self.noun} {self.period}{against}. "
            f"The 90% interval is {between(self.expected)}"
            f"{', a range too wide to plan on one number' * is_wide}.{self._describe_turn()}"
        )

    def _describe_turn(self) -> str:
        """Point out a median forecast that goes against the present trend."""
        medians = [step.median for step in self.by_step()]
        week = self.posterior.model.week
        first, last = sum(medians[:week]), sum(medians[-week:])
        if len(medians) >= 2 * week and self.trend == "growing" and TURN * last < first:
            return " The median forecast falls within that time, despite the present growth."
        if len(medians) >= 2 * week and self.trend == "shrinking" and last > TURN * first:
            return " The median forecast rises within that time, despite the present fall."
        return ""
