"""The tables of one or many locations' forecasts: quantiles, totals, summaries, beds and paths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from abm_sandwich.engine.batch import whole_number
from abm_sandwich.forecasting.beds import future_beds
from abm_sandwich.forecasting.levels import SUMMARY_LEVELS
from abm_sandwich.forecasting.summary import Finding, Questions
from abm_sandwich.forecasting.table import quantile_tables
from abm_sandwich.forecasting.trajectories import sample_quantiles
from abm_sandwich.model.scenarios import BASELINE

if TYPE_CHECKING:
    from abm_sandwich.forecasting.forecast import Forecast

MAX_SAMPLE_ROWS = 10_000_000


def forecast_table(forecasts: Sequence[Forecast], scenario: str = BASELINE) -> pd.DataFrame:
    """Tabulate every model's quantiles in one scenario, as a forecast table."""
    return quantile_tables(
        [(m, f.curve, f.view(m).quantiles[scenario]) for f in forecasts for m in f.models]
    )


def scenario_table(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """Tabulate every model's quantiles in the baseline and in each planned scenario."""
    columns = ["model", "location", "date", "quantile", "value"]
    if not forecasts[0].planned:
        return forecast_table(forecasts)[columns]
    names = (BASELINE, *forecasts[0].planned)
    tables = [forecast_table(forecasts, name)[columns].assign(scenario=name) for name in names]
    return pd.concat(tables, ignore_index=True)


def total_table(forecasts: Sequence[Forecast]) -> pd.DataFrame:
    """Tabulate the cases over the horizon, and those averted, by model and scenario."""
    rows = [
        [model, forecast.curve.location, total, *summary]
        for forecast in forecasts
        for model in forecast.models
        for total, summary in forecast.view(model).totals.items()
    ]
    return pd.DataFrame(rows, columns=["model", "location", "total", *SUMMARY_LEVELS])


def summary_table(forecasts: Sequence[Forecast], questions: Questions) -> pd.DataFrame:
    """Tabulate the answers to the `questions`, by scenario, location and quantity."""
    questions.check([forecast.curve for forecast in forecasts], forecasts[0].abm.series)
    rows = [
        [scenario, forecast.curve.location, quantity, *finding]
        for forecast in forecasts
        for scenario, found in forecast.findings(questions).items()
        for quantity, finding in found.items()
    ]
    columns = ["scenario", "location", "quantity", *Finding._fields]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype({"chance": float})


def bed_table(forecasts: Sequence[Forecast], stay_days: float) -> pd.DataFrame:
    """Tabulate the quantiles of occupied beds, by scenario, location and date."""
    Questions(stay_days=stay_days).check([forecasts[0].curve], forecasts[0].abm.series)
    blocks = [
        (name, f.curve, sample_quantiles(future_beds(f.curve, paths.paths[:, 0], stay_days)))
        for f in forecasts
        for name, paths in f.trajectories().items()
    ]
    table = quantile_tables(blocks).rename(columns={"model": "scenario"})
    return table[["scenario", "location", "date", "quantile", "value"]]


def sample_table(forecasts: Sequence[Forecast], samples: int) -> pd.DataFrame:
    """Tabulate the first `samples` paths of each location's reported forecast."""
    draws, _, horizon = forecasts[0].abm.paths.shape
    most = max(min(draws, MAX_SAMPLE_ROWS // (len(forecasts) * horizon)), 1)
    samples = whole_number("samples", samples, 1, most)
    paths = np.array([forecast.samples[:samples].copy() for forecast in forecasts], dtype=float)
    rows, numbers, steps = np.indices(paths.shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "location": pd.Index([forecast.curve.location for forecast in forecasts])[rows],
            "sample": numbers + 1,
            "date": np.array([forecast.dates for forecast in forecasts])[rows, steps],
            "value": paths.ravel(),
        }
    )
