"""From the ABM's hindcasts to the heads' forecasts, with what the heads learn from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields, replace

import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import Hindcast
from abm_sandwich.heads.adaptation import PAST_WEEKS, Past
from abm_sandwich.heads.correcting import corrections, why_not_corrected
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.heads.signals import Signal, stream_signals

SIGNAL_COLUMNS = [entry.name for entry in fields(Signal)]


@dataclass(frozen=True, eq=False)
class Corrections:
    """For each origin, each model's `quantiles` (horizon, 23), or None where the ABM's stand.

    `weights` make the blend, and `past_scores` tell how each model did on the panel's past.
    `signals` has a row for each further stream, covariate and history: its `role`, the `lead_days`
    by which it moves before the first stream, the first stream's past WIS with it over that
    without it (`relative_wis`), and whether it was `used`.
    """

    quantiles: Sequence[Mapping[str, Array | None]]
    weights: Mapping[str, float]
    notes: tuple[str, ...] = ()
    past_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    signals: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=SIGNAL_COLUMNS))


def corrected(
    panel: Panel,
    hindcasts: Sequence[Hindcast],
    calibration: Calibration,
    *,
    corrector: CorrectorSource | list[Corrector] = None,
    history: Sequence[Epicurve] = (),
    adapt: bool | None = None,
    ml_alone: bool = False,
    progress: bool = False,
) -> Corrections:
    """Correct the `hindcasts` of a panel of counts, whose origins may be of any series and dates.

    No correction rests on a count after its origin. Whatever is learned from the panel or the
    `history` is learned from the counts up to the earliest origin.
    """
    model = calibration.calibrator.model
    if reason := why_not_corrected(model):
        unchanged = [{"sandwich": None}] * sum(len(done.origins) for done in hindcasts)
        return Corrections(
            unchanged, {"abm": 1.0}, (f"{reason}, so `sandwich` is the ABM's forecast.",)
        )
    first = min(int(done.origins.positions.min()) for done in hindcasts)
    known = panel.as_of(panel[0].day_at(first - panel.ends.positions[0] + len(panel[0]) - 1))
    sources = corrector if isinstance(corrector, list) else [corrector]
    candidates = [Corrector.for_panel(panel, source) for source in sources]
    if model.runs_user_code:
        # The blend was learned for our ABM. With no record of a user's, neither is preferred.
        candidates = [_averaged_with_abm(candidate) for candidate in candidates]
    adapt = model.runs_user_code if adapt is None else adapt
    has_more = bool(history or set(panel.covariates) - set(candidates[-1].covariates))
    past = Past.of(known, calibration) if adapt or has_more or len(candidates) > 1 else None
    heads = min(reversed(candidates), key=past.wis) if past and candidates[1:] else candidates[-1]
    notes = heads.caveats(known[0].day_at(max(len(known[0]) - PAST_WEEKS * panel.week, 0)))

    signals, scores = list[Signal](), pd.DataFrame()
    if has_more:
        from abm_sandwich.further_training import trained_further

        heads, signals = trained_further(heads, known, history, past, calibration, progress)
        notes += [signal.note for signal in signals]
    if adapt and past:
        heads, scores = past.adapted(heads)
    signals = stream_signals(heads, known, calibration.knowledge.incomplete) + signals
    return Corrections(
        corrections(heads, panel, hindcasts, ml_alone),
        dict(heads.blend.weights),
        tuple(notes),
        scores,
        pd.DataFrame(map(astuple, signals), columns=SIGNAL_COLUMNS),
    )


def _averaged_with_abm(heads: Corrector) -> Corrector:
    weekly = heads.weekly and _averaged_with_abm(heads.weekly)
    return replace(heads, blend=heads.blend.averaged_with("abm"), weekly=weekly)
