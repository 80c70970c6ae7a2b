from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import textbook
from outbreak_tools import towns

import abm_sandwich as sw


def calibrated(epidemic, reports, **grid):
    curve = sw.Epicurve(reports, population=epidemic.population, **grid)
    latent = float(epidemic.latent_days)
    return sw.calibrate(curve, infectious_days=epidemic.infectious_days, latent_days=latent)


def test_rt_follows_a_lockdown_and_a_reopening_better_than_coris_method():
    rng, rows = np.random.default_rng(3), []
    for _ in range(15):
        epidemic, reports, truth = textbook.lockdown(rng)
        rt = sw.rt_by_date(calibrated(epidemic, reports, start=0)).query("date >= 10")
        cori = textbook.cori(reports, epidemic.infectious_days, epidemic.latent_days)
        days = rt["date"].to_numpy()
        rows.append(rt.assign(truth=truth[days], cori=cori[days], before=truth[days - 5]))
    rt = pd.concat(rows)
    errors = rt[["median", "cori"]].sub(rt["truth"], axis=0).abs().mean()
    assert errors["median"] < min(0.08, errors["cori"])
    assert rt["truth"].between(rt["lower"], rt["upper"]).mean() > 0.85
    assert (rt["median"] - rt["before"]).abs().mean() > 0.08


def test_weekly_counts_give_rt_at_each_weeks_end():
    epidemic, reports, truth = textbook.lockdown(np.random.default_rng(4), days=140)
    weekly = reports.reshape(-1, 7).sum(axis=1)
    rt = sw.rt_by_date(calibrated(epidemic, weekly, start=6, step_days=7))
    assert list(rt["date"]) == list(range(6, 140, 7))
    assert np.median(np.abs(rt["median"] - truth[rt["date"]])) < 0.1


def test_the_columns_agree_and_end_on_the_posterior():
    posterior = sw.calibrate(towns()[0], incomplete=1)
    rt = sw.rt_by_date(posterior)
    own = posterior.to_frame().set_index("parameter").loc["Rt"]
    assert rt["date"].iloc[-1] == posterior.curve.dates[-2]
    for end in ("median", "lower", "upper"):
        assert rt[end].iloc[-1] == pytest.approx(own[end], abs=1e-4)
    assert rt["median"].between(rt["lower"], rt["upper"]).all()
    clear = rt[rt["growth_rate"].abs() > 0.005]
    assert ((clear["median"] > 1) == (clear["chance_of_growth"] > 0.5)).all()
    days = clear["doubling_days"].fillna(-clear["halving_days"])
    assert list(np.exp(days * clear["growth_rate"])) == pytest.approx([2] * len(clear), rel=0.02)


def test_a_locations_rt_depends_neither_on_the_others_nor_on_how_much_is_asked_for():
    curves = [towns()[0], replace(towns()[1].between(20, len(towns()[1]) - 3), location="late")]
    together = sw.rt_by_date(sw.calibrate(curves), last=10).query("location == 'late'")
    alone = sw.rt_by_date(sw.calibrate(curves[1])).tail(10)
    pd.testing.assert_frame_equal(together.reset_index(drop=True), alone.reset_index(drop=True))


@pytest.mark.parametrize(
    ("counts", "dates"),
    [([0, 0, 0], [3]), ([0, 0, 2, 3], [3, 4]), ([5], [1]), ([np.nan, 4, np.nan, 6], [2, 3, 4])],
)
def test_there_is_no_rt_before_the_first_case(counts, dates):
    rt = sw.rt_by_date(sw.calibrate(sw.Epicurve(counts, population=10_000)))
    assert list(rt["date"]) == dates
    assert rt[["median", "lower", "upper", "chance_of_growth"]].notna().all(axis=None)


@pytest.mark.parametrize("delay", [0, 6])
def test_the_growth_rate_is_that_of_all_cases_though_most_are_imported(delay):
    counts = np.random.default_rng(0).poisson(200, 60)
    curve = sw.Epicurve(counts, population=10**7, companions={"imported": (0.7 * counts).round()})
    posterior = sw.calibrate(curve, disease="covid", delay_days=delay, draws=200)
    assert np.median(posterior.draws["Rt"]) < 0.5
    assert np.median(posterior.draws["growth_rate"]) == pytest.approx(0, abs=0.02)
    assert sw.rt_by_date(posterior)["growth_rate"].tail(10).abs().max() < 0.03
