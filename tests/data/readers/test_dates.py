from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError
from abm_sandwich.data.readers.dates import parse_dates


def parsed(*texts, name="date", **options):
    days = parse_dates(pd.Series(texts, name=name), **options)
    return list(days.astype(str))


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-31",
        "2026/1/31",
        "20260131",
        "31.01.2026",
        "1/31/26",
        "31-Jan-26",
        "31JAN2026",
        "Saturday, January 31st, 2026",
        "2026-01-31T23:30:00-05:00",
        "1/31/2026 11:30 PM",
        "46053",
        "46053.75",
    ],
)
def test_spellings(text):
    assert parsed(text) == ["2026-01-31"]


@given(
    st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %B %Y", "%b %d, %Y", "%a %d %b %Y"]),
    st.sampled_from([1, 7]),
)
def test_a_run_of_dates_reads_back(start, spelling, step):
    days = [start + timedelta(step * n) for n in range(4)]
    assert parsed(*(day.strftime(spelling) for day in days)) == list(map(str, days))


def test_an_order_in_doubt_is_asked_about():
    with pytest.raises(InputError, match=r"'01/02/2026'.*--date-order"):
        parsed("01/02/2026")
    assert parsed("01/02/2026", order="day-first") == ["2026-02-01"]
    assert parsed("01/02/2026", order="month-first") == ["2026-01-02"]


def test_mixed_orders_are_refused():
    with pytest.raises(InputError, match=r"'01/14/2026' .* has the month first"):
        parsed("12/01/2026", "13/01/2026", "01/14/2026")


@pytest.mark.parametrize("text", ["2026-02-30", "2026-01", "5 Jan", "0226-01-05", "", "12", "soon"])
def test_what_is_not_a_whole_date_is_refused(text):
    with pytest.raises(InputError, match=r"row 2: .* is not a date"):
        parsed("2026-01-05", "2026-01-06", text)


@pytest.mark.parametrize(
    ("text", "name", "end"),
    [
        ("2026-W01", "week", "2026-01-04"),
        ("2026W1", "date", "2026-01-04"),
        ("2026-01", "ISO week", "2026-01-04"),
        ("2026-W01", "MMWR week", "2026-01-10"),
        ("202553", "epiweek", "2026-01-03"),
    ],
)
def test_weeks_are_dated_by_their_last_day(text, name, end):
    assert parsed(text, name=name) == [end]


def test_a_week_that_its_year_lacks():
    with pytest.raises(InputError, match="'2025-W53'"):
        parsed("2025-W53")


def test_weeks_of_an_unnamed_calendar_are_asked_about(read):
    text = "year,week,cases / 2026,1,4 / 2026,2,5"
    with pytest.raises(InputError, match="--weeks"):
        read(text)
    assert read(text, weeks="mmwr")[0].start == date(2026, 1, 10)
    assert read(text, weeks="iso")[0].start == date(2026, 1, 4)


def test_day_numbers_and_weeks_without_a_year():
    assert parsed("0", "1.0", "Day 2", name="day") == ["0", "1", "2"]
    assert parsed("1", "2", name="week") == ["7", "14"]
    with pytest.raises(InputError, match="starts a new year"):
        parsed("51", "52", "1", name="week")
