"""Replay past forecast dates, each with only what was known then."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.data.expected import settled_counts
from abm_sandwich.data.keys import key_columns
from abm_sandwich.data.nowcast.draws import eventual_counts
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.scales import as_counts
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.default_calibrators import CalibratorSource
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.evaluation.baseline import flat_baseline
from abm_sandwich.evaluation.digest import code_digest, digest
from abm_sandwich.evaluation.kept import kept_table
from abm_sandwich.evaluation.scoring import Comparison
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.hindcast import MAX_HORIZON_DAYS
from abm_sandwich.forecasting.observed import as_rows
from abm_sandwich.forecasting.table import quantile_tables
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.model.days import Day, day_number
from abm_sandwich.model.model import Model
from abm_sandwich.progress import progress_bar
from abm_sandwich.sandwich import run_sandwich
from abm_sandwich.workers import BATCH_SECONDS, in_parallel

DEFAULT_DATES = 12
FIRST_WEEKS = 3
_SECONDS_A_SERIES = 0.003


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Holds a forecast table of past forecasts, and the counts that they are scored against."""

    forecasts: pd.DataFrame
    observed: Sequence[Epicurve]
    seed: int = 0
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        table = self.forecasts
        return f"Backtest({table['origin'].nunique()} dates: {', '.join(table['model'].unique())})"

    def to_frame(self) -> pd.DataFrame:
        """Return the forecast table."""
        return self.forecasts

    def scores(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Score each model against the observed counts, as `score` does."""
        return self._comparison.summary(by)

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison.of(self.forecasts, self.observed)


def backtest(
    curves: Sequence[Epicurve],
    horizon: int,
    *,
    snapshots: Snapshots | None = None,
    start: Day | str | None = None,
    end: Day | str | None = None,
    every: int | None = None,
    calibrator: CalibratorSource = None,
    corrector: CorrectorSource = None,
    history: Sequence[Epicurve] = (),
    adapt: bool | None = None,
    resume_in: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> Backtest:
    """Forecast from each date between `start` and `end` as `run_sandwich` would have then.

    The dates are those of the `snapshots`, or else `every` steps apart, a week by default. With
    neither `start` nor snapshots, they are the last twelve. Dates from which a function's runs
    would end before the horizon are left out. Each finished date is kept in the folder `resume_in`,
    and is not done again while its data, the settings, the weights and the code stay the same.
    Dates share the cores, and the result does not depend on how many there are.
    """
    if not curves:
        raise InputError("There are no series to backtest.")
    curves = Panel.of(curves)
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON_DAYS // curves.step_days)
    dates = _dates(curves, snapshots, start, end, every)
    panel = Panel.of(as_counts(curves)[0])
    calibrator = calibration_for(panel, calibrator, progress=progress, **options).calibrator
    dates = _within_reach(dates, curves, calibrator.model, horizon) or dates
    dates = dates if snapshots or start is not None else dates[-DEFAULT_DATES:]
    heads = Corrector.for_panel(panel, corrector)
    settings = {"calibrator": calibrator, "corrector": heads, "adapt": adapt, **options}
    keys = as_rows(curves, calibrator.model).key_columns
    replay = _Replay(curves, keys, snapshots, history, horizon, settings)
    if resume_in is not None:
        key = (horizon, adapt, sorted(options.items()), calibrator.fingerprint, heads.fingerprint)
        replay = replace(
            replay, folder=Path(resume_in).absolute(), key=digest((), key, code_digest())
        )

    # A user's function may keep global state, so it stays off threads. Its runs share the cores.
    tables, n_jobs = [], 1 if calibrator.model.runs_user_code else None
    seconds = BATCH_SECONDS + _SECONDS_A_SERIES * len(curves)
    with progress_bar("Replaying", len(dates), progress) as advance:
        for table in in_parallel(replay.table, dates, n_jobs, seconds=seconds):
            tables += [] if table is None else [table]
            advance(1)
    if not tables:
        raise InputError("No count had been reported by any of these dates. Choose later ones.")
    forecasts = pd.concat(tables, ignore_index=True)
    observed, notes = settled_counts(curves, snapshots, after=day_number(dates[0]))
    observed = as_rows(Panel.of(observed), calibrator.model)
    return Backtest(forecasts, observed, options.get("seed", 0), (*heads.caveats(dates[0]), *notes))


def _dates(
    curves: Sequence[Epicurve],
    snapshots: Snapshots | None,
    start: Day | str | None,
    end: Day | str | None,
    every: int | None,
) -> list[Day]:
    every = None if every is None else whole_number("every", every, 1, 100_000)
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
    return dates


def _within_reach(dates: list[Day], curves: Panel, model: Model, horizon: int) -> list[Day]:
    """Keep the dates from which a model that runs for only so many days can forecast all series."""
    starts, lengths = np.array([(day_number(curve.start), len(curve)) for curve in curves]).T

    def can_forecast(day: Day) -> bool:
        seen = (day_number(day) - starts) // curves.step_days + 1
        return bool(model.can_forecast(np.minimum(seen, lengths)[seen > 0], horizon).all())

    return list(filter(can_forecast, dates))


@dataclass(frozen=True, eq=False)
class _Replay:
    """Forecasts one date at a time. `key` is a hash of the `settings`, the weights and the code."""

    curves: Panel
    keys: tuple[str, ...]
    snapshots: Snapshots | None
    history: Sequence[Epicurve]
    horizon: int
    settings: dict[str, Any]
    folder: Path | None = None
    key: str = ""

    def table(self, day: Day) -> pd.DataFrame | None:
        """One date's forecasts, from the folder if they are there, or None if it had no count."""
        if not (curves := self._known_on(day)):
            return None
        history = cut_at(self.history, day)
        earlier = self.snapshots.before(day) if self.snapshots else ()
        forecast = partial(self._forecast, curves, history, earlier)
        if self.folder is None:
            return forecast()
        nowcast = eventual_counts(curves, earlier, draws=20).tobytes()
        name = digest([*curves, *history], len(curves), nowcast, self.keys, self.key)
        return kept_table(self.folder, f"{day}-{name}", forecast)

    def _known_on(self, day: Day) -> list[Epicurve]:
        if self.snapshots:
            # A series that the caller left out, as for want of a population, stays out.
            fields = self.curves.key_columns + key_columns(newest := self.snapshots[-1])
            key = attrgetter(*fields)
            unusable = set(map(key, newest)) - set(map(key, self.curves))
            curves = [curve for curve in self.snapshots.versions[day] if key(curve) not in unusable]
        else:
            curves = cut_at(self.curves, day)
        complete = slice(-(self.settings.get("incomplete") or 0) or None)
        return [curve for curve in curves if not np.isnan(curve.counts[complete]).all()]

    def _forecast(
        self, curves: list[Epicurve], history: list[Epicurve], earlier: Sequence[Sequence[Epicurve]]
    ) -> pd.DataFrame:
        result = run_sandwich(
            curves, self.horizon, history=history, earlier=earlier, ml_alone=True, **self.settings
        )
        current = [forecast.curve for forecast in result.forecasts]
        # A stream that had not begun must not change the columns.
        held = {*self.keys, *key_columns(current)}
        keys = [name for name in SeriesKey._fields if name in held]
        flat = quantile_tables(
            [("baseline", c, flat_baseline(c, self.horizon)) for c in current], keys
        )
        table = result.to_table()
        table = table.assign(**{n: getattr(current[0], n) for n in keys if n not in table})
        return pd.concat([flat, table], ignore_index=True)
