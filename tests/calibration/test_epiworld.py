"""The packaged calibrator for epiworld's users, against epiworldpy itself."""

import numpy as np
import pytest
from click.testing import CliRunner
from epiworld_tools import gap, run_epiworld

import abm_sandwich as sw
from abm_sandwich.cli.main import main

MODEL = sw.Model.preset("epiworld-sir")
TRUTH = {"prevalence": 0.01, "contact_rate": 4, "transmission_rate": 0.1, "recovery_rate": 0.2}


@pytest.mark.parametrize(("people", "days"), [(8_000, 90), (20_000, 25), (20_000, 10)])
def test_epiworld_repeats_the_curve_from_the_arguments(people, days):
    counts = run_epiworld({"name": "flu", "n": people, **TRUTH}, days, seed=1)
    posterior = sw.calibrate(sw.Epicurve(counts, population=people), MODEL)
    arguments = posterior.to_epiworld()
    again = np.mean([run_epiworld(arguments, days, seed) for seed in range(2, 8)], axis=0)
    assert gap(counts, again) < 0.1
    for name in TRUTH:
        assert posterior.draws[name].min() * 0.95 <= arguments[name] <= posterior.draws[name].max()
    wrong = arguments | {"contact_rate": 1.3 * arguments["contact_rate"]}
    assert gap(counts, run_epiworld(wrong, days, seed=2)) > 0.1


def test_millions_of_people_are_calibrated_and_forecast():
    counts = sw.simulate(population=8_000_000, days=40, seed=1, **TRUTH).incidence[0]
    posterior = sw.calibrate(sw.Epicurve(counts[:30], population=8_000_000), MODEL)
    rates = {name: value for name, value in posterior.to_epiworld().items() if name in TRUTH}
    again = sw.simulate(population=8_000_000, days=30, seed=2, **rates).incidence[0]
    assert gap(counts[:30], again) < 0.03
    ahead = sw.forecast(posterior, 10).samples.sum(axis=1)
    assert np.median(ahead) == pytest.approx(counts[30:].sum(), rel=0.1)


def test_other_curves_and_models_are_refused():
    for counts, message in (([5] * 9, "10 to 365"), ([5, np.nan, *[5] * 12], "lacks 1")):
        with pytest.raises(sw.InputError, match=message):
            sw.calibrate(sw.Epicurve(counts, population=5_000), MODEL)
    with pytest.raises(sw.InputError, match="epiworld-sir"):
        sw.calibrate(sw.Epicurve([5] * 20, population=5_000)).to_epiworld()


def test_the_command_prints_code_that_runs(tmp_path):
    counts = run_epiworld({"name": "flu", "n": 3_000, **TRUTH}, 40, seed=1)
    sw.Epicurve(counts, location='St. "A"').to_frame().to_csv(tmp_path / "cases.csv", index=False)
    options = ["--model", "epiworld-sir", "--population", "3000"]
    result = CliRunner().invoke(main, ["calibrate", str(tmp_path / "cases.csv"), *options])
    assert "ModelSIRCONN" not in result.stdout
    python, r = result.stderr.split("# Python")[1].split("# R")
    exec(python, names := {})
    assert (names["model"].size(), names["model"].today()) == (3_000, 40)
    assert "n = 3000, prevalence = " in r
