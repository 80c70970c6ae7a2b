"""One location's forecast, by each model, with its scenario."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.levels import LEVELS, MEDIAN
from abm_sandwich.forecasting.table import quantile_table
from abm_sandwich.model.intervention import Intervention

Array = NDArray[np.float64]
Samples = NDArray[np.float32]

_SUMMARY = {"median": 0.5, "lower": 0.05, "upper": 0.95}


@dataclass(frozen=True, eq=False)
class Scenario:
    """The ABM's reports under `interventions`, draw for draw beside the baseline's.

    `effect` is the ratio of their expected reports. Both are (draws, horizon).
    """

    interventions: tuple[Intervention, ...]
    samples: Samples
    effect: Samples


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Each model's `quantiles`, (horizon, 23), for the steps after `curve` if nothing is done.

    `samples` are the ABM's simulated reports, (draws, horizon).
    """

    curve: Epicurve
    quantiles: Mapping[str, Array]
    samples: Samples
    scenario: Scenario | None = None

    def __post_init__(self) -> None:
        for model, values in self.quantiles.items():
            if values.shape != (self.horizon, LEVELS.size):
                raise InputError(f"{model} needs {self.horizon} rows of {LEVELS.size} quantiles.")
            if not (np.diff(values, prepend=0) >= 0).all() or np.isinf(values).any():
                raise InputError(f"The quantiles of {model} must be finite, from 0, and ordered.")

    def __repr__(self) -> str:
        return (
            f"Forecast({self.curve.location!r}: {self.horizon} {self.curve.unit}s after "
            f"{self.curve.end}, {self.best} median {self.quantiles[self.best][-1, MEDIAN]:,.0f} "
            f"in the last{'; with a scenario' if self.scenario else ''})"
        )

    @property
    def horizon(self) -> int:
        return self.samples.shape[1]

    @property
    def dates(self) -> pd.Index:
        return self.curve.dates_at(len(self.curve) + np.arange(self.horizon))

    @property
    def best(self) -> str:
        """The model to use."""
        return "sandwich" if "sandwich" in self.quantiles else "abm"

    def to_frame(self) -> pd.DataFrame:
        """`model, location, date, quantile, value`, and with interventions `scenario`."""
        columns = ["model", "location", "date", "quantile", "value"]
        baseline = self.to_table()[columns]
        if self.scenario is None:
            return baseline
        changed = np.ravel([self.scenario_quantiles(model) for model in self.quantiles])
        both = [
            baseline.assign(scenario="baseline"),
            baseline.assign(scenario="intervention", value=changed),
        ]
        return pd.concat(both, ignore_index=True)

    def to_table(self) -> pd.DataFrame:
        """The baseline as a forecast table, which `score` and `to_hubverse` take."""
        tables = [quantile_table(name, self.curve, q) for name, q in self.quantiles.items()]
        return pd.concat(tables, ignore_index=True)

    def totals(self) -> pd.DataFrame:
        """Each model's median and 90% interval of reported cases, summed over the horizon.

        `total` is "baseline" or, with interventions, also "intervention" and "averted".
        """
        rows = []
        for model in self.quantiles:
            paths = {"baseline": self._paths(model)}
            if self.scenario is not None:
                paths["intervention"] = self._scenario_paths(model, paths["baseline"])
                paths["averted"] = paths["baseline"] - paths["intervention"]
            for total, values in paths.items():
                summary = np.quantile(values.sum(axis=1), list(_SUMMARY.values()))
                rows.append([model, self.curve.location, total, *summary])
        return pd.DataFrame(rows, columns=["model", "location", "total", *_SUMMARY])

    def scenario_quantiles(self, model: str) -> Array:
        """A head has no input for an action, so the ABM's effect is carried over to it."""
        paths = self._paths(model)
        before, after = (
            sample_quantiles(paths),
            sample_quantiles(self._scenario_paths(model, paths)),
        )
        ratio = np.divide(after, before, out=np.ones_like(after), where=before > 0)
        return np.sort(
            np.where(before > 0, self.quantiles[model] * ratio, self.quantiles[model] + after)
        )

    def _is_abm(self, model: str) -> bool:
        return np.array_equal(self.quantiles[model], self.quantiles["abm"])

    def _paths(self, model: str) -> Array:
        """The ABM's draws, each moved to the same rank in this model's distribution."""
        if self._is_abm(model):
            return self.samples.astype(float)
        ranks = (self.samples.argsort(axis=0, kind="stable").argsort(axis=0) + 0.5) / len(
            self.samples
        )
        steps = zip(ranks.T, self.quantiles[model], strict=True)
        return np.column_stack([np.interp(rank, LEVELS, quantiles) for rank, quantiles in steps])

    def _scenario_paths(self, model: str, baseline: Array) -> Array:
        if self.scenario is None:
            raise InputError("This forecast has no scenario. Pass interventions= to get one.")
        if self._is_abm(model):
            return self.scenario.samples.astype(float)
        return baseline * self.scenario.effect


def sample_quantiles(samples: NDArray[np.floating]) -> Array:
    """(draws, horizon) to (horizon, 23)."""
    return np.quantile(samples.astype(float), LEVELS, axis=0, method="inverted_cdf").T
