"""The few lines that the command `forecast` prints of its result."""

from collections.abc import Iterator

from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.model.scenarios import BASELINE
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.outlook import Estimate
from abm_sandwich.report.places import Place, places_of
from abm_sandwich.report.wording import capital, counted, noun_for, number, whole


def summary_lines(
    result: SandwichResult, questions: Questions, unit: str | None, most: int
) -> Iterator[str]:
    """Give one location in full, or a line for each of the first `most`."""
    places = places_of(result, questions, unit)
    if len(places) == 1:
        yield from _in_full(places[0])
        return
    for answer in (place.lead for place in places[:most]):
        yield f"{_heading(answer)} {'; '.join(_outcomes(answer))}; {answer.verdict.lower()}"
    if len(places) > most:
        yield f"{len(places) - most:,} more locations are in forecast.csv."


def _in_full(place: Place) -> Iterator[str]:
    for answer in place.streams:
        heading = _heading(answer)
        heading = capital(heading.removeprefix("all, ")) if answer.curve.name == "all" else heading
        lines = _outcomes(answer) + [
            f"ages {group.curve.age_group}: {_spell(group, group.expected)}"
            for group in place.ages.get(answer, [])
        ]
        yield f"{heading} {lines[0]}" if len(lines) == 1 else "\n  ".join([heading, *lines])
    subject = f" of {place.lead.units.noun}" * (len(place.streams) > 1)
    yield f"Trend{subject}: {place.lead.verdict.lower()}."


def _heading(answer: Answer) -> str:
    noun = noun_for(answer.curve, answer.forecast.abm.series, answer.unit)
    ahead = counted(answer.forecast.horizon, answer.curve.unit)
    if answer.is_summed:
        return f"{answer.name}, {noun} in the next {ahead}, with 90% intervals:"
    return f"{answer.name}, {noun} in {ahead}, with its 90% interval:"


def _outcomes(answer: Answer) -> list[str]:
    if not answer.is_summed:
        return [
            f"{name} " * (name != BASELINE) + _spell(answer, answer.outcome(name))
            for name in answer.findings
        ]
    return [f"{name} {_spell(answer, total)}" for name, total in answer.totals.items()]


def _spell(answer: Answer, estimate: Estimate) -> str:
    is_whole = answer.units.is_count and all(float(end).is_integer() for end in estimate)
    # A terminal's encoding may lack the true minus sign.
    return "{1} ({0} to {2})".format(*map(whole if is_whole else number, estimate)).replace(
        "−", "-"
    )
