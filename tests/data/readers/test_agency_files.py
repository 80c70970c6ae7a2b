"""Layouts after those of public agencies, each with others of its kind."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import abm_sandwich as sw


@pytest.mark.parametrize("header", ["North,South", "estimate,lower,upper", "Flu A,Flu B", "1,2"])
def test_unknown_columns_of_numbers_are_asked_about(read, header):
    row = ",".join("5" * len(header.split(",")))
    with pytest.raises(sw.InputError, match=r"date in 'day'.*--count-column.*--wide"):
        read(f"day,{header} / 1,{row} / 2,{row}")


def test_an_estimate_beside_its_bounds(files):
    path = files / "estimate_and_bounds.csv"
    with pytest.raises(sw.InputError, match=r"location in 'geo_name'.*'inc', 'inc_low'"):
        sw.read_epicurves(path, weeks="iso")
    [curve] = sw.read_epicurves(path, weeks="iso", count_column="inc")
    assert (curve.location, curve.counts[-1]) == ("Valdorie", 20506)


def test_days_marked_as_still_being_reported_are_missing(files):
    [curve] = sw.read_epicurves(files / "delay_flag.csv", count_column="metric_value")
    assert np.flatnonzero(np.isnan(curve.counts)).tolist() == [65, 66, 67, 68, 69]


@pytest.mark.parametrize(
    ("name", "settled", "late"),
    [
        ("provisional", "0", "1"),
        ("Data incomplete", "", "*"),
        ("is_complete", "TRUE", "FALSE"),
        ("status", "Final", "Preliminary"),
    ],
)
def test_other_marks_of_incomplete_counts(read, name, settled, late):
    [curve] = read(f"day,ill,{name} / 1,9,{settled} / 2,8,{settled} / 3,2,{late}")
    assert_array_equal(curve.counts, [9, 8, nan])


def test_a_provisional_year_is_kept():
    table = pd.DataFrame({"week": range(1, 21), "cases": 5, "provisional": np.arange(20) > 4})
    assert sw.read_epicurves(table)[0].counts.sum() == 100


@pytest.mark.parametrize("step", [1, 7])
def test_a_table_of_only_the_days_with_cases(step):
    counts = np.random.default_rng(0).poisson(0.5, (2, 60))
    counts[0, [0, -1]] = 1
    rows = [(place, step * day, n) for (place, day), n in np.ndenumerate(counts) if n]
    curves = sw.read_epicurves(pd.DataFrame(rows, columns=["location", "day", "cases"]))
    assert_array_equal([curve.counts for curve in curves], counts)


def test_absent_days_stay_missing_if_the_table_has_zeros_or_large_counts(files):
    table = pd.read_csv(files / "only_days_with_cases.csv")
    assert not any(np.isnan(curve.counts).any() for curve in sw.read_epicurves(table))
    assert np.isnan(sw.read_epicurves(table.replace({"value": {6: 0}}))[0].counts).sum() > 100
    [large, _] = sw.read_epicurves(table.assign(value=table["value"] + 50))
    assert np.isnan(large.counts).sum() > 100
    assert "--line-list" in " ".join(large.notes)


def test_a_year_is_found_in_any_language_or_asked_for(files):
    table = pd.read_csv(files / "year_week_cjk.csv")
    options = {"date_column": "週", "count_column": "就診人次", "weeks": "mmwr"}
    [curve] = sw.read_epicurves(table, **options)
    assert (str(curve.start), str(curve.end)) == ("2024-10-05", "2025-05-17")
    with pytest.raises(sw.InputError, match="no year"):
        sw.read_epicurves(table.drop(columns="年"), **options)
    for rows in (table, table[::-1], table.drop(columns="年"), table.sort_values("週")):
        with pytest.raises(sw.InputError, match="--weeks mmwr"):
            sw.read_epicurves(rows, **options | {"weeks": None})


def test_the_cdcs_weekly_tables(files):
    path = files / "mmwr_year_and_dash.csv"
    curves = sw.read_epicurves(path, count_column="Current week")
    assert {(str(c.start), str(c.end)) for c in curves} == {("2023-01-07", "2024-07-27")}
    assert sum(curve.counts.sum() for curve in curves) == pd.read_csv(path)["Current week"].sum()


def test_other_flags_leave_a_count_missing(read):
    [curve] = read("day,cases,cases_flag / 1,,- / 2,,U / 3,,N / 4,3,")
    assert_array_equal(curve.counts, [0, nan, nan, 3])


@pytest.mark.parametrize(
    ("code", "end"),
    [
        ("2025SunW2", "2025-01-11"),
        ("2025W2", "2025-01-12"),
        ("2025WedW2", "2025-01-14"),
        ("2025ThuW2", "2025-01-15"),
        ("2025SatW2", "2025-01-17"),
    ],
)
def test_weeks_that_name_their_first_day(read, code, end):
    [curve] = read(f"Period,Value / {code},4 / {code[:-1]}3,5", date_column="Period")
    assert (str(curve.start), curve.step_days) == (end, 7)


def test_a_column_of_unknown_periods_is_not_blamed_on_one_row(read):
    with pytest.raises(sw.InputError, match=r"or a day number\. Write"):
        read("Period,Value / 2025BiW1,4 / 2025BiW2,5", date_column="Period")


@pytest.mark.parametrize("header", ["countriesAndTerritories", "Nom du pays"])
def test_any_column_of_names_beside_the_codes_names_them(files, header):
    table = pd.read_csv(files / "country_name_beside_id.csv")
    table = table.rename(columns={"countriesAndTerritories": header})
    [curve] = sw.read_epicurves(table, locations=["Norvale"])
    assert (curve.location, len(curve), curve.population) == ("NV", 30, 900_000)


def test_a_states_own_population_wins_over_its_cities(read):
    table = pd.DataFrame({"location": ["texas", "austin"], "state": "Texas", "population": [30, 2]})
    assert read("day,location,cases / 1,texas,4", population=table)[0].population == 30


@pytest.mark.parametrize("header", ["{}", "d{}", "Delay {}", "lag_{}", "value_{}w", "{} weeks"])
@pytest.mark.parametrize("form", ["new", "running", "zero-filled"])
def test_a_reporting_triangle_is_nowcast(files, header, form):
    table = pd.read_csv(files / "triangle.csv", index_col="date")
    table.columns = [header.format(delay) for delay in range(4)]
    table = {"new": table, "running": table.cumsum(axis=1), "zero-filled": table.fillna(0)}[form]
    result = sw.nowcast(sw.read_snapshots(table), draws=200)
    assert result.reported[0, -2:].tolist() == [875 + 339, 952]
    assert np.median(result.draws[:, 0, -1]) == pytest.approx(1576, rel=0.03)


def test_a_triangle_of_places_as_it_stood(files):
    table = pd.read_csv(files / "triangle.csv").rename(columns={"value_3w": "value_>2w"})
    both = pd.concat([table.assign(location=name) for name in "AB"])
    for curve in sw.read_epicurves(both, as_of="2026-01-25"):
        assert (str(curve.end), curve.counts[-2:].tolist()) == ("2026-01-25", [858 + 377, 981])


def test_a_column_for_each_release(read):
    text = "date,2026-01-06,2026-01-07 / 2026-01-05,3,8 / 2026-01-06,,4"
    assert read(text)[0].counts.tolist() == [8, 4]
    assert read(text, as_of="2026-01-06")[0].counts.tolist() == [3]


def test_a_week_in_progress_is_nowcast(files):
    result = sw.nowcast(sw.read_snapshots(files / "week_in_progress.csv"), draws=200)
    assert (result.curves[0].end, result.reported[0, -1]) == (dt.date(2026, 3, 14), 435)
    assert np.median(result.draws[:, 0, -1]) == pytest.approx(1400, rel=0.05)


def test_a_release_that_adds_nothing_was_skipped(files):
    result = sw.nowcast(sw.read_snapshots(files / "empty_release.csv"), draws=200)
    assert np.median(result.draws[:, 0, -2:], axis=0) == pytest.approx(900, rel=0.1)
    assert "skipped" in result.notes[0]


def test_tables_as_r_hands_them_over():
    days = [dt.date(2026, 1, day) for day in (5, 6, 7)]
    columns = {"date": days, "fips": pd.Categorical(["6"] * 3), "cases": np.int32([4, -(2**31), 5])}
    for source in (columns, pd.DataFrame(columns, index=["7", "8", "9"])):
        [curve] = sw.read_epicurves(source, locations=[6.0], population=1e5)
        assert (curve.start, curve.location, len(curve.notes)) == (days[0], "6", 1)
        assert_array_equal(curve.counts, [4, nan, 5])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's size from /proc")
def test_a_small_file_is_read_in_little_memory(files):
    script = (
        "import resource, sys, abm_sandwich as sw\n"
        "sw.read_epicurves(sys.argv[1])\n"
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (size + 2**28,) * 2)\n"
        "print(len(sw.read_epicurves(sys.argv[1])))"
    )
    command = [sys.executable, "-c", script, files / "counties.csv"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "3\n"


def test_a_triangles_columns_may_have_any_order_and_a_date_may_be_missing(read):
    [curve] = read("day,d2,d1,d0 / 1,1,,5 / 2,,, / 3,1,3,6 / 4,,2,7 / 5,,,8")
    assert_array_equal(curve.counts, [6, nan, 10, 9, 8])


def test_lagged_copies_of_the_counts_are_no_triangle(read):
    [curve] = read("day,cases,lag1,lag2 / 1,4,, / 2,6,4, / 3,5,6,4")
    assert curve.counts.tolist() == [4, 6, 5]


@pytest.mark.parametrize(
    "header",
    ["J+0,J+1,J+2", "Verzug 1,Verzug 2,Verzug 3", "0 days,7 days,14 days", "0.0,1.0,2.0"],
)
def test_a_triangle_shows_by_its_shape_under_any_header(read, header):
    text = f"day,{header} / 0,9,1,1 / 7,50,20,1 / 14,60,10,2 / 21,70,20, / 28,80,,"
    assert read(text)[0].counts.tolist() == [11, 71, 72, 90, 80]
    assert read(text, as_of=21)[0].counts.tolist() == [11, 71, 70, 70]


def test_numbered_columns_without_a_triangles_shape_are_asked_about(read):
    with pytest.raises(sw.InputError, match="name them d0, d1"):
        read("day,0,1,2 / 1,5,2,1 / 2,6,1,2 / 3,7,2,1")


def test_a_holidays_few_reports_are_no_release(files):
    table = pd.read_csv(files / "empty_release.csv")
    table.loc[table.index[-1], "cases"] = 3
    result = sw.nowcast(sw.read_snapshots(table), draws=200)
    assert np.median(result.draws[:, 0, -2:], axis=0) == pytest.approx(900, rel=0.1)


@pytest.mark.parametrize(
    ("header", "spelling"),
    [("연도,주차", "{}년,{}주"), ("År,Vecka", "{},{}"), ("Jahr,KW", "{},KW {}"), ("a,b", "{},S{}")],
)
def test_weeks_of_two_years_in_other_languages(read, header, spelling):
    rows = [spelling.format(*week) + ",5" for week in [(2024, 52), (2025, 1), (2025, 2)]]
    text = " / ".join([f"{header},cases", *rows])
    [curve] = read(text, date_column=header.split(",")[1], weeks="iso")
    assert (str(curve.start), str(curve.end)) == ("2024-12-29", "2025-01-12")


@pytest.mark.parametrize(
    ("name", "settled", "late"),
    [("vorläufig", "nein", "ja"), ("note", "", "Data are incomplete"), ("consolidated", "T", "F")],
)
def test_each_places_last_rows_may_be_marked_in_any_words(read, name, settled, late):
    rows = [f"A,1,9,{settled}", f"A,2,2,{late}", f"B,99,8,{settled}", f"B,100,2,{late}"]
    curves = read(" / ".join([f"location,day,cases,{name}", *rows]))
    assert_array_equal([curve.counts for curve in curves], [[9, nan], [8, nan]])


def test_a_bound_is_never_the_count(read):
    assert read("day,cases_low,cases,cases_up / 1,4,5,6")[0].counts.tolist() == [5]
    with pytest.raises(sw.InputError, match="'mean_infections', 'lower_infections'"):
        read("day,mean_infections,lower_infections / 1,5,4")


@pytest.mark.parametrize(
    "bands",
    [
        ["05. Sep", "Okt 14"],
        ["5/9/2026", "10/14/2026"],
        [dt.datetime(2026, 9, 5), dt.datetime(2014, 10, 1)],
        ["46151", '="10-14"'],
    ],
)
def test_bands_that_a_spreadsheet_has_made_dates(bands):
    wide = pd.DataFrame([[1, 1, 2, 3, 4]], columns=["day", "0-4", *bands, "15+"])
    for table in (wide, wide.melt("day", var_name="age")):
        found = {curve.age_group: curve.counts[0] for curve in sw.read_epicurves(table)}
        assert found == {"all": 10, "0-4": 1, "5-9": 2, "10-14": 3, "15+": 4}


def test_streams_with_flags_percent_signs_or_a_column_for_each_date(read):
    flagged = read("day,stream,n,flag / 1,a,,- / 1,b,2, / 2,a,3, / 2,b,,-")
    assert [curve.counts.tolist() for curve in flagged] == [[0, 3], [2, 0]]
    rows = " / ".join(f"1,{name},4" for name in "abcd")
    assert read(f"day,stream,n / 1,positive,4.5% / {rows}")[0].measure == "percentage"
    by_date = read("stream,2026-01-03,2026-01-10 / cases,5,7 / deaths,1,0")
    assert [(c.stream, c.counts[0]) for c in by_date] == [("cases", 5), ("deaths", 1)]


def test_new_cases_beside_totals_stay_as_they_are(read):
    names = ["new_cases", "total_deaths"]
    curves = read(
        f"day,{','.join(names)} / 1,5,1 / 2,7,3 / 3,6,8", count_column=names, cumulative=True
    )
    assert_array_equal([curve.counts for curve in curves], [[5, 7, 6], [nan, 2, 5]])
