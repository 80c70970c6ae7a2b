"""Cutting a panel into the windows that a calibrator is shown, without their outliers."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Decoder
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.windows import Array, Windows, latest_reports, weekly_sums
from abm_sandwich.data.epicurve import FEWEST_DAYS_OF_A_WEEK
from abm_sandwich.data.panel import Origins, Panel, Positions
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.seasons import YEAR_DAYS

Marks = NDArray[np.bool]

# Ratios by which a count must stand out. The slack keeps chance among small counts out of them.
SLACK = 3
# A slipped digit gives ten times, and no epidemic rises and falls by 8 between two reports.
SPIKE = 8
# A holiday can take nine tenths of a day, so a dip must be far deeper than a spike is high.
DIP = 25
# The ratio by which a count must miss the range of the simulations. Real ones often miss by less.
MISS = 6


@dataclass(frozen=True, eq=False)
class Screened:
    """`windows` that each end on a usable report, at `ends`.

    `outliers` lists (window, position in the panel) for each count that was set aside.
    """

    windows: Windows
    ends: Origins
    outliers: NDArray[np.int64]


def windows_at(panel: Panel, ends: Origins, encoding: Decoder, knowledge: Knowledge) -> Windows:
    """Cut out the model's window of counts up to each of `ends`, with what the user knows."""
    model, size = encoding.model, len(ends)
    tables = [panel.counts, *(panel.companions[name] for name in model.observe[1:])]
    counts = np.stack([panel.before(ends, model.points, t) for t in tables], 1, dtype=np.float32)
    known = {name: np.full(size, value) for name, value in knowledge.given(model).items()}
    known["population"] = panel.populations[ends.rows]
    earlier = panel.at(ends, np.arange(1 - 365 // model.step_days, 1 - model.points))
    weeks = np.full((size, model.earlier_points), np.nan, np.float32)
    if held := min(model.earlier_points, len(panel.days) // panel.week):
        points = panel.at(ends, np.arange(-held * panel.week, 0) + 1 - model.points)
        weeks[:, -held:] = weekly_sums(points, panel.step_days, FEWEST_DAYS_OF_A_WEEK)
    days = panel.days[ends.positions].astype(np.float64) + 1
    return Windows(
        counts,
        {name: known[name] for name in model.given},
        _ranges_at(panel, ends, encoding, knowledge),
        np.nansum(earlier, axis=1),
        weeks,
        days % YEAR_DAYS if panel.is_dated else days * np.nan,
        model.step_days,
    )


def _ranges_at(panel: Panel, ends: Origins, encoding: Decoder, knowledge: Knowledge) -> Values:
    """Return each window's ranges, which differ with the severity of its stream."""
    severities = [knowledge.severity_of(panel[row]) for row in ends.rows.tolist()]
    ranges = {severity: knowledge.ranges(encoding, severity) for severity in set(severities)}
    return {
        name: np.array([ranges[severity][name] for severity in severities]).reshape(-1, 2)
        for name in encoding.narrowable
    }


def screened_at(panel: Panel, ends: Origins, encoding: Decoder, knowledge: Knowledge) -> Screened:
    """Cut out the windows up to `ends` without their outliers, so that each ends on a count."""
    windows, points = windows_at(panel, ends, encoding, knowledge), encoding.model.points
    outliers = isolated_outliers(windows.counts[:, 0], panel.step_days)
    rows, places = np.nonzero(outliers)
    windows = windows.without(outliers)
    last = latest_reports(windows.counts[:, 0])[:, -1]
    return Screened(
        windows.ending_at(np.arange(len(ends)), last) if outliers[:, -1].any() else windows,
        Origins(ends.rows, ends.positions - (points - 1 - last)),
        np.column_stack([rows, ends.positions[rows] - (points - 1 - places)]),
    )


def last_reports(panel: Panel, origins: Origins, incomplete: int = 0) -> Origins:
    """Find the last report by each origin, before its `incomplete` points, or else −1."""
    rows, inverse = np.unique(origins.rows, return_inverse=True)
    complete = origins.positions - incomplete
    latest = latest_reports(panel.counts[rows])[inverse, np.maximum(complete, 0)]
    return Origins(origins.rows, np.where(complete < 0, -1, latest))


def lengths_at(panel: Panel, ends: Origins) -> Positions:
    """Count the points that each curve has up to these ends."""
    lengths = np.array([len(curve) for curve in panel])
    return (lengths - panel.ends.positions)[ends.rows] + ends.positions


def isolated_outliers(counts: NDArray[np.floating], step_days: int) -> Marks:
    """Mark single counts of (series, points) that are far from all around them, as slips are.

    A leap in the last count may be a real surge, so it is never one of them. Nor is a count beside
    a zero, in a series that has another like it: that is a batch.
    """
    is_daily = step_days == 1
    highest = reduce(np.fmax, _neighbours(counts, range(1, 8) if is_daily else (1, 2)))
    spikes = counts > SPIKE * (highest + SLACK)
    spikes[:, -1] = False
    if spikes.any():
        second = np.sort(np.nan_to_num(counts), axis=1)[:, -2:-1]
        spikes &= (reduce(np.fmin, _neighbours(counts, (1,))) != 0) | (counts > SPIKE * second)
    # Days are held against the same weekday, since weekends may always be empty.
    lowest = reduce(np.fmin, _neighbours(counts, (7, 14) if is_daily else (1, 2)))
    adjacent = reduce(np.fmax, _neighbours(counts, (1,)))
    outliers = spikes | (DIP * (counts + 1) < np.minimum(lowest, adjacent))
    if not is_daily:
        outliers &= ~_continues_a_trend(counts)
    return outliers & (outliers != ~np.isnan(counts)).any(axis=1, keepdims=True)


def far_outside(counts: Array, low: Array, high: Array) -> Marks:
    """Mark the counts that lie `MISS` times above `high`, or as far below `low`."""
    return (counts > MISS * (high + SLACK)) | (MISS * (counts + SLACK) < low)


def _continues_a_trend(counts: NDArray[np.floating]) -> Marks:
    """Mark the counts with neighbours on one side only, whose trend leads towards them.

    A fast epidemic can change a hundredfold in a week. So a first or last count is not suspect if
    the step to it, in logs, is at most twice the step between its two neighbours.
    """
    logs = np.log1p(counts)
    before, after, two_before, two_after = _neighbours(logs, (1, 2))

    def leads_here(near: Array, far: Array) -> Marks:
        step, trend = logs - near, near - far
        return (step * trend > 0) & (np.abs(step) <= 2 * np.abs(trend))

    is_first, is_last = np.isnan(np.fmax(before, two_before)), np.isnan(np.fmax(after, two_after))
    return (is_first & leads_here(after, two_after)) | (is_last & leads_here(before, two_before))


def _neighbours(counts: NDArray[np.floating], distances: range | tuple[int, ...]) -> list[Array]:
    reach, points = max(distances), counts.shape[1]
    padded = np.pad(counts, ((0, 0), (reach, reach)), constant_values=np.nan)
    starts = [reach + side * distance for distance in distances for side in (-1, 1)]
    return [padded[:, start : start + points] for start in starts]
