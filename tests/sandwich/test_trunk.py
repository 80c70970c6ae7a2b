"""How the trunk reads a panel: causally, by groups, and alike in training and in use."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.data.panel import Origins
from abm_sandwich.forecasting.levels import LEVELS, MEDIAN
from abm_sandwich.heads.carrying import carried_on
from abm_sandwich.heads.inputs import HISTORY_WEEKS, Inputs
from abm_sandwich.heads.network import ML_ALONE
from abm_sandwich.heads.signals import lead_days
from abm_sandwich.heads.tasks import Mechanistic
from abm_sandwich.heads.weeks import Peers, Weeks
from abm_sandwich.training.trunk import Batch, trained_trunk

READ = ("features", "step_features", "level", "highest")


def waves(step, points, delay_days=10, places=3, seed=0):
    """Cases and later deaths in some places, with gaps."""
    rng, days = np.random.default_rng(seed), step * np.arange(points)
    return [
        sw.Epicurve(
            np.where(
                rng.random(points) < 0.05,
                np.nan,
                rng.poisson(
                    size * np.exp(np.sin((days - delay) / 23 + place) + np.sin((days - delay) / 59))
                ),
            ),
            "2019-01-05",
            step,
            str(place),
            stream=stream,
        )
        for place in range(places)
        for stream, size, delay in (("cases", 900, 0), ("deaths", 200, delay_days))
    ]


def read(curves, origins, horizon=53, lags=0):
    panel = sw.Panel.of(curves)
    asked = Mechanistic.absent(origins, horizon)
    return sw.Corrector.packaged(panel.step_days).tasks(
        panel, replace(asked, lags=asked.lags + lags)
    )


def assert_same(first, second):
    for name in READ:
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), atol=1e-5)


@settings(max_examples=12, deadline=None)
@given(st.lists(st.integers(3, 399), min_size=2, max_size=4), st.sampled_from([1, 7]))
def test_one_pass_over_many_dates_gives_what_each_date_alone_would(positions, step):
    curves = waves(step, 400)
    together = read(curves, Origins(np.ones(len(positions), int), np.array(positions)))
    for number, position in enumerate(positions):
        then = [curve.between(0, position + 1) for curve in curves]
        assert_same(together[[number]], read(then, Origins(np.array([1]), np.array([position]))))


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize("lags", [[2, 2], [0, 3], [9, 12]])
def test_counts_that_are_still_being_reported_are_not_read(step, lags):
    curves, origins = waves(step, 80, places=1), Origins(np.arange(2), np.full(2, 79))
    spoilt = [
        replace(curve, counts=np.where(np.arange(80) > 79 - lag, 1, curve.counts))
        for curve, lag in zip(curves, lags, strict=True)
    ]
    assert_same(*(read(c, origins, 4, np.array(lags)) for c in (curves, spoilt)))
    assert not np.allclose(*(read(c, origins, 4).features for c in (curves, spoilt)))


def test_the_order_of_the_series_does_not_matter_and_their_company_does():
    curves = waves(7, 90)
    first, last = (Origins(np.array([row]), np.array([89])) for row in (0, 5))
    assert_same(read(curves, first), read(curves[::-1], last))
    for company in (curves[::2], curves[:2]):
        assert not np.allclose(read(curves, first).features, read(company, first).features)


def test_a_large_panel_is_read_in_blocks_that_keep_each_place_whole():
    curves = waves(7, 30, places=210)
    block = [curve for curve in curves if curve.location in sorted(map(str, range(210)))[::2]]
    first = Origins(np.arange(2), np.full(2, 29))
    assert_same(
        read(curves, Origins(np.arange(420), np.full(420, 29)), 2)[:2], read(block, first, 2)
    )


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12))
def test_peers_sum_over_the_others_of_a_group(groups):
    groups, values = np.array(groups), np.random.default_rng(0).random((len(groups), 3))
    is_peer = (groups[:, None] == groups) & ~np.eye(len(groups), dtype=bool)
    np.testing.assert_allclose(Peers(groups)(values), is_peer @ values, atol=1e-12)


@pytest.mark.parametrize(("step", "delay"), [(7, 0), (7, 10), (7, -17), (1, 18)])
def test_the_lead_of_a_stream_is_found_to_a_few_days(step, delay):
    panel = sw.Panel.of(waves(step, 700 // step, delay))
    assert lead_days(panel, "deaths") == pytest.approx(-delay, abs=2)


def test_random_numbers_have_no_lead():
    cases, deaths = waves(7, 150, places=1)
    noise = replace(deaths, counts=np.random.default_rng(0).poisson(50, 150))
    assert np.isnan(lead_days(sw.Panel.of([cases, noise]), "deaths"))


@pytest.mark.parametrize("rate", [0.3, 5, 4_000])
def test_days_that_are_carried_on_add_up_to_their_weeks_and_keep_their_weekdays(rate):
    rng, weekdays = np.random.default_rng(0), np.array([2, 1.5, 1.5, 1, 1, 0, 0])
    expected = rate * np.tile(weekdays, 12) * np.exp(np.arange(84) / 100)
    paths = rng.poisson(expected * rng.lognormal(0, 0.3, (4_000, 1)))
    daily, weekly = (
        np.quantile(counts, LEVELS, axis=0).T[None]
        for counts in (paths, paths.reshape(-1, 12, 7).sum(axis=2))
    )
    carried = carried_on(daily[:, :28], weekly)
    assert np.array_equal(carried[:, :28], daily[:, :28])
    assert carried[0, 28:, 2:-2].sum() == pytest.approx(daily[0, 28:, 2:-2].sum(), rel=0.12)
    assert np.allclose(carried[..., [2, MEDIAN, -3]], daily[..., [2, MEDIAN, -3]], 0.12, 2)


def test_a_trunk_trained_in_torch_forecasts_in_numpy():
    curves = waves(7, 64, places=4)
    panel, rows, weeks = sw.Panel.of(curves), *np.divmod(np.arange(8 * 60), 60)
    inputs = Inputs(Weeks.of(panel, 63, 64 + HISTORY_WEEKS), 64)
    steps = np.tile([2, 4], (len(rows), 1))
    batch = Batch(inputs, rows, weeks, steps, panel.at(Origins(rows, weeks), steps))
    trunk, head = trained_trunk(iter([batch] * 81), 80, seed=0)

    heads = replace(sw.Corrector.packaged(7), trunk=trunk, networks={ML_ALONE: head})
    tasks = heads.tasks(panel, Mechanistic.absent(Origins(rows, weeks), 4))
    errors = heads.changes(tasks, [ML_ALONE])[ML_ALONE][:, 3, MEDIAN] - tasks.outcome[:, 3]
    assert np.nanmean(np.abs(errors)) < 0.3 * np.nanmean(np.abs(tasks.outcome[:, 3]))
