"""What the projections of all kinds of model have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan


@dataclass(frozen=True)
class Projection:
    """Simulated `reports` and the true `cases` behind them, both (steps, draws).

    `vaccinated` (draws,) counts those whom a scenario has made immune.
    """

    reports: Array
    cases: NDArray[np.number]
    vaccinated: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Projector(ABC):
    """Simulates what follows some `windows`, from the draws of their posteriors.

    `values` and `streams` have an entry for each draw, window after window.
    """

    model: Model
    windows: Windows
    values: Values
    streams: Streams

    # Most kinds share their own runs among the cores, and a user's code may not be reentrant.
    runs_on_threads: ClassVar[bool] = False

    @abstractmethod
    def project(self, steps: int, plans: Sequence[Plan]) -> list[Projection]:
        """Simulate the next `steps` points for the baseline, and then for each of the `plans`."""

    def _by_window(self) -> Iterator[tuple[slice, Values, Streams]]:
        """Yield the positions of each window's draws, with their values and streams."""
        draws = len(self.streams) // len(self.windows)
        for own in (slice(first, first + draws) for first in range(0, len(self.streams), draws)):
            values = {name: value[own] for name, value in self.values.items()}
            yield own, values, Streams(self.streams.starts[own])
