"""The calibrator beside sbi's NPE and pyABC, on sirconn. Needs the `benchmark` extra.

sbi trains on the same bank, with its default settings. pyABC gets our `counts` engine, which is
far faster than the epiworld that its users would have, and the same curves.
"""

import argparse
import contextlib
import logging
import tempfile
import time

import numpy as np
import pandas as pd
import pyabc
import torch
from sbi.inference import NPE

import abm_sandwich as sw

MODEL = sw.Model.preset("sirconn")
POPULATION = int(MODEL.priors["population"].arguments[0])
NAMES = ["prevalence", "contact_rate", "transmission_rate", "recovery_rate"]


def medians(draws: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Of the four parameters in (draws, 4), and of R0."""
    with_r0 = np.c_[draws, draws[:, 1] * draws[:, 2] / draws[:, 3]]
    return np.quantile(with_r0, 0.5, axis=0, weights=weights, method="inverted_cdf")


def ours(bank: sw.Bank, curves: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Estimates, seconds of training, and seconds a curve with its check by simulation."""
    started = time.perf_counter()
    calibrator = sw.train_calibrator(bank, seed=2)
    trained = time.perf_counter()
    posteriors = sw.calibrate([sw.Epicurve(curve) for curve in curves], calibrator)
    estimates = [medians(np.column_stack([p.draws[name] for name in NAMES])) for p in posteriors]
    return np.array(estimates), trained - started, (time.perf_counter() - trained) / len(curves)


def with_sbi(bank: sw.Bank, curves: np.ndarray) -> tuple[np.ndarray, float, float]:
    torch.manual_seed(2)
    block = bank.read(0, len(bank))
    parameters = torch.tensor(np.column_stack([block.values[name] for name in NAMES])).float()
    with tempfile.TemporaryDirectory() as logs, contextlib.chdir(logs):
        inference = NPE(show_progress_bars=False)
        inference.append_simulations(parameters, torch.tensor(np.log1p(block.curves[:, 0])).float())
        started = time.perf_counter()
        density = inference.train()
    trained = time.perf_counter()
    with torch.no_grad():
        batches = torch.tensor(np.log1p(curves)).float().split(50)
        draws = torch.cat([density.sample((1_000,), batch) for batch in batches], dim=1).numpy()
    estimates = [medians(draws[:, curve]) for curve in range(len(curves))]
    return np.array(estimates), trained - started, (time.perf_counter() - trained) / len(curves)


def with_pyabc(curves: np.ndarray, simulations: int) -> tuple[np.ndarray, float, float]:
    logging.getLogger("ABC").setLevel(logging.ERROR)
    np.random.seed(2)  # noqa: NPY002 - pyABC draws from numpy's global state
    rng = np.random.default_rng(2)
    (low, high), (shape, rate), p, r = (MODEL.priors[name].arguments for name in NAMES)
    prior = pyabc.Distribution(
        prevalence=pyabc.RV("uniform", low, high - low),
        contact_rate=pyabc.RV("gamma", shape, scale=1 / rate),
        transmission_rate=pyabc.RV("beta", *p),
        recovery_rate=pyabc.RV("beta", *r),
    )

    def simulate(parameters: dict[str, float]) -> dict[str, np.ndarray]:
        seed = int(rng.integers(2**32))
        runs = sw.simulate(population=POPULATION, days=MODEL.days, seed=seed, **parameters)
        return {"root": np.sqrt(runs.incidence[0])}

    started, estimates = time.perf_counter(), []
    for curve in curves:
        abc = pyabc.ABCSMC(
            simulate, prior, pyabc.PNormDistance(p=2), 100, sampler=pyabc.SingleCoreSampler()
        )
        abc.new("sqlite://", {"root": np.sqrt(curve)})
        draws, weights = abc.run(max_total_nr_simulations=simulations).get_distribution()
        estimates.append(medians(draws[NAMES].to_numpy(), weights))
    return np.array(estimates), 0.0, (time.perf_counter() - started) / len(curves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abc-curves", type=int, default=60)
    parser.add_argument("--abc-simulations", type=int, default=10_000)
    args = parser.parse_args()

    bank = sw.simulate_bank(MODEL, 20_000, seed=1)
    test = sw.simulate_bank(MODEL, 2_000, seed=3).read(0, 2_000)
    curves, few = test.curves[:, 0], args.abc_curves
    truth = np.column_stack([test.values[name] for name in (*NAMES, "R0")])
    estimates, *seconds = ours(bank, curves)
    results = {
        "ours": (estimates, *seconds),
        "sbi": with_sbi(bank, curves),
        f"ours, first {few}": (estimates[:few], *seconds),
        f"pyABC, first {few}": with_pyabc(curves[:few], args.abc_simulations),
    }
    rows = {
        name: [*np.abs(found - truth[: len(found)]).mean(axis=0), *times]
        for name, (found, *times) in results.items()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=[*NAMES, "R0", "training s", "s a curve"])
    print("\nMean absolute error", table.to_string(float_format="{:.4g}".format), sep="\n")
    training, curve = table["training s"], table["s a curve"]
    print(f"Our training ÷ sbi's: {training['ours'] / training['sbi']:.2f} (target: at most 0.5)")
    print(f"pyABC's time a curve ÷ ours: {curve.iloc[-1] / curve['ours']:,.0f} (at least 1,000)")


if __name__ == "__main__":
    main()
