"""The axes of charts: where their ticks go, and how those are spelled.

A date's place on an axis is its day number, which is also how matplotlib counts dates.
"""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MOST_TICKS = 6
_TICK_DAYS = (1, 2, 3, 7, 14, 28, 42)
_TICK_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120)
_MONTH_DAYS = 30.44
_EPOCH = dt.date(1970, 1, 1)
# From this count on, ticks are spelled with k or M.
_THOUSANDS = 10_000


@dataclass(frozen=True)
class Axis:
    """An axis from `low` to `high`, with up to `most` steps between round numbers."""

    low: float
    high: float
    label: str = ""
    is_log: bool = False
    is_whole: bool = False
    most: int = MOST_TICKS

    def ticks(self, low: float, high: float) -> list[float]:
        """Choose the ticks of the part from `low` to `high`, which is what a viewer shows."""
        if self.is_log and high >= 5 * low > 0:
            steps = (1, 2, 5) if high < 30 * low else (1, 3) if high < 300 * low else (1,)
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            ticks = [s * 10.0**p for p in powers for s in steps if low <= s * 10.0**p <= high]
            return ticks[:: -(-len(ticks) // (self.most + 1))]
        least = max((high - low) / self.most, self.is_whole)
        decade = 10.0 ** math.floor(math.log10(least))
        return _multiples(next(s * decade for s in (1, 2, 5, 10) if s * decade >= least), low, high)

    def spell(self, value: float) -> str:
        """Spell a tick."""
        size = abs(value if self.is_log else self.high) * (value != 0)
        unit, suffix = (1e6, "M") if size >= 1e6 else (1e3, "k") if size >= _THOUSANDS else (1, "")
        return f"{value / unit:,.6g}{suffix}".replace("-", "−")


@dataclass(frozen=True)
class NamedAxis(Axis):
    """An axis with a name at each of 0, 1, 2 and so on. Without names it is not drawn."""

    names: Sequence[str] = ()

    def ticks(self, low: float, high: float) -> list[float]:
        """Put a tick at each name."""
        return list(range(len(self.names)))

    def spell(self, value: float) -> str:
        """Return the name nearest to `value`."""
        return self.names[round(value)] if 0 <= round(value) < len(self.names) else ""


@dataclass(frozen=True)
class DayAxis(Axis):
    """An axis of day numbers, whose ticks are spelled in full."""

    def spell(self, value: float) -> str:
        """Spell a day number."""
        return f"{value:.0f}"


@dataclass(frozen=True)
class DateAxis(Axis):
    """An axis of dates. Ticks go on days that have a count, as `anchor` has, or else on months."""

    anchor: int = 0
    step_days: int = 1

    @classmethod
    def over(cls, low: float, high: float, anchor: int, step_days: int) -> "DateAxis":
        """Make the axis, labelled with its years unless the ticks give them."""
        years = dict.fromkeys(str(_date(day).year) for day in (low + step_days, high - step_days))
        label = "–".join(sorted(years)) if _is_by_days(low, high) else ""
        return cls(low, high, label, anchor=anchor, step_days=step_days)

    def ticks(self, low: float, high: float) -> list[float]:
        """Choose days or first days of months."""
        least = max((high - low) / self.most, self.step_days)
        if _is_by_days(low, high):
            stride = next(days for days in _TICK_DAYS if days >= least)
            offsets = _multiples(stride, low - self.anchor, high - self.anchor)
            return [self.anchor + offset for offset in offsets]
        stride = next((m for m in _TICK_MONTHS if m * _MONTH_DAYS >= least), _TICK_MONTHS[-1])
        months = np.array(_multiples(stride, low / _MONTH_DAYS - 1, high / _MONTH_DAYS + 1), int)
        days = months.astype("datetime64[M]").astype("datetime64[D]").astype(int)
        return [day for day in days.tolist() if low <= day <= high]

    def spell(self, value: float) -> str:
        """Spell a day, or over a long span a month."""
        return _date(value).strftime("%d %b" if _is_by_days(self.low, self.high) else "%b %Y")


def _is_by_days(low: float, high: float) -> bool:
    return high - low <= MOST_TICKS * _TICK_DAYS[-1]


def _date(day: float) -> dt.date:
    return _EPOCH + dt.timedelta(round(day))


def _multiples(step: float, low: float, high: float) -> list[float]:
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [step * multiple for multiple in range(first, last + 1)]
