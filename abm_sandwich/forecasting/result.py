"""The result of `run_sandwich`: every location's posterior and forecast."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.posterior import Posterior, parameter_table
from abm_sandwich.forecasting.result_tables import (
    bed_table,
    forecast_table,
    sample_table,
    scenario_table,
    summary_table,
    total_table,
)
from abm_sandwich.forecasting.rt import RtSeries, rt_series, rt_table
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.forecasting.trajectories import Trajectories
from abm_sandwich.model.days import Day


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
        """Return the paths of every location, by default those of the reported forecast."""
        for forecast in self.forecasts:
            forecast.require(scenario)
        return Trajectories.joined([f.trajectories(model)[scenario] for f in self.forecasts])

    def to_frame(self) -> pd.DataFrame:
        """Tabulate `model, location, date, quantile, value`, and with interventions `scenario`."""
        return scenario_table(self.forecasts)

    def to_table(self) -> pd.DataFrame:
        """Return the baselines as a forecast table, which `score` and `to_hubverse` take."""
        return forecast_table(self.forecasts)

    def totals(self) -> pd.DataFrame:
        """Tabulate `model, location, total, median, lower, upper`; see `Forecast.totals`."""
        return total_table(self.forecasts)

    def parameters(self) -> pd.DataFrame:
        """Tabulate `location, parameter, median, lower, upper, informed, flag`."""
        return parameter_table(self.posteriors)

    def rt(self) -> pd.DataFrame:
        """Tabulate Rt, growth and doubling time by location and date; see `rt_by_date`."""
        return rt_table(self.rt_series)

    @cached_property
    def rt_series(self) -> list[RtSeries]:
        """The same estimates as `rt`, as arrays for each location."""
        return rt_series(self.posteriors)

    def summary(
        self,
        *,
        threshold: float | Mapping[str, float] | None = None,
        stay_days: float | None = None,
        since: Day | str | None = None,
    ) -> pd.DataFrame:
        """Tabulate `scenario, location, quantity, median, lower, upper, chance, note`.

        The quantities are the peak's size and date, the final size and the end, which count what
        has been observed. A value that lies beyond the horizon is missing, and `note` says so.

        Args:
            threshold: A count per step or, with `stay_days`, a number of beds; or one by location.
                Adds the chance of passing it, and when.
            stay_days: The mean stay, if the counts are admissions. Adds the peak of occupied beds.
            since: The outbreak's first day. By default the series', or that of its latest season.
        """
        questions = Questions(threshold=threshold, stay_days=stay_days, since=since)
        return summary_table(self.forecasts, questions)

    def beds(self, stay_days: float) -> pd.DataFrame:
        """Tabulate `scenario, location, date, quantile, value` of the occupied beds."""
        return bed_table(self.forecasts, stay_days)

    def samples(self, samples: int) -> pd.DataFrame:
        """Tabulate `location, sample, date, value` for so many of the reported paths."""
        return sample_table(self.forecasts, samples)
