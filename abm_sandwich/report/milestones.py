"""The peak, the end and the passing of a threshold, in plain sentences."""

from collections.abc import Mapping
from typing import Any

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.summary import ALREADY_ABOVE
from abm_sandwich.model.days import day_number
from abm_sandwich.report.wording import between, chance, day, roughly, whole

# The `Finding` of each quantity, whose values are counts, days or None.
Found = Mapping[str, Any]


def describe_peak(
    found: Found, curve: Epicurve, rate: str, last_day: str, name: str = "peak_size"
) -> str:
    """Say when the peak comes or came, and how high it is."""
    size, date = found[name], found["peak_date" if name == "peak_size" else f"{name}_date"]
    if size.median is None:
        return (
            f"The forecast ends on {last_day}, too soon to show a peak. The chance that one has "
            f"clearly passed by then is {chance(size.chance)}."
        )
    if day_number(date.median) <= day_number(curve.end):
        is_sure = date.upper is not None and day_number(date.upper) <= day_number(curve.end)
        return (
            f"The peak has {'very likely' if is_sure else 'probably'} passed: "
            f"{whole(size.median)} {rate}, on {day(date.median)}."
        )
    return (
        f"Expect the peak around {day(date.median)} (90% interval {date_range(date, last_day)}), "
        f"at about {roughly(size.median)} {rate} ({between(size)})."
    )


def describe_end(found: Found, noun: str, first_day: str, last_day: str) -> str:
    """Say when the outbreak ends, and how large it is by then."""
    end, size = found["end_date"], found.get("final_size")
    if end.median is None:
        when = f"The outbreak is unlikely to be over by {last_day}"
    else:
        when = f"The outbreak ends around {day(end.median)} ({date_range(end, last_day)})"
    if size is None or size.median is None:
        return f"{when}{', so no final size is given' * bool(size)}."
    caveat = f", or more if it runs past {last_day}" * bool(size.note)
    total = f"{roughly(size.median)} {noun} since {first_day}"
    return f"{when}. It comes to about {total} ({between(size)}{caveat})."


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
    return " to ".join(dict.fromkeys([day(date.lower), day(date.upper)]))
