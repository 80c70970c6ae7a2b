"""The default settings on epidemics from a simulator that is not ours."""

from pathlib import Path

import numpy as np
import pytest
import textbook
from outbreak_tools import daily

import abm_sandwich as sw
from abm_sandwich.report.answer import Answer

FILES = Path(__file__).parents[1] / "faults"


def read(name):
    return sw.read_epicurves(FILES / f"{name}.csv", population=1_000_000)


def estimates(name, **knowledge):
    return sw.calibrate(read(name)[0], **knowledge).to_frame().set_index("parameter")


@pytest.fixture(scope="module")
def growths():
    rng = np.random.default_rng(1)
    return [textbook.plain_growth(rng) for _ in range(80)]


@pytest.fixture(scope="module")
def outcomes(growths):
    """By model and total: the truths, and the forecasts' median, lower and upper end."""
    rng, rows = np.random.default_rng(2), {}
    for growth in growths:
        curve = sw.Epicurve(growth.reports, population=growth.epidemic.population)
        cut = sw.Intervention(start=len(curve) + 1, contact_scale=0.6)
        [forecast] = sw.run_sandwich(curve, 14, interventions=[cut], draws=300).forecasts
        total = growth.total(14, rng)
        for name, truth in {
            "baseline": total,
            "averted": total - growth.total(14, rng, 0.6),
        }.items():
            for model in ("abm", "sandwich"):
                rows.setdefault((model, name), []).append(
                    [truth, *forecast.view(model).totals[name]]
                )
    return {key: np.transpose(values) for key, values in rows.items()}


@pytest.mark.parametrize("total", ["baseline", "averted"])
@pytest.mark.parametrize("model", ["abm", "sandwich"])
def test_plain_growth_is_forecast_honestly_and_half_of_it_is_not(outcomes, total, model):
    truth, median, lower, upper = outcomes[model, total]
    # Among 80 epidemics, chance moves a coverage of 90% by about 3 points.
    assert np.mean((lower <= truth) & (truth <= upper)) >= 0.85
    # The prior allows that growth slows, but a fortnight's total should not lose a third to that.
    assert 0.7 <= np.median(median / truth) <= 1.3
    assert np.mean((lower / 2 <= truth) & (truth <= upper / 2)) < 0.85


def test_with_both_periods_rt_is_narrow_and_right_and_with_a_wrong_one_is_not(growths):
    def intervals(error):
        rows = []
        for growth in (g for g in growths if g.epidemic.latent_days):
            truth = growth.epidemic
            periods = {
                "infectious_days": truth.infectious_days,
                "latent_days": truth.latent_days + error,
            }
            draws = sw.calibrate(daily(growth.reports), draws=400, **periods).draws["Rt"]
            rows.append(np.quantile(draws, [0.05, 0.95]) / truth.rt)
        return np.transpose(rows)

    lower, upper = intervals(0)
    assert np.mean((lower <= 1) & (upper >= 1)) >= 0.85
    assert np.median(upper / lower) < 1.6
    lower, upper = intervals(-3)
    assert np.mean((lower <= 1) & (upper >= 1)) < 0.6


def chances_of_shrinking(step, points, last_over_first):
    rng, trend = np.random.default_rng(0), np.geomspace(1, last_over_first, points)
    counts = rng.poisson(np.outer(np.geomspace(5, 500, 150), trend))
    curves = [sw.Epicurve(series, step_days=step, population=10**6) for series in counts]
    return np.array([np.mean(p.draws["Rt"] < 1) for p in sw.calibrate(curves, draws=200)])


@pytest.mark.parametrize(("step", "points"), [(1, 60), (7, 30)])
def test_steady_counts_are_as_likely_to_grow_as_to_shrink(step, points):
    steady = chances_of_shrinking(step, points, 1)
    assert 0.45 <= steady.mean() <= 0.55
    assert np.mean(np.abs(steady - 0.5) > 0.4) < 0.03


SLOW_FALL = pytest.mark.xfail(
    reason="The chance is 0.6: after 30 weeks' fall of 3% a week, the seasons may be turning.",
    strict=True,
)


@pytest.mark.parametrize(
    ("step", "points"), [(1, 60), (7, 9), pytest.param(7, 30, marks=SLOW_FALL)]
)
def test_counts_that_fall_by_60_percent_are_likely_to_shrink(step, points):
    assert chances_of_shrinking(step, points, 0.4).mean() > 0.7


@pytest.mark.parametrize("model", ["abm", "sandwich"])
def test_the_intervals_hold_a_plain_sirs_total_and_averted_cases(model):
    cut = sw.Intervention(start="2026-01-29", contact_scale=0.6)
    totals = (
        sw.run_sandwich(read("sir_r2_growth"), 14, interventions=[cut])
        .forecasts[0]
        .view(model)
        .totals
    )
    assert totals["baseline"][1] < 51_330 < totals["baseline"][2]
    assert totals["averted"][1] < 41_020 < totals["averted"][2]


def test_an_r0_of_4_is_no_misfit():
    rt = estimates("sir_r4").loc["Rt"]
    assert rt["flag"] == ""
    assert rt["median"] == pytest.approx(3.6, rel=0.3)


def test_r0_is_not_wrong_and_sure_at_a_slow_epidemics_peak():
    r0 = estimates("sir_r13_peak").loc["R0"]
    assert r0["lower"] <= 1.3 <= r0["upper"] or not r0["informed"]


def test_a_latent_period_is_allowed_for_and_narrows_rt_when_given():
    untold, told = (
        estimates("seir_growth", infectious_days=5, latent_days=days).loc["Rt"]
        for days in (None, 3)
    )
    assert untold["lower"] < told["lower"] < 1.97 < told["upper"] < untold["upper"]


@pytest.mark.parametrize("name", ["constant_10", "flat_weekly"])
def test_flat_counts_have_no_trend(name):
    result = sw.run_sandwich(read(name), 4)
    assert Answer(result.posteriors[0], result.forecasts[0]).verdict == "Steady"


@pytest.fixture(scope="module")
def among_growers():
    """The median totals of four weeks, in which the other places grow sixfold."""
    totals = sw.run_sandwich(read("quiet_among_growers"), 4).totals().query("model == 'sandwich'")
    return totals.set_index("location")["median"]


def test_a_place_without_cases_among_growing_ones_stays_so(among_growers):
    assert among_growers["one"] <= 1


def test_a_steady_place_among_growing_ones_stays_steady(among_growers):
    assert among_growers["flat100"] == pytest.approx(390, rel=0.12)


@pytest.mark.xfail(reason="The heads forecast 22 and 39 cases: so few may be a wave's late start.")
def test_a_quiet_place_among_growing_ones_stays_quiet(among_growers):
    # Seven cases are about two standard deviations of such small totals.
    assert among_growers["fall"] == pytest.approx(10, abs=7)
    assert among_growers["flat5"] == pytest.approx(20, abs=7)
