"""What every kind of model can do with its posterior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.fit_check import Inspection
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan

FIT_DRAWS = 200


@dataclass(frozen=True)
class Projection:
    """Simulated `reports`, and the true `cases` behind them, each (steps, draws).

    `expected` are the reports before their noise and weekdays, and `others` the reports of any
    further series that the model observes. `vaccinated` (draws,) counts those whom a scenario has
    made immune.
    """

    reports: Array
    cases: NDArray[np.number]
    expected: NDArray[np.number]
    vaccinated: Array | float = 0.0
    others: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def side_by_side(cls, parts: Sequence[Projection]) -> Projection:
        """Join the projections of several windows along their draws."""
        return cls(
            np.hstack([part.reports for part in parts]),
            np.hstack([part.cases for part in parts]),
            np.hstack([part.expected for part in parts]),
            np.hstack([np.broadcast_to(part.vaccinated, part.reports.shape[1]) for part in parts]),
            {name: np.hstack([part.others[name] for part in parts]) for name in parts[0].others},
        )


@dataclass(frozen=True)
class Kind(ABC):
    """Says how one kind of `model` is shown its counts, checked against them, and run on.

    Wherever they are taken, `values` and `streams` run over windows × draws.
    """

    model: Model

    # Batches share the cores, unless the model shares its own runs among them.
    n_jobs: ClassVar[int | None] = None

    @abstractmethod
    def inspect(self, found: Inspection) -> None:
        """Choose the windows to calibrate on, and compare them with their posteriors' runs."""

    @abstractmethod
    def project(
        self, windows: Windows, values: Values, steps: int, streams: Streams, plans: Sequence[Plan]
    ) -> list[Projection]:
        """Simulate the next `steps` points for the baseline, and then for each of the `plans`."""

    @abstractmethod
    def fitted(self, calibrator: Calibrator, window: Windows, values: Values, seed: int) -> Array:
        """Simulate reports (draws, points) for one window's points, or NaN where none can be."""
