"""How far each observed column strays from a trajectory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from abm_sandwich.compartmental.discrete_sir import Array

MAX_WEIGHT_RATIO = 10.0


@dataclass(frozen=True)
class Noise:
    """A share u is observed with standard deviation level · √(u² + floor²).

    So errors are relative above the floor and absolute below it, and asinh(u / floor) has even
    noise. Each array has one value for each observed column.
    """

    floors: Array
    levels: Array

    @classmethod
    def cautious(cls, observed: Array) -> Noise:
        """Guess the noise before any fit, trusting nothing that is small beside its peak."""
        peaks = np.nanmax(np.abs(observed), axis=0)
        floors = 0.02 * np.where(peaks > 0, peaks, peaks.max())
        return cls(floors, np.full(floors.size, 0.05))

    @classmethod
    def estimate(cls, observed: Array, fitted: Array) -> Noise:
        """Find the floors and levels under which the residuals are likeliest."""
        cautious = cls.cautious(observed)
        floors, levels = cautious.floors.copy(), cautious.levels.copy()
        for column, (seen, expected) in enumerate(zip(observed.T, fitted.T, strict=True)):
            # Exact zeros would make a floor of zero look infinitely likely.
            usable = np.abs(seen) > 0
            if usable.sum() < 5:
                continue
            seen, expected = seen[usable], expected[usable]
            candidates = np.geomspace(np.abs(seen).min(), np.abs(seen).max(), 40)[:, None]
            errors = np.arcsinh(seen / candidates) - np.arcsinh(expected / candidates)
            spreads = np.sqrt(np.square(errors).mean(axis=1)) + 1e-12
            best = np.argmin(spreads * np.exp(np.log(np.hypot(seen, candidates)).mean(axis=1)))
            floors[column], levels[column] = candidates[best, 0], spreads[best]
        return cls(floors, levels)

    @property
    def level(self) -> float:
        """The noise in residuals that have been multiplied by `weights`."""
        return float(max(self.levels.min(), self.levels.max() / MAX_WEIGHT_RATIO))

    @property
    def weights(self) -> Array:
        return np.minimum(self.level / self.levels, 1.0)

    def errors(self, observed: Array, fitted: Array) -> Array:
        return np.arcsinh(fitted / self.floors) - np.arcsinh(observed / self.floors)
