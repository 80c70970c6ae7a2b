"""Systems of differential equations over compartments, as shares of one population."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from abm_sandwich.errors import InputError

# Floats while solving, tensors while training, and arrays while checking a fit.
Values = Mapping[str, Any]


@dataclass(frozen=True)
class EquationSystem:
    """A system of differential equations over compartments, which `fit_dinn` can fit.

    Args:
        compartments: Their names. They are shares that sum to 1 at the start.
        parameters: The names of the rates, which are positive.
        derivatives: A function of `(state, rates)`, both by name, that returns each compartment's
            change per day. Write it in plain arithmetic, so that it serves floats and tensors.
    """

    compartments: tuple[str, ...]
    parameters: tuple[str, ...]
    derivatives: Callable[[Values, Values], Values] = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "compartments", tuple(self.compartments))
        object.__setattr__(self, "parameters", tuple(self.parameters))
        names = self.compartments + self.parameters
        if len(set(names)) < len(names):
            raise InputError(f"Compartments and parameters need distinct names, got {names}.")
        try:
            changes = self.derivatives(
                dict.fromkeys(self.compartments, 0.25), dict.fromkeys(self.parameters, 0.1)
            )
        except KeyError as error:
            raise InputError(f"derivatives uses {error}, which is not among {names}.") from error
        if not isinstance(changes, Mapping) or set(changes) != set(self.compartments):
            raise InputError(
                f"derivatives must return a dict with the keys {self.compartments}, got {changes}."
            )

    def solve(
        self,
        days: ArrayLike,
        *,
        initial: Mapping[str, float],
        parameters: Mapping[str, float | Callable[[float], float]],
    ) -> pd.DataFrame:
        """Integrate from the first of `days`, to a table with `day` and each compartment.

        Compartments left out of `initial` start empty. A parameter may be a function of the day.
        """
        check_names("initial", initial, self.compartments)
        if set(parameters) != set(self.parameters):
            raise InputError(f"parameters must be {self.parameters}, got {tuple(parameters)}.")
        days = np.asarray(days)
        if days.ndim != 1 or days.size < 2 or not (np.diff(days) > 0).all():
            raise InputError("days must be two or more numbers in rising order.")

        def slopes(day: float, shares: np.ndarray) -> list[float]:
            rates = {name: v(day) if callable(v) else v for name, v in parameters.items()}
            changes = self.derivatives(dict(zip(self.compartments, shares, strict=True)), rates)
            return [changes[name] for name in self.compartments]

        start = [initial.get(name, 0.0) for name in self.compartments]
        solution = solve_ivp(
            slopes, (days[0], days[-1]), start, "DOP853", days, rtol=1e-12, atol=1e-20
        )
        if not solution.success:
            raise ArithmeticError(f"The equations could not be integrated: {solution.message}")
        return pd.DataFrame({"day": days, **dict(zip(self.compartments, solution.y, strict=True))})


def check_names(argument: str, given: Iterable[str], allowed: tuple[str, ...]) -> None:
    for name in given:
        if name not in allowed:
            raise InputError(f"{argument} names {name!r}, which is not in {', '.join(allowed)}.")


def sir() -> EquationSystem:
    """Return the SIR system, in which infections are β·S·I and recoveries γ·I."""

    def derivatives(state: Values, rates: Values) -> Values:
        infections = rates["beta"] * state["S"] * state["I"]
        recoveries = rates["gamma"] * state["I"]
        return {"S": -infections, "I": infections - recoveries, "R": recoveries}

    return EquationSystem(("S", "I", "R"), ("beta", "gamma"), derivatives)


def sird() -> EquationSystem:
    """Return the SIRD system: infections are β·S·I, recoveries γ·I and deaths μ·I."""

    def derivatives(state: Values, rates: Values) -> Values:
        return _sird_changes(rates["beta"] * state["S"] * state["I"], state["I"], rates)

    return EquationSystem(("S", "I", "R", "D"), ("beta", "gamma", "mu"), derivatives)


def two_region_sird() -> EquationSystem:
    """Return the SIRD system for regions 1 and 2, each with its own β.

    A region's infections are β·S·I/N, where N = S + I + R + D of that region. The living move from
    1 to 2 at the rate `m1_2`, and back at `m2_1`.
    """
    regions = (1, 2)

    def derivatives(state: Values, rates: Values) -> Values:
        changes = {}
        for region in regions:
            local = {kind: state[f"{kind}{region}"] for kind in "SIRD"}
            infections = rates[f"beta{region}"] * local["S"] * local["I"] / sum(local.values())
            for kind, change in _sird_changes(infections, local["I"], rates).items():
                changes[f"{kind}{region}"] = change
        return _with_movement(changes, state, rates, "SIR", regions)

    compartments = tuple(f"{kind}{region}" for region in regions for kind in "SIRD")
    parameters = ("beta1", "beta2", "gamma", "mu", *_routes(regions))
    return EquationSystem(compartments, parameters, derivatives)


def multipatch_sis(patches: int) -> EquationSystem:
    """Return the SIS system for patches 1, 2, …, each with its own β and γ.

    A patch's infections are β·S·I/(S + I). People move from i to j at the rate `mi_j`.
    """
    if patches < 1:
        raise InputError(f"patches must be at least 1, got {patches}.")
    places = tuple(range(1, patches + 1))

    def derivatives(state: Values, rates: Values) -> Values:
        changes = {}
        for patch in places:
            susceptible, infectious = state[f"S{patch}"], state[f"I{patch}"]
            force = rates[f"beta{patch}"] * infectious / (susceptible + infectious)
            growth = force * susceptible - rates[f"gamma{patch}"] * infectious
            changes[f"S{patch}"], changes[f"I{patch}"] = -growth, growth
        return _with_movement(changes, state, rates, "SI", places)

    compartments = tuple(f"{kind}{patch}" for patch in places for kind in "SI")
    local_rates = (f"{rate}{patch}" for rate in ("beta", "gamma") for patch in places)
    return EquationSystem(compartments, (*local_rates, *_routes(places)), derivatives)


def _sird_changes(infections: Any, infectious: Any, rates: Values) -> Values:
    recoveries, deaths = rates["gamma"] * infectious, rates["mu"] * infectious
    return {"S": -infections, "I": infections - recoveries - deaths, "R": recoveries, "D": deaths}


def _routes(places: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    return {f"m{origin}_{to}": (origin, to) for origin, to in permutations(places, 2)}


def _with_movement(
    local_changes: Values, state: Values, rates: Values, movers: str, places: tuple[int, ...]
) -> Values:
    changes = dict(local_changes)
    for rate, (origin, to) in _routes(places).items():
        for kind in movers:
            flow = rates[rate] * state[f"{kind}{origin}"]
            # Not in place: a tensor may serve as more than one compartment's change.
            changes[f"{kind}{origin}"] = changes[f"{kind}{origin}"] - flow
            changes[f"{kind}{to}"] = changes[f"{kind}{to}"] + flow
    return changes
