"""A user's function with several series, from the file to a forecast of each."""

import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import abm_sandwich as sw
from abm_sandwich.cli.main import main

DAYS, SEEN = 40, 26
DATES = pd.date_range("2026-03-01", periods=DAYS)
PRIORS = {"growth": {"uniform": [0.02, 0.12]}, "fatality": {"loguniform": [0.01, 0.3]}}
TOML = f"""dynamics = '{__file__}:outbreak'
days = {DAYS}
n_jobs = 1
observe = {{observe}}
[priors]
growth = {{{{ uniform = [0.02, 0.12] }}}}
fatality = {{{{ loguniform = [0.01, 0.3] }}}}
"""


def outbreak(parameters, seed, interventions=()):
    """Cases, and deaths five days after them. A plan scales the cases."""
    rng, days = np.random.default_rng(seed), np.arange(1, DAYS + 1)
    scale = np.prod([np.where(a.is_on(days), a.contact_scale, 1) for a in interventions], axis=0)
    cases = rng.poisson(60 * np.exp(parameters["growth"] * days) * scale)
    fatal = np.random.default_rng([seed, 1]).binomial(cases, parameters["fatality"])
    return cases, np.r_[np.zeros(5), fatal[:-5]]


TRUTH = outbreak({"growth": 0.07, "fatality": 0.15}, 1)
TABLE = pd.DataFrame({"date": DATES, "tests": 900, "Deaths": TRUTH[1], "Cases": TRUTH[0]})[:SEEN]


@pytest.fixture(scope="module")
def trained():
    model = sw.Model(
        dynamics=outbreak, days=DAYS, observe=["cases", "deaths"], priors=PRIORS, n_jobs=1
    )
    return sw.train_calibrator(sw.simulate_bank(model, 2_000, seed=1), steps=500)


@pytest.fixture
def run(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, table=TABLE, observe=("cases", "deaths"), status=0):
        (tmp_path / "own.toml").write_text(TOML.format(observe=list(observe)))
        replace(trained, model=sw.Model.load("own.toml")).save("own.safetensors")
        table.to_csv("cases.csv", index=False)
        options = "cases.csv --calibrator own.safetensors --model own.toml --draws 200"
        result = CliRunner().invoke(main, f"{line} {options}", catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return command


def medians(path, model, column):
    table = pd.read_csv(path).query("model == @model and quantile == 0.5")
    return table.groupby(column)["value"].sum()


def test_the_command_finds_forecasts_corrects_and_reports_every_series(run, tmp_path):
    run("forecast --horizon 10 --intervention 2026-03-27,0.5 --no-adapt --out out")
    truth = {"Cases": TRUTH[0][SEEN:][:10].sum(), "Deaths": TRUTH[1][SEEN:][:10].sum()}
    abm, sandwich = (medians("out/forecast.csv", model, "stream") for model in ("abm", "sandwich"))
    assert abm.to_dict() == pytest.approx(truth, rel=0.12)
    assert sandwich.to_dict() == pytest.approx(truth, rel=0.4)
    assert (abm != sandwich).all()
    assert "Deaths" in (tmp_path / "out" / "report.html").read_text()

    planned = pd.read_csv("out/scenarios.csv").query("model == 'abm' and quantile == 0.5")
    days = planned.pivot(index=["stream", "date"], columns="scenario", values="value")
    ratios = days["intervention"] / days["baseline"]
    np.testing.assert_allclose(ratios["Cases"], 0.5, atol=0.05)
    np.testing.assert_allclose(ratios["Deaths"], [1] * 5 + [0.5] * 5, atol=0.1)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.drop(columns="tests").melt("date", var_name="stream", value_name="count"),
        TABLE.assign(Deaths=TABLE["Deaths"].where(TABLE.index < SEEN - 6)),
        TABLE.assign(Cases=TABLE["Cases"].where(TABLE.index > 3)),
    ],
    ids=["wide", "long", "late deaths", "cases from day 5"],
)
def test_deaths_inform_one_posterior(run, table):
    run("calibrate --out parameters.csv --draws-out draws.csv", table)
    assert len(pd.read_csv("parameters.csv")) == 2
    draws = pd.read_csv("draws.csv")
    assert list(draws) == ["run", "fatality", "growth"]
    assert draws["run"].tolist() == list(range(1, 201))
    assert draws["fatality"].median() == pytest.approx(0.15, rel=0.25)
    assert draws["growth"].median() == pytest.approx(0.07, abs=0.008)


@pytest.mark.parametrize("observe", [("0-64", "65+"), ("cases 0-64", "cases 65+")])
def test_age_groups_are_series_too(run, observe):
    table = TABLE.rename(columns={"Cases": "0-64", "Deaths": "65 and over"}).drop(columns="tests")
    table = table.melt("date", var_name="age", value_name="cases")
    run("forecast --horizon 10 --no-adapt --out out", table, observe)
    young, old = (series[SEEN:][:10].sum() for series in TRUTH)
    totals = medians("out/forecast.csv", "abm", "age_group").to_dict()
    assert totals == pytest.approx({"0-64": young, "65+": old, "all": young + old}, rel=0.12)


def test_a_backtest_scores_every_series(run):
    run("backtest --horizon 5 --from 2026-03-18 --no-adapt --out out")
    scores = pd.read_csv("out/scores.csv").query("model == 'abm'")
    assert sorted(scores["stream"]) == ["Cases", "Deaths"]
    assert (scores["relative_wis"] < 1).all()


def test_a_missing_series_is_named(run):
    result = run("calibrate", TABLE.drop(columns="Deaths"), status=2)
    assert "also observes deaths" in result.output


def test_a_further_series_that_the_model_cannot_give_is_a_misfit(run):
    result = run("calibrate", TABLE.assign(Deaths=TABLE["Deaths"] * 40))
    assert "misfit" in result.stdout
    assert "The counts of deaths" in result.stderr


def test_the_intervals_of_each_series_hold_the_truth(trained):
    rng, held = np.random.default_rng(2), []
    for seed in range(40):
        parameters = {name: value[0] for name, value in trained.model.sample(rng, 1).items()}
        cases, deaths = outbreak(parameters, seed)
        curve = sw.Epicurve(cases[:SEEN], companions={"deaths": deaths[:SEEN]})
        result = sw.run_sandwich(curve, 10, calibrator=trained, draws=100, adapt=False)
        totals = result.totals().query("model == 'abm'")
        truth = [cases[SEEN:][:10].sum(), deaths[SEEN:][:10].sum()]
        held.append((totals["lower"].to_numpy() <= truth) & (truth <= totals["upper"].to_numpy()))
    # Of 40 intervals at 90%, fewer than 31 hold the truth one time in 200.
    assert (np.sum(held, axis=0) >= 31).all(), np.sum(held, axis=0)


def test_a_backtest_calls_the_function_from_the_callers_thread_alone(trained):
    threads = set()

    def watched(parameters, seed):
        threads.add(threading.get_ident())
        return outbreak(parameters, seed)

    calibrator = trained.with_model(replace(trained.model, dynamics=watched))
    curve = sw.Epicurve(TRUTH[0][:SEEN], companions={"deaths": TRUTH[1][:SEEN]})
    sw.backtest([curve], 3, start=18, every=3, calibrator=calibrator, draws=20, adapt=False)
    assert threads == {threading.get_ident()}
