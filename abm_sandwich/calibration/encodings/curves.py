"""Input channels for whole curves that are seen from their first day."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.encoding import Encoding, Inputs
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.kinds import CurveModel
from abm_sandwich.model.model import Model

Array = NDArray[np.floating]


@dataclass(frozen=True)
class FunctionEncoding(Encoding):
    """Encodes a function's whole curves, of which nothing is known but their values."""

    @property
    def _has_ridge(self) -> bool:
        return False

    def _count_inputs(self, windows: Windows) -> Inputs:
        counts = np.nan_to_num(windows.counts).astype(float)
        total = np.arcsinh(np.cumsum(counts, axis=2))
        return [*logs_and_growth(counts), windows.reported.astype(float), total], []


@dataclass(frozen=True)
class CurveEncoding(Encoding):
    """Encodes the ABM's exact counts, with channels that follow from its infection law."""

    model: CurveModel

    def _count_inputs(self, windows: Windows) -> Inputs:
        model, counts = self.model, np.nan_to_num(windows.counts).astype(float)
        channels = logs_and_growth(counts)
        if model.has_agent_series:
            channels.append(windows.reported.astype(float))
        population = windows.population(model)[:, None, None]
        channels += [np.sqrt(np.abs(counts) / population), np.cumsum(counts, axis=2) / population]
        if "incidence" in model.observe:
            incidence = counts[:, [model.observe.index("incidence")]]
            seeds, recovery = _rough_start(windows, counts, model)
            channels += _law_channels(incidence, counts, seeds, recovery, population, model)
        return channels, []


def logs_and_growth(counts: Array) -> list[Array]:
    """Return arcsinh(counts), and its change from each point to the next, compressed."""
    logs = np.arcsinh(counts)
    return [logs, np.arcsinh(4 * np.diff(logs, axis=2, prepend=logs[:, :, :1]))]


def _rough_start(windows: Windows, counts: Array, model: Model) -> tuple[Array, Array]:
    """Guess the number of seeds and the recovery rate, each (windows, 1, 1)."""

    def known_or_median(name: str) -> Array:
        median = model.priors[name].quantile(np.full(len(windows), 0.5))
        return windows.given.get(name, median)[:, None, None]

    if "recoveries" in model.observe:
        return _regressed_start(
            *(counts[:, [model.observe.index(n)]] for n in ("incidence", "recoveries"))
        )
    has_rate = "recovery_rate" in model.priors
    recovery = (
        known_or_median("recovery_rate") if has_rate else 1 / known_or_median("infectious_days")
    )
    return known_or_median("prevalence") * windows.population(model)[:, None, None], recovery


def _regressed_start(incidence: Array, recoveries: Array) -> tuple[Array, Array]:
    """Fit recoveries = rate × (seeds + infections − recoveries so far), by least squares."""
    change = _before(incidence - recoveries)
    weights = 1 / (recoveries + 2)

    def mean(values: Array) -> Array:
        return np.average(values, axis=2, weights=weights, keepdims=True)

    centred = change - mean(change)
    rate = np.clip(mean(centred * recoveries) / (mean(centred**2) + 1e-9), 1e-3, 1)
    least = (recoveries - change).max(axis=2, keepdims=True)
    return np.maximum(mean(recoveries) / rate - mean(change), least), rate


def _law_channels(
    incidence: Array, counts: Array, seeds: Array, recovery: Array, population: Array, model: Model
) -> list[Array]:
    """Compare the risk of infection with the infectious share, from rough estimates of both.

    Their ratio is contact × transmission, and its fall at high risk is all that tells the two
    apart. The network learns to correct the errors of the rough estimates.
    """
    if "recoveries" in model.observe:
        infectious = seeds + _before(incidence - counts[:, [model.observe.index("recoveries")]])
    else:
        infectious = np.empty_like(incidence)
        infectious[:, :, :1] = seeds
        for day in range(1, incidence.shape[2]):
            infectious[:, :, day] = (
                infectious[:, :, day - 1] * (1 - recovery[:, 0]) + incidence[:, :, day - 1]
            )
    seeds = np.minimum(seeds, population - incidence.sum(axis=2, keepdims=True))
    susceptible = np.maximum(population - seeds - _before(incidence), 0) + 1
    risk = incidence / susceptible
    ratio = np.log((incidence + 0.5) / susceptible / (infectious + 0.5) * population)
    usual = np.average(ratio, axis=2, weights=incidence + 1e-9, keepdims=True)
    weight = incidence / (incidence + 200)
    constants = (usual, recovery, np.log(np.maximum(seeds, 0) + 1))
    return [
        np.log(susceptible / population),
        np.sqrt(risk),
        np.arcsinh(8 * weight * (ratio - usual)),
        *(np.broadcast_to(constant, risk.shape) for constant in constants),
    ]


def _before(flow: Array) -> Array:
    """Sum a flow over the days before each day."""
    return np.cumsum(flow, axis=2) - flow
