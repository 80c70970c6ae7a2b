"""Models that run from day 1: a user's function, or our ABM with constant parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.partial_curves import from_day_1, points_seen
from abm_sandwich.calibration.screening import (
    far_outside,
    lengths_at,
    windows_at,
)
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.fit_check import CHECK_DRAWS, Inspection
from abm_sandwich.forecasting.kinds.joining import of_function, of_our_abm
from abm_sandwich.forecasting.kinds.kind import FIT_DRAWS, Kind, Projection
from abm_sandwich.model.functions import IMPORTED, FunctionModel
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.curves import simulate_curves

# A curve must exceed every run by this factor and this slack, which is in roots of counts.
EXCESS = 1.5
SLACK = 0.25
LEAST_POINTS = 8


@dataclass(frozen=True)
class FromDay1(Kind):
    """A model with no present state. A curve must look like its posterior's whole runs."""

    n_jobs: ClassVar[int | None] = 1

    def inspect(self, found: Inspection) -> None:
        calibrator = found.calibrator
        windows = windows_at(found.panel, found.ends, calibrator.encoding, found.knowledge)
        found.windows = windows = from_day_1(windows, lengths_at(found.panel, found.ends))
        found.check_for_cases()
        # A function's counts need not be of distinct people.
        if not isinstance(self.model, FunctionModel):
            found.check_population()
        if not calibrator.can_simulate:
            warning = (
                "The fit is unchecked, since the simulator cannot be run from here. Compare its "
                "runs of the posterior's draws with the counts."
                if self.model.to_dict()["dynamics"] == IMPORTED
                else "The fit is unchecked: a loaded calibrator never runs a Python model. Give "
                "that with --model (model= in Python)."
            )
            found.checks = [check.with_warning("", warning) for check in found.checks]
            return
        band, reasons = np.empty((2, len(windows), self.model.points)), []
        for row in range(len(windows)):
            window = windows[row : row + 1]
            streams = window.streams(found.seed).split(CHECK_DRAWS)
            values = calibrator.draw(window, streams)
            runs = simulate_curves(self.model, values, seed=int(streams.starts[0])).astype(float)
            band[:, row] = np.fmin.reduce(runs[:, 0]), np.fmax.reduce(runs[:, 0])
            reasons.append(self._misfit(window.counts[0].astype(float), runs))
        for row, _, reason in found.far_counts(band):
            found.distrust(row, reason)
        found.check_shape(band)
        for row, reason in enumerate(reasons):
            if reason:
                found.distrust(row, reason)

    def _misfit(self, counts: Array, runs: Array) -> str:
        """Say how `counts` (series, points) are unlike `runs` (runs, series, points), if at all."""
        reason = _discrepancy(counts[0], runs[:, 0])
        if reason or not self.model.runs_user_code:
            return reason
        for series, name in enumerate(self.model.observe[1:], 1):
            own, simulated = counts[series], runs[:, series]
            if reason := _far_total(own, simulated) or _discrepancy(own, simulated):
                return reason.replace("The counts", f"The counts of {name}", 1)
        return ""

    def project(
        self, windows: Windows, values: Values, steps: int, streams: Streams, plans: Sequence[Plan]
    ) -> list[Projection]:
        model, draws, parts = self.model, len(streams) // len(windows), []
        for row, seen in enumerate(points_seen(windows)):
            own = slice(row * draws, (row + 1) * draws)
            arguments = (
                windows.counts[row, :, :seen].astype(float),
                {name: value[own] for name, value in values.items()},
                steps,
                Streams(streams.starts[own]),
                [plan.of_runs(own) for plan in plans],
            )
            is_function = isinstance(model, FunctionModel)
            parts.append((of_function if is_function else of_our_abm)(model, *arguments))  # type: ignore[arg-type]
        return [Projection.side_by_side(scenario) for scenario in zip(*parts, strict=True)]

    def fitted(self, calibrator: Calibrator, window: Windows, values: Values, seed: int) -> Array:
        if not calibrator.can_simulate:
            return np.full((1, self.model.points), np.nan)
        some = {name: value[:FIT_DRAWS] for name, value in values.items()}
        return simulate_curves(self.model, some, seed=seed)[:, 0].astype(float)


def _far_total(counts: Array, runs: Array) -> str:
    """Say if the sum of `counts` is far from that of every run, as no one small count may be."""
    totals = np.nansum(runs[~np.isnan(runs).all(axis=1)][:, ~np.isnan(counts)], axis=1)
    total = np.array([np.nansum(counts)])
    if not len(totals) or not far_outside(total, totals.min(), totals.max()).any():
        return ""
    return (
        f"The counts add up to {total[0]:,.0f}, and the model's runs to between "
        f"{totals.min():,.0f} and {totals.max():,.0f}."
    )


def _discrepancy(counts: Array, runs: Array) -> str:
    """Say how `counts` (points,) differ from all `runs` (runs, points), or return ""."""
    runs = runs[~np.isnan(runs).all(axis=1)]
    seen = ~np.isnan(counts) & ~np.isnan(runs).any(axis=0)
    if seen.sum() < LEAST_POINTS or len(runs) < CHECK_DRAWS // 2:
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
