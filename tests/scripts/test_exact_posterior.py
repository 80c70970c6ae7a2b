import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import abm_sandwich as sw

SCRIPT = runpy.run_path(
    str(Path(__file__).parents[2] / "scripts" / "benchmarks" / "exact_posterior.py")
)


def test_the_infection_probability_is_the_laws():
    contacts = np.arange(200)
    law = stats.binom.pmf(contacts, 20_000, 8 / 50_000) @ (contacts * 0.3 / (contacts * 0.3 + 0.7))
    q, _ = SCRIPT["infection_probability"](np.array([20_000.0]), np.array([8.0]), np.array([0.3]))
    assert q[0] == pytest.approx(law, rel=1e-8)


def test_the_truth_ranks_evenly_in_the_exact_posterior_and_not_without_its_weights():
    block = sw.simulate_bank(SCRIPT["MODEL"], 80, seed=1).read(0, 80)
    rng, ranks, errors = np.random.default_rng(2), [], []
    for run, curves in enumerate(block.curves.astype(float)):
        draws, weights = SCRIPT["exact_draws"](*curves, 300, rng)
        ranks.append([weights @ (draws[name] < block.values[name][run]) for name in draws])
        misses = draws["transmission_rate"] - block.values["transmission_rate"][run]
        errors.append([abs(weights @ misses), abs(misses.mean())])
    assert all(stats.kstest(column, "uniform").pvalue > 0.005 for column in np.transpose(ranks))
    weighted, unweighted = np.mean(errors, axis=0)
    assert weighted < 0.7 * unweighted
