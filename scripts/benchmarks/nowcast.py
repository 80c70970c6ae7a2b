"""Score nowcasts on real vintages, each made from the releases known on its day.

DATA is a folder with `vintages/`, `flusight/` and `covid/`; by default, ABM_SANDWICH_DATA.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

import abm_sandwich as sw
from abm_sandwich.data.vintages import on_days

GERMAN_LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
# The file, the first and last release that are scored, and every how many of them.
SETS = {
    "dengue": ("vintages/puertorico_dengue.parquet", "1990-03-01", "2010-06-01", 2),
    "mpox": ("vintages/nyc_mpox_daily.parquet", "2022-07-15", "2022-10-05", 1),
    "flusight": ("flusight/target-data/time-series.csv", "2023-10-01", "2025-05-31", 1),
    "covid": ("covid/target-data/time-series.parquet", "2024-12-01", "2025-05-31", 1),
}


def releases(snapshots: sw.Snapshots, first: str, last: str) -> np.ndarray:
    days = snapshots.released.astype("datetime64[D]")
    return np.flatnonzero((days >= np.datetime64(first)) & (days <= np.datetime64(last)))


def scores(draws: np.ndarray, reported: np.ndarray, final: np.ndarray, levels) -> pd.DataFrame:
    """One row for each count; the last axis of the arrays runs up to the newest."""
    quantiles = np.moveaxis(np.quantile(draws, levels, axis=0, method="inverted_cdf"), 0, -1)
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="inverted_cdf")
    columns = {
        "wis": sw.weighted_interval_score(final, quantiles, levels),
        "uncorrected": np.abs(final - reported),
        "coverage_90": (low <= final) & (final <= high),
        "age": np.broadcast_to(np.arange(final.shape[-1])[::-1], final.shape),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}).dropna()


def germany(data: Path) -> pd.DataFrame:
    """The German hub's task: the national 7-day sum, 0 to 28 days back, on each of its days."""
    snapshots = sw.read_snapshots(data / "vintages/germany_covid_hosp_daily.parquet")
    truth = pd.read_parquet(data / "vintages/germany_covid_hosp_truth.parquet")
    truth = truth[truth["location"] == "DE"]
    truth = truth.set_index(pd.to_datetime(truth["date"]))["truth"]
    parts = []
    for release in releases(snapshots, "2021-11-22", "2022-04-29"):
        nowcast = sw.nowcast(snapshots[: release + 1])
        row = [curve.location for curve in nowcast.curves].index("DE")
        draws, reported = (
            sliding_window_view(counts[..., row, -35:], 7, axis=-1).sum(axis=-1)
            for counts in (nowcast.draws, nowcast.reported)
        )
        parts.append(scores(draws, reported, truth[nowcast.dates[-29:]].to_numpy(), GERMAN_LEVELS))
    return pd.concat(parts)


def others(data: Path, path: str, first: str, last: str, every: int) -> pd.DataFrame:
    """The last 4 weeks, or 14 days, against the newest vintage, without the national total."""
    snapshots, parts = sw.read_snapshots(data / path), []
    final = {curve.location: curve for curve in snapshots[-1]}
    for release in releases(snapshots, first, last)[::every]:
        nowcast = sw.nowcast(snapshots[: release + 1])
        names = [curve.location for curve in nowcast.curves]
        recent = np.s_[..., np.array(names) != "US", -{1: 14, 7: 4}[nowcast.curves[0].step_days] :]
        days = nowcast.dates.to_numpy().astype("datetime64[D]").astype(np.int64)
        arrays = (
            nowcast.draws,
            nowcast.reported,
            on_days([final.get(name) for name in names], days),
        )
        parts.append(scores(*(array[recent] for array in arrays), sw.LEVELS))
    return pd.concat(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("ABM_SANDWICH_DATA"))
    parser.add_argument("--sets", nargs="+", default=["germany", *SETS], choices=["germany", *SETS])
    args = parser.parse_args()
    if args.data is None:
        parser.error("give the folder of data, or set ABM_SANDWICH_DATA")
    rows = []
    for name in args.sets:
        table = germany(args.data) if name == "germany" else others(args.data, *SETS[name])
        for label, part in (("all", table), ("newest", table[table["age"] == 0])):
            rows.append({"set": name, "dates": label, **part.drop(columns="age").mean()})
    table = pd.DataFrame(rows).assign(ratio=lambda t: t["wis"] / t["uncorrected"])
    print(table.to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
