"""One series' outlook in numbers: its trend, its totals, and what each plan averts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.heading import LIKELY, MARKED, Heading, is_below, spread_batches
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.posterior import INTERVAL, Posterior
from abm_sandwich.forecasting.summary import Findings, Questions
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.model.scenarios import BASELINE, averted_by, per_doses_by
from abm_sandwich.report.wording import Units, day, span

VERY_LIKELY = 0.9
# Reports without a case, by the days in a step, after which a trend means nothing.
QUIET_REPORTS = {1: 14, 7: 3}
TRENDS = {
    "growing": "growing",
    "unclear": "no clear trend",
    "steady": "steady",
    "shrinking": "shrinking",
    "quiet": "no recent cases",
    "unreliable": "no reliable answer",
}
_INTERVAL_COLUMNS = [level_index(level) for level in INTERVAL]


class Estimate(NamedTuple):
    """A median within its 90% interval."""

    lower: float
    median: float
    upper: float


@dataclass(frozen=True, eq=False)
class Outlook:
    """Holds one series' forecast, and reads the numbers of the page off it.

    The `posterior` is the series' own, or that of the series which it follows.
    """

    posterior: Posterior
    forecast: Forecast
    questions: Questions = field(default_factory=Questions)
    unit: str | None = None

    @property
    def curve(self) -> Epicurve:
        return self.forecast.curve

    @property
    def name(self) -> str:
        """The location, with the ages where a group stands in for a total that is not forecast."""
        ages = self.curve.age_group
        return self.curve.name if ages == ALL_AGES else f"{self.curve.name}, ages {ages}"

    @property
    def location(self) -> str:
        return self.curve.location

    @property
    def threshold(self) -> float | None:
        return self.questions.threshold_for(self.curve)

    @property
    def stay_days(self) -> float | None:
        return self.questions.stay_for(self.curve)

    @cached_property
    def findings(self) -> Findings:
        return self.forecast.findings(self.questions)

    @property
    def heading(self) -> Heading:
        return self.findings.heading

    @cached_property
    def units(self) -> Units:
        return Units.of(self.curve, self.forecast.abm.series, self.unit)

    @cached_property
    def last_day(self) -> str:
        return day(self.curve.day_at(len(self.curve) - 1 + self.forecast.horizon))

    @property
    def is_summed(self) -> bool:
        """Whether the values add up over time, as shares and counts of who is ill now do not."""
        return bool(self.units.per)

    @property
    def period(self) -> str:
        if not self.is_summed:
            return f"on {self.last_day}"
        return f"in the {span(self.forecast.horizon, self.curve.unit)} to {self.last_day}"

    @cached_property
    def rt(self) -> Estimate | None:
        """The present Rt. It is None for a model that runs from day 1, which has no state."""
        if not self.posterior.has_present:
            return None
        summary = self.posterior.summary
        row = list(summary["parameter"]).index("Rt")
        return Estimate(*(float(summary[end][row]) for end in Estimate._fields))

    @cached_property
    def trend(self) -> str:
        """A key of `TRENDS`."""
        if not self.posterior.check.is_trusted:
            return "unreliable"
        if not self.used_counts[-QUIET_REPORTS[self.curve.step_days] :].any():
            return "quiet"
        return self.heading.trend

    @property
    def has_trend(self) -> bool:
        return self.trend not in ("quiet", "unreliable")

    @property
    def is_only_possible(self) -> bool:
        """Whether the median grows or shrinks, with too few paths to call that likely."""
        return self.trend in ("growing", "shrinking") and self.heading.confidence < LIKELY

    @property
    def verdict(self) -> str:
        turn = " from here" * self.is_turning
        if self.trend not in ("growing", "shrinking"):
            return TRENDS[self.trend].capitalize() + turn
        is_sound = self.posterior.check.flag not in ("misfit", "short", "incomplete")
        odds = "Possibly" if self.is_only_possible else "Probably"
        if self.heading.confidence >= VERY_LIKELY and is_sound:
            odds = "Very likely"
        return f"{odds} {self.trend}{turn}"

    @cached_property
    def last_move(self) -> str:
        """Whether the last counts clearly "rose" or "fell", or else nothing."""
        spread = spread_batches(replace(self.curve, counts=self.findings.used))
        steps, used = self.heading.past_steps, spread[~np.isnan(spread)]
        last, before = used[-steps:].sum(), used[-2 * steps : -steps].sum()
        is_clear = is_below(min(last, before), 1 / MARKED, max(last, before), self.units.is_count)
        return ("rose" if last > before else "fell") * (is_clear and len(used) >= 2 * steps)

    @property
    def is_turning(self) -> bool:
        """Whether the forecast does not go on as the last counts went."""
        goes_on = (self.last_move, self.trend) in (("rose", "growing"), ("fell", "shrinking"))
        return (
            bool(self.last_move)
            and self.trend in ("growing", "steady", "shrinking")
            and not goes_on
        )

    @cached_property
    def totals(self) -> dict[str, Estimate]:
        """The best model's sums over the horizon; see `Forecast.totals`."""
        totals = self.forecast.view(self.forecast.best).totals.items()
        return {name: Estimate(lower, median, upper) for name, (median, lower, upper) in totals}

    def outcome(self, scenario: str = BASELINE) -> Estimate:
        """Return a scenario's total over the horizon or, where none is summed, its last value."""
        return self.totals[scenario] if self.is_summed else self.by_step(scenario)[-1]

    @cached_property
    def expected(self) -> Estimate:
        """The forecast that the page leads with."""
        return self.outcome()

    def by_step(self, scenario: str = BASELINE) -> list[Estimate]:
        """Return the median and the 90% interval of each step in a scenario."""
        quantiles = self.forecast.view(self.forecast.best).quantiles[scenario]
        return [Estimate(*row) for row in quantiles[:, _INTERVAL_COLUMNS].tolist()]

    @cached_property
    def before(self) -> float:
        """The counterpart of `expected` in the last counts, or NaN if any was not used."""
        points = self.forecast.horizon if self.is_summed else 1
        counts = self.findings.used[-points:]
        return float(counts.sum()) if len(counts) == points else np.nan

    @cached_property
    def used_counts(self) -> np.ndarray:
        """The counts that were used, without their gaps."""
        return self.findings.used[~np.isnan(self.findings.used)]

    def is_reached(self, quantity: str) -> bool:
        """Tell whether any scenario shows a quantity of the summary within the horizon."""
        found = (each.get(quantity) for each in self.findings.values())
        return any(finding and finding.median is not None for finding in found)

    def averted(self, scenario: str) -> Estimate:
        return self.totals[averted_by(scenario)]

    def averted_share(self, scenario: str) -> float:
        """Return the median that a scenario averts, over the median without it."""
        total = self.totals[BASELINE].median
        return self.averted(scenario).median / total if total else np.nan

    def averted_per_doses(self, scenario: str) -> Estimate | None:
        """Return what a scenario averts for every 1,000 doses that it gives in the location."""
        return self.totals.get(per_doses_by(scenario))
