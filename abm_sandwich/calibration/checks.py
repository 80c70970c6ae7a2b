"""Whether the model can produce a curve: each calibration is checked by simulating from it."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.outlook import fitted_reports, quantiles_ahead
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.model import Model

Array = NDArray[np.float64]
Marks = NDArray[np.bool]

DRAWS = 50
BAND = np.array([0.03, 0.97])
# Ratios by which a count must miss. The slack keeps chance among small counts out of them.
SLACK = 3
SPIKE = 8
DIP = 25
MISS = 6
MOSTLY_OUTSIDE = 0.6
ENOUGH_POINTS = 12


@dataclass(frozen=True)
class Check:
    """`flag` is empty, or the gravest of "misfit", "outlier", "no_cases" and "short".

    A posterior that is not trusted has been widened towards the prior.
    """

    flag: str = ""
    warnings: tuple[str, ...] = ()
    is_trusted: bool = True


def isolated_outliers(windows: Windows, model: Model) -> Marks:
    """Single counts far above or below all around them, such as a typing slip or a holiday.

    A leap in the last count may be a real surge, so it is never one of them.
    """
    counts = windows.counts[:, 0].astype(float)
    is_daily = model.step_days == 1
    highest = reduce(np.fmax, _neighbours(counts, range(1, 8) if is_daily else (1, 2)))
    spikes = counts > SPIKE * (highest + SLACK)
    spikes[:, -1] = False
    # Days are held against the same weekday, since weekends may always be empty.
    lowest = reduce(np.fmin, _neighbours(counts, (7, 14) if is_daily else (1, 2)))
    adjacent = reduce(np.fmax, _neighbours(counts, (1,)))
    return spikes | (DIP * (counts + 1) < np.minimum(lowest, adjacent))


def simulated_band(
    calibrator: Calibrator, windows: Windows, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Low and high simulated counts for each point, (windows, points); NaN where unchecked.

    A surveillance model forecasts each week from the counts before it. Another runs from day 1.
    """
    model = calibrator.model
    band = np.full((len(windows), model.points + 7, 2), np.nan)
    if model.surveillance:
        steps, latest = 7 // model.step_days, windows.latest_reports
        # The last count weighs most, so it is checked even where the week before it has a gap.
        origins = np.c_[latest[:, -2], latest[:, steps - 1 : -1 : steps]]
        origins[origins[:, -1] == model.points - 1 - steps, 0] = -1
        rows, columns = np.nonzero(origins >= 0)
        ends = origins[rows, columns]
        past = windows.ending_at(rows, ends, model.points)
        targets = ends[:, None] + np.arange(1, steps + 1)
        band[rows[:, None], targets] = quantiles_ahead(calibrator, past, steps, BAND, DRAWS, rng)
    elif calibrator.can_simulate:
        for row in range(len(windows)):
            window = windows[row : row + 1]
            values = calibrator.draw(window, DRAWS, rng)
            reports = fitted_reports(calibrator, window, values, int(rng.integers(2**63)))
            band[row, : model.points] = np.nanquantile(reports, BAND, axis=0).T
    return band[:, : model.points, 0], band[:, : model.points, 1]


def far_outside(counts: Array, low: Array, high: Array) -> Marks:
    return (counts > MISS * (high + SLACK)) | (MISS * (counts + SLACK) < low)


def mostly_outside(counts: Array, low: Array, high: Array) -> Marks:
    """Windows whose shape the simulations do not follow, though no one count is far off."""
    checked = (~np.isnan(counts + low)).sum(axis=1)
    outside = ((counts < low) | (counts > high)).sum(axis=1)
    return (checked >= ENOUGH_POINTS) & (outside > MOSTLY_OUTSIDE * checked)


def _neighbours(counts: Array, distances: range | tuple[int, ...]) -> list[Array]:
    reach, points = max(distances), counts.shape[1]
    padded = np.pad(counts, ((0, 0), (reach, reach)), constant_values=np.nan)
    starts = [reach + side * distance for distance in distances for side in (-1, 1)]
    return [padded[:, start : start + points] for start in starts]
