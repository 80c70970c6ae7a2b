import numpy as np
import pytest

import abm_sandwich as sw
from abm_sandwich.process import reporting
from abm_sandwich.process.course import run_course
from abm_sandwich.process.outbreaks import simulate_outbreaks


def start(runs=200, **changes):
    values = {
        "population": 1e7,
        "susceptible": 9e6,
        "exposed": 0,
        "infectious": 1e3,
        "present_contact_rate": 3.0,
        "transmission_rate": 0.1,
        "recovery_rate": 0.2,
        "infectious_days": 5,
        "importation": 0,
        "drift": 0,
        "jumpiness": 0,
        "caution": 0,
        "adaptation": 0,
    }
    return {name: np.full(runs, float(value)) for name, value in (values | changes).items()}


def test_with_steady_contacts_a_course_grows_as_the_law_says():
    incidence = run_course(start(), 3, seed=1).series["incidence"].mean(axis=0)
    assert (incidence[-1] / incidence[0]) ** (1 / 20) == pytest.approx(
        1 + 0.3 * 0.9 - 0.2, abs=0.002
    )


@pytest.mark.parametrize(
    "response", [{"drift": 0.01, "adaptation": 50}, {"drift": 0.01, "caution": 250}]
)
def test_a_response_brings_rt_back_towards_one(response):
    contacts = run_course(start(**response), 8, seed=1).contacts[:, -1]
    assert np.median(contacts) * 0.1 * 0.9 / 0.2 == pytest.approx(1, abs=0.1)


def test_caution_ahead_checks_half_of_rises_within_a_doubling_and_only_ahead():
    values = start(runs=2_000, caution_ahead=1)
    assert (run_course(values, 2, seed=1).contacts == 3).all()
    doubling_days = round(np.log(2) * 5 / np.log(1.35))
    contacts = run_course(values, 2, seed=1, is_ahead=True).contacts
    assert (contacts[:, doubling_days - 1] < 3).mean() == pytest.approx(0.5, abs=0.04)


def test_a_course_under_its_own_contacts_is_the_same_course():
    values = start(drift=0.1, jumpiness=1, caution=10)
    first = run_course(values, 3, seed=1)
    again = run_course(values, 3, seed=1, contacts=first.contacts)
    assert np.array_equal(first.series["incidence"], again.series["incidence"])


def test_reporting_keeps_the_mean():
    rng = np.random.default_rng(0)
    assert reporting.noise_factors(np.full(20_000, 0.3), 10, rng).mean() == pytest.approx(
        1, abs=0.005
    )
    factors = reporting.weekday_factors(np.full(5_000, 1e-4), rng)
    assert factors.mean(axis=1) == pytest.approx(1)
    assert set(factors.max(axis=1).round()) == {1, 2, 3, 7}


def test_swings_go_on_from_the_last_and_settle_at_their_spread():
    paths = reporting.swings(np.ones(20_000), np.full(20_000, 0.2), 60, 1, np.random.default_rng(0))
    assert paths[:, 0].mean() == pytest.approx(0.85, abs=0.005)
    assert (paths[:, -1].mean(), paths[:, -1].std()) == pytest.approx((0, 0.2), abs=0.005)


@pytest.mark.parametrize("name", ["daily", "weekly", "daily-prevalence", "seirconn"])
def test_a_window_ends_on_a_report_of_its_recorded_state(name):
    curves, values = simulate_outbreaks(sw.Model.preset(name), 1_500, np.random.default_rng(0))
    last, expected = curves[:, 0, -1], values["last_expected"] * values["weekday_6"]
    assert not np.isnan(last).any()
    assert np.isnan(curves).any()
    assert np.mean(last[expected > 30] / expected[expected > 30]) == pytest.approx(1, abs=0.03)
    assert (
        values["susceptible"] + values["exposed"] + values["infectious"] <= values["population"]
    ).all()
