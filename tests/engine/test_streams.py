import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from abm_sandwich import _core
from abm_sandwich.engine.streams import Streams

STREAMS = Streams.of_seed(1).split(20_001)


def of_each_family(streams, rows):
    shape = np.exp(8 * streams["shape"].uniform(1)[0] - 2)
    trials = np.floor(np.exp(12 * streams["trials"].uniform(rows)))
    chance = streams["chance"].uniform(rows)
    return [
        chance,
        streams.normal(rows),
        streams.gamma(rows, shape),
        streams.binomial(trials, chance),
    ]


def test_a_normal_is_the_inverse_of_its_uniform():
    assert STREAMS.normal(5) == pytest.approx(stats.norm.ppf(STREAMS.uniform(5)), abs=1e-7)


@pytest.mark.parametrize("shape", [0.15, 1, 2.5, 1e4, 1e12])
def test_gammas_have_their_distribution_and_not_a_neighbours(shape):
    drawn = STREAMS.gamma(5, np.full(len(STREAMS), shape)).ravel()
    assert stats.kstest(drawn, stats.gamma(shape).cdf).pvalue > 0.001
    assert stats.kstest(drawn, stats.gamma(shape + 0.05 * shape**0.5).cdf).pvalue < 1e-6


@pytest.mark.parametrize(("trials", "chance"), [(7, 0.3), (900, 0.9), (1e9, 1e-8)])
def test_binomials_have_their_moments(trials, chance):
    size = (5, len(STREAMS))
    drawn = STREAMS.binomial(np.full(size, float(trials)), np.full(size, chance))
    assert drawn.mean() == pytest.approx(trials * chance, rel=0.005)
    assert drawn.var() == pytest.approx(trials * chance * (1 - chance), rel=0.02)


def test_rows_neighbours_and_purposes_are_unrelated():
    first, second = STREAMS.normal(2)
    others = [second, np.roll(first, 1), STREAMS["other"].normal(1)[0]]
    assert np.abs(np.corrcoef([first, *others])[0, 1:]).max() < 0.025


@given(st.integers(1, 4), st.integers(0, 300), st.integers(1, 300))
def test_a_draw_depends_on_its_own_stream_alone(rows, first, count):
    whole = of_each_family(Streams(STREAMS.starts[:600]), 4)
    part = of_each_family(Streams(STREAMS.starts[first : first + count]), rows)
    for ours, theirs in zip(part, whole, strict=True):
        assert np.array_equal(ours, theirs[:rows, first : first + count])


def test_every_number_of_lanes_gives_the_same_draws(monkeypatch):
    widest = of_each_family(STREAMS, 2)
    for lanes in _core.supported_lanes():
        monkeypatch.setattr(_core, "supported_lanes", lambda lanes=lanes: [lanes])
        assert np.array_equal(of_each_family(STREAMS, 2), widest)


@pytest.mark.parametrize("shape", [np.nan, np.inf])
def test_a_gamma_that_could_never_be_drawn_is_refused(shape):
    with pytest.raises(ValueError, match="must be finite"):
        Streams.of_seed(1).gamma(1, np.array([shape]))


def test_poisson_counts_have_their_mean_as_their_variance():
    means = np.array([0, 0.3, 40, 1e4]).repeat(5_000)
    counts = Streams.of_seed(1).split(len(means)).poisson(4, means).T.reshape(4, -1)
    np.testing.assert_allclose(counts.mean(axis=1), means[::5_000], rtol=0.03)
    np.testing.assert_allclose(counts.var(axis=1), means[::5_000], rtol=0.05)
