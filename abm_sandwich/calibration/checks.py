"""Whether the model can produce a curve: each calibration is checked by simulating from it."""

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.outlook import simulate_ahead
from abm_sandwich.calibration.screening import SLACK, Marks, Screened, screened_at
from abm_sandwich.calibration.windows import Array, latest_reports
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.engine.runs import thread_count
from abm_sandwich.workers import in_batches

DRAWS = 40
BATCH = 400
# An older break hardly bears on the present.
CHECKED_WEEKS = 8
# With fewer reports than this, by the days in a step, a forecast is mostly the prior's.
LEAST_REPORTS = {1: 5, 7: 2}
# The ratio by which a count must miss the simulations.
MISS = 6
MOSTLY_OUTSIDE = 0.6
ENOUGH_POINTS = 12


def band_of_hindcasts(
    panel: Panel, screened: Screened, calibrator: Calibrator, knowledge: Knowledge, seed: int
) -> Array:
    """Low and high counts (2, windows, points): each recent week's forecast from the one before.

    A point that is not checked has NaN. Windows share the forecasts that they have in common.
    """
    windows, week, points = screened.windows, panel.week, calibrator.model.points
    latest = latest_reports(windows.counts[:, 0])
    # The last count weighs most, so it is checked even where the week before it has a gap.
    places = np.c_[latest[:, -2], latest[:, week - 1 : -1 : week][:, -CHECKED_WEEKS:]]
    places[places[:, -1] == points - 1 - week, 0] = -1
    reports = np.take_along_axis(windows.reported[:, 0].cumsum(axis=1), places, axis=1)
    rows, columns = np.nonzero((places >= 0) & (reports >= LEAST_REPORTS[panel.step_days]))
    places = places[rows, columns]
    positions = screened.ends.positions[rows] - (points - 1 - places)
    cells, shared = np.unique(
        screened.ends.rows[rows] * len(panel.days) + positions, return_inverse=True
    )
    origins = Origins(*np.divmod(cells, len(panel.days)))

    def band_at(batch: slice) -> Array:
        past = screened_at(panel, origins[batch], calibrator.encoding, knowledge).windows
        streams = past.streams(seed).split(DRAWS)
        values = calibrator.draw(past, streams)
        [outlook] = simulate_ahead(calibrator.model, past, values, week, streams)
        return _low_and_high(outlook.reports.reshape(week, -1, DRAWS).T)

    parts = in_batches(band_at, len(origins), BATCH, thread_count(None))
    bands = np.concatenate([np.empty((2, 0, week)), *parts], axis=1)
    band = np.full((2, len(windows), points + week), np.nan)
    band[:, rows[:, None], places[:, None] + np.arange(1, week + 1)] = bands[:, shared]
    return band[:, :, :points]


def far_outside(counts: Array, low: Array, high: Array) -> Marks:
    return (counts > MISS * (high + SLACK)) | (MISS * (counts + SLACK) < low)


def mostly_outside(counts: Array, low: Array, high: Array) -> Marks:
    """Windows whose shape the simulations do not follow, though no one count is far off."""
    checked = (~np.isnan(counts + low)).sum(axis=1)
    outside = ((counts < low) | (counts > high)).sum(axis=1)
    return (checked >= ENOUGH_POINTS) & (outside > MOSTLY_OUTSIDE * checked)


def _low_and_high(draws: Array) -> Array:
    """The least and the most along the first axis; failed runs are NaN, and do not count."""
    return np.array([np.fmin.reduce(draws), np.fmax.reduce(draws)])
