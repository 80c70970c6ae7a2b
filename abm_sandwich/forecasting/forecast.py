"""One location's forecast, by each model, and the tables of many."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.scales import Scale
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.forecasting.table import quantile_tables
from abm_sandwich.forecasting.trajectories import Array, Trajectories, sample_quantiles
from abm_sandwich.model.intervention import Intervention

_SUMMARY = {"median": 0.5, "lower": 0.05, "upper": 0.95}


@dataclass(frozen=True, eq=False)
class Scenario:
    """The ABM's `trajectories` under `interventions`, draw for draw beside the baseline's.

    `effect` (draws, locations, steps) is the ratio of their true cases.
    """

    interventions: tuple[Intervention, ...]
    trajectories: Trajectories
    effect: NDArray[np.float32]

    def __getitem__(self, rows: Any) -> Scenario:
        return Scenario(self.interventions, self.trajectories[rows], self.effect[:, rows])


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The steps after `curve`: the `abm`'s trajectories, and how each head corrects them.

    `corrections` hold the quantiles (horizon, 23) to which each model moves the ABM's draws, or
    None where it leaves them as they are. `nowcast` (draws, K) holds what the last K counts will
    become, if earlier snapshots tell. Each path carries its own draw's departure from the median.
    A share or a rate has a `scale`, on which the ABM and the heads count it. A total has `parts`:
    its best paths are `parts_ratio` times their sum.
    """

    curve: Epicurve
    abm: Trajectories
    scenario: Scenario | None = None
    corrections: Mapping[str, Array | None] = field(default_factory=dict)
    nowcast: Array = field(default_factory=lambda: np.empty((0, 0)))
    scale: Scale | None = None
    parts: tuple[Forecast, ...] = ()
    parts_ratio: float = 1.0
    _views: dict[str, _View] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return (
            f"Forecast({self.curve.location!r}: {self.horizon} {self.curve.unit}s after "
            f"{self.curve.end}, {self.best} median {self.quantiles[self.best][-1, MEDIAN]:,.0f} "
            f"in the last{'; with a scenario' if self.scenario else ''})"
        )

    @property
    def horizon(self) -> int:
        return self.abm.paths.shape[2]

    @property
    def dates(self) -> pd.Index:
        return self.curve.dates_at(len(self.curve) + np.arange(self.horizon))

    @property
    def models(self) -> tuple[str, ...]:
        return ("abm", *self.corrections)

    @property
    def best(self) -> str:
        """The model to use."""
        return "sandwich" if "sandwich" in self.corrections else "abm"

    @property
    def samples(self) -> NDArray[np.floating]:
        """The paths (draws, horizon) of the model to use, if nothing is done."""
        return self.trajectories()["baseline"].paths[:, 0]

    @property
    def quantiles(self) -> Mapping[str, Array]:
        """Each model's quantiles (horizon, 23), if nothing is done."""
        return _Quantiles(self)

    def trajectories(self, model: str | None = None) -> dict[str, Trajectories]:
        """A model's paths for the "baseline" and, with a scenario, for the "intervention".

        A head has no input for an action, so the ABM's effect is carried over to its paths.
        """
        model = model or self.best
        if model not in self.models:
            raise InputError(f"There is no model {model!r}; there are {', '.join(self.models)}.")
        scenarios = self._counted(model)
        if self.scale is None:
            return scenarios
        return {n: replace(t, paths=self.scale.to_values(t.paths)) for n, t in scenarios.items()}

    def _counted(self, model: str) -> dict[str, Trajectories]:
        quantiles = self.corrections.get(model)
        if self.parts and (model == self.best or self.corrections.get(self.best) is None):
            sums: dict[str, Any] = defaultdict(float)
            for part in self.parts:
                for name, own in part._counted(model).items():
                    sums[name] += self.parts_ratio * own.paths.astype(float)
            return {name: replace(self.abm, paths=paths.round()) for name, paths in sums.items()}
        baseline = self.abm if quantiles is None else self.abm.with_quantiles(quantiles[None])
        scenarios = {"baseline": baseline}
        if self.scenario is not None:
            simulated, effect = self.scenario.trajectories, self.scenario.effect
            scenarios["intervention"] = simulated if quantiles is None else baseline.times(effect)
        if not self.nowcast.size:
            return scenarios
        nowcast = self.nowcast if self.scale is None else self.scale.to_counts(self.nowcast)
        last_week = np.nansum(nowcast[:, -(7 // self.curve.step_days) :], axis=1) + 1
        departure = (last_week / np.median(last_week))[:, None, None]
        return {name: paths.times(departure) for name, paths in scenarios.items()}

    def scenario_quantiles(self, model: str) -> Array:
        """A model's quantiles (horizon, 23) under the interventions."""
        if self.scenario is None:
            raise InputError("This forecast has no scenario. Pass interventions= to get one.")
        return self.view(model).quantiles["intervention"]

    def view(self, model: str) -> _View:
        """The quantiles and totals of a model's trajectories. The paths are too large to keep."""
        if model not in self._views:
            scenarios = self.trajectories(model)
            sums = {name: paths.totals()[:, 0] for name, paths in scenarios.items()}
            if self.scenario is not None:
                sums["averted"] = sums["baseline"] - sums["intervention"]
            self._views[model] = _View(
                {name: paths.quantiles()[0] for name, paths in scenarios.items()},
                {name: sample_quantiles(s, list(_SUMMARY.values())) for name, s in sums.items()},
            )
        return self._views[model]

    def to_frame(self) -> pd.DataFrame:
        """`model, location, date, quantile, value`, and with interventions `scenario`."""
        return scenario_table([self])

    def to_table(self) -> pd.DataFrame:
        """The baseline as a forecast table, which `score` and `to_hubverse` take."""
        return forecast_table([self])

    def totals(self) -> pd.DataFrame:
        """Each model's median and 90% interval of reported cases, summed over the horizon.

        `total` is "baseline" or, with interventions, also "intervention" and "averted".
        """
        return total_table([self])


@dataclass(frozen=True)
class _View:
    """By scenario: `quantiles` (horizon, 23), and the median, lower and upper end of `totals`."""

    quantiles: Mapping[str, Array]
    totals: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class _Quantiles(Mapping[str, Array]):
    """Works a model's quantiles out when they are first asked for."""

    forecast: Forecast

    def __getitem__(self, model: str) -> Array:
        if model not in self.forecast.models:
            raise KeyError(model)
        return self.forecast.view(model).quantiles["baseline"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.forecast.models)

    def __len__(self) -> int:
        return len(self.forecast.models)


def forecast_table(forecasts: Sequence[Forecast], scenario: str = "baseline") -> pd.DataFrame:
    """One scenario's quantiles, by every model, as a forecast table."""
    return quantile_tables(
        [(m, f.curve, f.view(m).quantiles[scenario]) for f in forecasts for m in f.models]
    )


def scenario_table(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    columns = ["model", "location", "date", "quantile", "value"]
    if forecasts[0].scenario is None:
        return forecast_table(forecasts)[columns]
    names = ("baseline", "intervention")
    tables = [forecast_table(forecasts, name)[columns].assign(scenario=name) for name in names]
    return pd.concat(tables, ignore_index=True)


def total_table(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    rows = [
        [model, forecast.curve.location, total, *summary]
        for forecast in forecasts
        for model in forecast.models
        for total, summary in forecast.view(model).totals.items()
    ]
    return pd.DataFrame(rows, columns=["model", "location", "total", *_SUMMARY])
