"""A state that is spread over age bands, and run on by age."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.age_groups import AgeBand
from abm_sandwich.model.contacts.packaged import packaged_contacts
from abm_sandwich.model.mixing import Mixing
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.advance import advance
from abm_sandwich.process.by_age import ByAge
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State

DAILY = sw.Model.preset("daily")
BANDS = (AgeBand(0, 20), AgeBand(20, 65), AgeBand(65, np.inf))
GERMANY = packaged_contacts("Germany")
SHARES = GERMANY.ages.within(BANDS)
MIXING = Mixing(BANDS, GERMANY.settings, GERMANY.regrouped(BANDS, SHARES))


def spread(runs=50, people=10**7, left=0.8, ill=1e-4, wave=1, **changes):
    values = {"population": people, "R0": 1.8, "transmission_rate": 0.05, "reported_share": 1}
    values |= {"infectious_days": 3, "latent_days": 2, "community": 1} | changes
    values = dict.fromkeys(DAILY.priors, 0) | values
    values = DAILY.complete({n: np.full(runs, float(v)) for n, v in values.items()}, runs)
    infected = np.full(runs, np.floor(ill * people))
    state = State.of(
        values
        | {"susceptible": np.floor(left * (people - 2 * infected)), "swing": np.zeros(runs)}
        | {"exposed": infected, "infectious": infected, "reports_per_case": np.ones(runs)}
        | {"present_contact_rate": values["contact_rate"]}
    )
    streams = Streams.of_seed(1).split(runs)
    return (
        state,
        ByAge.of(
            state,
            MIXING,
            SHARES,
            np.full(runs, wave * people),
            np.exp(0.3 * streams["susceptibility"].normal(len(MIXING))),
            streams,
        ),
        RandomNumbers(streams),
    )


def run(*actions, first_days=1, weeks=3, engine="counts", **options):
    """The flows, with each series as (days, bands, runs)."""
    state, ages, random = spread(**options)
    plan = Plan(actions, np.resize(first_days, len(state))).by_age(MIXING)
    flows = advance(DAILY, state, weeks, random, plan=plan, ages=ages, engine=engine)
    return [s.reshape(7 * weeks, 3, -1) for s in (flows.incidence, flows.susceptible)]


@pytest.mark.parametrize("waning", [0, 0.01])
@pytest.mark.parametrize("left", [1, 0.6, 0.1])
def test_the_leading_eigenvalue_is_the_states_rt(left, waning):
    state, ages, _ = spread(runs=5, left=left, waning=waning)
    sizes, susceptible, rate, ill = (
        np.reshape(values, (3, -1)).T
        for values in (
            ages.state.parameters["population"],
            ages.state.susceptible,
            ages.contact_rate,
            ages.state.infectious,
        )
    )
    generation = 1.8 * (susceptible * rate)[:, :, None] * MIXING.matrix / sizes[:, None]
    assert np.linalg.eigvals(generation).real.max(axis=1) == pytest.approx(1.8 * left, rel=0.005)
    assert (generation @ ill[..., None])[..., 0] == pytest.approx(1.8 * left * ill, abs=4)
    assert ages.effective_susceptible(ages.state) == pytest.approx(state.susceptible, rel=0.005)
    if left < 1:
        assert np.median((susceptible / sizes)[:, 0] / (susceptible / sizes)[:, 2]) < 0.9


@given(st.integers(30, 10**9), st.floats(0, 1), st.floats(0, 0.2), st.sampled_from([0, 0.01]))
def test_spreading_loses_nobody(people, left, ill, waning):
    state, ages, _ = spread(runs=6, people=people, left=left, ill=ill, waning=waning)
    own = np.array([ages.state.susceptible, ages.state.exposed, ages.state.infectious])
    sizes = ages.state.parameters["population"]
    assert (own >= 0).all()
    assert (own == own.round()).all()
    assert (own.sum(axis=0) <= sizes).all()
    assert (sizes.reshape(3, -1).sum(axis=0) == people).all()
    wholes = [state.susceptible, state.exposed, state.infectious]
    assert own.reshape(3, 3, -1).sum(axis=1) == pytest.approx(np.array(wholes), abs=1)


def test_an_epidemic_first_grows_as_it_does_without_ages():
    state, _, random = spread(runs=1_000)
    plain = advance(DAILY, state, 3, random).incidence.sum()
    assert run(runs=1_000)[0].sum() == pytest.approx(plain, rel=0.01)


def test_doses_go_to_the_ages_that_are_named():
    action = sw.Vaccination(start=1, end=10, doses=100_000, efficacy=0.5, ages="20+")
    _, susceptible = run(action, ill=0, left=1)
    protected = 10**7 * SHARES - susceptible[-1].mean(axis=1)
    assert protected == pytest.approx(500_000 * SHARES * [0, 1, 1] / SHARES[1:].sum(), 0.001, 1)


def test_each_setting_and_age_has_its_own_contacts():
    def first_infections(**options):
        _, susceptible = run(sw.Intervention(start=2, contact_scale=0, **options), ill=0.003)
        return (susceptible[0] - susceptible[1]).sum(axis=1)

    _, susceptible = run(ill=0.003)
    usual = (susceptible[0] - susceptible[1]).sum(axis=1)
    closed = first_infections(setting="school") / usual
    assert closed[0] < 0.4
    assert closed[2] > 0.98
    assert not first_infections(setting=["home", "school", "work", "other"]).any()
    assert first_infections(ages="65+")[2] == 0
    assert (first_infections(ages="65+")[:2] / usual[:2] > 0.9).all()


def test_runs_that_start_on_other_days_close_schools_on_their_own():
    closure = sw.Intervention(start=10, end=14, contact_scale=0, setting="school")
    mixed, _ = run(closure, first_days=[1, 4])
    for offset, first_day in enumerate([1, 4]):
        alone, _ = run(closure, first_days=first_day)
        assert np.array_equal(mixed[..., offset::2], alone[..., offset::2])


def test_agents_follow_a_plan_by_age_as_counts_do():
    actions = (
        sw.Intervention(start=4, contact_scale=0.3, setting="school"),
        sw.Isolation(start=2, share=0.7, after_days=1, ages="20-64"),
    )
    town = {"people": 400, "ill": 0.03, "runs": 150, "weeks": 2, "waning": 0.05}
    agents = run(*actions, engine="epiworld", **town)[0].sum(axis=0)

    def distance(*planned):
        gaps = run(*planned, **town)[0].sum(axis=0) - agents
        return np.abs(gaps.mean(axis=1) / gaps.std(axis=1) * np.sqrt(150)).max()

    assert distance(*actions) < 3.5 < min(distance(actions[0]), distance(actions[1]))
