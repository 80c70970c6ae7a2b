"""The fit check: whether the model can produce the counts that it is given."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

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
from abm_sandwich.model.model import Model

# The simulations that a curve is compared with.
CHECK_DRAWS = 40
# It is a misfit if this share of at least so many checked counts lie outside the simulations.
# Chance puts one in twenty there.
MOSTLY_OUTSIDE = 0.6
ENOUGH_POINTS = 12


_SEVERITY = ("", "short", "no_cases", "outlier", "incomplete", "misfit")
_WIDENED = "The results are widened towards the prior, and are no basis for a decision."


@dataclass(frozen=True)
class FitCheck:
    """The result of checking one curve against the model.

    `flag` is empty, or the first that applies of "misfit", "incomplete", "outlier", "no_cases" and
    "short". A posterior that is not trusted has been widened towards the prior.
    """

    flag: str = ""
    warnings: tuple[str, ...] = ()
    is_trusted: bool = True

    def with_warning(self, flag: str, warning: str) -> FitCheck:
        """Add a warning, and raise the flag if the new one is more severe."""
        worst = max(self.flag, flag, key=_SEVERITY.index)
        return replace(self, flag=worst, warnings=(*self.warnings, warning))

    def untrusted(self, reason: str) -> FitCheck:
        """Mark the fit as a misfit that cannot be trusted. Only the first reason is kept."""
        if not self.is_trusted:
            return self
        return replace(self.with_warning("misfit", f"{reason} {_WIDENED}"), is_trusted=False)


class Inspection:
    """The counts to calibrate on at some origins, and what has been found wrong with them.

    A kind of model fills it in. For each origin, `windows` holds those counts, `ends` the position
    of the last of them, and `checks` what to tell the user.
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
        self.panel, self.calibrator, self.knowledge, self.seed = panel, calibrator, knowledge, seed
        self.ends = last_reports(panel, origins, knowledge.incomplete or 0)
        self.checks = [FitCheck()] * len(origins)

    def warn(self, row: int, flag: str, warning: str) -> None:
        """Add a warning to one window's check."""
        self.checks[row] = self.checks[row].with_warning(flag, warning)

    def distrust(self, row: int, reason: str) -> None:
        """Mark one window as a misfit, whose posterior is widened."""
        self.checks[row] = self.checks[row].untrusted(reason)

    def describe(self, row: int, position: int) -> str:
        """Name a count by its value and its day."""
        place, panel = self.ends.rows[row], self.panel
        curve = panel[place]
        day = curve.day_at(len(curve) - 1 - (panel.ends.positions[place] - position))
        return f"{panel.counts[place, position]:,.0f} on {'' if curve.is_dated else 'day '}{day}"

    def check_for_cases(self) -> None:
        """Flag the windows without a single case."""
        reports, unit = self.windows.reported[:, 0].sum(axis=1), self.calibrator.model.unit
        for row in np.flatnonzero(~self.has_cases).tolist():
            warning = f"No case was reported in the last {reports[row]} {unit}s with a report."
            self.warn(row, "no_cases", warning)

    @property
    def has_cases(self) -> Marks:
        return np.nan_to_num(self.windows.counts[:, 0]).any(axis=1)

    def check_population(self) -> None:
        """Distrust the windows that hold more cases than there are people to be cases."""
        for row, reason in _population_conflicts(self.windows, self.calibrator.model):
            self.distrust(row, reason)

    def far_counts(self, band: Array) -> Iterator[tuple[int, int, str]]:
        """Yield the windows that have counts far outside `band` (2, windows, points).

        Each comes as its row, the point of the last such count, and a sentence about the first.
        """
        (low, high), seen = band, points_seen(self.windows)
        # A batch of reports is held against the simulations as the days that it covers, too.
        counts = np.array([self.windows.counts[:, 0], self.windows.levelled[:, 0]], float)
        far = far_outside(counts[0], low, high) & far_outside(counts[1], low, high)
        for row in np.flatnonzero(far.any(axis=1)).tolist():
            first, last = np.flatnonzero(far[row])[[0, -1]]
            count = self.describe(row, self.ends.positions[row] - (seen[row] - 1 - first))
            simulated = f"{low[row, first]:,.0f} to {high[row, first]:,.0f}"
            yield row, last, f"The model cannot produce {count}: its simulations give {simulated}."

    def check_shape(self, band: Array, is_checked: Marks | bool = True) -> None:
        """Distrust windows that lie mostly outside `band`, though no one count is far from it."""
        counts, (low, high) = self.windows.counts[:, 0], band
        checked = (~np.isnan(counts + low)).sum(axis=1)
        levelled = self.windows.levelled[:, 0]
        outside = ((counts < low) | (counts > high)) & (counts == levelled)
        outside = outside.sum(axis=1)
        is_off = is_checked & (checked >= ENOUGH_POINTS) & (outside > MOSTLY_OUTSIDE * checked)
        for row in np.flatnonzero(is_off).tolist():
            self.distrust(row, "Most counts lie outside the range of the model's simulations.")


def _population_conflicts(windows: Windows, model: Model) -> Iterator[tuple[int, str]]:
    """Yield (row, reason) where a population is outside the prior, or too small."""
    people, (least, most) = windows.population(model), model.priors["population"].support
    for row in np.flatnonzero((people < least) | (people > most)).tolist():
        known = f"{least:,.0f} to {most:,.0f}"
        yield row, f"The calibrator knows populations of {known}, not {people[row]:,.0f}."

    is_flow = model.measured != "prevalence"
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
