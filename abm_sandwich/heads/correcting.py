"""From the ABM's forecasts to the quantiles that the heads give in their place."""

from collections.abc import Mapping, Sequence

import numpy as np

from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.forecasting.hindcast import Hindcast
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.heads.carrying import carried_on
from abm_sandwich.heads.corrector import Corrector
from abm_sandwich.heads.network import HEADS, ML_ALONE
from abm_sandwich.heads.tasks import Mechanistic
from abm_sandwich.model.kinds import CurveModel
from abm_sandwich.model.model import Model
from abm_sandwich.stored.corrector_network import faded


def why_not_corrected(model: Model) -> str:
    """Say why the heads cannot correct this model's forecasts; empty if they can."""
    # A function's series may have any name, and is taken for new cases.
    if model.measured in ("prevalence", "recoveries"):
        return f"The heads were trained on new cases, and not on {model.measured}"
    if isinstance(model, CurveModel):
        return "The heads correct forecasts of reports, and not of our ABM's exact counts"
    return ""


def corrections(
    corrector: Corrector, panel: Panel, hindcasts: Sequence[Hindcast], ml_alone: bool = False
) -> list[Mapping[str, Array | None]]:
    """Predict, for each origin, the quantiles (steps, 23) of each head and of their blend."""
    disease, horizon = (
        hindcasts[0].knowledge.disease,
        hindcasts[0].trajectories.paths.shape[2],
    )
    heads = (*HEADS, ML_ALONE) if ml_alone else HEADS

    def quantiles_of(corrector: Corrector, mechanistic: Mechanistic) -> dict[str, Array]:
        tasks = corrector.tasks(panel, mechanistic, disease)
        changes = corrector.changes(tasks, heads)
        changes["sandwich"] = corrector.blend(changes)
        return {model: tasks.as_counts(changes.pop(model)) for model in (*heads, "sandwich")}

    near = Mechanistic.of(hindcasts, corrector.reach)
    quantiles = quantiles_of(corrector, near)
    if corrector.weekly and horizon > corrector.reach:
        weekly = quantiles_of(corrector.weekly, Mechanistic.by_week(hindcasts))
        quantiles = {m: carried_on(q, weekly[m])[:, :horizon] for m, q in quantiles.items()}
    elif not corrector.trunk and horizon + near.lags.max() > corrector.reach:
        abm = _abm_quantiles(hindcasts)
        steps = near.lags[:, None] + np.arange(1, horizon + 1)
        quantiles = {m: faded(q, abm, steps, panel.step_days) for m, q in quantiles.items()}
    if corrector.trunk and hindcasts[0].knowledge.reported_share is not None:
        quantiles["sandwich"] = _leaning_on_the_abm(
            quantiles["sandwich"], _abm_quantiles(hindcasts)
        )
    return [{model: q[row] for model, q in quantiles.items()} for row in range(len(near.lags))]


def _abm_quantiles(hindcasts: Sequence[Hindcast]) -> Array:
    return np.concatenate([done.trajectories.quantiles() for done in hindcasts])


def _leaning_on_the_abm(heads: Array, abm: Array) -> Array:
    """Average log quantiles (forecasts, steps, 23), each weighted by 1 ÷ its 90% interval².

    An ABM that was told the reported share knows when the susceptible run out. The heads do not,
    and their blend was learned without it. The ABM's weight never falls from step to step.
    """
    own, theirs = np.log1p(abm), np.log1p(heads)
    low, high = level_index(0.05), level_index(0.95)
    ratio = (own[..., high] - own[..., low] + 1e-9) / (theirs[..., high] - theirs[..., low] + 1e-9)
    weight = np.maximum.accumulate(1 / (1 + ratio**2), axis=1)[..., None]
    return np.expm1(weight * own + (1 - weight) * theirs)
