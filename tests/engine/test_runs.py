import _thread
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from abm_sandwich import InputError, _core, simulate
from abm_sandwich.engine.batch import seed_count

MODEL = {
    "population": 300,
    "days": 12,
    "prevalence": 0.05,
    "contact_rate": 4,
    "transmission_rate": 0.3,
    "recovery_rate": 0.2,
    "seed": 1,
}
both_engines = pytest.mark.parametrize("engine", ["counts", "epiworld"])


def run(**changes):
    return simulate(**MODEL | changes)


@both_engines
def test_a_run_depends_on_the_seed_but_not_on_threads_runs_or_days(engine):
    whole = run(engine=engine, runs=600, n_jobs=1).incidence
    assert_array_equal(run(engine=engine, runs=600, n_jobs=3).incidence, whole)
    assert_array_equal(run(engine=engine, runs=259, days=5).incidence, whole[:259, :5])
    other = run(engine=engine, runs=50, seed=2**64 - 1).incidence
    assert len(np.unique(np.vstack([whole, other]), axis=0)) == 650


def test_a_run_does_not_depend_on_lanes_or_on_its_neighbours(monkeypatch):
    rng = np.random.default_rng(1)
    varied = {
        "population": np.exp(rng.uniform(5, 21, 3_001)).round(),
        "contact_rate": np.exp(rng.uniform(-2, 5, 3_001)),
        "transmission_rate": rng.uniform(size=3_001),
        "incubation_days": rng.uniform(1, 5, 3_001),
    }
    expected = run(**varied)
    for lanes in _core.supported_lanes():
        monkeypatch.setattr(_core, "supported_lanes", lambda lanes=lanes: [lanes])
        assert_array_equal(run(**varied).incidence, expected.incidence)
    varied["contact_rate"][::2] = 0
    assert_array_equal(run(**varied).incidence[1::2], expected.incidence[1::2])


def test_an_unseeded_batch_tells_its_seed():
    first = run(seed=None)
    assert first.seed != run(seed=None).seed
    assert_array_equal(run(seed=first.seed).incidence, first.incidence)


@pytest.mark.parametrize("population", [300, 10**6])
def test_a_scenario_has_common_random_numbers_after_they_part(population):
    def last_days(**changes):
        return run(population=population, runs=2_000, days=6, **changes).recoveries[:, -1]

    baseline, scenario = last_days(), {"contact_multiplier": [1, 0.8, 1, 1, 1, 1]}
    assert np.corrcoef(baseline, last_days(**scenario))[0, 1] > 0.7
    assert abs(np.corrcoef(baseline, last_days(**scenario, seed=2))[0, 1]) < 0.1


@both_engines
def test_a_multiplier_acts_on_its_own_day_and_its_own_run(engine):
    multiplier = np.array([[0, 1, 0, 1], [1, 0, 1, 0], [1, 1, 1, 1]])
    result = run(engine=engine, population=2_000, days=4, contact_multiplier=multiplier)
    assert_array_equal(result.incidence > 0, multiplier > 0)


@both_engines
def test_each_run_has_its_own_values_in_any_memory_layout(engine):
    table = np.array([[10.0, 0], [200, 1], [30, 1]])[::-1]
    result = run(engine=engine, prevalence=None, infectious=table[:, 0], recovery_rate=table[:, 1])
    assert result.recoveries[:, 0].tolist() == [30, 200, 0]


@both_engines
def test_the_start_is_exact(engine):
    still = {"engine": engine, "transmission_rate": 0, "recovery_rate": 0}
    for prevalence in (0.29, np.float32(0.29), 0.2999):
        assert run(**still, population=100, prevalence=prevalence).infectious[0, -1] == 29
    start = {"prevalence": None, "infectious": 7, "exposed": 11, "recovered": 13}
    seir = run(**still, **start, incubation_days=1)
    assert (seir.incidence[0, 0], seir.infectious[0, 0], seir.susceptible[0, 0]) == (11, 18, 269)


@both_engines
def test_an_outbreak_without_cases_starts_only_by_importation(engine):
    result = run(engine=engine, prevalence=None, infectious=0, importation=[0, 1])
    assert result.incidence.sum(axis=1).tolist() == [0, 300]


@given(population=st.integers(1, 2 * 10**9), share=st.fractions(0, 1), percent=st.integers(0, 100))
def test_seed_count_rounds_down_as_on_paper(population, share, percent):
    count = int(share * population)
    assert seed_count(count / population, population) == count
    assert seed_count(percent / 100, population) == percent * population // 100


@both_engines
@given(
    data=st.data(),
    rates=st.tuples(*[st.floats(0, 1)] * 4),
    incubation_days=st.none() | st.floats(0, 20),
)
def test_flows_never_exceed_their_states(engine, data, rates, incubation_days):
    population = data.draw(st.integers(1, 2 * 10**9 if engine == "counts" else 15))
    infectious = data.draw(st.integers(0, population))
    result = simulate(
        population=population,
        infectious=infectious,
        contact_rate=rates[0] * population,
        transmission_rate=rates[1],
        recovery_rate=rates[2],
        importation=rates[3] ** 4,
        incubation_days=incubation_days,
        days=6,
        runs=3,
        seed=1,
        engine=engine,
    )
    assert result.to_frame().min().min() >= 0
    recovered = result.recoveries.cumsum(axis=1)
    assert (recovered + result.susceptible + result.exposed + result.infectious == population).all()


def test_states_do_not_follow_later_changes_to_the_arguments():
    infectious = np.array([10.0, 20.0])
    result = run(prevalence=None, infectious=infectious, contact_rate=0, recovery_rate=0)
    infectious[:] = 0
    assert result.infectious[:, 0].tolist() == [10, 20]
    assert result.susceptible[:, 0].tolist() == [290, 280]


def test_the_table_has_a_row_for_each_run_and_day():
    result = run(runs=3)
    table = result.to_frame().set_index(["run", "day"])
    assert len(table) == 36
    assert table.loc[(2, 1), "incidence"] == result.incidence[2, 0]
    assert repr(result) == "Runs(runs=3, days=12, seed=1)"


@both_engines
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transmission_rate": np.nan}, "transmission_rate .* not nan"),
        ({"recovery_rate": [0.1, 1.5]}, r"recovery_rate .* not 1.5 \(at index 1\)"),
        ({"contact_rate": -1}, "contact_rate .* not -1"),
        ({"contact_rate": 301}, "contact_rate must be at most the population, 300, not 301"),
        ({"contact_multiplier": [1] * 11 + [80]}, "contact_rate × contact_multiplier .* not 320"),
        ({"contact_multiplier": [1] * 11}, r"contact_multiplier .* not \(11,\)"),
        ({"contact_multiplier": [np.inf] * 12}, "contact_multiplier .* not inf"),
        ({"contact_rate": None}, "either contact_rate or a network"),
        ({"prevalence": 0.001}, "prevalence 0.001 seeds nobody"),
        ({"prevalence": None}, "either prevalence"),
        ({"infectious": 3}, "either prevalence"),
        ({"prevalence": None, "exposed": 3}, "exposed needs an SEIR model"),
        ({"recovered": 290}, "at most the population, not 305"),
        ({"population": 300.5}, "population must be a whole number, not 300.5"),
        ({"population": 3e9}, "population .* not 3000000000"),
        ({"population": "many"}, "population .* not 'many'"),
        ({"population": []}, "population is empty"),
        ({"population": [[300]]}, r"population .* shape \(1, 1\)"),
        ({"population": [300, 400], "runs": 3}, "population gives 2, runs gives 3"),
        ({"incubation_days": -1}, "incubation_days .* not -1"),
        ({"importation": 2}, "importation .* not 2"),
        ({"days": 0}, "days .* not 0"),
        ({"runs": 10**9}, "runs × days must be at most"),
        ({"seed": -1}, "seed .* not -1"),
        ({"n_jobs": 0}, "n_jobs.* not 0"),
        ({"engine": "agents"}, "engine .* not 'agents'"),
    ],
)
def test_bad_values_are_refused_by_name(engine, changes, message):
    with pytest.raises(InputError, match=message):
        run(**{"engine": engine} | changes)


@pytest.mark.parametrize(
    ("engine", "population", "contact_rate"), [("counts", 10**9, 10**5), ("epiworld", 50_000, 4)]
)
def test_ctrl_c_stops_runs_that_would_take_minutes(engine, population, contact_rate):
    endless = {"days": 20_000, "runs": 512, "prevalence": 0.5, "recovery_rate": 0}
    endless |= {"contact_rate": contact_rate, "transmission_rate": 2e-5}
    # The timer can fire only while the engine has released the GIL.
    timer = threading.Timer(0.2, _thread.interrupt_main)
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        run(**endless, engine=engine, population=population, n_jobs=1)
    timer.join()
    assert time.process_time() - start < 10


def test_progress_shows_only_when_asked(capfd):
    run(engine="epiworld")
    assert capfd.readouterr() == ("", "")
    run(runs=1_000, progress=True)
    assert "100%" in capfd.readouterr().err
