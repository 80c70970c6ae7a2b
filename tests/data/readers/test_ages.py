import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from reporting_tools import SATURDAY, arrivals

import abm_sandwich as sw

LONG = "day,Age Group,cases / 1,65 and over,5 / 1,<65,2 / 2,65+,6 / 2,00-64,1"


def by_age(curves):
    return {curve.age_group: curve.counts.tolist() for curve in curves}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (LONG.replace("Age Group", "Alter"), {"age_column": "Alter"}),
        (LONG + " / 1,Total,7 / 2,Total,7", {}),
        ("day,65+,0-64 / 1,5,2 / 2,6,1", {}),
        ("day,Age 0-64,Age 65+,Total / 1,2,5,7 / 2,1,6,7", {}),
    ],
)
def test_groups_follow_their_total_from_the_youngest_on(read, text, options):
    expected = [("all", [7, 7]), ("0-64", [2, 1]), ("65+", [5, 6])]
    assert list(by_age(read(text, **options)).items()) == expected


def test_unknown_ages_add_up_and_are_zero_where_they_have_no_row(read):
    curves = read(LONG + " / 2,Unknown,3 / 2,NA,1")
    assert (by_age(curves)["unknown"], by_age(curves)["all"]) == ([0, 4], [7, 11])


def test_a_total_is_missing_where_a_group_is(read):
    assert_array_equal(read(LONG + " / 3,65+,4")[0].counts, [7, 7, nan])


def test_overlapping_bands_are_refused_and_the_advice_works(read):
    text = LONG + " / 1,80+,1 / 2,80+,2"
    with pytest.raises(sw.InputError, match=r"65\+ and 80\+ overlap.*--where 'Age Group'="):
        read(text)
    where = {"Age Group": ["<65", "00-64", "80+"]}
    assert list(by_age(read(text, where=where))) == ["all", "0-64", "80+"]


@pytest.mark.parametrize("names", [("child", "adult"), ("1", "2")])
def test_groups_that_name_no_ages_are_refused(read, names):
    with pytest.raises(sw.InputError, match="--where age="):
        read("day,age,cases / 1,{0},5 / 1,{1},2 / 2,{0},6 / 2,{1},1".format(*names))


@pytest.mark.parametrize(
    ("cells", "population", "expected"),
    [
        ((100, 900), None, [1000, 900, 100]),
        ((1000, 1000), None, [1000, None, None]),
        (("", ""), 1000, [1000, None, None]),
        (("", ""), {"<65": 900, "65+": 100}, [1000, 900, 100]),
        (
            ("", ""),
            pd.DataFrame(
                {"location": "Hill", "age": ["0-17", "18-64", "65+"], "population": [2, 7, 1]}
            ),
            [10, 9, 1],
        ),
    ],
)
def test_populations_by_group(read, cells, population, expected):
    text = "location,day,age,cases,population / Hill,1,65+,5,{} / Hill,1,0-64,2,{}".format(*cells)
    assert [curve.population for curve in read(text, population=population)] == expected


def test_the_total_of_rates_is_their_mean_by_population(read):
    text = "day,age,rate,population / 1,0-64,10,900 / 1,65+,110,100"
    assert_allclose(read(text)[0].counts, [20])


def test_a_line_list_is_split_by_age_only_on_request(read):
    text = "day,age / 1,3 / 1,70 / 2,65 / 2, / 2,0.5"
    assert by_age(read(text, line_list=True)) == {"all": [2, 3]}
    split = by_age(read(text, line_list=True, age_column="age"))
    assert split == {"all": [2, 3], "0-4": [1, 1], "65+": [1, 1], "unknown": [0, 1]}


@given(st.permutations(range(24)))
def test_places_ages_and_streams_are_told_apart_in_any_order(order):
    keys = [list("AB"), ["0-17", "18+"], ["cases", "deaths"], [1, 2, 3]]
    rows = pd.MultiIndex.from_product(keys, names=["location", "age", "stream", "day"])
    counts = pd.Series(np.arange(24) * 7 % 24, rows, name="value")
    curves = sw.read_epicurves(counts.iloc[order].reset_index())
    assert len(curves) == 12
    for curve in curves:
        ages = slice(None) if curve.age_group == "all" else [curve.age_group]
        own = counts.loc[[curve.location], ages, [curve.stream]].groupby("day").sum()
        assert_array_equal(curve.counts, own)


@pytest.mark.parametrize("as_versions", [False, True])
def test_the_total_has_vintages_too(as_versions):
    reports = arrivals(10, places=2, level=100)
    rows = pd.DataFrame(
        (["0-17", "18+"][age], *(SATURDAY + dt.timedelta(7 * w) for w in (week, week + late)), n)
        for (age, week, late), n in np.ndenumerate(reports)
        if week + late < 10
    ).set_axis(["age", "date", "report_date", "cases"], axis=1)
    if as_versions:
        rows["cases"] = rows.groupby(["age", "date"])["cases"].cumsum()
    total, young, old = sw.read_snapshots(rows).versions[SATURDAY + dt.timedelta(42)]
    assert_array_equal(total.counts, young.counts + old.counts)
    assert total.counts[-1] == reports[:, 6, 0].sum()


def test_real_counts_by_age(real_data):
    path = real_data / "ages" / "us_nhsn_flu.parquet"
    curves = sw.read_epicurves(path, count_column="count", locations=["01"])
    rows = pd.read_parquet(path).query("location == '01'").groupby("age_group")
    assert {c.age_group: np.nansum(c.counts) for c in curves} == rows["count"].sum().to_dict()
    assert {c.age_group: c.population for c in curves} == rows["population"].last().to_dict()
    assert {curve.kind for curve in curves} == {"admissions"}


def test_a_group_that_cannot_be_read_takes_its_location_with_it(read):
    text = "location,day,age,cases / A,1,<65,2 / A,1,65+,many / B,1,<65,3 / B,1,65+,4"
    failures = {}
    assert {curve.location for curve in read(text, on_error=failures.__setitem__)} == {"B"}
    assert list(failures) == ["A, ages 65+"]


def test_chosen_groups_have_only_their_own_people(read):
    text = "day,age,cases / 1,0-17,2 / 1,18-64,3 / 1,65+,4"
    people = {"0-17": 20, "18-64": 70, "65+": 10}
    assert read(text, where={"age": "65+"}, population=people)[0].population == 10
    assert read(text, where={"age": ["0-17", "65+"]}, population=people)[0].population == 30


def test_a_group_that_rises_smoothly_beside_falling_ones_is_no_running_total():
    rng, weeks = np.random.default_rng(1), pd.date_range("2025-07-05", periods=20, freq="7D")
    groups = {"0-64": rng.poisson(50, 20), "65+": rng.poisson(20, 20).cumsum()}
    table = pd.DataFrame({"date": weeks, **groups})
    with pytest.raises(sw.InputError, match="running totals"):
        sw.read_epicurves(table[["date", "65+"]].set_axis(["date", "cases"], axis=1))
    assert sw.read_epicurves(table)[2].counts.tolist() == groups["65+"].tolist()
