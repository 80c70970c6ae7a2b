"""Running an engine day by day, so that interventions can act between the days."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.batch import Batch
from abm_sandwich.engine.runs import run_batch
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.intervention import Array, Binomial, DailyState
from abm_sandwich.model.plan import Plan

DailyFlows = dict[str, NDArray[np.int32]]


class Intervening:
    """Runs consecutive batches under a plan, and remembers from one to the next who is isolated.

    The engines take the isolated for immune. In the batches and flows they count as infectious.
    """

    def __init__(self, plan: Plan, streams: Streams, engine: str) -> None:
        self._plan, self._streams, self._engine = plan, streams, engine
        self._new_cases = self._isolated = np.zeros(len(streams))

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
        state = DailyState(
            self._plan.first_days + number,
            batch.contact_multiplier[:, day],
            susceptible,
            self._new_cases,
            self._isolated,
        )
        for position, action in enumerate(self._plan.interventions):
            state = action.act(state, _binomial_from(streams[f"intervention {position}"]))
        today = replace(
            batch,
            days=1,
            days_before=number,
            susceptible=state.susceptible,
            exposed=exposed,
            infectious=ill - state.isolated,
            recovered=batch.population - state.susceptible - exposed - ill + state.isolated,
            lifelong=None if batch.lifelong is None else batch.lifelong + state.isolated,
            contact_multiplier=np.minimum(state.contact_rate, batch.population)[:, None],
        )
        flows = run_batch(today, self._engine, threads=1)
        released = _binomial_from(streams["recoveries"])(state.isolated, batch.recovery_rate)
        self._isolated = state.isolated - released
        return flows | {
            "recoveries": flows["recoveries"] + released.astype(np.int32),
            "vaccinated": (susceptible - state.susceptible).astype(np.int32)[None],
        }


def _binomial_from(streams: Streams) -> Binomial:
    return lambda people, chance: streams.binomial(people[None], np.array(chance))[0]
