"""Which counts a calibration may rest on, and what to tell the user about the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration import checks
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.checks import Check
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.model import Model

MIN_POINTS = {1: 10, 7: 4}
_GRAVITY = ("", "short", "no_cases", "outlier", "misfit")
_WIDENED = "The results are widened towards the prior, and are no basis for a decision."


@dataclass
class _Findings:
    curve: Epicurve
    lag: int
    flags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_trusted: bool = True

    def add(self, flag: str, warning: str) -> None:
        self.flags.append(flag)
        self.warnings.append(warning)

    def doubt(self, reason: str) -> None:
        if self.is_trusted:
            self.add("misfit", f"{reason} {_WIDENED}")
            self.is_trusted = False

    def describe(self, point: int, points: int) -> str:
        position = len(self.curve) - self.lag - points + point
        day = f"{'' if self.curve.is_dated else 'day '}{self.curve.day_at(position)}"
        return f"{self.curve.counts[position]:,.0f} on {day}"

    def check(self) -> Check:
        flag = max(["", *self.flags], key=_GRAVITY.index)
        return Check(flag, tuple(self.warnings), self.is_trusted)


def review(
    calibrator: Calibrator, curves: Sequence[Epicurve], series: Windows, rng: np.random.Generator
) -> tuple[Windows, list[int], list[Check]]:
    """Windows fit to calibrate on, how far each ends before its curve, and each one's check."""
    model = calibrator.model
    findings = [_Findings(curve, 0) for curve in curves]
    windows = series
    if model.surveillance:
        windows = _up_to_last_report(series, findings, model)
        windows = _up_to_last_report(_without_outliers(windows, findings, model), findings, model)
    for row, found in enumerate(findings):
        _check_size(windows[row : row + 1], found, model)
        if not calibrator.can_simulate:
            found.add("", "The fit is unchecked: a loaded calibrator never runs a Python model.")

    restarts = _check_by_simulation(calibrator, windows, findings, rng, model.surveillance)
    if restarts.any():
        windows = windows.without(np.arange(model.points) < restarts[:, None])
        again = np.flatnonzero(restarts)
        _check_by_simulation(calibrator, windows[again], [findings[i] for i in again], rng, False)
    return windows, [found.lag for found in findings], [found.check() for found in findings]


def _up_to_last_report(series: Windows, findings: list[_Findings], model: Model) -> Windows:
    ends = series.latest_reports[:, -1]
    for found, end in zip(findings, ends, strict=True):
        found.lag += int(series.counts.shape[2] - 1 - end)
    return series.ending_at(np.arange(len(series)), ends, model.points)


def _without_outliers(windows: Windows, findings: list[_Findings], model: Model) -> Windows:
    outliers = checks.isolated_outliers(windows, model)
    outliers[(outliers == windows.reported[:, 0]).all(axis=1)] = False
    for row in np.flatnonzero(outliers.any(axis=1)):
        found = findings[row]
        counts = [
            found.describe(int(point), model.points) for point in np.flatnonzero(outliers[row])
        ]
        found.add(
            "outlier",
            f"The model cannot produce {', '.join(counts)}, which is far from all counts around "
            "it. It is treated as missing: check it for a slip, a backlog or a day off.",
        )
    return windows.without(outliers)


def _check_size(window: Windows, found: _Findings, model: Model) -> None:
    counts, unit = window.counts[0, 0][window.reported[0, 0]], found.curve.unit
    if not counts.any():
        found.add(
            "no_cases", f"No case was reported in the last {len(counts)} {unit}s with a report."
        )
    elif model.surveillance and len(counts) < MIN_POINTS[model.step_days]:
        found.add(
            "short", f"With reports for only {len(counts)} {unit}s, the prior weighs heavily."
        )
    if model.is_function:
        return

    population, (least, most) = window.population(model)[0], model.priors["population"].support
    if not least <= population <= most:
        found.doubt(
            f"The calibrator knows populations of {least:,.0f} to {most:,.0f}, "
            f"not {population:,.0f}."
        )
    is_flow = model.observe[0] != "prevalence"
    last_year = found.curve.counts[-(365 // model.step_days) :]
    # Outliers that were set aside have their own warning.
    before_window = np.nansum(last_year[: -(model.points + found.lag)])
    cases = before_window + counts.sum(dtype=float) if is_flow else counts.max()
    if cases > population:
        remedy = ' If they count who is ill each day, use the model "daily-prevalence".' * is_flow
        found.doubt(
            f"There are more cases ({cases:,.0f}) than people ({population:,.0f}). Check the "
            f"population, and whether the counts are cumulative.{remedy}"
        )
    if "reported_share" in window.ranges:
        share = float(
            model.priors["reported_share"].quantile(window.ranges["reported_share"][0, 1])
        )
        if cases > 1.5 * share * population + 10:
            found.doubt(
                f"With a reported share of at most {share:.3g}, {cases:,.0f} cases mean more "
                f"infections than people ({population:,.0f})."
            )


def _check_by_simulation(
    calibrator: Calibrator,
    windows: Windows,
    findings: list[_Findings],
    rng: np.random.Generator,
    may_restart: bool,
) -> NDArray[np.int64]:
    """Note what simulations cannot follow. Gives the point from which to use each window.

    A break that lies well in the past need not spoil the present: the window restarts after it.
    """
    model, counts = calibrator.model, windows.counts[:, 0].astype(float)
    low, high = checks.simulated_band(calibrator, windows, rng)
    far = checks.far_outside(counts, low, high)
    restarts = np.zeros(len(windows), np.int64)
    for row in np.flatnonzero(far.any(axis=1)):
        found, points = findings[row], np.flatnonzero(far[row])
        first, restart = int(points[0]), int(points[-1]) + 1
        reason = (
            f"The model cannot produce {found.describe(first, model.points)}: its simulations "
            f"give {low[row, first]:,.0f} to {high[row, first]:,.0f}."
        )
        left = windows.reported[row, 0, restart:].sum()
        if may_restart and found.is_trusted and left >= MIN_POINTS[model.step_days]:
            restarts[row] = restart
            found.add("misfit", f"{reason} Only the last {left} reports are used.")
        else:
            is_late_drop = bool(may_restart and not left and counts[row, -1] < low[row, -1])
            found.doubt(reason + " If it is still being reported, use --incomplete." * is_late_drop)
    for row in np.flatnonzero(checks.mostly_outside(counts, low, high) & (restarts == 0)):
        findings[row].doubt("Most counts lie outside the range of the model's simulations.")
    return restarts
