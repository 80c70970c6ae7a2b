"""One series' answer in plain words: where it is heading, how many cases, how sure."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from abm_sandwich.forecasting.heading import MARKED
from abm_sandwich.forecasting.posterior import INTERVAL
from abm_sandwich.forecasting.seasons import has_fallen
from abm_sandwich.model.days import as_day, day_number
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.scenarios import BASELINE, INTERVENTION, UNCHANGED
from abm_sandwich.report import milestones
from abm_sandwich.report.assumptions import DELAY_DAYS, assumptions, last_seen, unseen_days
from abm_sandwich.report.outlook import VERY_LIKELY, Estimate, Outlook
from abm_sandwich.report.wording import Units, chance, counted, day, ratio, span, stream_label

# The factor by which an interval counts as wide.
WIDE_RANGE = 10
# A delay of this share of the horizon hides much of what a plan does.
LATE_SHARE = 1 / 3
# Over this many days, a projected Rt can differ enough from the last one shown to give both.
LONG_DELAY_DAYS = 7


class Answer(Outlook):
    """Puts an `Outlook` into the sentences of the page."""

    def assumptions(self) -> list[str]:
        """Say what the fit needs that the user did not say, if this series is the fitted one."""
        if not self.has_trend or self.posterior.curve.key != self.curve.key:
            return []
        fitted = self.posterior.used_counts
        recent = fitted[~np.isnan(fitted)][-self.heading.past_steps :]
        noun = self.units.noun if self.units.is_count else "reports"
        level = recent.mean() / self.curve.step_days
        return assumptions(self.posterior, level, noun, self.units.is_count)

    def sentences(self) -> list[str]:
        """Say where the counts are heading and how many to expect, or why that cannot be said."""
        if self.trend == "unreliable":
            return ["The model cannot reproduce these counts, so it gives no forecast to act on."]
        if self.trend == "quiet":
            used, units = self.used_counts, self.units
            reports = len(used) - len(np.trim_zeros(used, "b"))
            return [
                f"The last {counted(reports, 'usable report')} held no case. The forecast, "
                f"{units.between(self.expected)}{units.total} {self.period}, rests on the "
                "model's assumptions more than on the data. It does not rule out a new outbreak."
            ]
        return [self._describe_heading() + self._describe_rt(), self._describe_cases()]

    def replies(self) -> list[tuple[str, str]]:
        """Pair each question that can be answered with its answer."""
        questions = ["Is it growing?", "How many?" if self.units.is_count else "How high?"]
        replies = list(zip(questions if self.has_trend else [""], self.sentences(), strict=True))
        if self.trend == "unreliable":
            return replies
        if self.used_counts.any():
            replies.append(("When is the peak, and the end?", self._describe_wave()))
        replies += self.asked_replies()
        if UNCHANGED in self.findings:
            replies.append(("What if nothing slows it?", self._describe_unchanged()))
        if self.forecast.planned:
            effects = [self.describe_scenario(name) for name in self.forecast.planned]
            replies.append(
                ("What would action change?", " ".join(effects) + self._describe_late_effects())
            )
        return replies

    def asked_replies(self) -> list[tuple[str, str]]:
        """Answer the user's questions about beds and a threshold, if they are about this series."""
        replies, units = [], Units("occupied beds") if self.stay_days else self.units
        if self.stay_days:
            replies.append(("How many beds?", self._describe_beds(units)))
        if self.threshold is not None:
            question = f"Will we pass {self.threshold:,.10g}{units.sign}{units.rate}?"
            reply = milestones.describe_threshold(self.findings[BASELINE], self.last_day)
            replies.append((question, reply))
        return replies

    def describe_scenario(self, name: str = INTERVENTION, where: str = "") -> str:
        """Say how many cases a scenario would avert or add, or what share it would leave."""
        subject, units = "The intervention" if name == INTERVENTION else f"“{name}”", self.units
        if not units.is_count:
            return f"{subject} would give about {self.spell(self.outcome(name), where)}."
        lower, median, upper = averted = self.averted(name)
        noun = units.noun if self.is_summed else f"person-{self.curve.unit}s of illness"
        if not any(averted):
            return f"{subject} would change nothing{where} by {self.last_day}."
        is_worse = lower + upper < 0 if median == 0 else median < 0
        change = Estimate(-upper, -median, -lower) if is_worse else averted
        return (
            f"{subject} would {'add' if is_worse else 'avert'} about "
            f"{units.value(change.median)} {noun}{where} by {self.last_day} "
            f"(90% interval {units.between(change)})."
        )

    def spell(self, outcome: Estimate, where: str = "") -> str:
        """Spell an `outcome` with its period and its interval."""
        return (
            f"{self.units.value(outcome.median)}{self.units.total}{where} {self.period} "
            f"(90% interval {self.units.between(outcome)})"
        )

    def _describe_wave(self) -> str:
        found, wave = self.findings[BASELINE], self.findings.wave
        peak, date = self._describe_peak("peak_size", "peak_date", self.units), found["peak_date"]
        if date.median is None:
            return peak
        is_old = day_number(as_day(date.median)) <= day_number(self.curve.end) - 7
        used = replace(self.curve, counts=self.findings.used)
        if is_old and self.trend in ("steady", "unclear") and not has_fallen(used, wave):
            return "The counts have stayed near one level, and show no wave with a peak or an end."
        is_ahead = day_number(as_day(date.median)) > day_number(self.curve.end)
        size, line = found["peak_size"].median, max(step.median for step in self.by_step())
        if is_ahead and isinstance(size, int | float) and size > MARKED * line:
            peak += " The forecast's line is lower, since its paths peak at different times."
        return (
            f"{peak} {milestones.describe_end(found, self.curve, wave, self.units, self.last_day)}"
        )

    def _describe_peak(self, size: str, date: str, units: Units) -> str:
        found, is_growing = self.findings[BASELINE], self.trend == "growing"
        return milestones.describe_peak(
            found[size], found[date], self.curve, units, self.last_day, is_growing
        )

    def _describe_beds(self, units: Units) -> str:
        median, lower, upper = map(units.value, self.findings.last_beds)
        expected = (
            f"With a mean stay of {self.stay_days:g} days, expect about {median} to be occupied "
            f"on {self.last_day} (90% interval {lower} to {upper})."
        )
        if self.findings[BASELINE]["peak_beds"].median is None:
            return expected
        return f"{expected} {self._describe_peak('peak_beds', 'peak_beds_date', units)}"

    def _describe_unchanged(self) -> str:
        when = (
            f"were on {day(last_seen(self.posterior))}"
            if unseen_days(self.posterior)
            else "are now"
        )
        return (
            "The forecast allows that growth slows, as it usually does. If contacts stay as they "
            f"{when}, the model expects about {self.spell(self.outcome(UNCHANGED))}."
        )

    def _describe_heading(self) -> str:
        heading, units, unit = self.heading, self.units, self.curve.unit
        last = "last complete" if np.isnan(self.findings.used[-1]) else "last"
        past = f"the {last} {span(heading.past_steps, unit)}"
        is_part_week = heading.steps < min(7 // self.curve.step_days, heading.past_steps)
        past = f"on the same weekdays of {past}" if is_part_week else f"in {past}"
        turn = f"The last counts {self.last_move}, but the"
        return (
            f"{turn if self.is_turning else 'The'} forecast averages about "
            f"{units.mean(heading.ahead)}{units.rate} over the next {span(heading.steps, unit)}, "
            f"against {units.mean(heading.level)} {past}. "
            f"The chance of a {'fall' if self.trend == 'shrinking' else 'rise'} is {self._odds}."
        )

    @property
    def _odds(self) -> str:
        rise = self.heading.chance_of_rise
        return chance(1 - rise if self.trend == "shrinking" else rise)

    def _describe_rt(self) -> str:
        """Give the last Rt that reports show and, if that is some days old, its projection."""
        if self.rt is None:
            return ""
        posterior, fitted = self.posterior, self.posterior.curve
        is_delayed = unseen_days(posterior) >= LONG_DELAY_DAYS
        today = day(fitted.day_at(len(fitted) - 1 - posterior.lag))
        shown = posterior.main_state if is_delayed else posterior.main_draws
        lower, median, upper = map(
            ratio, np.quantile(shown["Rt"], INTERVAL) if is_delayed else self.rt
        )
        seen = (
            f" On {day(last_seen(posterior)) if is_delayed else today} each case infected about "
            f"{median} people (Rt; 90% interval {lower} to {upper}).{self._describe_pace(shown)}"
        )
        if is_delayed:
            lower, median, upper = map(ratio, self.rt)
            seen += f" For {today} the model projects an Rt of {median} ({lower} to {upper})."
        if self._days_behind >= DELAY_DAYS and self.forecast.following:
            seen += (
                f" Rt comes from {stream_label(self.forecast.following.stream)}, which the model "
                f"takes {self.units.noun} to follow by about {counted(self._days_behind, 'day')}."
            )
        return seen

    @property
    def _days_behind(self) -> int:
        """How far this stream lies behind the one on which the model was calibrated."""
        following = self.forecast.following
        return round(following.extra_delay_days[0]) if following else 0

    def _describe_late_effects(self) -> str:
        """Warn that the horizon is too short for this stream to show what a plan does."""
        delay = round(self.posterior.delay_days) + self._days_behind
        if delay < LATE_SHARE * self.forecast.horizon * self.curve.step_days:
            return ""
        return (
            f" An effect takes about {counted(delay, 'day')} to reach {self.units.noun}, so much "
            f"of it comes after {self.last_day}. A longer horizon would show it."
        )

    def _describe_pace(self, draws: Values) -> str:
        """Give the doubling time if Rt agrees with the forecast, and a reason if it does not."""
        above = round(float(np.mean(draws["Rt"] > 1)), 2)
        if self.trend not in ("growing", "shrinking") or max(above, 1 - above) < VERY_LIKELY:
            return ""
        is_growing = self.trend == "growing"
        if (above > 0.5) == is_growing:
            days = max(round(np.log(2) / abs(np.median(draws["growth_rate"]))), 1)
            verb = "double" if is_growing else "halve"
            return f" At that pace infections {verb} in about {counted(days, 'day')}."
        if is_growing and np.any(draws.get("imported_share", 0)):
            return " So it is the imported cases that keep the counts rising."
        if is_growing:
            return " So infections may have turned already, though reports are forecast to rise."
        return " So infections may still be rising, though reports are forecast to fall."

    def _describe_cases(self) -> str:
        units, expected, before = self.units, self.expected, "at the last count"
        if self.is_summed:
            before = f"in the {span(self.forecast.horizon, self.curve.unit)} before"
        against = f", against {units.observed(self.before)} {before}" * (not np.isnan(self.before))
        # A total can top the last one while counts fall, if they were far lower a month ago.
        is_near = self.is_summed and self.forecast.horizon == self.heading.steps
        if is_near and self.trend == "shrinking" and expected.median > self.before:
            against += ", when counts were still lower than now"
        elif is_near and self.trend == "growing" and expected.median < self.before:
            against += ", when counts were higher than now"
        is_wide = bool(expected.upper > WIDE_RANGE * (expected.lower + units.is_count))
        return (
            f"Expect about {units.value(expected.median)}{units.total} {self.period}{against}. "
            f"The 90% interval is {units.between(expected)}"
            f"{', a range too wide to plan on one number' * is_wide}.{self._describe_turn()}"
        )

    def _describe_turn(self) -> str:
        """Point out a median forecast that ends elsewhere than its first weeks suggest."""
        week, units = 7 // self.curve.step_days, self.units
        medians = [step.median for step in self.by_step()]
        last, first = float(np.mean(medians[-week:])), self.heading.ahead
        if len(medians) <= self.heading.steps or abs(last - first) < units.is_count / week:
            return ""
        rises, falls = last > MARKED * first, first > MARKED * last
        if (rises and self.trend != "growing") or (falls and self.trend != "shrinking"):
            return (
                f" Later the median forecast {'rises' if rises else 'falls'}, to about "
                f"{units.mean(last)}{units.per} by {self.last_day}."
            )
        return ""
