"""Training the heads further, on a user's own series."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.history import history_panel, with_populations
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.data.snapshots import last_day
from abm_sandwich.default_calibrators import CalibratorSource
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.heads.adaptation import past_origins, with_few_draws
from abm_sandwich.heads.correcting import why_not_corrected
from abm_sandwich.heads.corrector import REACH, USUAL_HORIZON, Corrector, CorrectorSource
from abm_sandwich.heads.loss import task_loss
from abm_sandwich.heads.tasks import Mechanistic, Tasks
from abm_sandwich.model.days import Day, day_number
from abm_sandwich.progress import progress_bar
from abm_sandwich.training.heads import Schedule, trained_head
from abm_sandwich.weight_files import Arrays

MIN_WEEKS = 8
MIN_LOCATION_WEEKS = 40
MOST_ORIGINS = 6_000
STEPS_A_TASK = 4
SCHEDULE = Schedule(steps=140, batch_size=256, peak_rate=4e-3, weight_decay=0)
# The shares of the way from the old weights to the new that are tried on held-out weeks.
SHARES = (0.0, 0.25, 0.5, 1.0)
_TOO_LITTLE = (
    f"Training the heads takes at least {MIN_WEEKS} weeks of past forecasts, and "
    f"{MIN_LOCATION_WEEKS} location-weeks in all."
)


def train_corrector(
    curves: Epicurve | Sequence[Epicurve],
    *,
    start: CorrectorSource = None,
    calibrator: CalibratorSource = None,
    seed: int = 0,
    progress: bool = False,
    **knowledge: Any,
) -> Corrector:
    """Train the heads on the hindcasts of your own series, and on their covariates.

    Training starts from the corrector `start`, by default the packaged one. A quarter of the weeks
    is held out, and the result moves from `start` only as far as helps on those. `calibrator` and
    `knowledge` are as for `calibrate`.
    """
    panel = Panel.of(curves)
    calibration = calibration_for(
        with_populations(panel), calibrator, seed=seed, progress=progress, **knowledge
    )
    if reason := why_not_corrected(calibration.calibrator.model):
        raise InputError(f"{reason}. Use the default model.")
    trained = _trained(Corrector.for_panel(panel, start), [panel], calibration, progress)
    if not trained:
        raise InputError(f"{_TOO_LITTLE} Give longer series, or more of them.")
    return trained[0]


def trained_further(
    start: Corrector,
    panel: Panel,
    history: Sequence[Epicurve],
    calibration: Calibration,
    progress: bool,
) -> list[Corrector]:
    """Train the heads on the history, and on the panel itself if it has covariates.

    The list is empty if that is too little to train on.
    """
    related = history_panel(history, panel)
    panels = [panel] * bool(panel.covariates) + ([related] if related else [])
    return _trained(start, panels, calibration, progress) if panels else []


def _trained(
    start: Corrector, panels: list[Panel], calibration: Calibration, progress: bool
) -> list[Corrector]:
    rng = np.random.default_rng(calibration.seed)
    covariates = _scales(panels[0]) | dict(start.covariates)
    parts = [part for p in panels for part in _past_tasks(p, calibration, covariates, rng)]
    tasks = Tasks.joined(parts) if parts else None
    if tasks is None or len(tasks) < MIN_LOCATION_WEEKS:
        return []
    weeks, week = np.unique(tasks.days // 7, return_inverse=True)
    if len(weeks) < MIN_WEEKS:
        return []
    # Neighbouring weeks share their outcomes, so whole stretches of them are held out.
    is_held_out = week // np.clip(len(weeks) // 12, 2, 13) % 4 == 3

    old = {head: _with_inputs(w, start.features, tasks.names) for head, w in start.networks.items()}
    with progress_bar("Training the heads", len(old) * SCHEDULE.steps, progress) as advance:
        new = {
            head: trained_head(
                head, w, tasks[~is_held_out], SCHEDULE, calibration.seed, None, advance
            )
            for head, w in old.items()
        }
    ends: list[Day] = [last_day(panel) for panel in panels]
    ends += [start.data_end] * (type(start.data_end) is type(ends[0]))
    base = replace(start, features=tasks.names, covariates=covariates)
    candidates = [
        replace(
            base,
            networks={head: _between(old[head], new[head], share) for head in old},
            data_end=max(ends, key=day_number),
            training={**start.training, "further": {"tasks": len(tasks), "share": share}},
        )
        for share in SHARES
    ]
    held_out = tasks[is_held_out]
    return [min(candidates, key=lambda c: task_loss(held_out, c.blend(c.changes(held_out))))]


def _past_tasks(
    panel: Panel, calibration: Calibration, covariates: dict[str, Any], rng: np.random.Generator
) -> list[Tasks]:
    """Hindcasts with their outcomes. One in five goes as far as the heads reach."""
    origins = past_origins(panel, len(panel.days), len(panel) * len(panel.days))
    if len(origins) > MOST_ORIGINS:
        # Runs of weeks share their checks of the fit, so whole runs are drawn.
        runs = rng.permutation(len(origins) // 13 + 1)[np.arange(len(origins)) // 13]
        origins = origins[runs < MOST_ORIGINS // 13]
    is_far, populated = np.arange(len(origins)) // 13 % 5 == 4, with_populations(panel)
    calibration = with_few_draws(calibration)
    calibration = replace(calibration, knowledge=replace(calibration.knowledge, incomplete=None))

    def tasks_of(some: Origins, horizon: int) -> Tasks:
        mechanistic = Mechanistic.of(hindcast(populated, some, horizon, calibration))
        columns = rng.random((len(some), horizon)).argsort(axis=1)[:, :STEPS_A_TASK]
        return Tasks.of(
            panel, mechanistic.at_steps(columns), calibration.knowledge.disease, covariates
        )

    groups = ((origins[~is_far], USUAL_HORIZON), (origins[is_far], REACH))
    return [tasks_of(some, horizons[panel.step_days]) for some, horizons in groups if len(some)]


def _scales(panel: Panel) -> dict[str, tuple[float, float]]:
    """Each covariate's mean and spread."""
    known = {name: values[np.isfinite(values)] for name, values in panel.covariates.items()}
    return {
        n: (float(v.mean()), float(v.std()) or 1.0) if v.size else (0, 1) for n, v in known.items()
    }


def _with_inputs(weights: Arrays, old: Sequence[str], new: Sequence[str]) -> Arrays:
    """The same network for the `new` features, of which those that it lacked have no effect yet."""
    matrix = np.zeros((len(weights["origin.input.weight"]), len(new)), np.float32)
    matrix[:, [new.index(name) for name in old]] = weights["origin.input.weight"]
    return weights | {"origin.input.weight": matrix}


def _between(old: Arrays, new: Arrays, share: float) -> Arrays:
    return {name: values + share * (new[name] - values) for name, values in old.items()}
