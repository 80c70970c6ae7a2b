import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from abm_sandwich import InputError, read_epicurves
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.data.scales import as_counts

SEEDS = st.integers(0, 10_000)


def daily(counts):
    return pd.DataFrame({"day": np.arange(len(counts)), "cases": counts})


def test_totals_with_a_correction_are_refused_and_both_ways_on_work(files):
    path = files / "totals_with_one_dip.csv"
    with pytest.raises(InputError, match=r"--cumulative.*--new-cases"):
        read_epicurves(path, count_column="cases")
    assert np.nansum(read_epicurves(path, cumulative=True)[0].counts) == 1100 - 317
    assert read_epicurves(path, cumulative=False)[0].counts[-1] == 1100


@given(SEEDS, st.sampled_from([20, 200]), st.integers(30, 120), st.sampled_from([0, 10_000]))
def test_totals_of_a_steady_epidemic_are_refused(seed, level, days, earlier):
    totals = earlier + np.random.default_rng(seed).poisson(level, days).cumsum()
    with pytest.raises(InputError, match="running totals"):
        read_epicurves(daily(totals))


def test_most_short_totals_are_refused_and_hardly_any_short_growth():
    def refused(series):
        try:
            return not read_epicurves(daily(series))
        except InputError:
            return True

    rng = np.random.default_rng(0)
    totals = (100 + rng.poisson(30, (40, 12)).cumsum(axis=1)).tolist()
    growth = rng.poisson(10 * np.exp(np.outer(rng.uniform(0.1, 0.5, 40), range(12)))).tolist()
    assert sum(map(refused, totals)) >= 32
    assert sum(map(refused, growth)) <= 1


@pytest.mark.parametrize(
    ("header", "flags", "last"),
    [
        ("status", "final,final,Pending", nan),
        ("pending", "no,no,yes", nan),
        ("pending", "0,5,1", 4),
    ],
)
def test_a_pending_count_is_missing(read, header, flags, last):
    rows = (f"{day},{6 - day},{flag}" for day, flag in enumerate(flags.split(",")))
    assert_array_equal(read(" / ".join([f"day,cases,{header}", *rows]))[0].counts, [6, 5, last])


def test_other_ages_count_in_the_total_and_a_column_that_is_left_out_is_named(read):
    curves = read("day,0-17,18+,Other,Unknown,tests / 1,1,2,4,8,90 / 2,2,3,0,0,95")
    counts = {curve.age_group: list(curve.counts) for curve in curves}
    assert (counts["all"], counts["unknown"]) == ([15, 5], [12, 0])
    assert "'tests'" in curves[0].notes[0]


def test_a_repeated_row_of_unknown_age_counts_once(read):
    curves = read("day,age,cases / 1,0-17,1 / 1,18+,2 / 1,NA,4 / 1,NA,4 / 1,other,4")
    assert list(curves[0].counts) == [11]


def test_beds_beside_new_cases_are_a_level_that_is_averaged_over_days_and_summed_over_ages():
    table = pd.DataFrame(
        {"day": np.tile(np.arange(1, 29), 2), "age": np.repeat(["<65", "65+"], 28)}
    )
    table["occupied_beds"] = np.repeat([10, 30], 28) + (table["day"] - 1) // 7
    table["cases"] = table["day"].where(table["day"] % 7 == 0)
    curves = read_epicurves(table, count_column=["occupied_beds", "cases"])
    assert (curves[0].measure, list(curves[0].counts)) == ("level", [40, 42, 44, 46])
    assert Knowledge().delay_of(as_counts(curves)[0][0]) == (6, 19)


def test_wastewater_that_is_sampled_on_any_weekday_is_read_into_the_weeks():
    rows = [(day, "admissions", day) for day in range(7, 43, 7)]
    rows += [(day, "wastewater", day) for day in (1, 10, 17, 23, 31, 38)]
    _, water = read_epicurves(pd.DataFrame(rows, columns=["day", "stream", "value"]))
    assert (water.start, list(water.counts)) == (7, [1, 10, 17, 23, 31, 38])


@pytest.mark.parametrize(
    ("header", "delay"), [("date", (0, 0)), ("onset_date", (0, 0)), ("report_date", (1, 7))]
)
def test_cases_that_are_dated_by_report_have_a_delay(read, header, delay):
    [curve] = read(f"{header},cases / 2026-01-05,4 / 2026-01-06,3")
    assert Knowledge().delay_of(curve) == delay
    assert Knowledge(delay_days=2).delay_of(curve) == (2, 2)


@given(SEEDS, st.floats(0, 0.2), st.integers(5, 40), st.booleans())
def test_growth_is_read_as_new_cases(seed, growth, days, is_noisy):
    means = 10 * np.exp((0.03 + growth) * np.arange(days))
    counts = np.random.default_rng(seed).poisson(means) if is_noisy else means.round()
    assert_array_equal(read_epicurves(daily(counts))[0].counts, counts)


@pytest.mark.parametrize(
    "name",
    ["total_cases", "totalcases", "cases_todate", "accumulated", "cummulative", "Gesamtfälle"],
)
@pytest.mark.parametrize(
    "totals",
    [[3, 8, 9], [10, 25, 24, 80, 130], [40] * 6, (10 * 1.2 ** np.arange(30)).round()],
    ids=["short", "corrected", "quiet", "growing"],
)
def test_totals_named_as_such_are_refused_even_if_chosen(name, totals):
    table = daily(totals).rename(columns={"cases": name})
    for chosen in (None, name):
        with pytest.raises(InputError, match=r"--cumulative.*--new-cases"):
            read_epicurves(table, count_column=chosen)
    assert np.nansum(read_epicurves(table, cumulative=True)[0].counts) == totals[-1] - totals[0]
    assert_array_equal(read_epicurves(table, cumulative=False)[0].counts, totals)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("day,measure,value / 1,cumulative,4 / 2,cumulative,9 / 3,cumulative,20", {}),
        ("day,cases / ,to date / 1,4 / 2,9 / 3,20", {}),
        ("day,A total,B total / 1,4,1 / 2,9,2 / 3,20,5", {"wide": True}),
    ],
)
def test_other_labels_can_name_totals(read, text, options):
    with pytest.raises(InputError, match="running totals"):
        read(text, **options)


def test_a_total_of_groups_is_no_running_total(read):
    text = "day,sex,cases / 1,Total,4 / 2,Total,9 / 3,Total,20"
    assert read(text, where={"sex": "total"})[0].notes == ()
    [curve] = read("day,total / 1,4 / 2,9 / 3,5 / 4,8 / 5,6", count_column="total")
    assert list(curve.counts) == [4, 9, 5, 8, 6]


def test_a_measure_chosen_in_another_letter_case_keeps_its_meaning(read):
    [curve] = read("day,Type,value / 1,percent,4.5 / 1,people,90", where={"type": "percent"})
    assert curve.measure == "percentage"


def test_one_location_of_totals_does_not_stop_the_others():
    counts = np.random.default_rng(1).poisson(30, 40)
    table = pd.DataFrame({"day": range(40), "A": counts, "B": counts, "C": counts.cumsum()})
    failures = {}
    assert [
        c.location for c in read_epicurves(table, wide=True, on_error=failures.__setitem__)
    ] == ["A", "B"]
    assert "--cumulative" in failures["C"]


def test_totals_on_irregular_dates_keep_every_case(files):
    [curve] = read_epicurves(files / "irregular_totals.csv", cumulative=True)
    assert_allclose(curve.counts, [nan] + [10] * 46)


@given(st.lists(st.tuples(st.integers(1, 13), st.integers(0, 99)), min_size=2, max_size=20))
def test_the_rises_add_up_whatever_the_dates(reports):
    days, totals = np.cumsum(reports, axis=0).T
    [curve] = read_epicurves(pd.DataFrame({"day": days, "cases": totals}), cumulative=True)
    assert np.nansum(curve.counts) == pytest.approx(totals[-1] - totals[0])


@pytest.mark.parametrize(
    ("cell", "count", "ends"),
    [
        ("<5", 2, (0, 4)),
        ("< 11", 5, (0, 10)),
        ("≤5", 2.5, (0, 5)),
        ("1 to 4", 2.5, (1, 4)),
        ("10-14", 12, (10, 14)),
        ("<5*", 2, (0, 4)),
        ("[c]", 2.5, (0, 5)),
        ("50+", nan, (50, np.inf)),
        ("fewer than 3", 1, (0, 2)),
        ("*", 2.5, (0, 5)),
        (">100", nan, (101, np.inf)),
    ],
)
def test_a_suppressed_count_is_a_range(read, cell, count, ends):
    [curve] = read(f"day,cases / 1,6 / 2,{cell} / 3,9")
    assert_array_equal(curve.counts, [6, count, 9])
    assert curve.suppressed == {1: ends}
    assert curve.until(1).suppressed == {}


def test_a_mark_among_large_counts_is_missing(read):
    assert_array_equal(read("day,cases / 1,600 / 2,* / 3,900")[0].counts, [600, nan, 900])


@pytest.mark.parametrize(("monday", "weekend"), [(240, 0), (80, nan)])
def test_absent_weekends_are_zero_only_if_monday_holds_them(monday, weekend):
    table = daily([monday, 80, 80, 80, 80, nan, nan] * 3).dropna()
    assert_array_equal(read_epicurves(table)[0].counts[4:8], [80, weekend, weekend, monday])


@pytest.mark.parametrize(
    ("text", "measure"),
    [
        ("day,percent_positive / 1,4.5 / 2,6", "percentage"),
        ("day,% ILI / 1,4.5 / 2,6", "percentage"),
        ("day,value / 1,4.5% / 2,6 %", "percentage"),
        ("day,value / ,% / 1,4.5 / 2,6", "percentage"),
        ("day,unit,value / 1,percent,4.5 / 2,percent,6", "percentage"),
        ("day,target,value / 1,prop ed visits,0.04 / 2,prop ed visits,0.06", "share"),
        ("day,value / 1,0.04 / 2,0.06", "share"),
        ('day,"cases per 100,000" / 1,45 / 2,60', "rate"),
        ("day,weekly_rate / 1,4.5 / 2,6", "rate"),
        ("day,cases / 1,0.25 / 2,0.5", "count"),
        ("day,value / 1,4.5 / 2,6", "count"),
        ("day,cases,case_rate / 1,4,0.2 / 2,6,0.3", "count"),
    ],
)
def test_what_the_numbers_measure(read, text, measure):
    assert read(text)[0].measure == measure
    assert read(text, cumulative=False)[0].measure == "count"


def test_a_percentage_is_not_taken_for_people(read):
    [curve] = read("day,value / 1,4.5% / 2,6%")
    assert (list(curve.counts), curve.upper_bound) == ([4.5, 6], 100)
    with pytest.raises(InputError, match="is a percentage"):
        curve.require_counts()


@pytest.mark.parametrize(
    "text",
    [
        'day,cases / 1,9.8E+02 / 2,"1,040"',
        "day;cases / 1;9.8E+02 / 2;1.040",
        "day;cases / 1;9,8E+02 / 2;1040",
    ],
)
def test_scientific_notation(read, text):
    assert list(read(text)[0].counts) == [980, 1040]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("population (thousands)", "3400"),
        ("Population ('000)", "3,400"),
        ("population (10 000)", "340"),
        ("pop_millions", "3.4"),
        ("Population 2020", "3,400,000"),
    ],
)
def test_a_population_has_its_headers_unit(read, name, cell):
    table = pd.DataFrame({"location": ["Utah"], name: [cell]})
    assert read("day,location,cases / 1,Utah,4", population=table)[0].population == 3_400_000
    assert read(f'day,cases,{name} / 1,4,"{cell}"')[0].population == 3_400_000


@pytest.mark.parametrize("name", ["pop_density", "population per km2", "pop %", "pop over 65"])
def test_a_density_is_no_population(read, name):
    with pytest.raises(InputError, match="counts all people"):
        read(
            "day,location,cases / 1,A,4", population=pd.DataFrame({"location": ["A"], name: [120]})
        )


@pytest.mark.parametrize("shape", [np.inf, 15], ids=["Poisson", "overdispersed"])
def test_totals_of_a_growing_epidemic_are_told_from_its_new_cases(shape):
    rng, means = np.random.default_rng(0), 5 * np.exp(0.15 * np.arange(30))
    refused = {"new": 0, "totals": 0}
    for _ in range(20):
        new = rng.poisson(means if np.isinf(shape) else rng.gamma(shape, means / shape))
        for kind, numbers in (("new", new), ("totals", new.cumsum())):
            try:
                read_epicurves(daily(numbers))
            except InputError:
                refused[kind] += 1
    assert refused["new"] == 0
    assert refused["totals"] >= 17


def test_short_totals_are_refused_together():
    totals = 300 + np.random.default_rng(0).poisson(20, (12, 10)).cumsum(axis=0)
    with pytest.raises(InputError, match="running totals"):
        read_epicurves(
            pd.DataFrame(totals, columns=list("ABCDEFGHIJ")).rename_axis("day"), wide=True
        )


@pytest.mark.parametrize("name", ["cases", "confirmed"])
def test_a_column_beside_its_new_cases_is_their_total(read, name):
    text = f"day,{name},new_{name} / 1,14,4 / 2,23,9 / 3,28,5"
    assert list(read(text)[0].counts) == [4, 9, 5]
    assert list(read(text, cumulative=True)[0].counts[1:]) == [9, 5]
    with pytest.raises(InputError, match="running totals"):
        read(text, count_column=name)


def test_a_title_can_name_totals(read):
    with pytest.raises(InputError, match="the title suggests running totals"):
        read("Cumulative cases of measles /  / day,cases / 1,3 / 2,7 / 3,12")


def test_a_total_that_often_falls_is_new_cases(read):
    [curve] = read("day,Total admissions / 1,4 / 2,9 / 3,5 / 4,8 / 5,6")
    assert list(curve.counts) == [4, 9, 5, 8, 6]


def test_sums_over_a_rolling_week_are_not_a_days_cases(read):
    with pytest.raises(InputError, match="several days"):
        read("day,cases_last_7_days / 1,70 / 2,74 / 3,71")
    assert list(read("day,cases_last_7_days / 7,70 / 14,74 / 21,71")[0].counts) == [70, 74, 71]
    assert list(read("day,cases,cases_7day_sum / 1,9,70 / 2,12,74")[0].counts) == [9, 12]


def test_a_small_population_with_a_fraction_is_refused(read):
    with pytest.raises(InputError, match="thousands or millions"):
        read("day,cases,population / 1,4,3.4")


@pytest.mark.parametrize(
    "week", [[240, 80, 80, 80, 80, nan, nan], [240, nan, 160, nan, 160, nan, nan]]
)
def test_days_without_reports_may_begin_midway(week):
    table = daily([80] * 26 + [nan, nan] + week * 4 + [240]).dropna()
    assert read_epicurves(table)[0].counts[-7:].sum() == 7 * 80


def test_a_seasons_rise_among_other_locations_is_read_as_new_cases():
    rng = np.random.default_rng(1)
    rise = rng.poisson(20 + 4 * np.arange(20)).cumsum()
    rise[-1] *= 0.9
    weeks = np.datetime64("2025-09-06") + 7 * np.arange(20)
    with pytest.raises(InputError, match="running totals"):
        read_epicurves({"date": weeks, "cases": rise})
    table = {"date": weeks, "Alder": rise, "Birch": rng.poisson(40, 20), "Elm": rng.poisson(9, 20)}
    assert read_epicurves(table, wide=True)[0].counts.tolist() == rise.tolist()
