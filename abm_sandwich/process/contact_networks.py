"""The edges of the contact network that a model's `[network]` table describes."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

from abm_sandwich.engine.networks import Edges, read_edges, small_world
from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model


def network_edges(model: Model) -> Edges | None:
    """Build or read the edges of the model's network. A model without one gives None."""
    network = model.network
    if not network:
        return None
    if "population" in model.free:
        raise InputError("A network has one size. Give population as a number, not as a prior.")
    population = round(model.priors["population"].arguments[0])
    if set(network) == {"neighbours", "rewiring", "seed"}:
        return small_world(population, network["neighbours"], network["rewiring"], network["seed"])
    if set(network) - {"sha256"} != {"edges"}:
        raise InputError(
            "[network] takes either edges, or neighbours, rewiring and seed; "
            f"got {', '.join(network)}."
        )
    path = Path(network["edges"])
    if "sha256" in network and network["sha256"] != _file_checksum(path):
        raise InputError(f"{path} has changed since the model was defined. Restore the file.")
    edges, agents = read_edges(path)
    if agents != population:
        raise InputError(
            f"{path} connects {agents:,} agents, but the population is {population:,}. "
            f"Set population = {agents} under [priors]."
        )
    return edges


def with_edges_pinned(model: Model) -> Model:
    """Add its edge list's checksum to a model, so that its fingerprint covers the edges."""
    if set(model.network) != {"edges"}:
        return model
    path = Path(model.network["edges"]).resolve()
    return replace(model, network={"edges": str(path), "sha256": _file_checksum(path)})


def _file_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
