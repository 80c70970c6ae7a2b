"""Correcting the forecasts of any other model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm_sandwich.calibration.calibrate import Calibration
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.history import with_populations
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.foreign import Round, rounds_of
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.forecasting.table import COLUMNS, check_table, day_numbers, matching_curves
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.heads.tasks import PAST_DRAWS, Tasks
from abm_sandwich.progress import progress_bar

# With no record to go by, neither forecast is preferred.
FIRST_BLEND = Blend({"input": 0.5, "heads": 0.5}, shifts={"input": 0.0})
# The blend is fitted to at most this many of the latest rounds, and to this many forecasts in all.
RECORD_ROUNDS = 52
RECORD_FORECASTS = 2_000
SUFFIX = "-corrected"


@dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """`forecasts` are the latest ones. They are corrected unless no count preceded them.

    `backtest` holds past forecasts before and after a correction that had not seen their outcomes,
    and `scores` compare the two. All but `scores` are forecast tables.
    """

    forecasts: pd.DataFrame
    backtest: pd.DataFrame
    scores: pd.DataFrame
    is_corrected: bool
    verdict: str
    observed: Sequence[Epicurve]
    seed: int = 0

    def __repr__(self) -> str:
        return f"Correction({self.verdict})"

    def to_frame(self) -> pd.DataFrame:
        return self.forecasts


def correct(
    forecasts: pd.DataFrame,
    observed: Sequence[Epicurve],
    *,
    snapshots: Snapshots | None = None,
    corrector: CorrectorSource = None,
    disease: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Correction:
    """Correct the latest forecasts in one model's forecast table.

    Each is blended with the heads' own forecast. The weights, the spread and the model's bias are
    learned from its earlier forecasts, as their record grows. With `snapshots`, each
    correction sees the counts as they stood at its date.
    """
    check_table(forecasts)
    forecasts = forecasts.reset_index(drop=True)
    model, *others = forecasts["model"].unique()
    if others:
        raise InputError(f"Correct one model at a time; these are {model}, {', '.join(others)}.")
    panel = with_populations(Panel.of(matching_curves(forecasts, observed).values()))
    calibration = Calibration.for_panel(panel, disease=disease, draws=PAST_DRAWS, seed=seed)
    heads, origins = Corrector.for_panel(panel, corrector), day_numbers(forecasts["origin"])

    record: list[Round] = []
    tables = []
    with progress_bar("Correcting", len(np.unique(origins)), progress) as advance:
        for now in rounds_of(forecasts, observed, snapshots, calibration, heads):
            tables.append(now.table_with(_blend(record, now)(now.parts)))
            record = [*record, now][-RECORD_ROUNDS:]
            advance(1)
    if not tables:
        raise InputError("No forecast has a count from before its date. Give earlier counts.")
    after = pd.concat(tables)
    both = pd.concat([forecasts.loc[after.index, COLUMNS], after.assign(model=model + SUFFIX)])
    latest = forecasts.loc[origins == origins.max(), COLUMNS]
    is_corrected = bool(latest.index.isin(after.index).any())
    latest["value"] = after["value"].reindex(latest.index).fillna(latest["value"])

    verdict = "The forecasts are corrected" if is_corrected else "The input is returned"
    if (day_numbers(after["date"]) <= panel.days[-1]).any():
        scores = score(both, observed, baseline=model)
        ratio = scores.set_index("model")["relative_wis"][model + SUFFIX]
        verdict += f". In the backtest, correction gives {ratio:.3f} of the input's error (WIS)."
    else:
        scores = pd.DataFrame()
        verdict += ". No outcome is known yet, so nothing is scored."
    verdict = " ".join([verdict, *heads.caveats(forecasts["origin"].min())])
    latest, both = latest.reset_index(drop=True), both.reset_index(drop=True)
    return Correction(latest, both, scores, is_corrected, verdict, observed, seed)


def _blend(record: list[Round], now: Round) -> Blend:
    """The blend that the earlier rounds call for, by the outcomes that are known `now`."""
    if not record:
        return FIRST_BLEND
    tasks = Tasks.joined([past.tasks_as_of(now) for past in record])
    kept = slice(None, None, len(tasks) // RECORD_FORECASTS + 1)
    parts = {n: np.concatenate([past.parts[n] for past in record])[kept] for n in now.parts}
    return FIRST_BLEND.fitted(parts, tasks[kept])
