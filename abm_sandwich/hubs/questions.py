"""Decide what each of a hub's targets asks about a series, and answer it from trajectories."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from abm_sandwich.data.readers.columns import has_word
from abm_sandwich.data.readers.targets import is_count_target
from abm_sandwich.data.vintages import Floats
from abm_sandwich.hubs import events
from abm_sandwich.hubs.config import DATE_COLUMNS, Round, Target, is_date
from abm_sandwich.hubs.paths import Paths
from abm_sandwich.hubs.sources import shared_words
from abm_sandwich.model.days import as_day, day_number

Kind = Literal["series", "rate change", "peak size", "peak week"]

# A round is of the season if it is at most this many days before or after the season's weeks.
_SEASON_MARGIN = 16 * 7


class UnanswerableError(Exception):
    """Says why a target is left out."""


@dataclass(frozen=True)
class Question:
    """Says that `target` asks for this `kind` of thing about `series` on some day numbers.

    A target that looks ahead has a day for each of its `horizons`; a peak has those of its season.
    """

    target: Target
    kind: Kind
    series: Target
    days: tuple[int, ...]
    horizons: tuple[int, ...] = ()

    @property
    def categories(self) -> tuple[str, ...]:
        """The categories of the answer, in order, or none if the answer is a number."""
        if self.kind == "peak week":
            return tuple(str(np.datetime64(day, "D")) for day in self.days)
        return events.RATE_CHANGES if self.kind == "rate change" else ()

    def answer(self, paths: Paths) -> Floats:
        """Return draws (draws, locations, tasks), or chances (locations, tasks, categories)."""
        values = paths.on(self.days)
        if self.kind == "series":
            return values
        if self.kind == "peak size":
            return np.fmax.reduce(values, axis=2, keepdims=True)
        if self.kind == "peak week":
            return events.peak_weeks(values).mean(axis=0)[:, None]
        change = values - paths.on([self.days[0] - 7 * (self.horizons[0] + 1)])
        # The change to horizon −1 is none by definition, whatever its thresholds.
        horizons = np.maximum(self.horizons, 0)
        chosen = events.rate_change(np.nan_to_num(change), paths.populations[:, None], horizons)
        chances = (chosen[..., None] == np.arange(len(self.categories))).mean(axis=0)
        return np.where(np.isnan(paths.populations)[:, None, None], np.nan, chances)


def observed_targets(round_: Round) -> list[Target]:
    """Return the targets that are series with data of their own, one for each name and stratum."""
    series = (target for target in round_.parts if _kind(target) == "series")
    return list({target.label: target for target in series}.values())


def question(
    target: Target, round_: Round, rounds: Iterable[dt.date], offset: int | None
) -> Question:
    """Work out what a target asks in this round, or raise UnanswerableError.

    Horizon 0 is `offset` days after the round. If that is not known, it is the round's own date.
    """
    kind = _kind(target)
    if kind is None:
        raise UnanswerableError("it is neither a weekly or daily series, a rate change nor a peak")
    series = _series_of(target, kind, observed_targets(round_))
    if kind in ("peak size", "peak week"):
        return Question(target, kind, series, _season(series, round_, rounds))
    zero, step = day_number(round_.date) + (offset or 0), target.step_days or 7
    horizons = sorted(target.allowed("horizon"))
    for column in filter(target.allowed, DATE_COLUMNS):
        listed = set(_days(target.allowed(column)))
        if offset is None and all((day - zero) % step for day in listed):
            raise UnanswerableError(
                "its dates fall on another weekday than the round, and no file in the hub shows "
                "which of them is horizon 0. Give that as --horizon-offset, in days from the round"
            )
        horizons = [horizon for horizon in horizons if zero + step * horizon in listed]
    if kind == "rate change":
        required = [horizon for horizon in target.columns["horizon"].required if horizon == -1]
        horizons = [h for h in horizons if h in events.THRESHOLDS or h in required]
    if not horizons:
        raise UnanswerableError("the hub lists none of its dates for this round")
    days = tuple(zero + step * horizon for horizon in horizons)
    return Question(target, kind, series, days, tuple(horizons))


def _kind(target: Target) -> Kind | None:
    categories = target.outputs["pmf"].ids.allowed if "pmf" in target.outputs else ()
    if has_word(f"{target.name} {target.description}", ["peak", "highest"]):
        if target.kind == "date":
            return "peak week" if categories and all(map(is_date, categories)) else None
        return "peak size" if target.kind in ("continuous", "discrete") else None
    if not (target.allowed("horizon") and target.step_days):
        return None
    if set(categories) == set(events.RATE_CHANGES):
        return "rate change" if target.step_days == 7 else None
    is_total = has_word(target.name, ["cum", "cumulative"])
    return "series" if target.kind in ("continuous", "discrete") and not is_total else None


def _series_of(target: Target, kind: Kind | None, observed: Sequence[Target]) -> Target:
    if kind == "series":
        return next(each for each in observed if each.label == target.label)
    fitting = [each for each in observed if kind != "rate change" or is_count_target(each.units)]
    fitting = [each for each in fitting if each.stratum == target.stratum]
    if not fitting:
        raise UnanswerableError("the round has no series to derive it from")
    return max(
        fitting, key=lambda each: (shared_words(target.name, each.name), -len(each.name.split()))
    )


def _season(series: Target, round_: Round, rounds: Iterable[dt.date]) -> tuple[int, ...]:
    """The weeks that the hub lists for the peak, or else its unbroken run of rounds."""
    today, observed = day_number(round_.date), observed_targets(round_)
    for other in round_.parts:
        if _kind(other) == "peak week" and _series_of(other, "peak week", observed) == series:
            weeks = sorted(_days(other.outputs["pmf"].ids.allowed))
            if not weeks[0] - _SEASON_MARGIN <= today <= weeks[-1] + _SEASON_MARGIN:
                first, last = (np.datetime64(day, "D") for day in (weeks[0], weeks[-1]))
                raise UnanswerableError(
                    f"the hub lists the peak weeks of another season, {first} to {last}. Give the "
                    "tasks.json of this round's season with --tasks"
                )
            return tuple(weeks)
    days = np.array(sorted(_days(rounds)))
    run = next(
        run for run in np.split(days, np.flatnonzero(np.diff(days) > 28) + 1) if today in run
    )
    if run[-1] - run[0] > 365:
        raise UnanswerableError("the hub does not say which weeks make up the season")
    return tuple(range(run[0], run[-1] + 1, 7))


def _days(dates: Iterable[Any]) -> list[int]:
    return [day_number(as_day(date)) for date in dates]
