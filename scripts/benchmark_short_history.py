"""Default forecasts of flu admissions from 30 weeks of data: no history, snapshots or known ranges.

This is what a new disease would get. Reads the hub from the folder in ABM_SANDWICH_DATA.
"""

import datetime as dt
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
from flusight import HORIZON, read_admissions, read_peers, read_snapshots

import abm_sandwich as sw

WEEKS = 30
SEASONS = {"2023-24": ("2023-10-07", "2024-04-27"), "2024-25": ("2024-11-16", "2025-05-24")}


def last_weeks(curve: sw.Epicurve) -> sw.Epicurve:
    return replace(curve, counts=curve.counts[-WEEKS:], start=curve.day_at(len(curve) - WEEKS))


def main() -> None:
    hub = Path(os.environ["ABM_SANDWICH_DATA"]) / "flusight"
    observed = read_admissions(hub, hub / "target-data" / "target-hospital-admissions.csv")
    for season, ends in SEASONS.items():
        first, last = map(dt.date.fromisoformat, ends)
        versions = read_snapshots(hub, first, last).versions
        dates = [day for day in versions if day >= first][::2]
        results = [sw.run_sandwich(list(map(last_weeks, versions[day])), HORIZON) for day in dates]
        ours = pd.concat([result.to_table() for result in results])
        peers = read_peers(hub, ours[["location", "origin", "date"]].drop_duplicates())
        scores = sw.score(pd.concat([ours, *peers.values()], ignore_index=True), observed)
        shown = scores[["model", "tasks", "relative_wis", "coverage_95"]].round(3)
        print(f"{season}, every other date", shown.to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
