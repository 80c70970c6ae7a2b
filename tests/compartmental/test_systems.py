import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError
from abm_sandwich.compartmental import EquationSystem, multipatch_sis, sir, sird, two_region_sird

SYSTEMS = [sir(), sird(), two_region_sird(), *map(multipatch_sis, (1, 3, 11))]


@given(st.sampled_from(SYSTEMS), st.integers(0, 1000))
def test_every_system_conserves_people(system, seed):
    rng = np.random.default_rng(seed)
    state = {name: rng.uniform(0.01, 1) for name in system.compartments}
    rates = {name: rng.uniform(0.01, 1) for name in system.parameters}
    assert sum(system.derivatives(state, rates).values()) == pytest.approx(0, abs=1e-12)


def test_sird_meets_the_final_size_relation_and_splits_its_removals():
    rates = {"beta": 0.5, "gamma": 0.15, "mu": 0.05}
    end = sird().solve([0, 400], initial={"S": 0.99, "I": 0.01}, parameters=rates).iloc[-1]
    assert np.log(0.99 / end["S"]) == pytest.approx(2.5 * (1 - end["S"]))
    assert end["R"] / end["D"] == pytest.approx(3)


def test_a_rate_may_change_with_the_day():
    rates = {"beta": 0.0, "gamma": lambda day: 0.1 * day}
    table = sir().solve([0, 2, 4], initial={"I": 1}, parameters=rates)
    np.testing.assert_allclose(table["I"], np.exp([0, -0.2, -0.8]))


def test_the_living_move_from_the_first_named_region_to_the_second():
    system = two_region_sird()
    state = dict(zip(system.compartments, [0.2, 0.1, 0.1, 0.1, 0.5, 0, 0, 0], strict=True))
    rates = {**dict.fromkeys(system.parameters, 0), "beta1": 1, "m1_2": 0.1}
    changes = system.derivatives(state, rates)
    expected = [-0.06, 0.03, -0.01, 0, 0.02, 0.01, 0.01, 0]
    assert [changes[name] for name in system.compartments] == pytest.approx(expected)


def test_isolated_patches_reach_their_own_endemic_levels():
    rates = {"beta1": 0.4, "gamma1": 0.1, "beta2": 0.1, "gamma2": 0.2, "m1_2": 0, "m2_1": 0}
    initial = {"S1": 0.39, "I1": 0.01, "S2": 0.5, "I2": 0.1}
    end = multipatch_sis(2).solve([0, 300], initial=initial, parameters=rates).iloc[-1]
    assert (end["I1"], end["I2"]) == pytest.approx((0.3, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("parameters", "derivatives", "message"),
    [
        (("A",), lambda state, rates: {"A": 0}, "distinct"),
        (("k",), lambda state, rates: {"A": rates["q"]}, "uses 'q'"),
        (("k",), lambda state, rates: {"B": 0}, "keys"),
        (("k",), lambda state, rates: [0], "keys"),
    ],
)
def test_a_miswritten_system_is_refused_at_once(parameters, derivatives, message):
    with pytest.raises(InputError, match=message):
        EquationSystem(("A",), parameters, derivatives)
