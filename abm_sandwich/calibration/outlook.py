"""Reports simulated from posterior draws: those to come, and those already seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.course import run_course
from abm_sandwich.process.curves import simulate_curves
from abm_sandwich.process.reporting import WEEKDAYS, by_step, noise_factors, swings

Array = NDArray[np.float64]

DAYS_A_BATCH = 1_500_000
FIT_DRAWS = 400
JOIN_POINTS = 3


@dataclass(frozen=True)
class Outlook:
    """Simulated `reports`, and what was `expected` before noise; both (draws, steps)."""

    reports: Array
    expected: Array


def simulate_ahead(
    model: Model,
    windows: Windows,
    values: Values,
    steps: int,
    seed: int,
    contact_scale: Array | None = None,
) -> tuple[Outlook, Outlook | None]:
    """The next `steps` points, as things stand and, with the same luck, under a daily scale."""
    rng = np.random.default_rng(seed)
    engine_seed = int(rng.integers(2**63))
    if not model.surveillance:
        baseline = _run_again(model, windows, values, steps, engine_seed, None)
        if contact_scale is None:
            return baseline, None
        return baseline, _run_again(model, windows, values, steps, engine_seed, contact_scale)

    def expected_under(contacts: Array | None) -> tuple[Array, Array]:
        weeks = -(-steps * model.step_days // 7)
        course = run_course(
            values, weeks, engine_seed, is_ahead=True, contacts=contacts, n_jobs=None
        )
        true = by_step(course.series[model.observe[0]], model.observe[0], model.step_days)
        return true[:, :steps].astype(float) * values["reports_per_case"][:, None], course.contacts

    expected, contacts = expected_under(None)
    factors = _report_factors(values, np.arange(steps), rng)
    factors *= np.exp(swings(values["swing"], values["slow_noise"], steps, model.step_days, rng))
    reports = rng.poisson(expected * factors)
    if contact_scale is None:
        return Outlook(reports.astype(float), expected), None

    contacts[:, : len(contact_scale)] *= contact_scale
    changed, _ = expected_under(np.minimum(contacts, values["population"][:, None]))
    # Thinning the baseline's reports, or adding to them, leaves each a Poisson count.
    kept = np.divide(changed, expected, out=np.ones_like(changed), where=changed < expected)
    scenario = rng.binomial(reports, kept) + rng.poisson(
        np.maximum(changed - expected, 0) * factors
    )
    return Outlook(reports.astype(float), expected), Outlook(scenario.astype(float), changed)


def quantiles_ahead(
    calibrator: Calibrator,
    windows: Windows,
    steps: int,
    levels: NDArray[np.float64],
    draws: int,
    rng: np.random.Generator,
) -> Array:
    """Calibrate on each window and forecast from it: (windows, steps, levels)."""
    model = calibrator.model
    size = max(DAYS_A_BATCH // (draws * max(steps * model.step_days, 14)), 1)
    quantiles = np.empty((len(windows), steps, len(levels)))
    order = np.minimum((levels * draws).astype(int), draws - 1)
    for start in range(0, len(windows), size):
        batch = windows[start : start + size]
        values = calibrator.draw(batch, draws, rng)
        outlook, _ = simulate_ahead(model, batch, values, steps, int(rng.integers(2**63)))
        reports = outlook.reports.reshape(len(batch), draws, steps).transpose(0, 2, 1)
        quantiles[start : start + size] = np.sort(reports, axis=2)[:, :, order]
    return quantiles


def fitted_reports(
    calibrator: Calibrator, window: Windows, values: Values, seed: int, draws: int = FIT_DRAWS
) -> Array:
    """Reports (draws, points) for one window's own points; NaN where there can be none."""
    model, rng = calibrator.model, np.random.default_rng(seed)
    if not model.surveillance:
        if not calibrator.can_simulate:
            return np.full((1, model.points), np.nan)
        some = {name: value[:draws] for name, value in values.items()}
        return simulate_curves(model, some, seed=seed)[:, 0].astype(float)

    ends = np.flatnonzero(window.reported[0, 0])
    past = window.ending_at(np.zeros_like(ends), ends, model.points)
    expected = calibrator.draw(past, draws, rng)["last_expected"].reshape(len(ends), draws).T
    present = {name: np.resize(value, draws) for name, value in values.items()}
    reports = np.full((draws, model.points), np.nan)
    reports[:, ends] = rng.poisson(expected * _report_factors(present, ends, rng))
    return reports


def _report_factors(
    values: Values, positions: NDArray[np.integer], rng: np.random.Generator
) -> Array:
    factors = noise_factors(values["noise"], len(positions), rng)
    if WEEKDAYS[0] in values:
        factors *= np.column_stack([values[name] for name in WEEKDAYS])[:, positions % 7]
    return factors


def _run_again(
    model: Model,
    windows: Windows,
    values: Values,
    steps: int,
    seed: int,
    contact_scale: Array | None,
) -> Outlook:
    """A whole-curve model has no present state: it runs from day 1, scaled to meet the data."""
    if model.is_function:
        raise InputError(
            f"The function behind {model.name} gives {model.days} days and no more. "
            "To forecast, run it yourself on `posterior.draws`."
        )
    multiplier = None if contact_scale is None else np.r_[np.ones(model.days), contact_scale]
    days = model.days + steps
    runs = simulate_curves(model, values, seed=seed, days=days, contact_multiplier=multiplier)[:, 0]
    observed = windows.recent_mean(JOIN_POINTS)[:, 0].repeat(len(runs) // len(windows))
    simulated = runs[:, model.days - JOIN_POINTS : model.days].mean(axis=1)
    expected = runs[:, model.days :] * ((observed + 1) / (simulated + 1))[:, None]
    return Outlook(np.round(expected), expected)
