import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.advance import advance
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State

DAILY = sw.Model.preset("daily")
TOWN = {
    "population": 1_000,
    "prevalence": 0.03,
    "R0": 2.5,
    "transmission_rate": 0.05,
    "infectious_days": 4,
    "latent_days": 2,
    "reported_share": 1,
    "community": 1,
}
DAYS = 21
shares = st.floats(0, 1)


def run(*actions, runs=150, engine="counts", weeks=DAYS // 7, reach=None, **changes):
    values = dict.fromkeys(DAILY.priors, 0) | TOWN | changes
    values = DAILY.complete({n: np.full(runs, float(v)) for n, v in values.items()}, runs)
    random = RandomNumbers(Streams.of_seed(1).split(runs))
    plan = Plan(actions, np.ones(runs, int), reach=reach)
    return advance(DAILY, State.at_start(values), weeks, random, plan=plan, engine=engine)


def textbook_totals(vaccinated=0.0, isolated=0.0, contacts=1.0):
    """Cases in a town that acts from day 5 on."""
    rng, totals = np.random.default_rng(0), []
    for _ in range(400):
        town = textbook.Epidemic(2.5, 4, 2, 1_000, 970, 0, 30)
        before = town.run(4, rng).sum()
        town.vaccinate(vaccinated, rng)
        totals.append(before + town.run(DAYS - 4, rng, contacts, isolated).sum())
    return np.array(totals)


def distance(some, others):
    """Between the means, in standard errors."""
    error = np.sqrt(some.var() / len(some) + others.var() / len(others))
    return abs(some.mean() - others.mean()) / error


@pytest.mark.parametrize(
    ("kind", "key", "argument"),
    [
        (sw.Vaccination, "share", "vaccinated"),
        (sw.Isolation, "share", "isolated"),
        (sw.Intervention, "contact_scale", "contacts"),
    ],
)
def test_counts_agents_and_the_textbook_agree_on_an_intervention(kind, key, argument):
    def totals(start=5, **options):
        return run(kind(start=start, **{key: 0.6}), **options).incidence.sum(axis=0)

    counts, agents = totals(runs=2_000), totals(engine="epiworld")
    truth = textbook_totals(**{argument: 0.6})
    assert max(distance(counts, agents), distance(counts, truth), distance(agents, truth)) < 3.5
    assert distance(totals(start=6, runs=2_000), truth) > 3.5


def test_interventions_that_do_nothing_keep_every_random_number():
    idle = sw.Vaccination(start=3, share=0), sw.Isolation(start=2, share=0)
    plain, acted = run(waning=0.05), run(*idle, waning=0.05)
    for series in ("incidence", "recoveries", "susceptible", "prevalence"):
        assert np.array_equal(getattr(plain, series), getattr(acted, series))


def test_the_isolated_are_ill_for_as_long_as_others_and_infect_nobody():
    flows = run(sw.Isolation(start=1, share=1), runs=1_000)
    assert (flows.susceptible == 970).all()
    assert flows.recoveries[1:].sum() / flows.prevalence[:-1].sum() == pytest.approx(0.25, rel=0.03)


def test_a_campaign_vaccinates_as_many_on_each_of_its_days():
    flows = run(sw.Vaccination(start=5, end=9, share=0.5), R0=1e-9)
    expected = 970 * (1 - 0.1 * np.clip(np.arange(1, DAYS + 1) - 4, 0, 5))
    assert flows.susceptible.mean(axis=1) == pytest.approx(expected, rel=0.01)


def test_doses_reach_everyone_once_and_protect_by_their_efficacy():
    flows = run(sw.Vaccination(start=5, doses=80, efficacy=0.6), R0=1e-9)
    dosed = np.clip(80 * (np.arange(1, DAYS + 1) - 4), 0, 1_000) / 1_000
    assert flows.susceptible.mean(axis=1) == pytest.approx(970 * (1 - 0.6 * dosed), rel=0.01)


@pytest.mark.parametrize(
    ("options", "doses"),
    [
        ({"doses": 80}, 480),
        ({"doses": 80, "end": 6}, 160),
        ({"doses": 300}, 1_000),
        ({"share": 0.5, "efficacy": 0.6, "end": 16}, 250),
        ({"share": 0.5}, 0),
    ],
)
def test_doses_are_counted_up_to_a_day(options, doses):
    assert sw.Vaccination(start=5, **options).doses_by(10, 1_000) == pytest.approx(doses)


@pytest.mark.parametrize("after_days", [0, 1, 4])
@pytest.mark.parametrize("seeds", [1, 300])
def test_a_case_infects_only_until_it_is_isolated(after_days, seeds):
    """Each generation is smaller by R = R0 × (1 − share × the chance of being ill that long)."""
    town = {"population": 10**8, "prevalence": seeds / 10**8, "latent_days": 1, "R0": 0.9}
    action = sw.Isolation(start=1, share=0.9, after_days=after_days)
    cases = run(action, runs=3_000 // seeds * 3, weeks=14, **town).incidence.sum(axis=0)
    reproduction = 1 - seeds / cases.mean()
    assert reproduction == pytest.approx(0.9 * (1 - 0.9 * 0.75**after_days), abs=0.015)


def test_an_intervention_leaves_other_locations_as_they_were():
    actions = sw.Vaccination(start=2, share=0.5), sw.Intervention(start=2, contact_scale=0.5)
    is_here = np.arange(150) < 50
    some, plain = run(*actions, reach=np.array([is_here] * 2)).incidence, run().incidence
    assert np.array_equal(some[:, ~is_here], plain[:, ~is_here])
    assert np.array_equal(some[:, is_here], run(*actions).incidence[:, is_here])


@pytest.mark.parametrize(
    ("action", "phrase"),
    [
        (
            sw.Vaccination(start=3, doses=5_000, efficacy=0.6, ages="65+", locations=["Utah", 39]),
            "vaccination of people aged 65+ in Utah and 39 with 5,000 doses a day at 60% efficacy "
            "from 3 on",
        ),
        (
            sw.Intervention(start=3, end=9, contact_scale=0, setting="School", ages="All ages"),
            "school contacts × 0 from 3 to 9",
        ),
        (
            sw.Isolation(start=3, share=0.5, after_days=2, ages=["0-4", "5-17"]),
            "isolation of 50% of new cases aged 0-4 and 5-17 after 2 days from 3 on",
        ),
    ],
)
def test_an_intervention_says_whom_it_is_for(action, phrase):
    assert str(action) == phrase


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (sw.Intervention, {"contact_scale": 0, "setting": "pub"}, "home, school, work or other"),
        (sw.Vaccination, {}, "either the key 'share' or the key 'doses'"),
        (sw.Vaccination, {"share": 0.5, "doses": 9}, "either the key"),
        (sw.Vaccination, {"doses": -1}, "doses must lie"),
        (sw.Vaccination, {"doses": 9, "efficacy": 60}, "efficacy must lie in 0…1"),
        (sw.Vaccination, {"doses": 9, "ages": 65}, "ages must be a name"),
        (sw.Vaccination, {"doses": 9, "locations": []}, "locations must be a name"),
        (sw.Isolation, {"share": 1, "after_days": 1.5}, "after_days must be a whole number"),
    ],
)
def test_a_wrong_argument_is_named(kind, options, message):
    with pytest.raises(sw.InputError, match=message):
        kind(start=1, **options)


@given(
    shares, shares, st.integers(1, DAYS), st.sampled_from([0, 0.5, 2]), st.sampled_from([0, 0.2])
)
def test_nobody_is_lost_and_nothing_changes_before_the_start(vaccine, found, start, latent, waning):
    actions = (
        sw.Vaccination(start=start, share=vaccine),
        sw.Vaccination(start=start, doses=500 * vaccine),
        sw.Isolation(start=start, share=found),
        sw.Isolation(start=start, share=found, after_days=3),
    )
    options = {"runs": 8, "latent_days": latent, "waning": waning}
    flows, plain = run(*actions, *actions, **options), run(**options)
    people = np.array([flows.susceptible, flows.exposed, flows.prevalence])
    assert people.min() >= 0
    assert people.sum(axis=0).max() <= 1_000
    assert np.array_equal(flows.incidence[: start - 1], plain.incidence[: start - 1])


@pytest.mark.parametrize("share", [-0.1, 70, np.nan, "0.5", True])
@pytest.mark.parametrize("kind", [sw.Vaccination, sw.Isolation])
def test_a_share_lies_between_0_and_1(kind, share):
    with pytest.raises(sw.InputError, match="share must lie in 0…1"):
        kind(start=1, share=share)
