import datetime as dt
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reporting_tools import arrivals, versions

import abm_sandwich as sw
from abm_sandwich.data.nowcast.draws import eventual_counts


def newest(reports, releases, step_days=7, kept=lambda release: True):
    """For each release and place: draws of the newest count, that count, and its final value."""
    past = versions(reports, step_days)
    draws = [
        eventual_counts(past[r], [past[i] for i in range(r) if kept(i)], draws=300)[..., -1]
        for r in releases
    ]
    return (
        np.hstack(draws),
        reports[:, releases, 0].T.ravel(),
        reports.sum(2)[:, releases].T.ravel(),
    )


def error(draws, final):
    return np.abs(np.median(draws, axis=0) / final - 1).mean()


def test_intervals_cover_the_final_counts_and_are_narrow():
    draws, _, final = newest(arrivals(40, places=20), range(12, 40, 2))
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    assert 0.85 <= ((low <= final) & (final <= high)).mean() <= 0.95
    assert error(draws, final) < 0.1


@pytest.mark.parametrize("kept", [lambda i: i % 5 != 2, lambda i: i % 2], ids=["some", "half"])
def test_skipped_releases_do_no_harm(kept):
    draws, _, final = newest(arrivals(30, places=5), range(15, 30, 2), kept=kept)
    assert error(draws, final) < 0.11


def test_a_release_that_repeats_the_last_one_counts_as_skipped():
    reports = arrivals(20, places=5)
    for delay in range(3):
        reports[:, 17 - delay, delay + 1] += reports[:, 17 - delay, delay]
        reports[:, 17 - delay, delay] = 0
    reports[:, 14, 3] = 0
    draws, _, final = newest(reports, [19])
    assert error(draws, final) < 0.11


def test_one_earlier_snapshot_is_enough():
    draws, reported, final = newest(arrivals(12, places=10), [11], kept=lambda i: i == 10)
    assert error(draws, final) < 0.15 < np.abs(reported / final - 1).mean()


def test_downward_revisions_are_foreseen():
    reports = arrivals(25, places=5, delays=(0.85, 0.15)) * [1, -1]
    draws, reported, final = newest(reports, [22, 24])
    assert (np.quantile(draws, 0.9, axis=0) < reported).all()
    assert error(draws, final) < 0.06


def test_the_weekday_of_a_release_is_taken_into_account():
    reports = arrivals(100, level=2000, delays=(0.6, 0.3, 0.1))
    # On two days a week, two thirds of the day's own reports wait for the next.
    slow = np.arange(100) % 7 < 2
    held = reports[:, slow, 0] * 2 // 3
    reports[:, slow, 0] -= held
    reports[:, slow, 1] += held
    draws, _, final = newest(reports, range(93, 100), step_days=1)
    assert error(draws, final) < 0.12


def test_a_date_with_no_report_yet_leans_on_the_dates_before_it():
    reports = arrivals(40, places=5, level=600, delays=(0.0001, 0.6, 0.4))
    draws, reported, final = newest(reports, [35, 39])
    assert np.median(reported) == 0
    assert error(draws, final) < 0.3


def test_an_outage_in_one_past_release_is_not_taken_for_a_delay():
    reports = arrivals(12, places=10, delays=(0.95, 0.05))
    past = versions(reports)
    past[10][0] = replace(past[10][0], counts=np.zeros(11))
    median = np.median(eventual_counts(past[11], past[:11]), axis=0)[0, -3:]
    assert median == pytest.approx(reports.sum(2)[0, -3:], rel=0.1)


def test_places_that_err_together_are_drawn_together():
    alike = arrivals(40, level=3000).repeat(2, axis=0)
    draws, _, _ = newest(np.vstack([alike, arrivals(40, level=3000, seed=1)]), [39])
    correlation = np.corrcoef(draws.T)
    assert correlation[0, 1] > 0.8 > 0.4 > correlation[0, 2]


def test_shares_are_not_rounded():
    reports = arrivals(25, places=3) / 10_000
    draws, _, final = newest(reports, [20, 24])
    assert error(draws, final) < 0.12


def test_without_revisions_nothing_is_nowcast():
    past = versions(arrivals(10, delays=(1.0,)))
    assert eventual_counts(past[-1], past[:-1], draws=5).shape == (5, 1, 0)
    assert eventual_counts(past[-1], [], draws=5).shape == (5, 1, 0)


def test_later_snapshots_are_never_seen():
    past = versions(arrivals(20, places=2))
    expected = eventual_counts(past[12], past[:12])
    assert np.array_equal(eventual_counts(past[12], sw.Snapshots.of(past)), expected)
    assert not np.array_equal(eventual_counts(past[12], past[:12], seed=1), expected)


def test_snapshots_on_other_weekdays_are_refused():
    past = versions(arrivals(6))
    moved = [replace(curve, start=curve.start + dt.timedelta(1)) for curve in past[-1]]
    with pytest.raises(sw.InputError, match="another weekday"):
        eventual_counts(moved, past[:-1])


@pytest.mark.filterwarnings("error")
@given(
    seed=st.integers(0, 10_000),
    steps=st.integers(2, 25),
    level=st.sampled_from([0.05, 2, 1e6]),
    step_days=st.sampled_from([1, 7]),
    gaps=st.sampled_from([0, 0.3]),
)
def test_draws_are_whole_and_never_below_a_count_that_only_grows(
    seed, steps, level, step_days, gaps
):
    rng = np.random.default_rng(seed)
    past = [
        [replace(c, counts=np.where(rng.random(len(c)) < gaps, np.nan, c.counts)) for c in curves]
        for curves in versions(arrivals(steps, 2, level, seed=seed), step_days)
    ]
    draws = eventual_counts(past[-1], past[:-1], draws=20)
    reported = np.array([curve.counts for curve in past[-1]])[:, steps - draws.shape[2] :]
    assert (np.isnan(draws) == np.isnan(reported)).all()
    assert not (draws < reported).any()
    assert np.array_equal(draws, draws.round(), equal_nan=True)
    assert not np.isinf(draws).any()


@pytest.mark.parametrize(("step_days", "releases"), [(7, 1), (7, 2), (1, 4)])
@pytest.mark.parametrize("silent", [slice(None), slice(3)], ids=["everywhere", "in some places"])
def test_the_newest_releases_may_be_skipped(step_days, releases, silent):
    reports = arrivals(50, places=12)
    _, dates, delays = np.indices(reports.shape, sparse=True)
    published = reports.copy()
    published[silent] *= dates + delays < 50 - releases
    draws, reported, _ = newest(published, [49], step_days)
    final = reports[:, -1].sum(axis=1)
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    assert not reported[silent].any()
    assert error(draws[:, silent], final[silent]) < 0.5
    assert ((low <= final) & (final <= high)).mean() >= 0.75


def test_a_skipped_release_is_noticed_where_releases_add_only_a_dozen():
    reports = np.tile([6, 4, 2], (1, 30, 1))
    _, dates, delays = np.indices(reports.shape, sparse=True)
    draws, reported, _ = newest(reports * (dates + delays < 29), [29], 7)
    assert not reported.any()
    assert np.median(draws) == pytest.approx(12, abs=2)
