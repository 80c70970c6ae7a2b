"""What only the epiworld engine does: networks, per-agent series, and its own limits."""

import numpy as np
import pytest
from epiworldpy import epimodels
from numpy.testing import assert_array_equal
from scipy import stats

from abm_sandwich import InputError, simulate

MODEL = {"population": 128, "days": 10, "transmission_rate": 0.3, "recovery_rate": 0.3, "seed": 1}


def run(**changes):
    return simulate(**MODEL | {"engine": "epiworld"} | changes)


def ring(agents):
    return np.stack([np.arange(agents), (np.arange(agents) + 1) % agents], axis=1)


def test_a_wave_round_a_ring_has_known_series():
    result = run(
        population=7,
        days=6,
        network=ring(7),
        infectious=1,
        transmission_rate=1,
        recovery_rate=0,
        contact_multiplier=[1, 0, 0, 1, 1, 1],
        agent_series=True,
    )
    nan = np.nan
    assert_array_equal(result.incidence[0], [2, 0, 0, 2, 2, 0])
    assert_array_equal(result.reproduction_number[0], [1, nan, nan, 1, 0, nan])
    assert_array_equal(result.generation_time[0], [3, nan, nan, 1, nan, nan])
    assert_array_equal(result.to_frame()["generation_time"], result.generation_time[0])


def test_series_are_undefined_without_cases_and_count_imported_ones():
    result = run(contact_rate=0, infectious=0, importation=[0, 1], agent_series=True)
    assert_array_equal(result.reproduction_number[:, 0], [np.nan, 0])
    assert np.isnan(result.generation_time).all()


def test_series_agree_with_epiworldpy():
    result = run(contact_rate=3, prevalence=1 / 8, runs=300, agent_series=True)
    reproduction, generation = [], []
    for seed in range(300):
        model = epimodels.ModelSIRCONN("virus", 128, 1 / 8, 3, 0.3, 0.3)
        model.verbose_off()
        model.run(10, seed)
        waits, links = model.get_db().get_generation_time(), model.get_db().get_transmissions()
        day_one = waits["generation_times"][waits["times"] == 1]
        generation.append(day_one[day_one >= 0].mean())
        reproduction.append((links["source_exposure_dates"] == 1).sum() / len(day_one))

    for ours, theirs in [
        (result.reproduction_number, reproduction),
        (result.generation_time, generation),
    ]:
        assert stats.ttest_ind(ours[:, 0], theirs, nan_policy="omit").pvalue > 1e-3
    assert stats.ttest_ind(result.reproduction_number[:, 1], reproduction).pvalue < 1e-3


def test_a_hub_may_have_thousands_of_infectious_neighbours():
    star = np.stack([np.zeros(2_999, int), np.arange(1, 3_000)], axis=1)
    result = run(population=3_000, network=star, infectious=2_900, transmission_rate=0.99, runs=100)
    # Seldom the hub is susceptible, and the day's only case. Otherwise it infects its neighbours.
    assert result.incidence[:, 0].min() == 1
    assert np.median(result.incidence[:, 0]) == 99


def test_importation_reaches_agents_without_edges():
    result = run(network=np.empty((0, 2), int), infectious=8, importation=0.25, runs=200, days=1)
    assert stats.binomtest(int(result.incidence.sum()), 200 * 120, 0.25).pvalue > 1e-3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"contact_rate": 3, "population": 10**8}, "population must be at most 10,000,000"),
        ({"contact_rate": 701, "population": 5_000}, "contact_rate must be at most .* 700"),
        ({"contact_rate": 400, "population": 5_000, "transmission_rate": 0.9}, "underflow"),
        ({"contact_rate": 3, "agent_series": True, "engine": "counts"}, "agent_series needs"),
        ({"network": ring(128), "engine": "counts"}, "network needs agents"),
        ({"network": ring(128), "contact_rate": 3}, "either contact_rate or a network"),
        ({"network": ring(128), "incubation_days": 2}, "SIR only"),
        ({"network": ring(128), "contact_multiplier": [4] * 10}, "transmission_rate × .* not 1.2"),
        ({"network": ring(129)}, "network names agent 128"),
        ({"network": [[0, -1]]}, "network names agent -1"),
        ({"network": [[0.5, 1]]}, "network must be integers"),
        ({"network": [[0, 1], [2]]}, "network must be integers"),
        ({"network": ring(128).T}, r"shape \(2, 128\)"),
    ],
)
def test_what_agents_cannot_do_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run(infectious=1, **changes)
