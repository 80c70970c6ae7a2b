"""Training the heads further, on a user's own series."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
from abm_sandwich.heads.adaptation import Past, mean_wis, past_origins, with_few_draws
from abm_sandwich.heads.correcting import why_not_corrected
from abm_sandwich.heads.corrector import USUAL_HORIZON, Corrector, CorrectorSource
from abm_sandwich.heads.loss import task_loss
from abm_sandwich.heads.signals import FEWEST_WEEKS, NOTABLE_GAIN, Signal
from abm_sandwich.heads.tasks import Mechanistic
from abm_sandwich.model.days import Day, day_number
from abm_sandwich.progress import progress_bar
from abm_sandwich.training.heads import Schedule, trained_head, with_features
from abm_sandwich.weight_files import Arrays

MIN_LOCATION_WEEKS = 40
MOST_ORIGINS = 3_000
STEPS_A_TASK = 4
SCHEDULE = Schedule(steps=140, batch_size=256, peak_rate=6e-3, new_layers_rate=3e-2)
# The shares of the way from the old weights to the new that are tried on held-out weeks.
SHARES = (0.0, 0.25, 0.5, 1.0)
_TOO_LITTLE = (
    f"Training the heads takes at least {FEWEST_WEEKS} weeks of past forecasts, and "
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
    trained = _trained(
        _with_covariates(Corrector.for_panel(panel, start), panel), panel, calibration, progress
    )
    if not trained:
        raise InputError(f"{_TOO_LITTLE} Give longer series, or more of them.")
    return trained[0]


def trained_further(
    start: Corrector,
    panel: Panel,
    history: Sequence[Epicurve],
    past: Past | None,
    calibration: Calibration,
    progress: bool,
) -> tuple[Corrector, list[Signal]]:
    """Let the heads learn from the history, and then from the panel's new covariates.

    Each is kept only if it helps on the panel's own `past`, or if that is too short to tell.
    """
    heads, signals = start, []
    if history:
        related = history_panel(history, panel)
        trained = _trained(heads, related, calibration, progress) if related else None
        can_tell = past and len(np.unique(past.mechanistic.origins.positions)) >= FEWEST_WEEKS
        ratio = (
            _ratio(past.wis(trained[0]), past.wis(heads))
            if trained and past and can_tell
            else np.nan
        )
        signals.append(_signal("history", "history", ratio, is_usable=bool(trained)))
        heads = trained[0] if trained and signals[-1].used else heads
    if names := [name for name in panel.covariates if name not in heads.covariates]:
        told, ratio = _with_covariates(heads, panel), np.nan
        if trained := _trained(told, panel, calibration, progress):
            told, held_out = trained
            # The same heads without the covariates, or what they learned besides would count too.
            blind = Panel.of(
                replace(c, covariates={n: v for n, v in c.covariates.items() if n not in names})
                for c in panel
            )
            ratio = _ratio(*(_wis(told, shown, held_out, calibration) for shown in (panel, blind)))
        is_usable = bool(trained) or told.covariate_streams != heads.covariate_streams
        signals.append(_signal(", ".join(names), "covariate", ratio, is_usable))
        heads = told if signals[-1].used else heads
    return heads, signals


def _signal(name: str, role: str, ratio: float, is_usable: bool) -> Signal:
    return Signal(name, role, np.nan, ratio, is_usable and not ratio > 1 - NOTABLE_GAIN)


def _ratio(with_it: float, without: float) -> float:
    return (with_it + 1e-9) / (without + 1e-9)


def _wis(heads: Corrector, panel: Panel, past: Mechanistic, calibration: Calibration) -> float:
    tasks = heads.tasks(panel, past, calibration.knowledge.disease)
    return mean_wis(tasks, heads.blend(heads.changes(tasks)))


def _with_covariates(start: Corrector, panel: Panel) -> Corrector:
    """The same heads, with inputs for the panel's new covariates that have no effect yet.

    One that is never negative may follow the epidemic, so the trunk also reads it as a stream.
    """
    known = {n: v[np.isfinite(v)] for n, v in panel.covariates.items() if n not in start.covariates}
    scales = {
        n: (float(v.mean()), float(v.std()) or 1.0) if v.size else (0, 1) for n, v in known.items()
    }
    streams = [n for n, v in known.items() if start.trunk and v.size and v.min() >= 0]
    names = [f"covariate: {change}{name}" for name in known for change in ("", "change of ")]
    return replace(
        start,
        networks={head: with_features(w, len(names)) for head, w in start.networks.items()},
        covariates={**start.covariates, **scales},
        covariate_streams=(*start.covariate_streams, *streams),
        features=() if start.trunk else (*start.features, *names),
    )


def _trained(
    start: Corrector, panel: Panel, calibration: Calibration, progress: bool
) -> tuple[Corrector, Mechanistic] | None:
    """The heads after training, and the forecasts that were held out; None if there are too few."""
    parts = _past_forecasts(panel, start.reach, calibration)
    if sum(len(part.lags) for part in parts) < MIN_LOCATION_WEEKS:
        return None
    past = Mechanistic.joined(parts)
    tasks = start.tasks(panel, past, calibration.knowledge.disease)
    weeks, week = np.unique(tasks.days // 7, return_inverse=True)
    if len(weeks) < FEWEST_WEEKS:
        return None
    # Neighbouring weeks share their outcomes, so whole stretches of them are held out.
    is_held_out = week // np.clip(len(weeks) // 12, 2, 13) % 4 == 3

    old, seen = start.networks, tasks[~is_held_out]
    with progress_bar("Training the heads", len(old) * SCHEDULE.steps, progress) as advance:
        train = partial(trained_head, forward=start.forward, on_progress=advance)
        new = {head: train(head, w, seen, SCHEDULE, calibration.seed) for head, w in old.items()}
    ends: list[Day] = [last_day(panel)]
    ends += [start.data_end] * (type(start.data_end) is type(ends[0]))
    candidates = [
        replace(
            start,
            networks={head: _between(old[head], new[head], share) for head in old},
            data_end=max(ends, key=day_number),
            training={**start.training, "further": {"tasks": len(tasks), "share": share}},
        )
        for share in SHARES
    ]
    held_out = tasks[is_held_out]
    best = min(candidates, key=lambda c: task_loss(held_out, c.blend(c.changes(held_out))))
    return best, past[is_held_out]


def _past_forecasts(panel: Panel, reach: int, calibration: Calibration) -> list[Mechanistic]:
    """The ABM's hindcasts, each at a few steps. One in five goes as far as the heads reach."""
    rng = np.random.default_rng(calibration.seed)
    origins = past_origins(panel, len(panel.days), len(panel) * len(panel.days))
    if len(origins) > MOST_ORIGINS:
        # Runs of weeks share their checks of the fit, so whole runs are drawn.
        runs = rng.permutation(len(origins) // 13 + 1)[np.arange(len(origins)) // 13]
        origins = origins[runs < MOST_ORIGINS // 13]
    is_far, populated = np.arange(len(origins)) // 13 % 5 == 4, with_populations(panel)
    calibration = with_few_draws(calibration)
    calibration = replace(calibration, knowledge=replace(calibration.knowledge, incomplete=None))

    def forecasts_of(some: Origins, horizon: int) -> Mechanistic:
        columns = rng.random((len(some), horizon)).argsort(axis=1)[:, :STEPS_A_TASK]
        return Mechanistic.of(hindcast(populated, some, horizon, calibration)).at_steps(columns)

    groups = ((origins[~is_far], USUAL_HORIZON[panel.step_days]), (origins[is_far], reach))
    return [forecasts_of(some, horizon) for some, horizon in groups if len(some)]


def _between(old: Arrays, new: Arrays, share: float) -> Arrays:
    return {name: values + share * (new[name] - values) for name, values in old.items()}
