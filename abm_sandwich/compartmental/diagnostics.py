"""Checks on a trained network, against a numerical solution of its equations."""

from itertools import islice

import numpy as np

from abm_sandwich.compartmental.discrete_sir import Array
from abm_sandwich.compartmental.noise import Noise
from abm_sandwich.compartmental.objective import Objective

MIN_NOISE = 1e-6  # exact data are met only as closely as the network can bend
PRIOR_SPREAD = 100.0  # stands for "unknown" where the data say nothing
KNOTS = 16  # the ways in which a varying rate may make up for a constant one
COMPLEX_STEP = 1e-30


def drift(objective: Objective, point: Array) -> float:
    """Measure how far the network strays from a numerical solution of its own equations.

    The solution has the network's rates and initial state. The result is the largest gap between
    the two, as a share of that compartment's peak.
    """
    days = _solver_days(objective)
    shares, _ = objective.evaluate(point, days)
    solution = _solve(objective, point, days, shares[0], {})
    gap = (np.abs(solution - shares) / np.abs(shares).max(axis=0).clip(1e-9)).max()
    return float(np.nan_to_num(gap, nan=np.inf, posinf=np.inf))


def relative_standard_errors(objective: Objective, point: Array, noise: Noise) -> dict[str, float]:
    """Estimate each rate's standard error as a share of it, with unknown initial shares free.

    A varying rate's is taken where it is best known. The errors come from the solution's
    sensitivities, not the network's, whose small errors would seem to tell apart parameters that no
    data can.
    """
    problem, days = objective.problem, _solver_days(objective)
    observations = problem.observations
    free = [k for k, name in enumerate(problem.system.compartments) if name not in problem.initial]
    count = len(problem.constants) + KNOTS * len(problem.varying) + len(free[1:])
    nudges = iter(1j * COMPLEX_STEP * np.eye(count))

    log_changes = {name: next(nudges)[None] for name in problem.constants}
    position = _with_midpoints(days)[:, None] / days[-1] * (KNOTS - 1)
    hats = (1 - np.abs(position - np.arange(KNOTS))).clip(0)
    for name in problem.varying:
        log_changes[name] = hats @ np.array([next(nudges) for _ in range(KNOTS)])
    start = objective.evaluate(point, days[:1])[0].T + np.zeros(count, dtype=complex)
    for k, nudge in zip(free[1:], nudges, strict=True):
        start[k] += nudge
        start[free[0]] -= nudge

    solution = _solve(objective, point, days, start, log_changes)
    seen = solution[np.searchsorted(days, observations.days)][:, objective.observed]
    spreads = noise.levels.clip(MIN_NOISE)[:, None] * np.hypot(seen.real, noise.floors[:, None])
    slopes = (seen.imag / COMPLEX_STEP / spreads)[~np.isnan(observations.shares)]
    if not np.isfinite(slopes).all():
        return dict.fromkeys(log_changes, np.inf)
    triangle = np.linalg.qr(np.vstack([slopes, np.eye(count) / PRIOR_SPREAD]), mode="r")
    errors = iter(np.linalg.norm(np.linalg.inv(triangle), axis=1).tolist())
    return {
        name: min(islice(errors, KNOTS if name in problem.varying else 1)) for name in log_changes
    }


def systematic_errors(observed: Array, fitted: Array) -> Array:
    """Measure in each column the relative error that persists from one row to the next."""
    sizes = []
    for column in Noise.cautious(observed).errors(observed, fitted).T:
        errors = column[~np.isnan(column)]
        persistent, total = errors[1:] @ errors[:-1], errors @ errors
        sizes.append(np.sqrt(persistent / errors.size) if persistent > total / 2 else 0.0)
    return np.array(sizes)


def _solver_days(objective: Objective) -> Array:
    days = objective.problem.observations.days
    return np.union1d(days, np.arange(0, days[-1], min(0.25, days[-1] / 500)))


def _with_midpoints(days: Array) -> Array:
    return np.interp(np.arange(2 * days.size - 1) / 2, np.arange(days.size), days)


def _solve(
    objective: Objective, point: Array, days: Array, start: Array, log_changes: dict[str, Array]
) -> Array:
    """Integrate by Runge–Kutta from `start` (compartments, …), with the learned rates.

    Fixed steps keep the cost bounded even for the wild rates of a failed fit.
    """
    problem, moments = objective.problem, _with_midpoints(days)
    names = problem.system.compartments
    varying = dict(zip(problem.varying, objective.evaluate(point, moments)[1].T, strict=True))
    rates = {
        name: np.broadcast_to(value, moments.shape)
        for name, value in {**problem.known, **objective.constants(point), **varying}.items()
    }

    def slopes(moment: int, shares: Array) -> Array:
        now = {name: values[moment] for name, values in rates.items()}
        for name, change in log_changes.items():
            now[name] = now[name] * (1 + change[min(moment, len(change) - 1)])
        changes = problem.system.derivatives(dict(zip(names, shares, strict=True)), now)
        stacked = np.empty_like(shares)
        for k, name in enumerate(names):
            stacked[k] = changes[name]
        return stacked

    path = [start]
    with np.errstate(all="ignore"):
        for step, elapsed in enumerate(np.diff(days)):
            first = slopes(2 * step, path[-1])
            second = slopes(2 * step + 1, path[-1] + elapsed / 2 * first)
            third = slopes(2 * step + 1, path[-1] + elapsed / 2 * second)
            fourth = slopes(2 * step + 2, path[-1] + elapsed * third)
            path.append(path[-1] + elapsed / 6 * (first + 2 * second + 2 * third + fourth))
    return np.array(path)
