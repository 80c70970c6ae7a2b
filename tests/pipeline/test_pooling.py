from dataclasses import replace

import numpy as np
from outbreak_tools import towns

import abm_sandwich as sw
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.pipeline.panel import Panel
from abm_sandwich.pipeline.pooling import pooled_forecast
from abm_sandwich.pipeline.tasks import Tasks

PLACES, WEEKS = 20, 24


def next_week_tasks(forecast_of):
    """Past and present tasks of places that all grow by 15% a week, seen through noise."""
    rng = np.random.default_rng(0)
    expected = 20 * 1.15 ** np.arange(WEEKS)
    counts = rng.poisson(expected * rng.lognormal(0, 0.2, (PLACES, WEEKS)))
    curves = [replace(c, counts=row) for c, row in zip(towns(WEEKS, PLACES), counts, strict=True)]
    rows, origins = (grid.ravel() for grid in np.mgrid[:PLACES, 2 : WEEKS - 1])
    medians = forecast_of(counts[rows, origins], counts[rows, origins + 1])
    quantiles = np.outer(medians, np.linspace(0.5, 1.5, 23))
    tasks = Tasks.of(Panel.of(curves), rows, origins, np.ones_like(rows), quantiles)
    return tasks[origins < WEEKS - 8], tasks[origins >= WEEKS - 8]


def test_pooling_improves_forecasts_that_follow_local_noise():
    known, wanted = next_week_tasks(lambda now, _: now)
    pooled = pooled_forecast(known, wanted)
    before, after = (
        abs(q[:, MEDIAN] - wanted.outcome).mean() for q in (wanted.mechanistic, pooled)
    )
    assert after < 0.97 * before
    assert (np.diff(pooled) >= 0).all()


def test_pooling_leaves_alone_forecasts_that_it_would_have_spoilt():
    known, wanted = next_week_tasks(lambda _, outcome: outcome)
    np.testing.assert_allclose(pooled_forecast(known, wanted), wanted.mechanistic)


def test_the_band_of_a_rare_disease_holds_zero():
    rng = np.random.default_rng(0)
    rare = [replace(town, counts=rng.poisson(0.7, len(town))) for town in towns(count=6)]
    result = sw.run_sandwich(rare, 2)
    assert len(result.weights) > 1
    assert all((forecast.quantiles["sandwich"][:, 1] == 0).all() for forecast in result.forecasts)
