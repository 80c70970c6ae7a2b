"""Replay the CDC's FluSight challenge from a clone of its hub, and score the replay.

Each reference date sees only the snapshot of admissions from the week before it. The settings
were chosen with 2023-24 and 2024-25 in view: scores on those two are development scores.
"""

import argparse
import datetime as dt
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

TARGET = "wk inc flu hosp"
HORIZON = 4
WEEK = dt.timedelta(weeks=1)
# What is known of influenza, whatever the season: admissions are a small share of infections.
INFLUENZA = {"infectious_days": (2, 5), "reported_share": (0.002, 0.02)}
# COVID-19 swamped influenza-like illness from then on.
ILI_ENDS = "2020-02-29"
PEERS = ("FluSight-baseline", "FluSight-ensemble", "UMass-flusion", "PSI-PROF")
DEVELOPMENT_ENDS = dt.date(2025, 6, 30)


def read_admissions(hub: Path, path: Path) -> list[sw.Epicurve]:
    curves = sw.read_epicurves(
        path,
        count_column="value",
        location_column="location",
        population=hub / "auxiliary-data" / "locations.csv",
        on_error=lambda location, message: print(f"{path.name}, {location}: {message}"),
    )
    return [curve for curve in curves if curve.location != "US"]


def read_snapshots(hub: Path, first: dt.date, last: dt.date) -> sw.Snapshots:
    """The snapshots for these origins, and the ten weeks' before, which show revisions."""
    versions = []
    for path in sorted((hub / "auxiliary-data" / "target-data-archive").glob("*.csv")):
        named = re.fullmatch(r"target-hospital-admissions_(\d{4}-\d\d-\d\d)", path.stem)
        if named and first - 10 * WEEK <= (day := dt.date.fromisoformat(named[1])) <= last:
            versions.append([ending_on(curve, day) for curve in read_admissions(hub, path)])
    return sw.Snapshots.of(versions)


def ending_on(curve: sw.Epicurve, day: dt.date) -> sw.Epicurve:
    """A location whose last weeks are absent still gets forecasts for the hub's horizons."""
    curve = curve.until(day)
    absent = curve.days_to(day) // 7 + 1 - len(curve)
    return replace(curve, counts=np.append(curve.counts, [np.nan] * absent))


def read_peers(hub: Path, tasks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The forecasts of those peers that the clone holds, for the replayed tasks."""
    tables = {}
    for name in PEERS:
        try:
            tables[name] = sw.read_forecasts(hub / "model-output" / name, target=TARGET).merge(
                tasks
            )
        except sw.InputError as error:
            print(f"{name} is left out: {error}")
    return {name: table for name, table in tables.items() if len(table)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hub", type=Path)
    parser.add_argument("--ili", type=Path, help="ILINet by state, with unweighted_ili")
    parser.add_argument("--from", dest="first", type=dt.date.fromisoformat, required=True)
    parser.add_argument("--to", dest="last", type=dt.date.fromisoformat, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    started = time.perf_counter()
    first, last = args.first - WEEK, args.last - WEEK
    snapshots = read_snapshots(args.hub, first, last)
    final = args.hub / "target-data" / "target-hospital-admissions.csv"
    latest = list(snapshots.versions.values())[-1]
    observed = read_admissions(args.hub, final) if final.exists() else latest
    history = args.ili and sw.read_epicurves(
        args.ili, count_column="unweighted_ili", until=ILI_ENDS
    )
    replay = sw.backtest(
        observed,
        HORIZON,
        snapshots=snapshots,
        start=first,
        end=last,
        history=history or (),
        resume_in=args.out / ".dates",
        progress=True,
        **INFLUENZA,
    )
    ours = replay.to_frame()
    sw.write_hubverse(ours[ours["model"] != "baseline"], args.out, target=TARGET)
    print(f"{ours['origin'].nunique()} dates in {time.perf_counter() - started:.0f} s")

    if min(ours["date"]).date() > max(curve.end for curve in observed):
        print("No outcome is known yet, so nothing is scored.")
        return
    peers = read_peers(args.hub, ours[["location", "origin", "date"]].drop_duplicates())
    if PEERS[0] in peers:
        # As the hub does, score only the tasks that its baseline answered.
        tasks = peers[PEERS[0]][["location", "origin", "date"]].drop_duplicates()
        ours = ours[ours["model"] != "baseline"].merge(tasks)
    scores = sw.score(pd.concat([ours, *peers.values()], ignore_index=True), observed)
    if args.first <= DEVELOPMENT_ENDS:
        print("Development season: the settings were chosen with hindsight.")
    print(scores.sort_values("relative_wis").to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    try:
        main()
    except sw.InputError as error:
        raise SystemExit(f"Error: {error}") from None
