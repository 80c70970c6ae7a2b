"""Choosing the series of a location on which the ABM is calibrated: the lead of the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.windows import latest_reports
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.origin import STALE_WEEKS
from abm_sandwich.data.panel import Origins, Panel, Positions
from abm_sandwich.model.age_groups import ALL_AGES

# With fewer weeks of reports than this, the fit check calls a weekly series short.
_SHORT_WEEKS = 4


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

    Where a model has `observed` rows of its own, the first of them leads.
    """
    rows, places = origins.rows.copy(), rows_by(panel, "location").values()
    place_of = np.empty(len(panel), int)
    for number, own in enumerate(places):
        place_of[own] = number
    order = place_of[rows].argsort(kind="stable")
    by_place = np.split(order, np.searchsorted(place_of[rows][order], np.arange(1, len(places))))
    for own, asked in zip(places, by_place, strict=True):
        if len(own) > 1 and len(asked):
            first = [row for row in own if observed.get(row) == 0]
            if candidates := first or [row for row in own if panel[row].age_group == ALL_AGES]:
                rows[asked] = _timeliest(panel, candidates, origins.positions[asked], knowledge)
    is_new = np.r_[True, (np.diff(rows) != 0) | (np.diff(origins.positions) != 0)]
    firsts = np.flatnonzero(is_new[: len(rows)])
    return Leads(rows[firsts], origins.positions[firsts], firsts, np.diff(firsts, append=len(rows)))


def _timeliest(
    panel: Panel, candidates: Sequence[int], positions: Positions, knowledge: Knowledge
) -> Positions:
    """Choose at each position the candidate whose last report shows the latest infections.

    Before that comes, in this order, that it has a report at all, is neither stale nor constant,
    counts people, has had a case lately, and is not short. Of equals, the first is taken.
    """
    counts, recent = panel.counts[candidates], STALE_WEEKS * panel.week
    complete = np.maximum(positions - (knowledge.incomplete or 0), 0)
    last = latest_reports(counts)[:, complete]
    last_case = latest_reports(np.where(counts > 0, counts, np.nan))[:, complete]
    has_varied = np.fmax.accumulate(counts, axis=1) > np.fmin.accumulate(counts, axis=1)
    delays = [[np.mean(knowledge.delay_of(panel[row]))] for row in candidates]
    faults = np.broadcast_arrays(
        last < 0,
        (complete - last > recent) | ~has_varied[:, complete],
        [[panel[row].is_scaled] for row in candidates],
        (last_case < 0) | (complete - last_case > recent),
        (~np.isnan(counts)).cumsum(axis=1)[:, complete] < _SHORT_WEEKS * panel.week,
        delays + panel.step_days * (complete - last),
    )
    return np.array(candidates)[np.lexsort(faults[::-1], axis=0)[0]]
