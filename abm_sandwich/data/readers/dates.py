"""Read dates, day numbers and weeks as people and spreadsheets spell them."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.columns import DAY_NAMES, has_word, plain_name
from abm_sandwich.data.readers.messages import cell_at, source_of
from abm_sandwich.data.readers.months import MONTH_WORDS, full_year, with_month_numbers
from abm_sandwich.data.vintages import numbered_day
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day, day_number

DATE_ORDERS = ("day-first", "month-first")
# The weekday on which each system's weeks start, from Monday as 0. DHIS2 writes `2025SunW2`.
WEEK_SYSTEMS = {"mmwr": 6, "iso": 0}
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_WEEK_STARTS = WEEK_SYSTEMS | {day: number for number, day in enumerate(_WEEKDAYS)}

_TIME = r"(?i)(?:T|,? +|(?<=[a-z]\d{4}):)\d\d?:\d\d.*$"
_SAYS_WEEK = r"week|woche|semana|semaine|settimana|vecka|[週周]|\b(?:kw|wk|se|uge|uke)\b"
_SAYS_START = (
    r"start|begin|commenc|first day|^(week of|w ?c|from|semaine du|semana del?|woche vom)\b(?! \D)"
    r"|anfang|inicio|inizio|debut|^(?!.*end).*monday"
)
_MONTHLY = re.compile(
    r"\d{4}(?:\D{1,2}[1-9]|\D{0,2}(?:0[1-9]|1[0-2]))|(?:\d\d?\W|[^\W\d]{3,}\W*)\d{4}"
    r"|(?!Day)[A-Z][a-z]{2}-\d\d"  # as a spreadsheet shows a month
)
_WEEK_MARK = rf"(?:{'|'.join(_WEEKDAYS)}|e|k)?w|wk|week|se?|v|第"
WEEK_NUMBER = rf"(?i:(?:(?:{_WEEK_MARK})\.?[ -]?)?(\d\d?)(?:\.0|[週周주])?)"
_WEEK = re.compile(rf"(\d{{4}})[-/ _年년]*{WEEK_NUMBER}")
_WEEK_THEN_YEAR = re.compile(rf"^({WEEK_NUMBER})[-/ _,]+(\d{{4}})$")
# A week that is given by its first and last day.
_INTERVAL = re.compile(r"(\d{4}-\d\d-\d\d|.{6,} ) ?(?:/|-|–|to) ?(\d{4}-\d\d-\d\d| .{6,})")
# A serial date's fraction is its time of day.
_WHOLE = re.compile(r"(?:day|week)? ?(-?\d{1,8})(?:[.,]0*|(?<=\d{5})[.,]\d+)?", re.I)
_SERIALS = range(20_000, 80_000)  # a spreadsheet's numbers for the years 1954 to 2118
_SERIAL_OF_1970 = 25_569
_YEARS = range(1600, 2200)
_MONDAY = 4  # day 0 was a Thursday

_Cite = Callable[[int], str]  # names the first cell that holds one of a column's distinct texts


@dataclass(frozen=True)
class Days:
    """Holds a column's days as `day_number` counts them, with NaN for `cells` that are none."""

    numbers: NDArray[np.float64]
    is_dated: bool = True
    is_weekly: bool = False
    spells_dates: bool = True  # and not the numbers of weeks or days
    notes: tuple[str, ...] = ()
    cells: pd.Series = field(default_factory=pd.Series)

    def day(self, number: float) -> Day:
        """Return the date, or day number, of one of these numbers."""
        return numbered_day(number, self.is_dated)

    def name(self, number: float) -> str:
        """Write a day for a message, as `2026-01-05` or `day 5`."""
        return f"{'' if self.is_dated else 'day '}{self.day(number)}"

    def number_of(self, day: Day, option: str) -> int:
        """Return the number of the day that an option gives. It must be of the column's kind."""
        if isinstance(day, dt.date) != self.is_dated:
            kind = "dates" if self.is_dated else "day numbers"
            raise InputError(f"{source_of(self.cells)} goes by {kind}; {option} {day} is not one.")
        return day_number(day)

    def at(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the days of these rows, and refuse a cell among them that is none."""
        if (is_wrong := np.isnan(days := self.numbers[rows])).any():
            others = "" if np.isnan(self.numbers).all() else " like the others"
            raise InputError(
                f"{cell_at(self.cells, rows[is_wrong.argmax()])} is not a date, a week or a day "
                f"number{others}. Write dates as in 2026-01-31 and weeks as in 2026-W05."
            )
        return days


def parse_dates(cells: pd.Series, **spelling: str | None) -> pd.Series:
    """Parse as `scan_days` does into timestamps or day numbers, and refuse a cell that is none."""
    days = scan_days(cells, **spelling)
    numbers = days.at(np.arange(len(cells))).astype(np.int64)
    values = numbers.astype("datetime64[D]") if days.is_dated else numbers
    return pd.Series(values, index=cells.index, name=cells.name)


def scan_days(cells: pd.Series, *, order: str | None = None, weeks: str | None = None) -> Days:
    """Parse a column from `read_table`. A week gives its last day, whichever the column holds.

    `order` is "day-first" or "month-first" and `weeks` is "mmwr" or "iso", for a column that does
    not show which.
    """
    for name, value, choices in (("order", order, DATE_ORDERS), ("weeks", weeks, WEEK_SYSTEMS)):
        if value not in (None, *choices):
            raise InputError(f"The dates' {name} must be {' or '.join(choices)}, got {value!r}.")
    codes, distinct = pd.factorize(cells)
    same, distinct = pd.factorize(distinct.str.replace(_TIME, "", regex=True).str.normalize("NFKC"))
    name = plain_name(str(cells.name))

    def cite(text: int) -> str:
        return cell_at(cells, int((same[codes] == text).argmax()))

    texts = [ends[2].strip() if (ends := _INTERVAL.fullmatch(t)) else t for t in distinct]
    days = _distinct_days(texts, cite, order, weeks, name)
    is_weekly = days.spells_dates and (days.is_weekly or are_weeks(days.numbers))
    if is_weekly and any(map(says_start, [name, *texts[:1]])):
        note = f"{cells.name!r} holds each week's first day. Dated each week by its last day."
        days = replace(days, numbers=days.numbers + 6, is_weekly=True, notes=(*days.notes, note))
    elif is_weekly and says_week(name) and "end" not in name and days.numbers[0] % 7 == _MONDAY:
        note = f"Took {cells.name!r} for weeks' last days. For first days, name it 'week_start'."
        days = replace(days, notes=(*days.notes, note))
    return replace(days, numbers=days.numbers[same][codes], cells=cells)


def are_weeks(days: NDArray[np.float64], fewest: int = 3) -> bool:
    """Tell whether some day numbers are whole weeks apart, and enough to show it."""
    known = np.sort(pd.unique(days[~np.isnan(days)]))
    return known.size >= fewest and not (np.diff(known) % 7).any()


def says_week(name: object) -> bool:
    """Tell whether a column's name speaks of weeks."""
    return bool(re.search(f"(?:{_SAYS_WEEK})(?!day|ly|tag)|^w ?[ce]$", plain_name(str(name))))


def says_start(text: str) -> bool:
    """Tell whether a header or a cell, such as `w/c 5 Jan 2026`, speaks of a period's first day."""
    return bool(re.search(_SAYS_START, plain_name(text)))


def is_date(text: str) -> bool:
    """Tell whether the text is a whole calendar date, in either order of day and month."""
    [text], *_ = with_month_numbers([re.sub(_TIME, "", text)])
    return any(not np.isnan(_calendar_day(text, order)) for order in DATE_ORDERS)


def monthly_error(where: str) -> InputError:
    """Return the error for a cell that belongs to monthly data."""
    return InputError(f"{where} belongs to monthly data. The model needs daily or weekly counts.")


def _distinct_days(
    texts: list[str], cite: _Cite, order: str | None, weeks: str | None, name: str
) -> Days:
    def most(is_such: Sequence[object]) -> bool:
        return 2 * sum(map(bool, is_such)) >= max(1, sum(map(bool, texts)))

    is_weekly = says_week(name)
    labels = [_WEEK.fullmatch(_WEEK_THEN_YEAR.sub(r"\3 \1", text)) for text in texts]
    has_letter = most([label and re.search("[wW]", label[0]) for label in labels])
    is_coded = most([label and len(label[0]) > 5 and int(label[1]) in _YEARS for label in labels])
    if not (has_letter or is_weekly) and most(list(map(_MONTHLY.fullmatch, texts))):
        # Weeks 1 to 12 of one year look like months, unless the column's name says otherwise.
        years = {label[1] for label in labels if label}
        fits_weeks = len(years) == 1 or any(int(label[2]) > 12 for label in labels if label)
        if not fits_weeks or has_word(name, MONTH_WORDS):
            raise monthly_error(cite(0))
    if has_letter or is_coded:
        start = re.search(r"(?i)\d\W*([a-z]{3})w", next(label[0] for label in labels if label))
        system = start[1].lower() if start else weeks or _week_system(name, cite(0), has_letter)
        numbers = np.array([_week_end(label, system, cite, n) for n, label in enumerate(labels)])
        note = f"Dated each {system.upper()} week by its last day."
        return Days(numbers, is_weekly=True, notes=(note,), spells_dates=False)

    wholes = [_WHOLE.fullmatch(text) for text in texts]
    if not most([whole and len(whole[1]) < len("YYMMDD") for whole in wholes]):
        numbers, notes = _calendar_days(texts, cite, order)
        return Days(numbers, is_weekly=is_weekly, notes=notes)
    numbers = np.array([float(whole[1]) if whole else np.nan for whole in wholes])
    if name not in DAY_NAMES and int(np.nanmedian(numbers)) in _SERIALS:
        note = "Took the numbers in the date column for a spreadsheet's serial dates."
        return Days(numbers - _SERIAL_OF_1970, is_weekly=is_weekly, notes=(note,))
    if has_word(name, MONTH_WORDS):
        raise monthly_error(cite(0))
    # Under any header, a step between 52 and 1 shows weeks of two years.
    new_year = np.isin(abs(np.diff(numbers)), (51, 52)) & (np.fmin(numbers[1:], numbers[:-1]) == 1)
    if numbers[0] > 1 and new_year.any() and name not in DAY_NAMES:
        raise InputError(
            f"{cite(int(new_year.argmax()) + 1)} is a week of another year. Add a column named "
            "'year', and give --weeks mmwr or --weeks iso."
        )
    if not is_weekly:
        return Days(numbers, is_dated=False, spells_dates=False)
    note = "The weeks have no year, so week 1 is read as day 7, week 2 as day 14, and so on."
    return Days(7 * numbers, is_dated=False, is_weekly=True, notes=(note,), spells_dates=False)


def _week_system(name: str, example: str, is_iso_spelling: bool) -> str:
    if re.search(r"mmwr|cdc|\bepi", name):
        return "mmwr"
    if is_iso_spelling or re.search(r"\biso|woche|\bkw\b", name):
        return "iso"
    caveat = "" if says_week(name) else " If it is a month, the model cannot use monthly counts."
    raise InputError(
        f"{example} could be an MMWR week, which ends on Saturday, or an ISO week, which ends on "
        f"Sunday. Give --weeks mmwr or --weeks iso.{caveat}"
    )


def _week_end(label: re.Match[str] | None, system: str, cite: _Cite, position: int) -> float:
    if label is None or int(label[1]) not in _YEARS or not 1 <= int(label[2]) <= 53:
        return np.nan
    year, week = int(label[1]), int(label[2])
    if (end := _first_day(year, system) + 7 * week - 1) >= _first_day(year + 1, system):
        raise InputError(
            f"{cite(position)}: {system.upper()} {year} has 52 weeks. Correct the week, or if the "
            f"weeks are of another calendar, give --weeks {'iso' if system == 'mmwr' else 'mmwr'}."
        )
    return end


def _first_day(year: int, system: str) -> int:
    """The day on which week 1 starts. In every system, that week holds 4 January."""
    fourth = dt.date(year, 1, 4)
    return day_number(fourth) - (fourth.weekday() - _WEEK_STARTS[system]) % 7


def _calendar_days(
    texts: list[str], cite: _Cite, order: str | None
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    texts, *rivals = with_month_numbers(texts)
    if rivals:
        raise InputError(
            f"{cite(int(np.argmax(np.array(texts) != rivals[0])))} names different months in "
            "different languages. Write dates as in 2026-01-31."
        )
    readings = {
        each: np.array([_calendar_day(text, order or each) for text in texts])
        for each in DATE_ORDERS
    }
    day_first, month_first = readings.values()
    readable = ~(np.isnan(day_first) & np.isnan(month_first))
    differs = readable & (day_first != month_first)
    orders = [name for name, days in readings.items() if not np.isnan(days[readable]).any()]
    if not orders:
        first, second = (int((np.isnan(days) & readable).argmax()) for days in readings.values())
        raise InputError(
            f"{cite(first)} has the month first, but {cite(second).partition(': ')[2]} has the day "
            "first. Write all dates one way, as in 2026-01-31."
        )
    if len(orders) == 1 or not differs.any():
        return readings[orders[0]], ()
    # Days in one order are months in the other, so only weekly steps can settle it.
    gaps = {name: set(np.diff(np.unique(days[readable]))) for name, days in readings.items()}
    orders = [name for name in orders if gaps[name] & {1, 7}]
    if len(orders) != 1 or 1 in gaps[orders[0]]:
        raise InputError(
            f"{cite(int(differs.argmax()))} could have the day or the month first. "
            "Write dates as in 2026-01-31, or give --date-order day-first or month-first."
        )
    return readings[orders[0]], (f"Read the dates {orders[0]}, the only order that gives weeks.",)


def _calendar_day(text: str, order: str) -> float:
    if re.fullmatch(r"\d{8}(?:\.0)?", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:8]}"
    parts = re.findall(r"\d+", text)
    if len(parts) != 3 or max(map(len, parts)) > 4 or re.match(r"\d{4}-?W", text):
        return np.nan
    if len(parts[0]) == 4:
        year, month, day = parts
    elif order == "month-first":
        month, day, year = parts
    else:
        day, month, year = parts
    try:
        date = dt.date(full_year(year), int(month), int(day))
    except ValueError:
        return np.nan
    return day_number(date) if date.year in _YEARS else np.nan
