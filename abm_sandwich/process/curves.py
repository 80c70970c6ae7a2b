"""A model's whole curves, from given values of its parameters."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.engine.networks import Edges, read_edges, small_world
from abm_sandwich.engine.runs import simulate, thread_count
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import AGENT_SERIES
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import functions
from abm_sandwich.process.function_reports import by_step, reported
from abm_sandwich.workers import in_processes, surviving

Curves = NDArray[Any]

_RATES = ("contact_rate", "transmission_rate", "recovery_rate", "incubation_days")


def simulate_curves(
    model: Model,
    values: Values,
    *,
    seed: int,
    days: int | None = None,
    contact_multiplier: ArrayLike | None = None,
    engine: str | None = None,
    n_jobs: int | None = None,
) -> Curves:
    """The observed series (runs, series, points) of a model that runs from day 1.

    `values` is complete, as from `Model.sample` or `Model.complete`. A failed run of a function
    is all NaN.
    """
    engine = engine_for(model, engine)
    days = model.days if days is None else days
    if not isinstance(model, FunctionModel):
        return engine_curves(
            model,
            values,
            network_edges(model),
            seed=seed,
            days=days,
            contact_multiplier=contact_multiplier,
            engine=engine,
            n_jobs=n_jobs,
        )
    if days > model.days or contact_multiplier is not None:
        raise InputError(
            f"{model.name} is a function that gives {model.days} days. It cannot run for longer "
            "or take a contact_multiplier."
        )
    streams = Streams.of_seed(seed).split(len(next(iter(values.values()))))
    cases = function_cases(model, values, streams, n_jobs=n_jobs)
    return reported(model, cases, values, streams)[..., : days // model.step_days]


def engine_for(model: Model, engine: str | None) -> str:
    """The engine asked for if it can run the model; by default the fastest that can."""
    able = model.engines
    if engine is not None and engine not in able:
        raise InputError(
            f"The model {model.name} runs on the engine {' or '.join(able)}, not {engine!r}."
        )
    return engine or able[0]


def engine_curves(model: Model, values: Values, edges: Edges | None, **options: Any) -> Curves:
    """`options` go to `simulate`."""
    population = values["population"]
    options |= {name: values[name] for name in _RATES if name in values}
    runs = simulate(
        population=population,
        # A prior that reaches down to nothing must not stop a bank at a rare draw.
        prevalence=np.maximum(values["prevalence"], 1 / population),
        network=edges,
        agent_series=bool(set(model.observe) & set(AGENT_SERIES)),
        **options,
    )
    series = [
        runs.infectious if name == "prevalence" else getattr(runs, name) for name in model.observe
    ]
    return np.stack(series, axis=1, dtype=model.curve_type)


def network_edges(model: Model) -> Edges | None:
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
    """Give an edge list its checksum, which is all that tells two lists' models apart."""
    if set(model.network) != {"edges"}:
        return model
    path = Path(model.network["edges"]).resolve()
    return replace(model, network={"edges": str(path), "sha256": _file_checksum(path)})


def _file_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def function_cases(
    model: FunctionModel,
    values: Values,
    streams: Streams,
    interventions: tuple[object, ...] = (),
    n_jobs: int | None = None,
) -> Curves:
    """A function's own curves (runs, series, points), each with a seed from its stream."""
    seeds = (streams["function"].starts % functions.SEED_LIMIT).tolist()
    arguments = {name: values[name] for name in model.arguments}
    function = functions.load_function(model)
    task = partial(_function_run, function, model, arguments, seeds, interventions)
    run = partial(in_processes, task, processes=thread_count(n_jobs or model.n_jobs))
    outcomes = surviving(run, lambda _: functions.crash(model), range(len(seeds)))
    curves, errors = zip(*outcomes, strict=True)
    if all(errors):
        raise InputError(f"Every run of {model.name} failed, the first with {errors[0]}")
    return by_step(model, np.stack(curves))


def _function_run(
    function: functions.Function,
    model: FunctionModel,
    values: Values,
    seeds: list[int],
    interventions: tuple[object, ...],
    run: int,
) -> functions.Outcome:
    return functions.run_function(function, model, values, run, seeds[run], interventions)
