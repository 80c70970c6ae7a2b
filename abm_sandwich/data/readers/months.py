"""Read month names in many languages, with the Unicode CLDR tables."""

import datetime as dt
import re
from functools import cache

from abm_sandwich.data.readers.columns import plain_name, words

MONTH_WORDS = words("month months yearmonth monat mes mois mese maand")
LANGUAGES = words(
    "af ar bg ca cs da de el es et fi fr he hr hu id is it lt lv ms nb nl pl pt ro ru sk sl sq sr "
    "sr_Latn sv sw tr uk"
)


def with_month_numbers(texts: list[str]) -> list[list[str]]:
    """Rewrite dates such as `5 janv. 2026` as `2026-1-5`, and leave other texts alone.

    There is one list for each reading. Languages that know the most of the words rarely disagree,
    but `listopad` is October in Croatian and November in Polish.
    """
    named = {
        text: (found, numbers)
        for text in texts
        if len(numbers := re.findall(r"\d+", text)) == 2
        and max(map(len, numbers)) in (2, 4)
        and (found := re.findall(r"[^\W\d]{3,}", plain_name(text)))
    }
    readings: list[dict[str, str]] = []
    for language in ["en", *sorted(LANGUAGES)] if named else []:
        months, dates = _months(language), {}
        for text, (found, numbers) in named.items():
            # The last such word, as `mar.` may be a Tuesday before it.
            if month := next((months[word] for word in found[::-1] if word in months), None):
                day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
                dates[text] = f"{full_year(year):04}-{month}-{day}"
        readings += [dates] * (dates not in readings)
        if len(readings[0]) == len(named):
            break
    best = [dates for dates in readings if len(dates) == max(map(len, readings))] or [{}]
    return [[dates.get(text, text) for text in texts] for dates in best]


def full_year(year: str) -> int:
    """Expand a year of two digits to one from 1969 to 2068."""
    return dt.datetime.strptime(f"{int(year):02}", "%y").year if len(year) == 2 else int(year)


@cache
def _months(language: str) -> dict[str, int]:
    """The number of each month by its names, and by any start of one that no other month shares."""
    from babel.dates import get_month_names

    starts: dict[str, set[int]] = {"mrz": {3}} if language == "de" else {}  # as Excel has it
    for width in ("wide", "abbreviated"):
        for context in ("format", "stand-alone"):
            for number, name in get_month_names(width, context, language).items():
                word = plain_name(name).split()[-1]
                for end in range(3, len(word) + 1):
                    starts.setdefault(word[:end], set()).add(number)
                starts[word] = {number}
    return {start: min(numbers) for start, numbers in starts.items() if len(numbers) == 1}
