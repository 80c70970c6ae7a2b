"""Adapting the heads lightly, by how their hindcasts did on a file's own past."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from abm_sandwich.data.panel import Array, Origins, Panel
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.forecasting.levels import LEVELS, MEDIAN, level_index
from abm_sandwich.heads.corrector import USUAL_HORIZON, Corrector
from abm_sandwich.heads.loss import pinball, task_loss
from abm_sandwich.heads.tasks import PAST_DRAWS, Mechanistic, Tasks

PAST_WEEKS = 52
# This bounds the time for any number of locations.
MOST_ORIGINS = 400
# An origin needs this many weeks of reports before it.
FIRST_WEEKS = 2


def adapted(
    candidates: Sequence[Corrector], panel: Panel, calibration: Calibration
) -> tuple[Corrector, pd.DataFrame]:
    """Choose the corrector whose hindcasts did best on the panel's past, and refit its blend.

    Returns that corrector, and each model's scores on those hindcasts before the refit.
    """
    origins = past_origins(panel, PAST_WEEKS, MOST_ORIGINS, calibration.knowledge.incomplete)
    origins = calibration.replayable(panel, origins, USUAL_HORIZON[panel.step_days])
    if not len(origins):
        return candidates[-1], pd.DataFrame()
    calibration = with_few_draws(calibration)
    hindcasts = list(hindcast(panel, origins, USUAL_HORIZON[panel.step_days], calibration))
    mechanistic, trials = Mechanistic.of(hindcasts), []
    for corrector in candidates:
        tasks = Tasks.of(panel, mechanistic, calibration.knowledge.disease, corrector.covariates)
        # Counts that are still being reported are no outcome.
        last = len(panel.days) - 1 - (calibration.knowledge.incomplete or 0)
        tasks.outcome[mechanistic.ends.positions[:, None] + mechanistic.steps > last] = np.nan
        changes = corrector.changes(tasks)
        changes["sandwich"] = corrector.blend(changes)
        trials.append((task_loss(tasks, changes["sandwich"]), corrector, tasks, changes))
    _, best, tasks, changes = min(reversed(trials), key=lambda trial: trial[0])

    quantiles = {model: tasks.as_counts(values).round() for model, values in changes.items()}
    quantiles["abm"] = np.concatenate([done.trajectories.quantiles() for done in hindcasts])
    outcome = tasks.as_counts(tasks.outcome[..., None])[..., 0].round()
    return replace(best, blend=best.blend.fitted(changes, tasks)), _scores(quantiles, outcome)


def with_few_draws(calibration: Calibration) -> Calibration:
    """Return the calibration with only as many draws as a hindcast to learn from needs."""
    return replace(calibration, draws=PAST_DRAWS)


def past_origins(panel: Panel, weeks: int, most: int, incomplete: int | None = None) -> Origins:
    """Choose origins a week apart, in the last `weeks`, with counts before and after them.

    Where there are more than `most`, those of the locations with most cases are kept.
    """
    incomplete, reported = incomplete or 0, ~np.isnan(panel.counts)
    last = len(panel.days) - 1 - incomplete
    positions = last - panel.week * np.arange(1, min(weeks, last // panel.week) + 1)
    reports = reported.cumsum(axis=1)
    has_before = reports[:, np.maximum(positions - incomplete, 0)] > FIRST_WEEKS * panel.week
    rows, columns = np.nonzero(has_before & (reports[:, [last]] > reports[:, positions]))
    cases = np.nansum(panel.counts[:, -weeks * panel.week :], axis=1)
    kept = np.argsort(-cases[rows], kind="stable")[:most]
    return Origins(rows[kept], positions[columns[kept]])


def _scores(quantiles: Mapping[str, Array], outcome: Array) -> pd.DataFrame:
    known, rows = ~np.isnan(outcome), []
    for model, values in quantiles.items() if known.any() else ():
        errors = outcome[known, None] - values[known]
        row = {
            "model": model,
            "tasks": len(errors),
            "wis": 2 * pinball(errors, LEVELS).mean(),
            "mae": np.abs(errors[:, MEDIAN]).mean(),
        }
        for width in (50, 90):
            low, high = (errors[:, level_index(0.5 + side * width / 200)] for side in (-1, 1))
            row[f"coverage_{width}"] = ((low >= 0) & (high <= 0)).mean()
        rows.append(row)
    return pd.DataFrame(rows)
