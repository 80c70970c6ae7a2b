"""The epiworld engine, behind the checks that only agents need."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich import _core
from abm_sandwich.engine.batch import Batch, Floats, refuse_scaled_above
from abm_sandwich.engine.groups import daily_contacts
from abm_sandwich.errors import InputError

MAX_AGENTS = 10_000_000
# epiworld has room for 1,024 infectious contacts. At this rate more have a chance below 1e-30.
MAX_CONTACT_RATE = 700
# How far underflow in epiworld may move the probability of infection.
LAW_TOLERANCE = 1e-9


def run_agents(
    batch: Batch,
    network: ArrayLike | None,
    agent_series: bool,
    threads: int,
    advance: Callable[[int], None],
) -> dict[str, NDArray[Any]]:
    """Check a batch against epiworld's limits, run it on real agents, and return its flows."""
    agents = batch.population.reshape(batch.groups, -1).sum(axis=0)
    if agents.max() > MAX_AGENTS:
        raise InputError(
            f"population must be at most {MAX_AGENTS:,} on the epiworld engine, not "
            f"{agents.max():,.0f}. The counts engine follows the same law at any size."
        )
    if batch.contact_rate is not None:
        _check_contacts(batch, daily_contacts(batch), np.tile(agents, batch.groups))
    edges = None if network is None else _checked_edges(batch, network)
    return _core.run_epiworld(batch, edges, agent_series, threads, advance)


def _check_contacts(batch: Batch, contact_rate: Floats, agents: Floats) -> None:
    multiplier = batch.contact_multiplier
    refuse_scaled_above(
        "contact_rate", contact_rate, multiplier, MAX_CONTACT_RATE, "the epiworld engine's limit"
    )
    highest = contact_rate * multiplier.max(axis=1)
    error = _underflow_error(highest, batch.transmission_rate, agents)
    if error.max() > LAW_TOLERANCE:
        run = error.argmax()
        raise InputError(
            f"contact_rate {highest[run]:.15g} is too high for the epiworld engine at "
            f"transmission_rate {batch.transmission_rate[run]:.15g}: its probabilities would "
            "underflow. Use engine='counts', which follows the same law."
        )


def _underflow_error(contact_rate: Floats, p: Floats, population: Floats) -> Floats:
    """A bound on the error in the probability of infection.

    epiworld infects for certain once (1 − p)^k underflows, where the law leaves a chance of
    escape below (1 − p) / (k·p). Chernoff's bound gives the chance of so many contacts.
    """
    with np.errstate(all="ignore"):
        k = np.log(np.finfo(np.float64).tiny) / np.log1p(-p)
        mean = np.minimum(contact_rate, k)
        error = np.exp(k - mean + k * np.log(mean / k)) * (1 - p) / (k * p)
    return np.where((k > 0) & (k < population), error, 0)


def _checked_edges(batch: Batch, network: ArrayLike) -> NDArray[np.int32]:
    if batch.incubation_days is not None:
        raise InputError("A network runs SIR only. Leave out incubation_days.")
    expected = "network must be integers of shape (edges, 2)"
    try:
        edges = np.asarray(network)
    except ValueError:
        raise InputError(f"{expected}, not rows of unequal length.") from None
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise InputError(
            f"{expected}, not {edges.dtype} of shape {edges.shape}. "
            "small_world and read_edges make one."
        )
    agents = int(batch.population.min())
    if (unknown := (edges < 0) | (edges >= agents)).any():
        raise InputError(
            f"network names agent {edges[unknown][0]}, but a population of {agents:,} is "
            f"numbered from 0 to {agents - 1:,}."
        )
    return edges.astype(np.int32, copy=False)
