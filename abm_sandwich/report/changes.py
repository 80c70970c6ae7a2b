"""What changed since an earlier run, in sentences and short tables, for one stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.evaluation.changes import Changes, changes_since, ranked_by_change
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import stream_order
from abm_sandwich.report.answer import Answer, Estimate
from abm_sandwich.report.places import Place
from abm_sandwich.report.wording import counted, day, day_span, listed, percent, whole

# The most rows of a table, and the most locations that a sentence names.
MOST_ROWS, MOST_NAMED = 8, 3
# An outlook that moved by less than this share is called much the same.
SAME = 0.05


def changes_section(
    result: SandwichResult, previous: PathLike | Changes, places: Sequence[Place]
) -> ChangesSection:
    """Describe the changes of the first stream that the earlier run has too."""
    changes = previous if isinstance(previous, Changes) else changes_since(result, previous)
    rows = {*changes.scores.index.unique("row"), *changes.outlook.index.unique("row")}
    shared = {changes.curves[row].stream for row in rows}
    order = stream_order(changes.curves)
    stream = next((name for name in order if name in shared), order[0])
    answers = [a for place in places for a in place.streams if a.curve.stream == stream]
    return ChangesSection(changes, answers)


class ChangesSection:
    """Puts `changes` into words for the `answers` of one stream, one for each location."""

    def __init__(self, changes: Changes, answers: Sequence[Answer]) -> None:
        by_key = {answer.curve.key: answer for answer in answers}
        self._answers = {r: by_key[c.key] for r, c in enumerate(changes.curves) if c.key in by_key}
        self._changes, self._first = changes, answers[0]
        self.origin, self.is_single = changes.origin, len(answers) == 1
        self.noun = self._first.units.noun

    def replies(self) -> list[tuple[str, str]]:
        """Pair each question with its answer."""
        return [
            ("How did that forecast do?", self._describe_scores()),
            ("Which counts were revised?", self._describe_revisions()),
            ("How has the outlook moved?", self._describe_outlook()),
        ]

    def tables(self) -> list[dict[str, Any]]:
        """Return the rows behind each answer: by date for one location, or else the top ones."""
        parts = [
            ("Forecast, and what came", "Forecast", "Reported", self._changes.scores),
            ("Revised counts", "Was", "Is now", self._changes.revisions),
            ("The outlook", "Was", "Is now", self._changes.outlook),
        ]
        return [
            {"title": title, "before": before, "now": now, "rows": self._rows(own)}
            for title, before, now, table in parts
            if table is not None and len(own := self._own(table))
        ]

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table.index.get_level_values("row").isin(self._answers)]

    def _rows(self, table: pd.DataFrame) -> list[dict[str, Any]]:
        if self.is_single:
            largest = (table["now"] - table["previous"]).abs().fillna(np.inf).nlargest(MOST_ROWS)
            is_forecast = "previous_lower" in table
            table = table.head(MOST_ROWS) if is_forecast else table.loc[largest.index].sort_index()
            names = [day(self._day(number)) for _, number in table.index]
        else:
            table = self._ranked(table).head(MOST_ROWS)
            names = [self._answers[row].name for row in table.index]
        return [
            {
                "name": name,
                "before": self._first.units.observed(row["previous"]),
                "interval": self._interval(row),
                "now": self._first.units.observed(row["now"]),
                "change": _signed(row["now"], row["previous"]),
            }
            for name, row in zip(names, table.to_dict("records"), strict=True)
        ]

    def _ranked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each location's sums over the dates or, for values that are not summed, their means."""
        sums = ranked_by_change(table, self._changes.curves)
        sizes = table.groupby("row").size()[sums.index]
        return sums if self._first.is_summed else sums.div(sizes, axis=0)

    def _interval(self, row: dict[str, float]) -> str:
        if "previous_lower" not in row:
            return ""
        return self._first.units.between(Estimate(row["previous_lower"], 0, row["previous_upper"]))

    def _day(self, number: int) -> object:
        return np.datetime64(int(number), "D") if self._first.curve.is_dated else number

    def _dates(self, table: pd.DataFrame) -> str:
        days = table.index.get_level_values("day")
        return day_span(self._day(days.min()), self._day(days.max()))

    def _describe_scores(self) -> str:
        scores = self._own(self._changes.scores)
        if scores.empty:
            return "None of its dates has a count yet."
        above, below = (
            (scores["now"] > scores["previous_upper"]).sum(),
            (scores["now"] < scores["previous_lower"]).sum(),
        )
        misses = [
            f"{whole(n)} came {side}" for n, side in ((above, "above"), (below, "below")) if n
        ]
        held = f"{whole(len(scores) - above - below)} of {counted(len(scores), 'count')}"
        sums = self._ranked(scores)
        gap = _compared((sums["now"] / sums["previous"].replace(0, np.nan)).median())
        where = "The counts were" if self.is_single else "In the typical location, counts were"
        return (
            f"For {self._dates(scores)}, its 90% intervals held {held}"
            f"{f'; {listed(misses)}' * bool(misses)}.{gap and f' {where} {gap} its median.'}"
            + " The newest counts are still being reported, and will probably rise."
            * any(self._is_provisional(self._answers[row]) for row in sums.index)
        )

    @staticmethod
    def _is_provisional(answer: Answer) -> bool:
        reported = answer.curve.counts[-1]
        return bool(reported >= 0 and not answer.findings.used[-1] <= (1 + SAME) * reported)

    def _describe_revisions(self) -> str:
        if self._changes.revisions is None:
            return "That run saved no counts, so this cannot be told."
        revised = self._own(self._changes.revisions)
        others = len(self._changes.revisions) - len(revised)
        elsewhere = f" In other streams and age groups, {whole(others)} changed." * bool(others)
        if revised.empty:
            return f"None{f' of {self._first.units.noun}' * bool(others)}.{elsewhere}"
        sums, units = self._ranked(revised), self._first.units
        where = "" if self.is_single else f" in {counted(len(sums), 'location')}"
        said = f"{counted(len(revised), 'count')}{where}, of {self._dates(revised)}."
        if self.is_single and self._first.is_summed:
            then, now = map(units.observed, sums.iloc[0])
            said += f" {'It' if len(revised) == 1 else 'Their sum'} went from {then} to {now}."
        return said + elsewhere

    def _describe_outlook(self) -> str:
        outlook = self._own(self._changes.outlook)
        if outlook.empty:
            return "The two forecasts have no date in common."
        sums, units = self._ranked(outlook), self._first.units
        if self.is_single:
            then, now = sums.iloc[0]
            verb = "add up to" if self._first.is_summed else "average"
            return (
                f"For {self._dates(outlook)}, the medians now {verb} {units.value(now)}"
                f"{units.total}, against {units.value(then)} before."
            )
        moved = sums[(sums["now"] - sums["previous"]).abs() > SAME * sums["previous"]]
        named = [
            f"{self._answers[row].name} ({units.value(then)} to {units.value(now)})"
            for row, (then, now) in moved.head(MOST_NAMED).iterrows()
        ]
        rises = int((moved["now"] > moved["previous"]).sum())
        return (
            f"For {self._dates(outlook)}, it is higher in {counted(rises, 'location')}, lower in "
            f"{whole(len(moved) - rises)} and much the same in {whole(len(sums) - len(moved))}."
            + f" It moved most in {listed(named)}."
            * bool(named)
        )


def _compared(ratio: float) -> str:
    if np.isnan(ratio):
        return ""
    if abs(ratio - 1) < SAME:
        return "close to"
    return f"{percent(abs(ratio - 1))} {'above' if ratio > 1 else 'below'}"


def _signed(now: float, before: float) -> str:
    return f"{now / before - 1:+,.0%}".replace("-", "−") if before > 0 and now >= 0 else "–"
