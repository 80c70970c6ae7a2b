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
}
DAYS = 21
shares = st.floats(0, 1)


def run(*actions, runs=150, engine="counts", **changes):
    values = dict.fromkeys(DAILY.priors, 0) | TOWN | changes
    values = DAILY.complete({n: np.full(runs, float(v)) for n, v in values.items()}, runs)
    random, plan = RandomNumbers(Streams.of_seed(1).split(runs)), Plan(actions, np.ones(runs, int))
    return advance(DAILY, State.at_start(values), DAYS // 7, random, plan=plan, engine=engine)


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


@given(
    shares, shares, st.integers(1, DAYS), st.sampled_from([0, 0.5, 2]), st.sampled_from([0, 0.2])
)
def test_nobody_is_lost_and_nothing_changes_before_the_start(vaccine, found, start, latent, waning):
    actions = sw.Vaccination(start=start, share=vaccine), sw.Isolation(start=start, share=found)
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
