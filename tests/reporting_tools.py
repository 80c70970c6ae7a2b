"""Late reports, simulated without the package's own code."""

import datetime as dt

import numpy as np

import abm_sandwich as sw

SATURDAY = dt.date(2025, 1, 4)
WEEKLY_DELAYS = (0.5, 0.3, 0.15, 0.05)


def arrivals(steps, places=1, level=300, delays=WEEKLY_DELAYS, seed=0):
    """Reports (places, dates, delays) of a wave, with a pace of reporting that wavers."""
    rng = np.random.default_rng(seed)
    wave = level * np.exp(np.sin(np.arange(steps) / 8) + rng.normal(0, 0.1, (places, steps)))
    return rng.poisson(wave[..., None] * rng.dirichlet(100 * np.array(delays), (places, steps)))


def version(reports, release, step_days=7):
    """The curves as they stood once `release` + 1 dates had passed."""
    _, dates, delays = np.indices(reports.shape, sparse=True)
    counts = (reports * (dates + delays <= release)).sum(axis=2)[:, : release + 1]
    return [
        sw.Epicurve(row, SATURDAY, step_days, f"place{i}", population=1_000_000)
        for i, row in enumerate(counts)
    ]


def versions(reports, step_days=7):
    return [version(reports, release, step_days) for release in range(reports.shape[1])]
