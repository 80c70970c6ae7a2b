"""Correcting a trained posterior's width on runs that it never saw."""

import numpy as np
import torch
from scipy.special import ndtri

from abm_sandwich.bank.blocks import Block
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.coordinates import coordinate_names, encode
from abm_sandwich.calibration.diagnostics import recovery
from abm_sandwich.calibration.windows import Windows


def correct_widths(calibrator: Calibrator, runs: Block, seed: int) -> None:
    widening = calibrator.network.widening.fill_(1)
    widening.copy_(torch.from_numpy(_needed_widening(calibrator, runs, seed)))
    if calibrator.model.surveillance:
        # Rt and forecasts mix several coordinates, whose dependence the density only approximates.
        names = coordinate_names(calibrator.model)
        present = [names.index("growth"), names.index("level")]
        widening[present] *= _spread_of_errors(calibrator, runs, seed)


def _needed_widening(calibrator: Calibrator, runs: Block, seed: int) -> np.ndarray:
    """The factor with which each coordinate's 90% interval holds 90% of the runs."""
    rng = np.random.default_rng(seed)
    windows = Windows.of_runs(calibrator.model, runs.curves, runs.values, rng)
    truth = encode(runs.values, windows, calibrator.model, rng)
    draws = calibrator.draw_coordinates(windows, 400, rng)
    low, middle, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=1, method="weibull")
    reach = (truth - middle) / np.where(truth > middle, high - middle, low - middle)
    return np.quantile(reach, 0.9, axis=0, method="weibull")


def _spread_of_errors(calibrator: Calibrator, runs: Block, seed: int) -> float:
    """Of Rt and the next week's reports, in posterior standard deviations: 1 if honest."""
    week = 7 // calibrator.model.step_days
    table = recovery(calibrator, runs, horizon=week, seed=seed)
    ranks = table.loc[table["parameter"].isin(["Rt", f"step {week}"]), "rank"]
    return float(np.abs(ndtri(ranks.clip(1e-3, 1 - 1e-3))).mean() / np.sqrt(2 / np.pi))
