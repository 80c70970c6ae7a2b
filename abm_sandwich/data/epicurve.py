"""One location's counts on a regular grid of days or weeks."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.age_groups import ALL_AGES as ALL_AGES
from abm_sandwich.model.days import Day, as_day, day_number
from abm_sandwich.model.streams import stream_kind

Measure = Literal["count", "share", "percentage", "rate", "concentration", "level"]
_Change = Callable[[NDArray[np.float64]], NDArray[np.float64]]

IMPORTED = "imported"  # the companion that holds the cases which were infected elsewhere
_UPPER_BOUNDS = {"share": 1.0, "percentage": 100.0}
FEWEST_DAYS_OF_A_WEEK = 4  # most of a week must be known for it to have a sum


class SeriesKey(NamedTuple):
    """What tells one series from the others of a panel."""

    location: str
    age_group: str
    stream: str


@dataclass(frozen=True, eq=False, repr=False)
class Epicurve:
    """Holds one location's counts from `start` on, one every `step_days`. NaN is a missing count.

    `start` is a date or a day number. `companions` are further series that a model observes,
    such as recoveries, and `covariates` are features for the heads; both share the counts' grid.
    `notes` tell of each repair that reading made. `measure` says whether the numbers count people
    or are a share, a percentage, a rate, a concentration, or a level such as occupied beds.
    `suppressed` gives the lowest and highest value at each position whose count was published only
    as a range; `counts` holds the middle of that range. `label` is what people call a `location`
    that is a code. Cases are dated by onset unless `is_dated_by_report`.

    A series is one `stream` of one `age_group` in one `location`. The stream is named by its
    header, such as "deaths", which also tells its `kind`. A curve that `is_scaled` holds a share,
    a rate or a concentration in the form of counts, and does not count people.
    """

    counts: NDArray[np.float64]
    start: Day = 1
    step_days: int = 1
    location: str = "all"
    population: int | None = None
    companions: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    covariates: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    measure: Measure = "count"
    suppressed: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    label: str = ""
    age_group: str = ALL_AGES
    stream: str = ""
    is_scaled: bool = False
    is_dated_by_report: bool = False

    def __post_init__(self) -> None:
        counts = np.array(self.counts, dtype=np.float64)
        if counts.ndim != 1 or not counts.size:
            raise InputError(f"counts must be one non-empty series, got shape {counts.shape}.")
        invalid = (counts < 0) | np.isinf(counts)
        if invalid.any():
            raise InputError(f"counts must be finite and at least 0, got {counts[invalid][0]}.")
        if self.step_days not in (1, 7):
            raise InputError(f"step_days must be 1 or 7, got {self.step_days}.")
        if self.population is not None and not 1 <= self.population < np.inf:
            raise InputError(f"population must be at least 1, got {self.population}.")
        counts.flags.writeable = False
        object.__setattr__(self, "counts", counts)
        object.__setattr__(self, "step_days", int(self.step_days))
        object.__setattr__(self, "start", as_day(self.start))
        for kind in ("companions", "covariates"):
            series = {name: np.array(v, dtype=float) for name, v in getattr(self, kind).items()}
            for name, values in series.items():
                if values.shape != counts.shape:
                    raise InputError(f"{name} needs {counts.size} values, got {values.size}.")
            object.__setattr__(self, kind, series)

    def __len__(self) -> int:
        return self.counts.size

    def __repr__(self) -> str:
        return (
            f"Epicurve({self.location!r}, {len(self)} {self.unit}s from {self.start}, "
            f"{np.nansum(self.counts):,.0f} cases, {np.isnan(self.counts).sum()} missing)"
        )

    @property
    def key(self) -> SeriesKey:
        """The location, the age group and the stream."""
        return SeriesKey(self.location, self.age_group, self.stream)

    @property
    def kind(self) -> str:
        """What the stream counts: cases, visits, wastewater, admissions or deaths."""
        return stream_kind(self.stream)

    @property
    def name(self) -> str:
        """The name to show for the location: its label if it has one, and else its code."""
        return self.label or self.location

    @property
    def unit(self) -> str:
        """The step in words: "day" or "week"."""
        return "day" if self.step_days == 1 else "week"

    @property
    def upper_bound(self) -> float:
        """The largest value that the measure allows: 1 for a share, 100 for a percentage."""
        return _UPPER_BOUNDS.get(self.measure, np.inf)

    @property
    def adds_up(self) -> bool:
        """Whether the numbers of several places or age groups add up to those of their total."""
        return self.measure in ("count", "level")

    def require_counts(self) -> None:
        """Refuse a series that does not count people."""
        if self.measure != "count":
            raise InputError(
                f"The series of {self.location} is a {self.measure}, and the model needs counts of "
                "people. Give the counts behind it. If these numbers do count people, give "
                "--new-cases."
            )

    @property
    def is_dated(self) -> bool:
        """Whether the counts go by calendar dates, as opposed to day numbers."""
        return isinstance(self.start, dt.date)

    @property
    def dates(self) -> pd.Index:
        """The date, or day number, of each count."""
        return self.dates_at(np.arange(len(self)))

    @property
    def end(self) -> Day:
        """The date, or day number, of the last count."""
        return self.day_at(len(self) - 1)

    def day_at(self, position: int) -> Day:
        """Return the date, or day number, of a position, which may lie past the end."""
        days = self.step_days * int(position)
        return self.start + days if isinstance(self.start, int) else self.start + dt.timedelta(days)

    def dates_at(self, positions: ArrayLike) -> pd.Index:
        """Return the timestamps, or day numbers, of positions, which may lie past the end."""
        days = day_number(self.start) + self.step_days * np.asarray(positions, dtype=np.int64)
        return pd.Index(days.astype("datetime64[D]") if self.is_dated else days, name="date")

    def days_to(self, day: Day | str) -> int:
        """Count the days from the first count to `day`."""
        day = as_day(day)
        if isinstance(day, dt.date) != self.is_dated:
            kind = "dates" if self.is_dated else "day numbers"
            raise InputError(f"The counts of {self.location} go by {kind}; {day} is not one.")
        return day_number(day) - day_number(self.start)

    def until(self, day: Day | str) -> Epicurve:
        """Return the curve up to and including `day`."""
        length = self.days_to(day) // self.step_days + 1
        if length < 1:
            raise InputError(f"The counts of {self.location} start on {self.start}, after {day}.")
        return self.between(0, min(length, len(self)))

    def between(self, first: int, stop: int) -> Epicurve:
        """Return the positions from `first` up to `stop`. Those outside the curve are missing."""
        before, after = max(-first, 0), max(stop - len(self), 0)

        def part(values: NDArray[np.float64]) -> NDArray[np.float64]:
            missing = np.full(before + after, np.nan)
            return np.concatenate(
                [missing[:before], values[max(first, 0) : stop], missing[before:]]
            )

        ranges = {at - first: ends for at, ends in self.suppressed.items() if first <= at < stop}
        return self._mapped(part, part, start=self.day_at(first), suppressed=ranges)

    def by_week(self, ending: Day) -> Epicurve:
        """Sum a daily curve over the whole weeks that end on the weekday of `ending`.

        A week with up to three missing days is seven times the mean of the others. Covariates are
        averaged, and so are shares and concentrations, over however few days have a value. Samples
        of a concentration also stand for a last week that they do not fill, up to `ending`.
        """
        first = (self.days_to(ending) + 1) % 7
        is_summed = self.measure in ("count", "rate")
        fewest = FEWEST_DAYS_OF_A_WEEK if is_summed else 1
        has_part = self.measure == "concentration" and self.days_to(ending) >= len(self)
        days = self.between(first, first + 7 * max((len(self) - first + 6 * has_part) // 7, 1))

        def mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
            weeks = values.reshape(-1, 7)
            known = (~np.isnan(weeks)).sum(axis=1)
            return np.nansum(weeks, 1) / np.where(known < fewest, np.nan, known)

        def total(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return (7 * mean(values)).round(6) if is_summed else mean(values)

        return days._mapped(total, mean, start=days.day_at(6), step_days=7, suppressed={})

    def with_note(self, note: str) -> Epicurve:
        """Return the curve with this note added, unless it has it already."""
        return self if note in self.notes else replace(self, notes=(*self.notes, note))

    def with_population(self, population: int | None) -> Epicurve:
        """Return the curve with a population that is known to be valid, sharing its counts."""
        curve = copy(self)
        object.__setattr__(curve, "population", population)
        return curve

    def to_frame(self) -> pd.DataFrame:
        """Return a table of `location`, `date`, `count`, and any companions and covariates."""
        columns = {"location": self.location, "date": self.dates, "count": self.counts}
        return pd.DataFrame({**columns, **self.companions, **self.covariates})

    def _mapped(self, counted: _Change, averaged: _Change, **fields: Any) -> Epicurve:
        """Apply `counted` to the counts and companions, and `averaged` to the covariates."""
        return replace(
            self,
            counts=counted(self.counts),
            companions={name: counted(values) for name, values in self.companions.items()},
            covariates={name: averaged(values) for name, values in self.covariates.items()},
            **fields,
        )
