"""Worlds: places that go through the same years side by side, coupled or unrelated."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import schedules
from abm_sandwich.process.advance import advance
from abm_sandwich.process.observe import observe
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.seasons import with_seasons
from abm_sandwich.process.state import Array, State

REGIONS = 4


@dataclass(frozen=True, eq=False)
class Worlds:
    """Reported `counts` (worlds, places, steps), and each parameter's `values` (worlds, places).

    `cases` (worlds, places, days) are the true numbers who became infectious.
    """

    counts: Array
    cases: NDArray[np.int32]
    values: Values


def simulate_worlds(
    model: SurveillanceModel, worlds: int, weeks: int, rng: np.random.Generator
) -> Worlds:
    """Draw worlds from the model's priors and its `world` table, and run them from day 1."""
    law, runs = model.world, worlds * model.world.places
    is_related = (rng.random(worlds) >= law.unrelated_share).repeat(law.places)

    def shared(values: NDArray[Any]) -> NDArray[Any]:
        """In a related world, every place takes the value of the first."""
        return np.where(is_related, values[:: law.places].repeat(law.places), values)

    def spread(deviation: float) -> Array:
        return np.exp(deviation * rng.standard_normal(runs))

    def between(ends: Any) -> Array:
        return rng.uniform(ends[0], ends[1], runs)

    drawn = with_seasons(model, model.sample(rng, runs), rng)
    values = {name: shared(value) for name, value in drawn.items()}
    # Places in one world differ in size, but less than places in all worlds do.
    values["population"] = np.round(np.sqrt(values["population"] * drawn["population"]))
    values["importation"] = (
        values["importation"] * shared(drawn["population"]) / values["population"]
    )
    contacts = spread(law.contact_spread)
    values["contact_rate"], values["R0"] = (
        values["contact_rate"] * contacts,
        values["R0"] * contacts,
    )
    values["reported_share"] = np.minimum(values["reported_share"] * spread(law.share_spread), 1)
    values["travel"] = is_related * shared(np.exp(between(np.log(law.travel))))
    if "season_peak" in values:
        values["season_peak"] += law.season_spread_days * rng.standard_normal(runs)

    own = rng.integers(2**64, size=(3, runs), dtype=np.uint64)
    coupling = is_related * shared(between(law.coupling))
    # What places have in common is partly their region's, and partly the whole world's.
    region = np.arange(runs) - np.arange(runs) % law.places % -(-law.places // REGIONS)
    common = RandomNumbers(Streams(own[2][region]), Streams(shared(own[1])), np.sqrt(coupling))
    random = RandomNumbers(Streams(own[0]), common, coupling)
    state = State.at_start(values)
    flows = advance(model, state, weeks, random)
    cases = flows.by_step(model.measured, model.step_days)

    # Where immunity wanes, people are reported again and again over the years.
    state = replace(state, reportable=np.where(values["waning"] > 0, np.inf, state.reportable))
    if model.has_weekdays:
        factors = schedules.weekday_factors(model.reporting, values["weekday_effect"], rng)
        state = replace(state, weekdays=np.array([shared(day) for day in factors]))
    counts = observe(model, state, model.measured, cases, random).counts
    return Worlds(
        counts.T.reshape(worlds, law.places, -1),
        flows.incidence.T.reshape(worlds, law.places, -1),
        {name: value.reshape(worlds, law.places) for name, value in values.items()},
    )
