"""A model's whole curves, from given values of its parameters."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.engine.networks import Edges
from abm_sandwich.engine.runs import simulate
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.results import AGENT_SERIES
from abm_sandwich.process.contact_networks import network_edges
from abm_sandwich.process.function_curves import function_cases, reported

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
    """Simulate the observed series (runs, series, points) of a model that runs from day 1.

    `values` is complete, as from `Model.sample` or `Model.complete`. A failed run of a function is
    all NaN.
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
    """Return the given engine if it can run the model, or by default the fastest that can."""
    able = model.engines
    if engine is not None and engine not in able:
        raise InputError(
            f"The model {model.name} runs on the engine {' or '.join(able)}, not {engine!r}."
        )
    return engine or able[0]


def engine_curves(model: Model, values: Values, edges: Edges | None, **options: Any) -> Curves:
    """Run our ABM and stack the observed series. `options` go to `simulate`."""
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
