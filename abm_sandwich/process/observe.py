"""From what happens to what is reported. Banks, forecasts and worlds all run through `observe`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.constants import Reporting
from abm_sandwich.model.functions import ReportedFunctionModel
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.parameters import Values, community_size
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import Array, State

_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Reports:
    """Reported `counts` (steps, runs), and the slow noise in logs at the last of them."""

    counts: Array
    share_deviation: Array


def observe(
    model: SurveillanceModel | ReportedFunctionModel,
    state: State,
    series: str,
    cases: NDArray[np.number],
    random: RandomNumbers,
    step_days: int | None = None,
) -> Reports:
    """Report the true `cases` (steps, runs) of a series, in the steps that follow `state`.

    A step is the model's, unless `step_days` says otherwise. Cases of other causes are added,
    where the state has any. Each case is reported with the chance: reported share × slow noise ×
    weekday × noise. Where that exceeds 1, as on a day with a backlog, cases count more than once.
    Reports never add up to more than `state.reportable`.
    """
    law, values = model.reporting, state.parameters
    step_days = step_days or model.step_days
    if "other_cases" in values:
        expected = other_cases(values, series, step_days)
        cases = cases + random.own[f"other {series}"].poisson(len(cases), expected)
    memory = law.daily_memory if step_days == 1 else law.weekly_memory
    deviations = random["slow noise"].normal(len(cases))
    deviations *= values["slow_noise"] * np.sqrt(1 - memory**2)
    latest = state.share_deviation
    for step in deviations:
        latest = np.add(step, memory * latest, out=step)

    share = noise_factors(law, values["noise"], len(cases), random.own[series])
    share *= np.exp(deviations)
    share *= state.reports_per_case
    if state.weekdays is not None:
        for day, factor in enumerate(state.weekdays):
            share[day::7] *= factor
    times = np.floor(share)
    share -= times
    counts = random.own[f"reports of {series}"].binomial(cases.astype(float), share)
    times *= cases
    counts += times
    return Reports(within(counts, state.reportable, series), latest.copy())


def other_cases(values: Values, series: str, step_days: int) -> Array | float:
    """Return the expected cases of other causes in one step of a series."""
    return values.get("other_cases", 0.0) * (1 if series == "prevalence" else step_days)


def most_reports(values: Values, days: int) -> Array:
    """Count the reports of so many `days` if everyone who can be infected in them were."""
    again = values["waning"] * community_size(values)
    people = values["susceptible"] + values["exposed"] + days * again
    return np.ceil(values["reported_share"] * (people + days * values.get("other_cases", 0)))


def within(counts: Array, people: Array, series: str = "incidence") -> Array:
    """Cut `counts` (steps, runs), in place, so that they never count more than `people`."""
    if series == "prevalence":
        return np.minimum(counts, people, out=counts)
    runs = np.flatnonzero(counts.sum(axis=0) > people)
    totals = np.minimum(counts[:, runs].cumsum(axis=0), people[runs])
    counts[:, runs] = np.diff(totals, axis=0, prepend=0)
    return counts


def noise_factors(law: Reporting, noise: Array, steps: int, streams: Streams) -> Array:
    """Draw gamma factors (steps, runs) of mean 1 and spread `noise`, with rare outliers."""
    variance = np.maximum(noise**2, _LEAST_VARIANCE)
    factors = streams["noise"].gamma(steps, 1 / variance)
    factors *= variance
    draws = streams["outliers"].uniform(steps).ravel()
    outliers = np.flatnonzero(draws < law.outlier_share)
    normal = Streams(draws[outliers].view(np.uint64)).normal(1)[0]
    factors.ravel()[outliers] *= np.exp(law.outlier_size * (normal - law.outlier_size / 2))
    return factors
