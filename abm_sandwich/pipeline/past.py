"""The ABM's own past forecasts, each made from the counts up to its date."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.checks import isolated_outliers
from abm_sandwich.calibration.observed import Knowledge, check_curve, series_of
from abm_sandwich.calibration.outlook import quantiles_ahead
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.model.days import day_number
from abm_sandwich.pipeline.digest import digest
from abm_sandwich.pipeline.panel import Panel
from abm_sandwich.pipeline.tasks import Tasks

DRAWS = 100
# These bound the time and the memory of any number of locations and years.
MAX_SIMULATED_DAYS = 800_000
MAX_ORIGINS = 30_000
MIN_PAST_WEEKS = 2

_last_history: dict[str, Tasks] = {}


def screened(
    curves: Sequence[Epicurve], calibrator: Calibrator, knowledge: Knowledge
) -> list[Epicurve]:
    """The curves without the incomplete and the outlying counts, which calibration skips too."""
    series = series_of(curves, calibrator.model, knowledge, max(map(len, curves)))
    unused = isolated_outliers(series, calibrator.model) | ~series.reported[:, 0]
    return [
        replace(curve, counts=np.where(marks[-len(curve) :], np.nan, curve.counts))
        for curve, marks in zip(curves, unused, strict=True)
    ]


def past_tasks(
    curves: Sequence[Epicurve],
    calibrator: Calibrator,
    knowledge: Knowledge,
    steps: int,
    seed: int,
    is_history: bool = False,
) -> Tasks:
    """Tasks from past origins, 1 to `steps` ahead, whose outcome is known."""
    panel, model, rng = Panel.of(curves), calibrator.model, np.random.default_rng(seed)
    series = series_of(curves, model, replace(knowledge, incomplete=0), max(map(len, curves)))
    rows, ends = _origins(series, panel, steps, rng)
    windows = series.ending_at(rows, ends, model.points)
    quantiles = quantiles_ahead(calibrator, windows, steps, LEVELS, DRAWS, rng)

    lags = (
        panel.days[-1] - np.array([day_number(curve.end) for curve in curves])
    ) // panel.step_days
    origins = ends + len(panel.days) - series.counts.shape[2] - lags[rows]
    horizons = np.tile(np.arange(1, steps + 1), len(rows))
    mechanistic = quantiles.reshape(-1, LEVELS.size)
    tasks = Tasks.of(
        panel, rows.repeat(steps), origins.repeat(steps), horizons, mechanistic, is_history
    )
    return tasks.known_by(panel.days[-1])


def history_tasks(
    history: Sequence[Epicurve], calibrator: Calibrator, knowledge: Knowledge, steps: int, seed: int
) -> Tasks:
    """The last result is kept, since a backtest asks for the same history at date after date."""
    knowledge = replace(knowledge, incomplete=0)
    key = digest(history, calibrator, knowledge, steps, seed)
    if (tasks := _last_history.get(key)) is None:
        for series in history:
            check_curve(series, calibrator.model, knowledge)
        usable = screened(history, calibrator, knowledge)
        tasks = past_tasks(usable, calibrator, knowledge, steps, seed, is_history=True)
        _last_history.clear()
        _last_history[key] = tasks
    return tasks


def _origins(
    series: Windows, panel: Panel, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    reported = series.reported[:, 0]
    usable = reported & (reported.cumsum(axis=1) > MIN_PAST_WEEKS * panel.week)
    rows, ends = np.nonzero(usable[:, :-1])
    most = min(MAX_SIMULATED_DAYS // (steps * panel.step_days), MAX_ORIGINS)
    if len(rows) <= most:
        return rows, ends
    kept = np.sort(rng.choice(len(rows), most, replace=False))
    return rows[kept], ends[kept]
