"""The whole sandwich: calibrate, forecast with the ABM, and correct with the heads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.calibration.calibrate import calibrate
from abm_sandwich.calibration.defaults import CalibratorSource
from abm_sandwich.calibration.posterior import Posterior
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.revisions import with_expected_revisions
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.forward import check_request, forecast
from abm_sandwich.model.days import day_number
from abm_sandwich.model.intervention import Intervention
from abm_sandwich.pipeline import learning
from abm_sandwich.pipeline.history import comparable_history
from abm_sandwich.pipeline.panel import Panel
from abm_sandwich.pipeline.past import history_tasks, past_tasks, screened
from abm_sandwich.pipeline.result import SandwichResult, past_scores
from abm_sandwich.pipeline.rounds import Round, next_round
from abm_sandwich.pipeline.tasks import Tasks
from abm_sandwich.progress import progress_bar

TRIAL_WEEKS = 14
MAX_SILENT_DAYS = 7
MAX_FORECAST_STEPS = 200_000
_ABM_STANDS = "so `sandwich` is the ABM's forecast."


def run_sandwich(
    curves: Epicurve | Sequence[Epicurve],
    horizon: int,
    *,
    calibrator: CalibratorSource = None,
    interventions: Sequence[Intervention] = (),
    history: Sequence[Epicurve] = (),
    earlier: Sequence[Sequence[Epicurve]] = (),
    ml_alone: bool = False,
    seed: int = 0,
    progress: bool = False,
    **knowledge: Any,
) -> SandwichResult:
    """Parameters, forecasts and scenarios for each curve; the heads learn from all of them.

    `history` gives the heads further series to learn from. `earlier` are earlier snapshots of the
    curves, which show how the last counts are likely to be revised. `ml_alone` adds, for
    comparison, a learner that never sees the ABM. `knowledge` goes to `calibrate`.
    """
    curves = [curves] if isinstance(curves, Epicurve) else list(curves)
    _check(curves, horizon, interventions)
    if earlier:
        curves = with_expected_revisions(curves, earlier)
    posteriors = calibrate(curves, calibrator, seed=seed, progress=progress, **knowledge)
    learners = (*learning.HEADS, learning.ML_ALONE) if ml_alone else learning.HEADS

    with progress_bar("Forecasting", 2 * len(curves), progress) as advance:
        forecasts = []
        for posterior in posteriors:
            forecasts.append(forecast(posterior, horizon, interventions=interventions))
            advance(1)
        rounds, notes = _rounds(posteriors, forecasts, history, learners, seed)
        advance(len(curves))
    return SandwichResult(
        posteriors=tuple(posteriors),
        forecasts=tuple(_corrected(forecasts, rounds[-1] if rounds else None)),
        weights=rounds[-1].blend.weights if rounds else {"abm": 1.0},
        past_scores=past_scores(rounds[0]) if len(rounds) > 1 else pd.DataFrame(),
        notes=tuple(notes),
        seed=seed,
    )


def _check(curves: list[Epicurve], horizon: int, interventions: Sequence[Intervention]) -> None:
    if len({(curve.step_days, curve.is_dated) for curve in curves}) != 1:
        raise InputError("Give one or more series, all daily or all weekly, and dated alike.")
    if len({curve.location for curve in curves}) < len(curves):
        raise InputError("Each series needs a location name of its own.")
    for curve in curves:
        check_request(curve, horizon, interventions)
    if len(curves) * horizon > MAX_FORECAST_STEPS:
        raise InputError(
            f"Locations × horizon may be {MAX_FORECAST_STEPS:,} at most, got {len(curves):,} × "
            f"{horizon}. Shorten the horizon, or split the file."
        )


def _rounds(
    posteriors: list[Posterior],
    forecasts: list[Forecast],
    history: Sequence[Epicurve],
    learners: Sequence[str],
    seed: int,
) -> tuple[list[Round], list[str]]:
    """A trial on the last weeks where the history allows one, and then the real round."""
    calibrator, knowledge = posteriors[0].calibrator, posteriors[0].knowledge
    if not calibrator.model.surveillance:
        return [], [f"A whole-curve model has no past forecasts to learn from, {_ABM_STANDS}"]
    curves = screened([posterior.curve for posterior in posteriors], calibrator, knowledge)
    panel = Panel.of(curves)
    today = int(panel.days[-1])
    # Heads would show a series that ended earlier what came after its date.
    rows = [
        row
        for row, posterior in enumerate(posteriors)
        if day_number(posterior.curve.end) == today
        and (posterior.lag - knowledge.incomplete) * panel.step_days <= MAX_SILENT_DAYS
        and posterior.check.is_trusted
        and posterior.check.flag != "no_cases"
    ]
    if not rows:
        return [], [f"No series has recent cases that the model fits, {_ABM_STANDS}"]

    wanted = _present_tasks(panel, rows, posteriors, forecasts)
    steps = int((wanted.date - wanted.origin).max()) // panel.step_days
    parts = [past_tasks(curves, calibrator, knowledge, steps, seed)]
    if related := comparable_history(history, curves, curves[rows[0]].end):
        parts.append(history_tasks(related, calibrator, knowledge, steps, seed))
    known = Tasks.joined(parts)
    if not learning.is_enough(known):
        return [], [f"{learning.TOO_LITTLE_HISTORY}, {_ABM_STANDS}"]

    rounds = []
    cutoff = today - 7 * min(TRIAL_WEEKS, learning.weeks_of(parts[0]) // 2)
    trial = parts[0][parts[0].origin >= cutoff]
    if len(trial) and learning.is_enough(known.known_by(cutoff)):
        rounds.append(next_round(known.known_by(cutoff), trial, cutoff, [], seed, learners))
    rounds.append(next_round(known, wanted, today, rounds, seed, learners))
    left_out = len(posteriors) - len(rows)
    note = f"{left_out} series end early, have no recent cases or fit badly; for them, no head ran."
    return [_in_whole_cases(done) for done in rounds], [note] * bool(left_out)


def _in_whole_cases(done: Round) -> Round:
    """A band that starts at 0.02 cases would never hold a count of zero."""
    return replace(done, quantiles={name: q.round() for name, q in done.quantiles.items()})


def _present_tasks(
    panel: Panel, rows: list[int], posteriors: list[Posterior], forecasts: list[Forecast]
) -> Tasks:
    horizon = forecasts[0].horizon
    lags = np.repeat([posteriors[row].lag for row in rows], horizon)
    horizons = lags + np.tile(np.arange(1, horizon + 1), len(rows))
    mechanistic = np.concatenate([forecasts[row].quantiles["abm"] for row in rows])
    return Tasks.of(
        panel, np.repeat(rows, horizon), len(panel.days) - 1 - lags, horizons, mechanistic
    )


def _corrected(forecasts: list[Forecast], final: Round | None) -> list[Forecast]:
    corrected = []
    for row, plain in enumerate(forecasts):
        quantiles = dict.fromkeys(("abm", "sandwich"), plain.quantiles["abm"])
        if final is not None and (tasks := np.flatnonzero(final.tasks.row == row)).size:
            quantiles = {name: values[tasks] for name, values in final.quantiles.items()}
        corrected.append(replace(plain, quantiles=quantiles))
    return corrected
