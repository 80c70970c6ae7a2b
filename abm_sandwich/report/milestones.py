"""The peak, the end and the passing of a threshold, in plain sentences."""

from collections.abc import Mapping
from typing import Any

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.seasons import Wave
from abm_sandwich.forecasting.summary import ALREADY_ABOVE
from abm_sandwich.model.days import day_number
from abm_sandwich.report.wording import Units, chance, day, day_span

# The `Finding` of each quantity, whose values are counts, days or None.
Found = Mapping[str, Any]


def describe_peak(
    size: Any, date: Any, curve: Epicurve, units: Units, last_day: str, is_growing: bool
) -> str:
    """Say when the present wave's peak comes or came, and how high it is."""
    if size.median is None:
        return (
            f"The forecast shows neither by {last_day}. The chance that a peak has clearly passed "
            f"by then is {chance(size.chance)}."
        )
    if day_number(date.median) > day_number(curve.end):
        return (
            f"Expect the peak around {day(date.median)} "
            f"(90% interval {date_range(date, last_day)}), "
            f"at about {units.value(size.median)}{units.rate} ({units.between(size)})."
        )
    peak = f"{units.observed(size.median)}{units.rate}, on {day(date.median)}"
    if is_growing:
        return f"The forecast rises, but probably not above this wave's highest so far: {peak}."
    if day_number(date.median) > day_number(curve.end) - 7:
        return f"This is probably the peak: {peak}."
    is_sure = date.upper is not None and day_number(date.upper) <= day_number(curve.end)
    return f"The peak has {'very likely' if is_sure else 'probably'} passed: {peak}."


def describe_end(found: Found, curve: Epicurve, wave: Wave, units: Units, last_day: str) -> str:
    """Say when the present wave ends, and how large it is by then."""
    end, size = found["end_date"], found.get("final_size")
    subject = "The outbreak" if wave == Wave(0) else "This wave"
    if end.median is None:
        when = f"{subject} is unlikely to be over by {last_day}"
    else:
        verb = "ends" if day_number(end.median) > day_number(curve.end) else "ended"
        when = f"{subject} {verb} around {day(end.median)} ({date_range(end, last_day)})"
    if size is None or size.median is None:
        return f"{when}{', so no final size is given' * bool(size)}."
    caveat = f", or more if it runs past {last_day}" * bool(size.note)
    total = f"{units.value(size.median)}{units.total} since {day(curve.day_at(wave.first))}"
    return f"{when}. It comes to about {total} ({units.between(size)}{caveat})." + (
        " The forecast holds another wave after it." * (wave.stop is not None)
    )


def describe_threshold(found: Found, last_day: str) -> str:
    """Say how likely the threshold is to be passed, and when."""
    passing, date = found["threshold_chance"], found["threshold_date"]
    odds = f"The chance of being above it at some time by {last_day} is {chance(passing.chance)}."
    if passing.note.endswith(ALREADY_ABOVE):
        return f"We are above it already. {odds}"
    if passing.chance < 0.01:
        return odds
    when = f"{day(date.median)} ({date_range(date, last_day)})"
    return f"{odds} If so, it is first passed around {when}."


def date_range(date: Any, last_day: str) -> str:
    """Spell a date's 90% interval, which may end beyond the forecast's `last_day`."""
    if date.upper is None:
        return f"{day(date.lower)} to beyond {last_day}"
    return day_span(date.lower, date.upper)
