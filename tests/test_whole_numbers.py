"""R, and many files, give whole numbers as floats. Each call must take 4.0 as it takes 4."""

import numpy as np
import pandas as pd
import pytest

import abm_sandwich as sw

COUNTS = np.random.default_rng(1).poisson(np.linspace(20, 90, 45))
TABLE = pd.DataFrame({"day": range(1, 46), "cases": COUNTS})
RATES = {"prevalence": 0.01, "contact_rate": 4, "transmission_rate": 0.1, "recovery_rate": 0.2}


def curve(n=int):
    return sw.Epicurve(COUNTS, start=n(1), step_days=n(1), population=n(100_000))


def posterior(n):
    return sw.calibrate(curve(n), draws=n(50), seed=n(1), incomplete=n(1))


def result(n):
    cut = sw.Intervention(start=n(47), end=n(48), contact_scale=0.5)
    return sw.run_sandwich(curve(n), n(4), interventions=[cut], draws=n(50), seed=n(1), adapt=False)


def replay(n):
    options = {"start": n(30), "end": n(40), "every": n(10), "draws": n(50), "seed": n(1)}
    return sw.backtest([curve(n)], n(4), adapt=False, **options)


def bank(n):
    return sw.simulate_bank(sw.Model.preset("sirconn"), n(120), seed=n(1), n_jobs=n(1))


def regression(n):
    network = sw.NetworkRegressor(members=n(1), steps=n(2), batch_size=n(8), random_state=n(1))
    return network.fit(TABLE[["day"]], COUNTS).predict(TABLE[["day"]])


CALLS = {
    "read_epicurves": lambda n: sw.read_epicurves(TABLE, until=n(30), population=n(900))[0].counts,
    "Epicurve.until": lambda n: curve(n).until(n(30)).counts,
    "calibrate": lambda n: posterior(n).to_frame(),
    "forecast": lambda n: sw.forecast(posterior(n), n(4), seed=n(2)).totals(),
    "rt_by_date": lambda n: sw.rt_by_date([posterior(n)], last=n(5)),
    "run_sandwich": lambda n: result(n).samples(n(3)),
    "summary": lambda n: result(n).summary(since=n(10)),
    "backtest": lambda n: replay(n).scores(),
    "score": lambda n: sw.score(replay(int).to_frame(), [curve()], seed=n(1)),
    "flat_baseline": lambda n: sw.flat_baseline(curve(n), n(4)),
    "nowcast": lambda n: sw.nowcast(
        sw.Snapshots.of([[curve().until(day)] for day in range(35, 46)]), draws=n(50), seed=n(1)
    ).to_frame(),
    "simulate": lambda n: (
        sw.simulate(population=n(500), days=n(5), runs=n(2), seed=n(1), **RATES).incidence
    ),
    "small_world": lambda n: sw.small_world(n(50), n(4), 0.1, seed=n(1)),
    "Bank.read": lambda n: bank(n).read(n(2), n(5)).curves,
    "accuracy": lambda n: sw.accuracy(
        sw.train_calibrator(bank(n), steps=n(2), seed=n(1)), bank(n), seed=n(1)
    ),
    "Model": lambda n: (
        sw.Model(
            days=n(14), step_days=n(7), min_days=n(7), surveillance=True, priors={}
        ).fingerprint
    ),
    "NetworkRegressor": regression,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_whole_float_serves_as_an_integer(call):
    whole, floats = call(int), call(float)
    if isinstance(whole, pd.DataFrame):
        pd.testing.assert_frame_equal(floats, whole)
    else:
        np.testing.assert_array_equal(floats, whole)
