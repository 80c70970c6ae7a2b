import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError, read_epicurves
from abm_sandwich.data.readers import reading


def on_days(*days):
    return pd.DataFrame({"day": days, "cases": 1})


@pytest.mark.parametrize(
    ("days", "step", "length"),
    [
        ([1], 1, 1),
        ([1, 4], 1, 4),
        ([1, 8], 7, 2),
        ([1, 8, 29, 36], 7, 6),
        ([1, 8, 9, 12, 13], 1, 13),
    ],
)
def test_the_step_follows_the_rows(days, step, length):
    [curve] = read_epicurves(on_days(*days))
    assert (curve.step_days, len(curve)) == (step, length)
    assert np.nansum(curve.counts) == len(days)


def test_a_short_series_takes_the_files_step():
    table = on_days(1, 2, 3, 1, 8).assign(location=list("AAABB"))
    assert [curve.step_days for curve in read_epicurves(table)] == [1, 1]
    table = on_days(1, 8, 15, 8).assign(location=list("AAAB"))
    assert [curve.step_days for curve in read_epicurves(table)] == [7, 7]


@pytest.mark.parametrize(
    ("days", "message"),
    [
        ([1, 8, 15, 23, 29, 36], "row 4: '23' .* another weekday"),
        ([1, 32, 60, 91], "daily or weekly"),
        ([1, 15, 29, 43], "daily or weekly"),
        ([1, 29], "daily or weekly"),
        ([1, 4, 8, 11, 15], "daily or weekly"),
        ([*range(1, 6), *range(30_000, 30_005)], "limit of 60 years"),
    ],
)
def test_other_steps_are_refused(days, message):
    with pytest.raises(InputError, match=message):
        read_epicurves(on_days(*days))


@pytest.mark.parametrize("line_list", [False, True])
@pytest.mark.parametrize("year", ["2025", "2062", "1926", "2926", "20026"])
def test_a_mistyped_year_is_named(read, year, line_list):
    text = f"date,cases / 2026-01-05,1 / {year}-01-06,2 / 2026-01-07,3 / 2026-01-08,4"
    with pytest.raises(InputError, match=f"line 3: '{year}-01-06'"):
        read(text, line_list=line_list)


def test_a_mistyped_year_is_named_among_two_others(read):
    with pytest.raises(InputError, match="line 4: '2062-01-07'"):
        read("date,cases / 2026-01-05,1 / 2026-01-06,2 / 2062-01-07,3")


def test_too_many_points(monkeypatch):
    monkeypatch.setattr(reading, "MAX_POINTS", 50)
    with pytest.raises(InputError, match="limit of 50 days or weeks"):
        read_epicurves(on_days(1, 2, 3, 100))


@pytest.mark.parametrize("name", ["week_start", "Week beginning", "week of", "w/c", "start_date"])
def test_week_starts_become_week_ends(read, name):
    rows = "2026-01-04,4 / 2026-01-11,5 / 2026-01-18,8"
    [curve] = read(f"{name},cases / {rows}", until="2026-01-20")
    assert (str(curve.start), curve.step_days, list(curve.counts)) == ("2026-01-10", 7, [4, 5])


def test_daily_start_dates_stay(read):
    [curve] = read("start_date,cases / 2026-01-04,4 / 2026-01-05,5 / 2026-01-06,8")
    assert str(curve.start) == "2026-01-04"


def test_a_change_from_daily_to_weekly(files):
    path = files / "daily_then_weekly.csv"
    [curve] = read_epicurves(path)
    assert (curve.step_days, str(curve.end), curve.counts[-1]) == (7, "2026-03-29", 765)
    assert curve.counts.sum() == pd.read_csv(path)["cases"].sum()
    assert "daily to weekly" in curve.notes[-1]


@given(st.integers(14, 40), st.integers(1, 30), st.integers(1, 7), st.booleans())
def test_a_flat_epidemic_stays_flat_through_the_change(days, weeks, gap, is_padded):
    table = pd.Series(100.0, range(days))
    for week in range(weeks + 2):
        table[days - 1 + gap + 7 * week] = 700
    if is_padded:
        table = table.reindex(range(table.index[-1] + 1), fill_value=0)
    [curve] = read_epicurves(table.rename_axis("day"))
    assert (curve.step_days, set(curve.counts)) == (7, {700})


def test_a_change_from_weekly_to_daily():
    [curve] = read_epicurves(pd.Series({7: 70, 14: 70, 21: 70} | dict.fromkeys(range(22, 32), 10)))
    assert (curve.start, curve.step_days, list(curve.counts)) == (1, 1, [10] * 31)


def test_single_days_a_week_apart_stay_days():
    [curve] = read_epicurves(pd.Series(100, [*range(1, 15), 21, 28, 35]))
    assert (curve.step_days, np.nansum(curve.counts)) == (1, 1700)


@pytest.mark.parametrize(
    "text",
    [
        "date,cases / 2025-01-31,1 / 2025-02-28,2 / 2025-03-31,3",
        "date,cases / 2025-11,1 / 2025-12,2 / 2026-01,3",
        "date,cases / Jan 2025,1 / Feb 2025,2",
        "month,cases / 2025-01,1 / 2025-02,2",
        "year,month,cases / 2025,1,1 / 2025,2,2",
    ],
)
@pytest.mark.parametrize("line_list", [False, True])
def test_monthly_data_are_refused(read, text, line_list):
    with pytest.raises(InputError, match="monthly"):
        read(text, line_list=line_list)


def test_days_in_one_order_and_months_in_the_other(files):
    with pytest.raises(InputError, match="--date-order"):
        read_epicurves(files / "monthly_us_dates.csv")
    with pytest.raises(InputError, match="monthly"):
        read_epicurves(files / "monthly_us_dates.csv", date_order="month-first")


def test_a_monthly_location_beside_a_weekly_one(files):
    failures = {}
    [curve] = read_epicurves(files / "monthly_beside_weekly.csv", on_error=failures.__setitem__)
    assert (curve.location, curve.step_days) == ("Weekly Isle", 7)
    assert "monthly" in failures["Monthly Isle"]


def test_a_quiet_line_list_has_zeros_up_to_until(files):
    [curve] = read_epicurves(files / "line_list_quiet_end.csv", line_list=True, until="2026-03-08")
    assert (str(curve.end), curve.counts.sum(), curve.counts[-21:].sum()) == ("2026-03-08", 37, 0)


@pytest.mark.parametrize("header", ["x,Week ending (Sunday)", "week_start_date,week_end_date"])
def test_week_ends_stay(read, header):
    first = "2025-12-29" if "start" in header else ""
    assert str(read(f"{header},cases / {first},2026-01-04,4")[0].start) == "2026-01-04"


def test_weekly_reports_that_slip_by_a_day():
    reports = dict.fromkeys(range(1, 15), 100) | {21: 700, 29: 800, 35: 600, 42: 700}
    [curve] = read_epicurves(pd.Series(reports))
    assert (curve.step_days, list(curve.counts)) == (7, [700] * 6)


@pytest.mark.parametrize(
    "rows",
    [
        "week / Week of 2026-01-05 / Week of 2026-01-12 / Week of 2026-01-19",
        "date / w/c 5 Jan 2026 / w/c 12 Jan 2026 / w/c 19 Jan 2026",
        "first_day_of_week / 2026-01-05 / 2026-01-12 / 2026-01-19",
        "week / 2026-01-05/2026-01-11 / 2026-01-12/2026-01-18",
        "week / 5 Jan 2026 to 11 Jan 2026 / 12 Jan 2026 to 18 Jan 2026",
        "start_date,end_date / 2026-01-05,2026-01-11 / 2026-01-12,2026-01-18",
        "week / W02 2026 / W03 2026",
        "Meldewoche / 2026-02 / 2026-03",
    ],
)
def test_however_a_week_is_spelled_it_is_dated_by_its_last_day(read, rows):
    header, *weeks = rows.split(" / ")
    [curve] = read(" / ".join([f"{header},cases", *(f"{week},4" for week in weeks)]))
    assert (str(curve.start), curve.step_days) == ("2026-01-11", 7)


def test_a_change_from_daily_to_monthly_is_refused():
    with pytest.raises(InputError, match="monthly"):
        read_epicurves(on_days(*range(1, 32), 59, 90, 120))


def test_totals_that_come_to_be_updated_once_a_week_are_read_as_weeks():
    totals = pd.Series(np.cumsum([100] * 29 + [0, 0, 0, 0, 0, 0, 700] * 4))
    [curve] = read_epicurves(totals, cumulative=True)
    assert (curve.step_days, set(curve.counts)) == (7, {700})
