import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from abm_sandwich import InputError
from abm_sandwich.compartmental import effective_reproduction_number, simulate_sir
from abm_sandwich.compartmental.discrete_sir import TOLERANCE, bounded, reconciled

SETTING = {"population": 1000, "initial_infectious": 100, "beta": 0.5, "gamma": 0.2, "steps": 2}
shares = st.floats(0, 1)


def test_two_steps_worked_by_hand():
    incidence, states = simulate_sir(**SETTING, contact_multiplier=[1, 0.4], return_states=True)
    np.testing.assert_allclose(incidence, [45, 21.375])
    np.testing.assert_allclose(states, [[900, 100, 0], [855, 125, 20], [833.625, 121.375, 45]])


@given(st.floats(1e-3, 1e300), shares, shares, shares, st.lists(shares, max_size=80))
@example(0.7, 0.1, 1.0, 0.0, [1.0] * 80)
@example(0.7, 1.0, 1.0, 1.0, [1.0] * 80)
def test_people_are_conserved_and_move_one_way(population, seeded, beta, gamma, multipliers):
    incidence, states = simulate_sir(
        population=population,
        initial_infectious=seeded * population,
        beta=beta,
        gamma=gamma,
        steps=len(multipliers),
        contact_multiplier=multipliers,
        return_states=True,
    )
    slack = TOLERANCE * population
    assert incidence.shape == (len(multipliers),)
    assert states.shape == (len(multipliers) + 1, 3)
    assert ((states >= 0) & (states <= population)).all()
    assert ((incidence >= 0) & (incidence <= states[:-1, 0])).all()
    np.testing.assert_allclose(states.sum(axis=1), population, rtol=TOLERANCE)
    np.testing.assert_allclose(-np.diff(states[:, 0]), incidence, atol=slack)
    np.testing.assert_allclose(np.diff(states[:, 2]), gamma * states[:-1, 1], atol=slack)


@given(st.integers(0, 19), shares)
def test_a_cut_acts_from_its_own_step_on(start, cut):
    setting = {**SETTING, "steps": 20}
    baseline = simulate_sir(**setting)
    changed = simulate_sir(**setting, contact_multiplier=np.where(np.arange(20) < start, 1, cut))
    np.testing.assert_array_equal(changed[:start], baseline[:start])
    assert changed[start] == pytest.approx(cut * baseline[start])


@given(st.floats(0.05, 1), st.floats(0.05, 1), shares)
def test_the_reproduction_number_sets_the_growth_of_prevalence(beta, gamma, multiplier):
    rates = {"population": 1000, "beta": beta, "gamma": gamma, "contact_multiplier": multiplier}
    _, states = simulate_sir(**rates, initial_infectious=10, steps=15, return_states=True)
    number = effective_reproduction_number(states[:-1, 0], **rates)
    growth = gamma * (number - 1) * states[:-1, 1]
    np.testing.assert_allclose(np.diff(states[:, 1]), growth, atol=1e-9)


def test_without_recovery_it_runs_and_the_reproduction_number_is_undefined():
    _, states = simulate_sir(**{**SETTING, "gamma": 0, "steps": 200}, return_states=True)
    np.testing.assert_allclose(states[-1], [0, 1000, 0], atol=1e-9)
    number = effective_reproduction_number(states[:, 0], population=1000, beta=0.5, gamma=0)
    assert np.isnan(number).all()


def test_round_off_is_bounded_and_the_largest_compartment_reconciled():
    assert bounded("Infections", 5 + 1e-8, 5, 1000) == 5
    assert bounded("Infections", -1e-8, 5, 1000) == 0
    assert reconciled((-1e-8, 400, 600 + 1e-8), 1000) == (0, 400, 600)
    assert reconciled((0, 1000 + 1e-8, 0), 1000) == (0, 1000, 0)


@pytest.mark.parametrize("flow", [5.001, -0.001, np.nan])
def test_a_flow_beyond_round_off_is_refused(flow):
    with pytest.raises(ArithmeticError, match="Infections"):
        bounded("Infections", flow, 5, 1000)


@pytest.mark.parametrize("state", [(-0.001, 400, 600.001), (1, 400, 600), (np.nan, 400, 600)])
def test_a_state_beyond_round_off_is_refused(state):
    with pytest.raises(ArithmeticError):
        reconciled(state, 1000)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("beta", 1.01),
        ("beta", np.nan),
        ("gamma", -0.1),
        ("population", 0),
        ("population", np.inf),
        ("initial_infectious", 1001),
        ("steps", -1),
        ("steps", 2.5),
        ("steps", 10**10),
        ("contact_multiplier", [1, 1.5]),
        ("contact_multiplier", [1, 1, 1]),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        simulate_sir(**{**SETTING, name: value})


def test_simulating_and_fitting_do_not_import_torch():
    code = (
        "import sys; from abm_sandwich.compartmental import simulate_sir, fit_sir; "
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
