"""How an outbreak goes on. Banks, forecasts, scenarios and worlds all run through `advance`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.batch import Batch
from abm_sandwich.engine.runs import run_batch
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.parameters import LATENCY, community_size
from abm_sandwich.model.plan import Plan
from abm_sandwich.process import behaviour
from abm_sandwich.process.by_age import ByAge
from abm_sandwich.process.intervening import DailyFlows, Intervening
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.seasons import Seasons
from abm_sandwich.process.state import Array, State, people_at_risk

Counts = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Flows:
    """What happened on each day of some runs, as arrays (days, runs).

    `incidence` counts those who became infectious. `contacts` are people's own contact rates,
    without the seasons. The compartments are those at each day's end. `vaccinated` (runs,) is a
    total over all days.
    """

    incidence: Counts
    recoveries: Counts
    susceptible: Counts
    exposed: Counts
    prevalence: Counts
    contacts: Array
    vaccinated: Array | float = 0.0

    def by_step(self, series: str, step_days: int) -> NDArray[np.integer]:
        """Return a series (steps, runs). Flows are summed, and prevalence is a step's last."""
        daily = getattr(self, series)
        if series == "prevalence" or step_days == 1:
            return daily[step_days - 1 :: step_days]
        return daily.reshape(-1, step_days, daily.shape[1]).sum(axis=1, dtype=np.int32)


def advance(
    model: SurveillanceModel,
    state: State,
    weeks: int,
    random: RandomNumbers,
    *,
    contacts: Array | None = None,
    plan: Plan | None = None,
    engine: str = "counts",
    ages: ByAge | None = None,
) -> Flows:
    """Run the ABM on from `state` for whole weeks.

    Given `contacts` (days, runs) take the place of the simulated ones, and the interventions of a
    `plan` act at the start of each day. With the same `random`, such a scenario has common random
    numbers with its baseline.

    With `ages`, which spread this state over age bands, the flows have a run for each band, and so
    must the plan. `contacts` stay those of whole epidemics.
    """
    whole, seasons = state, Seasons.of(state.parameters)
    rates = np.empty((7 * weeks, len(whole))) if contacts is None else contacts
    streams, people, mixing = random.own, whole.parameters["population"], None
    if ages is not None:
        state, streams, people, mixing = ages.state, ages.streams(streams), ages.people, ages.mixing
    shape = (7 * weeks, len(state))
    incidence, recoveries, susceptible, exposed, prevalence = np.empty((5, *shape), np.int32)
    batch = _constant_part(model, state, streams)
    if ages is not None:
        batch = replace(batch, contact_rate=ages.contact_rate, mixing=ages.mixing.matrix)
    run: Callable[[Batch], DailyFlows] = partial(run_batch, engine=engine, threads=1)
    if plan is not None and plan.interventions:
        run = Intervening(plan, streams["interventions"], engine, mixing, people).run
    vaccinated, bands = np.zeros(len(state)), batch.groups
    for week in range(weeks):
        days, this_week = slice(7 * week, 7 * week + 7), random[f"week {week}"]
        if contacts is None:
            left = state.susceptible if ages is None else ages.effective_susceptible(state)
            whole = replace(whole, susceptible=left)
            rates[days] = behaviour.next_week(
                model.behaviour, whole, this_week, seasons.on(days.start - 1)
            )
            whole = replace(whole, contact_rate=rates[days.stop - 1])
        if model.can_have("new_strains"):
            state = _with_new_strains(model, state, this_week["strains"], bands)
        in_season = rates[days] * seasons.on(days.start + np.arange(7)[:, None])
        in_season = in_season if ages is None else np.tile(in_season, bands)
        flows = run(_week(model, batch, state, in_season, days.start))
        infections = flows["infections"]
        incidence[days], recoveries[days] = flows.get("onsets", infections), flows["recoveries"]
        gained = flows.get("waned", 0) - flows.get("vaccinated", 0)
        _accumulate(state.susceptible, gained - infections, susceptible[days])
        _accumulate(state.exposed, infections - incidence[days], exposed[days])
        _accumulate(state.infectious, incidence[days] - recoveries[days], prevalence[days])
        if "vaccinated" in flows:
            vaccinated += flows["vaccinated"].sum(axis=0)
        last = days.stop - 1
        state = replace(
            state,
            susceptible=susceptible[last].astype(float),
            exposed=exposed[last].astype(float),
            infectious=prevalence[last].astype(float),
        )
    return Flows(incidence, recoveries, susceptible, exposed, prevalence, rates, vaccinated)


def _constant_part(model: SurveillanceModel, state: State, streams: Streams) -> Batch:
    """Make the engine's batch for one week, with all that is the same in every week."""
    values, runs = state.parameters, len(state)
    population, wanes = community_size(values), model.can_have("waning")
    recovered = population - state.susceptible - state.exposed - state.infectious
    return Batch(
        runs=runs,
        days=7,
        seed=0,
        streams=streams["engine"].starts,
        is_by_day=True,
        population=population,
        susceptible=state.susceptible,
        exposed=state.exposed,
        infectious=state.infectious,
        recovered=recovered,
        contact_rate=np.broadcast_to(1.0, runs),
        contact_multiplier=np.broadcast_to(1.0, (runs, 7)),
        transmission_rate=values["transmission_rate"],
        recovery_rate=values["recovery_rate"],
        importation=values["importation"],
        incubation_days=values["latent_days"] if model.can_have(*LATENCY) else None,
        waning=values["waning"] if wanes else None,
        lifelong=np.minimum(population - people_at_risk(values), recovered) if wanes else None,
    )


def _week(
    model: SurveillanceModel, batch: Batch, state: State, contacts: Array, days_before: int
) -> Batch:
    """Put one week's state, contacts and travel into the engine's batch."""
    values, importation = state.parameters, batch.importation
    if "travel" in values:
        prevalence = (state.infectious / batch.population).reshape(-1, model.world.places)
        elsewhere = prevalence.mean(axis=1).repeat(model.world.places)
        risk = values["travel"] * contacts[0] * batch.transmission_rate * elsewhere
        importation = np.minimum(importation + risk, 1)
    return replace(
        batch,
        days_before=days_before,
        susceptible=state.susceptible,
        exposed=state.exposed,
        infectious=state.infectious,
        recovered=batch.population - state.susceptible - state.exposed - state.infectious,
        contact_multiplier=batch.possible(contacts).T,
        importation=importation,
    )


def _with_new_strains(
    model: SurveillanceModel, state: State, random: RandomNumbers, bands: int
) -> State:
    """Make a share of the recovered susceptible again, in runs where a strain arrives."""
    arrival, size = np.tile(random.uniform(2), bands)
    escape = model.world.max_escape * size * (arrival < state.parameters["new_strains"])
    infected = state.exposed + state.infectious
    recovered = np.maximum(people_at_risk(state.parameters) - state.susceptible - infected, 0)
    return replace(state, susceptible=state.susceptible + np.floor(escape * recovered))


def _accumulate(start: Array, changes: Counts, totals: Counts) -> None:
    """Write `start` plus the running sum of `changes` (days, runs) into `totals`."""
    # Day by day, since numpy's cumsum is slow along the first axis.
    last = start.astype(np.int32)
    for change, total in zip(changes, totals, strict=True):
        last = np.add(last, change, out=total)
