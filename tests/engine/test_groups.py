"""Age groups in both engines, against exact probabilities and each other."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_law import same_law
from scipy import signal, stats

from abm_sandwich import InputError, _core, simulate

ENGINES = ["counts", "epiworld"]
TOWN = {
    "population": [60, 150, 40],
    "infectious": [4, 0, 1],
    "recovered": [0, 20, 5],
    "contact_matrix": np.array([[9, 3, 0.2], [1.2, 5, 0.8], [0.3, 3, 2]]),
    "transmission_rate": 0.12,
    "recovery_rate": 0.3,
    "days": 12,
}


def exact_risks(population, infectious, matrix, p):
    """Each group's mean of k·p / (k·p + 1 − p), with k the sum of a binomial for each group."""
    risks = []
    for row in np.asarray(matrix) / population:
        masses = [
            stats.binom.pmf(np.arange(min(ill, 2 * ill * chance + 100) + 1), ill, chance)
            for ill, chance in zip(infectious, row, strict=True)
        ]
        mass = reduce(signal.convolve, masses)[1:]
        k = np.arange(1, len(mass) + 1)
        risks.append(np.sum(mass * k * p / (k * p + 1 - p)))
    return np.clip(risks, 0, 1)


def misfit(infections, susceptible, risks):
    """The largest distance of a group's infections (runs, groups) from theirs, in deviations."""
    trials = len(infections) * np.asarray(susceptible, float)
    deviation = np.sqrt(trials * risks * (1 - risks)) + 1
    return np.max(np.abs(infections.sum(axis=0, dtype=float) - trials * risks) / deviation)


@pytest.mark.parametrize(("engine", "runs"), [("counts", 200_000), ("epiworld", 8_000)])
@pytest.mark.parametrize("p", [0.2, 1])
def test_tiny_groups_have_the_exact_risks(engine, runs, p):
    people, ill, matrix = [4, 7, 3], [2, 1, 1], np.array([[3, 0, 3], [0.5, 6, 0], [1, 2, 0.4]])
    infections = simulate(
        population=people,
        infectious=ill,
        contact_matrix=matrix,
        transmission_rate=p,
        recovery_rate=0.3,
        days=1,
        runs=runs,
        seed=1,
        engine=engine,
    ).infections[:, :, 0]
    susceptible = np.subtract(people, ill)
    assert misfit(infections, susceptible, exact_risks(people, ill, matrix, p)) < 4
    poisson = [exact_risks([1e9], [1e6], [[1e3 * mean]], p)[0] for mean in matrix / people @ ill]
    assert misfit(infections, susceptible, np.array(poisson)) > 4


@pytest.mark.parametrize("contacts", [1e-3, 0.5, 3.9, 7, 40, 9e3, 3e4])
@pytest.mark.parametrize("p", [1e-4, 0.05, 0.9])
def test_the_risk_holds_for_few_and_many_contacts(contacts, p):
    """A billion people see a small group, each of whom they meet with a large chance."""
    few = int(1.5 * contacts) + 3
    people, ill = np.array([10**9, few, 5_000]), np.array([10**6, few, 1_000])
    matrix = np.zeros((3, 3))
    matrix[0] = contacts * np.array([0.2, 0.79, 0.01]) * people / ill
    infections = simulate(
        population=people,
        infectious=ill,
        contact_matrix=matrix,
        transmission_rate=p,
        recovery_rate=0,
        days=1,
        runs=300,
        seed=2,
    ).infections[:, :, 0]
    assert misfit(infections, people - ill, exact_risks(people, ill, matrix, p)) < 4


@pytest.mark.parametrize("incubation_days", [None, 2.5, 0.5])
def test_counts_follow_epiworlds_mixing_models(incubation_days):
    def sample(engine, runs, **changes):
        options = {"importation": [0, 0, 0.01], "contact_multiplier": [1] * 6 + [0.4] * 6}
        done = simulate(
            **TOWN | changes,
            **options,
            incubation_days=incubation_days,
            runs=runs,
            seed=3,
            engine=engine,
        )
        return [*done.incidence.swapaxes(0, 1), *done.recoveries.swapaxes(0, 1)]

    agents = sample("epiworld", 700)
    assert same_law(agents, sample("counts", 5_000))
    assert not same_law(agents, sample("counts", 5_000, contact_matrix=TOWN["contact_matrix"].T))


@pytest.mark.parametrize("engine", ENGINES)
def test_one_group_gives_the_draws_of_no_groups(engine):
    shared = {"transmission_rate": 0.1, "recovery_rate": 0.2, "incubation_days": 2, "days": 20}
    shared |= {"runs": 20, "seed": 4, "engine": engine, "prevalence": 0.02}
    plain = simulate(population=500, contact_rate=6.3, **shared)
    grouped = simulate(population=[500], contact_matrix=[[6.3]], **shared)
    assert np.array_equal(grouped.incidence[:, 0], plain.incidence)
    assert np.array_equal(grouped.susceptible[:, 0], plain.susceptible)


@given(st.integers(2, 32), st.integers(1, 70), st.floats(0, 1), st.integers(0, 2**32))
def test_an_epidemic_depends_on_neither_its_neighbours_nor_the_kernel(groups, runs, p, seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(30, 10 ** rng.integers(2, 8), (runs, groups))
    shared = {"contact_matrix": rng.uniform(0, 30 / groups, (groups, groups)), "seed": seed}
    shared |= {"transmission_rate": p, "recovery_rate": 0.2, "days": 8, "prevalence": 0.1}
    done = simulate(population=people, **shared)
    assert min(done.susceptible.min(), done.infectious.min()) >= 0
    for lanes in _core.supported_lanes():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_core, "supported_lanes", lambda lanes=lanes: [lanes])
            fewer = simulate(population=people[: runs // 2 + 1], **shared)
        assert np.array_equal(fewer.incidence, done.incidence[: runs // 2 + 1])


def test_a_table_of_runs_names_their_groups():
    done = simulate(**TOWN, runs=2, seed=5)
    cases = done.to_frame().groupby(["run", "group"]).incidence.sum().unstack()
    assert np.array_equal(cases, done.incidence.sum(axis=2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"contact_matrix": [[1, 2, 3]]}, "must be square"),
        ({"contact_matrix": np.ones((33, 33))}, "at most 32 groups"),
        ({"contact_matrix": -np.ones((3, 3))}, "contact_matrix must be from 0"),
        ({"contact_matrix": np.full((3, 3), 50)}, "group 2, whose population is 40"),
        ({"population": [60, 150]}, "population needs a value for each group"),
        ({"contact_rate": 3}, "either contact_rate"),
        ({"agent_series": True, "engine": "epiworld"}, "not available"),
    ],
)
def test_groups_that_do_not_fit_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        simulate(**TOWN | change)
