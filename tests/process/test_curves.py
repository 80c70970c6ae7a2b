from dataclasses import replace

import numpy as np
import pytest
from bank_tools import SIRCONN, decay_model

import abm_sandwich as sw
from abm_sandwich.process.curves import simulate_curves

NETWORK = sw.Model.preset("sirnetwork")


def draws(model, size=3):
    return model.sample(np.random.default_rng(1), size)


def with_priors(model, **priors):
    return replace(model, priors=model.priors | priors)


def on_edges(path, text, population=4):
    path.write_text(f"source,target\n{text}")
    model = with_priors(NETWORK, population=population, transmission_rate=1, recovery_rate=0)
    return replace(model, network={"edges": str(path)})


@pytest.mark.parametrize("extra", [{}, {"incubation_days": 3}])
def test_curves_are_the_observed_series_in_their_order(extra):
    model = replace(
        SIRCONN,
        dynamics="seirconn" if extra else "sirconn",
        priors=SIRCONN.priors | extra,
        observe=("recoveries", "prevalence", "incidence"),
    )
    values, options = draws(model), {"seed": 5, "days": 60, "contact_multiplier": np.full(60, 0.8)}
    runs = sw.simulate(**{name: values[name] for name in model.priors}, **options)
    expected = np.stack([runs.recoveries, runs.infectious, runs.incidence], axis=1)
    np.testing.assert_array_equal(simulate_curves(model, values, **options), expected, strict=True)


def test_a_tiny_prevalence_seeds_one_person():
    model = with_priors(SIRCONN, prevalence=1e-9, transmission_rate=0, recovery_rate=0)
    model = replace(model, observe="prevalence")
    assert (simulate_curves(model, draws(model), seed=1) == 1).all()


def test_agent_series_choose_the_agent_engine():
    model = replace(with_priors(SIRCONN, population=500), observe=("incidence", "generation_time"))
    bank = sw.simulate_bank(model, 4, seed=1)
    assert (bank.engine, bank.read().curves.dtype) == ("epiworld", np.float32)
    assert np.nanmin(bank.read().curves[:, 1]) >= 1
    with pytest.raises(sw.InputError, match="engine epiworld, not 'counts'"):
        sw.simulate_bank(model, 4, engine="counts")


def test_infection_keeps_to_the_edge_list(tmp_path):
    model = on_edges(tmp_path / "pairs.csv", "a,b\nc,d")
    assert sw.simulate_bank(model, 6, seed=1).read().curves.sum(axis=(1, 2)).tolist() == [1] * 6


def test_another_edge_list_is_another_model(tmp_path):
    path = tmp_path / "edges.csv"
    bank = sw.simulate_bank(on_edges(path, "a,b\nc,d"), 4, out=tmp_path / "bank")
    with pytest.raises(sw.InputError, match="differs in network"):
        sw.simulate_bank(on_edges(path, "a,b\nb,c\nc,d"), 4, out=tmp_path / "bank")
    with pytest.raises(sw.InputError, match="has changed"):
        simulate_curves(bank.model, draws(bank.model), seed=1)


def test_a_network_must_suit_its_model(tmp_path):
    faults = {
        "Set population = 4": on_edges(tmp_path / "edges.csv", "a,b\nc,d", population=5_000),
        "one size": with_priors(NETWORK, population={"uniform": [100, 200]}),
        "got neighbors": replace(NETWORK, network={"neighbors": 4}),
    }
    for message, model in faults.items():
        with pytest.raises(sw.InputError, match=message):
            sw.simulate_bank(model, 4)


def test_a_functions_failed_run_is_all_nan(tmp_path):
    model = decay_model(tmp_path, "1 / parameters['rate']")
    values = {"rate": np.array([1.0, 0.0, 1.0])}
    first, lost, last = simulate_curves(model, values, seed=1, days=4, n_jobs=1)
    assert first.shape == (1, 4)
    assert np.isnan(lost).all()
    assert (first != last).any()
    np.testing.assert_allclose([first, last], 1_000, rtol=0.2)
    with pytest.raises(sw.InputError, match="cannot run for longer"):
        simulate_curves(model, values, seed=1, days=7)
