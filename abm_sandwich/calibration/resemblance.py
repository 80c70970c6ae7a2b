"""Whether a curve looks like the runs from day 1 that its own posterior gives."""

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.checks import DRAWS
from abm_sandwich.calibration.outlook import fitted_reports
from abm_sandwich.calibration.windows import Array, Windows

# A curve must exceed every run by this factor and this slack, which is in roots of counts.
EXCESS = 1.5
SLACK = 0.25
LEAST_POINTS = 8


def runs_from_day_1(calibrator: Calibrator, window: Windows, seed: int) -> Array:
    """Reports (runs, points) with one window's posterior parameters; NaN where a run failed."""
    streams = window.streams(seed).split(DRAWS)
    values = calibrator.draw(window, streams)
    return fitted_reports(calibrator, window, values, int(streams.starts[0]))


def unlikeness(counts: Array, runs: Array) -> str:
    """How `counts` (points,) differ from all of the `runs` (runs, points), or nothing."""
    runs = runs[~np.isnan(runs).all(axis=1)]
    seen = ~np.isnan(counts) & ~np.isnan(runs).any(axis=0)
    if seen.sum() < LEAST_POINTS or len(runs) < DRAWS // 2:
        return ""
    roots = np.sqrt(np.vstack([counts, runs])[:, seen])

    roughness = np.abs(np.diff(roots, 2)).mean(axis=1)
    if roughness[0] > EXCESS * roughness[1:].max() + SLACK:
        return (
            "The counts jump about more than any of the model's runs. Noisy reports need a model "
            "with surveillance = true."
        )
    distances = np.sqrt(np.square(roots[:, None] - roots[1:]).mean(axis=2))
    np.fill_diagonal(distances[1:], np.inf)
    nearest = distances.min(axis=1)
    if nearest[0] > EXCESS * nearest[1:].max() + SLACK:
        return "The counts have a shape that none of the model's runs has."
    return ""
