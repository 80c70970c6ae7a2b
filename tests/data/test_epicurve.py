from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from abm_sandwich import Epicurve, InputError

WEEKLY = Epicurve(
    [4, np.nan, 9],
    start="2026-01-03",
    step_days=7,
    location="Nord",
    companions={"recoveries": [1, 2, 3]},
    covariates={"rain": [5, 6, 7]},
)


@pytest.mark.parametrize(
    "fields",
    [
        {"counts": []},
        {"counts": [[1]]},
        {"counts": [-1]},
        {"counts": [np.inf]},
        {"step_days": 2},
        {"population": 0},
        {"start": "soon"},
        {"covariates": {"rain": [1, 2]}},
    ],
)
def test_invalid_fields(fields):
    with pytest.raises(InputError):
        Epicurve(**{"counts": [1], **fields})


def test_counts_are_a_frozen_copy():
    counts = np.array([1.0, 2.0])
    curve = Epicurve(counts)
    counts[0] = 9
    assert curve.counts[0] == 1
    with pytest.raises(ValueError, match="read-only"):
        curve.counts[0] = 9


def test_days_on_and_past_the_grid():
    assert WEEKLY.end == date(2026, 1, 17)
    assert WEEKLY.day_at(4) == date(2026, 1, 31)
    assert WEEKLY.days_to("2026-01-05") == 2
    assert list(Epicurve([1, 2], start=5).dates) == [5, 6]
    with pytest.raises(InputError, match="go by dates"):
        WEEKLY.days_to(5)


def test_until_cuts_every_series():
    cut = WEEKLY.until("2026-01-16")
    assert_array_equal(cut.counts, [4, np.nan])
    assert_array_equal(cut.companions["recoveries"], [1, 2])
    assert_array_equal(cut.covariates["rain"], [5, 6])
    with pytest.raises(InputError, match="start on 2026-01-03"):
        WEEKLY.until("2026-01-02")


def test_frame_and_repr():
    assert list(WEEKLY.to_frame()) == ["location", "date", "count", "recoveries", "rain"]
    assert repr(WEEKLY) == "Epicurve('Nord', 3 weeks from 2026-01-03, 13 cases, 1 missing)"
