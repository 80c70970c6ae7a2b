"""Simulate a batch of epidemics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich import _core
from abm_sandwich.cores import core_count
from abm_sandwich.engine.agents import run_agents
from abm_sandwich.engine.batch import Batch, checked_batch
from abm_sandwich.engine.groups import checked_groups, daily_contacts
from abm_sandwich.errors import InputError
from abm_sandwich.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

Counts = NDArray[np.int32]

ENGINES = ("counts", "epiworld")
_STATES = ("susceptible", "exposed", "infectious")


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """What `simulate` returns: daily series of shape (runs, days), where column 0 is day 1.

    With a `contact_matrix`, their shape is (runs, groups, days).

    `infections` leave the susceptible. `incidence` counts those who become infectious: the same
    people in SIR, and onsets in SEIR. `susceptible`, `exposed` and `infectious` are the states at
    the end of each day. `seed` repeats the batch, also when none was given.
    """

    infections: Counts
    incidence: Counts
    recoveries: Counts
    seed: int
    _start: dict[str, NDArray[np.float64]] = field(kw_only=True)
    reproduction_number: NDArray[np.float64] | None = None
    generation_time: NDArray[np.float64] | None = None

    @cached_property
    def susceptible(self) -> Counts:
        """The number of susceptible people at the end of each day."""
        return self._state("susceptible", -self.infections)

    @cached_property
    def exposed(self) -> Counts:
        """The number who are infected but not yet infectious at the end of each day."""
        return self._state("exposed", self.infections - self.incidence)

    @cached_property
    def infectious(self) -> Counts:
        """The number of infectious people at the end of each day."""
        return self._state("infectious", self.incidence - self.recoveries)

    def _state(self, name: str, change: Counts) -> Counts:
        change[..., 0] += self._start[name].astype(np.int32)
        return np.cumsum(change, axis=-1, dtype=np.int32, out=change)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the series, with a row for each run, any group, and day."""
        import pandas as pd

        run, *group, day = np.indices(self.incidence.shape)
        names = ["incidence", "recoveries", *_STATES]
        if self.reproduction_number is not None:
            names += ["reproduction_number", "generation_time"]
        columns = {"run": run} | ({"group": group[0]} if group else {}) | {"day": day + 1}
        columns |= {name: getattr(self, name) for name in names}
        return pd.DataFrame({name: column.ravel() for name, column in columns.items()})

    def __repr__(self) -> str:
        runs, *groups, days = self.incidence.shape
        by_group = f"groups={groups[0]}, " if groups else ""
        return f"Runs(runs={runs}, {by_group}days={days}, seed={self.seed})"


def simulate(
    *,
    population: ArrayLike,
    days: int,
    contact_rate: ArrayLike | None = None,
    transmission_rate: ArrayLike,
    recovery_rate: ArrayLike,
    prevalence: ArrayLike | None = None,
    infectious: ArrayLike | None = None,
    exposed: ArrayLike | None = None,
    recovered: ArrayLike = 0,
    incubation_days: ArrayLike | None = None,
    importation: ArrayLike = 0.0,
    contact_multiplier: ArrayLike | None = None,
    contact_matrix: ArrayLike | None = None,
    network: ArrayLike | None = None,
    agent_series: bool = False,
    runs: int | None = None,
    seed: int | None = None,
    engine: str = "counts",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Runs:
    """Simulate SIR or SEIR epidemics in daily steps.

    Each count and rate is one value, or one value a run. With a `contact_matrix`, the counts,
    `prevalence` and `importation` are one value a group, in shape (groups,) or (runs, groups).

    Args:
        population: The number of people.
        days: The number of days to simulate.
        contact_rate: A person's mean contacts a day. Left out with a matrix or a network.
        transmission_rate: The probability that a lone infectious contact infects.
        recovery_rate: An infectious person's daily probability of recovery.
        prevalence: The share infected at the start, rounded down; exposed, in SEIR.
        infectious, exposed: Exact counts at the start, in place of `prevalence`.
        recovered: The number immune at the start.
        incubation_days: The mean days from infection to onset. Selects SEIR. Below 1, it is
            the share of the infected who wait a day.
        importation: A susceptible's daily probability of infection from outside.
        contact_multiplier: Shape (days,) or (runs, days). Scales that same day's contact rate,
            or its transmission rate on a network.
        contact_matrix: Shape (groups, groups). Entry (i, g) is the mean daily contacts of one
            person of group i with people of group g.
        network: Shape (edges, 2), pairs of agents numbered from 0. SIR on `epiworld` only.
        agent_series: Also give `reproduction_number` and `generation_time`. `epiworld` only.
        runs: The number of runs; by default the length of the per-run values, or 1.
        seed: Run i depends on the seed and on i, but not on `runs` or `n_jobs`.
        engine: `counts`, or `epiworld` for real agents. Both follow one law.
        n_jobs: The number of threads; None or -1 for all cores.
        progress: Show a progress bar on standard error.
    """
    if engine not in ENGINES:
        raise InputError(f"engine must be 'counts' or 'epiworld', not {engine!r}.")
    if engine == "counts" and (network is not None or agent_series):
        needs_agents = "agent_series" if agent_series else "network"
        raise InputError(f"{needs_agents} needs agents. Use engine='epiworld'.")
    if sum(given is not None for given in (contact_rate, contact_matrix, network)) != 1:
        raise InputError(
            "Give either contact_rate or a network, whose edges are the contacts, or else a "
            "contact_matrix."
        )
    if contact_matrix is not None and agent_series:
        raise InputError("agent_series is not available with a contact_matrix.")
    optional = {
        "contact_rate": contact_rate,
        "prevalence": prevalence,
        "infectious": infectious,
        "exposed": exposed,
        "incubation_days": incubation_days,
    }
    parameters = {
        "population": population,
        "transmission_rate": transmission_rate,
        "recovery_rate": recovery_rate,
        "recovered": recovered,
        "importation": importation,
    } | {name: value for name, value in optional.items() if value is not None}
    if contact_matrix is None:
        batch = checked_batch(parameters, contact_multiplier, runs=runs, days=days, seed=seed)
    else:
        batch = checked_groups(
            parameters, contact_matrix, contact_multiplier, runs=runs, days=days, seed=seed
        )
    threads = core_count(n_jobs)

    with progress_bar("Simulating", batch.runs // batch.groups, progress) as advance:
        series = run_batch(batch, engine, threads, network, agent_series, advance)

    def by_run(table: NDArray[Any]) -> NDArray[Any]:
        if contact_matrix is None:
            return table
        return table.reshape(batch.groups, -1, *table.shape[1:]).swapaxes(0, 1)

    series = {name: by_run(flow) for name, flow in series.items()}
    return Runs(
        incidence=series.pop("onsets", series["infections"]),
        seed=batch.seed,
        _start={name: by_run(getattr(batch, name)) for name in _STATES},
        **series,
    )


def run_batch(
    batch: Batch,
    engine: str,
    threads: int,
    network: ArrayLike | None = None,
    agent_series: bool = False,
    on_progress: Callable[[int], None] = lambda runs: None,
) -> dict[str, NDArray[Any]]:
    """Run a batch whose values are known to be valid, and return its daily flows by name."""
    if batch.mixing is not None and batch.groups == 1:
        batch = replace(batch, contact_rate=daily_contacts(batch), mixing=None)
    if engine == "counts":
        return _core.run_counts(batch, _core.supported_lanes()[0], threads, on_progress)
    return run_agents(batch, network, agent_series, threads, on_progress)
