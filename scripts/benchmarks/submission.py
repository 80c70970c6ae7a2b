"""Score whole submissions to FluSight in 2024-25, and what vintages add to a forecast.

DATA is a folder with `vintages/`, `flusight/` and `covid/`; by default, ABM_SANDWICH_DATA.
"""

import argparse
import datetime as dt
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from nowcast import releases

import abm_sandwich as sw
from abm_sandwich.hubs.config import Hub
from abm_sandwich.hubs.sources import HubData
from abm_sandwich.hubs.submission import submission

ADMISSIONS = "wk inc flu hosp"
EVENTS = ("wk flu hosp rate change", "peak inc flu hosp", "peak week inc flu hosp")
ENSEMBLE = "FluSight-ensemble"
GERMANY = "vintages/germany_covid_hosp_daily.parquet"
# The file, its population, the first and last release, every how many of them, and the horizon.
VINTAGES = {
    "germany": (GERMANY, 83e6, "2021-11-22", "2022-04-29", 10, 14),
    "dengue": ("vintages/puertorico_dengue.parquet", 3.7e6, "1992-01-01", "2010-06-01", 23, 4),
    "mpox": ("vintages/nyc_mpox_daily.parquet", 8.5e6, "2022-07-22", "2022-09-20", 4, 14),
    "flusight": ("flusight/target-data/time-series.csv", None, "2023-10-01", "2025-05-31", 2, 4),
    "covid": ("covid/target-data/time-series.parquet", None, "2024-12-01", "2025-05-20", 2, 4),
}  # fmt: skip


def events(data: Path, every: int) -> None:
    """Each round that has the week before's snapshot, on the tasks that the ensemble answered."""
    folder = data / "flusight"
    hub = Hub(folder, folder / "other-targets/tasks-2024-25.json")
    series, archive = HubData(hub), folder / "auxiliary-data/target-data-archive"
    files = {
        date: path
        for path in sorted((folder / "other-targets" / ENSEMBLE).iterdir())
        if any(
            archive.glob(f"*{(date := dt.date.fromisoformat(path.name[:10])) - dt.timedelta(7)}*")
        )
    }
    dates = list(files)[::every]
    ours = pd.concat(submission(hub, series, date, samples=False).table for date in dates)
    theirs = pd.concat(pd.read_parquet(files[date]) for date in dates)
    both = pd.concat([ours.assign(model_id="sandwich"), theirs.assign(model_id=ENSEMBLE)])
    both = both.astype({"horizon": float})
    final = sw.read_epicurves(
        folder / "target-data/time-series.csv", population=folder / "auxiliary-data/locations.csv"
    )
    states = [curve for curve in final if curve.location != "US"]
    for target in EVENTS:
        scores = sw.score_events(both, states, target=target, baseline=ENSEMBLE)
        show(target, scores.filter(regex="^(model|tasks|(relative_)?(wis|rps)|coverage_90)$"))

    peer = sw.read_forecasts(folder / "model-output" / ENSEMBLE)
    weekly = pd.concat([sw.read_forecasts(both, target=ADMISSIONS), peer])
    weekly = weekly[weekly["origin"].isin(pd.to_datetime(dates) - pd.Timedelta(weeks=1))]
    for name, curves in (("states", states), ("US", [c for c in final if c.location == "US"])):
        scores = sw.score(weekly, curves, baseline=ENSEMBLE)
        show(
            f"{ADMISSIONS}, {name}",
            scores[["model", "tasks", "wis", "relative_wis", "coverage_90"]],
        )


def vintages(data: Path, every: int) -> None:
    """Forecasts from each release, with the earlier releases and without, against the newest."""
    rows = []
    for name, (path, people, first, last, stride, horizon) in VINTAGES.items():
        people = people or data / name / "auxiliary-data/locations.csv"
        snapshots, tables = sw.read_snapshots(data / path, population=people), []
        for release in releases(snapshots, first, last)[:: stride * every]:
            for model, earlier in (("with", snapshots[:release]), ("without", ())):
                table = sw.run_sandwich(snapshots[release], horizon, earlier=earlier).to_table()
                tables.append(table[table["model"] == "sandwich"].assign(model=model))
        final = [c for c in snapshots[-1] if c.location != "US" and " age " not in c.location]
        scores = sw.score(pd.concat(tables), final, baseline="without").set_index("model")
        rows.append({"set": name, **scores.loc["with", ["tasks", "relative_wis", "coverage_90"]]})
    show("WIS with vintages ÷ without", pd.DataFrame(rows))


def speed(data: Path, every: int) -> None:
    """The best of three runs of the whole process."""

    def seconds(*words: object) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
        return time.perf_counter() - started

    hub = data / "flusight"
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "abm_sandwich", "submit", hub, "--model-id", "team-abm", "--out", out]
        command += ["--reference-date", "2025-01-18"]
        command += ["--tasks", hub / "other-targets/tasks-2024-25.json"]
        runs = [
            (seconds("-c", "import pandas, matplotlib.figure"), seconds(*command)) for _ in range(3)
        ]
    floor, taken = map(min, zip(*runs, strict=True))
    print(
        f"submit takes {taken:.1f} s, {taken / floor:.1f} times an import of pandas and matplotlib"
    )


def show(title: str, table: pd.DataFrame) -> None:
    print(title, table.to_string(index=False, float_format="{:.3f}".format), "", sep="\n")


def main() -> None:
    parts = {part.__name__: part for part in (events, vintages, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=os.environ.get("ABM_SANDWICH_DATA"))
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    parser.add_argument("--every", type=int, default=1, help="take only every so many dates")
    args = parser.parse_args()
    if args.data is None:
        parser.error("give the folder of data, or set ABM_SANDWICH_DATA")
    for name in args.parts:
        parts[name](args.data, args.every)


if __name__ == "__main__":
    main()
