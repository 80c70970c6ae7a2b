"""Spreading the state of epidemics over age bands, so that they can be run on by age.

With N the people, S the susceptible and σ the susceptibility of each band, and C the contact
matrix, a case in band g causes cases in band i in proportion to the next-generation matrix

    K[i, g] = S[i]·σ[i]·C[i, g] ÷ N[g].

The infected are spread as its leading eigenvector v, and so band i has met the force of infection
h[i] = σ[i]·Σ_g C[i, g]·v[g] ÷ N[g]. Of those who were susceptible before the present wave,
exp(−z·h[i]) still are, with z such that the bands hold the state's susceptible. The two steps are
iterated. Last, contacts are scaled so that the leading eigenvalue is the state's Rt.

Immunity from before the wave is the same in every band: the young meet more people, but have had
fewer years in which to be infected.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.mixing import Mixing
from abm_sandwich.model.parameters import community_size
from abm_sandwich.process.state import Array, State, people_at_risk

_ITERATIONS, _WEEKLY_ITERATIONS = 24, 6
# Part of each iterate is kept, or bands that meet only each other would take turns for ever.
_KEPT = 0.15
# A band that hardly meets the others keeps this part of the mean risk, for its reports to rest on.
_LEAST_RISK = 0.02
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
    def of(
        cls,
        whole: State,
        mixing: Mixing,
        shares: Array,
        wave: Array,
        susceptibility: Array,
        streams: Streams,
    ) -> ByAge:
        """Spread a state over bands that have these `shares` of the population.

        `wave` counts the people who have been infected in the present wave, and `susceptibility`
        (bands, epidemics) is σ.
        """
        values, bands = whole.parameters, len(mixing)
        everyone, chance = community_size(values), streams["rounding"].uniform(4)
        sizes = np.maximum(_in_whole_people(shares[:, None] * everyone, chance[0]), 1)
        lost = np.maximum(people_at_risk(values) - whole.susceptible, 0)
        before = (whole.susceptible + np.minimum(wave, lost)) * sizes / sizes.sum(axis=0)

        infected, pressure = sizes / sizes.sum(axis=0), np.zeros(len(whole))
        for _ in range(_ITERATIONS):
            force = susceptibility * (mixing.matrix @ (infected / sizes))
            force /= np.maximum((force * sizes).sum(axis=0) / everyone, _TINY)
            left, pressure = _escaped(before, force, pressure, whole.susceptible)
            infected = _next_generation(infected, left * force)
        infected = np.maximum(infected, _LEAST_RISK * shares[:, None])
        infected /= infected.sum(axis=0)

        infectious = _in_whole_people(_within(infected * whole.infectious, sizes), chance[1])
        exposed = _in_whole_people(_within(infected * whole.exposed, sizes - infectious), chance[2])
        left *= whole.susceptible / np.maximum(left.sum(axis=0), _TINY)
        left = _within(left, room := sizes - infectious - exposed)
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
    before: Array, force: Array, pressure: Array, susceptible: Array
) -> tuple[Array, Array]:
    """Return each band's susceptible under the `pressure` z, and z after one step of Newton's."""
    left = before * np.exp(-np.minimum(pressure * force, 50))
    slope = (left * force).sum(axis=0)
    excess = left.sum(axis=0) - np.maximum(susceptible, 0.5)
    return left, np.clip(pressure + excess / np.maximum(slope, 1e-30), 0, 1e12)


def _next_generation(infected: Array, offspring: Array) -> Array:
    infected = _KEPT * infected + offspring / np.maximum(offspring.sum(axis=0), _TINY)
    return infected / infected.sum(axis=0)


def _within(people: Array, room: Array) -> Array:
    """Move the `people` (bands, epidemics) for whom a band has no `room` to the other bands."""
    kept = np.minimum(people, room)
    overflow = (people - kept).sum(axis=0) / np.maximum((room - kept).sum(axis=0), 1)
    return kept + (room - kept) * np.minimum(overflow, 1)


def _in_whole_people(people: Array, chance: Array) -> Array:
    """Round `people` (bands, epidemics) without bias, so that a whole total stays the same."""
    return np.diff(np.floor(people.cumsum(axis=0) + chance), axis=0, prepend=0)
