"""What all encodings share: parameters as the coordinates of the network's density.

A coordinate is the normal score of a parameter under its prior. So the prior is a standard normal,
and no draw leaves its support, nor a range that the user has given.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.priors import Prior

Array = NDArray[np.float64]
Inputs = tuple[list[NDArray[np.floating]], list[NDArray[np.floating]]]

# The share of training runs that come with any range, and the chance of each range in those.
_TOLD_SHARE = 0.6
_RANGE_CHANCE = 0.6


def prior_levels(prior: Prior, values: Array, rng: np.random.Generator) -> Array:
    """Return the prior's CDF at `values`, drawn uniformly within the step at a point mass."""
    below, up_to = prior.levels(values)
    return below + (up_to - below) * rng.random(len(values))


@dataclass(frozen=True)
class Encoding(ABC):
    """The network's inputs and coordinates for one model."""

    model: Model

    # How many points bypass the convolutions: the first ones or, if negative, the last.
    edge: ClassVar[int] = 12
    # How often training goes over a small bank.
    passes: ClassVar[int] = 24
    # Noisy reports lose nothing if the network is trained in bfloat16. Exact counts would.
    allows_low_precision: ClassVar[bool] = False
    # The coordinates that Rt and a forecast from the present state rest on.
    forecast_coordinates: ClassVar[tuple[str, ...]] = ()

    @property
    def estimated(self) -> tuple[str, ...]:
        return self.model.estimated

    @property
    def coordinates(self) -> tuple[str, ...]:
        return self.estimated

    @property
    def reported(self) -> tuple[str, ...]:
        return self.model.reported

    @property
    def narrowable(self) -> tuple[str, ...]:
        """The parameters whose prior a user may cut down to a range."""
        return ()

    @property
    def past_points(self) -> tuple[int, ...]:
        """How many points before the end past growth is estimated."""
        return ()

    @property
    def emphasis(self) -> tuple[float, ...]:
        """How much an error in each coordinate counts in training."""
        return (1.0,) * len(self.coordinates)

    @property
    def is_random(self) -> bool:
        """Whether a run gives another example each time that it is read."""
        return bool(self.narrowable)

    def as_observed(
        self, curves: NDArray[np.number], rng: np.random.Generator
    ) -> NDArray[np.number]:
        """Cut or thin a bank's curves so that they look like those that users have."""
        return curves

    def inputs(self, windows: Windows) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Compute the network's channels (windows, channels, points) and its context."""
        channels, summaries = self._count_inputs(windows)
        context = [self.model.priors[name].cdf(values) for name, values in windows.given.items()]
        context += [level for levels in windows.ranges.values() for level in levels.T]
        return (
            np.concatenate(channels, axis=1, dtype=np.float32),
            np.column_stack([np.ones(len(windows)), *context, *summaries]).astype(np.float32),
        )

    def windows_of(self, curves: NDArray[np.number], values: Values) -> Windows:
        """Turn simulated runs into windows, with no ranges but those they were drawn in."""
        whole = np.tile([0.0, 1.0], (len(curves), 1))
        given = {name: values[name] for name in self.model.given}
        ranges = {name: whole.copy() for name in self.narrowable}
        earlier, counts = np.split(curves.astype(np.float32), [self.model.earlier_points], axis=2)
        weeks_left = max(52 - self.model.days // 7, 0)
        return Windows(
            np.ascontiguousarray(counts),
            given,
            ranges,
            np.nansum(earlier[:, 0, ::-1][:, :weeks_left], axis=1, dtype=float),
            earlier[:, 0],
            values.get("day_of_year", np.full(len(curves), np.nan)).copy(),
            self.model.step_days,
        )

    def examples(
        self, curves: NDArray[np.number], values: Values, rng: np.random.Generator
    ) -> tuple[Windows, Array]:
        """Turn simulated runs into windows and their true coordinates (runs, coordinates).

        Some come with ranges. A range's width is drawn without regard to the truth, and the truth
        lies anywhere in it. Knowing the range is then the same as cutting the prior down to it.
        """
        windows = self.windows_of(self.as_observed(curves, rng), values)
        runs, coordinates = len(curves), {}
        values = self.model.complete(values, runs) | values
        is_told = rng.random(runs) < _TOLD_SHARE
        for name in self.estimated:
            level = prior_levels(self.model.priors[name], values[name], rng)
            if name in windows.ranges:
                ends = windows.ranges[name]
                width = np.maximum(rng.uniform(-0.25, 0.6, runs), 0.002) * (ends[:, 1] - ends[:, 0])
                low = level - width * rng.random(runs)
                narrower = np.column_stack([low, low + width]).clip(ends[:, :1], ends[:, 1:])
                has_range = is_told & (rng.random(runs) < _RANGE_CHANCE)
                ends[has_range] = narrower[has_range]
                level = (level - ends[:, 0]) / np.maximum(ends[:, 1] - ends[:, 0], 1e-12)
            coordinates[name] = ndtri(np.clip(level, 1e-5, 1 - 1e-5))
        if self._has_ridge:
            coordinates["contact_rate"] = np.log(values["R0"])
        coordinates |= self._encode_state(values, windows, rng)
        return windows, np.column_stack([coordinates[name] for name in self.coordinates])

    def past_growth(self, values: Values, runs: int) -> Array:
        """Return the true growth coordinate (runs, days) on any past days that are recorded."""
        return np.empty((runs, 0))

    def decode(self, draws: Array, windows: Windows) -> Values:
        """Convert draws (coordinates, windows × draws) to parameters and state."""
        size, priors = draws.shape[1], self.model.priors
        repeats = size // len(windows)
        coordinates = dict(zip(self.coordinates, draws, strict=True))
        values = {name: given.repeat(repeats) for name, given in windows.given.items()}
        for name in self.estimated:
            level = ndtr(np.clip(coordinates[name], -5, 5))
            if name in windows.ranges:
                low, high = windows.ranges[name].T[:, :, None]
                level = (low + level.reshape(len(windows), -1) * (high - low)).ravel()
            values[name] = priors[name].quantile(level)
        if self._has_ridge:
            recovery = self.model.complete(values, size)["recovery_rate"]
            transmission = values["transmission_rate"]
            contacts = np.exp(coordinates["contact_rate"]) * recovery / transmission
            values["contact_rate"] = np.clip(
                contacts, *priors["contact_rate"].quantile([0, 1 - 1e-7])
            )
        values = self.model.complete(values, size)
        return values | self._decode_state(coordinates, values, windows)

    @property
    def _has_ridge(self) -> bool:
        """Whether log R0, which data fix far better, takes the contact rate's coordinate."""
        priors = self.model.priors
        if not {"contact_rate", "transmission_rate"} <= set(self.estimated):
            return False
        return "infectious_days" in priors or priors["recovery_rate"].support[1] > 0

    @abstractmethod
    def _count_inputs(self, windows: Windows) -> Inputs:
        """Compute channels, each (windows, series, points), and summaries (windows, …)."""

    def _encode_state(self, values: Values, windows: Windows, rng: np.random.Generator) -> Values:
        """Compute the coordinates that are not the normal scores of parameters."""
        return {}

    def _decode_state(self, coordinates: Values, values: Values, windows: Windows) -> Values:
        """Undo `_encode_state`, given the `values` of the parameters."""
        return {}
