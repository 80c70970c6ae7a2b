"""Correct the forecasts of any other model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import settled_counts
from abm_sandwich.data.history import with_populations
from abm_sandwich.data.keys import by_stream
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.scales import as_counts
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.engine.batch import checked_seed
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.matching import observed_counts, series_rows, unmatched
from abm_sandwich.evaluation.raw_runs import from_later_origins, starts_with_the_counts
from abm_sandwich.evaluation.reading import read_forecasts
from abm_sandwich.evaluation.reforecasts import Reforecast, Reforecasts
from abm_sandwich.evaluation.samples import moved_to
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.levels import MEDIAN
from abm_sandwich.forecasting.table import (
    COLUMNS,
    check_table,
    day_numbers,
    series_columns,
    table_columns,
)
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.heads.tasks import PAST_DRAWS, Tasks
from abm_sandwich.model.intervention import listed
from abm_sandwich.progress import progress_bar
from abm_sandwich.workers import in_parallel

# With no record to go by, no part is preferred.
FIRST_BLEND = Blend(dict.fromkeys(("input", "heads", "informed"), 1 / 3), shifts={"input": 0.0})
# A record holds a year of weekly origins, as models change, and is thinned to so many forecasts.
RECORD_ORIGINS = 52
RECORD_FORECASTS = 2_000
# Past the heads' reach, a correction falls by a factor of e in this share of the reach, since
# nothing is known of it there, and a sudden end would put a step in the forecast.
FADING = 0.5
SUFFIX = "-corrected"


@dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """Holds a model's latest `forecasts`, and whether any of them `is_corrected`.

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
    as their record grows. Where that record shows that correcting did harm, the input is returned.
    With `snapshots`, each correction sees the counts as they stood at its date. Runs that start
    with the counts are taken as a forecast from the last count. A model of several streams or age
    groups has a column for each stream, or `stream` and `age_group`.
    """
    observed = [observed] if isinstance(observed, Epicurve) else observed
    seed = checked_seed(seed)
    forecasts, samples = _table_and_samples(forecasts, observed)
    model, *others = forecasts["model"].unique()
    if others:
        raise InputError(f"Correct one model at a time; these are {model}, {', '.join(others)}.")
    if ((series := series_rows(forecasts, observed)) < 0).all():
        raise unmatched(forecasts, observed)
    matched = [observed[row] for row in np.unique(series[series >= 0])]
    inputs, notes = forecasts, []
    if are_raw_runs := starts_with_the_counts(forecasts, matched):
        forecasts, inputs, samples = from_later_origins(forecasts, samples, observed, snapshots)
        notes.append(
            "The runs start with the counts, and are taken as forecasts from later dates. If they "
            "were fitted to these counts, their past scores flatter them."
        )
    places = {curve.location for curve in matched}
    panel = with_populations(Panel.of(as_counts([c for c in observed if c.location in places])[0]))
    calibration = calibration_for(panel, disease=disease, draws=PAST_DRAWS, seed=seed)
    heads, origins = Corrector.for_panel(panel, corrector), day_numbers(forecasts["origin"])

    asked = inputs.assign(series=series_rows(inputs, observed)).query("series >= 0")
    reforecasts, blended = _corrected(
        Reforecasts(asked, observed, snapshots, calibration, heads), progress
    )
    # Raw runs may have been fitted to these very counts, so their past cannot show any harm.
    harmed = [
        [] if are_raw_runs else _harmed(reforecasts, blended, n) for n in range(len(reforecasts))
    ]
    values = pd.concat(map(_restored, reforecasts, blended, harmed))
    before = forecasts.loc[values.index]
    both = pd.concat([before, before.assign(model=model + SUFFIX, value=values)], ignore_index=True)
    latest = inputs[origins == origins.max()]
    is_corrected = bool(latest["value"].sub(values).reindex(latest.index).any())
    carried = _carried_on(latest, values.reindex(latest.index), heads.reach, panel.week)
    latest = latest.assign(value=carried).reset_index(drop=True)

    verdict = "The forecasts are corrected" if is_corrected else "The input is returned"
    if harmed[-1] and reforecasts[-1].origin == origins.max():
        verdict += f", but not those of {listed(harmed[-1])}" * is_corrected
        verdict += ", since correcting made the earlier ones worse"
    dates = day_numbers(before["date"])
    if np.isnan(observed_counts(dates, series_rows(before, observed), observed)).all():
        scores = pd.DataFrame()
        verdict += ". No outcome is known yet, so nothing is scored."
    else:
        settled, unsettled = settled_counts(
            observed, snapshots, after=dates.min() - panel.step_days
        )
        scores, notes = score(both, settled, baseline=model), [*notes, *unsettled]
        verdict += f". In the backtest, correction gives {_ratios(scores, model + SUFFIX)}."
    verdict = " ".join([verdict, *notes, *heads.caveats(forecasts["origin"].min())])
    samples = moved_to(samples, latest) if len(samples) else pd.DataFrame()
    return Correction(latest, both, scores, is_corrected, verdict, observed, seed, samples)


def _table_and_samples(
    source: pd.DataFrame | PathLike, observed: Sequence[Epicurve]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if isinstance(source, pd.DataFrame) and set(COLUMNS) <= set(source.columns):
        rows = source
    else:
        step_days, streams = Panel.of(observed[:1]).step_days, list(by_stream(observed))
        rows = read_forecasts(source, step_days=step_days, keep_samples=True, streams=streams)
    is_sample = rows["run"].notna() if "run" in rows else np.zeros(len(rows), bool)
    table = rows.loc[~is_sample, table_columns(rows)].reset_index(drop=True)
    check_table(table)
    return table, rows[is_sample].reset_index(drop=True)


def _corrected(
    reforecasts: Reforecasts, progress: bool
) -> tuple[list[Reforecast], list[pd.Series]]:
    """The reforecasts that had a count before them, and the corrected values of each one's rows."""
    origins, seconds = list(reforecasts.by_origin), 0.025 + 0.002 * len(reforecasts.observed)
    record: list[Reforecast] = []
    values = []
    with progress_bar("Correcting", 2 * len(origins), progress) as advance:
        for now in in_parallel(reforecasts.of, origins, seconds=seconds):
            record += [] if now is None else [now]
            advance(1 if now else 2)
        # A blend rests on earlier origins, and not on their blends, so these share the cores too.
        blended = partial(_blended, record)
        for corrected in in_parallel(blended, range(len(record)), seconds=seconds / 3):
            values.append(corrected)
            advance(1)
    if not values:
        raise InputError("No forecast has a count from before its date. Give earlier counts.")
    return record, values


def _harmed(reforecasts: list[Reforecast], blended: list[pd.Series], position: int) -> list[str]:
    """The streams whose earlier corrections erred more than the input, as far as was known."""
    now, record = reforecasts[position], slice(max(position - RECORD_ORIGINS, 0), position)

    def harm(stream: str) -> float:
        return sum(
            past.loss_as_of(now, values, stream) - past.loss_as_of(now, past.rows["value"], stream)
            for past, values in zip(reforecasts[record], blended[record], strict=True)
        )

    return [stream for stream in np.unique(now.streams).tolist() if harm(stream) > 0]


def _restored(now: Reforecast, values: pd.Series, streams: list[str]) -> pd.Series:
    """A reforecast's `values`, with the input's in their place in some `streams`."""
    for stream in streams:
        values = values.mask(now.of(stream), now.rows["value"])
    return values


def _blended(reforecasts: list[Reforecast], position: int) -> pd.Series:
    """One origin's values. Each stream has its own blend, as a model's faults differ by stream."""
    now, record = reforecasts[position], reforecasts[max(position - RECORD_ORIGINS, 0) : position]
    changes = np.empty_like(now.parts["input"])
    for stream in np.unique(now.streams):
        blend, own = _blend(record, now, stream), now.streams == stream
        changes[own] = blend({name: part[own] for name, part in now.parts.items()})
    return now.values_with(changes)


def _blend(record: list[Reforecast], now: Reforecast, stream: str) -> Blend:
    """The blend that the earlier reforecasts call for, by the outcomes that are known `now`."""
    if not record:
        return FIRST_BLEND
    tasks = Tasks.joined([past.tasks_as_of(now) for past in record])
    kept = np.arange(len(tasks))
    if len(set(now.streams).union(*(past.streams for past in record))) > 1:
        kept = kept[np.concatenate([past.streams for past in record]) == stream]
    kept = kept[:: len(kept) // RECORD_FORECASTS + 1]
    parts = {n: np.concatenate([past.parts[n] for past in record])[kept] for n in now.parts}
    if (now.rows["level"] == 0.5).all():
        # Only points go back, so the spread that they borrowed from the heads must not count.
        parts = {name: part[..., [MEDIAN] * part.shape[2]] for name, part in parts.items()}
    return FIRST_BLEND.fitted(parts, tasks[kept])


def _carried_on(latest: pd.DataFrame, corrected: pd.Series, reach: int, week: int) -> pd.Series:
    """The `corrected` values; past the heads' reach, their last week's correction fades out."""
    logs, beyond = np.log1p(latest["value"].clip(lower=0)), latest["horizon"] - reach
    shifts = (np.log1p(corrected.clip(lower=0)) - logs).where(beyond > -week)
    series = series_columns(latest)
    paths = [*(latest[name] for name in series), latest["quantile"].fillna(0.5)]
    shift = shifts.groupby(paths).transform("mean")
    faded = np.expm1(logs + shift * np.exp(-beyond / (FADING * reach))).where(shift != 0)
    values = corrected.fillna(faded.clip(lower=0)).fillna(latest["value"])
    # Quantiles that fade by different amounts might cross.
    by_level, by_value = (
        latest.assign(value=values).sort_values([*series, "date", column]).index
        for column in ("quantile", "value")
    )
    return pd.Series(values[by_value].to_numpy(), by_level)


def _ratios(scores: pd.DataFrame, model: str) -> str:
    own = scores[scores["model"] == model]
    if "stream" not in own:
        return f"{own['relative_wis'].iloc[0]:.3f} of the input's error (WIS)"
    each = (f"{row.relative_wis:.3f} for {row.stream}" for row in own.itertuples())
    return f"this share of the input's error (WIS): {', '.join(each)}"
