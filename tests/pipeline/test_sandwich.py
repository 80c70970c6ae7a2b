from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outbreak_tools import SATURDAY, daily, exponential, towns

import abm_sandwich as sw
from abm_sandwich.data.revisions import with_expected_revisions
from abm_sandwich.evaluation import backtest as replaying
from abm_sandwich.pipeline.blending import Blend
from abm_sandwich.pipeline.features import features_at
from abm_sandwich.pipeline.history import comparable_history
from abm_sandwich.pipeline.learning import HEADS
from abm_sandwich.pipeline.panel import Panel, from_scale, to_scale
from abm_sandwich.pipeline.tasks import Tasks


def changed_after(curves, position):
    """The same curves, with other counts and covariates after this position."""

    def changed(values):
        return np.where(np.arange(len(values)) > position, 7 * values[::-1] + 3, values)

    return [
        replace(
            c, counts=changed(c.counts), covariates={k: changed(v) for k, v in c.covariates.items()}
        )
        for c in curves
    ]


def with_weather(curves):
    return [
        replace(curve, covariates={"weather": np.cos(np.arange(len(curve)))}) for curve in curves
    ]


@given(st.floats(0, 1e9), st.floats(100, 1e9))
def test_the_common_scale_leads_back_to_counts(count, population):
    assert from_scale(to_scale(np.array(count), population), population) == pytest.approx(
        count, abs=1e-6
    )


@given(st.integers(0, 28), st.sampled_from([1, 7]))
def test_no_feature_looks_past_its_origin(origin, step):
    curves = [replace(curve, step_days=step) for curve in with_weather(towns())]
    at = (np.arange(4), np.full(4, origin), np.array([1, 2, 7, 8]))
    first, second = (features_at(Panel.of(c), *at) for c in (curves, changed_after(curves, origin)))
    pd.testing.assert_frame_equal(first, second)
    assert first.notna().all(axis=None)


def test_with_too_little_history_the_abm_stands_and_says_so():
    result = sw.run_sandwich(daily(exponential(0.03)), 7)
    quantiles = result.forecasts[0].quantiles
    assert list(quantiles) == ["abm", "sandwich"]
    assert np.array_equal(quantiles["abm"], quantiles["sandwich"])
    assert "too little history" in result.notes[0]


def test_heads_learn_waves_that_the_abm_lacks():
    curves = towns(weeks=64, count=5)
    curves[4] = curves[4].until(curves[4].day_at(40))
    result = sw.run_sandwich([curve.until(curve.day_at(59)) for curve in curves], 4)
    assert list(result.forecasts[0].quantiles) == ["abm", *HEADS, "sandwich"]
    assert list(result.forecasts[4].quantiles) == ["abm", "sandwich"]
    wis = sw.score(result.to_table(), curves).set_index("model")["wis"]
    assert (wis[[*HEADS, "sandwich"]] < 0.8 * wis["abm"]).all()
    assert result.weights["abm"] < Blend.fixed(57).weights["abm"]
    assert set(result.past_scores["model"]) == set(wis.index)


def test_a_forecast_is_the_same_whatever_came_after_its_date():
    curves, history = with_weather(towns(weeks=30)), towns(weeks=40, count=2, seed=5)

    def replay(curves, history):
        date = curves[0].day_at(24)
        return sw.backtest(curves, 2, start=date, end=date, history=history).to_frame()

    first = replay(curves, history)
    assert set(first["model"]) == {"baseline", "abm", "ml", *HEADS, "sandwich"}
    pd.testing.assert_frame_equal(
        first, replay(changed_after(curves, 24), changed_after(history, 24))
    )


@pytest.mark.parametrize(("first", "last", "nearest"), [(6, 6, 5), (None, 2, 5), (9, None, 8)])
def test_a_range_without_a_snapshot_names_the_nearest(first, last, nearest):
    [town] = towns(weeks=12, count=1)
    snapshots = sw.Snapshots.of([town.until(town.day_at(end))] for end in (5, 8))
    start, end = (week and town.day_at(week) for week in (first, last))
    with pytest.raises(sw.InputError, match=f"nearest ends on {town.day_at(nearest)}"):
        sw.backtest([town], 1, snapshots=snapshots, start=start, end=end)


def test_a_backtest_forecasts_from_the_snapshot_and_resumes(tmp_path, monkeypatch):
    final = towns(weeks=9, count=1)
    tenth = [replace(final[0], counts=final[0].counts / 10)]
    snapshots = sw.Snapshots.of([tenth[0].until(tenth[0].day_at(end))] for end in (5, 6))
    first = sw.backtest(final, 1, snapshots=snapshots, resume_in=tmp_path).to_frame()
    assert first["origin"].nunique() == 2
    assert first.query("quantile == 0.5")["value"].max() < final[0].counts.max() / 5

    next(tmp_path.iterdir()).unlink()
    runs = []
    monkeypatch.setattr(
        replaying, "run_sandwich", lambda *a, **k: runs.append(1) or sw.run_sandwich(*a, **k)
    )
    again = sw.backtest(final, 1, snapshots=snapshots, resume_in=tmp_path).to_frame()
    pd.testing.assert_frame_equal(first, again, check_dtype=False)
    assert len(runs) == 1
    sw.backtest(final, 1, snapshots=snapshots, resume_in=tmp_path, seed=1)
    assert len(runs) == 3


def test_the_last_count_is_scaled_as_earlier_last_counts_were_revised():
    def snapshot(weeks):
        counts = np.r_[np.full(weeks - 1, 1000.0), 800]
        return [sw.Epicurve(counts, start=SATURDAY, step_days=7)]

    [curve] = with_expected_revisions(snapshot(12), [snapshot(weeks) for weeks in range(6, 15)])
    assert curve.counts == pytest.approx(np.full(12, 1000), rel=0.01)


def test_past_seasons_stay_as_they_are_and_another_signal_is_rescaled():
    curves = towns(weeks=30, count=2)
    season = replace(curves[0], start=curves[0].day_at(-60), counts=3 * curves[0].counts)
    percentage = replace(season, counts=season.counts / 77, population=None)
    same, related = comparable_history([season, percentage], curves, curves[0].end)
    assert np.array_equal(same.counts, season.counts)
    assert np.median(related.counts) == pytest.approx(np.median(curves[0].counts), rel=0.3)
    assert related.population == curves[0].population
    [neighbour] = comparable_history([replace(season, location="next door")], curves, curves[0].end)
    assert np.array_equal(neighbour.counts, season.counts)


def test_the_blend_favours_what_scored_well_and_widens_what_covered_badly():
    panel = Panel.of(towns(weeks=30, count=1))
    origins, ones = np.arange(5, 29), np.ones(24, int)
    spread = np.linspace(0.99, 1.01, 23)
    past = Tasks.of(panel, 0 * ones, origins, ones, np.outer(ones, spread))
    parts = {name: np.outer(2 * past.outcome, spread) for name in ("abm", *HEADS)}
    parts["error_correction"] = np.outer(1.3 * past.outcome, spread)
    fixed = Blend.fixed(30)
    moved = fixed.updated(past, parts)
    assert sum(moved.weights.values()) == pytest.approx(1)
    assert fixed.weights["error_correction"] < moved.weights["error_correction"] < 0.95
    assert moved.stretch > 1.3
