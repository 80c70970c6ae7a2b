import importlib
from pathlib import Path

import pytest
from matplotlib.figure import Figure


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "scripts")
        module = importlib.import_module("validate_sandwich")
        for name, value in {"RUNS": 5_000, "NOISE_SEEDS": 40, "OTHER_OUTBREAKS": 60}.items():
            patch.setattr(module, name, value)
        yield module


@pytest.fixture(scope="module")
def calibrators(script):
    return {"unknown": script.train(script.PRIORS["gamma"]), "known": script.train(script.GAMMA)}


def test_the_abm_meets_the_discrete_sir_and_leaves_it_by_its_own_x_squared_term(script):
    found = script.abm_against_discrete(Figure().subplots())
    assert found["ratio_at_zero"] == pytest.approx(1, abs=0.002)
    # The textbook chain binomial has a slope of -0.5.
    assert found["slope"] == pytest.approx(-0.8, abs=0.03)


def test_the_interval_holds_the_truth_and_narrows_once_gamma_is_known(script, calibrators):
    found = script.intervals_over_seeds(calibrators, Figure().subplots())
    assert found["unknown"]["coverage_90"] >= 0.85
    assert found["point_fit_out_about_twofold"] > 0.5
    assert found["known"]["median_width"] < found["unknown"]["median_width"] / 3


def test_the_heads_answer_to_the_cut_and_the_autoregression_does_not(script, calibrators):
    totals = script.heads_under_the_cut(calibrators["unknown"], Figure().subplots())
    ratios = {name: total["cut"] / total["baseline"] for name, total in totals.items()}
    assert ratios.pop("AR(1)") == 1
    assert max(ratios.values()) < 0.5
