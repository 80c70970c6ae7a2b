import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError
from abm_sandwich.model.age_groups import (
    AgeBand,
    age_band,
    age_group_name,
    age_group_names,
    refuse_overlap,
)

SPELLINGS = {
    "0-4": "0-4|00-04|<5|Under 5 years|0 to 4|A00-A04|A00..04|00_04|0–4 yr|Y_LT5|[0,5)|≤4|AGE 0-4",
    "5-9": "5-9|09-May|May-9|5 - 9 Jahre|Y5-9|5-<10|[5, 10)",
    "10-14": "Oct-14|10-14yrs",
    "65+": "65+|65 +|>=65|≥ 65 years|65 and over|65 years and older|>64|65plus|Y_GE65|65-130",
    "0": "<1|0|0-11 months|under 1 year",
    "0-0.49": "0-0.49|0-5 months|0-<6 months|<6mo",
    "all": "all|All ages|TOTAL|Overall|00+|Gesamt",
    "unknown": "unknown|Age unknown|NA||Not stated|unbekannt|Missing",
    None: "adults|9-5|2026-05-09|cases|200+",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(name):
    texts = SPELLINGS[name].split("|")
    assert {text: age_group_name(text) for text in texts} == dict.fromkeys(texts, name)


@given(st.integers(0, 90), st.integers(1, 25))
def test_a_band_is_read_back_from_its_name(low, years):
    band = AgeBand(low, low + years)
    assert age_band(band.name) == band


@pytest.mark.parametrize(("before", "oldest"), [("0-64", "65+"), ("0-65", "66+")])
@pytest.mark.parametrize("text", [">65", "over 65"])
def test_an_open_band_starts_where_the_one_before_ends(before, oldest, text):
    names = age_group_names(["NA", text, before, "Total"])
    assert list(names.values()) == ["all", before, oldest, "unknown"]


def test_overlapping_bands_are_named():
    refuse_overlap(["all", "0-4", "5-17", "65+", "unknown"])
    with pytest.raises(InputError, match=r"60-79 and 60\+ overlap"):
        refuse_overlap(["0-59", "60+", "60-79", "80+"])
