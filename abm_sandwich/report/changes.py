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
from abm_sandwich.report.answer import Answer
from abm_sandwich.report.outlook import Estimate
from abm_sandwich.report.places import Place
from abm_sandwich.report.wording import MISSING, counted, day, day_span, listed, percent, whole

# The most rows of a table, and the most locations that a sentence names.
MOST_ROWS, MOST_NAMED = 7, 3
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
        units, is_revision = self._first.units, "previous_lower" not in table
        before = units.observed if is_revision else units.value
        now = units.value if "now_lower" in table else units.observed
        if not self.is_single:
            table = self._ranked(table)
        elif is_revision:
            largest = (table["now"] - table["previous"]).abs().fillna(np.inf).nlargest(MOST_ROWS)
            table = table.loc[largest.index].sort_index()
        return [
            {
                "name": day(self._day(at[1])) if self.is_single else self._answers[at].name,
                "before": before(row["previous"]),
                "interval": self._interval(row),
                "now": now(row["now"]),
                "change": _signed(row["now"], row["previous"]),
            }
            for at, row in table.head(MOST_ROWS).to_dict("index").items()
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
            return "No count has come for its dates yet."
        sums = self._ranked(scores)
        is_provisional = any(self._is_provisional(self._answers[row]) for row in sums.index)
        caveat = " The newest counts are still being reported, and will probably rise."
        gap = _compared((sums["now"] / sums["previous"].replace(0, np.nan)).median())
        subject = "What came was" if self.is_single else "In the typical location, what came was"
        return (
            f"For {self._dates(scores)}, {_coverage(scores)}."
            f"{gap and f' {subject} {gap} its median.'}{caveat * is_provisional}"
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
            return f"No count{f' of {self.noun}' * bool(others)} has changed.{elsewhere}"
        sums, units = self._ranked(revised), self._first.units
        where = "" if self.is_single else f" in {counted(len(sums), 'location')}"
        said = f"{counted(len(revised), 'count')}{where}, dated {self._dates(revised)}."
        if self.is_single and self._first.is_summed and revised.notna().all(axis=None):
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
            f"{self._answers[row].name} (from {units.value(then)} to {units.value(now)})"
            for row, (then, now) in moved.head(MOST_NAMED).iterrows()
        ]
        rises = int((moved["now"] > moved["previous"]).sum())
        tally = {
            "higher": rises,
            "lower": len(moved) - rises,
            "much the same": len(sums) - len(moved),
        }
        ways = [
            f"{way} in {counted(places, 'location')}" for way, places in tally.items() if places
        ]
        most = f" It moved most in {listed(named)}." * bool(named)
        return f"For {self._dates(outlook)}, it is {listed(ways)}.{most}"


def _coverage(scores: pd.DataFrame) -> str:
    outside = {
        "above": int((scores["now"] > scores["previous_upper"]).sum()),
        "below": int((scores["now"] < scores["previous_lower"]).sum()),
    }
    if len(scores) == 1:
        side = next((side for side, counts in outside.items() if counts), "within")
        return f"the count came {side} its 90% interval"
    misses = listed([f"{whole(counts)} came {side}" for side, counts in outside.items() if counts])
    held = f"{whole(len(scores) - sum(outside.values()))} of {counted(len(scores), 'count')}"
    return f"its 90% intervals held {held}{misses and f'; {misses}'}"


def _compared(ratio: float) -> str:
    if np.isnan(ratio):
        return ""
    if abs(ratio - 1) < SAME:
        return "close to"
    return f"{percent(abs(ratio - 1))} {'above' if ratio > 1 else 'below'}"


def _signed(now: float, before: float) -> str:
    if not (before > 0 and now >= 0):
        return MISSING
    return f"{now / before - 1:+z,.0%}".replace("-", "−").replace("+0%", "0%")
