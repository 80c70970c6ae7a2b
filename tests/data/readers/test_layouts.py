import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from abm_sandwich import InputError, read_epicurves


def by_location(curves):
    return {curve.location: list(curve.counts) for curve in curves}


def test_a_column_for_each_location(files):
    curves = read_epicurves(files / "wide.csv", wide=True)
    assert by_location(curves) == {
        "Nord": [4, 7, 12],
        "=Süd": [9, 14, 20],
        "<b>West</b>": [1, 0, 3],
    }
    assert {curve.step_days for curve in curves} == {7}


@pytest.mark.parametrize("names", ["IA,ID,IL", "Long Beach,Day County,New York", "01001,01003,7"])
def test_no_location_is_lost_to_its_name(read, names):
    curves = read(f"date,{names},Total / 2026-01-05,1,2,3,6", wide=True)
    assert by_location(curves) == dict(zip(names.split(","), [[1], [2], [3]], strict=True))


def test_a_column_for_each_date(read):
    text = "Hospital,1/12/26,1/13/26 / A,1,2 / B,3,4 / Total,4,6"
    with pytest.raises(InputError, match=r"--location-column Hospital.*--stream-column"):
        read(text)
    curves = read(text, location_column="Hospital")
    assert by_location(curves) == {"A": [1, 2], "B": [3, 4]}
    assert str(curves[0].start) == "2026-01-12"


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("NewCases,deaths", {}),
        ("new_cases,total_cases", {}),
        ("value,weekly_rate", {}),
        ("Cases,Cases (7-day avg)", {}),
        ("ill,age", {"count_column": "ILL"}),
    ],
)
def test_the_count_is_found(read, header, options):
    assert by_location(read(f"day,{header} / 1,4,90 / 2,5,95", **options)) == {"all": [4, 5]}


def test_cumulative_picks_the_running_total(read):
    [curve] = read("day,new_cases,total_cases / 1,9,90 / 2,9,95", cumulative=True)
    assert_array_equal(curve.counts, [nan, 5])


@pytest.mark.parametrize("header", ["cases,admissions", "confirmed,probable", "tests,deaths"])
def test_two_possible_counts_are_asked_about(read, header):
    with pytest.raises(InputError, match="--count-column"):
        read(f"day,{header} / 1,4,90")
    assert len(read(f"day,{header} / 1,4,90", wide=True)) == 2


def test_a_line_list_is_not_taken_for_a_wide_table(read):
    with pytest.raises(InputError, match="--line-list"):
        read("id,date,weight,height / 1,2026-01-05,70,180 / 2,2026-01-06,60,170")


def test_two_columns_of_dates_are_asked_about(read):
    text = "onset_date,test_date / ,2026-01-07 / 2026-01-05,2026-01-07"
    with pytest.raises(InputError, match="--date-column"):
        read(text, line_list=True)
    [curve] = read(text, line_list=True, date_column="onset_date")
    assert list(curve.counts) == [1]
    assert "1 row without a date" in curve.notes[0]


def test_a_line_lists_locations_share_its_period(read):
    text = "date,county,n / 2026-01-05,A,2 / 2026-01-05,A,3 / 2026-01-07,B,4"
    assert by_location(read(text, line_list=True)) == {"A": [2, 0, 0], "B": [0, 0, 1]}
    summed = read(text, line_list=True, count_column="n")
    assert by_location(summed) == {"A": [5, 0, 0], "B": [0, 0, 4]}


def test_counties_of_one_name_stay_apart(read):
    text = "day,state,county,cases / 1,Ohio,Lake,1 / 1,Utah,Lake,2 / 1,Ohio,Erie,3"
    assert by_location(read(text)) == {"Lake, Ohio": [1], "Lake, Utah": [2], "Erie, Ohio": [3]}


def test_subtotals_are_left_out(read):
    text = "location,day,cases / A,1,4 / A,Total,4 / B,1,5 / B,Total,5"
    assert by_location(read(text)) == {"A": [4], "B": [5]}


def test_companions_covariates_and_reporting_days(read):
    [curve] = read(
        "day,cases,well,rain,open / 1,4,1,-2.5,yes / 2,0,0,3,no / 4,6,2,1,yes",
        companions={"recoveries": "well"},
        covariates=["rain"],
        reported_column="open",
    )
    assert_array_equal(curve.counts, [4, nan, nan, 6])
    assert_array_equal(curve.companions["recoveries"], [1, nan, nan, 2])
    assert_array_equal(curve.covariates["rain"], [-2.5, 3, nan, 1])


def test_an_unknown_column_lists_the_known(read):
    with pytest.raises(InputError, match=r"no column 'ill'.*'day', 'cases'"):
        read("day,cases / 1,4", count_column="ill")


@pytest.mark.parametrize("name", ["Total cases", "cumcases", "cases_to_date", "cumulative_new"])
def test_running_totals_are_never_silently_new_cases(read, name):
    text = f"day,{name} / 1,4 / 2,9"
    with pytest.raises(InputError, match="--cumulative"):
        read(text)
    assert "--cumulative" in read(text, count_column=name)[0].notes[0]


def test_equal_counts_of_two_things_are_not_a_repeat(read):
    with pytest.raises(InputError, match=r"'ward': 'A', 'B'.*--location-column ward"):
        read("day,ward,cases / 1,A,3 / 1,B,3")


def test_a_location_that_starts_after_until_stays_a_location(read):
    curves = read("day,A,B / 1,3, / 2,3,4", until=1, wide=True)
    assert [curve.location for curve in curves] == ["A", "B"]


def test_dates_in_parts(read):
    [curve] = read("Year,Month,Day,Cases / 2026,1,31,3 / 2026,Feb,1,4")
    assert (str(curve.start), list(curve.counts)) == ("2026-01-31", [3, 4])
