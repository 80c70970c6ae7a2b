"""What a calibrator is shown: counts that end at the present, and what is known beside them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

Array = NDArray[np.float64]

# Agencies report at least fortnightly, and a holiday adds a week. A longer silence had no cases.
LONGEST_BATCH_DAYS = 21


@dataclass(frozen=True)
class Windows:
    """A calibrator's input: `counts` (windows, series, points), which are NaN where missing.

    `given` holds each known parameter's value for each window. `ranges` hold (windows, 2) levels of
    a prior's CDF, between which the parameter is known to lie. `earlier` (windows, weeks) are
    the weekly sums before a window, and `earlier_cases` those of them within a year of its end.
    `day_of_year` dates the day after its end, and is NaN for counts without dates.
    """

    counts: NDArray[np.floating]
    given: Values
    ranges: Values
    earlier_cases: Array
    earlier: NDArray[np.floating]
    day_of_year: Array
    step_days: int

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Windows:
        return Windows(
            self.counts[rows],
            {name: values[rows] for name, values in self.given.items()},
            {name: levels[rows] for name, levels in self.ranges.items()},
            self.earlier_cases[rows],
            self.earlier[rows],
            self.day_of_year[rows],
            self.step_days,
        )

    def ending_at(self, rows: NDArray[np.integer], ends: NDArray[np.integer]) -> Windows:
        """Move the windows of `rows` back, so that they hold nothing after the points `ends`."""
        positions = ends[:, None] + np.arange(1 - self.counts.shape[2], 1)
        counts = self.counts[rows[:, None], :, np.maximum(positions, 0)]
        counts[positions < 0] = np.nan
        days_back = (self.counts.shape[2] - 1 - ends) * self.step_days
        weeks = np.arange(self.earlier.shape[1]) - np.round(days_back / 7).astype(int)[:, None]
        return replace(
            self[rows],
            counts=counts.transpose(0, 2, 1),
            earlier=np.where(weeks < 0, np.nan, self.earlier[rows[:, None], weeks.clip(min=0)]),
            day_of_year=self.day_of_year[rows] - days_back,
        )

    def starting_at(self, starts: NDArray[np.integer]) -> Windows:
        """Make all that came before the points `starts` missing, where those are above 0."""
        later = self.without(np.arange(self.counts.shape[2]) < starts[:, None])
        return replace(later, earlier=np.where(starts[:, None] > 0, np.nan, self.earlier))

    def without(self, points: NDArray[np.bool]) -> Windows:
        """Return the same windows, with the marked (windows, points) made missing."""
        return replace(self, counts=np.where(points[:, None], np.nan, self.counts))

    def streams(self, seed: int) -> Streams:
        """Make a random stream for each window, from its own content and the seed alone."""
        content = np.column_stack([self.counts.reshape(len(self), -1), *self.given.values()])
        return Streams.of_seed(seed).for_rows(content)

    def population(self, model: Model) -> Array:
        fixed = np.full(len(self), model.priors["population"].support[0])
        return self.given.get("population", fixed)

    @cached_property
    def reported(self) -> NDArray[np.bool]:
        return ~np.isnan(self.counts)

    @property
    def cases_this_year(self) -> Array:
        return self.earlier_cases + np.nansum(self.counts[:, 0], axis=1, dtype=float)

    @cached_property
    def levelled(self) -> NDArray[np.floating]:
        """The counts with their batches spread, by `levelled`."""
        rows = np.flatnonzero((self.counts == 0).any(axis=(1, 2)))
        counts = self.counts.copy()
        counts[rows] = levelled(self.counts[rows], self.step_days)
        return counts

    @cached_property
    def log_anchor(self) -> Array:
        """The log of the last week's mean count, (windows, series).

        The network sees counts and gives the present level relative to it, so one network serves
        every size of outbreak, and a forecast starts where the reports end.
        """
        week = 7 // self.step_days
        total = np.nansum(self.levelled[:, :, -week:], axis=2, dtype=float)
        return np.log(total / np.maximum(self.reported[:, :, -week:].sum(axis=2), 1) + 0.5 / week)

    @cached_property
    def weeks(self) -> NDArray[np.floating]:
        """The first series' weekly sums (windows, weeks), from the earliest to the last."""
        return np.hstack([self.earlier, weekly_sums(self.levelled[:, 0], self.step_days, 1)])


def weekly_sums(counts: NDArray[np.floating], step_days: int, least: int) -> NDArray[np.floating]:
    """Estimate each week's sum from its reports, or NaN if it has fewer than `least` days."""
    if step_days == 7:
        return counts
    total, days = np.zeros((2, len(counts), counts.shape[1] // 7), counts.dtype)
    for day in range(7):
        total += np.fmax(counts[:, day::7], 0)
        days += counts[:, day::7] >= 0
    return 7 * total / np.where(days < least, np.nan, days)


def levelled(counts: NDArray[np.floating], step_days: int) -> NDArray[np.floating]:
    """Spread each of the counts (windows, series, points) over the zeros before it, as a batch.

    Zeros at the end go on at the last batch's rate for as long as that batch took, and then fade.
    Where no count is 0, nothing changes.
    """
    points, longest = counts.shape[2], LONGEST_BATCH_DAYS // step_days
    places, is_mark = np.arange(points, dtype=np.int16), counts != 0
    before = np.maximum.accumulate(np.where(is_mark, places, np.int16(-1)), axis=2)
    after = np.minimum.accumulate(np.where(is_mark, places, np.int16(points))[..., ::-1], 2)[
        ..., ::-1
    ]
    spans = np.ones(counts.shape, counts.dtype)
    spans[..., 1:] = np.minimum(places[1:] - before[..., :-1], longest)
    rates = np.nan_to_num(counts) / spans
    spread = np.take_along_axis(rates, np.minimum(after, points - 1), 2) * (
        after - places < longest
    )

    last = np.maximum(before[..., -1:], 0)
    rate, span = (np.take_along_axis(table, last, 2) for table in (rates, spans))
    waiting = rate * (span > 1) * np.exp(-np.clip((places - last) / span - 1, 0, 30))
    return np.where(np.isnan(counts), np.nan, np.where(after < points, spread, waiting))


def latest_reports(counts: NDArray[np.floating]) -> NDArray[np.int64]:
    """Find for each of (series, points) the position of the last report up to it, or −1."""
    positions = np.where(np.isnan(counts), -1, np.arange(counts.shape[1]))
    return np.maximum.accumulate(positions, axis=1)


def forward_filled(values: NDArray[np.floating]) -> Array:
    """Fill each gap of (…, points) with the last value before it, if there is one."""
    rows = values.reshape(-1, values.shape[-1])
    filled = np.take_along_axis(rows, np.maximum(latest_reports(rows), 0), axis=1)
    return filled.astype(float, copy=False).reshape(values.shape)
