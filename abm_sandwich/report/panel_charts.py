"""Charts of several series of one location: its streams, or its age groups."""

from collections.abc import Sequence

import numpy as np

from abm_sandwich.model.age_groups import UNKNOWN_AGES
from abm_sandwich.report import count_parts as parts
from abm_sandwich.report import style
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.axis import Axis, NamedAxis
from abm_sandwich.report.chart import Chart, Dots, Line, Rule
from abm_sandwich.report.count_parts import Array, Days
from abm_sandwich.report.wording import age_label, capital, noun_for, scenario_label

PER_PEOPLE = 100_000
# Points of the past, by the days in a step. A lead of some weeks needs a whole wave to show.
PAST_POINTS = {1: 112, 7: 36}


def streams_chart(streams: Sequence[Answer]) -> Chart:
    """Chart each stream's counts and median forecast, as a share of its own highest count."""
    lines = [_course(answer) for answer in streams]
    scales = [100 / (np.nanmax(past, initial=0) or np.inf) for _, past, _ in lines]
    labels = [capital(answer.units.noun) for answer in streams]
    colours = np.resize(style.STREAM_COLOURS, len(streams)).tolist()
    return _chart(streams, lines, scales, labels, colours, "% of its own highest")


def ages_chart(groups: Sequence[Answer]) -> Chart:
    """Chart each age group's counts and median forecast, as rates if populations are known."""
    groups = [answer for answer in groups if answer.curve.age_group != UNKNOWN_AGES] or groups
    first, people = groups[0], [answer.curve.population or np.nan for answer in groups]
    label = capital(noun_for(first.curve, first.forecast.abm.series, first.unit))
    scales = [1.0] * len(groups)
    if first.units.is_count and not np.isnan(people).any():
        scales, label = [PER_PEOPLE / number for number in people], f"Per {PER_PEOPLE:,} people"
    labels = [age_label(answer.curve.age_group) for answer in groups]
    lines, colours = [_course(answer) for answer in groups], style.age_colours(len(groups))
    return _chart(groups, lines, scales, labels, colours, label + first.units.per)


def averted_chart(groups: Sequence[Answer]) -> Chart:
    """Chart what each plan averts in each age group, with its 90% interval."""
    planned = groups[0].forecast.planned
    averted = np.array([[answer.averted(name) for answer in groups] for name in planned])
    low, high = min(averted.min(), 0), max(averted.max(), 1)
    margin = 0.03 * (high - low)
    chart = Chart(
        Axis(
            low - margin, high + margin, f"{capital(groups[0].units.noun)} averted", is_whole=True
        ),
        NamedAxis(len(groups) - 0.5, -0.5, names=[age_label(a.curve.age_group) for a in groups]),
    )
    chart.add(Rule("x", 0, style.GREY))
    offsets = 0.7 * (np.arange(len(planned)) + 0.5) / len(planned) - 0.35
    for name, own, offset, line in zip(
        planned, averted, offsets, style.SCENARIO_LINES, strict=False
    ):
        rows = np.arange(len(groups)) + offset
        intervals = Line((own[:, [0, 2, 0]] * [1, 1, np.nan]).ravel(), rows.repeat(3), *line, 1.2)
        chart.add(intervals, Dots(own[:, 1], rows, line[0], size=5), label=scenario_label(name))
    return chart


def _course(answer: Answer) -> tuple[Days, Array, Array]:
    """Return the days, the recent counts and the median forecast. Days are means of a week."""
    curve, week = answer.curve, 7 // answer.curve.step_days
    first = max(len(curve) - max(PAST_POINTS[curve.step_days], answer.forecast.horizon), 0)
    values = np.r_[answer.findings.used, [step.median for step in answer.by_step()]]
    sums, reports = (
        np.convolve(each, np.ones(week))[first : len(values)]
        for each in (np.nan_to_num(values), ~np.isnan(values))
    )
    means, now = sums / np.where(reports, reports, np.nan), len(curve) - first
    return parts.days_of(curve, first, len(values)), means[:now], means[now - 1 :]


def _chart(
    answers: Sequence[Answer],
    lines: Sequence[tuple[Days, Array, Array]],
    scales: Sequence[float],
    labels: Sequence[str],
    colours: Sequence[str],
    axis_label: str,
) -> Chart:
    """Draw each series' past as a line, which its forecast continues in dashes."""
    top = max(s * np.nanmax(np.r_[0, p, a]) for (_, p, a), s in zip(lines, scales, strict=True))
    first, last = min(days[0] for days, *_ in lines), max(days[-1] for days, *_ in lines)
    chart = Chart(parts.time_axis(answers[0].curve, first, last), parts.value_axis(top, axis_label))
    chart.add(parts.origin_rule(answers[0].curve))
    for (days, past, ahead), scale, label, colour in zip(
        lines, scales, labels, colours, strict=True
    ):
        chart.add(Line(days[: len(past)], scale * past, colour), label=label)
        chart.add(Line(days[-len(ahead) :], scale * ahead, colour, "--"))
    return chart
