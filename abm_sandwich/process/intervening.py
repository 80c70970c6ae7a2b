"""Running an engine day by day, so that interventions can act between the days."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.batch import Batch
from abm_sandwich.engine.runs import run_batch
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.intervention import Array, Morning, Pick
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
        """The flows (days, runs) as `run_batch` gives them, and the `vaccinated`."""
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
        morning = Morning(
            self._plan.first_days + number,
            batch.contact_multiplier[:, day],
            susceptible,
            self._new_cases,
            self._isolated,
        )
        for position, action in enumerate(self._plan.interventions):
            morning = action.act(morning, _picker(streams[f"intervention {position}"]))
        today = replace(
            batch,
            days=1,
            days_before=number,
            susceptible=morning.susceptible,
            exposed=exposed,
            infectious=ill - morning.isolated,
            recovered=batch.population - morning.susceptible - exposed - ill + morning.isolated,
            lifelong=None if batch.lifelong is None else batch.lifelong + morning.isolated,
            contact_multiplier=np.minimum(morning.contact_rate, batch.population)[:, None],
        )
        flows = run_batch(today, self._engine, threads=1)
        released = _picker(streams["recoveries"])(morning.isolated, batch.recovery_rate)
        self._isolated = morning.isolated - released
        return flows | {
            "recoveries": flows["recoveries"] + released.astype(np.int32),
            "vaccinated": (susceptible - morning.susceptible).astype(np.int32)[None],
        }


def _picker(streams: Streams) -> Pick:
    return lambda people, chance: streams.binomial(people[None], np.array(chance))[0]
