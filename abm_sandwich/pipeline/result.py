"""What one run of the sandwich gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from abm_sandwich.calibration.posterior import Posterior
from abm_sandwich.evaluation.scoring import weighted_interval_score
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.levels import MEDIAN, level_index
from abm_sandwich.pipeline.rounds import Round


@dataclass(frozen=True, eq=False, repr=False)
class SandwichResult:
    """A posterior and a forecast for each location, in the order of the curves.

    `weights` make the blend. `past_scores` tell how each model did on the last weeks, with heads
    that had not seen them: `model, tasks, wis, mae, coverage_50, coverage_90`, or no rows.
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

    def to_frame(self) -> pd.DataFrame:
        """`model, location, date, quantile, value`, and with interventions `scenario`."""
        return _stacked([forecast.to_frame() for forecast in self.forecasts])

    def to_table(self) -> pd.DataFrame:
        """The baselines as a forecast table, which `score` and `to_hubverse` take."""
        return _stacked([forecast.to_table() for forecast in self.forecasts])

    def totals(self) -> pd.DataFrame:
        return _stacked([forecast.totals() for forecast in self.forecasts])

    def parameters(self) -> pd.DataFrame:
        return _stacked([posterior.to_frame() for posterior in self.posteriors])


def past_scores(trial: Round) -> pd.DataFrame:
    outcome, rows = trial.tasks.outcome, []
    for model, quantiles in trial.quantiles.items():
        row = {
            "model": model,
            "tasks": len(outcome),
            "wis": weighted_interval_score(outcome, quantiles).mean(),
            "mae": abs(outcome - quantiles[:, MEDIAN]).mean(),
        }
        for width in (50, 90):
            low, high = (quantiles[:, level_index(0.5 + side * width / 200)] for side in (-1, 1))
            row[f"coverage_{width}"] = ((low <= outcome) & (outcome <= high)).mean()
        rows.append(row)
    return pd.DataFrame(rows)


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)
