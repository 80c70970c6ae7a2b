"""The course of an outbreak whose contacts drift, jump and answer to its growth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.runs import simulate
from abm_sandwich.model.parameters import Values

STATES = ("susceptible", "exposed", "infectious")
JUMP_SD = 0.4
# A change of contacts moves growth more where generations are short, so changes are
# scaled by the root of the generation's length over this one.
REFERENCE_DAYS = 5.0
MAX_RESPONSE = 0.7
MAX_PULL = 0.5
# A response to a rise takes away this share of log Rt. On average, at most MAX_CAUTION of
# them come while cases grow e-fold.
CHECKED_SHARE = (0.5, 1.1)
MAX_CAUTION = 2.5
MAX_R0 = 12.0


@dataclass(frozen=True)
class Course:
    """Daily `series` and `contacts`, each (runs, days), and `states` (runs, weeks) at week ends."""

    series: dict[str, NDArray[np.int64]]
    contacts: NDArray[np.float64]
    states: dict[str, NDArray[np.int64]]


def run_course(
    values: Values,
    weeks: int,
    seed: int,
    *,
    is_ahead: bool = False,
    contacts: NDArray[np.float64] | None = None,
    engine: str = "counts",
    n_jobs: int | None = 1,
) -> Course:
    """Run on from the `STATES` and the `present_contact_rate` in `values`.

    A course that `is_ahead` of the reports checks a rise at least as `caution_ahead` says.
    Given `contacts` take the place of the simulated ones. With the same seed, such a run
    shares its luck with the run whose contacts it changes.
    """
    rng = np.random.default_rng(seed)
    engine_seeds = rng.spawn(1)[0].integers(2**63, size=weeks)
    population = values["population"].astype(np.int64)
    state = {name: values[name].astype(np.int64) for name in STATES}
    runs = len(population)
    course = Course(
        {name: np.empty((runs, 7 * weeks), np.int64) for name in _SERIES},
        np.empty((runs, 7 * weeks)) if contacts is None else contacts,
        {name: np.empty((runs, weeks), np.int64) for name in STATES},
    )
    contact_rate = values["present_contact_rate"]
    caution = np.minimum(values["caution"] * values["drift"], MAX_CAUTION)
    if is_ahead:
        caution = np.maximum(caution, values["caution_ahead"])
    for week in range(weeks):
        days = slice(7 * week, 7 * week + 7)
        if contacts is None:
            course.contacts[:, days] = _next_week(
                contact_rate, state["susceptible"], caution, values, rng
            )
            contact_rate = course.contacts[:, days.stop - 1]
        result = simulate(
            population=population,
            days=7,
            infectious=state["infectious"],
            exposed=state["exposed"] if "incubation_days" in values else None,
            recovered=population - sum(state.values()),
            contact_rate=1.0,
            contact_multiplier=course.contacts[:, days],
            transmission_rate=values["transmission_rate"],
            recovery_rate=values["recovery_rate"],
            incubation_days=values.get("incubation_days"),
            importation=values["importation"],
            seed=int(engine_seeds[week]),
            engine=engine,
            n_jobs=n_jobs,
        )
        for name, attribute in _SERIES.items():
            course.series[name][:, days] = getattr(result, attribute)
        for name in STATES:
            state[name] = course.states[name][:, week] = getattr(result, name)[:, -1]
    return course


def reproduction_number(
    contact_rate: NDArray[np.float64], susceptible: NDArray[np.number], values: Values
) -> NDArray[np.float64]:
    infections = contact_rate * values["transmission_rate"] * susceptible / values["population"]
    return infections / values["recovery_rate"]


_SERIES = {"incidence": "incidence", "recoveries": "recoveries", "prevalence": "infectious"}


def _next_week(
    contact_rate: NDArray[np.float64],
    susceptible: NDArray[np.int64],
    caution: NDArray[np.float64],
    values: Values,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """Seven days of contact rates: a straight line in logs, and sometimes a step or two.

    Every change goes with `drift`, so that where it is small the epidemic is a textbook one.
    """
    runs = len(contact_rate)
    generation = values["infectious_days"] + values.get("incubation_days", 0)
    scale = np.sqrt(generation / REFERENCE_DAYS)
    rt = reproduction_number(contact_rate, susceptible, values)
    log_rt, drift = np.log(np.maximum(rt, np.exp(-MAX_RESPONSE))), values["drift"]
    pull = np.minimum(values["adaptation"] * drift, MAX_PULL) * np.minimum(log_rt, MAX_RESPONSE)
    change = np.outer(drift * scale * rng.standard_normal(runs) - pull, np.arange(1, 8) / 7)

    jumps = np.flatnonzero(rng.random(runs) < values["jumpiness"] * drift)
    size = JUMP_SD * scale[jumps] * rng.standard_normal(jumps.size)
    change[jumps] += size[:, None] * (np.arange(7) >= rng.integers(7, size=(jumps.size, 1)))

    hazard = caution * log_rt / generation
    waits = rng.standard_exponential(runs)
    checks = np.flatnonzero(waits < 7 * hazard)
    size = log_rt[checks] * rng.uniform(*CHECKED_SHARE, checks.size)
    change[checks] -= size[:, None] * (np.arange(1, 8) > (waits[checks] / hazard[checks])[:, None])

    # Without a ceiling, contacts would rise for ever after an outbreak has burnt out.
    ceiling = MAX_R0 * values["recovery_rate"] / values["transmission_rate"]
    ceiling = np.minimum(np.maximum(ceiling, contact_rate), values["population"])
    return np.minimum(contact_rate[:, None] * np.exp(change), ceiling[:, None])
