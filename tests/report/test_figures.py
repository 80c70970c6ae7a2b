import base64
import datetime as dt
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.dates import date2num
from matplotlib.figure import Figure

import abm_sandwich as sw
from abm_sandwich import report
from abm_sandwich.forecasting.table import quantile_table
from abm_sandwich.report.axis import Axis, DateAxis
from abm_sandwich.report.chart import Band, Chart, Dots
from abm_sandwich.report.on_axes import draw
from abm_sandwich.report.past_forecasts import past_forecasts_chart
from abm_sandwich.report.score_charts import horizon_chart
from abm_sandwich.report.svg import image


@pytest.fixture
def ax():
    return Figure().add_subplot()


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def svg_of(chart):
    return ElementTree.fromstring(base64.b64decode(image(chart).partition(",")[2]))


def has_line(ax, heights):
    drawn = [np.asarray(line.get_ydata(), float) for line in ax.lines]
    return any(np.array_equal(line, heights, equal_nan=True) for line in drawn)


def test_the_forecast_shows_both_medians_and_the_90_percent_band(forecast, ax):
    assert report.plot_forecast(forecast, ax) is ax
    assert labels(ax) == ["Reported", "Sandwich", "ABM alone"]
    assert all(has_line(ax, quantiles[:, 11]) for quantiles in forecast.quantiles.values())
    band = ax.collections[0].get_paths()[0].vertices
    assert set(band[:, 1]) == set(forecast.quantiles["sandwich"][:, [2, 20]].ravel())
    assert band[:, 0].min() == date2num(dt.date(2026, 2, 9))


def test_only_what_followed_within_the_horizon_is_drawn(forecast, rising, ax):
    later = replace(rising, counts=np.r_[rising.counts, 100 + np.arange(30)])
    report.plot_forecast(forecast, ax, held_out=later)
    assert has_line(ax, 100 + np.arange(14))


def test_a_long_weekly_series_shows_its_recent_part(ax):
    curve = sw.Epicurve(np.full(300, 50), 7, step_days=7, population=10**6)
    report.plot_forecast(sw.forecast(sw.calibrate(curve), 1), ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Day", "Cases per week")
    assert 1900 < ax.get_xlim()[0] < 2107 < ax.get_xlim()[1] < 2130
    assert np.ptp(ax.collections[0].get_paths()[0].vertices[:, 0]) > 0


def test_a_single_count_gets_its_own_date_and_no_other(ax):
    report.plot_fit(sw.calibrate(sw.Epicurve([5], "2026-01-01", population=1000)), ax)
    assert np.ptp(ax.get_xlim()) == 1
    assert ax.format_xdata(np.mean(ax.get_xlim())) == "01 Jan"


def test_an_untrusted_fan_says_so(misfit, ax):
    report.plot_forecast(sw.forecast(misfit, 7), ax, posterior=misfit)
    assert "ABM (not reliable)" in labels(ax)


def test_an_outlier_is_marked_and_does_not_flatten_the_fit(rising, ax):
    counts = rising.counts.copy()
    counts[20] = 9_000
    report.plot_fit(sw.calibrate(replace(rising, counts=counts), incomplete=1), ax)
    assert {"Not used", "Not used, off the scale"} <= set(labels(ax))
    assert ax.get_ylim()[1] < 1_000
    counts[[20, -1]] = np.nan
    assert has_line(ax, counts)


def test_a_curve_that_is_shorter_than_its_model_is_drawn_as_used(ax):
    rates = {"contact_rate": 4, "transmission_rate": 0.1, "recovery_rate": 0.2}
    counts = sw.simulate(population=80_000, days=30, prevalence=0.002, seed=1, **rates).incidence[0]
    curve = sw.Epicurve(counts, population=80_000)
    posterior = sw.calibrate(curve, sw.Model.preset("epiworld-sir"), incomplete=2, draws=50)
    forecast = sw.forecast(sw.calibrate(curve, posterior.calibrator, draws=50), 7)
    report.plot_forecast(forecast, ax, posterior=posterior)
    assert has_line(ax, counts[-2:])
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), np.r_[counts[:-2], np.nan, np.nan])


def test_reports_on_every_other_day_still_show_their_fit(rising, ax):
    counts = np.where(np.arange(35) % 2, np.nan, rising.counts)
    report.plot_fit(sw.calibrate(replace(rising, counts=counts)), ax)
    assert [np.ptp(path.vertices[:, 0]) > 0 for path in ax.collections[0].get_paths()] == [
        True
    ] * 18


def test_the_scenario_shades_the_days_of_the_intervention(forecast, ax):
    report.plot_scenario(forecast, ax)
    [span] = ax.patches
    assert (span.get_x(), span.get_width()) == (date2num(dt.datetime(2026, 2, 11, 12)), 6)
    assert has_line(ax, forecast.scenario_quantiles("sandwich")[:, 11])
    with pytest.raises(sw.InputError, match="no scenario"):
        report.plot_scenario(replace(forecast, scenarios={}), ax)


def test_past_forecasts_do_not_overlap_and_end_with_the_latest(rising, ax):
    tables = [
        quantile_table("m", rising.until(rising.day_at(end)), np.full((7, 23), end))
        for end in range(10, 30)
    ]
    report.plot_past_forecasts(pd.concat(tables), rising, ax, model="m")
    assert [line.get_ydata()[0] for line in ax.lines[1:]] == [15, 22, 29]


@pytest.mark.parametrize(("spread", "title"), [(1, "Hardly narrower than its prior"), (0.2, "")])
def test_a_parameter_like_its_prior_is_marked(posterior, ax, spread, title):
    name = "infectious_days"
    draws = posterior.draws | {name: posterior.prior_draws[name] ** spread}
    assert report.plot_parameter(replace(posterior, draws=draws), name, ax).get_title() == title


@pytest.mark.parametrize(
    ("levels", "bands"), [([0.05, 0.25, 0.5, 0.75, 0.95], 4), ([0.25, 0.5, 0.95], 2), ([np.nan], 0)]
)
def test_a_chart_of_past_forecasts_has_the_bands_that_were_given(rising, levels, bands):
    rows = [
        ("own", "Hill", rising.dates[origin], rising.dates[origin + ahead], level, 20.0 + number)
        for origin in (10, 20)
        for ahead in (1, 2, 3)
        for number, level in enumerate(levels)
    ]
    table = pd.DataFrame(rows, columns=["model", "location", "origin", "date", "quantile", "value"])
    plot = svg_of(past_forecasts_chart(table, rising, "own")).find("{*}svg")
    assert sum(path.get("d").endswith("z") for path in plot) == bands
    assert not any("nan" in path.get("d") for path in plot)


def test_an_unknown_parameter_is_refused_with_the_known_ones(posterior, ax):
    with pytest.raises(sw.InputError, match="Rt, growth_rate"):
        report.plot_parameter(posterior, "beta", ax)


def test_the_ridge_line_keeps_the_median_product(posterior, ax):
    line = report.plot_ridge(posterior, ax).lines[-1]
    product = np.median(posterior.draws["contact_rate"] * posterior.draws["transmission_rate"])
    np.testing.assert_allclose(line.get_xdata() * line.get_ydata(), product)


def test_ranks_are_drawn_with_the_band_of_chance(whole_curve, ax):
    histograms = sw.rank_histograms(*whole_curve, bins=10)
    bars = report.plot_ranks(histograms, "R0", ax, runs=400).patches
    band = np.ptp(ax.collections[0].get_paths()[0].vertices[:, 1])
    assert [bar.get_height() for bar in bars] == histograms["R0"].tolist()
    assert band == pytest.approx(2 * 2.576 * np.sqrt(0.1 * 0.9 / 400), rel=0.05)


def test_recovery_puts_the_truth_along_and_the_median_up(ax):
    table = pd.DataFrame({"parameter": ["a", "b", "a"], "truth": [1, 9, 2], "median": [2, 9, 5]})
    report.plot_recovery(table, "a", ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 2], [2, 5]]
    assert ax.get_title() == "Mean absolute error 2"


def scores_of(*models):
    ratios = np.linspace(1, 0.5, len(models))
    bounds = {"relative_wis_lower": ratios - 0.1, "relative_wis_upper": ratios + 0.1}
    return pd.DataFrame({"model": models, "relative_wis": ratios, **bounds})


def test_the_best_score_is_on_top(ax):
    report.plot_scores(scores_of("baseline", "sandwich"), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Sandwich", "Flat forecast"]
    assert ax.yaxis_inverted()


@pytest.mark.filterwarnings("error")
@settings(max_examples=8)
@given(st.text(st.characters(categories=["L", "P", "S"]), min_size=1, max_size=12))
@example(r"$\frac{a$ \$")
@example('_模型 <b x="1.2345">')
def test_a_name_stays_text_in_a_figure(name):
    scores = pd.DataFrame({"model": name, "horizon": [1, 2], "wis": [3, 4]})
    assert name in [element.text for element in svg_of(horizon_chart(scores)).iter()]


def test_the_page_and_matplotlib_put_a_mark_in_the_same_place(ax):
    chart = Chart(Axis(1, 1000, is_log=True), Axis(-5, 15))
    chart.add(Dots([10], [10], "#000000"), Band([1, 10], [0, np.nan], [1, 2], "#000000"))
    plot = svg_of(chart).find("{*}svg")
    x, y = map(float, plot[-1].get("d").strip("M").removesuffix("h0").split(","))
    on_page = x / float(plot.get("width")), 1 - y / float(plot.get("height"))
    on_axes = (draw(chart, ax).transData + ax.transAxes.inverted()).transform((10, 10))
    assert on_page == pytest.approx(on_axes, abs=1e-3)
    assert on_page == pytest.approx((1 / 3, 3 / 4), abs=1e-3)


@given(st.floats(1e-6, 1e8), st.floats(1.01, 1e6), st.booleans())
def test_an_axis_has_a_few_ticks_that_read_differently(low, factor, is_log):
    axis = Axis(low, low * factor, is_log=is_log)
    ticks = axis.ticks(axis.low, axis.high)
    assert 2 <= len({axis.spell(tick) for tick in ticks}) == len(ticks) <= 7
    assert axis.low * (1 - 1e-6) <= ticks[0] < ticks[-1] <= axis.high * (1 + 1e-6)


@given(st.integers(0, 25_000), st.integers(2, 1_000), st.sampled_from([1, 7]))
def test_dates_are_ticked_on_days_with_a_count_or_on_months(last, points, step):
    axis = DateAxis.over(last - step * points, last, last, step)
    ticks = np.array(axis.ticks(axis.low, axis.high))
    dates = pd.DatetimeIndex(ticks.astype("datetime64[D]"))
    assert 2 <= len(ticks) <= 7
    assert ((ticks - last) % step == 0).all() or dates.is_month_start.all()
