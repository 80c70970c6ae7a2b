"""Every stream of a location is forecast, from an ABM that is calibrated on one of them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outbreak_tools import MONDAY, daily, exponential, towns
from scipy import stats

import abm_sandwich as sw
from abm_sandwich.calibrating import calibration_for
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.cores import limit_cores
from abm_sandwich.data.panel import Origins
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.forecasting.leads import leads_of
from abm_sandwich.forecasting.paths import apportion
from abm_sandwich.forecasting.request import Request

DAYS = 120


def cases_and_deaths(seed=0, delay=18, fatality=0.02, peak=DAYS - 8):
    """A wave of cases, and its deaths by a log-normal delay, with 30 days still to come."""
    rng, day = np.random.default_rng(seed), np.arange(DAYS + 30)
    cases = 20 + 4_000 * np.exp(-(((day - peak) / 25) ** 2))
    delays = np.diff(stats.lognorm(0.45, scale=delay / np.exp(0.1)).cdf(np.arange(70) - 0.5))
    return rng.poisson(cases), rng.poisson(fatality * np.convolve(cases, delays)[: len(day)])


def both(cases, deaths, **fields):
    return [
        daily(counts[:DAYS], 5_000_000, stream=name, **fields)
        for name, counts in (("deaths", deaths), ("cases", cases))
    ]


def abm_paths(curves, horizon, scenarios=None, **knowledge):
    panel = sw.Panel.of(curves)
    [made] = hindcast(panel, panel.ends, horizon, calibration_for(panel, **knowledge), scenarios)
    return made


def three_streams(weeks=40):
    curves, rng = [], np.random.default_rng(0)
    for town in towns(weeks, count=2):
        deaths = rng.poisson(0.05 * np.r_[town.counts[:2], town.counts[:-2]])
        visits = np.r_[town.counts[1:], town.counts[-1]] / 100
        curves += [
            replace(town, counts=visits, stream="visits", measure="percentage").between(5, weeks),
            replace(town, stream="admissions"),
            replace(town, counts=deaths, stream="deaths").between(0, weeks - 2),
        ]
    return curves


def test_deaths_go_on_rising_after_cases_have_peaked():
    covered, ratios, delays = [], [], []
    for seed, delay in enumerate([12, 15, 18, 21] * 2):
        cases, deaths = cases_and_deaths(seed, delay)
        made = abm_paths(both(cases, deaths), 14, draws=200)
        low, median, high = np.quantile(made.trajectories.totals()[:, 0], [0.05, 0.5, 0.95])
        truth = deaths[DAYS : DAYS + 14].sum()
        covered.append(low <= truth <= high)
        ratios.append(median / truth)
        delays.append(made.following[0].extra_delay_days[0] - delay)
        assert (made.following[0].stream, made.following[1]) == ("cases", None)
    # Deaths that fell with the cases, or stayed as they were, would be a fifth too low.
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)
    assert np.mean(covered) >= 0.75
    assert np.abs(delays).mean() < 3


def test_deaths_answer_a_plan_only_after_their_delay():
    curves = both(*cases_and_deaths(peak=DAYS + 20))
    stop = sw.Intervention(start=curves[0].day_at(DAYS), contact_scale=0)
    deaths, cases = sw.run_sandwich(curves, 60, interventions=[stop], disease="covid").forecasts
    kept = [
        (paths["intervention"].paths.sum(axis=0) / paths["baseline"].paths.sum(axis=0))[0]
        for paths in (deaths.trajectories(), cases.trajectories())
    ]
    # By the gamma law, under 3% of delays with a mean of 18 days are over within five.
    assert kept[0][:5].min() > 0.97 and kept[1][5] < 0.5
    assert kept[0][-1] < 0.1


def test_a_stream_that_comes_before_its_lead_joins_its_counts_and_answers_no_plan_early():
    cases, deaths = cases_and_deaths(peak=DAYS + 10, fatality=0.1)
    water = daily(cases[:DAYS], 5_000_000, stream="wastewater", is_scaled=True)
    curves = [water, daily(deaths[:DAYS], 5_000_000, stream="deaths")]
    stop = {"stop": [sw.Intervention(start=water.day_at(DAYS + 5), contact_scale=0)]}
    made = abm_paths(curves, 21, stop)
    assert made.following[0].extra_delay_days[0] < -8
    baseline, stopped = made.trajectories.paths, made.scenarios["stop"].trajectories.paths
    assert np.median(baseline[:, 0, 0]) == pytest.approx(cases[DAYS], rel=0.15)
    assert np.array_equal(baseline[:, :, :5], stopped[:, :, :5])
    kept = np.median(stopped[:, :, 14] / (baseline[:, :, 14] + 1e-9), axis=0)
    assert kept[0] < 0.6 < kept[1]


def test_a_followers_weekdays_are_its_own():
    cases = exponential(0, 2_000, days=70)
    deaths = np.where(np.arange(70) % 7 < 5, cases // 10, 0)
    made = abm_paths([daily(cases, stream="cases"), daily(deaths, stream="deaths")], 7)
    medians = np.median(made.trajectories.paths[:, 1], axis=0)
    assert medians == pytest.approx([200] * 5 + [0, 0], abs=25)


@pytest.mark.parametrize(
    ("change", "lead"),
    [
        (lambda counts: counts, "admissions"),
        (lambda counts: 0 * counts, "deaths"),
        (lambda counts: np.where(np.arange(40) < 35, counts, np.nan), "deaths"),
        (lambda counts: np.where(np.arange(40) < 25, counts, 0), "deaths"),
    ],
)
def test_the_timeliest_stream_that_counts_people_leads(change, lead):
    visits, admissions, deaths = three_streams()[:3]
    curves = [visits, replace(admissions, counts=change(admissions.counts)), deaths]
    result = sw.run_sandwich(curves, 2, draws=50, adapt=False)
    assert [f.curve.stream for f in result.forecasts] == ["visits", "admissions", "deaths"]
    assert [posterior.curve.stream for posterior in result.posteriors[::2]] == [lead, lead]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["random numbers", "another disease"])
def test_a_timelier_stream_that_is_unrelated_leads_no_other(name, seed):
    [town] = towns(60, count=1, seed=seed)
    means = 300 * np.exp(np.sin(np.arange(60) * np.pi / 15) * (name == "another disease"))
    other = replace(town, counts=np.random.default_rng(seed).poisson(means), stream=name)
    admissions = replace(town, stream="admissions")
    alone, beside = (abm_paths(c, 3, draws=50) for c in ([admissions], [admissions, other]))
    assert np.array_equal(alone.trajectories.paths[:, 0], beside.trajectories.paths[:, 0])
    assert beside.following == [None, None]


@pytest.mark.parametrize(("step_days", "weeks"), [(1, 3), (1, 6), (7, 4), (7, 9)])
@pytest.mark.parametrize(("growth", "leads"), [(0.06, 1), (0, 2), (-0.03, 2), (0.2, 2)])
def test_over_a_few_weeks_only_a_stream_that_grows_alike_leads(step_days, weeks, growth, leads):
    rng, days = np.random.default_rng(0), np.arange(7 * weeks)
    means = {"cases": 100 * np.exp(growth * days), "deaths": 10 * np.exp(0.06 * days)}
    panel = sw.Panel.of(
        sw.Epicurve(rng.poisson(mean).reshape(-1, step_days).sum(1), 1, step_days, stream=name)
        for name, mean in means.items()
    )
    assert len(leads_of(panel, panel.ends, {}, Knowledge())) == leads


def test_a_stream_that_has_just_begun_leads_none_with_a_long_past():
    [town] = towns(60, count=1)
    panel = sw.Panel.of([replace(town, stream="admissions"), town.between(53, 60)])
    assert len(leads_of(panel, panel.ends, {}, Knowledge())) == 2


def test_tables_name_the_stream_only_where_there_are_several():
    def tables(curves):
        plan = [sw.Intervention(start=towns()[0].day_at(40), contact_scale=0.5)]
        result = sw.run_sandwich(curves, 3, interventions=plan, draws=50, adapt=False)
        made = [result.to_frame(), result.to_table(), result.totals(), result.parameters()]
        return result, [*made, result.rt(), result.summary(), result.beds(5), result.samples(2)]

    result, several = tables(three_streams())
    for table, alone in zip(several, tables(three_streams()[1::3])[1], strict=True):
        at = list(alone).index("location") + 1
        assert list(table) == [*alone.columns[:at], "stream", *alone.columns[at:]]
    assert [set(table["stream"]) for table in several[2:5]] == [
        {"admissions", "deaths"},
        {"admissions"},
        {"admissions"},
    ]
    assert result.trajectories().keys == tuple(curve.key for curve in three_streams())
    medians = several[0].query("model == 'sandwich' and quantile == 0.5 and stream == 'visits'")
    assert medians.query("scenario == 'baseline'")["value"].between(0.2, 8).all()


def test_a_companion_is_a_stream():
    cases, deaths = (counts[:DAYS] for counts in cases_and_deaths())
    rows, beside = (
        sw.run_sandwich(curves, 7, draws=50, adapt=False).to_frame()
        for curves in (
            both(cases, deaths)[::-1],
            daily(cases, 5_000_000, companions={"deaths": deaths}),
        )
    )
    assert rows.equals(beside)


@settings(max_examples=8)
@given(st.integers(8, 38), st.permutations(range(6)))
def test_a_followers_past_forecast_rests_on_no_later_count_and_no_other_origin(position, rows):
    panel = sw.Panel.of([replace(c, measure="count") for c in three_streams()])
    calibration = calibration_for(panel, draws=48)
    origins = Origins(np.array([*rows, 0]), np.array([position] * 6 + [39]))
    past = sw.Trajectories.joined(
        [m.trajectories for m in hindcast(panel, origins, 3, calibration)]
    )
    then = panel.as_of(panel[1].day_at(position))
    [live] = hindcast(then, Origins(np.arange(6), np.full(6, position)), 3, calibration)
    assert np.array_equal(past.paths[:, :6], live.trajectories.paths[:, rows])


def by_age(location="all", seed=0):
    rng, shares = (
        np.random.default_rng(seed),
        {"0-17": 0.2, "18-64": 0.3, "65+": 0.47, "unknown": 0.03},
    )
    [town] = towns(count=1, seed=seed)
    groups = [
        replace(town, counts=rng.poisson(share * town.counts), age_group=name, population=None)
        for name, share in shares.items()
    ]
    total = replace(town, counts=sum(group.counts for group in groups))
    return [replace(curve, location=location) for curve in (total, *groups)]


def test_age_groups_add_up_to_their_total_and_places_to_theirs_on_every_path():
    north, south = by_age("north"), by_age("south", 1)
    whole = [
        replace(a, counts=a.counts + b.counts, location="whole", population=a.population and 10**6)
        for a, b in zip(north, south, strict=True)
    ]
    plan = [sw.Intervention(start=north[0].day_at(30), contact_scale=0.7)]
    result = sw.run_sandwich([*north, *south, *whole], 4, interventions=plan, draws=200)
    for scenario in ("baseline", "intervention"):
        for model in result.forecasts[0].models:
            paths = result.trajectories(scenario, model).paths.reshape(200, 3, 5, 4)
            assert np.array_equal(paths[:, :, 0], paths[:, :, 1:].sum(axis=2))
        paths = result.trajectories(scenario).paths.reshape(200, 3, 5, 4)
        assert np.array_equal(paths[:, 2], paths[:, :2].sum(axis=1))
    assert paths[:, 0, 3].sum() / paths[:, 0, 0].sum() == pytest.approx(0.47, abs=0.07)
    assert list(result.totals())[:3] == ["model", "location", "age_group"]


@given(st.integers(0, 100), st.floats(0.1, 1e6))
def test_a_total_is_shared_out_whole_and_fairly(seed, size):
    rng = np.random.default_rng(seed)
    total = rng.poisson(size, (2_000, 1, 2)) * 1.0
    shares = np.array([np.full(total.shape, part) for part in (1.0, 0, 3, 16)])
    apportion(total, shares)
    assert np.array_equal(shares.sum(axis=0), total) and shares.min() == shares[1].max() == 0
    assert shares.sum(axis=(1, 2, 3)) / total.sum() == pytest.approx([0.05, 0, 0.15, 0.8], abs=0.06)
    apportion(total, again := shares.copy())
    assert np.array_equal(again, shares)


def test_two_series_with_one_key_are_refused():
    with pytest.raises(sw.InputError, match="2 series are all named 'all'"):
        sw.run_sandwich([sw.Epicurve([1, 2], MONDAY, population=100)] * 2, 1)


def test_a_forecast_is_the_same_in_worker_processes(request):
    def tables():
        result = sw.run_sandwich([*three_streams(30), *by_age("ages")], 2, draws=8_000, adapt=False)
        return result.summary(), result.to_frame(), result.parameters()

    with limit_cores(1):
        alone = tables()
    request.getfixturevalue("large_jobs")
    assert all(a.equals(b) for a, b in zip(alone, tables(), strict=True))


@pytest.mark.parametrize(
    ("places", "horizon", "draws"), [(539, 371, 1_000), (3_000, 4, 1_000), (5_000, 40, 833)]
)
def test_only_a_forecast_too_large_for_memory_gets_fewer_draws(places, horizon, draws):
    panel = sw.Panel.of(daily([1], location=str(place)) for place in range(places))
    request = Request.of(panel, horizon, {}, sw.Model.preset("daily"))
    assert request.draws(None)[0] == draws and len(request.draws(None)[1]) == (draws < 1_000)
    assert request.draws(2_000) == (2_000, [])


@st.composite
def ragged_streams(draw):
    """Streams of any size and measure, which start and end apart, with gaps and zeros."""
    rng, step = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([1, 7]))
    curves, points = [], draw(st.integers(2, 120))
    for name in draw(st.permutations(["cases", "admissions", "deaths", "wastewater"]))[:3]:
        size = draw(st.sampled_from([0, 0.05, 3, 50_000]))
        counts = 1.0 * rng.poisson(size * np.exp(np.sin(np.arange(points) * step / 30)))
        counts[:-1][rng.random(points - 1) < draw(st.sampled_from([0, 0.5]))] = np.nan
        measure = "concentration" if name == "wastewater" else "count"
        curve = sw.Epicurve(counts, 1, step, population=10**8, stream=name, measure=measure)
        first = draw(st.integers(0, points - 1))
        curves.append(
            replace(curve.between(first, points), start=1 + step * draw(st.integers(0, 9)))
        )
    return curves


@settings(max_examples=25)
@given(ragged_streams())
def test_any_streams_get_whole_finite_forecasts_that_a_plan_leaves_alone_until_it_starts(curves):
    start = max(curve.end for curve in curves) + 2 * curves[0].step_days + 1
    plan = [sw.Intervention(start=start, contact_scale=0.5)]
    result = sw.run_sandwich(curves, 5, interventions=plan, draws=40, adapt=False)
    for forecast in result.forecasts:
        paths = {name: each.paths for name, each in forecast.trajectories().items()}
        assert all(np.isfinite(each).all() and each.min() >= 0 for each in paths.values())
        assert np.array_equal(paths["baseline"][..., :2], paths["intervention"][..., :2])
        assert forecast.scale or not (paths["intervention"] % 1).any()
