"""A past forecast is the forecast that would have been made, and no entry point changes counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outbreak_tools import towns

import abm_sandwich as sw
from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.panel import Origins
from abm_sandwich.evaluation import backtest as replaying
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.heads.network import HEADS
from abm_sandwich.heads.tasks import Mechanistic
from abm_sandwich.training.widths import widened


def awkward(step, points=70):
    """Towns with gaps, a slip, a late start and a covariate."""
    curves, rng = [], np.random.default_rng(3)
    for town in towns(weeks=points, count=3):
        counts = np.where(rng.random(points) < 0.1, np.nan, town.counts)
        counts[:14], counts[30] = town.counts[:14], 100 * town.counts[30]
        weather = {"weather": np.cos(np.arange(points))}
        curves.append(replace(town, counts=counts, step_days=step, covariates=weather))
    return sw.Panel.of([*curves[:2], curves[2].between(9, points)])


def changed_after(curves, position):
    """The same curves, with other counts after this position."""
    return [
        replace(c, counts=np.where(np.arange(len(c)) > position, 7 * c.counts[::-1] + 3, c.counts))
        for c in curves
    ]


@settings(max_examples=15)
@given(st.integers(12, 68), st.sampled_from([1, 7]), st.sampled_from([None, 2]))
def test_a_past_forecast_is_the_live_one_on_the_counts_cut_at_its_date(position, step, incomplete):
    panel, scales = awkward(step), {"weather": (0, 1)}
    calibration = calibration_for(panel, draws=48, incomplete=incomplete)
    origins = Origins(np.array([0, 1, 2, 1]), np.array([position] * 3 + [69]))
    [past] = hindcast(panel, origins, 3, calibration)

    then = panel.as_of(panel[0].day_at(position))
    for row, curve in enumerate(then):
        live = sw.forecast(sw.calibrate(curve, draws=48, incomplete=incomplete), 3)
        assert np.array_equal(live.samples, past.trajectories.paths[:, row])
    heads = replace(sw.Corrector.packaged(step), covariates=scales)
    live = heads.tasks(then, Mechanistic.of(hindcast(then, then.ends, 3, calibration)))
    learnt_from = heads.tasks(panel, Mechanistic.of([past]))[:3]
    for name in ("features", "step_features", "mechanistic", "level", "highest"):
        np.testing.assert_allclose(getattr(learnt_from, name), getattr(live, name), atol=1e-6)


def test_a_backtest_is_the_live_forecast_whatever_came_after_its_date():
    curves, history = towns(weeks=30), towns(weeks=40, count=2, seed=5)
    date = curves[0].day_at(24)
    later = sw.backtest(
        changed_after(curves, 24), 2, start=date, end=date, history=changed_after(history, 24)
    )
    live = sw.run_sandwich(sw.Panel.of(curves).as_of(date), 2, history=history, ml_alone=True)
    replayed = later.to_frame().query("model != 'baseline'").reset_index(drop=True)
    assert set(replayed["model"]) == {"abm", "ml", *HEADS, "sandwich"}
    pd.testing.assert_frame_equal(replayed, live.to_table())


def test_no_entry_point_changes_a_panels_counts():
    def snapshot(weeks):
        cut = [town.between(0, weeks) for town in towns(weeks=20, count=2)]
        return [replace(c, counts=np.r_[c.counts[:-1], c.counts[-1] // 2]) for c in cut]

    panel, earlier = sw.Panel.of(snapshot(20)), sw.Snapshots.of(map(snapshot, range(6, 20)))
    before = panel.counts.copy()
    result = sw.run_sandwich(panel, 2, earlier=earlier)
    replay = sw.backtest(panel, 1, snapshots=earlier, start=panel[0].day_at(17))
    corrected = sw.correct(replay.to_frame().query("model == 'abm'"), panel, snapshots=earlier)
    kept = [
        panel,
        replay.observed,
        corrected.observed,
        [posterior.curve for posterior in (*sw.calibrate(panel),)],
        [posterior.curve for posterior in result.posteriors],
        [forecast.curve for forecast in result.forecasts],
    ]
    for curves in kept:
        assert np.array_equal([curve.counts for curve in curves], before)
    assert np.array_equal(panel.counts, before)
    assert np.median(result.forecasts[0].nowcast[:, -1]) == pytest.approx(
        2 * before[0, -1], rel=0.1
    )
    with pytest.raises(ValueError, match="read-only"):
        panel.counts[0, 0] = 1


@pytest.mark.parametrize(("first", "last", "nearest"), [(6, 6, 5), (None, 2, 5), (9, None, 8)])
def test_a_range_without_a_snapshot_names_the_nearest(first, last, nearest):
    [town] = towns(weeks=12, count=1)
    snapshots = sw.Snapshots.of([town.until(town.day_at(end))] for end in (5, 8))
    start, end = (week and town.day_at(week) for week in (first, last))
    with pytest.raises(sw.InputError, match=f"nearest ends on {town.day_at(nearest)}"):
        sw.backtest([town], 1, snapshots=snapshots, start=start, end=end)


def test_a_backtest_resumes_only_with_the_same_data_weights_and_code(tmp_path, monkeypatch):
    final = towns(weeks=9, count=1)
    tenth = replace(final[0], counts=final[0].counts // 10)
    snapshots = sw.Snapshots.of([tenth.until(tenth.day_at(end))] for end in (5, 6))

    def replay(**options):
        return sw.backtest(final, 1, snapshots=snapshots, resume_in=tmp_path, **options).to_frame()

    first = replay()
    assert first["origin"].nunique() == 2
    assert first.query("quantile == 0.5")["value"].max() < final[0].counts.max() / 5
    next(tmp_path.iterdir()).unlink()
    runs = []
    monkeypatch.setattr(
        replaying, "run_sandwich", lambda *a, **k: runs.append(1) or sw.run_sandwich(*a, **k)
    )
    pd.testing.assert_frame_equal(first, replay())
    assert len(runs) == 1

    heads = sw.Corrector.packaged(7)
    replay(seed=1)
    replay(calibrator=widened(sw.calibrator_for(sw.Model.preset("weekly")), 1.1))
    replay(corrector=replace(heads, blend=replace(heads.blend, spread=2)))
    monkeypatch.setattr(replaying, "code_digest", lambda: "another version")
    replay()
    assert len(runs) == 9


def test_scores_from_before_the_end_of_the_training_data_say_so():
    [town] = towns(weeks=6, count=1)
    assert "2023-06-30" in sw.backtest([replace(town, start="2019-01-05")], 1).notes[0]
    assert not sw.backtest([town], 1).notes
