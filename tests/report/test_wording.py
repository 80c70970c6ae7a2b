import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich.report import wording


@pytest.mark.parametrize(
    ("put", "value", "text"),
    [
        (wording.roughly, 123_456, "123,000"),
        (wording.roughly, -0.2, "0"),
        (wording.number, 999.7, "1,000"),
        (wording.number, -0.01234, "−0.0123"),
        (wording.number, math.nan, "–"),
        (wording.chance, 0.996, "over 99%"),
        (wording.chance, 0.0, "under 1%"),
        (wording.day, "2026-02-01", "1 Feb 2026"),
        (wording.day, 0, "day 0"),
    ],
)
def test_values_as_a_reader_sees_them(put, value, text):
    assert put(value) == text


@given(st.floats(-1e12, 1e12, allow_subnormal=False))
def test_a_number_keeps_three_digits(value):
    text = wording.number(value).replace(",", "").replace("−", "-")
    assert float(text) == pytest.approx(value, rel=0.0051, abs=0)
