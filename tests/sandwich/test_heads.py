import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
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
from abm_sandwich.training.trunk import new_trunk

FAULTS = Path(__file__).parents[1] / "faults"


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


def untrained(heads):
    return replace(heads, trunk=new_trunk(heads.trunk["input.weight"].shape[1], seed=0))


def relative_wis(curves, horizon, heads, **dates):
    done = sw.backtest(curves, horizon, corrector=heads, adapt=False, draws=100, **dates)
    scores = done.scores().set_index("model")["wis"]
    return scores["sandwich"] / scores["baseline"]


@pytest.mark.parametrize("step", [1, 7])
def test_the_packaged_heads_have_skill_and_untrained_ones_have_not(step):
    curves, heads = seasons(step, 1), sw.Corrector.packaged(step)
    start, end = (curves[0].day_at((3 * 364 + day) // step) for day in (28, 170))
    dates = {"start": start, "end": end, "every": 21 // step}
    trained, spoilt = (
        relative_wis(curves, 14 // step + 2, h, **dates) for h in (heads, untrained(heads))
    )
    assert trained < 0.7 < spoilt


@pytest.mark.skipif("ABM_SANDWICH_DATA" not in os.environ, reason="needs ABM_SANDWICH_DATA")
def test_the_packaged_heads_have_skill_on_a_real_season_after_their_cut_off():
    """The best teams of forecast hubs have about 0.65 of a flat baseline's error."""
    rows = pd.read_parquet(
        Path(os.environ["ABM_SANDWICH_DATA"]) / "corpus" / "respinow_survstat.parquet"
    )
    wide = rows.query("disease == 'influenza'").pivot(
        index="date", columns="location", values="count"
    )
    curves = [
        sw.Epicurve(c, wide.index[0], 7, name, 6_000_000)
        for name, c in wide.items()
        if name != "DE"
    ]
    heads, dates = (
        sw.Corrector.packaged(7),
        {"start": "2023-11-05", "end": "2024-04-14", "every": 2},
    )
    trained, spoilt = (relative_wis(curves, 4, h, **dates) for h in (heads, untrained(heads)))
    assert trained < 0.65 < spoilt


def test_using_the_heads_needs_no_torch():
    code = (
        "import sys, abm_sandwich as sw;"
        "curves = [sw.Epicurve(range(9, 40), population=10**5, stream=s) for s in 'ab'];"
        "sw.run_sandwich(curves, 40);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def total_of(name, location=None):
    curves = sw.read_epicurves(FAULTS / f"{name}.csv", population=1_000_000)
    curves = [curve for curve in curves if location in (None, curve.location)]
    totals = sw.run_sandwich(curves, 14 if curves[0].step_days == 1 else 4).totals()
    return totals.query("model == 'sandwich' and total == 'baseline'").iloc[0]


@pytest.mark.parametrize(
    ("name", "truth"), [("irregular_batches", 2_100), ("fortnightly", 2_100), ("flat6", 400)]
)
def test_steady_cases_stay_steady_however_they_are_reported(name, truth):
    """A fortnight holds two or three irregular batches, so its own total varies by a third."""
    assert total_of(name)["median"] == pytest.approx(truth, rel=1 / 3)


def test_a_dip_over_a_holiday_may_end():
    assert total_of("holiday_dip")["upper"] > 5_600


def test_one_unrelated_neighbour_changes_little():
    alone, beside = total_of("neighbour_up", "A"), total_of("neighbour_up")
    for part in ("lower", "median", "upper"):
        assert beside[part] == pytest.approx(alone[part], rel=0.25)


def test_a_stream_that_leads_helps_and_random_numbers_do_no_harm():
    # These winters are so alike that earlier ones would tell nearly as much as the visits do.
    visits = [replace(c.between(130, 208), stream="visits") for c in seasons(7, 3)]
    rng = np.random.default_rng(0)
    admissions = [
        replace(c, stream="admissions", counts=rng.poisson(np.r_[c.counts[:2], c.counts[:-2]] / 3))
        for c in visits
    ]
    noise = [replace(c, stream="noise", counts=rng.poisson(80, len(c))) for c in visits]
    signals = sw.run_sandwich(admissions + visits + noise, 2, draws=50).signals.set_index("signal")
    assert signals.loc["visits", "lead_days"] == pytest.approx(14, abs=2)
    assert signals.loc["visits", "relative_wis"] < 0.85
    assert signals.loc["noise", "relative_wis"] == pytest.approx(1, abs=0.05)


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
def test_a_year_ahead_is_still_the_heads_forecast(step):
    curve = replace(daily(exponential(0, last=200)), step_days=step, population=10**8)
    heads = sw.Corrector.packaged(step)
    narrow = replace(heads.weekly or heads, blend=replace(heads.blend, spread=0.3))
    narrow = replace(heads, weekly=narrow) if heads.weekly else narrow
    whole, narrowed, shorter = (
        sw.run_sandwich(curve, horizon, corrector=own, adapt=False)
        .forecasts[0]
        .quantiles["sandwich"]
        for horizon, own in ((371 // step, heads), (371 // step, narrow), (4, heads))
    )
    assert np.ptp(np.log1p(narrowed[-1])) < 0.5 * np.ptp(np.log1p(whole[-1]))
    assert np.array_equal(shorter, whole[:4])
    if step == 1:
        logs = np.log1p(whole[REACH[1] - 1 : REACH[1] + 1, [5, MEDIAN, -6]])
        assert np.abs(np.diff(logs, axis=0)).max() < 0.25


def test_daily_counts_and_their_weekly_sums_give_like_totals():
    days = [curve.between(0, 3 * 364 + 35 + 14 * n) for n, curve in enumerate(seasons(1, 4))]
    totals = [
        [
            np.median(
                sw.run_sandwich(c, 91 // c.step_days, draws=200).forecasts[0].samples.sum(axis=1)
            )
            for c in pair
        ]
        for pair in ((curve, curve.by_week(curve.end)) for curve in days)
    ]
    assert np.median(np.abs(np.diff(np.log(totals)))) < np.log(1.2)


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
    without, learnt = (sw.run_sandwich(then, 4, history=h) for h in ((), history))
    assert wis(learnt, curves)["sandwich"] < 0.7 * wis(without, curves)["sandwich"]
    assert any("The history is used" in note for note in learnt.notes)


def test_a_covariate_says_whether_it_helped_and_is_dropped_if_not():
    rng, results = np.random.default_rng(0), {}
    warnings = rng.standard_normal((6, 61))
    curves = [
        sw.Epicurve(rng.poisson(300 * np.exp(0.4 * warning[:-1])), SATURDAY, 7, str(town), 10**6)
        for town, warning in enumerate(warnings)
    ]
    for name, values in (("warning", warnings[:, 1:]), ("noise", rng.random((6, 60)))):
        told = [replace(c, covariates={name: v}) for c, v in zip(curves, values, strict=True)]
        results[name] = sw.run_sandwich(told, 1)
    assert any("warning helped" in note for note in results["warning"].notes)
    assert any("noise did not help" in note for note in results["noise"].notes)
    plain = sw.run_sandwich(curves, 1)
    assert np.array_equal(results["noise"].forecasts[0].samples, plain.forecasts[0].samples)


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
