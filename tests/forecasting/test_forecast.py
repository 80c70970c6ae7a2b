from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outbreak_tools import daily, exponential, towns

import abm_sandwich as sw
from abm_sandwich.forecasting.effects import Effect
from abm_sandwich.forecasting.levels import MEDIAN

HORIZON = 21


@pytest.fixture(scope="module")
def posterior():
    return sw.calibrate(daily(exponential(0.04)), infectious_days=5, latent_days=0)


def scenario(posterior, scale, start=7, end=None):
    day = lambda ahead: posterior.curve.day_at(len(posterior.curve) + ahead)  # noqa: E731
    action = sw.Intervention(start=day(start), end=end and day(end), contact_scale=scale)
    return sw.forecast(posterior, HORIZON, interventions=[action])


def effect_of(forecast):
    paths = forecast.trajectories("abm")
    return np.median((paths["intervention"].paths + 0.5) / (paths["baseline"].paths + 0.5), axis=0)[
        0
    ]


def with_head(forecast, factor):
    return replace(forecast, corrections={"head": factor * forecast.quantiles["abm"] + 1})


@pytest.mark.parametrize("last", [30, 3_000, 300_000])
def test_the_forecast_joins_the_last_counts(last):
    curve = daily(exponential(0.03, last), population=300_000_000)
    forecast = sw.forecast(sw.calibrate(curve), 3)
    assert forecast.quantiles["abm"][0, MEDIAN] == pytest.approx(1.03 * last, rel=0.15)
    assert forecast.dates[0].date() == curve.day_at(len(curve))


def test_a_scale_of_one_changes_nothing(posterior):
    forecast = with_head(scenario(posterior, 1), 2)
    for model, quantiles in forecast.quantiles.items():
        assert np.array_equal(forecast.scenario_quantiles(model), quantiles)
    assert not forecast.totals().query("total == 'averted'")[["lower", "upper"]].any(axis=None)


def test_the_baseline_is_the_same_with_and_without_a_scenario(posterior):
    assert np.array_equal(scenario(posterior, 0.3).samples, sw.forecast(posterior, HORIZON).samples)


def test_a_cut_acts_from_its_first_day_to_its_last(posterior):
    forecast = with_head(scenario(posterior, 0.3, end=9), 2)
    for model, quantiles in forecast.quantiles.items():
        assert np.array_equal(forecast.scenario_quantiles(model)[:7], quantiles[:7])
    effect = effect_of(forecast)
    assert effect[7] == pytest.approx(0.3, abs=0.03)
    assert effect[9] < effect[7]
    assert effect[10] > 2 * effect[9]


def test_shared_draws_keep_a_small_effect_apart_from_chance(posterior):
    averted = scenario(posterior, 0.95).totals().set_index("total").loc["averted"]
    assert averted["lower"] > 0
    strangers = [sw.forecast(posterior, HORIZON, seed=seed).samples.sum(axis=1) for seed in (1, 2)]
    assert averted["upper"] - averted["lower"] < strangers[0].std() + strangers[1].std()


@given(st.floats(0.2, 5), st.sampled_from([0.3, 0.8, 1.3]))
def test_a_head_can_neither_erase_nor_reverse_the_effect(posterior, factor, scale):
    forecast = with_head(scenario(posterior, scale), factor)
    ratios = [
        forecast.scenario_quantiles(m)[7:, MEDIAN] / forecast.quantiles[m][7:, MEDIAN]
        for m in ("abm", "head")
    ]
    assert (np.sign(ratios[1] - 1) == np.sign(scale - 1)).all()
    assert np.log(ratios[1]).mean() == pytest.approx(np.log(ratios[0]).mean(), rel=0.2)


def test_a_weekly_scenario_starts_on_its_day():
    posterior = sw.calibrate(towns()[0], latent_days=0)
    action = sw.Intervention(
        start=posterior.curve.day_at(len(posterior.curve) + 1), contact_scale=0
    )
    effect = effect_of(sw.forecast(posterior, 3, interventions=[action]))
    assert effect[0] == 1
    assert effect[1] == pytest.approx(6 / 7, abs=0.05)
    assert effect[2] < 0.1


def test_bad_requests_are_explained(posterior):
    with pytest.raises(sw.InputError, match="already show"):
        scenario(posterior, 0.5, start=-1)
    with pytest.raises(sw.InputError, match="could change nothing"):
        scenario(posterior, 0.5, start=HORIZON)
    with pytest.raises(sw.InputError, match="horizon must be 1 to 371 days"):
        sw.forecast(posterior, 10**9)


@given(st.integers(0, 100), st.floats(1, 1e4))
def test_corrected_paths_have_the_quantiles_and_move_no_more_than_those(seed, size):
    paths = np.random.default_rng(seed).permuted(np.tile(np.arange(1_000.0), (2, 3, 1)), axis=2)
    abm = sw.Trajectories(paths.transpose(2, 0, 1), np.zeros(2, int), 7, np.full(2, np.inf))
    quantiles = np.tile(size * (1 + sw.LEVELS) ** 2, (2, 3, 1))
    corrected = abm.with_quantiles(quantiles)
    np.testing.assert_allclose(corrected.quantiles(), quantiles, rtol=0.002, atol=0.5)
    moves = abm.with_quantiles(abm.quantiles()).paths - abm.paths
    assert np.abs(moves[(abm.paths > 50) & (abm.paths < 950)]).max() < 15
    assert (corrected.paths.max(axis=0) >= quantiles[..., -1].round()).all()


def test_a_wider_forecast_has_higher_and_lower_paths_and_not_spikes():
    rng = np.random.default_rng(0)
    abm = sw.Trajectories(
        rng.poisson(1e3, (1_000, 1, 28)) * 1.0, np.zeros(1, int), 1, np.full(1, np.inf)
    )
    quantiles = np.tile(np.quantile(rng.lognormal(np.log(1e3), 0.5, 10**5), sw.LEVELS), (1, 28, 1))
    assert np.median(abm.with_quantiles(quantiles).paths.max(axis=2)) < 1_200


def test_a_delayed_epidemic_outlives_the_corrected_baseline():
    def paths(*counts):
        return sw.Trajectories(np.array([[counts]], float), np.zeros(1, int), 7, np.full(1, np.inf))

    # The ABM averts 5% of the cases and delays the rest, and so must the corrected paths.
    delayed = Effect(paths(1000, 0), paths(50, 900)).on(paths(2000, 0))
    assert delayed.paths[0, 0] == pytest.approx([100, 1800], abs=2)
    # A second wave adds as much to the corrected paths, in proportion, as to the ABM's.
    added = Effect(paths(1000, 0), paths(1000, 900)).on(paths(2000, 30))
    assert added.paths[0, 0] == pytest.approx([2000, 30 + 900 * 2.03], abs=2)


@given(st.integers(0, 100), st.floats(0.05, 300), st.floats(0.5, 30), st.floats(0, 1))
def test_an_effect_is_carried_over_however_few_cases_the_abm_has(seed, mean, correction, kept):
    rng = np.random.default_rng(seed)
    before = rng.poisson(mean, (1_000, 1, 12))
    after = np.concatenate([before[..., :4], rng.binomial(before[..., 4:], kept)], axis=2)
    corrected, before, after = (
        sw.Trajectories(paths * 1.0, np.zeros(1, int), 7, np.full(1, np.inf))
        for paths in (rng.poisson(1 + correction * mean, before.shape), before, after)
    )
    planned = Effect(before, after).on(corrected).paths
    assert np.array_equal(planned[..., :4], corrected.paths[..., :4])
    assert planned[..., 4:].sum() / corrected.paths[..., 4:].sum() == pytest.approx(kept, abs=0.1)
