"""Hospital occupancy, worked out from admissions and a mean length of stay."""

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.seasons import without_gaps
from abm_sandwich.forecasting.trajectories import Array


def past_beds(admissions: Epicurve, stay_days: float) -> Array:
    """Compute the expected occupancy at each observed date.

    Before the first date, admissions are taken to have been as they were on it.
    """
    stays_on, is_still_in = _chances(stay_days, admissions.step_days)
    arrivals = is_still_in * without_gaps(admissions)
    beds = np.empty_like(arrivals)
    occupied = arrivals[0] / (1 - stays_on)
    for position, arrived in enumerate(arrivals.tolist()):
        occupied = beds[position] = stays_on * occupied + arrived
    return beds


def future_beds(admissions: Epicurve, paths: np.ndarray, stay_days: float) -> Array:
    """Simulate the occupied beds (draws, steps) along each forecast path of admissions.

    Each patient leaves with the daily chance 1 ÷ `stay_days`. Scenarios share the random numbers.
    """
    stays_on, is_still_in = _chances(stay_days, admissions.step_days)
    streams = Streams.of_seed(0).split(len(paths))
    arrivals = np.round(paths.T, out=np.empty(paths.T.shape))
    beds = streams["arrivals"].binomial(arrivals, np.full(len(paths), is_still_in))
    expected = past_beds(admissions, stay_days)[-1]
    occupied = np.random.default_rng(0).poisson(expected, (1, len(paths))).astype(float)
    for step, row in enumerate(beds):
        row += streams[f"step {step}"].binomial(occupied, np.full(len(paths), stays_on))[0]
        occupied = row[None]
    return beds.T


def _chances(stay_days: float, step_days: int) -> tuple[float, float]:
    """The chances of staying a whole step, and of being in at the end of the step of arrival."""
    daily = 1 - 1 / stay_days
    return daily**step_days, float(np.mean(daily ** np.arange(step_days)))
