"""What one run of the sandwich gives."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from abm_sandwich.calibration.posterior import Posterior, parameter_table
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.forecast import Forecast, forecast_table, scenario_table, total_table
from abm_sandwich.forecasting.trajectories import Trajectories


@dataclass(frozen=True, eq=False, repr=False)
class SandwichResult:
    """A posterior and a forecast for each location that is not stale, in the order of the curves.

    `weights` make the blend. `past_scores` tell how each model's hindcasts did in the last year,
    before the blend adapted to them: `model, tasks, wis, mae, coverage_50, coverage_90`.
    """

    posteriors: tuple[Posterior, ...]
    forecasts: tuple[Forecast, ...]
    weights: Mapping[str, float]
    past_scores: pd.DataFrame
    notes: tuple[str, ...]
    seed: int

    def __repr__(self) -> str:
        first = self.forecasts[0]
        blend = ", ".join(f"{name} {weight:.0%}" for name, weight in self.weights.items())
        return (
            f"SandwichResult({len(self.forecasts)} location(s), {first.horizon} "
            f"{first.curve.unit}s ahead; {blend})"
        )

    def trajectories(self, scenario: str = "baseline", model: str | None = None) -> Trajectories:
        """The paths of every location, by default those of the forecast that is reported."""
        parts = [forecast.trajectories(model) for forecast in self.forecasts]
        if scenario not in parts[0]:
            raise InputError(f"There is no scenario {scenario!r}; there is {', '.join(parts[0])}.")
        return Trajectories.joined([scenarios[scenario] for scenarios in parts])

    def to_frame(self) -> pd.DataFrame:
        """`model, location, date, quantile, value`, and with interventions `scenario`."""
        return scenario_table(self.forecasts)

    def to_table(self) -> pd.DataFrame:
        """The baselines as a forecast table, which `score` and `to_hubverse` take."""
        return forecast_table(self.forecasts)

    def totals(self) -> pd.DataFrame:
        """`model, location, total, median, lower, upper`; see `Forecast.totals`."""
        return total_table(self.forecasts)

    def parameters(self) -> pd.DataFrame:
        """`location, parameter, median, lower, upper, informed, flag`."""
        return parameter_table(self.posteriors)
