"""Spreading the state of epidemics over age bands, so that they can be run on by age.

With N the people, S the susceptible and σ the susceptibility of each band, and C the contact
matrix, a case in band g causes cases in band i in proportion to the next-generation matrix

    K[i, g] = S[i]·σ[i]·C[i, g] ÷ N[g].

The infected are spread as its leading eigenvector v, and so band i has met the force of infection
h[i] = σ[i]·Σ_g C[i, g]·v[g] ÷ N[g]. Of its people at risk, exp(−z·h[i]) are still susceptible, or
1 ÷ (1 + z·h[i]) where immunity wanes, with z such that the bands hold the state's susceptible. The
two steps are iterated. Last, contacts are scaled so that the leading eigenvalue is the state's Rt.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.mixing import Mixing
from abm_sandwich.model.parameters import community_size
from abm_sandwich.process.state import Array, State, people_at_risk

# The standard deviation of a band's log susceptibility, which counts cannot tell from severity.
SUSCEPTIBILITY_SPREAD = 0.3
_ITERATIONS, _WEEKLY_ITERATIONS = 24, 6
# Part of each iterate is kept, or bands that meet only each other would take turns for ever.
_KEPT = 0.15
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class ByAge:
    """Epidemics by age band, as a `state` whose runs go band by band.

    `contact_rate` scales each run's row of the contact matrix. `people` are all of a band, even
    where the outbreak keeps to a community. `infected_shares` (bands, epidemics) add up to 1.
    """

    state: State
    mixing: Mixing
    contact_rate: Array
    people: Array
    infected_shares: Array

    @classmethod
    def of(cls, whole: State, mixing: Mixing, shares: Array, streams: Streams) -> ByAge:
        """Spread a state over bands that have these `shares` of the population."""
        values, bands = whole.parameters, len(mixing)
        everyone, chance = community_size(values), streams["rounding"].uniform(4)
        sizes = np.maximum(_in_whole_people(shares[:, None] * everyone, chance[0]), 1)
        at_risk = np.maximum(people_at_risk(values), whole.susceptible) / sizes.sum(axis=0)
        susceptibility = np.exp(SUSCEPTIBILITY_SPREAD * streams["susceptibility"].normal(bands))

        infected, pressure = sizes / sizes.sum(axis=0), np.zeros(len(whole))
        wanes = values["waning"] > 0
        for _ in range(_ITERATIONS):
            force = susceptibility * (mixing.matrix @ (infected / sizes))
            force /= np.maximum((force * sizes).sum(axis=0) / everyone, _TINY)
            left, pressure = _escaped(at_risk * sizes, force, pressure, whole, wanes)
            infected = _next_generation(infected, left * force)

        infectious = np.minimum(_in_whole_people(infected * whole.infectious, chance[1]), sizes)
        exposed = _in_whole_people(infected * whole.exposed, chance[2])
        exposed = np.minimum(exposed, sizes - infectious)
        room = sizes - infectious - exposed
        left = np.minimum(left * whole.susceptible / np.maximum(left.sum(axis=0), _TINY), room)
        # Early on, a band's infected can be more than it has lost. The others make up for them.
        missing = whole.susceptible - left.sum(axis=0)
        left += (room - left) * np.clip(missing / np.maximum((room - left).sum(axis=0), 1), 0, 1)
        susceptible = np.minimum(_in_whole_people(left, chance[3]), room)

        offspring = (left * susceptibility * (mixing.matrix @ (infected / sizes))).sum(axis=0)
        scale = whole.susceptible / everyone / np.maximum(offspring, _TINY)
        parameters = {n: np.tile(value, bands) for n, value in values.items() if n != "community"}
        state = replace(
            State.of(parameters | {"population": sizes.ravel()}),
            susceptible=susceptible.ravel(),
            exposed=exposed.ravel(),
            infectious=infectious.ravel(),
        )
        people = np.outer(shares, values["population"]).ravel()
        return cls(state, mixing, (susceptibility * scale).ravel(), people, infected)

    def streams(self, whole: Streams) -> Streams:
        """Derive a random stream for each band from that of its epidemic."""
        return Streams(whole.split(len(self.mixing)).starts.reshape(len(whole), -1).T.ravel())

    def effective_susceptible(self, state: State) -> Array:
        """Count the susceptible that would give the same Rt as `state`, were people all alike."""
        infected, shape = self.infected_shares, self.infected_shares.shape
        sizes = state.parameters["population"].reshape(shape)
        exposure = (state.susceptible * self.contact_rate).reshape(shape)
        for _ in range(_WEEKLY_ITERATIONS):
            offspring = exposure * (self.mixing.matrix @ (infected / sizes))
            infected = _next_generation(infected, offspring)
        return offspring.sum(axis=0) * sizes.sum(axis=0)


def _escaped(
    at_risk: Array, force: Array, pressure: Array, whole: State, wanes: Array
) -> tuple[Array, Array]:
    """Return each band's susceptible under the `pressure` z, and z after one step of Newton's."""
    exposure = pressure * force
    escaped = np.where(wanes, 1 / (1 + exposure), np.exp(-np.minimum(exposure, 50)))
    left = at_risk * escaped
    slope = (left * force * np.where(wanes, escaped, 1)).sum(axis=0)
    excess = left.sum(axis=0) - np.maximum(whole.susceptible, 0.5)
    return left, np.clip(pressure + excess / np.maximum(slope, 1e-30), 0, 1e12)


def _next_generation(infected: Array, offspring: Array) -> Array:
    infected = _KEPT * infected + offspring / np.maximum(offspring.sum(axis=0), _TINY)
    return infected / infected.sum(axis=0)


def _in_whole_people(people: Array, chance: Array) -> Array:
    """Round `people` (bands, epidemics) without bias, so that a whole total stays the same."""
    return np.diff(np.floor(people.cumsum(axis=0) + chance), axis=0, prepend=0)
