import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outbreak_tools import daily, exponential

import abm_sandwich as sw
from abm_sandwich import default_calibrators as defaults
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.calibration.screening import isolated_outliers
from abm_sandwich.model.diseases import DISEASES
from abm_sandwich.training.widths import widened


def summary(posterior):
    return posterior.to_frame().set_index("parameter")


@pytest.mark.parametrize("name", ["daily", "weekly", "daily-prevalence"])
def test_a_packaged_calibrator_is_for_todays_preset(name):
    packaged = sw.Calibrator.load(defaults.PACKAGED / f"{name}.safetensors")
    assert packaged.model.fingerprint == sw.Model.preset(name).fingerprint


def test_the_packaged_calibrators_fit_in_ten_megabytes():
    assert sum(path.stat().st_size for path in defaults.PACKAGED.iterdir()) <= 10e6


@pytest.mark.parametrize("name", ["daily", "weekly", "daily-prevalence", "seirconn", "sirconn"])
def test_coordinates_lead_back_to_the_values(name):
    model, rng = sw.Model.preset(name), np.random.default_rng(0)
    block = sw.simulate_bank(model, 500, seed=1).read(0, 500)
    windows, coordinates = encoding_for(model).examples(block.curves, block.values, rng)
    back = encoding_for(model).decode(coordinates.T, windows)
    state = [
        "Rt",
        "susceptible",
        "infectious",
        "exposed",
        "present_contact_rate",
    ] * model.surveillance
    for key in ["R0", "contact_rate", "recovery_rate", *state]:
        assert np.isclose(back[key], block.values[key], rtol=1e-3).mean() > 0.93, key


@pytest.mark.parametrize(("name", "horizon"), [("daily", 7), ("weekly", 2)])
def test_rt_and_forecasts_are_honest_and_narrower_ones_are_not(name, horizon):
    calibrator = sw.Calibrator.load(defaults.PACKAGED / f"{name}.safetensors")
    bank = sw.simulate_bank(calibrator.model, 2_000, seed=7)

    def coverage(calibrator):
        ranks = sw.recovery(calibrator, bank, horizon=horizon).pivot(
            index="run", columns="parameter", values="rank"
        )
        return ranks[["Rt", "step 1", f"step {horizon}"]].apply(
            lambda r: r.between(0.05, 0.95).mean()
        )

    assert coverage(calibrator).between(0.86, 0.94).all()
    assert coverage(widened(calibrator, 0.3))["Rt"] < 0.6


@pytest.mark.parametrize("growth", [-0.06, 0, 0.06])
def test_growth_and_rt_are_those_of_the_curve(growth):
    table = summary(sw.calibrate(daily(exponential(growth)), infectious_days=5, latent_days=0))
    assert table.loc["growth_rate", "median"] == pytest.approx(growth, abs=0.015)
    assert table.loc["Rt", "median"] == pytest.approx(1 + 5 * np.expm1(growth), abs=0.08)
    assert list(table.index[:3]) == ["Rt", "growth_rate", "R0"]
    assert not table.loc["transmission_rate", "informed"]
    assert table.loc["Rt", "informed"]


def test_what_the_user_knows_bounds_the_draws_and_narrows_rt():
    curve = daily(exponential(0.08))
    plain, told = (
        sw.calibrate(curve),
        sw.calibrate(
            curve, infectious_days=(3, 4), latent_days=1, immune=(0, 0.1), reported_share=0.5
        ),
    )
    assert 3 <= told.draws["infectious_days"].min() < told.draws["infectious_days"].max() <= 4
    assert told.draws["reported_share"] == pytest.approx(0.5)
    assert told.draws["latent_days"] == pytest.approx(1)
    assert told.draws["immunity"].max() <= 0.1
    assert told.draws["Rt"].std() < 0.5 * plain.draws["Rt"].std()


def test_incomplete_points_make_no_false_peak():
    counts = exponential(0.06)
    counts[-4:] *= [0.7, 0.5, 0.3, 0.1]
    posterior = sw.calibrate(daily(counts), incomplete=4)
    assert posterior.lag == 4
    assert summary(posterior).loc["Rt", "lower"] > 1
    assert summary(sw.calibrate(daily(counts), incomplete=0)).loc["Rt", "lower"] < 1
    untold = sw.calibrate(daily(counts))
    assert (untold.check.flag, untold.lag) == ("incomplete", 4)
    assert "--incomplete 4" in untold.warnings[0]


@pytest.mark.parametrize("disease", DISEASES)
def test_a_disease_bounds_the_draws_unless_the_user_says_otherwise(disease):
    curve = daily(exponential(0.03))
    draws = sw.calibrate(curve, disease=disease.upper(), draws=100).draws
    for name, (low, high) in DISEASES[disease].items():
        assert low - 1e-9 <= draws[name].min() < draws[name].max() <= high + 1e-9
    assert not sw.calibrate(curve, disease=disease, latent_days=0).draws["latent_days"].any()


@pytest.mark.parametrize("weekend", [0, np.nan])
def test_a_weekend_backlog_is_a_flat_epidemic(weekend):
    posterior = sw.calibrate(daily([240, 80, 80, 80, 80, weekend, weekend] * 4))
    forecast = sw.forecast(posterior, 7)
    assert posterior.check.flag == ""
    assert summary(posterior).loc["Rt", "median"] == pytest.approx(1, abs=0.08)
    assert forecast.totals()["median"][0] == pytest.approx(560, rel=0.12)
    assert np.median(forecast.samples, axis=0) == pytest.approx(
        [240, 80, 80, 80, 80, 0, 0], rel=0.2
    )


def test_a_long_series_is_read_through_its_last_three_years():
    def after(earlier):
        curve = sw.Epicurve(np.r_[earlier, exponential(0.01, days=84)], population=10**7)
        return summary(sw.calibrate(curve))

    three_years = np.full(144 * 7, 40.0)
    assert after(np.r_[np.full(500, 900), three_years]).equals(after(three_years))
    assert not after(np.r_[np.full(7, 900), three_years[7:]]).equals(after(three_years))


@pytest.mark.parametrize("position", [0, 20, 40])
def test_a_hundredfold_slip_is_named_and_left_out(position):
    counts = exponential(0.03)
    slipped, missing = counts.copy(), counts.copy()
    slipped[position], missing[position] = 100 * counts[position], np.nan
    posterior = sw.calibrate(daily(slipped))
    assert posterior.check.flag == "outlier"
    assert (
        f"{slipped[position]:,.0f} on {posterior.curve.day_at(position)}" in posterior.warnings[0]
    )
    assert np.array_equal(posterior.draws["Rt"], sw.calibrate(daily(missing)).draws["Rt"])


@pytest.mark.parametrize(
    ("counts", "outliers"),
    [
        ([8, 271, 10_836, 11_635], []),
        ([18_317, 1_739, 120, 27], []),
        ([1_089_773, 10_907, 151, 0], []),
        ([8_000, 110, 90, 80], [0]),
        ([90, 100, 80, 40, 0], [4]),
    ],
)
def test_the_end_of_a_steep_weekly_trend_is_no_outlier(counts, outliers):
    assert list(np.flatnonzero(isolated_outliers(np.array([counts], float), 7))) == outliers


@pytest.mark.parametrize(
    ("curve", "options", "reason"),
    [
        (daily(np.r_[exponential(0), 30_000]), {}, "cannot produce 30,000"),
        (daily(exponential(0), population=5_000), {}, "more cases .* than people"),
        (daily(exponential(0)), {"reported_share": 0.001}, "more infections than people"),
        (daily(exponential(0), population=10**5), {"immune": 0.9}, "who were not immune"),
        (daily(exponential(0, last=0.3), population=50), {}, "populations of 100 to"),
    ],
)
def test_what_the_model_cannot_produce_gets_no_confident_answer(curve, options, reason):
    posterior = sw.calibrate(curve, **options)
    table = summary(posterior)
    assert set(table["flag"]) == {"misfit"}
    assert not table["informed"].any()
    assert table.loc["Rt", "lower"] < 0.7 < 1.3 < table.loc["Rt", "upper"]
    assert re.search(reason, posterior.warnings[0])


def test_an_outbreak_after_weeks_without_a_case_is_no_misfit():
    curve = sw.Epicurve([0] * 20 + [106, 167, 294], step_days=7, population=10**6)
    assert sw.calibrate(curve).check.flag == ""


def test_after_an_old_break_only_later_counts_are_used():
    posterior = sw.calibrate(
        daily(np.r_[exponential(0, last=20), exponential(0, last=2_000, days=35)])
    )
    assert (posterior.check.flag, posterior.check.is_trusted) == ("misfit", True)
    assert np.nanmin(posterior.window.counts) > 1_000
    assert summary(posterior).loc["Rt", "median"] == pytest.approx(1, abs=0.1)


def test_zeros_and_short_series_are_flagged_not_refused():
    zeros, short = sw.calibrate([daily(np.zeros(30)), daily([3, 5, 9])])
    assert (zeros.check.flag, short.check.flag) == ("no_cases", "short")
    assert sw.forecast(zeros, 7).totals()["median"][0] == 0


def test_the_fitted_band_holds_the_counts_and_is_narrow():
    fit = sw.calibrate(daily(exponential(0.04))).fit()
    assert len(fit) == 42
    assert fit["count"].between(fit["lower"], fit["upper"]).mean() > 0.85
    assert (fit["upper"] / fit["lower"]).iloc[14:].max() < 2


@given(
    st.lists(
        st.one_of(st.integers(0, 10**10), st.integers(0, 20), st.just(np.nan)),
        min_size=1,
        max_size=100,
    ),
    st.sampled_from([2, 100, 10**5, 2 * 10**9]),
    st.sampled_from([1, 7]),
)
def test_any_counts_give_finite_ordered_results(counts, population, step):
    curve = sw.Epicurve([1, *counts], step_days=step, population=population)
    posterior = sw.calibrate(curve, draws=50)
    table = posterior.to_frame()
    assert np.isfinite(table[["lower", "median", "upper"]]).all(axis=None)
    assert (table["lower"] <= table["upper"]).all()
    assert np.isfinite(sw.forecast(posterior, 3).samples).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"population": None}, {}, "population of all is not known"),
        ({"counts": [np.nan] * 5}, {}, "no complete report"),
        ({}, {"incomplete": 99}, "no complete report"),
        ({}, {"infectious_days": 40}, "within the model's 1…21"),
        ({}, {"reported_share": (0.5, 0.1)}, "from low to high"),
        ({}, {"immune": 80}, "immune must be"),
        ({}, {"latent_days": 20}, "within the model's 0…14"),
        ({}, {"disease": "plague"}, "one of flu, covid"),
        ({"measure": "share"}, {}, "needs counts of people"),
        ({}, {"known": {"R0": 2}}, "known values for nothing"),
        ({}, {"calibrator": sw.Model.preset("weekly")}, "are daily"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.calibrate(replace(daily(exponential(0)), **change), **options)
