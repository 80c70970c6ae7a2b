"""One location's answers: a leading one, and those of its other streams and its age groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abm_sandwich.data.keys import rows_by
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import Questions, stream_order
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.count_parts import RECENT_POINTS
from abm_sandwich.report.wording import stream_label


@dataclass(frozen=True, eq=False)
class Place:
    """The `answers` of one location, by stream in the order given, and then by age."""

    answers: Sequence[Answer]

    @cached_property
    def streams(self) -> list[Answer]:
        """Each stream's answer for all ages, or for its first group if it has no total."""
        by_stream = rows_by([answer.curve for answer in self.answers], "stream").values()
        return [
            min((self.answers[row] for row in rows), key=lambda a: a.curve.age_group != ALL_AGES)
            for rows in by_stream
        ]

    @property
    def lead(self) -> Answer:
        """The answer that the page leads with: the first stream's."""
        return self.streams[0]

    @cached_property
    def fitted(self) -> Answer:
        """The answer of the series on which the leading one's model was calibrated."""
        key = self.lead.posterior.curve.key
        return next((answer for answer in self.answers if answer.curve.key == key), self.lead)

    @cached_property
    def calibrated(self) -> list[Answer]:
        """Those of `streams` that follow no other, and so have a calibration of their own."""
        return [a for a in self.streams if a.posterior.curve.stream == a.curve.stream]

    @cached_property
    def asked(self) -> Answer:
        """The answer of the stream that a threshold and beds are about."""
        stream = self.lead.questions.stream
        return next((a for a in self.streams if a.curve.stream == stream), self.lead)

    @cached_property
    def ages(self) -> dict[Answer, list[Answer]]:
        """The answers of the age groups, for each of `streams` that has any."""
        groups = {
            total: [
                a for a in self.answers if a.curve.stream == total.curve.stream and a is not total
            ]
            for total in self.streams
        }
        return {total: answers for total, answers in groups.items() if answers}

    @cached_property
    def warnings(self) -> list[str]:
        """What the checks of its fits found."""
        return list(dict.fromkeys(w for answer in self.answers for w in answer.posterior.warnings))

    @cached_property
    def recent_cases(self) -> float:
        """The sum of the leading series' last few weeks, by which places are ranked."""
        curve = self.lead.curve
        return float(np.nansum(curve.counts[-RECENT_POINTS[curve.step_days] :]))

    def replies(self) -> list[tuple[str, str]]:
        """Pair each question with its answer, whichever stream it is about."""
        is_apart = self.asked is not self.lead and self.asked.trend != "unreliable"
        return self.lead.replies() + (self.asked.asked_replies() if is_apart else [])


def places_of(result: SandwichResult, questions: Questions, unit: str | None) -> list[Place]:
    """Group a result's answers by location. `unit` names the first stream."""
    curves = [forecast.curve for forecast in result.forecasts]
    order, questions = stream_order(curves), questions.about(curves, result.forecasts[0].abm.series)
    units = {stream: stream_label(stream) if len(order) > 1 else None for stream in order}
    units[order[0]] = unit or units[order[0]]
    answers = [
        Answer(posterior, forecast, questions, units[forecast.curve.stream])
        for posterior, forecast in zip(result.posteriors, result.forecasts, strict=True)
    ]
    return [
        Place(sorted((answers[row] for row in rows), key=lambda a: order.index(a.curve.stream)))
        for rows in rows_by(curves, "location").values()
    ]
