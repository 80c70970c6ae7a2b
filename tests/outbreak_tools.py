"""Made-up curves for the tests of calibration, forecasting and the pipeline."""

import datetime as dt

import numpy as np

import abm_sandwich as sw

MONDAY = dt.date(2026, 1, 5)
SATURDAY = dt.date(2024, 1, 6)


def daily(counts, population=1_000_000, **fields):
    return sw.Epicurve(counts, start=MONDAY, population=population, **fields)


def exponential(growth, last=300, days=42, seed=0):
    return (
        np.random.default_rng(seed)
        .poisson(last * np.exp(growth * np.arange(1 - days, 1)))
        .astype(float)
    )


def towns(weeks=30, count=4, seed=0):
    """Weekly waves, twelve weeks from top to top."""
    rng, week = np.random.default_rng(seed), np.arange(weeks)
    return [
        sw.Epicurve(
            rng.poisson(200 * np.exp(np.sin(week * np.pi / 6 + town / 4))),
            start=SATURDAY,
            step_days=7,
            location=f"town {town}",
            population=500_000 + 1_000 * town,
        )
        for town in range(count)
    ]
