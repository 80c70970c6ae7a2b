"""Read age groups as agencies and planners write them, such as `00-04`, `<5` or `80 and over`."""

from __future__ import annotations

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from abm_sandwich.errors import InputError

ALL_AGES = "all"
UNKNOWN_AGES = "unknown"

_ALL = re.compile(
    r"(all|any|(grand )?totals?|overall|everyone|gesamt|insgesamt|alle|tous|todos|todas|totale"
    r"|tutti)( (ages?|age groups?|groups?|combined|population))*"
)
_UNKNOWN = re.compile(
    r"|.*\b(unk|unknown|missing|unspecified|unbekannt|inconnu|desconocido|pending)\b.*|n/?a|nan|nk"
    r"|(all )?others?( ages?)?|sonstige|andere|autres?|otros?|no data|invalid|undetermined"
    r"|null|none|\?|-|(age )?not (known|stated|reported|specified|available|recorded|given)"
)
_FILLER = re.compile(
    r"(?<![a-z])(age[ds]?|groups?|of|old|a|y|yrs?|years?|jahren?|jaar|ar|ans?|anos|anni"
    r"|(?<!moins )de)\b"
)
_AGE = r"(\d{1,3}(?:[.,]\d+)?) ?(m|mos?|mths?|months?)?"
_TO = r" ?(?:-+|\.\.|to|bis|tot|t/m|,) ?| "
_RANGE = re.compile(rf"\[?{_AGE}(?:(?:{_TO})(< ?|under )?{_AGE})? ?(\)|\])?")
_BELOW = re.compile(rf"(?:<|under|unter|below|lt|less than|younger than|moins de) ?{_AGE}")
_UP_TO = re.compile(rf"(?:<=|≤|up to) ?{_AGE}|{_AGE} (?:and|or|&) (?:under|younger|less)")
_FROM = re.compile(
    rf"(?:>=|≥|ge|ab|over) ?{_AGE}|{_AGE} ?(?:\+|(?:and|or|&|und|et|ou|y|en?)? ?"
    r"(?:over|older|above|up|more|plus|alter|mehr|mas|mais|ouder|oltre))"
)
_ABOVE = re.compile(rf"(?:>|older than) ?{_AGE}")
# As spreadsheets shorten them in English, German, Dutch, French, Spanish, Portuguese and Italian.
_MONTHS = (
    "jan|ene|gen", "fe[bv]", "ma?rz?|mrt", "a[pbv]r", "ma[iyg]|mei", "jui?n|giu", "jui?l|lug",
    "aug|ago|aou", "se[pt]", "o[ckut]t", "nov", "de[cz]|dic",
)  # fmt: skip
_SERIAL_ZERO = dt.date(1899, 12, 30)
_OLDEST = 120


class AgeBand(NamedTuple):
    """The ages from `low` up to but not including `high`, in years: `0-4` is (0, 5)."""

    low: float
    high: float

    @property
    def name(self) -> str:
        """The band as tables show it: `0-4`, `65+`, `7`, `0.5-0.99` or `all`."""
        low, high = self
        if high == math.inf:
            return f"{low:g}+" if low else ALL_AGES
        if low % 1 or high % 1:
            return f"{low:g}-{high - 0.01:g}"
        return f"{low:g}" if high == low + 1 else f"{low:g}-{high - 1:g}"

    def holds(self, other: AgeBand) -> bool:
        """Tell whether all of the other band's ages are in this one."""
        return self.low <= other.low and other.high <= self.high

    def overlaps(self, other: AgeBand) -> bool:
        """Tell whether the two bands have any age in common."""
        return self.low < other.high and other.low < self.high


@lru_cache(maxsize=1024)
def age_band(text: str) -> AgeBand | None:
    """Return the ages that a text names, which for `all` is every age, or None if it names none."""
    text = _plain(text)
    if _ALL.fullmatch(text):
        return AgeBand(0, math.inf)
    # A spreadsheet turns 5-9 into 9-May, and 10-14 into Oct-14.
    if date := re.fullmatch(r"(\d\d?)[-. /]+([a-z]+)\.?|([a-z]+)[-. /]+(\d\d?)", text):
        word, number = date[2] or date[3], int(date[1] or date[4])
        for month, start in enumerate(_MONTHS, 1):
            if re.fullmatch(f"(?:{start})[a-z]?", word):
                text = f"{min(month, number)}-{max(month, number)}"
    text = " ".join(_FILLER.sub(" ", re.sub(r"\b[ay](?=\d)", "", text)).split())
    if match := _RANGE.fullmatch(text):
        first, first_unit, is_below, last, last_unit, bracket = match.groups()
        if text.startswith("[") and "," in first and not last:  # as R's cut() writes them
            first, last = first.split(",")
        end = _years if is_below or bracket == ")" else _years_after
        last, last_unit = (last, last_unit) if last else (first, first_unit)
        band = AgeBand(_years(first, first_unit or last_unit), end(last, last_unit))
    elif match := _BELOW.fullmatch(text):
        band = AgeBand(0, _years(*match.groups()))
    elif match := _UP_TO.fullmatch(text):
        band = AgeBand(0, _years_after(match[1] or match[3], match[2] or match[4]))
    elif match := _FROM.fullmatch(text):
        band = AgeBand(_years(match[1] or match[3], match[2] or match[4]), math.inf)
    elif match := _ABOVE.fullmatch(text):
        band = AgeBand(_years_after(*match.groups()), math.inf)
    else:
        return None
    if band.low >= min(band.high, _OLDEST):
        return None
    return band if band.high < _OLDEST else AgeBand(band.low, math.inf)


def age_group_name(text: str) -> str | None:
    """Return the name that tables give a group: a band's, `all` or `unknown`; else None."""
    if band := age_band(text):
        return band.name
    return UNKNOWN_AGES if _UNKNOWN.fullmatch(_plain(text)) else None


def age_group_names(texts: Iterable[str]) -> dict[str, str]:
    """Name each of one file's groups, from the youngest on. Refuse a text that names no ages.

    "Over 65" starts at 65 or at 66, wherever the band before it ends. A band that a spreadsheet
    has stored as a date is the one that fits between the others.
    """
    names = {}
    bands = _bands(texts)
    ends = {band.high for band in bands.values() if band}
    for text, band in bands.items():
        if (name := band.name if band else age_group_name(text)) is None:
            raise InputError(f"{text!r} is not an age group such as 0-4, <5, 65+, all or unknown.")
        if band and band.low not in ends and re.match(r"\D*(>(?!=)|over|older)", _plain(text)):
            low = next((end for end in ends if abs(end - band.low) == 1), band.low)
            name = AgeBand(low, band.high).name
        names[text] = name
    return dict(sorted(names.items(), key=lambda item: age_order(item[1])))


def are_age_groups(texts: Iterable[str]) -> bool:
    """Tell whether several of these texts name bands of ages, and are not merely numbers."""
    bands = _bands(text for text in texts if not text.isdecimal()).values()
    return sum(band.name != ALL_AGES and band.high != band.low + 1 for band in bands if band) > 1


def age_order(name: str) -> tuple[float, float]:
    """Return a key that sorts the total first, then the bands by age, then the unknown ages."""
    return (-1, 0) if name == ALL_AGES else age_band(name) or (math.inf, 0)


def refuse_overlap(names: Iterable[str]) -> None:
    """Refuse groups that share an age. The total and the unknown ages may stand beside them."""
    bands = {band for name in names if name != ALL_AGES and (band := age_band(name))}
    for one, other in pairwise(sorted(bands)):
        if one.overlaps(other):
            raise InputError(
                f"The age groups {one.name} and {other.name} overlap, so some people would be "
                "counted twice."
            )


def _bands(texts: Iterable[str]) -> dict[str, AgeBand | None]:
    """Each text's band. A date's is the one of its readings that best meets its neighbours."""
    bands = {text: age_band(text) for text in texts}
    plain = [band for band in bands.values() if band and band.name != ALL_AGES]
    dated = {text: _dated_bands(text) for text, band in bands.items() if plain and not band}
    every = plain + [band for own in dated.values() for band in own]
    starts, ends = {band.low for band in every}, {band.high for band in every}
    for text, own in dated.items():
        free = [band for band in own if not any(map(band.overlaps, plain))]
        fits = {band: (band.low in ends) + (band.high in starts) for band in free}
        best = [band for band, fit in fits.items() if fit == max(1, *fits.values())]
        bands[text] = best[0] if len(best) == 1 else None
    return bands


def _dated_bands(text: str) -> set[AgeBand]:
    """What may have been typed for a date: `5-14` for 14 May, or `10-14` for October 2014."""
    if re.fullmatch(r"\d{5}", text):
        text = str(_SERIAL_ZERO + dt.timedelta(int(text)))
    if not re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-](\d\d){1,2}", text):
        return set()
    *pair, year = map(int, re.findall(r"\d+", text)[:: -1 if text[:4].isdecimal() else 1])
    typed = [sorted(pair), *([[max(pair), year % 100]] if 1 in pair else [])]
    return {AgeBand(low, last + 1) for low, last in typed if low < last}


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", str(text)).casefold()
    text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    text = re.sub(r"(?<=\d)(?=[a-z])", " ", re.sub(r"[\u2010-\u2015\u2212~〜]", "-", text))
    text = re.sub("""["'=](?<![<>]=)|[歳岁歲]""", "", text).replace("以上", "+")
    return " ".join(text.replace("_", " ").split())


def _years(number: str, months: str | None) -> float:
    return round(float(number.replace(",", ".")) / (12 if months else 1), 2)


def _years_after(number: str, months: str | None) -> float:
    """The first age past a band's last: 5 after 4, and 0.5 after 0.49 or after 5 months."""
    whole, _, decimals = number.replace(",", ".").partition(".")
    return _years(str(float(f"{whole}.{decimals}") + 10 ** -len(decimals)), months)
