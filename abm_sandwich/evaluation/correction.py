"""Correct the forecasts of any other model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import settled_counts
from abm_sandwich.data.history import with_populations
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.correction_rounds import Round, rounds_of
from abm_sandwich.evaluation.raw_runs import from_later_origins, starts_with_the_counts
from abm_sandwich.evaluation.reading import read_forecasts
from abm_sandwich.evaluation.samples import moved_to
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.forecasting.table import COLUMNS, check_table, day_numbers, matching_curves
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.correcting import FADING
from abm_sandwich.heads.corrector import REACH, Corrector, CorrectorSource
from abm_sandwich.heads.tasks import PAST_DRAWS, Tasks
from abm_sandwich.progress import progress_bar

# With no record to go by, no part is preferred.
FIRST_BLEND = Blend(dict.fromkeys(("input", "heads", "informed"), 1 / 3), shifts={"input": 0.0})
# The blend is fitted to at most this many of the latest rounds, and to this many forecasts in all.
RECORD_ROUNDS = 52
RECORD_FORECASTS = 2_000
SUFFIX = "-corrected"


@dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """Holds a model's latest `forecasts`, which are corrected unless no count preceded them.

    `backtest` holds past forecasts before and after a correction that had not seen their outcomes,
    and `scores` compare the two. `forecasts` and `backtest` are forecast tables. If sample runs
    came in, `samples` hold the latest, corrected: a `value` for each `run` and `date`.
    """

    forecasts: pd.DataFrame
    backtest: pd.DataFrame
    scores: pd.DataFrame
    is_corrected: bool
    verdict: str
    observed: Sequence[Epicurve]
    seed: int = 0
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"Correction({self.verdict})"

    def to_frame(self) -> pd.DataFrame:
        """Return the latest forecasts as a forecast table."""
        return self.forecasts


def correct(
    forecasts: pd.DataFrame | PathLike,
    observed: Epicurve | Sequence[Epicurve],
    *,
    snapshots: Snapshots | None = None,
    corrector: CorrectorSource = None,
    disease: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Correction:
    """Correct one model's latest forecasts: a forecast table, or what `read_forecasts` reads.

    Each is blended with two forecasts by the heads: their own, and one that starts from the
    model's. The weights, the spread and the model's bias are learned from its earlier forecasts,
    as their record grows. With `snapshots`, each correction sees the counts as they stood at its
    date. Runs that start with the counts are taken as a forecast from the last count.
    """
    observed = [observed] if isinstance(observed, Epicurve) else observed
    forecasts, samples = _table_and_samples(forecasts, observed)
    model, *others = forecasts["model"].unique()
    if others:
        raise InputError(f"Correct one model at a time; these are {model}, {', '.join(others)}.")
    panel = with_populations(Panel.of(matching_curves(forecasts, observed).values()))
    inputs, notes = forecasts, []
    if starts_with_the_counts(forecasts, panel):
        forecasts, inputs, samples = from_later_origins(forecasts, samples, observed, snapshots)
        notes.append(
            "The runs start with the counts, and are taken as forecasts from later dates. If they "
            "were fitted to these counts, their past scores flatter them."
        )
    calibration = calibration_for(panel, disease=disease, draws=PAST_DRAWS, seed=seed)
    heads, origins = Corrector.for_panel(panel, corrector), day_numbers(forecasts["origin"])

    record: list[Round] = []
    tables = []
    with progress_bar("Correcting", len(np.unique(origins)), progress) as advance:
        for now in rounds_of(inputs, observed, snapshots, calibration, heads):
            tables.append(now.table_with(_blend(record, now)(now.parts)))
            record = [*record, now][-RECORD_ROUNDS:]
            advance(1)
    if not tables:
        raise InputError("No forecast has a count from before its date. Give earlier counts.")
    after = pd.concat(tables)
    both = pd.concat([forecasts.loc[after.index, COLUMNS], after.assign(model=model + SUFFIX)])
    latest = inputs.loc[origins == origins.max(), COLUMNS]
    is_corrected = bool(latest.index.isin(after.index).any())
    latest["value"] = _carried_on(latest, after["value"].reindex(latest.index), panel)

    verdict = "The forecasts are corrected" if is_corrected else "The input is returned"
    if (day_numbers(after["date"]) <= panel.days[-1]).any():
        first = day_numbers(after["date"]).min() - panel.step_days
        settled, unsettled = settled_counts(observed, snapshots, after=first)
        scores, notes = score(both, settled, baseline=model), [*notes, *unsettled]
        ratio = scores.set_index("model")["relative_wis"][model + SUFFIX]
        verdict += f". In the backtest, correction gives {ratio:.3f} of the input's error (WIS)."
    else:
        scores = pd.DataFrame()
        verdict += ". No outcome is known yet, so nothing is scored."
    verdict = " ".join([verdict, *notes, *heads.caveats(forecasts["origin"].min())])
    latest, both = latest.reset_index(drop=True), both.reset_index(drop=True)
    samples = moved_to(samples, latest) if len(samples) else pd.DataFrame()
    return Correction(latest, both, scores, is_corrected, verdict, observed, seed, samples)


def _table_and_samples(
    source: pd.DataFrame | PathLike, observed: Sequence[Epicurve]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    is_table = isinstance(source, pd.DataFrame) and set(COLUMNS) <= set(source.columns)
    step_days = Panel.of(observed[:1]).step_days
    rows: pd.DataFrame = (
        source if is_table else read_forecasts(source, step_days=step_days, keep_samples=True)
    )
    is_sample = rows["run"].notna() if "run" in rows else np.zeros(len(rows), bool)
    table = rows.loc[~is_sample, COLUMNS].reset_index(drop=True)
    check_table(table)
    return table, rows[is_sample].reset_index(drop=True)


def _carried_on(latest: pd.DataFrame, corrected: pd.Series, panel: Panel) -> pd.Series:
    """The `corrected` values; past the heads' reach, their last week's correction fades out."""
    logs, beyond = (
        np.log1p(latest["value"].clip(lower=0)),
        latest["horizon"] - REACH[panel.step_days],
    )
    shifts = (np.log1p(corrected) - logs).where(beyond > -panel.week)
    shift = shifts.groupby([latest["location"], latest["quantile"].fillna(0.5)]).transform("mean")
    faded = np.expm1(logs + shift * np.exp(-beyond / (FADING * REACH[panel.step_days])))
    values = corrected.fillna(faded.clip(lower=0)).fillna(latest["value"])
    # Quantiles that fade by different amounts might cross.
    by_level, by_value = (
        latest.assign(value=values).sort_values(["location", "date", column]).index
        for column in ("quantile", "value")
    )
    return pd.Series(values[by_value].to_numpy(), by_level)


def _blend(record: list[Round], now: Round) -> Blend:
    """The blend that the earlier rounds call for, by the outcomes that are known `now`."""
    if not record:
        return FIRST_BLEND
    tasks = Tasks.joined([past.tasks_as_of(now) for past in record])
    kept = slice(None, None, len(tasks) // RECORD_FORECASTS + 1)
    parts = {n: np.concatenate([past.parts[n] for past in record])[kept] for n in now.parts}
    if now.rows["quantile"].isna().all():
        # Only points go back, so the spread that they borrowed from the heads must not count.
        parts = {name: part[..., [MEDIAN] * part.shape[2]] for name, part in parts.items()}
    return FIRST_BLEND.fitted(parts, tasks[kept])
