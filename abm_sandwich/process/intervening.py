"""Running an engine day by day, so that interventions can act between the days."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.batch import Batch
from abm_sandwich.engine.runs import run_batch
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.intervention import Array, Binomial, DailyState
from abm_sandwich.model.mixing import Mixing
from abm_sandwich.model.plan import Plan

DailyFlows = dict[str, NDArray[np.int32]]


class Intervening:
    """Runs consecutive batches under a plan, and remembers from one to the next who is isolated.

    The engines take the isolated for immune. In the batches and flows they count as infectious.
    Vaccines go to all of a run's `people`, who are by default the batch's population.
    """

    def __init__(
        self,
        plan: Plan,
        streams: Streams,
        engine: str,
        mixing: Mixing | None = None,
        people: Array | None = None,
    ) -> None:
        self._plan, self._streams, self._engine = plan, streams, engine
        self._mixing, self._people = mixing, people
        self._new_cases = self._isolated = np.zeros(len(streams))
        days_followed = max((action.days_followed for action in plan.interventions), default=0)
        self._older_cases = np.zeros((days_followed, len(streams)))

    def run(self, batch: Batch) -> DailyFlows:
        """Run the batch day by day, and return `run_batch`'s flows and the `vaccinated`."""
        days, people = [], (batch.susceptible, batch.exposed, batch.infectious)
        for day in range(batch.days):
            flows = self._run_day(batch, day, *people)
            infections = flows["infections"][0]
            onsets = flows.get("onsets", flows["infections"])[0]
            people = (
                people[0] + (flows.get("waned", 0) - flows["vaccinated"])[0] - infections,
                people[1] + infections - onsets,
                people[2] + onsets - flows["recoveries"][0],
            )
            self._new_cases = onsets.astype(float)
            days.append(flows)
        return {name: np.concatenate([flows[name] for flows in days]) for name in days[0]}

    def _run_day(
        self, batch: Batch, day: int, susceptible: Array, exposed: Array, ill: Array
    ) -> DailyFlows:
        number = batch.days_before + day
        streams = self._streams[f"day {number}"]
        people = batch.population if self._people is None else self._people
        state = DailyState(
            day=self._plan.first_days + number,
            contact_rate=batch.contact_multiplier[:, day],
            susceptible=susceptible,
            new_cases=self._new_cases,
            isolated=self._isolated,
            older_cases=self._older_cases,
            eligible=people,
        )
        for position in range(len(self._plan.interventions)):
            own = streams[f"intervention {position}"]
            state = self._after_action(position, state, people, own)
        today = replace(
            batch,
            days=1,
            days_before=number,
            susceptible=state.susceptible,
            exposed=exposed,
            infectious=ill - state.isolated,
            recovered=batch.population - state.susceptible - exposed - ill + state.isolated,
            lifelong=None if batch.lifelong is None else batch.lifelong + state.isolated,
            contact_multiplier=batch.possible(state.contact_rate)[:, None],
        )
        flows = self._run_engine(today)
        if len(state.older_cases):
            cohorts = np.vstack([state.new_cases, state.older_cases[:-1]])
            self._older_cases = _unrecovered(
                cohorts, today.infectious, flows["recoveries"][0], streams
            )
        if state.isolated.any():
            released = _binomial_from(streams["recoveries"])(state.isolated, batch.recovery_rate)
            self._isolated = state.isolated - released
            flows["recoveries"] += released.astype(np.int32)
        return flows | {"vaccinated": (susceptible - state.susceptible).astype(np.int32)[None]}

    def _run_engine(self, today: Batch) -> DailyFlows:
        """Run one day, once for each contact matrix that the plan gives some of the runs."""
        if self._mixing is None:
            return run_batch(today, self._engine, threads=1)
        parts = self._plan.mixing_on(today.days_before, self._mixing)
        if len(parts) == 1:
            return run_batch(replace(today, mixing=parts[0][1]), self._engine, threads=1)
        flows: DailyFlows = {}
        for runs, matrix in parts:
            part = replace(today.of_runs(runs), mixing=matrix)
            for name, flow in run_batch(part, self._engine, threads=1).items():
                flows.setdefault(name, np.empty((1, today.runs), np.int32))[:, runs] = flow
        return flows

    def _after_action(
        self, position: int, state: DailyState, people: Array, streams: Streams
    ) -> DailyState:
        """Let one intervention act, on the runs that it is for."""
        reach, groups = self._plan.reaches(position), len(self._mixing or [None])
        eligible = (people * reach).reshape(groups, -1).sum(axis=0)
        before = replace(state, eligible=np.tile(eligible, groups))
        after = self._plan.interventions[position].act(before, _binomial_from(streams))
        if reach.all():
            return after
        changes = {
            name: np.where(reach, value, getattr(before, name))
            for name, value in vars(after).items()
            if value is not getattr(before, name)
        }
        return replace(before, **changes)


def _unrecovered(
    cohorts: Array, infectious: Array, recoveries: NDArray[np.int32], streams: Streams
) -> Array:
    """Take from `cohorts` (days, runs) of the `infectious` their part of the day's `recoveries`.

    Each part is binomial, within the bounds that the others leave it.
    """
    left, recovering = cohorts.copy(), recoveries.astype(float)
    for number, cohort in enumerate(left):
        chance = recovering / np.maximum(infectious, 1)
        drawn = _binomial_from(streams[f"cohort {number}"])(cohort, chance)
        infectious = infectious - cohort
        recovered = np.clip(drawn, recovering - infectious, recovering)
        cohort -= recovered
        recovering -= recovered
    return left


def _binomial_from(streams: Streams) -> Binomial:
    return lambda people, chance: streams.binomial(people[None], np.array(chance))[0]
