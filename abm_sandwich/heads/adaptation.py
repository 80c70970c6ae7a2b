"""How the heads' hindcasts did on a file's own past, and adapting their blend to that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm_sandwich.data.panel import Array, Origins, Panel
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.forecasting.levels import LEVELS, MEDIAN, level_index
from abm_sandwich.heads.corrector import USUAL_HORIZON, Corrector
from abm_sandwich.heads.tasks import PAST_DRAWS, Mechanistic, Tasks
from abm_sandwich.ordered_quantiles import pinball

PAST_WEEKS = 52
# This bounds the time for any number of locations.
MOST_ORIGINS = 400
# An origin needs this many weeks of reports before it.
FIRST_WEEKS = 2


@dataclass(frozen=True, eq=False)
class Past:
    """The ABM's forecasts from the last year of a `panel`, and their `quantiles`."""

    panel: Panel
    calibration: Calibration
    mechanistic: Mechanistic
    quantiles: Array

    @classmethod
    def of(cls, panel: Panel, calibration: Calibration) -> Past | None:
        """Forecast the panel's first stream again, if it has a past to forecast."""
        horizon = USUAL_HORIZON[panel.step_days]
        origins = past_origins(panel, PAST_WEEKS, MOST_ORIGINS, calibration.knowledge.incomplete)
        origins = calibration.replayable(panel, origins, horizon)
        if not len(origins):
            return None
        hindcasts = list(hindcast(panel, origins, horizon, with_few_draws(calibration)))
        quantiles = np.concatenate([done.trajectories.quantiles() for done in hindcasts])
        return cls(panel, calibration, Mechanistic.of(hindcasts), quantiles)

    def tasks(self, corrector: Corrector) -> Tasks:
        """Return these heads' tasks. Counts that are still being reported are no outcome."""
        knowledge, mechanistic = self.calibration.knowledge, self.mechanistic
        tasks = corrector.tasks(self.panel, mechanistic, knowledge.disease)
        last = len(self.panel.days) - 1 - (knowledge.incomplete or 0)
        tasks.outcome[mechanistic.origins.positions[:, None] + mechanistic.steps > last] = np.nan
        return tasks

    def wis(self, corrector: Corrector) -> float:
        """Score the blend of these heads."""
        tasks = self.tasks(corrector)
        return mean_wis(tasks, corrector.blend(corrector.changes(tasks)))

    def adapted(self, corrector: Corrector) -> tuple[Corrector, pd.DataFrame]:
        """Refit the blend, and return the result with each model's scores before the refit."""
        tasks = self.tasks(corrector)
        changes = corrector.changes(tasks)
        changes["sandwich"] = corrector.blend(changes)
        quantiles = {model: tasks.as_counts(values).round() for model, values in changes.items()}
        scores = _scores(quantiles | {"abm": self.quantiles}, _counts_that_followed(tasks))
        return replace(corrector, blend=corrector.blend.fitted(changes, tasks)), scores


def with_few_draws(calibration: Calibration) -> Calibration:
    """Return the calibration with only as many draws as a hindcast to learn from needs."""
    return replace(calibration, draws=PAST_DRAWS)


def past_origins(panel: Panel, weeks: int, most: int, incomplete: int | None = None) -> Origins:
    """Choose the first stream's origins a week apart, in the last `weeks`, between its counts.

    Where there are more than `most`, those of the series with most cases are kept.
    """
    incomplete, reported = incomplete or 0, ~np.isnan(panel.counts)
    reported[[curve.stream != panel[0].stream for curve in panel]] = False
    last = len(panel.days) - 1 - incomplete
    positions = last - panel.week * np.arange(1, min(weeks, last // panel.week) + 1)
    reports = reported.cumsum(axis=1)
    has_before = reports[:, np.maximum(positions - incomplete, 0)] > FIRST_WEEKS * panel.week
    rows, columns = np.nonzero(has_before & (reports[:, [last]] > reports[:, positions]))
    cases = np.nansum(panel.counts[:, -weeks * panel.week :], axis=1)
    kept = np.argsort(-cases[rows], kind="stable")[:most]
    # The age groups of a location share their runs of the ABM, if they stand next to each other.
    locations = np.unique([curve.location for curve in panel], return_inverse=True)[1]
    kept = kept[np.lexsort((rows[kept], columns[kept], locations[rows[kept]]))]
    return Origins(rows[kept], positions[columns[kept]])


def mean_wis(tasks: Tasks, changes: Array) -> float:
    """Average the weighted interval score of predicted changes, in counts, where it is known."""
    errors = _counts_that_followed(tasks)[..., None] - tasks.as_counts(changes)
    return float(2 * np.nansum(pinball(errors, LEVELS)) / max((~np.isnan(errors)).sum(), 1))


def _counts_that_followed(tasks: Tasks) -> Array:
    return tasks.as_counts(tasks.outcome[..., None])[..., 0].round()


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
