from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from outbreak_tools import towns
from reporting_tools import versions

import abm_sandwich as sw

CURVES = towns(weeks=36, count=6)


def forecasts(bias, levels=(0.1, 0.5, 0.9), origins=range(2, 32)):
    """A model that knows the outcome, and multiplies it by `bias`."""
    rows = [
        (
            c.location,
            c.day_at(origin),
            c.day_at(origin + 1),
            level,
            bias * c.counts[origin + 1] * (0.95 + level / 10),
        )
        for c in CURVES
        for origin in origins
        for level in levels
    ]
    table = pd.DataFrame(rows, columns=["location", "origin", "date", "quantile", "value"])
    return sw.read_forecasts(
        table.drop(columns="quantile") if len(levels) == 1 else table, step_days=7
    )


@pytest.mark.parametrize("levels", [(0.1, 0.5, 0.9), (0.5,)])
def test_a_bias_is_corrected_in_the_form_that_came_in(levels):
    given = forecasts(2, levels)
    result = sw.correct(given, CURVES)
    latest = given[given["origin"] == given["origin"].max()].reset_index(drop=True)
    assert result.is_corrected
    pd.testing.assert_frame_equal(
        result.forecasts.drop(columns="value"), latest.drop(columns="value")
    )
    assert sw.score(result.forecasts, CURVES)["mae"][0] < 0.4 * sw.score(latest, CURVES)["mae"][0]


@pytest.mark.parametrize("levels", [(0.1, 0.5, 0.9), (0.5,)])
def test_a_model_that_correcting_made_worse_is_left_as_it_is(levels):
    given = forecasts(1, levels, origins=range(20, 26))
    result = sw.correct(given, CURVES)
    latest = given[given["origin"] == given["origin"].max()]
    assert list(result.forecasts["value"]) == list(latest["value"])
    assert not result.is_corrected
    assert "since correcting made the earlier ones worse" in result.verdict
    # Only the first round, which had no record to go by, is changed in the backtest.
    before, after = (own["value"].to_numpy() for _, own in result.backtest.groupby("model"))
    assert (before != after).sum() == len(latest)


def test_only_the_stream_that_correcting_made_worse_is_left_as_it_is():
    curves = [replace(curve, stream=name) for curve in CURVES for name in ("cases", "deaths")]
    good, biased = (forecasts(bias, origins=range(20, 24)) for bias in (1, 3))
    given = pd.concat([good.assign(stream="cases"), biased.assign(stream="deaths")])
    result = sw.correct(given, curves)
    latest = given[given["origin"] == given["origin"].max()]
    is_changed = result.forecasts["value"] != latest["value"].to_numpy()
    assert list(is_changed) == list(result.forecasts["stream"] == "deaths")
    assert "corrected, but not those of cases" in result.verdict


def test_correction_gains_from_the_first_day_and_needs_no_population():
    given = forecasts(4, origins=[20])
    result = sw.correct(given, [replace(curve, population=None) for curve in CURVES])
    assert sw.score(result.forecasts, CURVES)["wis"][0] < 0.6 * sw.score(given, CURVES)["wis"][0]


def test_counts_after_the_latest_origin_change_no_correction():
    later = [replace(c, counts=np.where(np.arange(36) > 31, 9_000, c.counts)) for c in CURVES]
    first, second = (sw.correct(forecasts(2), curves) for curves in (CURVES, later))
    pd.testing.assert_frame_equal(first.backtest, second.backtest)
    pd.testing.assert_frame_equal(first.forecasts, second.forecasts)


def test_with_snapshots_the_final_counts_serve_only_to_score():
    snapshots = sw.Snapshots.of([c.until(c.day_at(end)) for c in CURVES] for end in range(2, 32))
    revised = [replace(curve, counts=3 * curve.counts) for curve in CURVES]
    first, second = (
        sw.correct(forecasts(2), final, snapshots=snapshots) for final in (CURVES, revised)
    )
    assert first.is_corrected
    pd.testing.assert_frame_equal(first.forecasts, second.forecasts)


def raw_runs(weeks):
    """Runs from the first week on, about three times too high, each with a trend of its own."""
    rng = np.random.default_rng(1)
    rows = [
        (c.location, run, c.day_at(week), 3 * c.counts[week] * np.exp(trend * week))
        for c in CURVES[:2]
        for run, trend in enumerate(rng.normal(0, 0.02, 40))
        for week in range(weeks)
    ]
    return pd.DataFrame(rows, columns=["location", "run", "date", "value"])


def test_runs_from_the_first_day_come_back_as_runs_from_the_last_count():
    runs, seen = raw_runs(24), [curve.between(0, 20) for curve in CURVES]
    result = sw.correct(runs, seen)
    assert set(result.forecasts["horizon"]) == {1, 2, 3, 4}
    assert result.forecasts["origin"].iloc[0].date() == seen[0].end
    ahead = sw.read_forecasts(runs[runs["date"] > seen[0].end])
    assert sw.score(result.forecasts, CURVES)["wis"][0] < 0.3 * sw.score(ahead, CURVES)["wis"][0]

    assert len(result.samples) == 2 * 40 * 4
    paths = result.samples.pivot(index=["location", "run"], columns="horizon", values="value")
    assert paths.loc[CURVES[0].location].corr(method="spearman").min().min() > 0.9
    medians = result.samples.groupby(["location", "date"])["value"].median()
    wanted = result.forecasts.query("quantile == 0.5")["value"]
    assert list(medians) == pytest.approx(list(wanted), rel=0.03, abs=1)
    with pytest.raises(sw.InputError, match="forecast nothing"):
        sw.correct(raw_runs(20), seen)


def test_a_correction_fades_past_the_heads_reach():
    reach, seen = sw.Corrector.packaged(7).reach, CURVES[0].between(0, 6)
    dates = seen.dates_at(6 + np.arange(reach + 4))
    given = sw.read_forecasts(pd.DataFrame({"date": dates, "value": 20 * seen.counts.max()}))
    corrected = sw.correct(given, seen).forecasts
    shift = (np.log1p(corrected["value"]) - np.log1p(given["value"])).abs().to_numpy()
    assert 0.8 * shift[reach - 1] < shift[reach] < shift[reach - 1]
    assert shift[reach + 3] < shift[reach]


def test_late_reports_are_not_taken_for_the_models_bias():
    delays = np.array([0.15, 0.2, 0.25, 0.2, 0.2])
    reports = np.random.default_rng(0).poisson(300 * delays, (4, 20, 5))
    snapshots = sw.Snapshots.of(versions(reports))
    rows = [
        (curve.location, curve.day_at(origin), curve.day_at(origin + 1), 300)
        for curve in snapshots[-1]
        for origin in range(14, 20)
    ]
    unbiased = pd.DataFrame(rows, columns=["location", "origin", "date", "value"])
    result = sw.correct(unbiased, snapshots[-1], snapshots=snapshots)
    assert result.forecasts["value"].mean() == pytest.approx(300, rel=0.02)
