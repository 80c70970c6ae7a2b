from dataclasses import replace

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.engine.streams import Streams
from abm_sandwich.process import schedules
from abm_sandwich.process.advance import advance
from abm_sandwich.process.observe import observe
from abm_sandwich.process.outbreaks import simulate_outbreaks
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State
from abm_sandwich.process.worlds import simulate_worlds

DAILY = sw.Model.preset("daily")
PLAIN = {
    "population": 1e7,
    "community": 1,
    "prevalence": 1e-4,
    "immunity": 0.1,
    "R0": 1.5,
    "transmission_rate": 0.1,
    "infectious_days": 5,
    "reported_share": 1,
}


def start(runs=200, **changes):
    values = dict.fromkeys(DAILY.priors, 0) | PLAIN | changes
    state = State.at_start(
        DAILY.complete({n: np.full(runs, float(v)) for n, v in values.items()}, runs)
    )
    return state, RandomNumbers(Streams.of_seed(1).split(runs))


def run(weeks, runs=200, engine="counts", **changes):
    state, random = start(runs, **changes)
    return advance(DAILY, state, weeks, random, engine=engine)


@pytest.mark.parametrize("latent", [0, 1, 4])
def test_without_drift_an_outbreak_is_a_textbook_one(latent):
    rng, seeds = np.random.default_rng(0), (0, 1_000) if latent else (1_000, 0)
    truth = np.mean(
        [
            textbook.Epidemic(1.5, 5, latent, 10**7, 9_000_000 - 1_000, *seeds).run(35, rng)
            for _ in range(200)
        ],
        axis=0,
    )
    assert run(5, latent_days=latent).incidence.mean(axis=1) == pytest.approx(truth, rel=0.04)
    assert run(5, latent_days=latent + 1).incidence[-1].mean() != pytest.approx(truth[-1], rel=0.04)


@pytest.mark.parametrize(
    "changes", [{"latent_days": 0}, {"latent_days": 0.4}, {"latent_days": 2, "waning": 0.1}]
)
def test_both_engines_follow_one_law(changes):
    small = {"population": 300, "prevalence": 0.03, "immunity": 0.3, "R0": 3} | changes
    counts, agents = (run(2, 600, engine, **small) for engine in ("counts", "epiworld"))
    for name in ("incidence", "susceptible", "exposed", "prevalence"):
        ours, theirs = getattr(counts, name), getattr(agents, name)
        error = np.sqrt((ours.var(axis=1) + theirs.var(axis=1)) / 600)
        assert (np.abs(ours.mean(axis=1) - theirs.mean(axis=1)) <= 4 * error).all(), name
    assert counts.exposed.any() == (changes["latent_days"] > 0)
    assert (agents.susceptible + agents.exposed + agents.prevalence).max() <= 210


def test_where_immunity_wanes_the_disease_is_steady():
    weekly = run(30, R0=3, latent_days=2, waning=0.004).by_step("incidence", 7).mean(axis=1)
    assert weekly == pytest.approx(7 * (9e6 - 1e7 / 3) / (5 + 2 + 250), rel=0.03)


@pytest.mark.parametrize("response", [{"adaptation": 50}, {"caution": 250}])
def test_a_response_brings_rt_back_towards_one(response):
    contacts = run(8, drift=0.01, **response).contacts[-1]
    assert np.median(contacts) * 0.1 * 0.9 / 0.2 == pytest.approx(1, abs=0.1)


def test_an_outbreak_under_its_own_contacts_is_the_same_outbreak():
    state, random = start(drift=0.1, jumpiness=1, caution=10)
    first = advance(DAILY, state, 3, random)
    again = advance(DAILY, state, 3, random, contacts=first.contacts)
    assert np.array_equal(first.incidence, again.incidence)
    assert np.array_equal(advance(DAILY, state, 2, random).incidence, first.incidence[:14])


def test_reports_keep_the_mean_and_are_exact_without_noise():
    cases = np.full((10, 20_000), 50)
    state, random = start(20_000, noise=0.3, reported_share=0.9)
    assert observe(DAILY, state, "incidence", cases, random).counts.mean() == pytest.approx(
        45, rel=0.004
    )
    state, random = start(20_000)
    exact = replace(DAILY, reporting={"outlier_share": 0})
    assert (observe(exact, state, "incidence", cases, random).counts == cases).mean() > 0.999


def test_slow_noise_goes_on_from_the_last_and_settles_at_its_spread():
    state, random = start(20_000, slow_noise=0.2)
    state = replace(state, share_deviation=np.ones(20_000))
    first, last = (
        observe(DAILY, state, "incidence", np.ones((n, 20_000)), random) for n in (1, 60)
    )
    assert first.share_deviation.mean() == pytest.approx(0.85, abs=0.005)
    assert (last.share_deviation.mean(), last.share_deviation.std()) == pytest.approx(
        (0, 0.2), abs=0.005
    )


def test_closed_days_pass_their_cases_on():
    factors = schedules.weekday_factors(
        DAILY.reporting, np.full(5_000, 1e-4), np.random.default_rng(0)
    )
    assert factors.mean(axis=0) == pytest.approx(1)
    assert set(factors.max(axis=0).round()) == {1, 2, 3, 7}


@given(st.integers(0, 2**32), st.sampled_from(["daily", "weekly"]))
def test_reports_never_exceed_the_people(seed, name):
    model = sw.Model.preset(name)
    model = replace(
        model, priors={**model.priors, "population": 200, "reported_share": 1, "R0": 15}
    )
    curves, values = simulate_outbreaks(model, 30, np.random.default_rng(seed))
    at_risk = np.maximum(np.round(200 * (1 - values["immunity"])), 4)
    assert (np.nansum(curves[:, :, model.earlier_weeks :], axis=(1, 2)) <= at_risk).all()


@pytest.mark.parametrize("name", ["daily", "weekly", "daily-prevalence", "seirconn"])
def test_a_window_ends_on_a_report_of_its_recorded_state(name):
    model = sw.Model.preset(name)
    unblemished = replace(model.reporting, holiday_share=0, revised_share=0, batched_share=0)
    curves, values = simulate_outbreaks(
        replace(model, reporting=unblemished), 3_000, np.random.default_rng(0)
    )
    last, expected = curves[:, 0, -1], values["last_expected"] * values.get("weekday_6", 1)
    assert not np.isnan(last).any()
    assert np.isnan(curves).any()
    assert np.mean(last[expected > 30] / expected[expected > 30]) == pytest.approx(1, abs=0.03)
    infected = values["exposed"] + values["infectious"]
    assert (values["susceptible"] + infected <= values["population"]).all()


def test_the_default_prior_holds_the_textbook():
    values = DAILY.sample(np.random.default_rng(0), 20_000)
    for name in ("drift", "latent_days", "immunity", "waning"):
        assert (values[name] == 0).mean() > 0.3, name
    assert values["R0"].max() > 18
    assert values["latent_days"].max() > 13.9
    assert values["immunity"].max() > 0.975


@pytest.mark.parametrize(("unrelated_share", "low", "high"), [(0, 0.6, 1), (1, -0.1, 0.1)])
def test_places_of_a_world_move_together_unless_they_are_unrelated(unrelated_share, low, high):
    model = sw.Model.preset("worlds")
    model = replace(model, world=replace(model.world, unrelated_share=unrelated_share))
    logs = np.log1p(simulate_worlds(model, 30, 260, np.random.default_rng(0)).counts[:, :, 52:])
    likeness = [
        np.corrcoef(world[0], world[1])[0, 1] for world in logs if world[:2].std(axis=1).all()
    ]
    assert low < np.median(likeness) < high
