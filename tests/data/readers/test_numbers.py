import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal

from abm_sandwich import InputError
from abm_sandwich.data.readers.numbers import parse_numbers

# The decimal mark that goes with a file's separator.
COMMAS, SEMICOLONS, TABS = ".", ",", None


def column(texts, file=COMMAS):
    cells = pd.Series(texts, index=pd.RangeIndex(2, len(texts) + 2, name="line"), name="cases")
    cells.attrs["usual_decimal"] = file
    return cells


@pytest.mark.parametrize(
    ("texts", "file", "expected"),
    [
        (["12.0", "1.2E+01", "+3", "−4", "\uff15"], COMMAS, [12, 12, 3, -4, 5]),
        (["", "NA", "n/a", "#N/A", "-", "NULL", "0"], COMMAS, [nan] * 6 + [0]),
        (["1 040", "1\xa0215", "1'302", "1,02,225"], COMMAS, [1040, 1215, 1302, 102225]),
        (["1,215", "1,302"], COMMAS, [1215, 1302]),
        (["1,215", "1,302"], TABS, [1215, 1302]),
        (["1.215", "1.302"], SEMICOLONS, [1215, 1302]),
        (["1.215", "1.302"], COMMAS, [1.215, 1.302]),
        (["980", "1.040"], COMMAS, [980, 1040]),
        (["5", "8", "1,013"], SEMICOLONS, [5, 8, 1013]),
        (["1,215", "0,5"], SEMICOLONS, [1.215, 0.5]),
        (["1.215", "0.875"], SEMICOLONS, [1.215, 0.875]),
        (["1.215", "1.000.000"], COMMAS, [1215, 1e6]),
        (["1.234,5", "2"], TABS, [1234.5, 2]),
    ],
)
def test_spellings_of_counts(texts, file, expected):
    assert_array_equal(parse_numbers(column(texts, file), counts=True), expected)


@pytest.mark.parametrize(
    ("texts", "file"),
    [
        (["1.215", "980"], COMMAS),
        (["1.215", "1.302"], TABS),
        (["1,215", "1,302"], SEMICOLONS),
        (["1,215", "1.302"], COMMAS),
    ],
)
def test_doubtful_counts_are_asked_about(texts, file):
    with pytest.raises(InputError, match=r"line 2.*could be 1215.*--decimal-mark"):
        parse_numbers(column(texts, file), counts=True)


def test_a_given_mark_settles_it():
    assert parse_numbers(column(["1.215"], TABS), decimal=",") == [1215]
    assert parse_numbers(column(["1.215"], TABS), decimal=".") == [1.215]


def test_one_slip_does_not_turn_thousands_into_fractions():
    with pytest.raises(InputError, match="'1,04' has decimals, but '1,215'"):
        parse_numbers(column(["1,215", "1,04", "1,302"]), counts=True)


@pytest.mark.parametrize("text", ["ten", "inf", "1e999", "12²", "5%", "<5", "1.2.3", "#DIV/0!"])
def test_other_text_is_refused_with_its_line(text):
    with pytest.raises(InputError, match="line 3"):
        parse_numbers(column(["1", text]))


@given(
    st.lists(st.integers(0, 10**10), min_size=1, max_size=8),
    st.sampled_from([(",", COMMAS), (".", SEMICOLONS), (" ", SEMICOLONS), ("’", TABS)]),
)
def test_grouped_counts_read_back(counts, spelling):
    mark, file = spelling
    texts = [f"{count:,}".replace(",", mark) for count in counts]
    assert_array_equal(parse_numbers(column(texts, file), counts=True), counts)
