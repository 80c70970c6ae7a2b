import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.forecasting.heading import heading_of
from abm_sandwich.forecasting.seasons import present_wave

SCORES = np.random.default_rng(0).standard_normal((400, 1))


def heading(past, median, spread=0.1, step_days=7, **options):
    curve = sw.Epicurve(past, step_days=step_days, **options)
    return heading_of(curve, np.array(median) * np.exp(spread * SCORES))


def bump(weeks, peak, at, width=4):
    return peak * np.exp(-(((np.arange(weeks) - at) / width) ** 2))


@pytest.mark.parametrize(
    ("median", "spread", "trend"),
    [
        ([120, 140, 160, 180], 0.1, "growing"),
        ([130, 200, 260, 320], 2.0, "growing"),
        ([80, 70, 60, 50], 0.1, "shrinking"),
        ([98, 95, 93, 90], 0.01, "steady"),
        ([95, 90, 85, 80], 0.4, "steady"),
        ([100, 100, 100, 100], 1.5, "steady"),
    ],
)
def test_the_trend_is_that_of_the_paths(median, spread, trend):
    assert heading([100] * 6, median, spread).trend == trend


def test_a_wide_forecast_of_erratic_counts_has_no_clear_trend():
    assert heading([30, 200, 60, 100], [100] * 4, 1.5).trend == "unclear"
    assert heading([30, 200, 60, 100], [100] * 4, 0.2).trend == "steady"


def test_a_rise_that_is_unsure_is_not_steady_after_weeks_of_growth():
    assert heading([35, 50, 70, 100], [122] * 4, 0.4).trend == "unclear"


def test_weeks_far_ahead_do_not_change_the_heading():
    near = [120, 140, 160, 180]
    assert heading([100] * 6, near) == heading([100] * 6, near + [1] * 20)


def test_a_few_days_are_held_against_the_same_weekdays():
    weeks = np.tile([20, 20, 100, 100, 100, 100, 100], 3)
    assert heading(weeks, [20, 20], step_days=1).trend == "steady"
    late = np.r_[weeks[:-3], [np.nan] * 3]
    assert heading(late, [20, 20], step_days=1).level == 20


@pytest.mark.parametrize("days_since", [0, 3, 9, 13])
def test_steady_counts_in_fortnightly_batches_are_steady(days_since):
    counts = np.r_[np.tile([0] * 13 + [2100], 5), [0] * days_since]
    found = heading(counts, [150] * 14, step_days=1)
    assert (found.trend, found.level) == ("steady", 150)


def test_one_low_week_among_few_cases_is_not_the_level():
    assert heading([6, 5, 7, 2], [5] * 4).trend == "steady"


@given(st.floats(1e-5, 0.3), st.sampled_from([(0.5, "shrinking"), (1, "steady"), (2, "growing")]))
def test_the_trend_of_a_share_does_not_depend_on_its_size(share, case):
    assert heading([share] * 5, [share * case[0]] * 4, measure="share").trend == case[1]


def wave_of(counts, now, is_growing=False):
    return present_wave(sw.Epicurve(counts[:now], step_days=7), counts[None, now:], is_growing)


@given(st.integers(0, 200), st.integers(12, 38))
def test_noise_does_not_split_a_wave(seed, now):
    rng = np.random.default_rng(seed)
    counts = rng.poisson((3 + bump(45, 300, 22, 6)) * np.exp(0.1 * rng.standard_normal(45)))
    wave = wave_of(counts.astype(float), now)
    assert wave.first < 12
    assert wave.stop is None or wave.stop > 33


def test_a_wave_runs_from_trough_to_trough():
    counts = 5 + bump(70, 900, 10) + bump(70, 200, 32) + bump(70, 2000, 58)
    first, stop = wave_of(counts, 35)
    assert 19 <= first <= 24
    assert 41 <= stop <= 48


def test_growth_after_a_fall_is_a_new_wave_before_it_has_doubled():
    counts = np.r_[bump(18, 900, 10), 60, 50, 55, 62, 70, 78, 85, 90][8:]
    counts[:10] += 60
    assert wave_of(counts, 14, is_growing=True).first >= 10
    assert wave_of(counts, 14, is_growing=False).first == 0


def test_between_two_seasons_the_wave_is_the_coming_one():
    counts = 20 - np.arange(70) / 5 + bump(70, 2000, 10) + bump(70, 1500, 58)
    assert wave_of(counts, 30) == (29, None)
