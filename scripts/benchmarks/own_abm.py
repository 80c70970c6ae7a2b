"""A user's own ABM: `epiworld-sir`, forecasts by a function, and rounds beside pyABC.

Needs the `benchmark` extra. Each truth comes from epiworldpy or from the tests' own simulators.
"""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from epiworld_tools import gap, run_epiworld
from seir_tools import DAYS, PRIORS, outbreaks, seir

MODEL = sw.Model(dynamics=seir, days=DAYS, priors=PRIORS, n_jobs=1)
# Above this many people, the exact law stands in for epiworld's agents.
MOST_AGENTS = 10_000


def epiworld(curves: int) -> None:
    def law(arguments: dict, days: int, seed: int, runs: int) -> np.ndarray:
        rates = {key: value for key, value in arguments.items() if key not in ("name", "n")}
        return sw.simulate(population=arguments["n"], days=days, seed=seed, runs=runs, **rates)

    rng, rows = np.random.default_rng(1), []
    calibrator = sw.calibrator_for(sw.Model.preset("epiworld-sir"))
    for number in range(curves):
        people, days = (3_000, 10_000, 200_000, 8_000_000)[number % 4], int(rng.integers(25, 121))
        recovery, transmission = rng.uniform(0.1, 0.5), rng.uniform(0.03, 0.5)
        truth = {
            "name": "truth",
            "n": people,
            "prevalence": np.exp(rng.uniform(np.log(20 / people), np.log(0.02))),
            "contact_rate": rng.uniform(1.3, 5) * recovery / transmission,
            "transmission_rate": transmission,
            "recovery_rate": recovery,
        }
        is_small = people <= MOST_AGENTS
        counts = (
            run_epiworld(truth, days, number)
            if is_small
            else law(truth, days, number, 1).incidence[0]
        )
        posterior = sw.calibrate(sw.Epicurve(counts, population=people), calibrator)
        again = law(posterior.to_epiworld(), days, curves + number, 100).incidence
        low, high = np.quantile(posterior.draws["R0"], [0.05, 0.95])
        row = {"people": people, "mean curve": gap(counts, again.mean(axis=0))}
        row["one run"] = np.median([gap(counts, run) for run in again])
        row["R0 covered"] = low <= truth["contact_rate"] * transmission / recovery <= high
        rows.append(row | {"misfit": not posterior.check.is_trusted})
    table = pd.DataFrame(rows).groupby("people")
    print(table[["mean curve", "one run"]].agg(["median", "max"]).round(3))
    print(table[["R0 covered", "misfit"]].mean())


def forecasts(curves: int) -> None:
    calibrator = sw.train_calibrator(sw.simulate_bank(MODEL, 8_000, seed=1))
    score_forecasts(calibrator, curves)


def score_forecasts(calibrator: sw.Calibrator, curves: int) -> None:
    rng, rows = np.random.default_rng(2), []
    for _, counts in outbreaks(curves, seed=3):
        seen = int(rng.integers(18, 41))
        truth = counts[seen : seen + 14].sum()
        result = sw.run_sandwich(sw.Epicurve(counts[:seen]), 14, calibrator=calibrator, draws=200)
        for row in result.totals().query("model in ['abm', 'sandwich']").itertuples():
            error = abs(row.median - truth) / max(truth, 1)
            misfit = not result.posteriors[0].check.is_trusted
            rows.append((row.model, row.lower <= truth <= row.upper, error, misfit))
    table = pd.DataFrame(rows, columns=["model", "covered", "error", "misfit"])
    print(table.groupby("model").agg({"covered": "mean", "error": "median", "misfit": "mean"}))


def with_pyabc(counts: np.ndarray, runs: int) -> tuple[pd.DataFrame, np.ndarray, int]:
    """Draws, their weights, and the runs that they took: pyABC finishes its last generation."""
    import pyabc

    logging.getLogger("ABC").setLevel(logging.ERROR)
    np.random.seed(2)  # noqa: NPY002 - pyABC draws from numpy's global state
    rng = np.random.default_rng(2)

    def simulate(levels: dict[str, float]) -> dict[str, np.ndarray]:
        parameters = {name: MODEL.priors[name].quantile(levels[name]).item() for name in PRIORS}
        return {"root": np.sqrt(seir(parameters, rng.integers(2**31))[: len(counts)])}

    prior = pyabc.Distribution(**{name: pyabc.RV("uniform", 0, 1) for name in PRIORS})
    sampler = pyabc.SingleCoreSampler()
    abc = pyabc.ABCSMC(simulate, prior, pyabc.PNormDistance(p=2), 100, sampler=sampler)
    abc.new("sqlite://", {"root": np.sqrt(counts)})
    history = abc.run(max_total_nr_simulations=runs)
    levels, weights = history.get_distribution()
    return levels, weights, history.total_nr_simulations


def rounds(curves: int, runs: int = 800) -> None:
    """Errors are those of the posterior's draws and median, in levels of each prior."""
    rows = []
    for truth, counts in outbreaks(curves, seed=4):
        draws = sw.calibrate_in_rounds(sw.Epicurve(counts), MODEL, runs).draws
        ours = {name: MODEL.priors[name].cdf(draws[name]) for name in PRIORS}
        found = {"rounds": (ours, np.ones(1_000), runs), "pyABC": with_pyabc(counts, 5 * runs)}
        for method, (levels, weights, spent) in found.items():
            for name in PRIORS:
                errors = np.asarray(levels[name]) - MODEL.priors[name].cdf(truth[name])
                low, median, high = np.quantile(
                    errors, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf"
                )
                spread = np.average(errors**2, weights=weights) ** 0.5
                rows.append((method, spent, abs(median), spread, low <= 0 <= high))
        columns = ["method", "runs", "error of median", "error of draws", "covered"]
        print(pd.DataFrame(rows, columns=columns).groupby("method").mean().round(3), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (epiworld, forecasts, rounds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--curves", type=int, default=60)
    args = parser.parse_args()
    parts[args.part](args.curves)
