import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal

from abm_sandwich import read_epicurves
from abm_sandwich.data.readers.cumulative import new_cases


@pytest.mark.parametrize(
    ("totals", "expected"),
    [
        ([100, 130, 125, 160], [nan, 30, 0, 30]),
        ([1300, 130, 1360], [nan, nan, 60]),
        ([900, 5, 12, 20, 30], [nan, nan, nan, 8, 10]),
        ([100, 80, 82, 85, 90], [nan, 0, nan, 3, 5]),
        ([10, nan, 30, 35], [nan, 10, 10, 5]),
        ([nan, nan], [nan, nan]),
    ],
)
def test_new_cases(totals, expected):
    assert_array_equal(new_cases(np.array(totals, dtype=float))[0], expected)


@given(st.lists(st.integers(0, 30) | st.just(nan), min_size=1, max_size=20))
def test_a_later_total_never_changes_an_earlier_count(totals):
    totals = np.array(totals, dtype=float)
    counts, _ = new_cases(totals)
    assert not (counts < 0).any()
    for length in np.flatnonzero(~np.isnan(totals)) + 1:
        assert_array_equal(new_cases(totals[:length])[0], counts[:length])


@given(st.lists(st.integers(0, 30), min_size=1, max_size=20))
def test_every_count_that_is_not_a_plain_rise_is_reported(totals):
    counts, repairs = new_cases(np.array(totals, dtype=float))
    touched = np.any(list(repairs.values()), axis=0)
    follows_repair = np.roll(touched, 1)
    assert (touched | follows_repair)[1:][counts[1:] != np.diff(totals)].all()


def test_negative_counts_and_repeated_rows(read):
    [curve] = read("day,cases / 1,4 / 2,-3 / 3,5 / 3,5")
    assert_array_equal(curve.counts, [4, nan, 5])
    assert curve.notes == (
        "Left out 1 row that repeated another, first for day 3.",
        "1 day (day 2) had a negative count, read as missing.",
    )


def test_counts_that_never_fall_are_pointed_out():
    [curve] = read_epicurves(np.arange(30))
    assert "--cumulative" in curve.notes[0]
