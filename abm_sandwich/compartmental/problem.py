"""What a disease-informed network is asked to fit, and where it starts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from abm_sandwich.compartmental.discrete_sir import Array
from abm_sandwich.compartmental.observations import Observations
from abm_sandwich.compartmental.systems import EquationSystem, check_names
from abm_sandwich.errors import InputError

STARTING_RATE = 0.1


@dataclass(frozen=True)
class Problem:
    """A system and its data, with the `initial` shares and the parameters that are `known`."""

    system: EquationSystem
    observations: Observations
    initial: Mapping[str, float]
    known: Mapping[str, float]
    varying: tuple[str, ...]

    def __post_init__(self) -> None:
        check_names("initial", self.initial, self.system.compartments)
        check_names("known", self.known, self.system.parameters)
        check_names("varying", self.varying, self.system.parameters)
        for name, value in self.known.items():
            if name in self.varying:
                raise InputError(f"{name} cannot be both known and varying.")
            if not 0 <= value < math.inf:
                raise InputError(f"The known {name} must be finite and at least 0, got {value}.")
        total = sum(self.initial.values())
        is_whole = len(self.initial) == len(self.system.compartments)
        if (
            min(self.initial.values(), default=0) < 0
            or not (0.99 if is_whole else 0) <= total < 1.01
        ):
            raise InputError(
                "The initial values must be at least 0, in the table's units, and together no more "
                "than the population (all of it, if every compartment is given). "
                f"They come to {total:.4g} times the population."
            )

    @property
    def constants(self) -> tuple[str, ...]:
        """The parameters that are learned as single numbers."""
        return tuple(p for p in self.system.parameters if p not in (*self.known, *self.varying))

    def rough_trajectories(self, days: Array) -> Array:
        """Guess the shares (days, compartments) from which the network starts.

        Observed compartments are interpolated. The others follow their own equations, by Euler's
        method at the starting rates.
        """
        names, observations = self.system.compartments, self.observations
        shares = np.zeros((days.size, len(names)))
        for name, column in zip(observations.names, observations.shares.T, strict=True):
            seen = ~np.isnan(column)
            shares[:, names.index(name)] = np.interp(days, observations.days[seen], column[seen])
        for name, share in self.initial.items():
            shares[0, names.index(name)] = share

        hidden = [name for name in names if name not in observations.names]
        unknown = [name for name in hidden if name not in self.initial]
        susceptible = [name for name in unknown if name.upper().startswith("S")] or unknown[:1]
        remainder = max(1 - shares[0].sum(), 0.01)
        for name in susceptible:
            shares[0, names.index(name)] = remainder / len(susceptible)

        rates = {**dict.fromkeys(self.system.parameters, STARTING_RATE), **self.known}
        for step, elapsed in enumerate(np.diff(days)):
            state = dict(zip(names, shares[step].clip(1e-30), strict=True))
            changes = self.system.derivatives(state, rates)
            for name in hidden:
                moved = state[name] + elapsed * changes[name]
                shares[step + 1, names.index(name)] = np.clip(moved, state[name] / 2, 1)
        return shares.clip(0)
