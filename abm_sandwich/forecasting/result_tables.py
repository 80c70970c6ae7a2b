"""The tables of one or many series' forecasts: quantiles, totals, summaries, beds and paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from abm_sandwich.data.keys import key_columns, key_table
from abm_sandwich.errors import whole_number
from abm_sandwich.forecasting.beds import future_beds
from abm_sandwich.forecasting.levels import LEVELS, SUMMARY_LEVELS
from abm_sandwich.forecasting.paths import paths_of
from abm_sandwich.forecasting.summary import Finding, Questions
from abm_sandwich.forecasting.table import quantile_tables
from abm_sandwich.forecasting.trajectories import sample_quantiles
from abm_sandwich.forecasting.views import SeriesViews, summarise
from abm_sandwich.model.days import day_number
from abm_sandwich.model.scenarios import BASELINE

# A table of this many paths' steps takes about half a gigabyte.
MAX_SAMPLE_ROWS = 10_000_000
_ROWS_AT_ONCE = 250_000


class Tables:
    """Tabulates some `series`. Each table has their key `columns`, from `location` on."""

    def __init__(self, series: Sequence[SeriesViews]) -> None:
        self._series, self._curves = series, [each.curve for each in series]
        self.columns = key_columns(self._curves)

    def forecast_table(self) -> pd.DataFrame:
        """Tabulate every model's baseline quantiles, as a forecast table."""
        summarise(self._series)
        return self._forecast_table(self._series, BASELINE)

    def quantiles(self) -> pd.DataFrame:
        """Tabulate every model's quantiles in the baseline and in each planned scenario."""
        return pd.concat(self.quantiles_in_parts(), ignore_index=True)

    def quantiles_in_parts(self, scenario: str | None = None) -> Iterator[pd.DataFrame]:
        """Yield the rows of `quantiles` in parts; or of one `scenario`, without that column."""
        summarise(self._series)
        first, columns = self._series[0], ["model", *self.columns, "date", "quantile", "value"]
        size = max(_ROWS_AT_ONCE // (len(first.models) * first.horizon * len(LEVELS)), 1)
        for name in [scenario] if scenario else [BASELINE, *first.planned]:
            first.require(name)
            for start in range(0, len(self._series), size):
                part = self._forecast_table(self._series[start : start + size], name)[columns]
                yield part.assign(scenario=name) if first.planned and not scenario else part

    def totals(self) -> pd.DataFrame:
        """Tabulate the cases over the horizon, and those averted, by model and scenario.

        Shares have no sum to speak of, and are left out where other series count people.
        """
        series = [each for each in self._series if each.scale is None] or self._series
        summarise(series)
        rows = [
            [model, *each.curve.key, total, *summary]
            for each in series
            for model in each.models
            for total, summary in each.view(model).totals.items()
        ]
        return self._keyed("model", rows, ["total", *SUMMARY_LEVELS])

    def summary(self, questions: Questions) -> pd.DataFrame:
        """Tabulate the answers to the `questions`, by scenario, series and quantity."""
        questions = questions.about(self._curves, self._series[0].abm.series)
        summarise(self._series, questions=questions)
        rows = [
            [scenario, *each.curve.key, quantity, *finding]
            for each in self._series
            for scenario, found in each.findings(questions).items()
            for quantity, finding in found.items()
        ]
        table = self._keyed("scenario", rows, ["quantity", *Finding._fields], object)
        return table.astype({"chance": float})

    def beds(self, stay_days: float) -> pd.DataFrame:
        """Tabulate the quantiles of occupied beds, by scenario, series of admissions and date."""
        questions = Questions(stay_days=stay_days).about(self._curves, self._series[0].abm.series)
        series = [each for each in self._series if questions.stay_for(each.curve)]
        blocks = []
        for position, _, scenarios in paths_of(series, [series[0].best]):
            curve = series[position].curve
            for name in series[position].shown:
                beds = future_beds(curve, scenarios[name].paths[:, 0], stay_days)
                blocks.append((name, curve, sample_quantiles(beds)))
        table = quantile_tables(blocks, self.columns).rename(columns={"model": "scenario"})
        return table[["scenario", *self.columns, "date", "quantile", "value"]]

    def samples(self, samples: int) -> pd.DataFrame:
        """Tabulate the first `samples` paths of each series' reported forecast."""
        series, curve = self._series, self._curves[0]
        draws, _, horizon = series[0].abm.paths.shape
        most = max(min(draws, MAX_SAMPLE_ROWS // (len(series) * horizon)), 1)
        paths = np.empty((len(series), whole_number("samples", samples, 1, most), horizon))
        for position, _, scenarios in paths_of(series, [series[0].best]):
            paths[position] = scenarios[BASELINE].paths[: paths.shape[1], 0]
        _, numbers, steps = np.indices(paths.shape).reshape(3, -1)
        days = day_number(curve.end) + curve.step_days * (steps + 1)
        return key_table(self._curves, paths[0].size, self.columns).assign(
            sample=numbers + 1,
            date=days.astype("datetime64[D]") if curve.is_dated else days,
            value=paths.ravel(),
        )

    def _forecast_table(self, series: Sequence[SeriesViews], scenario: str) -> pd.DataFrame:
        blocks = [(m, s.curve, s.view(m).quantiles[scenario]) for s in series for m in s.models]
        return quantile_tables(blocks, self.columns)

    def _keyed(
        self,
        first: str,
        rows: Sequence[Sequence[object]],
        rest: list[str],
        dtype: type | None = None,
    ) -> pd.DataFrame:
        """Make a table of rows that hold a `first` cell, a whole key, and the `rest`."""
        table = pd.DataFrame(
            rows, columns=[first, *self._curves[0].key._fields, *rest], dtype=dtype
        )
        return table[[first, *self.columns, *rest]]
