"""A day is a calendar date or, for counts without dates, a day number."""

import datetime as dt
from numbers import Real

from abm_sandwich.errors import InputError

Day = dt.date | int

_EPOCH = dt.date(1970, 1, 1)


def as_day(value: object) -> Day:
    """Convert a date, a timestamp, a whole number or the ISO spelling of one to a `Day`."""
    if isinstance(value, dt.datetime):
        return value.date()
    if isinstance(value, dt.date):
        return value
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    text = str(value).strip()
    try:
        is_number = text.removeprefix("-").isdigit() and len(text) < len("YYYYMMDD")
        return int(text) if is_number else dt.datetime.fromisoformat(text).date()
    except ValueError:
        raise InputError(f"{text!r} is not a date as in 2026-02-01, nor a day number.") from None


def day_number(day: Day) -> int:
    """Count a date's days since 1970, as numpy does. A day number is returned as it is."""
    return (day - _EPOCH).days if isinstance(day, dt.date) else day
