import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares

from abm_sandwich import InputError
from abm_sandwich.compartmental import EquationSystem, fit_dinn, multipatch_sis, sir, sird

SCRIPT = Path(__file__).parents[2] / "scripts" / "dinn_sird.py"
TRUTH = {"beta": 0.5, "gamma": 0.2, "mu": 1 / 14}
INITIAL = {"S": 0.99, "I": 0.01, "R": 0, "D": 0}
DAYS = np.arange(50)
SMALL = {"width": 20, "steps": 30}


def epidemic(**changes):
    return sird().solve(DAYS, initial=INITIAL, parameters={**TRUTH, **changes})


def halving(day):
    return np.where(day < 12, 0.5, 0.25)


def test_the_script_recovers_the_published_example_within_a_thousandth_of_a_percent(tmp_path):
    runpy.run_path(str(SCRIPT))["main"](["--out", str(tmp_path)], standalone_mode=False)
    results = json.loads((tmp_path / "results.json").read_text())
    assert {name: results[name] for name in TRUTH} == pytest.approx(TRUTH, rel=1e-5)
    assert results["converged"]
    assert set(results["losses"]) == {"data", "initial", "equations"}
    assert (tmp_path / "trajectories.png").exists()


def test_noisy_partial_data_with_gaps_give_what_least_squares_gives():
    true = epidemic()
    table = true[["I", "D"]] * np.random.default_rng(0).lognormal(0, 0.05, (DAYS.size, 2))
    table.loc[10:15, "I"] = np.nan

    def log_errors(rates):
        ratios = (epidemic(**dict(zip(TRUTH, rates, strict=True)))[["I", "D"]] / table).to_numpy()
        return np.log(ratios[np.isfinite(ratios)])

    peer = least_squares(log_errors, list(TRUTH.values()))
    peer_errors = 0.05 * np.sqrt(np.diag(np.linalg.inv(peer.jac.T @ peer.jac)))
    fit = fit_dinn(table.assign(day=DAYS), sird(), initial=INITIAL, **SMALL)
    frame = fit.to_frame()
    assert fit.warnings == ()
    assert (np.abs(frame["estimate"] - peer.x) < peer_errors).all()
    np.testing.assert_allclose(frame["standard_error"], peer_errors, rtol=0.3)
    np.testing.assert_allclose(fit.trajectories[["S", "R"]], true[["S", "R"]], atol=0.02)


def test_movement_rates_are_recovered():
    truth = {"beta1": 0.5, "beta2": 0.3, "gamma1": 0.2, "gamma2": 0.15, "m1_2": 0.02, "m2_1": 0.005}
    system = multipatch_sis(2)
    table = system.solve(DAYS, initial={"S1": 0.59, "I1": 0.01, "S2": 0.4}, parameters=truth)
    assert fit_dinn(table, system, **SMALL).parameters == pytest.approx(truth, rel=1e-3)


def test_a_halving_beta_is_learned():
    fit = fit_dinn(epidemic(beta=halving), sird(), varying=["beta"], **SMALL)
    assert np.abs(fit.trajectories["beta"] / halving(DAYS) - 1).mean() < 0.05
    assert fit.warnings == ()


def test_a_constant_beta_is_said_to_miss_a_halving_one():
    fit = fit_dinn(epidemic(beta=halving), sird(), width=12, steps=15)
    assert "keeps missing" in repr(fit)


def test_parameters_that_only_act_together_are_called_undetermined():
    fit = fit_dinn(epidemic()[["day", "I"]], sird(), initial=INITIAL, **SMALL)
    assert fit.parameters["gamma"] + fit.parameters["mu"] == pytest.approx(0.2 + 1 / 14, rel=1e-3)
    [warning] = fit.warnings
    assert "do not determine gamma, mu." in warning


def test_a_varying_beta_is_undetermined_while_the_susceptible_share_is_unknown():
    table = epidemic(beta=halving)[["day", "I", "D"]]
    table[["I", "D"]] *= np.random.default_rng(0).lognormal(0, 0.05, (DAYS.size, 2))
    fit = fit_dinn(table, sird(), varying=["beta"], known={"gamma": 0.2}, width=12, steps=8)
    assert "do not determine beta." in repr(fit)


def test_a_system_that_a_user_wrote_is_fitted():
    def decay(state, rates):
        flow = rates["rate"] * state["A"]
        return {"A": -flow, "B": flow, "C": 0}

    system = EquationSystem(("A", "B", "C"), ("rate",), decay)
    table = system.solve(range(10), initial={"A": 0.7, "C": 0.3}, parameters={"rate": 0.4})
    assert fit_dinn(table, system, **SMALL).parameters == pytest.approx({"rate": 0.4}, rel=1e-4)


def test_a_fit_cut_short_says_so_and_depends_on_its_seed_alone():
    state = torch.get_rng_state()
    first, again, other = (
        fit_dinn(epidemic(), sird(), width=8, steps=1, seed=s) for s in (1, 1, 2)
    )
    assert not first.converged
    assert "did not converge" in first.warnings[0]
    assert first.parameters == again.parameters != other.parameters
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": {"E": 0}}, "initial names 'E'"),
        ({"initial": {"I": 20}}, "20 times the population"),
        ({"initial": {"I": np.nan}}, "initial values"),
        ({"initial": {"S": 0.5, "I": 0.01, "R": 0}}, "0.51 times the population"),
        ({"known": {"gamma": -1}}, "known gamma"),
        ({"known": {"beta": 1}, "varying": "beta"}, "both known and varying"),
        ({"varying": ["mu"]}, "varying names 'mu'"),
        ({"width": 10_000}, "1 GB"),
        ({"steps": 0}, "steps must be a whole number from 1"),
    ],
)
def test_settings_that_make_no_sense_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit_dinn(epidemic()[["day", "I"]], sir(), **options)
