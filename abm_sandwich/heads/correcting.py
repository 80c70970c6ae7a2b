"""From the ABM's forecasts to the quantiles that the heads give in their place."""

from collections.abc import Mapping, Sequence

import numpy as np

from abm_sandwich.data.panel import Array, Panel, Positions
from abm_sandwich.forecasting.hindcast import Hindcast
from abm_sandwich.heads.corrector import REACH, Corrector
from abm_sandwich.heads.levels import Levels
from abm_sandwich.heads.network import HEADS, ML_ALONE
from abm_sandwich.heads.tasks import Mechanistic, Tasks
from abm_sandwich.model.kinds import CurveModel
from abm_sandwich.model.model import Model

# Past the heads' reach, their correction falls by a factor e over this part of that reach.
FADING = 0.5
_BATCHES_AT_ONCE = 20


def why_not_corrected(model: Model) -> str:
    """Say why the heads cannot correct this model's forecasts; empty if they can."""
    # A function's series may have any name, and is taken for new cases.
    if model.observe[0] in ("prevalence", "recoveries"):
        return f"The heads were trained on new cases, and not on {model.observe[0]}"
    if isinstance(model, CurveModel):
        return "The heads correct forecasts of reports, and not of our ABM's exact counts"
    return ""


def corrections(
    corrector: Corrector, panel: Panel, hindcasts: Sequence[Hindcast], ml_alone: bool = False
) -> list[Mapping[str, Array | None]]:
    """Predict, for each origin, the quantiles (steps, 23) of each head and of their blend."""
    levels, disease = Levels.of(panel), hindcasts[0].posteriors.knowledge.disease
    reach, by_origin = REACH[panel.step_days], []
    for start in range(0, len(hindcasts), _BATCHES_AT_ONCE):
        some = hindcasts[start : start + _BATCHES_AT_ONCE]
        whole = Mechanistic.of(some)
        near = whole.at_steps(np.arange(min(whole.steps.shape[1], reach))[None])
        tasks = Tasks.of(panel, near, disease, corrector.covariates, levels)
        changes = corrector.changes(tasks, (*HEADS, ML_ALONE) if ml_alone else HEADS)
        changes["sandwich"] = corrector.blend(changes)
        del changes["abm"]
        quantiles = {model: tasks.as_counts(values) for model, values in changes.items()}
        if whole.steps.max() > reach:
            abm = np.concatenate([done.trajectories.quantiles() for done in some])
            quantiles = {m: _faded(q, abm, whole.steps, panel) for m, q in quantiles.items()}
        by_origin += [{m: q[row] for m, q in quantiles.items()} for row in range(len(tasks))]
    return list(by_origin)


def _faded(near: Array, abm: Array, steps: Positions, panel: Panel) -> Array:
    """Corrected quantiles (forecasts, steps, 23) that pass into the `abm`'s beyond the reach.

    There they are the ABM's, times a fading ratio: that of the two in the last week within reach.
    """
    reach, known = REACH[panel.step_days], near.shape[1]
    is_last_week = (steps > reach - panel.week) & (steps <= reach)
    ratios = (np.log1p(near) - np.log1p(abm[:, :known])) * is_last_week[:, :known, None]
    ratio = ratios.sum(axis=1) / np.maximum(is_last_week.sum(axis=1), 1)[:, None]
    left = np.exp(-np.maximum(steps - reach, 0) / (FADING * reach))
    quantiles = np.sort(np.expm1(np.log1p(abm) + left[:, :, None] * ratio[:, None])).clip(min=0)
    np.copyto(quantiles[:, :known], near, where=steps[:, :known, None] <= reach)
    return quantiles
