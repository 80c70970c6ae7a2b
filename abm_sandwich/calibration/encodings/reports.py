"""The present state of an outbreak as coordinates.

The state is given by what reports pin down, growth and level, so that every joint draw carries on
from the data. The other coordinates are departures from what growth and level imply.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from abm_sandwich.calibration.encodings.encoding import Array, Encoding, Inputs
from abm_sandwich.calibration.encodings.report_inputs import report_inputs, trailing_sum
from abm_sandwich.calibration.weekdays import draw_weekday_factors
from abm_sandwich.calibration.windows import Windows, log_anchor
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.parameters import (
    LATENCY,
    MIN_RT,
    NARROWABLE,
    Values,
    growth_from,
    rt_from,
    with_present,
)
from abm_sandwich.process.outbreaks import past_rt_names
from abm_sandwich.process.state import SHARE_DEVIATION, WEEKDAYS, people_at_risk

# Each coordinate is arcsinh(value ÷ unit): linear within a unit of 0, and logarithmic beyond.
_GROWTH_UNIT = 0.04
_LEVEL_UNIT = 0.4
_DEPARTURE_UNIT = 0.3
_MIN_SPREAD = 0.005
_MIN_EXPECTED = 0.05
# Rt and the forecast rest on these.
_EMPHASIS = {"growth": 10.0, "level": 10.0, "last_expected": 2.0}
# By the days in a step: the spans of the moving averages, and those of the fitted trends.
_AVERAGED_POINTS = {1: (7, 21), 7: (3, 8)}
_AVERAGED_SHARE = 0.015
_TREND_POINTS = {1: (7, 14, 28, 56), 7: (2, 3, 6, 16)}


@dataclass(frozen=True)
class ReportEncoding(Encoding):
    """Encodes a window of surveillance reports, and the state on its last day."""

    model: SurveillanceModel

    edge: ClassVar[int] = -8
    allows_low_precision: ClassVar[bool] = True
    forecast_coordinates: ClassVar[tuple[str, ...]] = ("growth", "level")

    @property
    def coordinates(self) -> tuple[str, ...]:
        state: tuple[str, ...] = (
            "growth",
            "level",
            "susceptible",
            SHARE_DEVIATION,
            "last_expected",
        )
        state += ("weekday_spread",) * self.model.has_weekdays
        return self.estimated + state + ("exposed",) * self.model.can_have(*LATENCY)

    @property
    def narrowable(self) -> tuple[str, ...]:
        return tuple(name for name in self.estimated if name in NARROWABLE)

    @property
    def past_points(self) -> tuple[int, ...]:
        return tuple(days // self.model.step_days for days in self.model.sampling.past_days)

    @property
    def emphasis(self) -> tuple[float, ...]:
        return tuple(_EMPHASIS.get(name, 1.0) for name in self.coordinates)

    def examples(
        self, curves: NDArray[np.number], values: Values, rng: np.random.Generator
    ) -> tuple[Windows, Array]:
        """Make examples, of which a few are moving averages, as some users' counts are."""
        curves = curves.copy()
        for span in _AVERAGED_POINTS[self.model.step_days]:
            runs = np.flatnonzero(rng.random(len(curves)) < _AVERAGED_SHARE)
            reported = ~np.isnan(curves[runs])
            total, reports = (
                trailing_sum(v, span) for v in (np.nan_to_num(curves[runs]), 1.0 * reported)
            )
            curves[runs] = np.where(reported, np.round(total / np.maximum(reports, 1)), np.nan)
        return super().examples(curves, values, rng)

    def windows_of(self, curves: NDArray[np.number], values: Values) -> Windows:
        windows = super().windows_of(curves, values)
        if not self.model.focus:
            return windows
        ranges = {name: self.model.focus_levels(name, values["focus"]) for name in windows.ranges}
        return replace(windows, ranges=ranges)

    def past_growth(self, values: Values, runs: int) -> Array:
        rt = np.array([values[name] for name in past_rt_names(self.model)]).reshape(-1, runs)
        return _growth_coordinate(rt, self.model.complete(values, runs)).T

    @staticmethod
    def growth_of(coordinate: Array) -> Array:
        """Convert a growth coordinate to the daily relative growth."""
        return _GROWTH_UNIT * np.sinh(np.clip(coordinate, -5, 5))

    def last_expected(self, draws: Array, windows: Windows) -> Array:
        """Decode from `draws` the expected last report, before weekday and noise."""
        anchor = log_anchor(windows, self.model)[:, 0].repeat(draws.shape[1] // len(windows))
        coordinate = draws[self.coordinates.index("last_expected")]
        return np.maximum(_level_of(coordinate, anchor) - _MIN_EXPECTED, 0)

    def _count_inputs(self, windows: Windows) -> Inputs:
        channels, summaries = report_inputs(windows, self.model)
        return channels, summaries + self._rough_estimates(windows)

    def _rough_estimates(self, windows: Windows) -> list[Array]:
        """Compute rough estimates of the state, which the network weighs and corrects."""
        return self._prior_midpoints(windows) + self._trends(windows)

    def _trends(self, windows: Windows) -> list[Array]:
        """Estimate the growth and level coordinates by lines through the last log counts."""
        estimates, anchor = [], log_anchor(windows, self.model)[:, 0]
        for span in _TREND_POINTS[self.model.step_days]:
            counts = np.nan_to_num(windows.counts[:, 0, -span:]).astype(float)
            weights, logs = windows.reported[:, 0, -span:], np.log(counts + 0.5)
            times, reports = np.arange(-counts.shape[1], 0), np.maximum(weights.sum(axis=1), 1)
            middle, mean = (weights * times).sum(1) / reports, (weights * logs).sum(1) / reports
            spread = weights * (times - middle[:, None])
            slope = (spread * logs).sum(axis=1) / ((spread**2).sum(axis=1) + 1e-9)
            misses = weights * np.abs(logs - mean[:, None] - slope[:, None] * spread)
            estimates += [
                np.arcsinh(np.expm1(slope / self.model.step_days) / _GROWTH_UNIT),
                np.arcsinh((mean - slope * middle - anchor) / _LEVEL_UNIT),
                np.log(misses.sum(axis=1) / reports + 0.02),
            ]
        return estimates

    def _prior_midpoints(self, windows: Windows) -> list[Array]:
        """Compute the generation time, Rt and attack rate at the middle of each range."""
        middle = {name: np.full(len(windows), 0.5) for name in self.model.free}
        middle |= {name: levels.mean(axis=1) for name, levels in windows.ranges.items()}
        values = {name: self.model.priors[name].quantile(level) for name, level in middle.items()}
        values = self.model.complete(values | windows.given, len(windows))
        rt = np.maximum(values["R0"] * (1 - values["immunity"]), MIN_RT)
        infected = np.nansum(windows.counts[:, 0], axis=1, dtype=float) + 1
        infected /= values["reported_share"] * (people_at_risk(values) + 1)
        return [
            np.log(values["infectious_days"] + values["latent_days"]),
            np.log(rt),
            _growth_coordinate(rt, values),
            np.log(infected),
            np.minimum(infected, 1.5),
        ]

    def _encode_state(self, values: Values, windows: Windows, rng: np.random.Generator) -> Values:
        runs, anchor = len(windows), log_anchor(windows, self.model)[:, 0]
        # A density needs continuous values; the floor undoes the jitter.
        infectious = values["infectious"] + rng.uniform(0.2, 0.8, runs)
        is_latent = values["latent_days"] > 0
        ratio = is_latent * (values["exposed"] + rng.uniform(0.2, 0.8, runs)) / infectious
        steady = self._steady_exposed(values)
        departure = np.divide(ratio, steady, out=rng.lognormal(0, 0.2, runs), where=is_latent)
        each, imported = self._level_terms(values, ratio)
        level = (each * infectious + imported) * np.exp(values[SHARE_DEVIATION])

        at_risk = np.maximum(people_at_risk(values), values["susceptible"])
        infected = logit((at_risk - values["susceptible"] + 0.5) / (at_risk + 1))
        last_expected = np.log(values["last_expected"] + _MIN_EXPECTED)
        return {
            "growth": _growth_coordinate(values["Rt"], values),
            "level": np.arcsinh((np.log(level) - anchor) / _LEVEL_UNIT),
            "susceptible": np.arcsinh(
                (infected - _infected_log_odds(values, windows)) / _DEPARTURE_UNIT
            ),
            SHARE_DEVIATION: np.where(
                values["slow_noise"] > 0,
                values[SHARE_DEVIATION] / np.maximum(values["slow_noise"], 1e-300),
                rng.standard_normal(runs),
            ),
            "last_expected": np.arcsinh((last_expected - anchor) / _LEVEL_UNIT),
            "weekday_spread": np.log(values.get("weekday_spread", 0) + _MIN_SPREAD),
            "exposed": np.arcsinh(np.log(departure) / _DEPARTURE_UNIT),
        }

    def _decode_state(
        self, coordinates: Values, values: Values, windows: Windows, streams: Streams
    ) -> Values:
        population = values["population"]
        anchor = log_anchor(windows, self.model)[:, 0].repeat(len(population) // len(windows))
        state = values | {
            "Rt": np.maximum(rt_from(self.growth_of(coordinates["growth"]), values), MIN_RT),
            "susceptible": self._susceptible(coordinates["susceptible"], values, windows),
            SHARE_DEVIATION: coordinates[SHARE_DEVIATION] * values["slow_noise"],
        }
        ratio = self._exposed_ratio(coordinates, state)
        level = _level_of(coordinates["level"], anchor) / np.exp(state[SHARE_DEVIATION])
        each, imported = self._level_terms(state, ratio)
        state["importation"] = values["importation"] * level / np.maximum(imported, level)
        infectious = np.maximum(level - imported, 0) / each

        # A draw that needs more infected people than there is room for reports a larger share of
        # fewer, so that it still starts at its level.
        crowding = np.maximum(infectious * (1 + ratio) / self._most_infected(values), 1)
        # That gives whole numbers, which round-off must not take to the one below.
        state["infectious"] = np.floor(infectious / crowding + 1e-4)
        state["exposed"] = np.floor(infectious * ratio / crowding + 1e-4)
        state["reports_per_case"] = values["reported_share"] * crowding
        infected = state["infectious"] + state["exposed"]
        state["susceptible"] = np.maximum(
            np.minimum(state["susceptible"], population - infected), 1
        )
        state["reportable"] = self._reportable(state, windows)

        contacts = state["Rt"] * values["recovery_rate"] / values["transmission_rate"]
        contacts *= population / state["susceptible"]
        state["present_contact_rate"] = np.minimum(contacts, population)
        if self.model.has_weekdays:
            state["weekday_spread"] = np.exp(coordinates["weekday_spread"])
            state |= dict(zip(WEEKDAYS, draw_weekday_factors(windows, state, streams), strict=True))
        return with_present(state)

    def _reportable(self, state: Values, windows: Windows) -> Array:
        """Count who can still be reported: nobody immune, and nobody twice in a year."""
        prior, repeats = self.model.priors["immunity"], len(state["Rt"]) // len(windows)
        lowest = windows.ranges["immunity"][:, 0] if "immunity" in windows.ranges else 0.0
        population = windows.population(self.model)
        left = np.round(population * (1 - prior.quantile(lowest)))
        if self.model.observe[0] != "incidence":
            return left.repeat(repeats)
        left -= np.ceil(windows.cases_this_year)
        # More cases than people are flagged as a misfit, and no bound follows from them.
        left = np.where(left >= 0, left, population).repeat(repeats)
        uninfected = np.where(state["waning"] > 0, np.inf, state["susceptible"] + state["exposed"])
        return np.minimum(left, uninfected)

    def _susceptible(self, coordinate: Array, values: Values, windows: Windows) -> Array:
        departure = _DEPARTURE_UNIT * np.sinh(np.clip(coordinate, -6, 6))
        at_risk = people_at_risk(values)
        infected = expit(_infected_log_odds(values, windows) + departure) * (at_risk + 1) - 0.5
        return np.round(at_risk - np.maximum(infected, 0))

    def _most_infected(self, values: Values) -> Array:
        return np.maximum(people_at_risk(values) - 1, 1)

    def _exposed_ratio(self, coordinates: Values, values: Values) -> Array:
        """Decode the number of exposed people for each infectious one."""
        departure = _DEPARTURE_UNIT * np.sinh(np.clip(coordinates.get("exposed", 0), -4, 4))
        return self._steady_exposed(values) * np.exp(departure)

    def _steady_exposed(self, values: Values) -> Array:
        """Compute the exposed for each infectious person while both grow at one rate."""
        rt, latent = np.maximum(values["Rt"], MIN_RT), values["latent_days"]
        return latent * values["recovery_rate"] * rt / (1 + growth_from(rt, values) * latent + 1e-3)

    def _level_terms(self, values: Values, exposed_ratio: Array) -> tuple[Array, Array]:
        """Return a and b, where the next step's expected reports are a × infectious + b."""
        share = values["reported_share"]
        if self.model.observe[0] == "prevalence":
            return share, np.zeros_like(share)
        share = share * self.model.step_days
        if self.model.observe[0] == "recoveries":
            return share * values["recovery_rate"], np.zeros_like(share)
        at_once, delayed = self._onsets(values, exposed_ratio)
        infections = values["recovery_rate"] * np.maximum(values["Rt"], MIN_RT)
        imported = at_once * values["importation"] * values["susceptible"]
        return share * (at_once * infections + delayed), share * imported

    def _onsets(self, values: Values, exposed_ratio: Array) -> tuple[Array | float, Array | float]:
        """Return the share of infections with onset at once, and other onsets per case."""
        latent = values["latent_days"]
        return np.maximum(1 - latent, 0), exposed_ratio / np.maximum(latent, 1)


def _growth_coordinate(rt: Array, values: Values) -> Array:
    return np.arcsinh(growth_from(rt, values) / _GROWTH_UNIT)


def _level_of(coordinate: Array, anchor: Array) -> Array:
    return np.exp(anchor + _LEVEL_UNIT * np.sinh(np.clip(coordinate, -5, 3.5)))


def _infected_log_odds(values: Values, windows: Windows) -> Array:
    """Estimate the log odds of having been infected, as if the window held every case."""
    cases = np.nansum(windows.counts[:, 0], axis=1, dtype=float) + 0.5
    cases = cases.repeat(len(values["population"]) // len(windows))
    share = cases / values["reported_share"] / (people_at_risk(values) + 1)
    return logit(np.minimum(share, 0.9))
