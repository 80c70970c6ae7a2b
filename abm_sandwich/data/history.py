"""Prepare past seasons, or a related signal, as further series for the heads to learn from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.snapshots import cut_at, last_day
from abm_sandwich.errors import InputError

# The ABM runs on counts. A signal in other units is put in those at which its highs are this large.
SIGNAL_HIGH = 1_000
# A series without a population is taken to have reported one in this many people in its worst week,
# which leaves susceptible people to spare at any usual reported share.
PEOPLE_A_CASE = 3_000


def history_panel(history: Sequence[Epicurve], panel: Panel) -> Panel | None:
    """Return the history up to the panel's last date, all in counts, or None if none is left.

    The heads see changes and not levels, so a signal's unit does not matter to them.
    """
    first = panel[0]
    for series in history:
        if (series.step_days, series.is_dated) != (first.step_days, first.is_dated):
            labels = "dates" if first.is_dated else "day numbers"
            raise InputError(
                f"The history must go by {first.unit}s and {labels}, as the counts do; "
                f"that of {series.location} does not."
            )
    known = [series for series in cut_at(history, last_day(panel)) if np.nansum(series.counts)]
    return Panel.of(map(_in_counts, known)) if known else None


def with_populations(panel: Panel) -> Panel:
    """Assume a population for each series that has none, since the ABM needs one."""

    def assumed(curve: Epicurve) -> int:
        worst_week = np.nanmax(curve.counts, initial=1) * panel.week
        return int(min(PEOPLE_A_CASE * worst_week, 1e9))

    return Panel.of(replace(c, population=c.population or assumed(c)) for c in panel)


def _in_counts(series: Epicurve) -> Epicurve:
    if series.measure == "count" and not np.nansum(series.counts % 1):
        return series
    high = np.nanquantile(series.counts, 0.95) or np.nanmax(series.counts)
    counts = np.round(series.counts * SIGNAL_HIGH / high)
    return replace(series, counts=counts, measure="count", population=None)
