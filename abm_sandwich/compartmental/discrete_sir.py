"""The deterministic SIR in discrete time."""

import math
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.errors import InputError, whole_number

# How far round-off may carry a flow or a state out of its range, as a share of the population.
TOLERANCE = 1e-9
MAX_STEPS = 1_000_000

Array = NDArray[np.float64]
State = tuple[float, float, float]


@overload
def simulate_sir(
    *,
    population: float,
    initial_infectious: float,
    beta: float,
    gamma: float,
    steps: int,
    contact_multiplier: ArrayLike = ...,
    return_states: Literal[False] = ...,
) -> Array: ...
@overload
def simulate_sir(
    *,
    population: float,
    initial_infectious: float,
    beta: float,
    gamma: float,
    steps: int,
    contact_multiplier: ArrayLike = ...,
    return_states: Literal[True],
) -> tuple[Array, Array]: ...
def simulate_sir(
    *,
    population: float,
    initial_infectious: float,
    beta: float,
    gamma: float,
    steps: int,
    contact_multiplier: ArrayLike = 1.0,
    return_states: bool = False,
) -> Array | tuple[Array, Array]:
    """Simulate the discrete SIR, in which β·m·S·I/N are infected and γ·I recover in a step.

    β, γ and m lie in [0, 1], which keeps each flow within the compartment that it leaves.

    Args:
        population: N.
        initial_infectious: I at the start. Everyone else is susceptible.
        beta, gamma: The rates of transmission and of recovery, per step.
        steps: The number of steps.
        contact_multiplier: m, as one number or one for each step.
        return_states: Also return S, I and R.

    Returns:
        The incidence (steps,). With `return_states`, also the states (steps + 1, 3) at the start of
        each step and after the last.
    """
    check_population(population)
    _check_range("initial_infectious", initial_infectious, population)
    _check_range("beta", beta)
    _check_range("gamma", gamma)
    multipliers = multipliers_by_step(contact_multiplier, steps)

    population, beta, gamma = float(population), float(beta), float(gamma)
    state = (population - float(initial_infectious), float(initial_infectious), 0.0)
    incidence, states = [], [state]
    for multiplier in multipliers.tolist():
        susceptible, infectious, recovered = state
        raw_infections = beta * multiplier * susceptible * (infectious / population)
        infections = bounded("Infections", raw_infections, susceptible, population)
        recoveries = bounded("Recoveries", gamma * infectious, infectious, population)
        raw_state = (
            susceptible - infections,
            infectious + infections - recoveries,
            recovered + recoveries,
        )
        state = reconciled(raw_state, population)
        incidence.append(infections)
        states.append(state)
    return (np.array(incidence), np.array(states)) if return_states else np.array(incidence)


def effective_reproduction_number(
    susceptible: ArrayLike,
    *,
    population: float,
    beta: float,
    gamma: float,
    contact_multiplier: ArrayLike = 1.0,
) -> Array:
    """Compute β·m·S / (γ·N), which exceeds 1 where prevalence grows. It is NaN for γ = 0."""
    check_population(population)
    _check_range("susceptible", susceptible, population)
    _check_range("beta", beta)
    _check_range("gamma", gamma)
    _check_range("contact_multiplier", contact_multiplier)
    transmission = beta * np.asarray(contact_multiplier) * np.asarray(susceptible) / population
    return transmission / (gamma or math.nan)


def bounded(name: str, value: float, upper: float, population: float) -> float:
    """Clip round-off in `value` to [0, upper], and refuse any larger excess."""
    if 0 <= value <= upper:
        return value
    slack = TOLERANCE * population
    if not -slack <= value <= upper + slack:
        raise ArithmeticError(f"{name} came to {value}, outside [0, {upper}] beyond round-off.")
    return min(max(value, 0.0), upper)


def reconciled(state: State, population: float) -> State:
    """Clip each compartment to [0, N], and let the largest make up the difference."""
    if not abs(sum(state) - population) <= TOLERANCE * population:
        raise ArithmeticError(f"S + I + R came to {sum(state)} in a population of {population}.")
    if min(state) >= 0 and max(state) <= population:
        return state
    counts = [bounded(*named, population, population) for named in zip("SIR", state, strict=True)]
    largest = counts.index(max(counts))
    counts[largest] = population - sum(counts[:largest] + counts[largest + 1 :])
    return counts[0], counts[1], counts[2]


def multipliers_by_step(contact_multiplier: ArrayLike, steps: int) -> Array:
    """Check the contact multiplier, and return it for each step."""
    steps = whole_number("The steps", steps, 0, MAX_STEPS)
    multipliers = np.asarray(contact_multiplier, dtype=np.float64)
    if multipliers.shape not in ((), (steps,)):
        raise InputError(
            f"contact_multiplier must be one number, or one for each of {steps} steps, "
            f"got shape {multipliers.shape}."
        )
    _check_range("contact_multiplier", multipliers)
    return np.full(steps, multipliers)


def check_population(population: float) -> None:
    if not 0 < population < math.inf:
        raise InputError(f"population must be finite and above 0, got {population}.")


def _check_range(name: str, values: ArrayLike, upper: float = 1.0) -> None:
    for value in np.asarray(values, dtype=np.float64).ravel().tolist():
        if not 0 <= value <= upper:
            raise InputError(f"{name} must lie in [0, {upper:g}], got {value}.")
