from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from abm_sandwich import read_epicurves
from abm_sandwich.data.incomplete import incomplete_points

DAYS = np.arange(-41, 1)
FLAT = np.full(DAYS.size, 200.0)
WEEKENDS = FLAT * np.tile([1.6, 1.2, 1.2, 1.1, 1.1, 0.5, 0.3], 6)


def ending_in(means, *shares):
    return means * np.append(np.ones(means.size - len(shares)), shares)


def share_flagged(means, step_days):
    counts = np.random.default_rng(1).poisson(means, (500, means.size))
    return np.mean(incomplete_points(counts, step_days) > 0)


def test_the_three_last_days_are_found_and_no_earlier_one():
    [curve] = read_epicurves(Path(__file__).parent / "readers/files/incomplete_last_days.csv")
    found = incomplete_points(sliding_window_view(curve.counts, 28), 1)
    assert found[-1] == incomplete_points(curve.counts, 1) == 3
    assert not found[:-3].any()


@pytest.mark.parametrize(
    ("means", "step_days"),
    [
        (ending_in(FLAT, 0.7, 0.4, 0.1), 1),
        (ending_in(FLAT, 0.8, 0.65, 0.5, 0.35, 0.15), 1),
        (ending_in(np.roll(WEEKENDS, 3), 0.7, 0.4, 0.1), 1),
        (ending_in(FLAT, 0.1), 1),
        (ending_in(FLAT, 0.25), 7),
    ],
)
def test_late_reports_are_flagged(means, step_days):
    assert share_flagged(means, step_days) > 0.9


@pytest.mark.parametrize(
    ("means", "step_days"),
    [
        (FLAT, 1),
        (WEEKENDS, 1),
        (FLAT * np.tile([3, 1, 1, 1, 1, 0, 0], 6), 1),
        (FLAT * np.exp(-0.1 * DAYS), 1),
        (FLAT * np.exp(-0.07 * np.abs(DAYS + 5)), 1),
        (ending_in(FLAT, 0.3), 1),
        (ending_in(FLAT, 0), 1),
        (ending_in(FLAT, 0.4, 0.4), 1),
        (FLAT * np.exp(-(((DAYS + 2) / 4) ** 2)), 7),
        (FLAT / 100, 7),
    ],
)
def test_declines_weekends_and_holidays_rarely_are(means, step_days):
    assert share_flagged(means, step_days) < 0.05


@pytest.mark.parametrize("counts", [[5], [9, 1], [np.nan] * 40, [0] * 40, [200] * 39 + [np.nan]])
def test_too_little_to_tell(counts):
    assert incomplete_points(counts, 1) == incomplete_points(counts, 7) == 0


def test_the_weeks_after_a_sharp_peak_are_not_late_reports():
    rise = [60, 80, 100, 130, 170, 220, 300, 400, 730, 1080]
    assert incomplete_points([*rise, 780, 500, 310], 7) == 0
    assert incomplete_points([*rise, 1150, 300], 7) > 0
