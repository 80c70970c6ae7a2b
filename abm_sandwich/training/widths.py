"""Correcting a trained posterior's width on runs that it never saw."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from abm_sandwich.bank.blocks import Block
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.diagnostics import recovery

DRAWS = 400
BATCH = 250


def with_calibrated_widths(calibrator: Calibrator, runs: Block, seed: int) -> Calibrator:
    """Widen or narrow the posterior so that its 90% intervals hold 90% of the `runs`."""
    widening = _needed_widening(calibrator, runs, seed)
    if names := encoding_for(calibrator.model).forecast_coordinates:
        # Rt and forecasts mix several coordinates, whose dependence the density only approximates.
        present = [calibrator.encoding.coordinates.index(name) for name in names]
        widening[present] *= _spread_of_errors(widened(calibrator, widening), runs, seed)
    return widened(calibrator, widening)


def widened(calibrator: Calibrator, factors: NDArray[np.float64] | float) -> Calibrator:
    """Multiply the posterior's spread in each coordinate by its factor."""
    widening = (calibrator.weights["widening"] * factors).astype(np.float32)
    return replace(calibrator, weights=calibrator.weights | {"widening": widening})


def _needed_widening(calibrator: Calibrator, runs: Block, seed: int) -> NDArray[np.float64]:
    """Find the factor with which each coordinate's 90% interval holds 90% of the runs."""
    rng = np.random.default_rng(seed)
    windows, truth = encoding_for(calibrator.model).examples(runs.curves, runs.values, rng)
    quantiles = []
    for start in range(0, len(windows), BATCH):
        batch = windows[start : start + BATCH]
        streams = Streams.of_seed(seed + start).split(len(batch) * DRAWS)
        draws = calibrator.draw_coordinates(batch, streams).reshape(-1, len(batch), DRAWS)
        quantiles.append(np.quantile(draws, [0.05, 0.5, 0.95], axis=2, method="weibull"))
    low, middle, high = np.concatenate(quantiles, axis=2)
    reach = (truth.T - middle) / np.where(middle < truth.T, high - middle, low - middle)
    return np.quantile(reach, 0.9, axis=1, method="weibull")


def _spread_of_errors(calibrator: Calibrator, runs: Block, seed: int) -> float:
    """Measure the errors of Rt and next week's reports in posterior standard deviations."""
    week = calibrator.model.week
    table = recovery(calibrator, runs, horizon=week, seed=seed)
    ranks = table.loc[table["parameter"].isin(["Rt", f"step {week}"]), "rank"]
    return float(np.abs(ndtri(ranks.clip(1e-3, 1 - 1e-3))).mean() / np.sqrt(2 / np.pi))
