"""Replace a panel's last counts by their nowcast, or leave them out of the scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import by_stream
from abm_sandwich.data.nowcast.draws import eventual_counts, eventual_counts_and_notes
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.data.readers.messages import counted
from abm_sandwich.data.scales import Scale
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.data.vintages import last_days, numbered_day, on_days
from abm_sandwich.model.days import day_number

# A date is scored once this share of its eventual count is in, over all locations. What is then
# missing is small beside a forecast's own error.
_SETTLED_SHARE = 0.9
_FEW_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Expected:
    """Holds the `nowcast` (draws, series, K) of the last K counts, and a `panel` of medians.

    The user's own panel is not changed. Without earlier snapshots, K is 0.
    """

    panel: Panel
    nowcast: Array
    caveats: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, panel: Panel, earlier: Sequence[Sequence[Epicurve]], draws: int, seed: int
    ) -> Expected:
        """Nowcast `panel` from the `earlier` snapshots. All its curves must end on one date."""
        nowcast, caveats = eventual_counts_and_notes(panel, earlier, draws, seed)
        if not (steps := nowcast.shape[2]):
            return cls(panel, nowcast)
        curves = [
            replace(curve, counts=np.r_[curve.counts[:-steps], medians[-len(curve) :]])
            for curve, medians in zip(panel, np.median(nowcast, axis=0), strict=True)
        ]
        return cls(Panel.of(curves), nowcast, caveats)

    def in_counts(self, as_counts: Panel, scales: Sequence[Scale | None]) -> Expected:
        """Convert a `panel` of shares or rates to counts, on the `scales` that gave `as_counts`."""
        curves = (
            own if scale is None else replace(like, counts=scale.to_counts(own.counts).round())
            for own, like, scale in zip(self.panel, as_counts, scales, strict=True)
        )
        return replace(self, panel=Panel.of(curves)) if any(scales) else self

    @property
    def notes(self) -> tuple[str, ...]:
        """A note for the user, if any count was nowcast."""
        if not (steps := self.nowcast.shape[2]):
            return ()
        return (
            f"The counts of the last {counted(steps, self.panel[0].unit)} are nowcast from the "
            "revisions that earlier snapshots show. The model starts from the nowcast.",
            *self.caveats,
        )


def settled_counts(
    curves: Sequence[Epicurve], snapshots: Snapshots | None, after: int
) -> tuple[Sequence[Epicurve], tuple[str, ...]]:
    """Return the curves with their last counts missing where many reports are to come, and a note.

    Scores against such counts would favour a forecast that is too low. Curves that differ from the
    newest snapshot are taken as final. Some count after the day number `after` is always kept.
    """
    if not snapshots:
        return curves, ()
    streams, held, notes = by_stream(curves), snapshots.by_stream(), []
    settled = {curve.key: curve for curve in curves}
    for name, own in streams.items():
        whose = f" of {name!r}" if len(streams) > 1 else ""
        releases = snapshots if len(streams) == len(held) == 1 else held.get(name)
        own, note = _settled_stream(own, releases, after) if releases else (own, "")
        settled |= {curve.key: curve for curve in own}
        notes += [f"The counts{whose} {note}"] if note else []
    return [settled[curve.key] for curve in curves] if notes else curves, tuple(notes)


def _settled_stream(
    curves: list[Epicurve], snapshots: Snapshots, after: int
) -> tuple[list[Epicurve], str]:
    step = curves[0].step_days
    expected = np.median(eventual_counts(curves, snapshots[:-1], draws=_FEW_DRAWS), axis=0)
    days = last_days(curves, expected.shape[1])
    reported = on_days(curves, days)
    is_low = np.nansum(reported, axis=0) < _SETTLED_SHARE * np.nansum(expected, axis=0)
    newest = snapshots.vintages.counts(snapshots.releases[-1], curves, days)
    if not (np.array_equal(reported, newest, equal_nan=True) and is_low.any()):
        return curves, ""
    first = days[is_low.argmax()]
    note = f"from {numbered_day(first, curves[0].is_dated)} on are still being reported"
    if first <= after + step:
        return curves, f"{note}, so these scores favour forecasts that are too low."
    is_settled = (day_number(c.start) + step * np.arange(len(c)) < first for c in curves)
    settled = [
        replace(curve, counts=np.where(kept, curve.counts, np.nan))
        for curve, kept in zip(curves, is_settled, strict=True)
    ]
    return settled, f"{note}, and are not scored."
