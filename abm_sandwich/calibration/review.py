"""Which counts a calibration may rest on, and what to tell the user about the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration import checks
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.beginnings import from_day_1, points_seen
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.resemblance import runs_from_day_1, unlikeness
from abm_sandwich.calibration.screening import Marks, last_reports, screened_at, windows_at
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.data.incomplete import incomplete_points
from abm_sandwich.data.panel import Origins, Panel, Positions
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.model import Model

MIN_POINTS = {1: 10, 7: 4}
_GRAVITY = ("", "short", "no_cases", "outlier", "incomplete", "misfit")
_WIDENED = "The results are widened towards the prior, and are no basis for a decision."


@dataclass(frozen=True)
class Check:
    """`flag` is empty, or the gravest of "misfit", "incomplete", "outlier", "no_cases", "short".

    A posterior that is not trusted has been widened towards the prior.
    """

    flag: str = ""
    warnings: tuple[str, ...] = ()
    is_trusted: bool = True

    def noting(self, flag: str, warning: str) -> Check:
        gravest = max(self.flag, flag, key=_GRAVITY.index)
        return replace(self, flag=gravest, warnings=(*self.warnings, warning))

    def doubting(self, reason: str) -> Check:
        if not self.is_trusted:
            return self
        return replace(self.noting("misfit", f"{reason} {_WIDENED}"), is_trusted=False)


class Review:
    """The `windows` to calibrate on at some origins, where each `ends`, and each one's check."""

    def __init__(
        self,
        panel: Panel,
        origins: Origins,
        calibrator: Calibrator,
        knowledge: Knowledge,
        seed: int,
    ) -> None:
        self._panel, self._model, self.ends = panel, calibrator.model, origins
        self.checks = [Check()] * len(origins)
        ends = last_reports(panel, origins, knowledge.incomplete or 0)
        if isinstance(self._model, SurveillanceModel):
            if knowledge.incomplete is None:
                ends = self._before_late_reports(ends)
            screened = screened_at(panel, ends, calibrator.encoding, knowledge)
            self.windows, self.ends = screened.windows, screened.ends
            self._note_outliers(screened.outliers)
            self._check_size(least=MIN_POINTS[panel.step_days])
            band = checks.band_of_hindcasts(panel, screened, calibrator, knowledge, seed)
            self._check_against(band, may_restart=True)
        else:
            windows = windows_at(panel, ends, calibrator.encoding, knowledge)
            self.windows, self.ends = from_day_1(windows, lengths_at(panel, ends)), ends
            self._check_size(least=0)
            self._check_runs(calibrator, seed)
        if not calibrator.can_simulate:
            warning = (
                "The fit is unchecked: a loaded calibrator never runs a Python model. Give that "
                "with --model (model= in Python)."
            )
            self.checks = [check.noting("", warning) for check in self.checks]

    @property
    def doubted(self) -> Marks:
        return np.array([not check.is_trusted for check in self.checks])

    def _describe(self, row: int, position: int) -> str:
        place, panel = self.ends.rows[row], self._panel
        curve = panel[place]
        day = curve.day_at(len(curve) - 1 - (panel.ends.positions[place] - position))
        return f"{panel.counts[place, position]:,.0f} on {'' if curve.is_dated else 'day '}{day}"

    def _before_late_reports(self, ends: Origins) -> Origins:
        """The last reports before those that look incomplete."""
        panel = self._panel
        late = incomplete_points(panel.before(ends, self._model.points), panel.step_days)
        for row in np.flatnonzero(late):
            self.checks[row] = self.checks[row].noting(
                "incomplete",
                f"The last {late[row]} {panel[0].unit}(s) fall as if reports were still coming in, "
                f"and are not used, as with --incomplete {late[row]}. If the fall is real, give "
                "--incomplete 0.",
            )
        return last_reports(panel, Origins(ends.rows, ends.positions - late))

    def _note_outliers(self, outliers: NDArray[np.int64]) -> None:
        for row in np.unique(outliers[:, 0]):
            counts = [self._describe(row, at) for at in outliers[outliers[:, 0] == row, 1]]
            self.checks[row] = self.checks[row].noting(
                "outlier",
                f"The model cannot produce {', '.join(counts)}, which is far from all counts "
                "around it. It is treated as missing: check it for a slip, a backlog or a day "
                "off.",
            )

    def _check_size(self, least: int) -> None:
        reports, unit = self.windows.reported[:, 0].sum(axis=1), self._panel[0].unit
        has_cases = np.nan_to_num(self.windows.counts[:, 0]).any(axis=1)
        for row in np.flatnonzero(~has_cases).tolist():
            warning = f"No case was reported in the last {reports[row]} {unit}s with a report."
            self.checks[row] = self.checks[row].noting("no_cases", warning)
        for row in np.flatnonzero(has_cases & (reports < least)).tolist():
            warning = f"With reports for only {reports[row]} {unit}s, the prior weighs heavily."
            self.checks[row] = self.checks[row].noting("short", warning)
        if not isinstance(self._model, FunctionModel):
            for row, reason in _beyond_the_people(self.windows, self._model):
                self.checks[row] = self.checks[row].doubting(reason)

    def _check_runs(self, calibrator: Calibrator, seed: int) -> None:
        band, reasons = np.empty((2, len(self.windows), self._model.points)), []
        for row in range(len(self.windows)):
            runs = runs_from_day_1(calibrator, self.windows[row : row + 1], seed)
            band[:, row] = np.fmin.reduce(runs), np.fmax.reduce(runs)
            reasons.append(unlikeness(self.windows.counts[row, 0].astype(float), runs))
        self._check_against(band, may_restart=False)
        pairs = zip(self.checks, reasons, strict=True)
        self.checks = [check.doubting(reason) if reason else check for check, reason in pairs]

    def _check_against(self, band: Array, may_restart: bool) -> None:
        """Note what simulations cannot follow.

        A break that lies well in the past need not spoil the present: the window restarts after it.
        """
        counts, (low, high), points = (
            self.windows.counts[:, 0].astype(float),
            band,
            self._model.points,
        )
        far, seen = checks.far_outside(counts, low, high), points_seen(self.windows)
        restarts = np.zeros(len(counts), np.int64)
        for row in np.flatnonzero(far.any(axis=1)).tolist():
            first, last = np.flatnonzero(far[row])[[0, -1]]
            count = self._describe(row, self.ends.positions[row] - (seen[row] - 1 - first))
            reason = (
                f"The model cannot produce {count}: its simulations give "
                f"{low[row, first]:,.0f} to {high[row, first]:,.0f}."
            )
            check, left = self.checks[row], self.windows.reported[row, 0, last + 1 :].sum()
            if may_restart and check.is_trusted and left >= MIN_POINTS[self._model.step_days]:
                restarts[row] = last + 1
                warning = f"{reason} Only the last {left} reports are used."
                self.checks[row] = check.noting("misfit", warning)
            else:
                is_late_drop = bool(may_restart and not left and counts[row, -1] < low[row, -1])
                remedy = " If it is still being reported, use --incomplete." * is_late_drop
                self.checks[row] = check.doubting(reason + remedy)
        for row in np.flatnonzero(
            checks.mostly_outside(counts, low, high) & (restarts == 0)
        ).tolist():
            reason = "Most counts lie outside the range of the model's simulations."
            self.checks[row] = self.checks[row].doubting(reason)
        self.windows = self.windows.without(np.arange(points) < restarts[:, None])


def lengths_at(panel: Panel, ends: Origins) -> Positions:
    """The number of points that each curve has up to these ends."""
    lengths = np.array([len(curve) for curve in panel])
    return (lengths - panel.ends.positions)[ends.rows] + ends.positions


def _beyond_the_people(windows: Windows, model: Model) -> Iterator[tuple[int, str]]:
    """The windows whose population is outside the model's, or cannot hold their cases."""
    people, (least, most) = windows.population(model), model.priors["population"].support
    for row in np.flatnonzero((people < least) | (people > most)).tolist():
        known = f"{least:,.0f} to {most:,.0f}"
        yield row, f"The calibrator knows populations of {known}, not {people[row]:,.0f}."

    is_flow = model.observe[0] != "prevalence"
    cases = windows.cases_this_year if is_flow else np.nanmax(windows.counts[:, 0], axis=1)
    remedy = ' If they count who is ill each day, use the model "daily-prevalence".' * is_flow
    for row in np.flatnonzero(cases > people).tolist():
        reason = f"There are more cases ({cases[row]:,.0f}) than people ({people[row]:,.0f})."
        yield row, f"{reason} Check the population, and whether the counts are cumulative.{remedy}"

    def bound(name: str, end: int, otherwise: float) -> Array:
        if name not in windows.ranges:
            return np.full(len(windows), otherwise)
        return model.priors[name].quantile(windows.ranges[name][:, end])

    at_risk, share = np.round(people * (1 - bound("immunity", 0, 0))), bound("reported_share", 1, 1)
    for row in np.flatnonzero(cases > at_risk).tolist():
        reason = f"There are more cases ({cases[row]:,.0f}) than people who were not immune"
        yield row, f"{reason} ({at_risk[row]:,.0f}). Check the share that was immune."
    for row in np.flatnonzero(cases > 1.5 * share * at_risk + 10).tolist():
        reason = f"With a reported share of at most {share[row]:.3g}, {cases[row]:,.0f} cases mean"
        yield row, f"{reason} more infections than people at risk ({at_risk[row]:,.0f})."
