"""How surveillance calibrators of formats 1 and 2 are read. Nothing here may change."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr

from abm_sandwich.model.parameters import (
    DURATION,
    LATENCY,
    MIN_RT,
    Values,
    growth_from,
    rt_from,
    with_present,
)
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.stored.report_inputs import (
    GROWTH_UNIT,
    LEVEL_UNIT,
    Windows,
    log_anchor,
    report_inputs,
    trends,
)

Array = NDArray[np.float64]

_DEPARTURE_UNIT = 0.3
_MIN_EXPECTED = 0.05
_NARROWABLE = (*DURATION, *LATENCY, "R0", "immunity", "reported_share")


@dataclass(frozen=True)
class Format2:
    """Decodes a network that read one window, and knew no seasons and no other causes."""

    model: SurveillanceModel

    @property
    def estimated(self) -> tuple[str, ...]:
        return self.model.estimated

    @property
    def reported(self) -> tuple[str, ...]:
        return self.model.reported

    @property
    def narrowable(self) -> tuple[str, ...]:
        return tuple(name for name in self.estimated if name in _NARROWABLE)

    @property
    def coordinates(self) -> tuple[str, ...]:
        state: tuple[str, ...] = ("growth", "level", "susceptible", "swing", "last_expected")
        state += ("weekday_spread",) * self.model.has_weekdays
        return self.estimated + state + ("exposed",) * self.model.can_have(*LATENCY)

    def inputs(self, windows: Windows) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Compute the network's channels (windows, channels, points) and its context."""
        channels, summaries = report_inputs(windows, self.model)
        context = [self.model.priors[name].cdf(values) for name, values in windows.given.items()]
        context += [level for name in self.narrowable for level in windows.ranges[name].T]
        columns = [np.ones(len(windows)), *context, *summaries, *self._rough_estimates(windows)]
        return np.concatenate(channels, 1, dtype=np.float32), np.column_stack(columns).astype(
            np.float32
        )

    def decode(self, draws: Array, windows: Windows) -> Values:
        """Convert draws (coordinates, windows × draws) to parameters and state."""
        size, priors = draws.shape[1], self.model.priors
        coordinates = dict(zip(self.coordinates, draws, strict=True))
        values = {name: given.repeat(size // len(windows)) for name, given in windows.given.items()}
        for name in self.estimated:
            level = ndtr(np.clip(coordinates[name], -5, 5))
            if name in self.narrowable:
                low, high = windows.ranges[name].T[:, :, None]
                level = (low + level.reshape(len(windows), -1) * (high - low)).ravel()
            values[name] = priors[name].quantile(level)
        if {"contact_rate", "transmission_rate"} <= set(self.estimated):
            recovery = self.model.complete(values, size)["recovery_rate"]
            transmission = values["transmission_rate"]
            contacts = np.exp(coordinates["contact_rate"]) * recovery / transmission
            values["contact_rate"] = np.clip(
                contacts, *priors["contact_rate"].quantile([0, 1 - 1e-7])
            )
        values = self.model.complete(values, size)
        return values | self._decode_state(coordinates, values, windows)

    @staticmethod
    def growth_of(coordinate: Array) -> Array:
        """Convert a growth coordinate to the daily relative growth."""
        return GROWTH_UNIT * np.sinh(np.clip(coordinate, -5, 5))

    def last_expected(self, draws: Array, windows: Windows) -> Array:
        """Decode from `draws` the expected last report, before weekday and noise."""
        anchor = log_anchor(windows, self.model)[:, 0].repeat(draws.shape[1] // len(windows))
        coordinate = draws[self.coordinates.index("last_expected")]
        return np.maximum(_level_of(coordinate, anchor) - _MIN_EXPECTED, 0)

    def _rough_estimates(self, windows: Windows) -> list[NDArray[np.floating]]:
        return [*self._prior_midpoints(windows), *trends(windows, self.model)]

    def _prior_midpoints(self, windows: Windows) -> list[Array]:
        """Compute the generation time, Rt and attack rate at the middle of each range."""
        middle = {name: np.full(len(windows), 0.5) for name in self.model.free}
        middle |= {name: levels.mean(axis=1) for name, levels in windows.ranges.items()}
        values = {name: self.model.priors[name].quantile(level) for name, level in middle.items()}
        values = self.model.complete(values | windows.given, len(windows))
        rt = np.maximum(values["R0"] * (1 - values["immunity"]), MIN_RT)
        infected = np.nansum(windows.counts[:, 0], axis=1, dtype=float) + 1
        infected /= values["reported_share"] * (_people_at_risk(values) + 1)
        return [
            np.log(values["infectious_days"] + values["latent_days"]),
            np.log(rt),
            _growth_coordinate(rt, values),
            np.log(infected),
            np.minimum(infected, 1.5),
        ]

    def _decode_state(self, coordinates: Values, values: Values, windows: Windows) -> Values:
        population = values["population"]
        anchor = log_anchor(windows, self.model)[:, 0].repeat(len(population) // len(windows))
        state = values | {
            "Rt": np.maximum(rt_from(self.growth_of(coordinates["growth"]), values), MIN_RT),
            "susceptible": self._susceptible(coordinates["susceptible"], values, windows),
            "swing": coordinates["swing"] * values["slow_noise"],
        }
        ratio = self._exposed_ratio(coordinates, state)
        level = _level_of(coordinates["level"], anchor) / np.exp(state["swing"])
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
        at_risk = _people_at_risk(values)
        infected = expit(_infected_log_odds(values, windows) + departure) * (at_risk + 1) - 0.5
        return np.round(at_risk - np.maximum(infected, 0))

    def _most_infected(self, values: Values) -> Array:
        return np.maximum(_people_at_risk(values) - 1, 1)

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
    return np.arcsinh(growth_from(rt, values) / GROWTH_UNIT)


def _level_of(coordinate: Array, anchor: Array) -> Array:
    return np.exp(anchor + LEVEL_UNIT * np.sinh(np.clip(coordinate, -5, 3.5)))


def _infected_log_odds(values: Values, windows: Windows) -> Array:
    """Estimate the log odds of having been infected, as if the window held every case."""
    cases = np.nansum(windows.counts[:, 0], axis=1, dtype=float) + 0.5
    cases = cases.repeat(len(values["population"]) // len(windows))
    share = cases / values["reported_share"] / (_people_at_risk(values) + 1)
    return logit(np.minimum(share, 0.9))


def _people_at_risk(values: Values) -> Array:
    return np.round(values["population"] * (1 - values["immunity"]))


@dataclass(frozen=True)
class Format1(Format2):
    """Decodes a network that also knew no immunity, and went by infections, not onsets."""

    @property
    def estimated(self) -> tuple[str, ...]:
        return tuple(name for name in super().estimated if name != "immunity")

    @property
    def reported(self) -> tuple[str, ...]:
        return tuple(name for name in super().reported if name != "immunity")

    @property
    def narrowable(self) -> tuple[str, ...]:
        return tuple(name for name in self.estimated if name in (*DURATION, "reported_share"))

    def _rough_estimates(self, windows: Windows) -> list[NDArray[np.floating]]:
        return []

    def _susceptible(self, coordinate: Array, values: Values, windows: Windows) -> Array:
        return np.floor(expit(coordinate) * values["population"])

    def _most_infected(self, values: Values) -> Array:
        return values["population"] / 2

    def _exposed_ratio(self, coordinates: Values, values: Values) -> Array:
        steady = np.sqrt(values["Rt"]) * values["recovery_rate"] * values["latent_days"]
        return steady * np.exp(coordinates.get("exposed", 0))

    def _onsets(self, values: Values, exposed_ratio: Array) -> tuple[float, float]:
        return 1.0, 0.0
