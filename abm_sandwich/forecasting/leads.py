"""Choosing for each series its lead: the series of its location on which the ABM is calibrated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.windows import latest_reports
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.origin import STALE_WEEKS
from abm_sandwich.data.panel import Array, Origins, Panel, Positions
from abm_sandwich.model.age_groups import ALL_AGES

Marks = NDArray[np.bool]

# With fewer weeks of reports than this, the fit check calls a weekly series short.
SHORT_WEEKS = 4
# Two streams are compared by their changes over three weeks, in which a wave outgrows the noise.
# A year of those holds every season, and fewer than ten show no correlation.
CHANGE_WEEKS, COMPARED_WEEKS, FEWEST_CHANGES = 3, 52, 10
# Below this correlation, a lead explains less than a quarter of a stream's changes. Among few
# cases, chance alone can halve a correlation.
LEAST_CORRELATION = 0.5
# Noise has half the variance of its weekly steps. A stream moves if it has this many times that.
MOVING = 2
# Chance changes a week of this many cases by a third, so it would show a wave if it had one.
TELLING_COUNT = 20


@dataclass(frozen=True, eq=False)
class Leads(Origins):
    """Origins to calibrate at. Each serves `sizes` of those asked for, from `firsts` on."""

    firsts: Positions
    sizes: Positions

    def __getitem__(self, chosen: Any) -> Leads:
        fields = (self.rows, self.positions, self.firsts, self.sizes)
        return Leads(*(values[chosen] for values in fields))

    @property
    def served(self) -> slice:
        """The origins that these leads serve, if they are consecutive."""
        return slice(self.firsts[0], self.firsts[-1] + self.sizes[-1])


def leads_of(
    panel: Panel, origins: Origins, observed: Mapping[int, int], knowledge: Knowledge
) -> Leads:
    """Find each origin's lead by the counts up to it. Neighbours with the same lead share it.

    Where a model has `observed` rows of its own, the first of them leads. An age group has the
    lead of its total.
    """
    rows, places = origins.rows.copy(), rows_by(panel, "location").values()
    place_of = np.empty(len(panel), int)
    for number, own in enumerate(places):
        place_of[own] = number
    order = place_of[rows].argsort(kind="stable")
    by_place = np.split(order, np.searchsorted(place_of[rows][order], np.arange(1, len(places))))
    for own, asked in zip(places, by_place, strict=True):
        first = [row for row in own if observed.get(row) == 0]
        totals = first or [row for row in own if panel[row].age_group == ALL_AGES]
        if len(totals) == 1:
            rows[asked] = totals
        elif totals and len(asked):
            leads = _leads_among(panel, totals, origins.positions[asked], knowledge)
            by_stream = {panel[row].stream: number for number, row in enumerate(totals)}
            streams = [by_stream.get(panel[row].stream, 0) for row in rows[asked]]
            rows[asked] = leads[streams, np.arange(len(asked))]
    is_new = np.r_[True, (np.diff(rows) != 0) | (np.diff(origins.positions) != 0)]
    firsts = np.flatnonzero(is_new[: len(rows)])
    return Leads(rows[firsts], origins.positions[firsts], firsts, np.diff(firsts, append=len(rows)))


def _leads_among(
    panel: Panel, rows: Sequence[int], positions: Positions, knowledge: Knowledge
) -> Positions:
    """Choose the lead (rows, positions) of each of a location's streams.

    It is the best of those that rank above the stream, and that do not move apart from it. So a
    column of another disease, or of no disease at all, is calibrated by itself, and leads no other.
    """
    counts, ends = panel.counts[rows], np.maximum(positions - (knowledge.incomplete or 0), 0)
    delays = np.array([knowledge.delay_of(panel[row]) for row in rows], float)
    ranks = _ranks(panel, rows, ends, delays.mean(axis=1))
    courses = [_Course(own, panel.week, ends) for own in counts]
    leads = np.tile(np.arange(len(rows))[:, None], len(ends))
    for own, other in np.ndindex(len(rows), len(rows)):
        is_better = ranks[other] < ranks[leads[own], np.arange(len(ends))]
        if is_better.any():
            soonest, latest = (delays[own] - delays[other][::-1]) / 7
            # Cases are often dated later than their onset, so any shorter lag is plausible too.
            lags = range(min(int(np.floor(soonest)), 0), max(int(np.ceil(latest)), 0) + 1)
            leads[own, is_better & ~courses[own].moves_apart_from(courses[other], lags)] = other
    return np.array(rows)[leads]


def _ranks(panel: Panel, rows: Sequence[int], ends: Positions, delays: Array) -> Array:
    """Rank streams (rows, ends) as leads, by the days since the infections that they last showed.

    Before that counts, in this order, whether a stream has a report at all, is neither stale nor
    constant, counts people, has had a case lately, and is not short. The lowest is the best.
    """
    counts, recent = panel.counts[rows], STALE_WEEKS * panel.week
    last = latest_reports(counts)[:, ends]
    last_case = latest_reports(np.where(counts > 0, counts, np.nan))[:, ends]
    has_varied = np.fmax.accumulate(counts, axis=1) > np.fmin.accumulate(counts, axis=1)
    faults = np.broadcast_arrays(
        last < 0,
        (ends - last > recent) | ~has_varied[:, ends],
        [[panel[row].is_scaled] for row in rows],
        (last_case < 0) | (ends - last_case > recent),
        (~np.isnan(counts)).cumsum(axis=1)[:, ends] < SHORT_WEEKS * panel.week,
    )
    days = delays[:, None] + panel.step_days * (ends - last)
    return np.packbits(faults, axis=0)[0] + days / (days.max(axis=0) + 1)


class _Course:
    """How one stream's weekly counts changed, in logs, in the year up to each of some `ends`."""

    def __init__(self, counts: Array, week: int, ends: Positions) -> None:
        self._week, self._ends = week, ends
        is_known = ~np.isnan(counts)
        cases, reports = (_trailing(v, week) for v in (np.nan_to_num(counts), 1.0 * is_known))
        weeks = week * cases / np.where(reports > week / 2, reports, np.nan)
        logs = np.log1p(weeks.clip(min=0))
        steps, first = logs - _earlier(logs, week), np.argmax(~np.isnan(logs))
        self._changes = logs - _earlier(logs, CHANGE_WEEKS * week)
        # Two streams' first weeks can be compared too, by how far each has come since its start.
        self._unlagged, early = self._changes.copy(), first + np.array([1, CHANGE_WEEKS]) * week
        self._unlagged[slice(*early)] = logs[slice(*early)] - logs[first]
        sums = self._in_last_year(logs, logs**2, steps**2, weeks, np.ones(len(weeks)))
        mean, square, step_square, cases, _ = sums / np.maximum(sums[-1], 1)
        self._moves = square - mean**2 > MOVING * step_square / 2
        self._is_telling = cases >= TELLING_COUNT
        self._can_stand_alone = (sums[-1] >= SHORT_WEEKS - 1) & (sums[-2] >= TELLING_COUNT * week)
        self._is_long = self._in_common(self, 0)[-1] >= FEWEST_CHANGES

    def moves_apart_from(self, lead: _Course, lags: range) -> Marks:
        """Say where this stream could show that it follows `lead` by some `lags`, and does not.

        Over a few weeks any two trends correlate, so there they must also be alike in size. Even
        that does not suffice for a stream that has a longer past of its own to go by. The `lags`
        must include 0.
        """
        in_common = {lag: self._in_common(lead, lag) for lag in lags}
        is_brief = in_common[0][-1] < FEWEST_CHANGES
        least = np.where(self._is_telling | is_brief, LEAST_CORRELATION, LEAST_CORRELATION / 2)
        is_alike = np.zeros(len(self._ends), bool)
        for both, own, its, weeks in in_common.values():
            size = np.where(weeks < FEWEST_CHANGES, np.maximum(own, its), np.sqrt(abs(own * its)))
            is_alike |= (weeks > 0) & (both > least * size)
        return np.where(
            is_brief,
            self._can_stand_alone & (self._is_long | ~is_alike),
            (self._moves | (lead._moves & self._is_telling)) & ~(is_alike & lead._moves),
        )

    def _in_common(self, lead: _Course, lag: int) -> Array:
        """Σxy, Σx² and Σy² of the changes x here and y in `lead`, and the weeks that they span."""
        own = _earlier(self._changes, max(-lag, 0) * self._week)
        its = _earlier(lead._changes, max(lag, 0) * self._week)
        own, its = (own, its) if lag else (self._unlagged, lead._unlagged)
        return self._in_last_year(own * its, own**2, its**2, np.ones(len(own))) / self._week

    def _in_last_year(self, *series: Array) -> Array:
        """Sum each series over the points, in the year up to each end, at which all are known."""
        known = np.where(np.isnan(series).any(axis=0), 0, series)
        return _trailing(known, COMPARED_WEEKS * self._week)[:, self._ends]


def _trailing(values: Array, points: int) -> Array:
    sums = values.cumsum(axis=-1)
    sums[..., points:] -= sums[..., :-points].copy()
    return sums


def _earlier(values: Array, points: int) -> Array:
    return np.r_[np.full(points, np.nan), values][: len(values)]
