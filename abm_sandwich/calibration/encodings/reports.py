"""The present state of an outbreak as coordinates.

The state is given by what reports pin down, growth and level, so that every joint draw carries on
from the data. The other coordinates are departures from what growth and level imply.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.encoding import Array, Encoding, Inputs
from abm_sandwich.calibration.encodings.history import history_inputs, quietest_level
from abm_sandwich.calibration.encodings.people import People
from abm_sandwich.calibration.encodings.report_inputs import (
    GROWTH_UNIT,
    LEVEL_UNIT,
    report_inputs,
    trailing_sum,
    trends,
)
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.parameters import (
    LATENCY,
    MIN_RT,
    NARROWABLE,
    Values,
    community_size,
    growth_from,
    rt_from,
    with_present,
)
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process.observe import other_cases
from abm_sandwich.process.outbreaks import past_rt_names
from abm_sandwich.process.seasons import Seasons
from abm_sandwich.process.state import SHARE_DEVIATION, people_at_risk

_DEPARTURE_UNIT = 0.3
_CONTACT_UNIT = 0.15
_MIN_SPREAD = 0.005
_MIN_EXPECTED = 0.05
# A density cannot hold an exact 0. So no seasons are encoded as random waves well under this, and
# no other causes as well under this share of the quietest weeks' reports.
_FAINT_SEASONS = 0.016
_FAINT_BACKGROUND = 0.05
_SEASONS = ("yearly_cosine", "yearly_sine", "half_yearly_cosine", "half_yearly_sine")
# Rt and the forecast rest on these.
_EMPHASIS = {"growth": 16.0, "level": 12.0, "last_expected": 2.0, "pool": 4.0}
_EMPHASIS |= dict.fromkeys(_SEASONS[:2], 2.0)
# By the days in a step, the spans of the moving averages that some examples are.
_AVERAGED_POINTS = {1: (7, 21), 7: (3, 8)}
_AVERAGED_SHARE = 0.015
_UNDATED_SHARE = 0.2


@dataclass(frozen=True)
class ReportEncoding(Encoding):
    """Encodes a window of surveillance reports, and the state on its last day."""

    model: SurveillanceModel

    edge: ClassVar[int] = -8
    allows_low_precision: ClassVar[bool] = True
    forecast_coordinates: ClassVar[tuple[str, ...]] = ("growth", "level")

    @property
    def estimated(self) -> tuple[str, ...]:
        return tuple(name for name in self.model.estimated if name != "seasonality")

    @property
    def coordinates(self) -> tuple[str, ...]:
        model = self.model
        return (
            *self.estimated,
            *("growth", "level", "pool", "infected", SHARE_DEVIATION, "last_expected"),
            *("weekday_spread",) * model.has_weekdays,
            *("exposed",) * model.can_have(*LATENCY),
            *("contact_change",) * model.can_have("drift"),
            *("other_causes",) * model.can_have("background"),
            *_SEASONS * model.can_have("seasonality"),
        )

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
        """Make examples, of which a few are moving averages or have no dates, as some users'."""
        curves = curves.copy()
        window = curves[:, :, self.model.earlier_weeks :]
        for span in _AVERAGED_POINTS[self.model.step_days]:
            runs = np.flatnonzero(rng.random(len(curves)) < _AVERAGED_SHARE)
            reported = ~np.isnan(window[runs])
            total, reports = (
                trailing_sum(v, span) for v in (np.nan_to_num(window[runs]), 1.0 * reported)
            )
            window[runs] = np.where(reported, np.round(total / np.maximum(reports, 1)), np.nan)
        windows, coordinates = super().examples(curves, values, rng)
        windows.day_of_year[rng.random(len(curves)) < _UNDATED_SHARE] = np.nan
        return windows, coordinates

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
        return GROWTH_UNIT * np.sinh(np.clip(coordinate, -5, 5))

    def last_expected(self, draws: Array, windows: Windows) -> Array:
        """Decode from `draws` the expected last report, before weekday and noise."""
        anchor = windows.log_anchor[:, 0].repeat(draws.shape[1] // len(windows))
        coordinate = draws[self.coordinates.index("last_expected")]
        return np.maximum(_level_of(coordinate, anchor) - _MIN_EXPECTED, 0)

    def _count_inputs(self, windows: Windows) -> Inputs:
        channels, summaries = report_inputs(windows, self.model)
        # The network weighs and corrects these rough estimates of the state.
        estimates = [*self._prior_midpoints(windows), *trends(windows)]
        return channels, [*summaries, *estimates, *history_inputs(windows)]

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
            *People(self.model, windows).rough_pools(values),
            np.log(quietest_level(windows)) - windows.log_anchor[:, 0],
        ]

    def _encode_state(self, values: Values, windows: Windows, rng: np.random.Generator) -> Values:
        runs, anchor = len(windows), windows.log_anchor[:, 0]
        # A density needs continuous values; the floor undoes the jitter.
        infectious = values["infectious"] + rng.uniform(0.2, 0.8, runs)
        is_latent = values["latent_days"] > 0
        ratio = is_latent * (values["exposed"] + rng.uniform(0.2, 0.8, runs)) / infectious
        steady = self._steady_exposed(values)
        departure = np.divide(ratio, steady, out=rng.lognormal(0, 0.2, runs), where=is_latent)
        each, imported = self._level_terms(values, ratio)
        slow_noise = np.exp(values[SHARE_DEVIATION])
        disease = (each * infectious + imported) * slow_noise
        others = self._other_cases(values) * values["reported_share"] * slow_noise
        quietest = quietest_level(windows)
        faint = quietest * _FAINT_BACKGROUND * rng.lognormal(-1.2, 0.35, runs)
        odds = np.where(others > 0, others, faint) / disease * np.exp(anchor) / quietest

        change = np.log(values["present_contact_rate"] / values["contact_rate"] + 1e-9)
        change = np.where(values["drift"] > 0, change / _CONTACT_UNIT, rng.normal(0, 0.3, runs))
        waves, seasons = Seasons.of(values).waves, {}
        if waves is not None:
            waves = np.where(
                waves.any(axis=0), waves, rng.normal(0, _FAINT_SEASONS / 4, waves.shape)
            )
            seasons = dict(zip(_SEASONS, waves, strict=True))
        last_expected = np.log(values["last_expected"] + _MIN_EXPECTED)
        return {
            "growth": _growth_coordinate(values["Rt"], values),
            "level": np.arcsinh((np.log(disease + others) - anchor) / LEVEL_UNIT),
            "other_causes": np.arcsinh(np.log(odds / _FAINT_BACKGROUND) / 2),
            "contact_change": np.arcsinh(change),
            **seasons,
            **People(self.model, windows).encode(values, rng),
            SHARE_DEVIATION: np.where(
                values["slow_noise"] > 0,
                values[SHARE_DEVIATION] / np.maximum(values["slow_noise"], 1e-300),
                rng.standard_normal(runs),
            ),
            "last_expected": np.arcsinh((last_expected - anchor) / LEVEL_UNIT),
            "weekday_spread": np.log(values.get("weekday_spread", 0) + _MIN_SPREAD),
            "exposed": np.arcsinh(np.log(departure) / _DEPARTURE_UNIT),
        }

    def _decode_state(self, coordinates: Values, values: Values, windows: Windows) -> Values:
        draws = len(values["population"]) // len(windows)
        anchor = windows.log_anchor[:, 0].repeat(draws)
        state = values | People(self.model, windows, draws).decode(coordinates, values)
        state = self.model.complete(state, len(anchor)) if "community" in state else state
        state |= self._seasons(coordinates)
        state["Rt"] = np.maximum(rt_from(self.growth_of(coordinates["growth"]), values), MIN_RT)
        state[SHARE_DEVIATION] = coordinates[SHARE_DEVIATION] * values["slow_noise"]

        level, other_share = _level_of(coordinates["level"], anchor), np.zeros_like(anchor)
        if "other_causes" in coordinates:
            quietest = quietest_level(windows).repeat(draws)
            odds = _FAINT_BACKGROUND * np.exp(2 * np.sinh(coordinates["other_causes"].clip(-3, 3)))
            other_share = 1 / (1 + np.exp(anchor) / (odds * quietest))
            other_share *= other_share * level > _FAINT_BACKGROUND * quietest
        level /= np.exp(state[SHARE_DEVIATION])
        state |= self._infected(coordinates, state, level * (1 - other_share))
        if "other_causes" in coordinates:
            each = state["reports_per_case"] * self._other_cases({"other_cases": np.ones(1)})
            state["other_cases"], state["other_share"] = level * other_share / each, other_share
        state |= self._contacts(coordinates, state)
        state["reportable"] = self._reportable(state, windows)
        if self.model.has_weekdays:
            state["weekday_spread"] = np.exp(coordinates["weekday_spread"])
        return with_present(state)

    def _seasons(self, coordinates: Values) -> Values:
        if not self.model.can_have("seasonality"):
            return {}
        waves = np.array([coordinates[name] for name in _SEASONS])
        size, most = np.hypot(*waves[:2]), self.model.priors["seasonality"].support[1]
        waves *= (size > min(_FAINT_SEASONS, most / 2)) * np.minimum(most / size, 1)
        return Seasons(waves).to_values()

    def _infected(self, coordinates: Values, state: Values, level: Array) -> Values:
        """Decode the exposed and the infectious, whose next step gives `level` reports."""
        departure = _DEPARTURE_UNIT * np.sinh(np.clip(coordinates.get("exposed", 0), -4, 4))
        ratio = self._steady_exposed(state) * np.exp(departure)
        each, imported = self._level_terms(state, ratio)
        infectious = np.maximum(level - imported, 0) / each
        # A draw that needs more infected people than there is room for reports a larger share of
        # fewer, so that it still starts at its level.
        crowding = np.maximum(
            infectious * (1 + ratio) / np.maximum(people_at_risk(state) - 1, 1), 1
        )
        return {
            "importation": state["importation"] * level / np.maximum(imported, level + 1e-300),
            # These are whole numbers, which round-off must not take to the one below.
            "infectious": np.floor(infectious / crowding + 1e-4),
            "exposed": np.floor(infectious * ratio / crowding + 1e-4),
            "reports_per_case": state["reported_share"] * crowding,
        }

    def _contacts(self, coordinates: Values, state: Values) -> Values:
        """Find the contact rate that gives Rt, among enough susceptible people to allow it.

        `contact_change` is that rate over the one that the draw's R0 implies. Contacts return to
        `usual_contact_rate`, which is estimated directly, since R0 is seldom known well.
        """
        model, people = self.model, community_size(state)
        r0 = state["Rt"] / Seasons.of(state).on(-1)
        fewest = np.floor(r0 * people / np.maximum(model.behaviour.max_R0, state["R0"]))
        most = people_at_risk(state) - state["infectious"] - state["exposed"]
        susceptible = np.maximum(np.minimum(np.maximum(state["susceptible"], fewest), most), 1)
        contacts = r0 * state["recovery_rate"] / state["transmission_rate"] * people / susceptible
        contacts = np.minimum(contacts, people)
        change = _CONTACT_UNIT * np.sinh(np.clip(coordinates.get("contact_change", 0), -4.5, 4))
        change = np.exp(change * (state["drift"] > 0))
        return {
            "susceptible": susceptible,
            "present_contact_rate": contacts,
            "usual_contact_rate": contacts / change,
            "contact_change": contacts / state["contact_rate"],
        }

    def _other_cases(self, values: Values) -> Array | float:
        return other_cases(values, self.model.measured, self.model.step_days)

    def _reportable(self, state: Values, windows: Windows) -> Array:
        """Count who can still be reported: nobody immune, and nobody twice in a year."""
        prior, repeats = self.model.priors["immunity"], len(state["Rt"]) // len(windows)
        lowest = windows.ranges["immunity"][:, 0] if "immunity" in windows.ranges else 0.0
        population = windows.population(self.model)
        left = np.round(population * (1 - prior.quantile(lowest)))
        if self.model.measured != "incidence":
            return left.repeat(repeats)
        left -= np.ceil(windows.cases_this_year)
        # More cases than people are flagged as a misfit, and no bound follows from them.
        left = np.where(left >= 0, left, population).repeat(repeats)
        uninfected = np.where(state["waning"] > 0, np.inf, state["susceptible"] + state["exposed"])
        return np.minimum(left, uninfected)

    def _steady_exposed(self, values: Values) -> Array:
        """Compute the exposed for each infectious person while both grow at one rate."""
        rt, latent = np.maximum(values["Rt"], MIN_RT), values["latent_days"]
        return latent * values["recovery_rate"] * rt / (1 + growth_from(rt, values) * latent + 1e-3)

    def _level_terms(self, values: Values, exposed_ratio: Array) -> tuple[Array, Array]:
        """Return a and b, where the next step's expected reports are a × infectious + b."""
        share = values["reported_share"]
        if self.model.measured == "prevalence":
            return share, np.zeros_like(share)
        share = share * self.model.step_days
        if self.model.measured == "recoveries":
            return share * values["recovery_rate"], np.zeros_like(share)
        latent = values["latent_days"]
        # Under a day's latency, some of today's infections are infectious at once.
        at_once, delayed = np.maximum(1 - latent, 0), exposed_ratio / np.maximum(latent, 1)
        infections = values["recovery_rate"] * np.maximum(values["Rt"], MIN_RT)
        imported = at_once * values["importation"] * values["susceptible"]
        return share * (at_once * infections + delayed), share * imported


def _growth_coordinate(rt: Array, values: Values) -> Array:
    return np.arcsinh(growth_from(rt, values) / GROWTH_UNIT)


def _level_of(coordinate: Array, anchor: Array) -> Array:
    return np.exp(anchor + LEVEL_UNIT * np.sinh(np.clip(coordinate, -5, 3.5)))
