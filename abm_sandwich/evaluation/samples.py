"""Summarise sample runs as quantiles, and move them to other quantiles."""

import numpy as np
import pandas as pd

from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import forecast_columns, series_columns, task_columns
from abm_sandwich.forecasting.trajectories import Trajectories


def sample_columns(samples: pd.DataFrame) -> list[str]:
    """Return the columns of a table of sample runs."""
    return [*forecast_columns(samples), "horizon", "run", "value"]


def sample_quantiles(samples: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each of the 23 quantiles of each forecast's samples."""
    samples = samples.sort_values([*forecast_columns(samples), "value"])
    tasks = samples.groupby(forecast_columns(samples), sort=False).ngroup()
    _, starts, sizes = np.unique(tasks, return_index=True, return_counts=True)
    positions = (starts[:, None] + np.outer(sizes - 1, LEVELS)).ravel()
    values = np.interp(positions, np.arange(len(samples)), samples["value"])
    return samples.iloc[starts.repeat(LEVELS.size)].assign(
        quantile=np.tile(LEVELS, starts.size), value=values
    )


def moved_to(samples: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Move the samples to the quantiles of a forecast table. At each date a run keeps its rank."""
    samples = samples[sample_columns(samples)].reset_index(drop=True)
    values, wanted = (
        samples["value"].to_numpy(copy=True),
        table.groupby(task_columns(table)).indices,
    )
    levels, quantiles = table["quantile"].fillna(0.5).to_numpy(), table["value"].to_numpy()
    for task, rows in samples.groupby(task_columns(table)).indices.items():
        if task in wanted:
            own = wanted[task][np.argsort(levels[wanted[task]])]
            goal = np.interp(LEVELS, levels[own], quantiles[own]).clip(min=0)
            runs = Trajectories(values[rows, None, None], np.zeros(1, int), 1, np.full(1, np.inf))
            values[rows] = runs.with_quantiles(goal[None, None]).paths.ravel()
    return samples.assign(value=values).sort_values(
        [*series_columns(samples), "run", "date"], ignore_index=True
    )
