"""The fit check of surveillance reports: each recent week is forecast from the one before."""

from __future__ import annotations

import numpy as np

from abm_sandwich.calibration.screening import (
    last_reports,
    screened_at,
)
from abm_sandwich.calibration.windows import Array, latest_reports
from abm_sandwich.data.incomplete import incomplete_points
from abm_sandwich.data.panel import Origins
from abm_sandwich.engine.runs import thread_count
from abm_sandwich.forecasting.checks.checker import DRAWS, MIN_POINTS, Checker
from abm_sandwich.forecasting.predictive import simulate_ahead
from abm_sandwich.workers import in_batches

BATCH = 400
# An older break hardly bears on the present.
CHECKED_WEEKS = 8
# With fewer reports than this, by the days in a step, a forecast is mostly the prior's.
LEAST_REPORTS = {1: 5, 7: 2}


class SurveillanceChecker(Checker):
    """Sets aside late reports and outliers, and restarts a window after an old break in it."""

    def _choose_windows(self) -> None:
        if self._knowledge.incomplete is None:
            self._set_aside_late_reports()
        screened = screened_at(self._panel, self.ends, self._calibrator.encoding, self._knowledge)
        self.windows, self.ends, outliers = screened.windows, screened.ends, screened.outliers
        for row in np.unique(outliers[:, 0]):
            counts = [self._describe(row, at) for at in outliers[outliers[:, 0] == row, 1]]
            self._warn(
                row,
                "outlier",
                f"The model cannot produce {', '.join(counts)}, which is far from all counts "
                "around it. It is treated as missing: check it for a slip, a backlog or a day "
                "off.",
            )

    def _set_aside_late_reports(self) -> None:
        panel, ends = self._panel, self.ends
        late = incomplete_points(panel.before(ends, self._model.points), panel.step_days)
        for row in np.flatnonzero(late).tolist():
            self._warn(
                row,
                "incomplete",
                f"The last {late[row]} {self._model.unit}(s) fall as if reports were still coming "
                f"in, and are not used, as with --incomplete {late[row]}. If the fall is real, "
                "give --incomplete 0.",
            )
        self.ends = last_reports(panel, Origins(ends.rows, ends.positions - late))

    def _check_size(self) -> None:
        super()._check_size()
        reports, unit = self.windows.reported[:, 0].sum(axis=1), self._model.unit
        is_short = self._has_cases & (reports < MIN_POINTS[self._model.step_days])
        for row in np.flatnonzero(is_short).tolist():
            warning = f"With reports for only {reports[row]} {unit}s, the prior weighs heavily."
            self._warn(row, "short", warning)

    def _check_against_simulations(self) -> None:
        band, windows = self._band_of_hindcasts(), self.windows
        restarts = np.zeros(len(windows), np.int64)
        for row, last, reason in self._far_counts(band):
            left = windows.reported[row, 0, last + 1 :].sum()
            if self.checks[row].is_trusted and left >= MIN_POINTS[self._model.step_days]:
                restarts[row] = last + 1
                self._warn(row, "misfit", f"{reason} Only the last {left} reports are used.")
            elif not left and windows.counts[row, 0, -1] < band[0, row, -1]:
                self._distrust(row, f"{reason} If it is still being reported, use --incomplete.")
            else:
                self._distrust(row, reason)
        self._check_shape(band, is_checked=restarts == 0)
        self.windows = windows.without(np.arange(self._model.points) < restarts[:, None])

    def _band_of_hindcasts(self) -> Array:
        """Forecast each recent week from the one before, and return the range (2, windows, points).

        A point that is not checked has NaN. Windows share the forecasts that they have in common.
        """
        panel, windows = self._panel, self.windows
        week, points = panel.week, self._model.points
        latest = latest_reports(windows.counts[:, 0])
        # The last count weighs most, so it is checked even where the week before it has a gap.
        places = np.c_[latest[:, -2], latest[:, week - 1 : -1 : week][:, -CHECKED_WEEKS:]]
        places[places[:, -1] == points - 1 - week, 0] = -1
        reports = np.take_along_axis(windows.reported[:, 0].cumsum(axis=1), places, axis=1)
        rows, columns = np.nonzero((places >= 0) & (reports >= LEAST_REPORTS[panel.step_days]))
        places = places[rows, columns]
        positions = self.ends.positions[rows] - (points - 1 - places)
        cells, shared = np.unique(
            self.ends.rows[rows] * len(panel.days) + positions, return_inverse=True
        )
        origins = Origins(*np.divmod(cells, len(panel.days)))

        parts = in_batches(
            lambda batch: self._week_ahead(origins[batch]), len(origins), BATCH, thread_count(None)
        )
        bands = np.concatenate([np.empty((2, 0, week)), *parts], axis=1)
        band = np.full((2, len(windows), points + week), np.nan)
        band[:, rows[:, None], places[:, None] + np.arange(1, week + 1)] = bands[:, shared]
        return band[:, :, :points]

    def _week_ahead(self, origins: Origins) -> Array:
        """Return the lowest and highest simulated reports (2, origins, points) of the next week."""
        calibrator, week = self._calibrator, self._model.week
        past = screened_at(self._panel, origins, calibrator.encoding, self._knowledge).windows
        streams = past.streams(self._seed).split(DRAWS)
        [ahead] = simulate_ahead(self._model, past, calibrator.draw(past, streams), week, streams)
        reports = ahead.reports.reshape(week, -1, DRAWS).T
        return np.array([reports.min(axis=0), reports.max(axis=0)])
