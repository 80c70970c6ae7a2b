import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import abm_sandwich as sw
from abm_sandwich import default_calibrators as defaults
from abm_sandwich.calibration import calibrator as storage
from abm_sandwich.calibration.mixture import Mixture
from abm_sandwich.engine.streams import Streams
from abm_sandwich.training import calibrators as training
from abm_sandwich.training.steps import Descent, log_density
from abm_sandwich.training.widths import widened

STORED = Path(__file__).with_name("calibrators_of_format_1")


def noisy_mean(parameters, seed):
    return 50 + parameters["mean"] + 4 * np.random.default_rng(seed).standard_normal(4)


@pytest.fixture(scope="module")
def bank():
    return sw.simulate_bank(sw.Model.preset("sirconn"), 4_000, seed=1)


@pytest.fixture(scope="module")
def trained(bank):
    return sw.train_calibrator(bank, seed=2, steps=500)


def same_weights(first, second):
    return all(np.array_equal(first.weights[name], w) for name, w in second.weights.items())


def test_a_mixtures_density_and_draws_are_those_of_its_gaussians():
    shears = torch.tensor([[[[0, 0], [0.8, 0]], [[0, 0], [-2.0, 0]]]])
    means, log_precisions = (
        torch.tensor([[[0.0, 1], [3, -1]]]),
        torch.tensor([[[0.0, 0.5], [-0.3, 1]]]),
    )
    weights = torch.tensor([0.3, 0.7])
    fields = (weights.log()[None] + 2, means, log_precisions, shears[:, :, 1, :1])
    factors = (torch.eye(2) + shears[0]) * log_precisions[0, :, None].exp()
    gaussians = torch.distributions.MultivariateNormal(
        means[0], precision_matrix=factors.mT @ factors
    )
    peer = torch.distributions.MixtureSameFamily(
        torch.distributions.Categorical(weights), gaussians
    )

    point = torch.tensor([[1.0, -0.5]])
    density = log_density(Mixture(*fields), point)
    assert density.item() == pytest.approx(peer.log_prob(point).item(), abs=1e-5)
    mixture = Mixture(*(field.numpy() for field in fields))
    draws = mixture.sample(Streams.of_seed(0).split(200_000), np.ones(2)).T
    assert draws.mean(axis=0) == pytest.approx(peer.mean.numpy(), abs=0.01)
    assert draws.var(axis=0) == pytest.approx(peer.variance.numpy(), rel=0.02)


def test_the_posterior_is_the_known_one_of_a_normal_mean():
    model = sw.Model(dynamics=noisy_mean, days=4, priors={"mean": {"uniform": [-20, 20]}})
    calibrator = sw.train_calibrator(sw.simulate_bank(model, 8_000, seed=1, n_jobs=1), steps=300)
    draws = sw.calibrate(
        sw.Epicurve([49, 57, 51, 55]), replace(calibrator, can_simulate=False)
    ).draws
    assert draws["mean"].mean() == pytest.approx(3, abs=0.4)
    assert draws["mean"].std() == pytest.approx(2, rel=0.2)


def test_training_beats_the_prior(trained):
    scores = trained.to_frame().set_index("parameter")
    assert (scores["error"] < 0.85 * scores["prior_error"]).all()
    assert scores.loc["R0", "error"] < 0.2 * scores.loc["R0", "prior_error"]


@pytest.mark.parametrize(
    ("widening", "low", "high"), [(1, 0.06, 0.15), (0.4, 0.3, 1), (2.5, 0, 0.02)]
)
def test_rank_histograms_tell_honest_from_narrow_and_wide(trained, widening, low, high):
    shares = sw.rank_histograms(
        widened(trained, widening), sw.simulate_bank(trained.model, 1_000, seed=5)
    )
    assert shares.iloc[[0, -1]].sum().between(low, high).all()


def test_a_saved_calibrator_gives_the_same_posterior(trained, bank, tmp_path):
    trained.save(tmp_path / "file")
    curve = sw.Epicurve(bank.read(0, 1).curves[0, 0])
    assert (
        sw.calibrate(curve, tmp_path / "file")
        .to_frame()
        .equals(sw.calibrate(curve, trained).to_frame())
    )


@pytest.mark.parametrize("name", ["sirconn", "daily", "seirconn"])
def test_a_calibrator_of_format_1_means_what_it_meant_also_when_saved_again(name, tmp_path):
    expected = json.loads((STORED / "expected.json").read_text())[name]
    curve = sw.Epicurve(expected["counts"], population=50_000)
    sw.Calibrator.load(STORED / f"{name}.safetensors").save(tmp_path / "again")
    for path in (STORED / f"{name}.safetensors", tmp_path / "again"):
        posterior = sw.calibrate(curve, path, draws=50_000, **expected.get("options", {}))
        medians = {key: np.median(posterior.draws[key]) for key in expected["medians"]}
        assert medians == pytest.approx(expected["medians"], rel=0.03)
    assert sw.run_sandwich(curve, 3, calibrator=path).forecasts[0].samples.shape == (1_000, 3)


def test_other_files_are_refused(trained, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("date,cases")
    with pytest.raises(sw.InputError, match="damaged"):
        sw.Calibrator.load(tmp_path / "text")
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT_VERSION", 4)
        trained.save(tmp_path / "newer")
    with pytest.raises(sw.InputError, match="Upgrade"):
        sw.Calibrator.load(tmp_path / "newer")


def test_a_loaded_calibrator_never_runs_the_function_that_it_names(tmp_path):
    model = sw.Model(dynamics=noisy_mean, days=4, priors={"mean": {"uniform": [-20, 20]}})
    calibrator = sw.train_calibrator(sw.simulate_bank(model, 200, seed=1, n_jobs=1), steps=2)
    (tmp_path / "code.py").write_text("raise SystemExit('it ran')")
    replace(calibrator, model=replace(model, dynamics=f"{tmp_path}/code.py:f")).save(
        tmp_path / "file"
    )
    posterior = sw.calibrate(sw.Epicurve([49, 57, 51, 55]), tmp_path / "file")
    assert "unchecked" in posterior.warnings[0]
    assert posterior.fit().empty
    with pytest.raises(sw.InputError, match=r"never runs code.*--model"):
        sw.forecast(posterior, 2)


def test_training_that_was_cut_off_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    bank = sw.simulate_bank(sw.Model.preset("weekly"), 600, seed=1)
    monkeypatch.setattr("abm_sandwich.training.batches.COUNTS_A_PART", 200 * 32)
    state = torch.random.get_rng_state()
    unbroken = sw.train_calibrator(bank, steps=12)
    assert torch.equal(state, torch.random.get_rng_state())

    loss, calls = Descent._loss, []

    def counted(*batch):
        calls.append(None)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return loss(*batch)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Descent, "_loss", counted)
    with pytest.raises(KeyboardInterrupt):
        sw.train_calibrator(bank, steps=12, checkpoint=tmp_path / "state")
    assert same_weights(
        sw.train_calibrator(bank, steps=12, checkpoint=tmp_path / "state"), unbroken
    )
    assert len(calls) == 13
    assert not (tmp_path / "state").exists()


def test_a_model_is_trained_once_and_found_again_by_content(trained, monkeypatch):
    trainings = []
    monkeypatch.setattr(defaults, "_train", lambda model, *_: trainings.append(model) or trained)
    for model in (trained.model, replace(trained.model, name="renamed")):
        assert same_weights(sw.calibrator_for(model), trained)
    assert len(trainings) == 1

    [cached] = Path(os.environ["ABM_SANDWICH_CACHE"]).glob(f"{trained.model.fingerprint[:32]}*")
    cached.write_bytes(cached.read_bytes()[:-4] + b"torn")
    assert same_weights(sw.calibrator_for(trained.model), trained)
    assert same_weights(sw.Calibrator.load(cached), trained)
    assert len(trainings) == 2


def test_a_whole_curve_model_forecasts_and_refuses_other_curves(trained):
    true = sw.simulate(
        population=50_000,
        days=57,
        prevalence=0.004,
        contact_rate=2.6,
        transmission_rate=0.22,
        recovery_rate=0.5,
        seed=1,
    ).incidence[0]
    forecast = sw.forecast(sw.calibrate(sw.Epicurve(true[:50]), trained), 7)
    assert forecast.totals()["median"][0] == pytest.approx(true[50:].sum(), rel=0.4)
    assert sw.calibrate(sw.Epicurve(np.tile([900, 0], 25)), trained).check.flag == "misfit"
    with pytest.raises(sw.InputError, match="exactly 50"):
        sw.calibrate(sw.Epicurve(true), trained)
    with pytest.raises(sw.InputError, match="50,000 people"):
        sw.calibrate(sw.Epicurve(true[:50], population=9_000), trained)


@pytest.mark.parametrize("options", [{"device": "abacus"}, {"steps": 0}, {"held_out": 1}])
def test_bad_settings_are_named(bank, options):
    with pytest.raises(sw.InputError, match=next(iter(options))):
        sw.train_calibrator(bank, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bank": "folder"}, "Bank.open"),
        ({"start": "file"}, "Calibrator.load"),
        ({"seed": -1}, "seed must be"),
        ({"steps": 1.5}, "steps must be"),
    ],
)
def test_training_names_an_argument_of_the_wrong_kind(options, message):
    bank = sw.simulate_bank(sw.Model.preset("sirconn"), 100, seed=1)
    with pytest.raises(sw.InputError, match=message):
        sw.train_calibrator(**{"bank": bank} | options)
