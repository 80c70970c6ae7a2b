"""Making a total's forecast the sum of its parts' forecasts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.data.panel import Panel
from abm_sandwich.data.totals import error_correlation, find_total
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.trajectories import Array, Trajectories


def _shared_by_steps(forecast: Forecast) -> float:
    """The share of the variance of the first month's ranks that one number per path can hold."""
    month = forecast.abm.paths[:, 0, : 28 // forecast.curve.step_days]
    correlations = np.atleast_2d(np.corrcoef(month.argsort(axis=0).argsort(axis=0).T))
    return float(np.linalg.eigvalsh(correlations)[-1] / len(correlations))


def with_total(
    forecasts: Sequence[Forecast], counted: Panel, seed: int
) -> tuple[list[Forecast], list[str]]:
    """If one of the `counted` curves is the total of the others, forecast it as their sum.

    Returns the forecasts, and a note if there is such a total.

    Each location was simulated alone, whereas real forecasts err together. So the parts' paths
    are put in an order in which high ones meet as often as the parts' past errors did. No path
    changes, and the total's path i is the sum of their paths i.
    """
    if (total := find_total(counted)) is None:
        return list(forecasts), []
    parts = [forecast for row, forecast in enumerate(forecasts) if row != total.row]
    rng = np.random.default_rng([seed, len(parts)])
    correlation = error_correlation([c for row, c in enumerate(counted) if row != total.row])
    # Paths are paired by one number each, which holds only part of each step's rank.
    correlation = min(correlation / np.mean([_shared_by_steps(part) for part in parts]), 1)
    common = np.sqrt(correlation) * rng.standard_normal(len(parts[0].abm.paths))
    parts = [
        _in_order(part, common + np.sqrt(1 - correlation) * rng.standard_normal(common.size))
        for part in parts
    ]
    whole = replace(forecasts[total.row], parts=tuple(parts), parts_ratio=total.ratio)
    if whole.nowcast.size and whole.scale is None:
        summed = (total.ratio * np.sum([part.nowcast for part in parts], axis=0)).round()
        whole = replace(whole, nowcast=np.where(np.isnan(summed), whole.nowcast, summed))
    relation = "sum" if whole.scale is None else "weighted mean"
    note = (
        f"{whole.curve.location} is the {relation} of the other locations, and is forecast as such."
    )
    return [*parts[: total.row], whole, *parts[total.row :]], [note]


def _in_order(forecast: Forecast, wanted: Array) -> Forecast:
    """Reorder a forecast's draws, so that their heights have the ranks of `wanted`."""
    ranks = forecast.abm.paths[:, 0].argsort(axis=0).argsort(axis=0)
    heights = ranks @ (1 / np.arange(1, forecast.horizon + 1))
    order = heights.argsort()[wanted.argsort().argsort()]

    def ordered(trajectories: Trajectories) -> Trajectories:
        return replace(trajectories, paths=trajectories.paths[order])

    scenarios = {
        name: replace(scenario, trajectories=ordered(scenario.trajectories))
        for name, scenario in forecast.scenarios.items()
    }
    return replace(forecast, abm=ordered(forecast.abm), scenarios=scenarios)
