"""Checks of the counts against the number of people who could be cases."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.model.model import Model


def population_conflicts(windows: Windows, model: Model) -> Iterator[tuple[int, str]]:
    """Yield (row, reason) where a population is outside the prior, or too small."""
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
