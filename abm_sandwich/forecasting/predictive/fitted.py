"""Reports simulated for the points that were observed, which show how well a model fits."""

from __future__ import annotations

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.curves import simulate_curves
from abm_sandwich.process.observe import noise_factors
from abm_sandwich.process.state import State

FIT_DRAWS = 200


def fitted_reports(
    calibrator: Calibrator, window: Windows, values: Values, seed: int, draws: int = FIT_DRAWS
) -> Array:
    """Simulate reports (draws, points) for one window's points, or NaN where none can be."""
    if isinstance(calibrator.encoding, ReportEncoding):
        return _filtered_reports(calibrator, calibrator.encoding, window, values, seed, draws)
    if not calibrator.can_simulate:
        return np.full((1, calibrator.model.points), np.nan)
    some = {name: value[:draws] for name, value in values.items()}
    return simulate_curves(calibrator.model, some, seed=seed)[:, 0].astype(float)


def _filtered_reports(
    calibrator: Calibrator,
    encoding: ReportEncoding,
    window: Windows,
    values: Values,
    seed: int,
    draws: int,
) -> Array:
    """Simulate each point's reports from the posterior given the counts up to that point."""
    ends = np.flatnonzero(window.reported[0, 0])
    past = window.ending_at(np.zeros_like(ends), ends)
    coordinates = calibrator.draw_coordinates(past, past.streams(seed).split(draws))
    expected = encoding.last_expected(coordinates, past).reshape(len(ends), draws)
    present = State.of({name: np.resize(value, draws) for name, value in values.items()})
    streams = Streams.of_seed(seed).split(draws)
    expected *= noise_factors(
        encoding.model.reporting, present.parameters["noise"], len(ends), streams
    )
    if present.weekdays is not None:
        expected *= present.weekdays[ends % 7]
    reports = np.full((draws, encoding.model.points), np.nan)
    reports[:, ends] = np.random.default_rng(seed).poisson(expected).T
    return reports
