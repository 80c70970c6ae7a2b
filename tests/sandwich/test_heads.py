from dataclasses import replace

import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from outbreak_tools import SATURDAY, daily, exponential, towns

import abm_sandwich as sw
from abm_sandwich.data.history import history_panel
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.heads.corrector import PACKAGED, REACH
from abm_sandwich.heads.network import HEADS


def wis(result, truth):
    return sw.score(result.to_table(), truth).set_index("model")["wis"]


def seasons(step, seed):
    """Four years of eight places with a textbook epidemic each winter, over a background."""
    rng, curves = np.random.default_rng(seed), []
    winters = [(rng.uniform(1.25, 1.45), rng.integers(0, 30)) for _ in range(4)]
    for place in range(8):
        onsets = [
            np.roll(
                textbook.Epidemic(r0, 3, 1, 10**6, 10**6 - 60, 60).run(364, rng),
                late + rng.integers(10),
            )
            for r0, late in winters
        ]
        expected = 0.01 * np.concatenate(onsets) + 1.5
        expected = expected.reshape(-1, step).sum(axis=1)
        counts = rng.poisson(expected * rng.lognormal(0, 0.1, len(expected)))
        curves.append(sw.Epicurve(counts, "2024-10-05", step, f"place {place}", 10**6))
    return curves


@pytest.mark.parametrize("step", [1, 7])
def test_the_packaged_heads_are_small_and_were_trained_on_todays_calibrator(step):
    heads, name = sw.Corrector.packaged(step), {1: "daily", 7: "weekly"}[step]
    assert heads.training["calibrator"] == sw.calibrator_for(sw.Model.preset(name)).fingerprint
    assert str(heads.data_end) == "2023-06-30"
    assert (PACKAGED / f"{name}.safetensors").stat().st_size < 5e6


@pytest.mark.parametrize(("step", "most"), [(1, 0.86), (7, 0.6)])
def test_the_packaged_heads_have_skill_and_spoilt_ones_have_not(step, most):
    curves, heads, rng = seasons(step, 1), sw.Corrector.packaged(step), np.random.default_rng(0)
    days = [curves[0].day_at((3 * 364 + day) // step) for day in range(28, 170, 21)]

    def skill(spoil):
        networks = {head: weights | spoil(weights) for head, weights in heads.networks.items()}
        options = {"corrector": replace(heads, networks=networks), "adapt": False, "draws": 100}
        results = [
            sw.run_sandwich(sw.Panel.of(curves).as_of(day), 14 // step + 2, **options)
            for day in days
        ]
        scores = sum(wis(result, curves) for result in results)
        return scores["sandwich"] / scores["abm"]

    assert skill(lambda weights: {}) < most
    assert (
        skill(lambda w: {"origin.input.weight": rng.permutation(w["origin.input.weight"], 1)})
        > most
    )
    assert (
        skill(lambda w: {name: 0.7 * values for name, values in w.items() if "weight" in name})
        > most
    )


def test_every_table_is_a_view_of_the_reported_trajectories():
    cut = sw.Intervention(start="2026-02-18", contact_scale=0.6)
    result = sw.run_sandwich(daily(exponential(0.03)), 7, interventions=[cut])
    [forecast], table = result.forecasts, result.to_frame().query("model == 'sandwich'")
    totals = result.totals().query("model == 'sandwich'").set_index("total")["median"]
    assert list(forecast.quantiles) == ["abm", *HEADS, "sandwich"]
    assert np.array_equal(forecast.samples, result.trajectories().paths[:, 0])
    assert not np.array_equal(forecast.samples, forecast.abm.paths[:, 0])
    for scenario, rows in table.groupby("scenario"):
        paths = result.trajectories(scenario).paths[:, 0]
        quantiles = np.quantile(paths, sw.LEVELS, axis=0, method="inverted_cdf")
        assert np.array_equal(rows["value"], quantiles.T.ravel())
        assert totals[scenario] == np.quantile(paths.sum(axis=1), 0.5, method="inverted_cdf")


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([None, 0.8]), st.integers(25, 60))
def test_no_path_exceeds_the_people_left_to_infect(seed, immune, days):
    at_risk = 900 if immune is None else 180
    school = textbook.Epidemic(3 * 900 / at_risk, 5, 3, 900, at_risk - 3, 3)
    curve = daily(school.run(days, np.random.default_rng(seed)), population=900)
    more = sw.Intervention(start=curve.day_at(days), contact_scale=3)
    [forecast] = sw.run_sandwich(
        curve, 90, immune=immune, interventions=[more], draws=200
    ).forecasts
    for model in forecast.models:
        for paths in forecast.trajectories(model).values():
            assert paths.totals().max() <= at_risk - curve.counts.sum()


@pytest.mark.parametrize("step", [1, 7])
def test_past_their_reach_the_heads_pass_smoothly_into_the_abm(step):
    curve = replace(daily(exponential(0, last=200)), step_days=step, population=10**8)
    [forecast] = sw.run_sandwich(curve, 371 // step, adapt=False).forecasts
    [shorter] = sw.run_sandwich(curve, 4, adapt=False).forecasts
    ours, abm = (
        np.log1p(forecast.quantiles[model][:, [5, MEDIAN, -6]]) for model in ("sandwich", "abm")
    )
    week, reach = 7 // step, REACH[step]
    gaps = np.abs(ours - abm).reshape(-1, week, 3).mean(axis=1)
    assert np.abs(ours[reach] - ours[reach - week]).max() < 0.25
    assert gaps[-1].max() < 0.2 * gaps[reach // week - 1].max() + 0.01
    assert np.array_equal(shorter.quantiles["sandwich"], forecast.quantiles["sandwich"][:4])


def test_the_heads_are_told_the_disease():
    curves, heads = towns(), sw.Corrector.packaged(7)
    periods = {"latent_days": 1, "infectious_days": 2, "corrector": heads, "adapt": False}
    untold, told = (
        sw.run_sandwich(curves, 4, disease=d, **periods).forecasts[0] for d in (None, "Flu")
    )
    assert np.array_equal(untold.quantiles["abm"], told.quantiles["abm"])
    assert not np.array_equal(untold.quantiles["sandwich"], told.quantiles["sandwich"])


def test_a_blend_that_is_too_narrow_widens_on_the_files_own_past():
    curves, heads = seasons(7, 2), sw.Corrector.packaged(7)
    narrow = replace(heads, blend=replace(heads.blend, spread=0.3))
    then = sw.Panel.of(curves).as_of(curves[0].day_at(3 * 52 + 10))
    fixed, adapted = (
        sw.run_sandwich(then, 4, corrector=narrow, adapt=adapt) for adapt in (False, True)
    )
    widths = [np.ptp(result.forecasts[0].quantiles["sandwich"][0]) for result in (fixed, adapted)]
    assert widths[1] > 1.15 * widths[0]
    assert adapted.past_scores.set_index("model").loc["sandwich", "coverage_90"] < 0.7
    assert sum(adapted.weights.values()) == pytest.approx(1)


def test_heads_learn_from_history_what_the_packaged_ones_lack():
    curves, history = towns(weeks=16, count=4), towns(weeks=120, count=6, seed=1)
    history = [replace(town, start=town.day_at(-120)) for town in history]
    then = sw.Panel.of(curves).as_of(curves[0].day_at(9))
    without, learnt = (wis(sw.run_sandwich(then, 4, history=h), curves) for h in ((), history))
    assert learnt["sandwich"] < 0.7 * without["sandwich"]


def test_a_corrector_of_ones_own_uses_its_covariate_and_survives_its_file(tmp_path):
    rng, curves = np.random.default_rng(0), []
    for town in range(8):
        warning = rng.standard_normal(81)
        counts = rng.poisson(300 * np.exp(0.4 * warning[:-1]))
        curves.append(
            sw.Epicurve(counts, SATURDAY, 7, str(town), 10**6, covariates={"x": warning[1:]})
        )
    own = sw.train_corrector(sw.Panel.of(curves).as_of(curves[0].day_at(70)))
    own.save(tmp_path / "heads")
    assert sw.Corrector.load(tmp_path / "heads").fingerprint == own.fingerprint
    assert own.data_end == curves[0].day_at(70)

    then = sw.Panel.of(curves).as_of(curves[0].day_at(75))
    blind = [replace(curve, covariates={}) for curve in then]
    ours = sw.run_sandwich(then, 1, corrector=tmp_path / "heads")
    assert wis(ours, curves)["sandwich"] < 0.7 * wis(sw.run_sandwich(blind, 1), curves)["sandwich"]
    with pytest.raises(sw.InputError, match="--covariate x"):
        sw.run_sandwich(blind, 1, corrector=own)
    with pytest.raises(sw.InputError, match="go by days"):
        sw.run_sandwich(daily(exponential(0)), 1, corrector=own)
    with pytest.raises(sw.InputError, match="at least 8 weeks"):
        sw.train_corrector(towns(weeks=8))


def test_past_seasons_stay_as_they_are_and_a_percentage_becomes_counts():
    panel = sw.Panel.of(towns(weeks=30, count=2))
    season = replace(panel[0], start=panel[0].day_at(-60))
    percentage = replace(season, counts=season.counts / 77, measure="percentage")
    same, related = history_panel([season, percentage], panel)
    assert np.array_equal(same.counts, season.counts)
    assert np.corrcoef(related.counts, season.counts)[0, 1] > 0.9999
    assert (related.measure, related.population) == ("count", None)


def test_where_the_heads_do_not_apply_the_abm_stands_and_says_so():
    result = sw.run_sandwich(
        daily(exponential(0.03)), 7, calibrator=sw.Model.preset("daily-prevalence")
    )
    quantiles = result.forecasts[0].quantiles
    assert list(quantiles) == ["abm", "sandwich"]
    assert np.array_equal(quantiles["abm"], quantiles["sandwich"])
    assert "not on prevalence" in result.notes[0]


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 10**10) | st.integers(0, 20) | st.just(np.nan), max_size=100),
    st.sampled_from([2, 100, 10**5, 2 * 10**9]),
    st.sampled_from([1, 7]),
)
def test_any_counts_give_finite_ordered_forecasts(counts, population, step):
    curve = sw.Epicurve([1, *counts], step_days=step, population=population)
    for quantiles in sw.run_sandwich(curve, 3, draws=50).forecasts[0].quantiles.values():
        assert np.isfinite(quantiles).all()
        assert (np.diff(quantiles, prepend=0) >= 0).all()
