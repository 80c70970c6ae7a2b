from dataclasses import replace

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.forecasting.seasons import season_start
from abm_sandwich.forecasting.summary import Questions, findings

ENDS = ["median", "lower", "upper"]


def forecast_of(past, paths, step_days=7):
    """Counts at the days 0, `step_days`, … and then these paths."""
    curve = sw.Epicurve(past, 0, step_days, "Hill")
    paths = np.array(paths, float)[:, None]
    return sw.Forecast(
        curve, sw.Trajectories(paths, np.array([curve.end]), step_days, np.array([np.inf]))
    )


def summary(past, paths, step_days=7, **questions):
    return forecast_of(past, paths, step_days).summary(**questions).set_index("quantity")


def test_the_peak_and_the_size_count_what_was_observed():
    table = summary([10, np.nan, 100, 60], [[30, 10, 2, 1]])["median"]
    assert table.to_dict() == {
        "peak_size": 100,
        "peak_date": 14,
        "final_size": 213,
        "size_at_horizon": 213,
        "end_date": 35,
    }


def test_a_rise_to_the_horizon_has_no_peak_and_no_final_size():
    table = summary([10, 20], [[40, 80], [40, 38], [30, 5]])
    unanswered = table.drop("size_at_horizon")
    assert unanswered[ENDS].isna().all(axis=None)
    assert unanswered["note"].str.startswith("Beyond the horizon").all()
    assert table.loc["peak_date", "chance"] == pytest.approx(1 / 3)


def test_a_date_has_no_upper_end_while_some_paths_still_rise():
    row = summary([10, 20], [[40, 10]] * 8 + [[40, 80]] * 2).loc["peak_date"]
    assert list(row[ENDS]) == [14, 14, None]
    assert row["note"].startswith("20% of paths do not peak by 21")


def test_the_peaks_date_goes_with_its_size_on_a_plateau():
    table = summary([10, 100], [[90, 50]] * 4 + [[110, 60]] * 3 + [[90, 80]] * 3)["median"]
    assert (table["peak_size"], table["peak_date"]) == (100, 7)


def test_a_quiet_weekend_is_no_peak():
    weeks = np.tile([9, 9, 9, 9, 9, 0, 0], 3) * np.repeat([1, 2, 3], 7)
    assert summary(weeks[:7], [weeks[7:]], 1).loc["peak_size", "median"] is None


def test_a_series_without_cases_has_no_peak():
    assert summary([0, 0], [[0, 0, 0]]).loc["peak_date", "note"] == "No case has been reported."


@given(st.integers(0, 1000), st.integers(0, 30), st.sampled_from([1, 7]))
def test_the_threshold_is_read_off_the_paths(seed, level, step):
    paths = np.random.default_rng(seed).poisson(12, (41, 5))
    table = summary([99, 3], paths, step, threshold=level)
    firsts = sorted(step * (2 + list(p > level).index(True)) for p in paths if p.max() > level)
    assert table.loc["threshold_chance", "median"] == len(firsts) / 41
    assert table.loc["threshold_date", "median"] == (
        firsts[(len(firsts) - 1) // 2] if firsts else None
    )


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize("stay", [1, 4.5, 12])
def test_steady_admissions_fill_admissions_times_stay_beds(step, stay):
    forecast = forecast_of([20 * step] * 3, np.full((400, 6), 20 * step), step)
    assert forecast.beds(stay).mean(axis=0) == pytest.approx(20 * stay, rel=0.03)
    table = forecast.summary(stay_days=stay, threshold=15 * stay).set_index("quantity")
    assert "beds" in table.loc["threshold_chance", "note"]


def test_beds_empty_at_the_pace_of_the_stay():
    beds = forecast_of([0] * 5, np.tile([1_000, 0, 0], (200, 1)), 1).beds(4)
    assert beds.mean(axis=0) == pytest.approx([1_000, 750, 562.5], rel=0.01)


def test_an_earlier_season_is_not_this_ones_peak():
    wave = 1 + 100 * np.exp(-(((np.arange(52) - 26) / 6) ** 2))
    past, paths = np.r_[5 * wave, 5 * wave, wave[:30]].round(), [wave[30:].round()]
    assert summary(past, paths).loc["peak_size", "median"] == 101
    assert summary(past, paths, since=0).loc["peak_size", "median"] == 505
    assert 40 < season_start(sw.Epicurve(past[52:], step_days=7)) < 65
    assert season_start(sw.Epicurve(wave.repeat(10))) == 0


def test_a_later_wave_is_not_this_ones_peak_or_size():
    past, ahead = [10, 40, 100, 60], [30, 10, 4, 4, 4, 50, 300, 900, 300, 50]
    table = summary(past, [ahead])["median"]
    assert (table["peak_size"], table["size_at_horizon"]) == (100, sum(past + ahead))
    assert table["final_size"] == 258


def test_a_count_that_was_set_aside_adds_to_the_size_and_is_no_peak():
    forecast = forecast_of([10, 2600, 40, 100, 60], [[30, 10, 2, 1]])
    scenarios = forecast.trajectories()
    found = findings(forecast.curve, forecast.nowcast, scenarios, Questions(), [1])["baseline"]
    assert (found["peak_size"].median, found["size_at_horizon"].median) == (100, 2853)


def test_a_threshold_is_about_one_stream_and_beds_are_about_admissions():
    cases, admitted = (sw.Epicurve([1, 2], stream=name) for name in ("cases", "new admissions"))
    curves = [cases, replace(cases, age_group="65+"), admitted]
    asked = Questions(threshold=5).about(curves)
    assert [asked.threshold_for(curve) for curve in curves] == [5, None, None]
    asked = Questions(threshold=5, stay_days=4).about(curves)
    assert [asked.threshold_for(curve) for curve in curves] == [None, None, 5]
    assert [asked.stay_for(curve) for curve in curves] == [None, None, 4]


@pytest.mark.parametrize(
    ("questions", "words"),
    [
        ({"threshold": -1}, "0 or more"),
        ({"threshold": np.nan}, "0 or more"),
        ({"threshold": {"Dale": 5}}, "no such location"),
        ({"stay_days": 0}, "stay_days must lie in"),
        ({"since": 99}, "after the last count"),
    ],
)
def test_bad_questions_are_explained(questions, words):
    with pytest.raises(sw.InputError, match=words):
        summary([1, 2], [[3]], **questions)


def test_a_threshold_may_name_its_place_by_its_label():
    forecast = forecast_of([1, 2], [[3]])
    forecast = replace(forecast, curve=replace(forecast.curve, location="49", label="Utah"))
    assert "threshold_chance" in set(forecast.summary(threshold={"utah": 2})["quantity"])


def test_a_plain_epidemics_peak_and_size_are_foreseen():
    rng, covered, ratios = np.random.default_rng(5), [], []
    for _ in range(10):
        epidemic, reports, share = textbook.whole_epidemic(rng)
        seen = reports[: np.argmax(reports >= reports.max() / 3)]
        result = sw.run_sandwich(
            sw.Epicurve(seen, 0, population=epidemic.population),
            150,
            reported_share=share,
            infectious_days=epidemic.infectious_days,
            latent_days=float(epidemic.latent_days),
        )
        table = result.summary().query("scenario == 'baseline'").set_index("quantity")
        table = table.loc[["peak_size", "peak_date", "final_size"], ENDS].astype(float)
        truth = np.array([reports.max(), reports.argmax(), reports.sum()])
        covered.append((table["lower"] <= truth) & (truth <= table["upper"]))
        ratios.append(table.loc["peak_size", "median"] / reports.max())
    assert np.mean(covered, axis=0).min() >= 0.8
    assert np.mean(np.abs(np.array(ratios) - 1) < 0.5) >= 0.8


def test_a_threshold_does_not_pass_from_a_stale_stream_to_the_next():
    curves = [sw.Epicurve(range(days), stream=s) for s, days in (("visits", 20), ("deaths", 90))]
    with pytest.raises(sw.InputError, match="'visits', which is stale"):
        Questions(threshold=100).about(curves)
    assert Questions(threshold=100).about(curves[::-1]).stream == "deaths"
