"""The counts that a run of `forecast` saves, and its folder as a later run reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import key_columns, key_table
from abm_sandwich.data.readers.dates import parse_dates
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.readers.numbers import parse_numbers
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.matching import observed_counts
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.summary import stream_order
from abm_sandwich.forecasting.table import day_numbers, is_dated
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.model.days import day_number

FORECAST_FILE, COUNTS_FILE = "forecast.csv", "counts.csv"
# A stream whose header has changed is known by its counts: on the dates that both runs have,
# their sums agree within this share.
SAME_COUNTS = 0.1


def counts_table(curves: Sequence[Epicurve]) -> pd.DataFrame:
    """Tabulate `location, date, count`, with any `age_group`, and `stream` if that has a name."""
    keys = dict.fromkeys([*key_columns(curves), *["stream"] * bool(curves[0].stream)])
    days = np.concatenate([day_number(c.start) + c.step_days * np.arange(len(c)) for c in curves])
    return key_table(curves, [len(curve) for curve in curves], list(keys)).assign(
        date=days.astype("datetime64[D]") if curves[0].is_dated else days,
        count=np.concatenate([curve.counts for curve in curves]),
    )


@dataclass(frozen=True, eq=False)
class EarlierRun:
    """An earlier run's forecast and counts of the series that a later run has too.

    Both are indexed by `row`, a position among the later run's curves, and by `day`, a day number.
    `quantiles` has a column for each of `LEVELS`. `counts` is None if the run saved none.
    """

    quantiles: pd.DataFrame
    counts: pd.Series | None

    @classmethod
    def read(cls, folder: PathLike, curves: Sequence[Epicurve]) -> EarlierRun:
        """Read a folder that `forecast` wrote, and match its series to these `curves`."""
        folder = Path(folder)
        if not (folder / FORECAST_FILE).is_file():
            raise InputError(
                f"{folder} holds no {FORECAST_FILE}. Give the --out folder of an earlier forecast."
            )
        forecast = _read(folder / FORECAST_FILE, ("quantile", "value"), model="sandwich")
        counts = (
            _read(folder / COUNTS_FILE, ("count",)) if (folder / COUNTS_FILE).exists() else None
        )
        _check_dates(forecast["date"], curves, folder)
        if "stream" not in forecast:
            stream = _lone_stream(counts, curves)
            forecast = forecast.assign(stream=stream)
            counts = None if counts is None else counts.assign(stream=stream)
        shared = _indexed(forecast, curves)
        if shared.empty:
            raise _nothing_in_common(forecast, curves, folder)
        if shared.set_index("quantile", append=True).index.has_duplicates:
            raise InputError(f"{folder / FORECAST_FILE} has two values for one quantile and date.")
        quantiles = shared.pivot(columns="quantile", values="value")
        quantiles = quantiles.rename(columns=lambda q: round(q, 3)).reindex(columns=LEVELS.round(3))
        if quantiles.isna().any(axis=None):
            raise InputError(f"{folder / FORECAST_FILE} lacks some of its {len(LEVELS)} quantiles.")
        saved = None if counts is None else _indexed(counts, curves)["count"]
        return cls(quantiles, saved)

    @property
    def first_day(self) -> int:
        """The day number of the first date that the run forecast."""
        return int(self.quantiles.index.get_level_values("day").min())


def counts_at(curves: Sequence[Epicurve], index: pd.Index) -> np.ndarray:
    """Return the curves' counts at each (row, day) of `index`, with NaN where they have none."""
    rows, days = (index.get_level_values(name).to_numpy() for name in ("row", "day"))
    return observed_counts(days, rows, curves)


def _read(path: Path, numbers: Sequence[str], **wanted: str) -> pd.DataFrame:
    """Read the rows of one of our tables that have the `wanted` values."""
    table = read_table(path).rename(columns=str.casefold)
    if missing := [name for name in (*wanted, "location", "date", *numbers) if name not in table]:
        raise InputError(f"{path} has no column {missing[0]!r}, so `forecast` did not write it.")
    for name, value in wanted.items():
        table = table[table[name] == value]
        if table.empty:
            raise InputError(f"{path} has no rows whose {name} is {value!r}.")
    parsed = {name: parse_numbers(table[name]) for name in numbers}
    return table.assign(date=parse_dates(table["date"]), **parsed)


def _check_dates(dates: pd.Series, curves: Sequence[Epicurve], folder: Path) -> None:
    curve, days = max(curves, key=lambda curve: curve.end), np.unique(day_numbers(dates))
    ahead = days - day_number(curve.end)
    is_alike = (np.diff(days) == curve.step_days).all() and not (ahead % curve.step_days).any()
    if is_dated(dates) != curve.is_dated or not is_alike:
        shown = listing([str(date).removesuffix(" 00:00:00") for date in dates.unique()[:2]])
        raise InputError(
            f"The forecast in {folder} is for {shown} and so on, and these counts go by "
            f"{curve.unit}s that end on {curve.end}. Compare runs that go by the same dates."
        )
    if ahead[0] > curve.step_days:
        raise InputError(
            f"The forecast in {folder} was made from later counts than these, which end on "
            f"{curve.end}. --previous takes an earlier run."
        )


def _lone_stream(counts: pd.DataFrame | None, curves: Sequence[Epicurve]) -> str:
    """Find what the `curves` call the one stream of an earlier run, by its name or its counts."""
    streams = stream_order(curves)
    if counts is None:
        return streams[0]
    name = counts["stream"].iloc[0] if "stream" in counts else ""
    if name in streams:
        return name
    for stream in streams:
        before = _indexed(counts.assign(stream=stream), curves)["count"]
        pairs = np.array([before, counts_at(curves, before.index)])
        then, now = pairs[:, ~np.isnan(pairs).any(axis=0)].sum(axis=1)
        if abs(now - then) < SAME_COUNTS * then:
            return stream
    return name or streams[0]


def _indexed(table: pd.DataFrame, curves: Sequence[Epicurve]) -> pd.DataFrame:
    """Index a table by (row, day), without the series that are not among the `curves`."""
    known = {_plain(*curve.key): row for row, curve in enumerate(curves)}
    keys = table.reindex(columns=["location", "age_group", "stream"], fill_value=ALL_AGES)
    groups = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    series = keys.drop_duplicates().itertuples(index=False)
    rows = np.array([known.get(_plain(*key), -1) for key in series])[groups]
    index = pd.MultiIndex.from_arrays([rows, day_numbers(table["date"])], names=["row", "day"])
    return table.set_index(index)[rows >= 0]


def _plain(location: str, age_group: str, stream: str) -> tuple[str, str, str]:
    return location_key(location), age_group, stream.casefold()


def _nothing_in_common(table: pd.DataFrame, curves: Sequence[Epicurve], folder: Path) -> InputError:
    theirs, ours = table["location"].unique(), dict.fromkeys(curve.location for curve in curves)
    what = "location"
    if set(map(location_key, theirs)) & set(map(location_key, ours)):
        what, theirs, ours = "stream", table["stream"].unique(), dict.fromkeys(stream_order(curves))
    return InputError(
        f"The forecast in {folder} has no {what} in common with these counts. It has "
        f"{listing(list(theirs))}, and they have {listing(list(ours))}."
    )
