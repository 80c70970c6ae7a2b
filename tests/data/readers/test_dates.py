from datetime import date, timedelta

import pandas as pd
import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import InputError, read_epicurves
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
    texts = [day.strftime(spelling) for day in days]
    order = "month-first" if spelling.startswith("%m") else "day-first"
    assert parsed(*texts, order=order if step == 1 else None) == list(map(str, days))


@given(st.integers(20_000, 70_000), st.sampled_from([1, 7]))
def test_a_run_of_serial_dates(first, step):
    serials = range(first, first + 12 * step, step)
    assert parsed(*map(str, serials)) == [str(date(1899, 12, 30) + timedelta(n)) for n in serials]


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
    with pytest.raises(InputError, match="a week of another year"):
        parsed("51", "52", "1", name="week")


@given(
    st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["de", "fr", "es", "pt", "it", "nl", "sv", "tr", "ru", "el", "hu", "fi", "ja"]),
    st.sampled_from(["medium", "long", "full"]),
)
def test_month_names_in_other_languages(start, language, length):
    days = [start + timedelta(7 * n) for n in range(10)]
    assert parsed(*(format_date(day, length, language) for day in days)) == list(map(str, days))


def test_a_month_name_that_languages_disagree_on():
    with pytest.raises(InputError, match="different languages"):
        parsed("5 listopada 2026")
    assert parsed("5 listopada 2026", "5 grudnia 2026") == ["2026-11-05", "2026-12-05"]


def test_week_codes_under_any_name_ask_for_their_calendar(files):
    path = files / "week_code_column.csv"
    with pytest.raises(InputError, match="--weeks"):
        read_epicurves(path, date_column="SE")
    assert read_epicurves(path, date_column="SE", weeks="mmwr")[0].start == date(2026, 1, 10)


def test_week_53_suggests_the_calendar_that_has_it(files):
    with pytest.raises(InputError, match=r"ISO 2025 has 52 weeks.*--weeks mmwr"):
        read_epicurves(files / "week_53_not_iso.csv", weeks="iso")
