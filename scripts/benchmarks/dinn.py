"""The disease-informed network's accuracy and CPU time on synthetic epidemics, beside targets.

Every rate starts at 0.1 per day. A seed sets the network's weights and the noise.
"""

import time
from collections.abc import Callable, Iterable
from typing import Any

import click
import numpy as np
import pandas as pd
import torch
from scipy.optimize import least_squares

from abm_sandwich.compartmental import (
    DINNFit,
    EquationSystem,
    fit_dinn,
    multipatch_sis,
    sird,
    two_region_sird,
)

DAYS = np.arange(161)
NOISE = 0.05
SIRD = {"beta": 0.5, "gamma": 0.2, "mu": 1 / 14}
SIRD_START = {"S": 0.999, "I": 0.001, "R": 0.0, "D": 0.0}
REGIONS = {"beta1": 0.5, "beta2": 0.4, "gamma": 0.2, "mu": 1 / 14, "m1_2": 0.01, "m2_1": 0.005}
REGIONS_START = {"S1": 0.599, "I1": 0.001, "S2": 0.4}
PATCHES = {
    **{"beta1": 0.5, "beta2": 0.3, "beta3": 0.22, "gamma1": 0.2, "gamma2": 0.15, "gamma3": 0.25},
    **{"m1_2": 0.02, "m1_3": 0.005, "m2_1": 0.01, "m2_3": 0.015, "m3_1": 0.008, "m3_2": 0.03},
}
PATCHES_START = {"S1": 0.499, "I1": 0.001, "S2": 0.2, "S3": 0.3}

Row = dict[str, float]


def timed_fit(table: pd.DataFrame, system: EquationSystem, **options: Any) -> tuple[DINNFit, Row]:
    start = time.process_time()
    fit = fit_dinn(table, system, **options)
    return fit, {"CPU s": time.process_time() - start, "converged": fit.converged}


def worst_error(estimates: Row, truth: Row, names: Iterable[str]) -> float:
    return max(100 * abs(estimates[name] / truth[name] - 1) for name in names)


def with_noise(table: pd.DataFrame, columns: list[str], seed: int) -> pd.DataFrame:
    noise = np.random.default_rng(seed).standard_normal((len(table), len(columns)))
    return (table[columns] * np.exp(NOISE * noise)).assign(day=table["day"])


def clean_sird(seed: int) -> Row:
    table = sird().solve(DAYS, initial=SIRD_START, parameters=SIRD)
    fit, row = timed_fit(table, sird(), initial=SIRD_START, seed=seed)
    return {"error %": worst_error(fit.parameters, SIRD, SIRD), **row}


def movement(system: EquationSystem, truth: Row, start: Row, seed: int) -> Row:
    fit, row = timed_fit(system.solve(DAYS, initial=start, parameters=truth), system, seed=seed)
    routes = [name for name in truth if "_" in name]
    return {"error %": worst_error(fit.parameters, truth, routes), **row}


def ode_least_squares(table: pd.DataFrame) -> Row:
    """The maximum-likelihood fit, told that the noise is lognormal."""

    def rates(logs: np.ndarray) -> Row:
        return dict(zip(SIRD, np.exp(logs), strict=True))

    def residuals(logs: np.ndarray) -> np.ndarray:
        solution = sird().solve(DAYS, initial=SIRD_START, parameters=rates(logs))
        ratios = solution[["I", "D"]].clip(1e-300)[1:] / table[["I", "D"]][1:]
        return np.log(ratios).to_numpy().ravel()

    return rates(least_squares(residuals, np.log([0.1] * 3), diff_step=1e-6).x)


def noisy_sird(seed: int) -> Row:
    table = with_noise(sird().solve(DAYS, initial=SIRD_START, parameters=SIRD), ["I", "D"], seed)
    fit, row = timed_fit(table, sird(), initial=SIRD_START, seed=seed)
    start = time.process_time()
    peer = ode_least_squares(table)
    return {
        "error %": worst_error(fit.parameters, SIRD, SIRD),
        "least squares error %": worst_error(peer, SIRD, SIRD),
        "least squares CPU s": time.process_time() - start,
        **row,
    }


def halving_beta(seed: int) -> Row:
    def beta(day: Any) -> Any:
        return np.where(day < 20, 0.5, 0.25)

    true = sird().solve(DAYS, initial=SIRD_START, parameters={**SIRD, "beta": beta})
    table = with_noise(true, ["I", "R", "D"], seed)
    fit, row = timed_fit(table, sird(), initial=SIRD_START, varying=["beta"], seed=seed)
    errors = 100 * np.abs(fit.trajectories["beta"].to_numpy() / beta(DAYS) - 1)
    return {"error %": errors[true["I"] > 0.01 * true["I"].max()].mean(), **row}


TASKS: dict[str, tuple[str, Callable[[int], Row]]] = {
    "clean": ("Exact SIRD, worst parameter. Target: 0.001% in 30 s", clean_sird),
    "regions": (
        "Two regions, worst movement rate. Target: 0.1%",
        lambda seed: movement(two_region_sird(), REGIONS, REGIONS_START, seed),
    ),
    "patches": (
        "Three-patch SIS, worst movement rate. Target: 0.1%",
        lambda seed: movement(multipatch_sis(3), PATCHES, PATCHES_START, seed),
    ),
    "noisy": ("5% noise on I and D alone, worst parameter. Target: least squares'", noisy_sird),
    "halving": (
        "β halves on day 20, 5% noise, mean error while I is over 1% of its peak. Target: 5%",
        halving_beta,
    ),
}


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(min=1), default=5, show_default=True)
@click.option("--task", "tasks", type=click.Choice(list(TASKS)), multiple=True, default=list(TASKS))
def main(seeds: int, tasks: list[str]) -> None:
    torch.set_num_threads(1)
    for task in tasks:
        title, run = TASKS[task]
        table = pd.DataFrame([run(seed) for seed in range(seeds)]).rename_axis(columns="seed")
        print(
            title, table.to_string(float_format="{:.3g}".format), sep="\n", end="\n\n", flush=True
        )


if __name__ == "__main__":
    main()
