"""The discrete SIR fitted to reports by least squares on the log scale."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from abm_sandwich.compartmental.discrete_sir import (
    Array,
    check_population,
    multipliers_by_step,
    simulate_sir,
)
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError

BETA_BOUNDS = (0.01, 1.0)
GAMMA_BOUNDS = (0.02, 0.99)
INITIAL_SHARE_BOUNDS = (1e-12, 0.1)
MIN_POSITIVE_REPORTS = 4
STARTING_GAMMAS = (0.03, 0.1, 0.3, 0.7)
STARTING_GROWTH = np.geomspace(0.01, 0.8, 8)
SOLVER = {"method": "dogbox", "ftol": 1e-12, "gtol": 1e-13}


@dataclass(frozen=True, eq=False)
class SIRFit:
    """The discrete SIR that `fit_sir` found, with rates per step of the reports.

    `fitted` is its incidence, and `log_rmse` the root mean square error of that in logs.
    `at_bounds` names the estimates that ended on a bound of the search.
    """

    population: float
    beta: float
    gamma: float
    initial_infectious: float
    log_rmse: float
    at_bounds: tuple[str, ...]
    fitted: Array = field(repr=False)

    @property
    def R0(self) -> float:
        """The basic reproduction number, β / γ."""
        return self.beta / (self.gamma or math.nan)

    def forecast(self, horizon: int, *, contact_multiplier: ArrayLike = 1.0) -> Array:
        """Simulate the incidence of the next `horizon` steps, with contacts × the multiplier."""
        past = np.ones(self.fitted.size)
        multipliers = np.append(past, multipliers_by_step(contact_multiplier, horizon))
        return simulate_sir(
            population=self.population,
            initial_infectious=self.initial_infectious,
            beta=self.beta,
            gamma=self.gamma,
            steps=multipliers.size,
            contact_multiplier=multipliers,
        )[past.size :]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the estimates and their error, in one row."""
        names = ("beta", "gamma", "initial_infectious", "R0", "log_rmse")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


def fit_sir(
    reports: ArrayLike | Epicurve, *, population: float | None = None, gamma: float | None = None
) -> SIRFit:
    """Fit the discrete SIR by minimising Σ (log incidence − log report)² over β, γ and I0.

    Args:
        reports: New cases in each step. NaN is skipped. A zero has no logarithm, so it is read as
            "under half a case", and costs nothing while the fitted incidence is below that.
        population: N. By default, that of an `Epicurve`.
        gamma: The recovery rate, if it is known.

    Raises:
        InputError: If the population is missing, or fewer than 4 reports are above 0.
    """
    curve = as_epicurve(reports)
    population = curve.population if population is None else population
    if population is None:
        raise InputError("The fit needs the population: pass population=N.")
    check_population(population)
    counts = curve.counts
    positive, zero = counts > 0, counts == 0
    if positive.sum() < MIN_POSITIVE_REPORTS:
        raise InputError(
            f"The fit needs at least {MIN_POSITIVE_REPORTS} reports above 0, got {positive.sum()}."
        )
    if np.nanmax(counts) > population:
        raise InputError(
            f"A report of {np.nanmax(counts):g} exceeds the population, {population:g}."
        )

    # The search runs over the rates and log(I0 / N), in which the valley of β − γ is straight.
    bounds = {"beta": BETA_BOUNDS, "gamma": GAMMA_BOUNDS}
    if gamma is not None:
        del bounds["gamma"]
    lowest_share, highest_share = INITIAL_SHARE_BOUNDS
    bounds["initial_infectious"] = (math.log(lowest_share), math.log(highest_share))
    lower, upper = np.transpose(list(bounds.values()))
    detection_limit = min(1.0, counts[positive].min()) / 2
    floors = np.where(zero, detection_limit, np.finfo(float).tiny)
    log_reports = np.log(np.where(zero, detection_limit, counts))

    def parameters(point: Array) -> dict[str, float]:
        free = dict(zip(bounds, point.tolist(), strict=True))
        free["initial_infectious"] = population * math.exp(free["initial_infectious"])
        return free if gamma is None else {**free, "gamma": gamma}

    def incidence(point: Array) -> Array:
        values = parameters(point)
        return simulate_sir(
            population=population,
            initial_infectious=values["initial_infectious"],
            beta=values["beta"],
            gamma=values["gamma"],
            steps=counts.size,
        )

    def residuals(point: Array) -> Array:
        return (np.log(np.maximum(incidence(point), floors)) - log_reports)[positive | zero]

    def start_at(recovery: float) -> Array:
        starts = []
        for beta in recovery + STARTING_GROWTH:
            log_share = math.log(first_report / beta / population)
            guess = {"beta": beta, "gamma": recovery, "initial_infectious": log_share}
            starts.append(np.clip([guess[name] for name in bounds], lower, upper))
        return min(starts, key=lambda point: np.square(residuals(point)).sum())

    # Slow recovery with few susceptibles left can mimic fast recovery with many, so the loss
    # of a whole epidemic has more than one minimum along γ.
    first_report = counts[positive][0]
    solutions = [
        least_squares(residuals, start_at(recovery), bounds=(lower, upper), **SOLVER)
        for recovery in (STARTING_GAMMAS if gamma is None else (gamma,))
    ]
    best = min(solutions, key=lambda solution: solution.cost)

    on_bound = np.minimum(best.x - lower, upper - best.x) < 1e-6
    return SIRFit(
        population=population,
        **parameters(best.x),
        log_rmse=math.sqrt(np.square(best.fun).mean()),
        at_bounds=tuple(name for name, hit in zip(bounds, on_bound, strict=True) if hit),
        fitted=incidence(best.x),
    )


def profile_gamma(
    reports: ArrayLike | Epicurve, gammas: Iterable[float], *, population: float | None = None
) -> list[SIRFit]:
    """Fit β and I0 at each of `gammas`. Where `log_rmse` is flat, the data do not tell γ."""
    return [fit_sir(reports, population=population, gamma=float(gamma)) for gamma in gammas]


def as_epicurve(reports: ArrayLike | Epicurve) -> Epicurve:
    return reports if isinstance(reports, Epicurve) else Epicurve(np.asarray(reports))
