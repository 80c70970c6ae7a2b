"""Replay past forecast dates, each with only what was known then."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import settled_counts
from abm_sandwich.data.nowcast.draws import eventual_counts
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.scales import as_counts
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.default_calibrators import CalibratorSource
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.baseline import flat_baseline
from abm_sandwich.evaluation.digest import code_digest, digest
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.files import PathLike, replacing
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import check_request
from abm_sandwich.forecasting.table import quantile_tables
from abm_sandwich.heads.correcting import why_not_corrected
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.model.days import Day, day_number
from abm_sandwich.progress import progress_bar
from abm_sandwich.sandwich import run_sandwich

DEFAULT_DATES = 12
FIRST_WEEKS = 3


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
    corrector: CorrectorSource = None,
    history: Sequence[Epicurve] = (),
    adapt: bool = True,
    resume_in: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> Backtest:
    """Forecast from each date between `start` and `end` as `run_sandwich` would have then.

    The dates are those of the `snapshots`, or else `every` steps apart, a week by default. With
    neither `start` nor snapshots, they are the last twelve. Each finished date is kept in the
    folder `resume_in`, and is not done again while its data, the settings, the weights and the
    code stay the same.
    """
    if not curves:
        raise InputError("There are no series to backtest.")
    check_request(curves[0], horizon)
    dates = _dates(curves, snapshots, start, end, every)
    panel = Panel.of(as_counts(curves)[0])
    calibration = calibration_for(panel, calibrator, progress=progress, **options)
    heads, calibrator = Corrector.for_panel(panel, corrector), calibration.calibrator
    settings = {"calibrator": calibrator, "adapt": adapt, **options}
    key = (horizon, adapt, sorted(options.items()), calibrator.fingerprint, heads.fingerprint)
    replay = _Replay(
        horizon, calibration, heads, settings, digest((), key, code_digest()), resume_in
    )

    # A location that the caller left out, as for want of a population, stays out.
    unusable = (
        {c.location for c in snapshots[-1]} - {c.location for c in curves} if snapshots else ()
    )
    tables = []
    with progress_bar("Replaying", len(dates), progress) as advance:
        for day in dates:
            then = snapshots.versions[day] if snapshots else cut_at(curves, day)
            then = [curve for curve in then if curve.location not in unusable]
            complete = slice(-(options.get("incomplete") or 0) or None)
            then = [curve for curve in then if not np.isnan(curve.counts[complete]).all()]
            if then:
                earlier = snapshots.before(day) if snapshots else ()
                tables.append(replay.table(day, then, cut_at(history, day), earlier))
            advance(1)
    if not tables:
        raise InputError("No count had been reported by any of these dates. Choose later ones.")
    forecasts = pd.concat(tables, ignore_index=True)
    observed, notes = settled_counts(curves, snapshots, after=day_number(dates[0]))
    return Backtest(forecasts, observed, options.get("seed", 0), (*heads.caveats(dates[0]), *notes))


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


@dataclass(frozen=True)
class _Replay:
    """Forecasts one date at a time. `key` is a hash of the `settings`, the weights and the code."""

    horizon: int
    calibration: Calibration
    heads: Corrector
    settings: dict[str, Any]
    key: str
    folder: PathLike | None
    # Dates that have the same history share the heads that were trained on it.
    trained: dict[str, list[Corrector]] = field(default_factory=dict)

    def table(
        self,
        day: Day,
        curves: list[Epicurve],
        history: list[Epicurve],
        earlier: Sequence[Sequence[Epicurve]],
    ) -> pd.DataFrame:
        """One date's forecasts, from the folder if they are there."""
        if self.folder is None:
            return self._forecast(curves, history, earlier)
        nowcast = eventual_counts(curves, earlier, draws=20).tobytes()
        name = digest([*curves, *history], len(curves), nowcast, self.key)
        path = Path(self.folder) / f"{day}-{name}.parquet"
        if not path.exists():
            with replacing(path) as scratch:
                self._forecast(curves, history, earlier).to_parquet(scratch)
        return pd.read_parquet(path)

    def _forecast(
        self, curves: list[Epicurve], history: list[Epicurve], earlier: Sequence[Sequence[Epicurve]]
    ) -> pd.DataFrame:
        panel, candidates = Panel.of(as_counts(curves)[0]), [self.heads]
        if (
            history
            and not panel.covariates
            and not why_not_corrected(self.calibration.calibrator.model)
        ):
            from abm_sandwich.further_training import trained_further

            if (name := digest(history)) not in self.trained:
                self.trained.clear()
                self.trained[name] = trained_further(
                    self.heads, panel, history, self.calibration, False
                )
            candidates, history = candidates + self.trained[name], []
        result = run_sandwich(
            curves,
            self.horizon,
            history=history,
            earlier=earlier,
            ml_alone=True,
            corrector=candidates,
            **self.settings,
        )
        current = [forecast.curve for forecast in result.forecasts]
        flat = quantile_tables([("baseline", c, flat_baseline(c, self.horizon)) for c in current])
        return pd.concat([flat, result.to_table()], ignore_index=True)
