"""The trend, the present wave's peak, size and end, and a threshold, read off a forecast's paths.

Each path continues the observed counts. A path that is still high at the horizon's end does not
show its peak or its end, and where half of the paths do not, there is no answer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.data.epicurve import ALL_AGES, Epicurve
from abm_sandwich.data.origin import is_stale
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.beds import future_beds, past_beds
from abm_sandwich.forecasting.heading import Heading, heading_of
from abm_sandwich.forecasting.levels import SUMMARY_LEVELS
from abm_sandwich.forecasting.seasons import OVER, PAST_PEAK, Wave, present_wave
from abm_sandwich.forecasting.trajectories import Array, Trajectories, sample_quantiles
from abm_sandwich.model.days import Day
from abm_sandwich.model.scenarios import BASELINE

# A path is over once its weeks have been quiet for this many days: one week may be chance.
QUIET_DAYS = 14
# Its size is final by then, or once it has peaked and those last days add under this share, which
# is small beside the size's interval.
SETTLED = 0.02
MAX_STAY_DAYS = 365
ALREADY_ABOVE = " The last count is above it already."
_LEVELS = tuple(SUMMARY_LEVELS.values())

Marks = NDArray[np.bool]


@dataclass(frozen=True, kw_only=True)
class Questions:
    """What to ask of a forecast besides its peak, its size and its end.

    Args:
        threshold: A count per step or, with `stay_days`, a number of beds; or one by location.
        stay_days: The mean stay in hospital, which turns admissions into occupied beds.
        since: The outbreak's first day. By default, that of the present wave.
        stream: The stream that `threshold` and `stay_days` are about, which `about` chooses.
    """

    threshold: float | Mapping[str, float] | None = None
    stay_days: float | None = None
    since: Day | str | None = None
    stream: str | None = None

    def __post_init__(self) -> None:
        given = self.threshold
        for level in given.values() if isinstance(given, Mapping) else [given or 0]:
            if not isinstance(level, Real) or not 0 <= float(level) < np.inf:
                raise InputError(f"threshold must be a number of 0 or more, got {level!r}.")
        if isinstance(given, Mapping):
            object.__setattr__(self, "threshold", {location_key(k): v for k, v in given.items()})
        stay = 1 if self.stay_days is None else self.stay_days
        if not isinstance(stay, Real) or not 1 <= float(stay) <= MAX_STAY_DAYS:
            raise InputError(f"stay_days must lie in 1…{MAX_STAY_DAYS}, got {stay!r}.")

    def about(self, curves: Sequence[Epicurve], series: str = "incidence") -> Questions:
        """Choose the stream to ask of, and refuse what cannot be asked of these curves.

        It is the first stream or, for beds, the first that counts admissions if any does.
        """
        if isinstance(self.threshold, Mapping):
            known = {key for curve in curves for key in _keys(curve)}
            for name in self.threshold.keys() - known:
                raise InputError(f"There is a threshold for {name!r}, but no such location.")
        admissions = (c for c in curves if c.kind == "admissions" and c.measure == "count")
        stream = stream_order(curves)[0]
        first = next(curve for curve in curves if curve.stream == stream)
        asked = next(admissions, first) if self.stay_days else first
        if self.stay_days and (series != "incidence" or asked.measure != "count"):
            raise InputError("stay_days needs counts of new admissions, and these are not.")
        if (self.threshold is not None or self.stay_days) and is_stale(asked.stream, curves):
            raise InputError(
                f"The threshold or the stay is about {asked.stream!r}, which is stale and gets no "
                "forecast. Leave that stream out, or name another first."
            )
        if self.since is not None and self.first_position(asked) >= len(asked):
            raise InputError(f"since is {self.since}, after the last count on {asked.end}.")
        return replace(self, stream=asked.stream)

    def threshold_for(self, curve: Epicurve) -> float | None:
        """Return the threshold that applies to a series, if any. Age groups have none."""
        if self.stream not in (None, curve.stream) or curve.age_group != ALL_AGES:
            return None
        if not isinstance(self.threshold, Mapping):
            return self.threshold
        return next((self.threshold[key] for key in _keys(curve) if key in self.threshold), None)

    def stay_for(self, curve: Epicurve) -> float | None:
        """Return the mean stay, if the series is one whose beds were asked for."""
        return self.stay_days if self.stream in (None, curve.stream) else None

    def first_position(self, curve: Epicurve) -> int:
        """Return the position in the curve of the first count since `since`."""
        days = 0 if self.since is None else curve.days_to(self.since)
        return max(-(-days // curve.step_days), 0)


def stream_order(curves: Sequence[Epicurve]) -> list[str]:
    """List the streams in the order in which they were given, though some places lack some."""
    by_place: dict[str, dict[str, None]] = {}
    for curve in curves:
        by_place.setdefault(curve.location, {})[curve.stream] = None
    fullest_first = sorted(by_place.values(), key=len, reverse=True)
    return list(dict.fromkeys(stream for streams in fullest_first for stream in streams))


class Finding(NamedTuple):
    """A median and its 90% interval, with None for what lies beyond the horizon.

    `chance` is the share of the paths in which the event has come by the horizon's end.
    """

    median: float | Day | None
    lower: float | Day | None
    upper: float | Day | None
    chance: float
    note: str = ""


class Findings(dict[str, dict[str, Finding]]):
    """Each quantity's `Finding` by scenario, with the baseline's `heading` and present `wave`.

    `used` are the counts that these rest on: nowcast where there is one, and NaN if set aside.
    `last_beds` are the median and the 90% interval of the beds at the horizon, if asked for.
    """

    def __init__(self, heading: Heading, wave: Wave, used: Array) -> None:
        super().__init__()
        self.heading, self.wave, self.used = heading, wave, used
        self.last_beds: list[float] = []


def findings(
    curve: Epicurve,
    nowcast: Array,
    scenarios: Mapping[str, Trajectories],
    questions: Questions,
    set_aside: ArrayLike = (),
) -> Findings:
    """Read the `Findings` off one series' paths.

    The counts at the positions `set_aside` add to the sizes, but tell of no peak and no trend.
    """
    used = curve.counts.copy()
    used[np.asarray(set_aside, dtype=int)] = np.nan
    if revised := min(nowcast.shape[1], len(used)):
        used[-revised:] = np.median(nowcast[:, -revised:], axis=0)
    settled, baseline = replace(curve, counts=used), scenarios[BASELINE].paths[:, 0]
    heading = heading_of(settled, baseline)
    wave = Wave(min(questions.first_position(curve), len(curve) - 1))
    if questions.since is None:
        wave = present_wave(settled, baseline, heading.trend == "growing")
    past, level = np.nan_to_num(used[wave.first :]), questions.threshold_for(curve)
    unused = float(np.nansum(curve.counts[wave.first :][np.isnan(used[wave.first :])]))
    by_scenario, stay = Findings(heading, wave, used), questions.stay_for(curve)
    for name, trajectories in scenarios.items():
        paths = trajectories.paths[:, 0]
        curves = _WholeCurves(curve, wave, past, paths, nowcast)
        found = dict(zip(("peak_size", "peak_date"), curves.peak(), strict=True))
        if trajectories.series != "prevalence" and curve.measure == "count":
            found |= curves.sizes(unused)
        found["end_date"] = curves.end()
        if stay:
            beds = past_beds(settled, stay)[wave.first :].round()
            ahead = future_beds(curve, paths, stay)
            if name == BASELINE:
                by_scenario.last_beds = _numbers(ahead[:, -1])
            curves = _WholeCurves(curve, wave, beds, ahead)
            found |= zip(("peak_beds", "peak_beds_date"), curves.peak(), strict=True)
        if level is not None:
            found |= curves.passing(level, "beds" if stay else f"a {curve.unit}")
        by_scenario[name] = found
    return by_scenario


class _WholeCurves:
    """The observed counts of a wave, continued by each path: (steps, draws)."""

    def __init__(
        self,
        curve: Epicurve,
        wave: Wave,
        past: Array,
        paths: np.ndarray,
        nowcast: Array | None = None,
    ) -> None:
        self._curve, self._first, self._now = curve, wave.first, len(past)
        counts = np.empty((len(past) + paths.shape[1], len(paths)))
        counts[: len(past)], counts[len(past) :] = past[:, None], paths.T
        if nowcast is not None and (revised := min(nowcast.shape[1], len(past))):
            counts[len(past) - revised : len(past)] = np.nan_to_num(nowcast.T[-revised:])
        self._counts = counts
        weeks = self._of_wave = counts[: wave.stop and wave.stop - wave.first]
        if curve.step_days == 1:
            weeks = weeks.cumsum(axis=0)
            weeks[7:] -= weeks[:-7].copy()
        highest = weeks.max(axis=0)
        self._has_peaked = weeks[-1] < PAST_PEAK * highest
        self._is_active = weeks >= np.maximum(OVER * highest, 1e-12)
        self._is_over = ~self._is_active[-QUIET_DAYS // curve.step_days :].any(axis=0)
        self._is_over &= highest > 0
        if wave.stop is not None:
            self._is_over |= self._has_peaked

    def peak(self) -> tuple[Finding, Finding]:
        """The wave's highest count and its date."""
        return (
            self._size(self._of_wave.max(axis=0), self._has_peaked, "peak"),
            self._date(self._of_wave.argmax(axis=0), self._has_peaked, "peak"),
        )

    def sizes(self, set_aside: float) -> dict[str, Finding]:
        """The wave's final size, and the cases up to the horizon's end."""
        totals = self._of_wave.sum(axis=0) + set_aside
        median, lower, upper = _numbers(self._counts.sum(axis=0) + set_aside)
        note = f"From {self._curve.day_at(self._first)} to {self._last_day}."
        latest = self._of_wave[-QUIET_DAYS // self._curve.step_days :].sum(axis=0)
        is_final = self._is_over | (self._has_peaked & (latest < SETTLED * totals))
        return {
            "final_size": self._size(totals, is_final, "end"),
            "size_at_horizon": Finding(median, lower, upper, 1.0, note),
        }

    def end(self) -> Finding:
        """The date of the last case in an active week."""
        from_last = (self._is_active & (self._of_wave > 0))[::-1].argmax(axis=0)
        return self._date(len(self._of_wave) - 1 - from_last, self._is_over, "end")

    def passing(self, level: float, unit: str) -> dict[str, Finding]:
        """The chance of a count above `level` within the horizon and, if so, the first date."""
        is_above = self._counts[self._now :] > level
        passes = is_above.any(axis=0)
        chance, note = float(passes.mean()), f"Above {level:,.10g} {unit} by {self._last_day}."
        if np.median(self._counts[self._now - 1]) > level:
            note += ALREADY_ABOVE
        when = Finding(None, None, None, chance, "No path passes the threshold within the horizon.")
        if passes.any():
            median, lower, upper = self._days(self._now + is_above[:, passes].argmax(axis=0))
            when = Finding(median, lower, upper, chance, "Among the paths that pass the threshold.")
        return {
            "threshold_chance": Finding(chance, None, None, chance, note),
            "threshold_date": when,
        }

    @property
    def _last_day(self) -> Day:
        return self._curve.day_at(self._first + len(self._counts) - 1)

    def _size(self, values: Array, is_reached: Marks, event: str) -> Finding:
        chance = float(is_reached.mean())
        if chance <= 0.5:
            return self._unanswered(chance, event)
        note = (
            f"{1 - chance:.0%} of paths do not {event} by {self._last_day}, and count up to then."
        )
        median, lower, upper = _numbers(values)
        return Finding(median, lower, upper, chance, note * (chance < SUMMARY_LEVELS["upper"]))

    def _date(self, positions: NDArray[np.intp], is_reached: Marks, event: str) -> Finding:
        chance = float(is_reached.mean())
        if chance <= 0.5:
            return self._unanswered(chance, event)
        # A path that is still high has its highest count so far, and may yet have a higher one.
        median, lower, _ = self._days(positions)
        upper = self._days(np.where(is_reached, positions, np.inf))[2]
        note = f"{1 - chance:.0%} of paths do not {event} by {self._last_day}, so it may be later."
        return Finding(median, lower, upper, chance, note * (upper is None))

    def _unanswered(self, chance: float, event: str) -> Finding:
        note = f"Beyond the horizon: {1 - chance:.0%} of paths do not {event} by {self._last_day}."
        if not (self._curve.counts > 0).any():
            note = "No case has been reported."
        return Finding(None, None, None, chance, note)

    def _days(self, positions: np.ndarray) -> list[Day | None]:
        return [
            self._curve.day_at(self._first + position) if position < np.inf else None
            for position in sample_quantiles(positions, _LEVELS)
        ]


def _numbers(values: Array) -> list[float]:
    quantiles = sample_quantiles(values, _LEVELS).tolist()
    return [int(value) if value.is_integer() else float(f"{value:.10g}") for value in quantiles]


def _keys(curve: Epicurve) -> list[str]:
    return [location_key(curve.location), location_key(curve.name)]
