"""The result of `run_sandwich`: every series' forecast, and the posterior behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import key_table
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.paths import paths_of
from abm_sandwich.forecasting.posterior import Posterior, parameter_table
from abm_sandwich.forecasting.result_tables import Tables
from abm_sandwich.forecasting.rt import RtSeries, rt_series, rt_table
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.forecasting.trajectories import Trajectories
from abm_sandwich.model.days import Day


@dataclass(frozen=True, eq=False, repr=False)
class SandwichResult:
    """A forecast for each series that is not stale, location by location in the curves' order.

    Beside each stands the posterior on which it rests, which is that of its lead. In tables,
    `location` is followed by `age_group` if there are ages, and by `stream` if there are several.

    `weights` make the blend. `past_scores` tell how each model's hindcasts did in the last year,
    before the blend adapted to them: `model, tasks, wis, mae, coverage_50, coverage_90`.
    `signals` tell what each further stream or covariate added, and `assumptions` what was taken
    for granted about ages.
    """

    posteriors: tuple[Posterior, ...]
    forecasts: tuple[Forecast, ...]
    weights: Mapping[str, float]
    past_scores: pd.DataFrame
    notes: tuple[str, ...]
    seed: int
    signals: pd.DataFrame = field(default_factory=pd.DataFrame)
    assumptions: tuple[str, ...] = ()

    def __repr__(self) -> str:
        first = self.forecasts[0]
        blend = ", ".join(f"{name} {weight:.0%}" for name, weight in self.weights.items())
        return (
            f"SandwichResult({len(self.forecasts)} series, {first.horizon} "
            f"{first.curve.unit}s ahead; {blend})"
        )

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns that tell the series apart in every table."""
        return self._tables.columns

    def trajectories(self, scenario: str = "baseline", model: str | None = None) -> Trajectories:
        """Return the paths of every series, by default those of the reported forecast."""
        for forecast in self.forecasts:
            forecast.require(scenario)
        made = paths_of(self.forecasts, [model or self.forecasts[0].best])
        return Trajectories.joined([scenarios[scenario] for _, _, scenarios in made])

    def to_frame(self) -> pd.DataFrame:
        """Tabulate `model, location, date, quantile, value`, and with interventions `scenario`."""
        return self._tables.quantiles()

    def frames(self, scenario: str | None = None) -> Iterator[pd.DataFrame]:
        """Yield `to_frame` in parts of little memory; or one `scenario`, without that column."""
        return self._tables.quantiles_in_parts(scenario)

    def to_table(self) -> pd.DataFrame:
        """Return the baselines as a forecast table, which `score` and `to_hubverse` take."""
        return self._tables.forecast_table()

    def totals(self) -> pd.DataFrame:
        """Tabulate `model, location, total, median, lower, upper`; see `Forecast.totals`."""
        return self._tables.totals()

    def parameters(self) -> pd.DataFrame:
        """Tabulate `location, parameter, median, lower, upper, informed, flag` of each calibration.

        A share tells of no people, so it is left out where another series does.
        """
        posteriors = [p for p in self._calibrated if not p.curve.is_scaled] or self._calibrated
        sizes = [len(posterior.summary["parameter"]) for posterior in posteriors]
        return self._keyed(parameter_table(posteriors), [p.curve for p in posteriors], sizes)

    def rt(self) -> pd.DataFrame:
        """Tabulate Rt, growth and doubling time by location and date; see `rt_by_date`."""
        series = self.rt_series
        return self._keyed(rt_table(series), [s.curve for s in series], [len(s.rt) for s in series])

    @cached_property
    def rt_series(self) -> list[RtSeries]:
        """The same estimates as `rt`, as arrays for each series that was calibrated."""
        return rt_series(self._calibrated)

    def summary(
        self,
        *,
        threshold: float | Mapping[str, float] | None = None,
        stay_days: float | None = None,
        since: Day | str | None = None,
    ) -> pd.DataFrame:
        """Tabulate `scenario, location, quantity, median, lower, upper, chance, note`.

        The quantities are the peak's size and date, the final size and the end, which count what
        has been observed. A value that lies beyond the horizon is missing, and `note` says so.

        Args:
            threshold: A count per step or, with `stay_days`, a number of beds; or one by location.
                Adds the chance of passing it, and when.
            stay_days: The mean stay, if the counts are admissions. Adds the peak of occupied beds.
            since: The outbreak's first day. By default, that of the present wave.
        """
        questions = Questions(threshold=threshold, stay_days=stay_days, since=since)
        return self._tables.summary(questions)

    def beds(self, stay_days: float) -> pd.DataFrame:
        """Tabulate `scenario, location, date, quantile, value` of the occupied beds."""
        return self._tables.beds(stay_days)

    def samples(self, samples: int) -> pd.DataFrame:
        """Tabulate `location, sample, date, value` for so many of the reported paths."""
        return self._tables.samples(samples)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.forecasts)

    @cached_property
    def _calibrated(self) -> list[Posterior]:
        return list({posterior.curve.key: posterior for posterior in self.posteriors}.values())

    def _keyed(
        self, table: pd.DataFrame, curves: Sequence[Epicurve], sizes: Sequence[int]
    ) -> pd.DataFrame:
        """Put the key columns of all the forecasts before a table with `sizes` rows a curve."""
        rest = table.drop(columns=list(self.key_columns), errors="ignore")
        return pd.concat([key_table(curves, sizes, self.key_columns), rest], axis=1)
