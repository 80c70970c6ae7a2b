"""The fit check of models that run from day 1: a curve must look like its posterior's runs."""

from __future__ import annotations

import numpy as np

from abm_sandwich.calibration.encodings.partial_curves import from_day_1
from abm_sandwich.calibration.screening import (
    lengths_at,
    windows_at,
)
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.forecasting.checks.checker import DRAWS, Checker
from abm_sandwich.forecasting.predictive.fitted import fitted_reports

# A curve must exceed every run by this factor and this slack, which is in roots of counts.
EXCESS = 1.5
SLACK = 0.25
LEAST_POINTS = 8


class CurveChecker(Checker):
    """Compares each curve with whole runs of the model, made with its posterior's parameters."""

    def _choose_windows(self) -> None:
        windows = windows_at(self._panel, self.ends, self._calibrator.encoding, self._knowledge)
        self.windows = from_day_1(windows, lengths_at(self._panel, self.ends))

    def _check_against_simulations(self) -> None:
        if not self._calibrator.can_simulate:
            warning = (
                "The fit is unchecked: a loaded calibrator never runs a Python model. Give that "
                "with --model (model= in Python)."
            )
            self.checks = [check.with_warning("", warning) for check in self.checks]
            return
        band, reasons = np.empty((2, len(self.windows), self._model.points)), []
        for row in range(len(self.windows)):
            runs = self._runs(self.windows[row : row + 1])
            band[:, row] = np.fmin.reduce(runs), np.fmax.reduce(runs)
            reasons.append(_discrepancy(self.windows.counts[row, 0].astype(float), runs))
        for row, _, reason in self._far_counts(band):
            self._distrust(row, reason)
        self._check_shape(band)
        for row, reason in enumerate(reasons):
            if reason:
                self._distrust(row, reason)

    def _runs(self, window: Windows) -> Array:
        """Simulate reports (runs, points) from one window's posterior. A failed run is NaN."""
        streams = window.streams(self._seed).split(DRAWS)
        values = self._calibrator.draw(window, streams)
        return fitted_reports(self._calibrator, window, values, int(streams.starts[0]))


class FunctionChecker(CurveChecker):
    """Checks the curves of a user's function, which may count anything."""

    def _check_population(self) -> None:
        """Do nothing, since a function's counts need not be of distinct people."""


def _discrepancy(counts: Array, runs: Array) -> str:
    """Say how `counts` (points,) differ from all `runs` (runs, points), or return ""."""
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
