"""The fit check of surveillance reports: each recent week is forecast from the one before."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from abm_sandwich.calibration.encodings.report_inputs import trailing_sum
from abm_sandwich.calibration.screening import (
    last_reports,
    screened_at,
)
from abm_sandwich.calibration.windows import Array, Windows, latest_reports
from abm_sandwich.data.incomplete import incomplete_points
from abm_sandwich.data.panel import Origins
from abm_sandwich.data.readers.messages import counted
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.fit_check import CHECK_DRAWS, Inspection
from abm_sandwich.forecasting.kinds.kind import Projection
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan
from abm_sandwich.workers import in_batches

Project = Callable[[Windows, Values, int, Streams, Sequence[Plan]], list[Projection]]

# With fewer reports than this, by the days in a step, a series is flagged as short.
MIN_POINTS = {1: 10, 7: 4}
BATCH = 400
# An older break hardly bears on the present.
CHECKED_WEEKS = 8
# With fewer reports than this, by the days in a step, a forecast is mostly the prior's.
LEAST_REPORTS = {1: 5, 7: 2}


def check_week_by_week(found: Inspection, project: Project) -> None:
    """Set aside late reports and outliers, and restart a window after an old break in it."""
    _choose_windows(found)
    found.check_for_cases()
    _flag_short(found)
    found.check_population()
    _check_against_simulations(found, project)


def _choose_windows(found: Inspection) -> None:
    if found.knowledge.incomplete is None:
        _set_aside_late_reports(found)
    screened = screened_at(found.panel, found.ends, found.calibrator.encoding, found.knowledge)
    found.windows, found.ends, outliers = screened.windows, screened.ends, screened.outliers
    for row in np.unique(outliers[:, 0]):
        counts = [found.describe(row, at) for at in outliers[outliers[:, 0] == row, 1]]
        found.warn(
            row,
            "outlier",
            f"The model cannot produce {', '.join(counts)}, which is far from all counts "
            "around it. It is treated as missing: check it for a slip, a backlog or a day "
            "off.",
        )


def _set_aside_late_reports(found: Inspection) -> None:
    panel, ends = found.panel, found.ends
    late = incomplete_points(panel.before(ends, found.calibrator.model.points), panel.step_days)
    for row in np.flatnonzero(late).tolist():
        found.warn(
            row,
            "incomplete",
            f"The last {late[row]} {panel[0].unit}(s) fall as if reports were still coming "
            f"in, and are not used, as with --incomplete {late[row]}. If the fall is real, "
            "give --incomplete 0.",
        )
    found.ends = last_reports(panel, Origins(ends.rows, ends.positions - late))


def _flag_short(found: Inspection) -> None:
    reports, unit = found.windows.reported[:, 0].sum(axis=1), found.calibrator.model.unit
    is_short = found.has_cases & (reports < MIN_POINTS[found.panel.step_days])
    for row in np.flatnonzero(is_short).tolist():
        warning = f"With reports for only {counted(reports[row], unit)}, the prior weighs heavily."
        found.warn(row, "short", warning)


def _check_against_simulations(found: Inspection, project: Project) -> None:
    band, windows = _band_of_hindcasts(found, project), found.windows
    restarts = np.zeros(len(windows), np.int64)
    for row, last, reason in found.far_counts(band):
        left = windows.reported[row, 0, last + 1 :].sum()
        if found.checks[row].is_trusted and left >= MIN_POINTS[found.panel.step_days]:
            restarts[row] = last + 1
            found.warn(row, "misfit", f"{reason} Only the last {left} reports are used.")
        elif not left and windows.counts[row, 0, -1] < band[0, row, -1]:
            found.distrust(row, f"{reason} If it is still being reported, use --incomplete.")
        else:
            found.distrust(row, reason)
    found.check_shape(band, is_checked=restarts == 0)
    found.windows = windows.starting_at(restarts)


def _band_of_hindcasts(found: Inspection, project: Project) -> Array:
    """Forecast each recent week from the one before, and return the range (2, windows, points).

    A point that is not checked has NaN. Windows share the forecasts that they have in common.
    """
    panel, windows = found.panel, found.windows
    week, points = panel.week, found.calibrator.model.points
    latest = latest_reports(windows.counts[:, 0])
    # The last count weighs most, so it is checked even where the week before it has a gap.
    places = np.c_[latest[:, -2], latest[:, week - 1 : -1 : week][:, -CHECKED_WEEKS:]]
    places[places[:, -1] == points - 1 - week, 0] = -1
    reports = np.take_along_axis(windows.reported[:, 0].cumsum(axis=1), places, axis=1)
    # After a week without a case, neither a new outbreak nor a batch of reports can be foreseen.
    cases = np.take_along_axis(trailing_sum(np.nan_to_num(windows.counts), week)[:, 0], places, 1)
    is_checked = (places >= 0) & (reports >= LEAST_REPORTS[panel.step_days]) & (cases > 0)
    rows, columns = np.nonzero(is_checked)
    places = places[rows, columns]
    positions = found.ends.positions[rows] - (points - 1 - places)
    cells, shared = np.unique(
        found.ends.rows[rows] * len(panel.days) + positions, return_inverse=True
    )
    origins = Origins(*np.divmod(cells, len(panel.days)))

    parts = in_batches(
        lambda batch: _week_ahead(found, origins[batch], project), len(origins), BATCH
    )
    bands = np.concatenate([np.empty((2, 0, week)), *parts], axis=1)
    band = np.full((2, len(windows), points + week), np.nan)
    band[:, rows[:, None], places[:, None] + np.arange(1, week + 1)] = bands[:, shared]
    return band[:, :, :points]


def _week_ahead(found: Inspection, origins: Origins, project: Project) -> Array:
    """Return the lowest and highest simulated reports (2, origins, points) of the next week."""
    calibrator, week = found.calibrator, found.calibrator.model.week
    past = screened_at(found.panel, origins, calibrator.encoding, found.knowledge).windows
    streams = past.streams(found.seed).split(CHECK_DRAWS)
    [ahead] = project(past, calibrator.draw(past, streams), week, streams, ())
    reports = ahead.reports.reshape(week, -1, CHECK_DRAWS).T
    return np.array([reports.min(axis=0), reports.max(axis=0)])
