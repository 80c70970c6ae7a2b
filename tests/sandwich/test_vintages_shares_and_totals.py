from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from reporting_tools import SATURDAY, arrivals, versions

import abm_sandwich as sw
from abm_sandwich.cli.main import main
from abm_sandwich.data.scales import Scale
from abm_sandwich.data.totals import error_correlation, find_total

REPORTS = arrivals(24, places=2)


def weekly(rows, **fields):
    return [sw.Epicurve(row, SATURDAY, 7, f"place{i}", **fields) for i, row in enumerate(rows)]


def with_sum(shared, seed=0):
    """Eight places and their total. `shared` is the part of their swings that is common."""
    rng = np.random.default_rng(seed)
    swings = shared**0.5 * rng.normal(size=60) + (1 - shared) ** 0.5 * rng.normal(size=(8, 60))
    counts = rng.poisson(20_000 * np.exp(0.1 * swings.cumsum(axis=1)))
    return weekly([counts.sum(axis=0), *counts], population=100_000_000)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [c.to_frame().assign(as_of=c.end) for curves in versions(REPORTS) for c in curves]
    pd.concat(frames).to_csv("vintages.csv", index=False)
    pd.concat(frames[:40]).to_csv("then.csv", index=False)

    def run(line):
        result = CliRunner().invoke(main, [*line.split(), "--population", "1e6"])
        assert result.exit_code == 0, result.output

    return run


def test_forecasts_and_backtests_use_a_files_vintages_and_never_later_ones(run):
    run("forecast vintages.csv --as-of 2025-05-17 --out cut")
    run("forecast then.csv --out then")
    run("backtest vintages.csv --from 2025-05-17 --to 2025-05-17 --out replay")
    cut, then, replay = (
        pd.read_csv(path).query("model == 'sandwich'")
        for path in ("cut/forecast.csv", "then/forecast.csv", "replay/forecasts.csv")
    )
    assert cut["value"].tolist() == then["value"].tolist() == replay["value"].tolist()
    # Half of the last count was still missing.
    next_week = cut.query("date == date.min() and quantile == 0.5")["value"].sum()
    assert next_week == pytest.approx(REPORTS[:, 20].sum(), rel=0.3)


def test_a_share_is_forecast_in_its_own_units(run, tmp_path):
    dates = pd.date_range(SATURDAY, periods=20, freq="7D")
    steady = np.random.default_rng(0).normal(4, 0.1, 20).round(2)
    pd.DataFrame({"date": dates, "percent_positive": steady}).to_csv("share.csv", index=False)
    run("forecast share.csv --out out")
    medians = pd.read_csv("out/forecast.csv").query("model == 'sandwich' and quantile == 0.5")
    assert medians["value"].iloc[0] == pytest.approx(4, rel=0.15)
    assert "as a percentage" in (tmp_path / "out/report.html").read_text()
    assert not (tmp_path / "out/totals.csv").exists()


def test_a_share_that_soars_stays_within_its_bounds():
    [forecast] = sw.run_sandwich(
        weekly([0.95 * 0.6 ** np.arange(10)[::-1]], measure="share"), 4
    ).forecasts
    assert 0 <= forecast.samples.min() < 0.95 < forecast.samples.max() <= 1


@given(st.floats(0, 99), st.floats(1e-3, 1e6))
def test_a_scale_gives_a_percentage_back(value, factor):
    scale = Scale(factor, 100)
    assert scale.to_values(scale.to_counts(np.array(value))) == pytest.approx(value, abs=1e-9)


def test_a_total_is_found_only_where_there_is_one():
    curves = with_sum(0.5)
    assert (find_total(curves).row, find_total(curves[::-1]).row) == (0, 8)
    assert find_total(curves[1:]) is None
    assert find_total([replace(curves[0], counts=curves[0].counts * 1.1), *curves[1:]]) is None


@pytest.mark.parametrize("shared", [0.1, 0.8])
def test_the_correlation_of_the_parts_is_learned(shared):
    found = [error_correlation(with_sum(shared, seed)[1:]) for seed in range(10)]
    assert np.mean(found) == pytest.approx(shared, abs=0.1)


def test_a_total_is_the_sum_of_parts_that_move_together_as_they_did():
    together = {}
    for shared in (0, 0.9):
        paths = sw.run_sandwich(with_sum(shared), 3).trajectories().paths
        assert np.array_equal(paths[:, 0], paths[:, 1:].sum(axis=1))
        together[shared] = pd.DataFrame(paths[:, 1:, 1]).corr("spearman").iloc[0, 1:].mean()
    assert together[0] < 0.25 and together[0.9] > 0.6


def test_a_backtest_does_not_score_counts_that_are_still_being_reported():
    snapshots = sw.Snapshots.of(versions(REPORTS))
    curves = snapshots[-1]
    replay = sw.backtest(curves, 4, snapshots=snapshots, start=curves[0].day_at(19), every=9)
    # The last two weeks hold 50% and 80% of their cases.
    assert set(replay.scores("horizon")["horizon"]) == {1, 2}
    assert "still being reported" in replay.notes[-1]
