"""What the fit checks of all kinds of model have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.partial_curves import points_seen
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.screening import (
    Marks,
    far_outside,
    last_reports,
)
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.forecasting.checks.population import population_conflicts
from abm_sandwich.forecasting.checks.result import FitCheck

# The simulations that a curve is compared with.
DRAWS = 40
# With fewer reports than this, by the days in a step, a series is flagged as short.
MIN_POINTS = {1: 10, 7: 4}
# It is a misfit if this share of at least so many checked counts lie outside the simulations.
MOSTLY_OUTSIDE = 0.6
ENOUGH_POINTS = 12


class Checker(ABC):
    """Chooses the counts to calibrate on at some origins, and checks that the model can give them.

    For each origin, `windows` holds those counts, `ends` the position of the last of them, and
    `checks` what to tell the user.
    """

    windows: Windows

    def __init__(
        self,
        panel: Panel,
        origins: Origins,
        calibrator: Calibrator,
        knowledge: Knowledge,
        seed: int,
    ) -> None:
        self._panel, self._calibrator, self._model = panel, calibrator, calibrator.model
        self._knowledge, self._seed = knowledge, seed
        self.ends = last_reports(panel, origins, knowledge.incomplete or 0)
        self.checks = [FitCheck()] * len(origins)
        self._choose_windows()
        self._check_size()
        self._check_population()
        self._check_against_simulations()

    @property
    def is_untrusted(self) -> Marks:
        """Whether each window is so unlike the model's runs that its posterior must be widened."""
        return np.array([not check.is_trusted for check in self.checks])

    @abstractmethod
    def _choose_windows(self) -> None:
        """Set `windows`, and move `ends` back past any counts that are set aside."""

    @abstractmethod
    def _check_against_simulations(self) -> None:
        """Compare each window with simulations from the posterior."""

    def _warn(self, row: int, flag: str, warning: str) -> None:
        self.checks[row] = self.checks[row].with_warning(flag, warning)

    def _distrust(self, row: int, reason: str) -> None:
        self.checks[row] = self.checks[row].untrusted(reason)

    def _describe(self, row: int, position: int) -> str:
        place, panel = self.ends.rows[row], self._panel
        curve = panel[place]
        day = curve.day_at(len(curve) - 1 - (panel.ends.positions[place] - position))
        return f"{panel.counts[place, position]:,.0f} on {'' if curve.is_dated else 'day '}{day}"

    def _check_size(self) -> None:
        reports, unit = self.windows.reported[:, 0].sum(axis=1), self._model.unit
        for row in np.flatnonzero(~self._has_cases).tolist():
            warning = f"No case was reported in the last {reports[row]} {unit}s with a report."
            self._warn(row, "no_cases", warning)

    @property
    def _has_cases(self) -> Marks:
        return np.nan_to_num(self.windows.counts[:, 0]).any(axis=1)

    def _check_population(self) -> None:
        for row, reason in population_conflicts(self.windows, self._model):
            self._distrust(row, reason)

    def _far_counts(self, band: Array) -> Iterator[tuple[int, int, str]]:
        """Yield the windows that have counts far outside `band` (2, windows, points).

        Each comes as its row, the point of the last such count, and a sentence about the first.
        """
        (low, high), seen = band, points_seen(self.windows)
        far = far_outside(self.windows.counts[:, 0].astype(float), low, high)
        for row in np.flatnonzero(far.any(axis=1)).tolist():
            first, last = np.flatnonzero(far[row])[[0, -1]]
            count = self._describe(row, self.ends.positions[row] - (seen[row] - 1 - first))
            simulated = f"{low[row, first]:,.0f} to {high[row, first]:,.0f}"
            yield row, last, f"The model cannot produce {count}: its simulations give {simulated}."

    def _check_shape(self, band: Array, is_checked: Marks | bool = True) -> None:
        """Distrust windows that lie mostly outside `band`, though no one count is far from it."""
        counts, (low, high) = self.windows.counts[:, 0], band
        checked = (~np.isnan(counts + low)).sum(axis=1)
        outside = ((counts < low) | (counts > high)).sum(axis=1)
        is_off = is_checked & (checked >= ENOUGH_POINTS) & (outside > MOSTLY_OUTSIDE * checked)
        for row in np.flatnonzero(is_off).tolist():
            self._distrust(row, "Most counts lie outside the range of the model's simulations.")
