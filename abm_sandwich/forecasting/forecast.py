"""One series' forecast, by the ABM and by each head."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.forecasting.beds import future_beds
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.forecasting.result_tables import Tables
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.forecasting.trajectories import Array
from abm_sandwich.forecasting.views import SeriesViews
from abm_sandwich.model.scenarios import BASELINE, INTERVENTION


class Following(NamedTuple):
    """Says that a series is forecast from the `stream` on which the ABM was calibrated.

    It comes `extra_delay_days` later: the median, and the ends of a 90% interval.
    """

    stream: str
    extra_delay_days: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(SeriesViews):
    """The forecast of one location, age group and stream, for the days or weeks after its `curve`.

    `samples`, `quantiles`, `totals()` and `summary()` are all views of the same `trajectories()`.
    Where the ABM was calibrated on another stream, `following` says on which.
    """

    following: Following | None = None

    def __repr__(self) -> str:
        location, *others = self.curve.key
        names = ", ".join(map(repr, [location, *(key for key in others if key not in ("all", ""))]))
        return (
            f"Forecast({names}: {self.horizon} {self.curve.unit}s after "
            f"{self.curve.end}, {self.best} median {self.quantiles[self.best][-1, MEDIAN]:,.0f} "
            f"in the last{'; with a scenario' if self.planned else ''})"
        )

    @property
    def dates(self) -> pd.Index:
        """The date, or the day number, of each step of the forecast."""
        return self.curve.dates_at(len(self.curve) + np.arange(self.horizon))

    @property
    def samples(self) -> NDArray[np.floating]:
        """The reported model's paths (draws, horizon), without interventions."""
        return self.trajectories()[BASELINE].paths[:, 0]

    @property
    def quantiles(self) -> Mapping[str, Array]:
        """Each model's quantiles (horizon, 23) at `LEVELS`, without interventions."""
        return _Quantiles(self)

    @property
    def doses(self) -> dict[str, float]:
        """The median number of doses in the whole location, for each scenario that gives any."""
        given = {name: s.doses for name, s in self.scenarios.items() if s.doses is not None}
        return {name: float(np.median(doses)) for name, doses in given.items() if doses.any()}

    def scenario_quantiles(self, model: str, scenario: str = INTERVENTION) -> Array:
        """Return a model's quantiles (horizon, 23) in a scenario."""
        self.require(scenario)
        if scenario in (shown := self.view(model).quantiles):
            return shown[scenario]
        return self.trajectories(model)[scenario].quantiles()[0]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate `model, location, date, quantile, value`, and with interventions `scenario`."""
        return Tables([self]).quantiles()

    def to_table(self) -> pd.DataFrame:
        """Return the baseline as a forecast table, which `score` and `to_hubverse` take."""
        return Tables([self]).forecast_table()

    def totals(self) -> pd.DataFrame:
        """Tabulate each model's median and 90% interval of the cases reported over the horizon.

        `total` is "baseline", a scenario's name, "averted" for the scenario "intervention", or
        "averted by" another's name.
        """
        return Tables([self]).totals()

    def summary(self, **questions: Any) -> pd.DataFrame:
        """Tabulate the peak, the final size and the end; see `SandwichResult.summary`."""
        return Tables([self]).summary(Questions(**questions))

    def beds(self, stay_days: float, scenario: str = BASELINE) -> Array:
        """Simulate occupied beds (draws, horizon), for admissions with this mean stay."""
        Questions(stay_days=stay_days).about([self.curve], self.abm.series)
        self.require(scenario)
        return future_beds(self.curve, self.trajectories()[scenario].paths[:, 0], stay_days)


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
