import pandas as pd
import pytest

from abm_sandwich import InputError
from abm_sandwich.data.readers import locations

STATES = "day,location,location_name,cases,population / 1,01,Alabama,4,50 / 1,02,Alaska,5,70"
TABLE = pd.DataFrame(
    {
        "abbreviation": ["AL", "AK"],
        "location": ["01", "02"],
        "location_name": ["Alabama", "Alaska"],
        "population": ["5,157,699", "740,133"],
        "threshold": [2, 1],
    }
)


@pytest.mark.parametrize(
    ("population", "expected"),
    [
        (None, [50, 70]),
        (1e6, [1_000_000, 1_000_000]),
        ({"Alaska": 9}, [50, 9]),
        (pd.Series({1: 8, 2: 9}), [8, 9]),
        (TABLE, [5_157_699, 740_133]),
    ],
)
def test_sources_of_population(read, population, expected):
    assert [curve.population for curve in read(STATES, population=population)] == expected


@pytest.mark.parametrize(
    ("name", "expected"), [("AK", 740_133), ("alaska", 740_133), ("2", 740_133), ("Guam", None)]
)
def test_a_table_is_matched_by_code_name_or_abbreviation(read, name, expected):
    [curve] = read(f"day,location,cases / 1,{name},4", population=TABLE)
    assert curve.population == expected


def test_a_name_with_two_populations_needs_its_state(read):
    table = pd.DataFrame({"county": "Lake", "state": ["Ohio", "Utah"], "population": [10, 20]})
    with pytest.raises(InputError, match="several"):
        read("day,county,cases / 1,Lake,4", population=table)
    text = "day,county,state,cases / 1,Lake,Utah,4 / 1,Lake,Ohio,4 / 1,Erie,Ohio,4"
    assert [curve.population for curve in read(text, population=table)] == [20, 10, None]


def test_a_county_never_gets_its_states_population(read):
    text = "day,county,state,cases / 1,Lake,Alaska,4 / 1,Erie,Alabama,4"
    assert [curve.population for curve in read(text, population=TABLE)] == [None, None]


@pytest.mark.parametrize("population", [0, -5, float("nan"), float("inf"), [1], {"01": "many"}])
def test_impossible_populations(read, population):
    with pytest.raises(InputError, match="at least 1"):
        read(STATES, population=population)


def test_a_changing_population_is_the_latest_known(read):
    text = "day,cases,population / 1,4,100 / 2,4,110 / 3,4, / 4,4,120"
    assert read(text)[0].population == 120
    assert read(text, until=3)[0].population == 110


def test_choosing_locations(read):
    assert [curve.location for curve in read(STATES, locations=["ALASKA"])] == ["02"]
    with pytest.raises(InputError, match="no location 'Guam'"):
        read(STATES, locations=["01", "Guam"])


def test_letter_case_does_not_split_a_location(read):
    [curve] = read("day,location,cases / 1,Nord,4 / 2,NORD,5")
    assert (curve.location, list(curve.counts)) == ("Nord", [4, 5])
    assert curve.notes == ("Took 'Nord', 'NORD' for one location.",)


def test_too_many_locations(read, monkeypatch):
    monkeypatch.setattr(locations, "MAX_LOCATIONS", 1)
    with pytest.raises(InputError, match="limit of 1 locations"):
        read(STATES)


def test_an_accent_is_the_same_however_it_is_stored(read):
    text = "day,location,cases / 1,S\u00e3o Paulo,4 / 2,Sa\u0303o\u00a0Paulo,5"
    [curve] = read(text, population={"Sa\u0303o Paulo": 9000})
    assert (list(curve.counts), curve.population) == ([4, 5], 9000)
