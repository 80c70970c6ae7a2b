"""What changed since an earlier run: how its forecast did, revised counts, and the outlook."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import key_table
from abm_sandwich.evaluation.earlier_run import EarlierRun, counts_at
from abm_sandwich.evaluation.task_scores import weighted_interval_score
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.levels import SUMMARY_LEVELS, level_index
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.model.days import Day, day_number

# Added to both sides of a ratio when series are ranked by it, so that a move from 1 case to 3
# does not come first.
FEW_CASES = 20
_ENDS = [level_index(level) for level in SUMMARY_LEVELS.values()]
_BEFORE = ["previous", "previous_lower", "previous_upper"]
_NOW = ["now", "now_lower", "now_upper"]


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """What changed between an earlier forecast, made from counts up to `origin`, and a later one.

    Each table is indexed by `row`, a position in `curves`, and by `day`, a day number.

    Attributes:
        scores: The earlier forecast, the count that came `now`, and the `wis` between them.
        revisions: Each count that differs. It is None if the earlier run saved no counts.
        outlook: Both forecasts on the dates that they share, the series that moved most first.
    """

    curves: tuple[Epicurve, ...]
    origin: Day
    scores: pd.DataFrame
    revisions: pd.DataFrame | None
    outlook: pd.DataFrame

    def __repr__(self) -> str:
        revised = 0 if self.revisions is None else len(self.revisions)
        return f"Changes(since {self.origin}: {len(self.scores):,} scores, {revised:,} revisions)"

    def to_frame(self) -> pd.DataFrame:
        """Tabulate all three, with `change` as "score", "revision" or "outlook".

        The other columns are `location, date`, then `previous` and `now`, each with the `_lower`
        and `_upper` ends of a forecast's 90% interval, their `ratio`, and a score's `wis`.
        """
        parts = {"score": self.scores, "revision": self.revisions, "outlook": self.outlook}
        table = pd.concat(parts, names=["change"]).reset_index()
        keys = key_table(self.curves).iloc[table["row"]].reset_index(drop=True)
        days = table["day"].to_numpy(np.int64)
        table["date"] = days.astype("datetime64[D]") if self.curves[0].is_dated else days
        table["ratio"] = (table["now"] / table["previous"].replace(0, np.nan)).round(3)
        values = table[["date", *_BEFORE, *_NOW, "ratio", "wis"]]
        return pd.concat([table["change"], keys, values], axis=1)


def changes_since(result: SandwichResult, previous: PathLike) -> Changes:
    """Compare a result with an earlier run of the command `forecast`.

    Args:
        result: What `run_sandwich` returned.
        previous: The earlier run's folder. Without a counts.csv there, revisions are unknown.

    Raises:
        InputError: If the folder has no location or stream in common with the result, goes by
            other dates, or holds a later forecast.
    """
    curves = tuple(forecast.curve for forecast in result.forecasts)
    earlier = EarlierRun.read(previous, curves)
    quantiles = earlier.quantiles.to_numpy()
    before = pd.DataFrame(quantiles[:, _ENDS], earlier.quantiles.index, _BEFORE)
    counts = counts_at(curves, before.index)
    is_known = ~np.isnan(counts)
    wis = weighted_interval_score(counts[is_known], quantiles[is_known])
    first = curves[0]
    return Changes(
        curves,
        first.day_at((earlier.first_day - day_number(first.start)) // first.step_days - 1),
        before[is_known].assign(now=counts[is_known], wis=wis),
        None if earlier.counts is None else _revisions(earlier.counts, curves),
        _outlook(before, result),
    )


def ranked_by_change(table: pd.DataFrame, curves: tuple[Epicurve, ...]) -> pd.DataFrame:
    """Sum `previous` and `now` by row, with the series whose sums differ most in ratio first."""
    sums = table.groupby("row")[["previous", "now"]].sum()
    # Among shares, a tenth of the usual value stands for a few cases.
    streams = [curves[row].stream for row in sums.index]
    few = sums["previous"].groupby(streams).transform("median") / 10 + 1e-12
    few = few.mask([curves[row].measure == "count" for row in sums.index], FEW_CASES)
    change = np.abs(np.log((sums["now"] + few) / (sums["previous"] + few)))
    return sums.iloc[np.argsort(-change.to_numpy(), kind="stable")]


def _revisions(before: pd.Series, curves: tuple[Epicurve, ...]) -> pd.DataFrame:
    """The counts that differ, among the dates that both runs reach."""
    table = pd.DataFrame({"previous": before, "now": counts_at(curves, before.index)})
    starts = np.array([day_number(curve.start) for curve in curves])
    rows, days = (before.index.get_level_values(name) for name in ("row", "day"))
    is_same = np.isclose(table["previous"], table["now"], rtol=1e-8, atol=0, equal_nan=True)
    # A late series' newest count is a first report, and revises nothing.
    last_reports = pd.Series(days.where(before.notna().to_numpy())).groupby(rows).transform("max")
    return table[~is_same & (days >= starts[rows]) & (days <= last_reports.to_numpy())]


def _outlook(before: pd.DataFrame, result: SandwichResult) -> pd.DataFrame:
    forecasts = result.forecasts
    days = [
        day_number(f.curve.end) + f.curve.step_days * np.arange(1, f.horizon + 1) for f in forecasts
    ]
    rows = np.arange(len(forecasts)).repeat(forecasts[0].horizon)
    index = pd.MultiIndex.from_arrays([rows, np.concatenate(days)], names=["row", "day"])
    now = pd.DataFrame(np.vstack([f.quantiles[f.best][:, _ENDS] for f in forecasts]), index, _NOW)
    table = before.join(now, how="inner")
    order = ranked_by_change(table, tuple(forecast.curve for forecast in forecasts)).index
    return table.iloc[
        np.argsort(order.get_indexer(table.index.get_level_values("row")), kind="stable")
    ]
