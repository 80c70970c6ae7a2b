"""Dates, day numbers and weeks as people and spreadsheets spell them."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass

import epiweeks
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.columns import DATE_NAMES, WEEK_NAMES, has_word, plain_name
from abm_sandwich.data.readers.messages import cell_at
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import day_number

DATE_ORDERS = ("day-first", "month-first")
WEEK_SYSTEMS = {"mmwr": "cdc", "iso": "iso"}  # with their names in epiweeks

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_TIME = r"(?i)(?:T|,? +)\d\d?:\d\d.*$"
_WEEKDAY_OR_ORDINAL = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)")
_WEEK = re.compile(r"(\d{4})[-/ _]*(?:w|ew|week|kw)? ?(\d\d?)", re.I)
# A serial date's fraction is its time of day.
_WHOLE = re.compile(r"(?:day|week)? ?(-?\d{1,8})(?:[.,]0*|(?<=\d{5})[.,]\d+)?", re.I)
_SERIALS = range(20_000, 80_000)  # a spreadsheet's numbers for the years 1954 to 2118
_SERIAL_OF_1970 = 25_569
_YEARS = range(1600, 2200)


@dataclass(frozen=True)
class Days:
    """A column's days, as `day_number` counts them; NaN where a cell is not a day."""

    numbers: NDArray[np.float64]
    is_dated: bool = True
    is_weekly: bool = False
    notes: tuple[str, ...] = ()


def parse_dates(
    cells: pd.Series, *, order: str | None = None, weeks: str | None = None
) -> pd.Series:
    """The timestamps, or else the day numbers, in a column of `read_table`.

    A week gives its last day. `order` is "day-first" or "month-first" and `weeks` is "mmwr" or
    "iso", for a column that does not show which. A cell that is not a day is refused.
    """
    days = scan_days(cells, order=order, weeks=weeks)
    unreadable = np.isnan(days.numbers)
    if unreadable.any():
        raise InputError(not_a_day(cells, int(unreadable.argmax())))
    numbers = days.numbers.astype(np.int64)
    values = numbers.astype("datetime64[D]") if days.is_dated else numbers
    return pd.Series(values, index=cells.index, name=cells.name)


def scan_days(cells: pd.Series, *, order: str | None = None, weeks: str | None = None) -> Days:
    """As `parse_dates`, but marking the cells that are not days."""
    for name, value, choices in (("order", order, DATE_ORDERS), ("weeks", weeks, WEEK_SYSTEMS)):
        if value not in (None, *choices):
            raise InputError(f"The dates' {name} must be {' or '.join(choices)}, got {value!r}.")
    has_times = cells.str.contains(":", regex=False).any()
    codes, distinct = pd.factorize(cells.str.replace(_TIME, "", regex=True) if has_times else cells)
    texts = list(distinct.str.normalize("NFKC"))
    name = plain_name(str(cells.name))
    says_week = name in WEEK_NAMES or has_word(name, ["week", "epiweek"])

    def most(is_such: Sequence[object]) -> bool:
        return 2 * sum(map(bool, is_such)) >= max(1, sum(map(bool, texts)))

    week_labels = [_WEEK.fullmatch(text) for text in texts]
    has_letter = [label and not label[0][4:].strip("-/ _").isdigit() for label in week_labels]
    wholes = [_WHOLE.fullmatch(text) for text in texts]
    if most(has_letter) or (
        (says_week or weeks) and most([label and len(label[0]) > 5 for label in week_labels])
    ):
        system = weeks or _week_system(cells, is_iso_spelling=most(has_letter))
        note = f"Dated each {system.upper()} week by its last day."
        numbers = np.array([_week_end(label, system) for label in week_labels])
        return Days(numbers[codes], is_weekly=True, notes=(note,))
    if most([whole and len(whole[1]) < len("YYMMDD") for whole in wholes]):
        numbers = np.array([float(whole[1]) if whole else np.nan for whole in wholes])
        return _counted_days(numbers[codes], cells, says_week)
    numbers, notes = _calendar_days(texts, codes, cells, order)
    return Days(numbers[codes], is_weekly=says_week, notes=notes)


def is_date(text: str) -> bool:
    """Whether the text is a whole calendar date, in either order of day and month."""
    text = re.sub(_TIME, "", text)
    return any(not np.isnan(_calendar_day(text, order)) for order in DATE_ORDERS)


def not_a_day(cells: pd.Series, position: int) -> str:
    return (
        f"{cell_at(cells, position)} is not a date, a week or a day number like the others. "
        "Write dates as in 2026-01-31, or remove the row."
    )


def _counted_days(numbers: NDArray[np.float64], cells: pd.Series, says_week: bool) -> Days:
    name = plain_name(str(cells.name))
    says_date = name in DATE_NAMES or has_word(name, ["date"])
    if (says_date or says_week) and int(np.nanmedian(numbers)) in _SERIALS:
        note = "Took the numbers in the date column for a spreadsheet's serial dates."
        return Days(numbers - _SERIAL_OF_1970, is_weekly=says_week, notes=(note,))
    if says_week:
        new_year = np.isin(numbers[:-1], (52, 53)) & (numbers[1:] == 1)
        if numbers[0] > 1 and new_year.any():
            raise InputError(
                f"{cell_at(cells, int(new_year.argmax()) + 1)} starts a new year. "
                "Add a column named 'year'."
            )
        note = "The weeks have no year, so week 1 is read as day 7, week 2 as day 14, and so on."
        return Days(7 * numbers, is_dated=False, is_weekly=True, notes=(note,))
    return Days(numbers, is_dated=False)


def _week_system(cells: pd.Series, is_iso_spelling: bool) -> str:
    name = plain_name(str(cells.name))
    if re.search(r"mmwr|cdc|\bepi", name):
        return "mmwr"
    if is_iso_spelling or re.search(r"\biso|woche", name):
        return "iso"
    raise InputError(
        f"{cell_at(cells, 0)} could be an MMWR week, which ends on Saturday, or an ISO week, "
        "which ends on Sunday. Give --weeks mmwr or --weeks iso."
    )


def _week_end(label: re.Match[str] | None, system: str) -> float:
    if label is None or int(label[1]) not in _YEARS:
        return np.nan
    try:
        week = epiweeks.Week(int(label[1]), int(label[2]), WEEK_SYSTEMS[system])
    except ValueError:
        return np.nan
    return day_number(week.enddate())


def _calendar_days(
    texts: list[str], codes: NDArray[np.intp], cells: pd.Series, order: str | None
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    readings = {
        candidate: np.array([_calendar_day(text, candidate) for text in texts])
        for candidate in DATE_ORDERS
    }
    if order:
        return readings[order], ()
    day_first, month_first = readings.values()
    if np.array_equal(day_first, month_first, equal_nan=True):
        return day_first, ()

    readable = ~(np.isnan(day_first) & np.isnan(month_first))
    differs = readable & (day_first != month_first)
    orders = [name for name, days in readings.items() if not np.isnan(days[readable]).any()]
    if len(orders) == 1:
        return readings[orders[0]], ()
    if not orders:
        first, second = (int((np.isnan(d) & readable)[codes].argmax()) for d in readings.values())
        raise InputError(
            f"{cell_at(cells, first)} has the month first, but {cells.iloc[second]!r} has the day "
            "first. Write all dates one way, as in 2026-01-31."
        )
    orders = [name for name in orders if _has_usual_steps(readings[name][readable])]
    if len(orders) != 1:
        raise InputError(
            f"{cell_at(cells, int(differs[codes].argmax()))} could have the day or the month "
            "first. Write dates as in 2026-01-31, or give --date-order day-first or month-first."
        )
    note = f"Read the dates {orders[0]}, the only order that gives daily or weekly steps."
    return readings[orders[0]], (note,)


def _has_usual_steps(days: NDArray[np.float64]) -> bool:
    return bool(np.isin(np.diff(np.unique(days)), (1, 7)).any())


def _calendar_day(text: str, order: str) -> float:
    text = _WEEKDAY_OR_ORDINAL.sub("", text.lower())
    if re.fullmatch(r"\d{8}(?:\.0)?", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:8]}"
    parts = re.findall(r"\d+|[a-z]+", text)
    if len(parts) != 3 or max(map(len, parts)) > len("september"):
        return np.nan

    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = parts
    elif parts[0].isalpha() or (order == "month-first" and parts[1].isdigit()):
        month, day, year = parts
    else:
        day, month, year = parts
    if len(month) >= 3:
        month = next((str(n) for n, name in enumerate(_MONTHS, 1) if name.startswith(month)), "")
    try:
        if len(year) == 2:
            year = str(dt.datetime.strptime(year, "%y").year)
        date = dt.date(int(year), int(month), int(day))
    except ValueError:
        return np.nan
    return day_number(date) if date.year in _YEARS else np.nan
