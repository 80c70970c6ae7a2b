"""Both engines against exact probabilities, the numpy reference and epiworldpy."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
import reference_law
from epiworldpy import epimodels
from reference_law import same_law, textbook_probability
from scipy import stats

from abm_sandwich import simulate
from abm_sandwich.engine.networks import small_world

ENGINES = ["counts", "epiworld"]


def exact_probability(infectious, meeting, p):
    mean = infectious * meeting
    reach = 10 * np.sqrt(mean) + 40
    k = np.arange(max(1, int(mean - reach)), min(infectious, mean + reach) + 1)
    return min(1, np.sum(stats.binom.pmf(k, infectious, meeting) * k * p / (k * p + 1 - p)))


def fits(observed, probabilities):
    """A chi-squared test at level 0.0001, with rare outcomes pooled."""
    expected = probabilities * observed.sum()
    common = expected >= 10
    misfit = np.sum((observed - expected)[common] ** 2 / expected[common])
    rare, rare_expected = observed[~common].sum(), expected[~common].sum()
    return misfit <= stats.chi2.isf(1e-4, common.sum()) and rare <= stats.poisson.isf(
        1e-5, rare_expected + 1e-12
    )


def tiny_paths(law, p, incubation_days):
    """The probability of every two days' flows among 6 people, 2 of them infectious."""
    paths = {(): (1.0, 4, 0, 2)}
    for _ in range(2):
        longer = {}
        for path, (probability, s, e, i) in paths.items():
            infect = stats.binom.pmf(range(s + 1), s, law(i, 3 / 6, p))
            onset = stats.binom.pmf(range(e + 1), e, 1 / (incubation_days or 1))
            recover = stats.binom.pmf(range(i + 1), i, 0.3)
            for a, b, c in np.ndindex(s + 1, e + 1, i + 1):
                onsets = b if incubation_days else a
                chance = probability * infect[a] * onset[b] * recover[c]
                longer[*path, a, onsets, c] = (chance, s - a, e + a - onsets, i + onsets - c)
        paths = longer
    return {path: values[0] for path, values in paths.items()}


@pytest.mark.parametrize(("engine", "runs"), [("counts", 100_000), ("epiworld", 20_000)])
@pytest.mark.parametrize("incubation_days", [None, 2.5])
@pytest.mark.parametrize("p", [0, 0.5, 1])
def test_a_tiny_population_has_the_exact_probabilities(engine, runs, incubation_days, p):
    result = simulate(
        population=6,
        days=2,
        infectious=2,
        contact_rate=3,
        transmission_rate=p,
        recovery_rate=0.3,
        incubation_days=incubation_days,
        runs=runs,
        seed=1,
        engine=engine,
    )
    flows = np.stack([result.infections, result.incidence, result.recoveries], axis=2)
    seen = Counter(map(tuple, flows.reshape(runs, -1).tolist()))

    def follows(law):
        paths = tiny_paths(law, p, incubation_days)
        assert set(seen) <= set(paths)
        return fits(np.array([seen[path] for path in paths]), np.array(list(paths.values())))

    assert follows(exact_probability)
    # The two laws meet only where transmission is impossible or certain.
    assert follows(textbook_probability) == (p in (0, 1))


def follows_binomial(draws, trials, chance):
    cuts = np.unique(stats.binom.ppf(stats.norm.cdf(np.linspace(-4.5, 4.5, 91)), trials, chance))
    observed = np.bincount(np.searchsorted(cuts, draws), minlength=len(cuts) + 1)
    return fits(observed, np.diff(stats.binom.cdf(cuts, trials, chance), prepend=0, append=1))


@pytest.mark.parametrize(
    ("trials", "chance"),
    [
        *[(1, 0.5), (5, 0.31), (19, 0.5), (33, 0.29), (12, 0.9), (2 * 10**9, 4.9e-9)],  # Inversion.
        *[(20, 0.5), (21, 0.52), (101, 0.1), (400, 0.97), (5_000, 0.3), (2 * 10**9, 5.1e-9)],
        *[(2 * 10**9, 0.5), (2 * 10**9, 1 - 1e-8)],
    ],
)
def test_draws_are_binomial(trials, chance):
    rates = {"contact_rate": 0, "transmission_rate": 0, "recovery_rate": chance}
    result = simulate(population=trials, infectious=trials, days=1, runs=10**6, seed=2, **rates)
    assert follows_binomial(result.recoveries[:, 0], trials, chance)


def test_a_normal_approximation_is_not_binomial():
    draws = np.random.default_rng(2).normal(1_000, np.sqrt(900), 10**6).round()
    assert not follows_binomial(draws, 10_000, 0.1)


@pytest.mark.parametrize("contacts", [1e-4, 0.5, 7.9, 9.5, 30, 600, 9e4, 2e5])
@pytest.mark.parametrize("p", [1e-5, 0.02, 0.3, 1])
def test_the_probability_of_infection_holds_for_few_and_many_contacts(contacts, p):
    population, infectious, runs = 2 * 10**9, 10**6, 2_000
    meeting = contacts / infectious
    result = simulate(
        population=population,
        infectious=infectious,
        days=1,
        contact_rate=meeting * population,
        transmission_rate=p,
        recovery_rate=0,
        runs=runs,
        seed=3,
    )
    trials, q = runs * (population - infectious), exact_probability(infectious, meeting, p)
    assert abs(result.incidence.sum() - trials * q) <= 4.5 * np.sqrt(trials * q * (1 - q)) + 1


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("contact_rate", "p"), [(300, 0.5), (400, 0.4), (4, 0.9)])
def test_many_contacts_do_not_underflow(engine, contact_rate, p):
    result = simulate(
        population=400,
        infectious=300,
        days=1,
        contact_rate=contact_rate,
        transmission_rate=p,
        recovery_rate=0,
        runs=300,
        seed=4,
        engine=engine,
    )
    q = exact_probability(300, contact_rate / 400, p)
    assert stats.binomtest(int(result.incidence.sum()), 300 * 100, q).pvalue > 1e-4


def peer_flows(make_model, states, runs, days):
    totals = []
    for seed in range(runs):
        model = make_model()
        model.verbose_off()
        model.run(days, seed)
        totals.append(model.get_db().get_hist_total()["counts"].reshape(days + 1, states))
    change = np.diff(totals, axis=1)
    return change[..., -2:].sum(axis=2), change[..., -1]


@cache
def peer_connected(p, incubation_days):
    if incubation_days:
        arguments = ("virus", 512, 1 / 32, 5, p, incubation_days, 0.3)
        return peer_flows(lambda: epimodels.ModelSEIRCONN(*arguments), 4, 400, 15)
    return peer_flows(lambda: epimodels.ModelSIRCONN("virus", 512, 1 / 32, 5, p, 0.3), 3, 400, 15)


@pytest.mark.parametrize("incubation_days", [None, 2])
@pytest.mark.parametrize("p", [0, 0.4, 1])
def test_engines_agree_with_each_other_and_with_epiworldpy(p, incubation_days):
    model = {
        "population": 512,
        "days": 15,
        "contact_rate": 5,
        "transmission_rate": p,
        "recovery_rate": 0.3,
        "incubation_days": incubation_days,
        "seed": 5,
    }
    counts = simulate(**model, prevalence=1 / 32, runs=4_000)
    agents = simulate(**model, prevalence=1 / 32, runs=400, engine="epiworld")
    counts, agents = ((runs.incidence, runs.recoveries) for runs in (counts, agents))
    peer = peer_connected(p, incubation_days)
    assert same_law(counts, agents)
    assert same_law(counts, peer)
    assert same_law(agents, peer)

    start = {"exposed" if incubation_days else "infectious": 16}
    textbook = reference_law.simulate(**model, **start, runs=4_000, law=textbook_probability)
    assert same_law(textbook, peer) == same_law(textbook, agents) == (p in (0, 1))


@pytest.mark.parametrize(("engine", "runs"), [("counts", 20_000), ("epiworld", 600)])
@pytest.mark.parametrize("stage", [{}, {"incubation_days": 3, "exposed": 20}])
def test_importation_multipliers_and_exact_starts_follow_the_reference(engine, runs, stage):
    model = stage | {
        "population": 400,
        "days": 10,
        "infectious": 7,
        "recovered": 50,
        "contact_rate": 4,
        "transmission_rate": 0.3,
        "recovery_rate": 0.25,
        "importation": 0.01,
        "contact_multiplier": [2, 0, 1, 3, 0.2, 1, 1, 0, 2, 1],
        "seed": 6,
    }
    result = simulate(**model, runs=runs, engine=engine)
    sample = result.incidence, result.recoveries
    assert same_law(sample, reference_law.simulate(**model, runs=20_000))
    late = model | {"contact_multiplier": [1, *model["contact_multiplier"]]}
    assert not same_law(sample, reference_law.simulate(**late, runs=20_000))


def test_a_network_agrees_with_epiworldpy():
    edges = small_world(256, 6, 0.1, seed=7)

    def make_model():
        model = epimodels.ModelSIR("virus", 1 / 32, 0.3, 0.2)
        model.agents_from_edgelist(*edges.T.tolist(), 256, False)
        return model

    def ours(network):
        model = {"population": 256, "prevalence": 1 / 32, "days": 15, "runs": 500, "seed": 7}
        rates = {"transmission_rate": 0.3, "recovery_rate": 0.2}
        result = simulate(**model, **rates, network=network, engine="epiworld")
        return result.incidence, result.recoveries

    peer = peer_flows(make_model, 3, 500, 15)
    assert same_law(ours(edges), peer)
    assert not same_law(ours(small_world(256, 6, 0, seed=7)), peer)
