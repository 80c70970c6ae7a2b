"""A user's function, from calibration to a corrected forecast."""

import datetime as dt
import time
from dataclasses import replace

import numpy as np
import pytest
import seir_tools
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import abm_sandwich as sw
from abm_sandwich.cli.main import main
from abm_sandwich.forecasting.kinds import joining as by_function
from abm_sandwich.model.neighbourhood import Box, Neighbourhood

DAYS = 35
PRIORS = {"growth": {"uniform": [0.9, 1.15]}, "start": {"loguniform": [20, 200]}}


def branching(parameters, seed, interventions=()):
    """Each day's cases are Poisson around a multiple of the day's before."""
    rng, cases = np.random.default_rng(seed), [parameters["start"]]
    for day in range(1, DAYS + 1):
        scale = np.prod([cut.contact_scale for cut in interventions if cut.is_on(day)])
        cases.append(rng.poisson(parameters["growth"] * scale * cases[-1]))
    return cases[1:]


MODEL = sw.Model(dynamics=branching, days=DAYS, priors=PRIORS, n_jobs=1)
TOML = (
    f"dynamics = '{__file__}:branching'\ndays = {DAYS}\nn_jobs = 1\n[priors]\n"
    "growth = { uniform = [0.9, 1.15] }\nstart = { loguniform = [20, 200] }"
)
TRUE = np.array(branching({"growth": 1.08, "start": 80}, 3))
CURVE = sw.Epicurve(TRUE[:20], start=dt.date(2026, 3, 1))


@pytest.fixture(scope="module")
def trained():
    return sw.train_calibrator(sw.simulate_bank(MODEL, 2_500, seed=1), steps=350)


def test_forecasts_from_any_length_go_on_from_the_counts_and_cover(trained, monkeypatch):
    rng = np.random.default_rng(1)
    cases = []
    for _ in range(40):
        truth = {"growth": rng.uniform(0.95, 1.15), "start": np.exp(rng.uniform(3, 5.3))}
        counts, seen = np.array(branching(truth, rng.integers(2**31))), rng.integers(8, 29)
        posterior = sw.calibrate(sw.Epicurve(counts[:seen]), trained, draws=60)
        cases.append((posterior, counts[seen : seen + 5].sum()))
    assert sum(posterior.check.flag == "misfit" for posterior, _ in cases) <= 1

    def scores():
        totals = [(sw.forecast(p, 5).samples.sum(axis=1), truth) for p, truth in cases]
        covered = [np.quantile(t, 0.05) <= truth <= np.quantile(t, 0.95) for t, truth in totals]
        return np.mean(covered), np.median([t.std() / (truth + 1) for t, truth in totals])

    coverage, spread = scores()
    assert coverage >= 0.8
    assert spread < 0.25
    monkeypatch.setattr(by_function, "_shifts", lambda *_: 0)
    assert scores()[1] > 0.25


def test_gaps_and_incomplete_counts_are_left_out(trained):
    counts = np.r_[TRUE[:20], 0, 0].astype(float)
    counts[[4, 11]] = np.nan
    posterior = sw.calibrate(sw.Epicurve(counts), trained, incomplete=2, draws=100)
    assert np.median(posterior.draws["growth"]) == pytest.approx(1.08, abs=0.03)
    assert list(posterior.fit()["date"]) == list(range(1, 21))
    assert np.median(sw.forecast(posterior, 1).samples) == pytest.approx(TRUE[22], rel=0.2)


def test_a_scenario_reaches_the_function_on_its_own_days(trained):
    stop = sw.Intervention(start="2026-03-24", contact_scale=0)
    forecast = sw.forecast(sw.calibrate(CURVE, trained, draws=50), 6, interventions=[stop])
    baseline, changed = (t.paths[:, 0] for t in forecast.trajectories().values())
    np.testing.assert_array_equal(changed[:, :3], baseline[:, :3])
    assert np.median(changed[:, 3:]) == 0


def test_what_a_function_cannot_do_is_refused(trained):
    with pytest.raises(sw.InputError, match=r"gives 35 days.*cannot forecast 16"):
        sw.forecast(sw.calibrate(CURVE, trained, draws=20), 16)
    with pytest.raises(sw.InputError, match="1 to 35 complete days"):
        sw.calibrate(sw.Epicurve(np.ones(36)), trained)
    plain = replace(MODEL, dynamics=lambda parameters, seed: branching(parameters, seed))
    posterior = sw.calibrate(CURVE, trained, model=plain, draws=20)
    with pytest.raises(sw.InputError, match="takes no interventions"):
        sw.forecast(posterior, 3, interventions=[sw.Vaccination(start="2026-03-22", share=0.5)])
    with pytest.raises(sw.InputError, match="differs from custom in priors"):
        trained.with_model(replace(MODEL, priors=PRIORS | {"start": 50}))


@pytest.mark.parametrize(
    "counts", [np.tile([40, 160], 12), np.r_[50:900:70, 900:50:-70], 1_000 * TRUE[:20]]
)
def test_counts_that_the_function_cannot_give_are_a_misfit(trained, counts):
    assert sw.calibrate(sw.Epicurve(counts), trained, draws=20).check.flag == "misfit"


def test_the_heads_correct_it_up_to_its_last_day(trained):
    result = sw.run_sandwich(sw.Epicurve(TRUE[:32]), 3, calibrator=trained, draws=50)
    [forecast] = result.forecasts
    assert forecast.corrections["sandwich"] is not None
    assert np.median(forecast.samples.sum(axis=1)) == pytest.approx(TRUE[32:].sum(), rel=0.3)


def test_a_function_starts_with_half_of_the_blend(trained):
    result = sw.run_sandwich(CURVE, 3, calibrator=trained, draws=50, adapt=False)
    assert result.weights["abm"] == pytest.approx(0.5, abs=0.1)
    assert sum(result.weights.values()) == pytest.approx(1)


def test_the_heads_add_no_cases_beyond_the_people_who_are_left(trained):
    def highest(population):
        curve = replace(CURVE, population=population)
        result = sw.run_sandwich(curve, 14, calibrator=trained, draws=50, adapt=False)
        return [result.trajectories(model=name).totals().max() for name in ("abm", "sandwich")]

    own, corrected = highest(10**8)
    assert corrected > own + 100
    assert highest(int(TRUE[:20].sum() + own + 100))[1] <= own + 100


def test_a_loaded_calibrator_forecasts_only_when_given_its_model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained.save("calibrator")
    fresh, loaded = (sw.calibrate(CURVE, source, draws=30) for source in (trained, "calibrator"))
    np.testing.assert_array_equal(
        sw.forecast(loaded, 4, model=MODEL).samples, sw.forecast(fresh, 4).samples
    )
    CURVE.to_frame().to_csv("cases.csv", index=False)
    (tmp_path / "own.toml").write_text(TOML)
    command = ["forecast", "cases.csv", "--calibrator", "calibrator", "--out", "out", "--draws=40"]
    refused = CliRunner().invoke(main, command)
    assert (refused.exit_code, "--model" in refused.output) == (2, True)
    done = CliRunner().invoke(main, [*command, "--model", "own.toml"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "growth" in (tmp_path / "out" / "report.html").read_text()


def test_the_command_for_rounds_writes_a_calibrator_that_forecasts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CURVE.to_frame().to_csv("cases.csv", index=False)
    (tmp_path / "own.toml").write_text(TOML)
    for words in ("rounds -n 200 --out near", "forecast --calibrator near --draws 40 --out out"):
        arguments = [*words.split(), "cases.csv", "--model", "own.toml"]
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    assert len(sw.Bank.open("rounds/round-1")) == 200
    assert "growth" in (tmp_path / "out" / "parameters.csv").read_text()


def test_a_calibrator_from_an_opened_bank_runs_no_code_either(tmp_path):
    sw.simulate_bank(MODEL, 100, seed=1, out=tmp_path)
    calibrator = sw.train_calibrator(sw.Bank.open(tmp_path), steps=1)
    with pytest.raises(sw.InputError, match="never runs code"):
        sw.forecast(sw.calibrate(CURVE, calibrator), 2)


def test_our_reporting_is_laid_over_a_function():
    priors = {"cases": {"uniform": [500, 1_500]}, "reported_share": 0.25, "noise": 0.2}
    model = sw.Model(
        dynamics=lambda parameters, seed: np.full(60, *parameters.values()),
        days=60,
        step_days=7,
        surveillance=True,
        reporting={"outlier_share": 0},
        priors=priors,
        n_jobs=1,
    )
    bank = sw.simulate_bank(model, 600, seed=1)
    shares = bank.read().curves[:, 0] / (7 * bank.read().values["cases"][:, None])
    assert shares.shape == (600, 8)
    assert (shares.mean(), shares.std()) == pytest.approx((0.25, 0.05), rel=0.06)
    curve = sw.Epicurve([1_500, np.nan, 2_100, 1_650, 1_750], step_days=7)
    posterior = sw.calibrate(curve, sw.train_calibrator(bank, steps=150), draws=200)
    ahead = sw.forecast(posterior, 3).samples
    assert np.median(ahead) == pytest.approx(1_750, rel=0.15)
    assert 0.17 < np.log(ahead).std() < 0.35


@pytest.mark.parametrize(
    ("fault", "error", "jobs"),
    [
        (lambda: [-1, 2], "negative count", 1),
        (lambda: time.sleep(600), "took over 0.5 s", 1),
        (lambda: sum(range(10**13)), "time limit of 0.5 s", 2),
    ],
)
def test_negative_counts_and_endless_runs_fail(fault, error, jobs):
    model = sw.Model(dynamics=lambda parameters, seed: [1, 2], days=2, priors=PRIORS)
    bad = sw.simulate_bank(model, 3, seed=1, n_jobs=1).read().values["start"][2]
    model = replace(model, dynamics=lambda p, seed: fault() if p["start"] == bad else [1, 2])
    [failure] = sw.simulate_bank(model, 3, seed=1, n_jobs=jobs, time_limit=0.5).failures
    assert failure.run == 2
    assert error in failure.error


@given(st.floats(-2, 2), st.floats(0.05, 1), st.integers(0, 99))
def test_a_neighbourhood_draws_from_the_prior_within_its_boxes(centre, spread, seed):
    rng = np.random.default_rng(seed)
    box = Box.around(centre + spread * rng.standard_normal((500, 2)) @ [[1, 0.8], [0, 0.3]])
    near = Neighbourhood([[1.0]], (box,))
    scores = near.sample(rng, 400)
    assert near.holds(scores).all()
    for along, low, high in zip(box.axes @ scores.T, box.low, box.high, strict=True):
        assert stats.kstest(along, stats.truncnorm(low, high).cdf).pvalue > 1e-5


def test_rounds_do_not_learn_a_few_long_noisy_runs_by_heart():
    model = sw.Model(dynamics=seir_tools.seir, days=70, priors=seir_tools.PRIORS, n_jobs=1)
    curves = [sw.Epicurve(counts) for _, counts in seir_tools.outbreaks(2, seed=4)]
    calibrators = [sw.calibrate_in_rounds(curve, model, 800).calibrator for curve in curves]
    # A network that has done so is about twice too sure on the runs that were held out.
    assert np.mean([calibrator.weights["widening"] for calibrator in calibrators]) < 1.6


def test_rounds_give_the_posterior_under_the_prior_and_resume(tmp_path):
    seeds = []

    def noisy(parameters, seed):
        seeds.append(seed)
        if len(seeds) == 2_300:
            raise KeyboardInterrupt
        return 100 + 10 * np.log(parameters["size"]) + np.random.default_rng(seed).normal(0, 8, 4)

    model = sw.Model(dynamics=noisy, days=6, priors={"size": {"lognormal": [1, 1]}}, n_jobs=1)
    model = replace(model, dynamics=lambda *run: np.resize(noisy(*run), 6))
    curve, options = sw.Epicurve([112, 125, 120, 123]), {"rounds": 2, "out": tmp_path}
    # With 1,200 runs, three seeds in eight miss the bounds below, as may any other processor.
    with pytest.raises(KeyboardInterrupt):
        sw.calibrate_in_rounds(curve, model, 4_000, **options)
    posterior = sw.calibrate_in_rounds(curve, model, 4_000, **options)
    assert len(seeds) < 4_000 + 60

    # The counts say 2 ± 0.4 and the prior 0 ± 1. Without the prior, the mean would be 2.
    logs = np.log(posterior.draws["size"])
    assert logs.mean() == pytest.approx(2 / 1.16, abs=0.15)
    assert logs.std() == pytest.approx(0.4 / 1.16**0.5, rel=0.25)
    assert np.log(sw.Bank.open(tmp_path / "round-2").read().values["size"]).min() > -1

    posterior.calibrator.save(tmp_path / "calibrator")
    again = sw.calibrate(curve, tmp_path / "calibrator", model=model)
    np.testing.assert_array_equal(again.draws["size"], posterior.draws["size"])
    with pytest.raises(sw.InputError, match="serves no others"):
        sw.calibrate(sw.Epicurve([112, 125, 120, 99]), posterior.calibrator)
    with pytest.raises(sw.InputError, match="New counts need a new folder"):
        sw.calibrate_in_rounds(sw.Epicurve([112, 125, 120, 99]), model, 4_000, **options)
