"""Forecast the series that a round asks about, each beside the hub's other signals."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.snapshots import cut_at
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.hubs.config import Round, Target
from abm_sandwich.hubs.paths import Paths
from abm_sandwich.hubs.questions import Question, UnanswerableError, observed_targets
from abm_sandwich.hubs.signals import Signal, joined, named_disease
from abm_sandwich.hubs.sources import HubData
from abm_sandwich.model.days import day_number
from abm_sandwich.sandwich import run_sandwich


def newest_count(round_: Round, offset: int) -> dt.date:
    """Return the last date whose count can have been out by a round: horizon 0's at the latest."""
    return round_.date + dt.timedelta(min(offset, -1))


@dataclass(eq=False)
class Forecaster:
    """Makes the paths that answer a round's `questions`, and gathers `notes` on the way.

    `offset` is the days from the round to horizon 0, and `options` go to `run_sandwich`.
    """

    data: HubData
    round: Round
    questions: Sequence[Question]
    populations: Mapping[str, int]
    offset: int
    uses_signals: bool
    options: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    _signals: dict[str, Signal] = field(default_factory=dict)
    _results: dict[tuple[str, ...], SandwichResult] = field(default_factory=dict)

    def paths(self, series: Target) -> Paths:
        """Forecast one series, or raise UnanswerableError. Streams of one panel share the run."""
        own = self._signal(series)
        last, step = day_number(own.curves[0].end), own.curves[0].step_days
        if any((day - last) % step for day in self._days_asked([series])):
            raise InputError(
                f"The data of {series.label!r} end on a {own.curves[0].end:%A}, and the hub's "
                "weeks on another weekday. Date each week by its last day, or give the days from "
                "the round to horizon 0 as --horizon-offset."
            )
        signals = self._beside(own) if self.uses_signals else [own]
        self.notes += own.notes
        if others := [each.series.name for each in signals if each is not own]:
            self.notes.append(f"{series.label!r} is forecast together with {listing(others)}.")
        if (key := tuple(each.series.label for each in signals)) not in self._results:
            self._results[key] = self._run(signals)
        result = self._results[key]
        forecasts = [each for each in result.forecasts if each.curve.stream == series.name]
        if not forecasts:
            raise UnanswerableError("its data are constant, or too old, in every location")
        return Paths.of(forecasts, self.populations)

    def _run(self, signals: list[Signal]) -> SandwichResult:
        """One forecast of the signals, as far ahead as any question about them looks."""
        curves, earlier = joined(signals)
        last = max(day_number(curve.end) for curve in curves)
        furthest = max(self._days_asked([each.series for each in signals]))
        options: dict[str, Any] = self.options | {
            "history": cut_at(self.options.get("history", ()), self._newest),
            "disease": self.options.get("disease") or signals[0].disease,
        }
        steps = max((furthest - last) // curves[0].step_days, 1)
        result = run_sandwich(curves, steps, earlier=earlier, **options)
        name = listing(each.series.label for each in signals)
        self.notes += [f"{name}: {note}" for note in result.notes]
        doubted = dict.fromkeys(
            p.curve.location for p in result.posteriors if not p.check.is_trusted
        )
        if doubted:
            self.notes.append(f"{name}: The model fits {listing(doubted)} badly. Look at them.")
        return result

    def _beside(self, own: Signal) -> list[Signal]:
        """The signals of the same disease and stratum, in the hub's order."""
        signals = []
        for series in self._observed:
            if series.label == own.series.label:
                signals.append(own)
            elif (named_disease(series), series.stratum) == (own.disease, own.series.stratum):
                try:
                    if (other := self._signal(series)).informs(own):
                        signals.append(other)
                except UnanswerableError:
                    continue
                except InputError as error:
                    self.notes.append(f"{series.label!r} is not used as a signal. {error}")
        return signals

    def _signal(self, series: Target) -> Signal:
        if series.label not in self._signals:
            cutoff = self.round.cutoff
            known = self.data.series(series, self._observed, cutoff, self._newest)
            if known is None:
                raise UnanswerableError(
                    f"it has no data from {cutoff} or earlier; {self.data.places_searched}"
                )
            # A hub may spread a target's locations over several model tasks.
            tasks = [each for each in self.round.targets if each.name == series.name] or [series]
            places = dict.fromkeys(str(name) for each in tasks for name in each.allowed("location"))
            signal = Signal.of(series, known, self.round, places, self.populations)
            self._signals[series.label] = signal
        return self._signals[series.label]

    def _days_asked(self, series: list[Target]) -> list[int]:
        labels = {each.label for each in series}
        return [day for q in self.questions if q.series.label in labels for day in q.days]

    @cached_property
    def _observed(self) -> list[Target]:
        targets = observed_targets(self.round)
        return targets + self.data.other_signals(targets)

    @property
    def _newest(self) -> dt.date:
        return newest_count(self.round, self.offset)
