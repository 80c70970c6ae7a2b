import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.forecasting.levels import LEVELS


def network(**parameters):
    return sw.NetworkRegressor(**{"hidden": (16,), "steps": 200, **parameters})


@pytest.mark.parametrize(("p", "centre"), [(2, 1.0), (1, np.log(2))])
def test_p_chooses_between_mean_and_median(p, centre):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (5000, 1))
    y = 2 * X[:, 0] + rng.exponential(size=len(X))
    predicted = network(p=p).fit(X, y).predict([[-0.5], [0.5]])
    assert predicted == pytest.approx([centre - 1, centre + 1], abs=0.1)


def test_quantiles_follow_a_changing_spread():
    rng = np.random.default_rng(2)
    X = rng.uniform(1, 3, (8000, 1))
    y = X[:, 0] * rng.uniform(-1, 1, len(X))
    predicted = network(quantiles=[0.1, 0.5, 0.75]).fit(X, y).predict([[1.25], [2.75]])
    assert predicted == pytest.approx(np.outer([1.25, 2.75], [-0.8, 0, 0.5]), abs=0.15)


def test_one_step_gives_the_marginal_quantiles():
    y = np.arange(1000.0) ** 2
    fitted = network(quantiles=LEVELS[6:], steps=1, learning_rate=1e-9).fit(y[:, None], y)
    assert fitted.predict([[0]])[0] == pytest.approx(np.quantile(y, LEVELS[6:]), rel=0.01)


def test_held_out_rows_keep_intervals_honest_on_little_data():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(2200, 20)), rng.normal(size=2200)

    def coverage(**parameters):
        fitted = network(quantiles=[0.05, 0.95], hidden=(64,), steps=300, **parameters)
        lower, upper = fitted.fit(X[:200], y[:200]).predict(X[200:]).T
        return np.mean((lower < y[200:]) & (y[200:] < upper))

    assert coverage() > 0.8 > 0.7 > coverage(validation_fraction=0)


def test_weights_count():
    X, y = np.zeros((2, 1)), np.array([0.0, 1.0])
    assert network().fit(X, y, [1, 3]).predict(X) == pytest.approx(0.75, abs=0.01)


def test_units_do_not_matter(biased):
    X, y = biased
    plain = network(steps=50).fit(X, y).predict(X)
    rescaled = network(steps=50).fit(X * 1e6 + 1e9, y * 1e-6).predict(X * 1e6 + 1e9)
    assert rescaled * 1e6 == pytest.approx(plain, abs=0.01)


def test_constant_columns_and_wild_inputs_are_harmless(biased):
    X, y = biased
    X = X.assign(flag=0.1)
    fitted = network().fit(X, y)
    assert np.array_equal(fitted.predict(X), fitted.predict(X.assign(flag=1e6)))
    assert np.abs(fitted.predict(X * 1e30) - 100).max() < 60


def test_a_constant_target_is_predicted_exactly(biased):
    X, y = biased
    fitted = network(quantiles=LEVELS, steps=5).fit(X, np.full_like(y, 0.1))
    assert (fitted.predict(X) == 0.1).all()


def test_only_the_seed_decides_the_fit(biased):
    X, y = biased
    state = torch.get_rng_state()
    first, other = (network(steps=20, random_state=s).fit(X, y).predict(X) for s in (0, 1))
    with torch.no_grad():
        assert np.array_equal(network(steps=20).fit(X, y).predict(X), first)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@settings(max_examples=20)
@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=40),
    st.sets(st.integers(1, 99), min_size=1, max_size=6),
)
def test_quantiles_are_finite_and_ordered(y, percents):
    X = np.arange(len(y))[:, None]
    fitted = network(quantiles=np.array(sorted(percents)) / 100, steps=5).fit(X, y)
    predicted = fitted.predict(X * 50 - 100)
    assert predicted.shape == (len(y), len(percents))
    assert np.isfinite(predicted).all()
    assert (np.diff(predicted) >= 0).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("p", 3),
        ("quantiles", [0.9, 0.1]),
        ("quantiles", [0, 0.5]),
        ("quantiles", 0.5),
        ("hidden", 64),
        ("members", 0),
        ("steps", 1.5),
        ("learning_rate", 0),
        ("learning_rate", 1e20),
        ("weight_decay", np.nan),
        ("validation_fraction", 1),
        ("random_state", -1),
    ],
)
def test_bad_settings_are_named(biased, name, value):
    with pytest.raises(sw.InputError, match=name):
        network(**{"steps": 10, name: value}).fit(*biased)
