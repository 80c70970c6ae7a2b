"""Correctors of format 1. Release 0.1.0 wrote these small ones, and the quantiles beside them."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from outbreak_tools import towns

import abm_sandwich as sw
from abm_sandwich.forecasting.trajectories import Trajectories
from abm_sandwich.heads.correcting import corrections

FOLDER = Path(__file__).parent / "corrector_1"


@pytest.mark.parametrize(("name", "step"), [("weekly", 7), ("daily", 1)])
def test_it_gives_the_same_numbers_within_and_past_its_reach(name, step, tmp_path):
    heads, then = sw.Corrector.load(FOLDER / f"{name}.safetensors"), np.load(FOLDER / f"{name}.npz")
    panel = sw.Panel.of(
        sw.Epicurve(
            counts, "2021-01-02", step, str(row), 10**6, covariates={"weather": then["weather"]}
        )
        for row, counts in enumerate(then["counts"])
    )
    done = SimpleNamespace(
        origins=panel.ends,
        lags=then["lags"],
        state=np.zeros((3, 0)),
        knowledge=SimpleNamespace(disease="flu"),
        trajectories=Trajectories(then["paths"], panel.days[[-1] * 3], step, np.full(3, np.inf)),
    )
    now = np.array([models["sandwich"] for models in corrections(heads, panel, [done])])
    np.testing.assert_allclose(now[..., ::11], then["quantiles"], rtol=1e-5, atol=1e-5)
    heads.save(tmp_path / "again")
    assert sw.Corrector.load(tmp_path / "again").fingerprint == then["fingerprint"]


def test_it_forecasts_each_stream_and_can_be_trained_further():
    weather = {"weather": np.cos(np.arange(30))}
    cases = [replace(town, stream="cases", covariates=weather) for town in towns()]
    deaths = [replace(town, stream="deaths", counts=town.counts // 9) for town in cases]
    heads = sw.Corrector.load(FOLDER / "weekly.safetensors")
    alone, both = (
        sw.run_sandwich(c, 2, corrector=heads, adapt=False) for c in (cases, cases + deaths)
    )
    assert np.array_equal(alone.forecasts[0].samples, both.forecasts[0].samples)

    rain = [replace(town, covariates=weather | {"rain": town.counts % 7}) for town in cases]
    own = sw.train_corrector(rain, start=heads)
    errors = [
        sw.backtest(rain, 2, corrector=one, start=rain[0].day_at(25), adapt=False)
        .scores()
        .set_index("model")
        .loc["sandwich", "wis"]
        for one in (heads, own)
    ]
    assert errors[1] < 0.95 * errors[0]
