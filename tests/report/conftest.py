from dataclasses import replace

import numpy as np
import pytest

import abm_sandwich as sw


@pytest.fixture(scope="session")
def rising():
    counts = np.random.default_rng(1).poisson(12 * np.exp(0.07 * np.arange(35)))
    return sw.Epicurve(counts, "2026-01-05", location="Hill", population=500_000)


@pytest.fixture(scope="session")
def posterior(rising):
    return sw.calibrate(rising)


@pytest.fixture(scope="session")
def forecast(posterior):
    """With a scenario, and a sandwich that is twice the ABM."""
    closure = sw.Intervention(start="2026-02-12", end="2026-02-17", contact_scale=0.3)
    plain = sw.forecast(posterior, 14, interventions=[closure])
    abm = plain.quantiles["abm"]
    return replace(plain, corrections={"sandwich": 2 * abm})


@pytest.fixture(scope="session")
def misfit(rising):
    """More cases than people."""
    return sw.calibrate(replace(rising, population=500))


@pytest.fixture(scope="session")
def whole_curve():
    bank = sw.simulate_bank(sw.Model.preset("sirconn"), 400, seed=1)
    return sw.train_calibrator(bank, steps=20), bank
