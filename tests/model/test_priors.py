import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import abm_sandwich as sw

PEERS = [
    (sw.Prior("uniform", (2, 5)), stats.uniform(2, 3)),
    (sw.Prior("loguniform", (0.01, 10)), stats.loguniform(0.01, 10)),
    (sw.Prior("lognormal", (2, 0.5)), stats.lognorm(0.5, scale=2)),
    (sw.Prior("gamma", (5, 2)), stats.gamma(5, scale=0.5)),
    (sw.Prior("beta", (3, 7)), stats.beta(3, 7)),
]


@pytest.mark.parametrize(("prior", "peer"), PEERS)
def test_draws_follow_the_distribution_and_no_other(prior, peer):
    draws = prior.sample(np.random.default_rng(1), 20_000)
    assert stats.kstest(draws, peer.cdf).pvalue > 0.001
    assert stats.kstest(1.1 * draws, peer.cdf).pvalue < 0.001


@given(st.sampled_from(PEERS), st.floats(0.001, 0.999))
def test_quantile_and_cdf_are_scipys(pair, level):
    prior, peer = pair
    assert prior.quantile(level) == pytest.approx(peer.ppf(level))
    assert prior.cdf(peer.ppf(level)) == pytest.approx(level)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"uniform": [3, 1]}, "low below high"),
        ({"loguniform": [0, 1]}, "above 0"),
        ({"normal": [0, 1]}, "one of"),
        ({"beta": [1]}, r"\[a, b\]"),
        ({"gamma": [float("nan"), 1]}, "shape, rate"),
        ("0.3", "a number or a table"),
    ],
)
def test_a_bad_prior_is_explained(spec, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Prior.of(spec)


@given(st.floats(0.001, 0.999))
def test_a_piecewise_priors_levels_lead_back_to_its_quantiles(level):
    prior = sw.Prior.of({"piecewise": [[0, 0], [0.3, 0], [0.4, 1], [0.4, 2], [0.9, 8], [1, 8]]})
    below, up_to = prior.levels(prior.quantile(level))
    assert below - 1e-9 <= level <= up_to + 1e-9
    assert prior.levels_of(0, 0) == pytest.approx((0, 0.3))
    assert prior.quantile([0.35, 0.65]) == pytest.approx([0.5, 4])
