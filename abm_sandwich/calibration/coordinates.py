"""The coordinates in which the network gives its density, and the way back from them.

A parameter is the normal score of its prior's CDF, so that the prior is a standard normal and
no draw leaves its support. The present state is given by what reports pin down, growth and
level, so that every joint draw carries on from the data.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, ndtri

from abm_sandwich.calibration.names import estimated_names
from abm_sandwich.calibration.windows import Windows, log_anchor
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import MIN_RT, Values, growth_from, rt_from, with_present

Array = NDArray[np.float64]

_GROWTH_UNIT = 0.04
_LEVEL_UNIT = 0.4
_MIN_SPREAD = 0.005
_MIN_EXPECTED = 0.05


def coordinate_names(model: Model) -> list[str]:
    names = estimated_names(model)
    if model.surveillance:
        names += ["growth", "level", "susceptible", "swing", "last_expected"]
        names += ["weekday_spread"] * has_weekdays(model)
        names += ["exposed"] * (model.dynamics == "seirconn")
    return names


def has_weekdays(model: Model) -> bool:
    return model.step_days == 1 and model.priors["weekday_effect"].support[1] > 0


def encode(values: Values, windows: Windows, model: Model, rng: np.random.Generator) -> Array:
    """True values as coordinates, (windows, coordinates)."""
    coordinates = {}
    for name in estimated_names(model):
        level = model.priors[name].cdf(values[name])
        if name in windows.ranges:
            low, high = windows.ranges[name].T
            level = (level - low) / (high - low)
        coordinates[name] = ndtri(np.clip(level, 1e-5, 1 - 1e-5))
    if _has_ridge(model):
        coordinates["contact_rate"] = np.log(values["R0"])
    if model.surveillance:
        coordinates |= _encode_state(values, log_anchor(windows, model)[:, 0], model, rng)
    return np.column_stack([coordinates[name] for name in coordinate_names(model)])


def decode(draws: Array, windows: Windows, model: Model) -> Values:
    """Draws (windows, draws, coordinates) as values, each (windows × draws,), window by window."""
    repeats = draws.shape[1]
    columns = draws.reshape(-1, draws.shape[2]).T
    coordinates = dict(zip(coordinate_names(model), columns, strict=True))
    values = {name: given.repeat(repeats) for name, given in windows.given.items()}
    for name in estimated_names(model):
        level = ndtr(np.clip(coordinates[name], -5, 5))
        if name in windows.ranges:
            low, high = windows.ranges[name].repeat(repeats, axis=0).T
            level = low + level * (high - low)
        values[name] = model.priors[name].quantile(level)
    if _has_ridge(model):
        recovery = model.complete(values, columns.shape[1])["recovery_rate"]
        contacts = np.exp(coordinates["contact_rate"]) * recovery / values["transmission_rate"]
        values["contact_rate"] = np.clip(
            contacts, *model.priors["contact_rate"].quantile([0, 1 - 1e-7])
        )
    values = model.complete(values, columns.shape[1])
    if model.surveillance:
        anchor = log_anchor(windows, model)[:, 0].repeat(repeats)
        values = with_present(values | _decode_state(coordinates, values, anchor, model))
    return values


def _has_ridge(model: Model) -> bool:
    """Data fix R0 far better than contact or transmission, so it takes contact's coordinate."""
    pair = {"contact_rate", "transmission_rate"}
    if model.is_function or not pair <= set(estimated_names(model)):
        return False
    return "infectious_days" in model.priors or model.priors["recovery_rate"].support[1] > 0


def _level_terms(values: Values, model: Model) -> tuple[Array, Array]:
    """The next step's expected reports are `each` × infectious + `imported`."""
    share = values["reported_share"]
    if model.observe[0] == "prevalence":
        return share, np.zeros_like(share)
    each = share * model.step_days * values["recovery_rate"]
    if model.observe[0] == "recoveries":
        return each, np.zeros_like(share)
    imported = share * model.step_days * values["importation"] * values["susceptible"]
    return each * np.maximum(values["Rt"], MIN_RT), imported


def _encode_state(
    values: Values, anchor: Array, model: Model, rng: np.random.Generator
) -> Mapping[str, Array]:
    # A density needs continuous values; the floor undoes the jitter.
    infectious = values["infectious"] + rng.uniform(0.2, 0.8, len(anchor))
    exposed = values["exposed"] + rng.uniform(0.2, 0.8, len(anchor))
    each, imported = _level_terms(values, model)
    level = (each * infectious + imported) * np.exp(values["swing"])
    last_expected = np.log(values["last_expected"] + _MIN_EXPECTED)
    return {
        "growth": np.arcsinh(growth_from(values["Rt"], values) / _GROWTH_UNIT),
        "level": np.arcsinh((np.log(level) - anchor) / _LEVEL_UNIT),
        "susceptible": logit(np.clip(values["susceptible"] / values["population"], 0.005, 0.995)),
        "swing": values["swing"] / np.maximum(values["slow_noise"], 1e-9),
        "last_expected": np.arcsinh((last_expected - anchor) / _LEVEL_UNIT),
        "weekday_spread": np.log(values["weekday_spread"] + _MIN_SPREAD),
        "exposed": np.log(exposed / infectious / _steady_exposed(values)),
    }


def _decode_state(
    coordinates: Mapping[str, Array], values: Values, anchor: Array, model: Model
) -> Values:
    def relative_to_anchor(name: str) -> Array:
        return np.exp(anchor + _LEVEL_UNIT * np.sinh(np.clip(coordinates[name], -5, 3.5)))

    population, swing = values["population"], coordinates["swing"] * values["slow_noise"]
    growth = _GROWTH_UNIT * np.sinh(np.clip(coordinates["growth"], -5, 5))
    state = {
        "Rt": np.maximum(rt_from(growth, values), MIN_RT),
        "susceptible": np.maximum(np.floor(expit(coordinates["susceptible"]) * population), 1),
        "swing": swing,
        "last_expected": np.maximum(relative_to_anchor("last_expected") - _MIN_EXPECTED, 0),
    }
    level = relative_to_anchor("level") / np.exp(swing)
    each, imported = _level_terms(values | state, model)
    state["importation"] = values["importation"] * level / np.maximum(imported, level)
    infectious = np.maximum(level - imported, 0) / each
    exposed = (
        infectious * _steady_exposed(values | state) * np.exp(coordinates.get("exposed", -np.inf))
    )

    # A draw that needs more infected people than there is room for reports a larger share of
    # fewer, so that it still starts at its level.
    crowding = np.maximum((infectious + exposed) / (population / 2), 1)
    state["infectious"] = np.floor(infectious / crowding)
    state["exposed"] = np.floor(exposed / crowding)
    state["reports_per_case"] = values["reported_share"] * crowding
    infected = state["infectious"] + state["exposed"]
    state["susceptible"] = np.minimum(state["susceptible"], population - infected)

    contacts = state["Rt"] * values["recovery_rate"] / values["transmission_rate"]
    contacts *= population / state["susceptible"]
    state["present_contact_rate"] = np.minimum(contacts, population)
    if "weekday_spread" in coordinates:
        state["weekday_spread"] = np.exp(coordinates["weekday_spread"])
    return state


def _steady_exposed(values: Values) -> Array:
    """Exposed for each infectious person while both grow at one rate."""
    ratio = np.sqrt(np.maximum(values["Rt"], MIN_RT)) * values["recovery_rate"]
    return ratio * values.get("incubation_days", 1.0)
