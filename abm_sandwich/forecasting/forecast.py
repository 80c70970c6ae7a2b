"""One location's forecast, by the ABM and by each head."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.scales import Scale
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.beds import future_beds
from abm_sandwich.forecasting.levels import MEDIAN, SUMMARY_LEVELS
from abm_sandwich.forecasting.result_tables import (
    forecast_table,
    scenario_table,
    summary_table,
    total_table,
)
from abm_sandwich.forecasting.summary import Finding, Questions, findings
from abm_sandwich.forecasting.trajectories import Array, Trajectories, sample_quantiles
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.scenarios import BASELINE, INTERVENTION, UNCHANGED, averted_by

Findings = dict[str, dict[str, Finding]]


@dataclass(frozen=True, eq=False)
class Scenario:
    """The ABM's `trajectories` under `interventions`, paired draw by draw with the baseline's."""

    interventions: tuple[Action, ...]
    trajectories: Trajectories

    def __getitem__(self, rows: Any) -> Scenario:
        return Scenario(self.interventions, self.trajectories[rows])


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """One location's forecast of the days or weeks after its `curve`.

    `samples`, `quantiles`, `totals()` and `summary()` are all views of the same trajectories. `abm`
    holds the ABM's own, and `scenarios` those under interventions.

    `corrections` hold the quantiles (horizon, 23) to which each model moves the ABM's draws, or
    None where it leaves them as they are. `nowcast` (draws, K) holds what the last K counts will
    become, if earlier snapshots tell. Each path carries its own draw's departure from the median.
    A share or a rate has a `scale`, on which the ABM and the heads count it. A total has `parts`:
    its best paths are `parts_ratio` times their sum.
    """

    curve: Epicurve
    abm: Trajectories
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    corrections: Mapping[str, Array | None] = field(default_factory=dict)
    nowcast: Array = field(default_factory=lambda: np.empty((0, 0)))
    scale: Scale | None = None
    parts: tuple[Forecast, ...] = ()
    parts_ratio: float = 1.0
    _views: dict[str, View] = field(default_factory=dict, init=False)
    _findings: list[tuple[Questions, Findings]] = field(default_factory=list, init=False)

    def __repr__(self) -> str:
        return (
            f"Forecast({self.curve.location!r}: {self.horizon} {self.curve.unit}s after "
            f"{self.curve.end}, {self.best} median {self.quantiles[self.best][-1, MEDIAN]:,.0f} "
            f"in the last{'; with a scenario' if self.planned else ''})"
        )

    @property
    def horizon(self) -> int:
        """The number of days or weeks that are forecast."""
        return self.abm.paths.shape[2]

    @property
    def dates(self) -> pd.Index:
        """The date, or the day number, of each step of the forecast."""
        return self.curve.dates_at(len(self.curve) + np.arange(self.horizon))

    @property
    def planned(self) -> list[str]:
        """The names of the scenarios that were asked for."""
        return [name for name in self.scenarios if name != UNCHANGED]

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models: "abm", each head, and their blend "sandwich"."""
        return ("abm", *self.corrections)

    @property
    def best(self) -> str:
        """The name of the model that is reported: "sandwich" if there is one, or else "abm"."""
        return "sandwich" if "sandwich" in self.corrections else "abm"

    @property
    def samples(self) -> NDArray[np.floating]:
        """The reported model's paths (draws, horizon), without interventions."""
        return self.trajectories()[BASELINE].paths[:, 0]

    @property
    def quantiles(self) -> Mapping[str, Array]:
        """Each model's quantiles (horizon, 23) at `LEVELS`, without interventions."""
        return _Quantiles(self)

    def trajectories(self, model: str | None = None) -> dict[str, Trajectories]:
        """Return a model's paths by scenario, with "baseline" for no intervention.

        A head has no input for an action, so the ABM's effect is carried over to its paths.
        "unchanged_contacts" is the ABM's own, since the heads have learned that growth slows.
        """
        model = model or self.best
        if model not in self.models:
            raise InputError(f"There is no model {model!r}; there are {', '.join(self.models)}.")
        scenarios = self._counted(model)
        if UNCHANGED in self.scenarios:
            scenarios[UNCHANGED] = self._after_nowcast(self.scenarios[UNCHANGED].trajectories)
        if self.scale is None:
            return scenarios
        return {n: replace(t, paths=self.scale.to_values(t.paths)) for n, t in scenarios.items()}

    def _counted(self, model: str) -> dict[str, Trajectories]:
        """A model's paths by scenario, in counts even where the curve is a share or a rate."""
        quantiles = self.corrections.get(model)
        if self.parts and (model == self.best or self.corrections.get(self.best) is None):
            sums: dict[str, Any] = defaultdict(float)
            for part in self.parts:
                for name, own in part._counted(model).items():
                    sums[name] += self.parts_ratio * own.paths.astype(float)
            return {name: replace(self.abm, paths=paths.round()) for name, paths in sums.items()}
        baseline = self.abm if quantiles is None else self.abm.with_quantiles(quantiles[None])
        scenarios = {BASELINE: baseline}
        for name in self.planned:
            simulated = self.scenarios[name].trajectories
            scenarios[name] = (
                simulated if quantiles is None else simulated.moved(self.abm, baseline)
            )
        return {name: self._after_nowcast(paths) for name, paths in scenarios.items()}

    def _after_nowcast(self, paths: Trajectories) -> Trajectories:
        """Scale each path by its nowcast draw's last week, relative to the median draw's."""
        if not self.nowcast.size:
            return paths
        nowcast = self.nowcast if self.scale is None else self.scale.to_counts(self.nowcast)
        last_week = np.nansum(nowcast[:, -(7 // self.curve.step_days) :], axis=1) + 1
        departure = (last_week / np.median(last_week))[:, None, None]
        return paths.times(departure)

    def scenario_quantiles(self, model: str, scenario: str = INTERVENTION) -> Array:
        """Return a model's quantiles (horizon, 23) in a scenario."""
        self.require(scenario)
        return self.view(model).quantiles[scenario]

    def view(self, model: str) -> View:
        """Summarise a model's trajectories as quantiles and totals.

        The result is kept, whereas the corrected paths are too large to keep.
        """
        if model not in self._views:
            self._views[model] = self._view_of(self.trajectories(model))
        return self._views[model]

    def _view_of(self, scenarios: Mapping[str, Trajectories]) -> View:
        sums = {name: paths.totals()[:, 0] for name, paths in scenarios.items()}
        sums |= {averted_by(name): sums[BASELINE] - sums[name] for name in self.planned}
        levels = list(SUMMARY_LEVELS.values())
        return View(
            {name: paths.quantiles()[0] for name, paths in scenarios.items()},
            {name: sample_quantiles(total, levels) for name, total in sums.items()},
        )

    def to_frame(self) -> pd.DataFrame:
        """Tabulate `model, location, date, quantile, value`, and with interventions `scenario`."""
        return scenario_table([self])

    def to_table(self) -> pd.DataFrame:
        """Return the baseline as a forecast table, which `score` and `to_hubverse` take."""
        return forecast_table([self])

    def totals(self) -> pd.DataFrame:
        """Tabulate each model's median and 90% interval of the cases reported over the horizon.

        `total` is "baseline", a scenario's name, "averted" for the scenario "intervention", or
        "averted by" another's name.
        """
        return total_table([self])

    def summary(self, **questions: Any) -> pd.DataFrame:
        """Tabulate the peak, the final size and the end; see `SandwichResult.summary`."""
        return summary_table([self], Questions(**questions))

    def findings(self, questions: Questions) -> Findings:
        """Answer the `questions` from the reported model's paths, by scenario and quantity."""
        if not self._findings or self._findings[0][0] != questions:
            scenarios = self.trajectories()
            self._views[self.best] = self._view_of(scenarios)
            found = findings(self.curve, self.nowcast, scenarios, questions)
            self._findings[:] = [(questions, found)]
        return self._findings[0][1]

    def beds(self, stay_days: float, scenario: str = BASELINE) -> Array:
        """Simulate occupied beds (draws, horizon), for admissions with this mean stay."""
        Questions(stay_days=stay_days).check([self.curve], self.abm.series)
        self.require(scenario)
        return future_beds(self.curve, self.trajectories()[scenario].paths[:, 0], stay_days)

    def require(self, scenario: str) -> None:
        """Raise an error unless the forecast has this scenario."""
        if scenario not in (names := [BASELINE, *self.scenarios]):
            raise InputError(
                f"{self.curve.location} has no scenario {scenario!r}; it has {', '.join(names)}. "
                "Pass interventions= or scenarios= to get one."
            )


@dataclass(frozen=True)
class View:
    """By scenario: `quantiles` (horizon, 23), and the median, lower and upper end of `totals`."""

    quantiles: Mapping[str, Array]
    totals: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class _Quantiles(Mapping[str, Array]):
    """Each model's baseline quantiles, which are computed when they are first asked for."""

    forecast: Forecast

    def __getitem__(self, model: str) -> Array:
        if model not in self.forecast.models:
            raise KeyError(model)
        return self.forecast.view(model).quantiles[BASELINE]

    def __iter__(self) -> Iterator[str]:
        return iter(self.forecast.models)

    def __len__(self) -> int:
        return len(self.forecast.models)
