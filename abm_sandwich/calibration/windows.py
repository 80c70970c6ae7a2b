"""What a calibrator is shown: counts that end at the present, and what is known beside them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.names import given_names, narrowable_names
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Windows:
    """`counts` are (windows, series, points), NaN where missing.

    `given` holds one value a window. `ranges` hold (windows, 2) levels of a prior's CDF,
    between which the parameter is known to lie.
    """

    counts: NDArray[np.floating]
    given: Values
    ranges: Values

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Windows:
        return self._with_counts(self.counts[rows], rows)

    @classmethod
    def of_runs(
        cls,
        model: Model,
        curves: NDArray[np.number],
        values: Values,
        rng: np.random.Generator | None = None,
    ) -> Windows:
        """Simulated runs; with `rng`, half of them come with a range around the truth.

        A range's width is drawn without regard to the truth, and the truth lies anywhere in it.
        Knowing the range is then the same as cutting the prior down to it.
        """
        runs, ranges = len(curves), {}
        for name in narrowable_names(model):
            ranges[name] = np.tile([0.0, 1.0], (runs, 1))
            if rng is not None:
                width = np.maximum(rng.uniform(-0.3, 0.8, runs), 0.002)
                low = model.priors[name].cdf(values[name]) - width * rng.random(runs)
                narrowed = rng.random(runs) < 0.5
                ranges[name][narrowed] = np.column_stack([low, low + width]).clip(0, 1)[narrowed]
        given = {name: values[name] for name in given_names(model)}
        return cls(curves.astype(np.float32), given, ranges)

    def ending_at(
        self, rows: NDArray[np.integer], ends: NDArray[np.integer], points: int
    ) -> Windows:
        """Windows of `points` points, cut from `rows` so that nothing after `ends` is in them."""
        positions = ends[:, None] + np.arange(1 - points, 1)
        counts = self.counts[rows[:, None], :, np.maximum(positions, 0)]
        counts[positions < 0] = np.nan
        return self._with_counts(counts.transpose(0, 2, 1), rows)

    def without(self, points: NDArray[np.bool]) -> Windows:
        """The same windows, with the (windows, points) that are marked made missing."""
        return self._with_counts(np.where(points[:, None], np.nan, self.counts), slice(None))

    def _with_counts(
        self, counts: NDArray[np.floating], rows: slice | NDArray[np.integer]
    ) -> Windows:
        return Windows(
            counts,
            {name: values[rows] for name, values in self.given.items()},
            {name: levels[rows] for name, levels in self.ranges.items()},
        )

    @property
    def latest_reports(self) -> NDArray[np.int64]:
        """For each point, the position of the last report up to it, or −1."""
        positions = np.where(self.reported[:, 0], np.arange(self.counts.shape[2]), -1)
        return np.maximum.accumulate(positions, axis=1)

    def population(self, model: Model) -> Array:
        fixed = np.full(len(self), model.priors["population"].arguments[0])
        return self.given.get("population", fixed)

    @cached_property
    def reported(self) -> NDArray[np.bool]:
        return ~np.isnan(self.counts)

    def recent_mean(self, points: int) -> Array:
        """The mean of each series' reports among its last `points`, (windows, series)."""
        reports = self.reported[:, :, -points:].sum(axis=2)
        return np.nansum(self.counts[:, :, -points:], axis=2, dtype=float) / np.maximum(reports, 1)


def log_anchor(windows: Windows, model: Model) -> Array:
    """The log of the last week's level, (windows, series).

    The network sees counts and gives the present level relative to it, so one network serves
    every size of outbreak, and a forecast starts where the reports end.
    """
    return np.log(windows.recent_mean(7 // model.step_days) + 0.5 / (7 // model.step_days))
