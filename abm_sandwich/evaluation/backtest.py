"""Replaying past forecast dates, each with only what was known then."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.defaults import CalibratorSource, calibrator_for, resolve
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.revisions import RECENT_WEEKS
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.baseline import flat_baseline
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.files import PathLike, replacing
from abm_sandwich.forecasting.forward import check_request
from abm_sandwich.forecasting.table import quantile_table
from abm_sandwich.model.days import Day
from abm_sandwich.pipeline.digest import digest
from abm_sandwich.pipeline.panel import Panel
from abm_sandwich.pipeline.sandwich import run_sandwich
from abm_sandwich.progress import progress_bar

DEFAULT_DATES = 12
FIRST_WEEKS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """A forecast table of past forecasts, and the counts that they are scored against."""

    forecasts: pd.DataFrame
    observed: Sequence[Epicurve]
    seed: int = 0

    def __repr__(self) -> str:
        table = self.forecasts
        return f"Backtest({table['origin'].nunique()} dates: {', '.join(table['model'].unique())})"

    def to_frame(self) -> pd.DataFrame:
        return self.forecasts

    def scores(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """See `score`."""
        return score(self.forecasts, self.observed, by=by)


def backtest(
    curves: Sequence[Epicurve],
    horizon: int,
    *,
    snapshots: Snapshots | None = None,
    start: Day | str | None = None,
    end: Day | str | None = None,
    every: int | None = None,
    calibrator: CalibratorSource = None,
    history: Sequence[Epicurve] = (),
    resume_in: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> Backtest:
    """Forecast from each date between `start` and `end` as `run_sandwich` would have then.

    The dates are those of the `snapshots`, or else `every` steps apart, a week by default. With
    neither `start` nor snapshots, they are the last twelve. Each finished date is kept in the
    folder `resume_in`, and is not done again while its data and settings stay the same.
    """
    if not curves:
        raise InputError("There are no series to backtest.")
    check_request(curves[0], horizon)
    dates = _dates(curves, snapshots, start, end, every)
    source = resolve(calibrator, curves[0].step_days)
    chosen = source if isinstance(source, Calibrator) else calibrator_for(source, progress=progress)

    tables = []
    with progress_bar("Replaying", len(dates), progress) as advance:
        for day in dates:
            then = snapshots.versions[day] if snapshots else cut_at(curves, day)
            complete = slice(-options.get("incomplete", 0) or None)
            then = [curve for curve in then if not np.isnan(curve.counts[complete]).all()]
            earlier = snapshots.before(day)[-7 * RECENT_WEEKS :] if snapshots else []
            if then:
                past = cut_at(history, day)
                tables.append(_replay(then, horizon, chosen, past, earlier, options, resume_in))
            advance(1)
    if not tables:
        raise InputError("No count had been reported by any of these dates. Choose later ones.")
    return Backtest(pd.concat(tables, ignore_index=True), curves, options.get("seed", 0))


def _dates(
    curves: Sequence[Epicurve],
    snapshots: Snapshots | None,
    start: Day | str | None,
    end: Day | str | None,
    every: int | None,
) -> list[Day]:
    if every is not None and every < 1:
        raise InputError(f"every must be at least 1, got {every}.")
    latest = max(curves, key=lambda curve: curves[0].days_to(curve.end))
    if snapshots:
        dates, stride = list(snapshots.versions), every or 1
    else:
        panel = Panel.of(curves)
        first = len(latest) - len(panel.days) + (FIRST_WEEKS * panel.week if start is None else 0)
        dates = [latest.day_at(position) for position in range(first, len(latest) - 1)]
        stride = every or panel.week
    low = -np.inf if start is None else latest.days_to(start)
    high = np.inf if end is None else latest.days_to(end)
    dates = [day for day in dates if low <= latest.days_to(day) <= high][::stride]
    if not dates and snapshots:
        bound = high if start is None else low
        nearest = min(snapshots.versions, key=lambda day: abs(latest.days_to(day) - bound))
        raise InputError(f"No snapshot ends in that range. The nearest ends on {nearest}.")
    if not dates:
        raise InputError(
            f"No forecast date lies in that range. The counts end on {latest.end}; a date needs a "
            f"count after it and, unless a start is given, {FIRST_WEEKS} weeks before it."
        )
    return dates if snapshots or start is not None else dates[-DEFAULT_DATES:]


def _replay(
    curves: list[Epicurve],
    horizon: int,
    calibrator: Calibrator,
    history: list[Epicurve],
    earlier: list[list[Epicurve]],
    options: dict[str, Any],
    folder: PathLike | None,
) -> pd.DataFrame:
    path = None
    if folder is not None:
        inputs = [*curves, *history, *(curve for snapshot in earlier for curve in snapshot)]
        settings = (len(curves), horizon, sorted(options.items()), version("abm-sandwich"))
        path = Path(folder) / f"{curves[0].end}-{digest(inputs, calibrator, *settings)}.parquet"
        if path.exists():
            return pd.read_parquet(path)
    result = run_sandwich(
        curves,
        horizon,
        calibrator=calibrator,
        history=history,
        earlier=earlier,
        ml_alone=True,
        **options,
    )
    flat = [quantile_table("baseline", curve, flat_baseline(curve, horizon)) for curve in curves]
    table = pd.concat([*flat, result.to_table()], ignore_index=True)
    if path is not None:
        with replacing(path) as scratch:
            table.to_parquet(scratch)
    return table
