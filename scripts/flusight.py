"""Replay the CDC's FluSight challenge from a clone of its hub, and score the replay.

Each reference date sees only the admissions that had been published before it. The method was
developed with 2023-24 and 2024-25 in view: scores on those two are development scores.
If it is cut off, the same command goes on where it stopped.
"""

import argparse
import datetime as dt
import time
from functools import cache, partial
from pathlib import Path

import pandas as pd

import abm_sandwich as sw
from abm_sandwich.data.history import history_panel
from abm_sandwich.evaluation.digest import code_digest, digest
from abm_sandwich.evaluation.kept import kept_table
from abm_sandwich.files import write_csv
from abm_sandwich.hubs.config import Hub
from abm_sandwich.hubs.questions import observed_targets
from abm_sandwich.hubs.sources import HubData
from abm_sandwich.hubs.submission import submission

TARGET = "wk inc flu hosp"
WEEK = dt.timedelta(weeks=1)
# COVID-19 swamped influenza-like illness from then on.
ILI_ENDS = "2020-02-29"
PEERS = ("FluSight-baseline", "FluSight-ensemble", "UMass-flusion", "PSI-PROF")
DEVELOPMENT_ENDS = dt.date(2025, 6, 30)


def admissions(hub: Hub, data: HubData, day: dt.date = dt.date.max) -> sw.Snapshots | None:
    observed = observed_targets(hub.round(max(hub.rounds)))
    return data.series(next(each for each in observed if each.name == TARGET), observed, day)


def read_peers(hub: Path, tasks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The forecasts of those peers that the clone holds, for the replayed tasks."""
    tables = {}
    for name in PEERS:
        try:
            table = sw.read_forecasts(hub / "model-output" / name, target=TARGET)
            tables[name] = table.merge(tasks)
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

    started, hub = time.perf_counter(), Hub(args.hub)
    data = HubData(hub)
    known = {
        date: snapshots
        for date in sorted(hub.rounds)
        if args.first <= date <= args.last
        and (snapshots := admissions(hub, data, hub.round(date).cutoff))
        and date - WEEK in snapshots.versions
    }
    if not known:
        raise sw.InputError("No round in that range has a snapshot from the week before it.")
    ili = []
    if args.ili:
        ili = sw.read_epicurves(args.ili, count_column="unweighted_ili", until=ILI_ENDS)

    @cache
    def heads() -> list[sw.Corrector | None]:
        history = history_panel(ili, sw.Panel.of(known[min(known)][-1]))
        return [None, sw.train_corrector(history, disease="flu", progress=True)] if ili else [None]

    def replayed(date: dt.date) -> pd.DataFrame:
        table = submission(hub, data, date, [TARGET], samples=False, corrector=heads()).table
        return table.query("horizon >= 0 and location != 'US'")

    tables, method = [], digest(ili, code_digest())
    for date, snapshots in known.items():
        name = f"{date}-{digest(snapshots[-1], len(snapshots), method)}"
        tables.append(kept_table(args.out / ".dates", name, partial(replayed, date)))
        write_csv(tables[-1], args.out / "sandwich" / f"{date}-sandwich.csv")
    print(f"{len(tables)} dates in {time.perf_counter() - started:.0f} s")

    ours = sw.read_forecasts(pd.concat(tables).assign(model_id="sandwich"))
    observed = admissions(hub, data)[-1]
    if min(ours["date"]).date() > max(curve.end for curve in observed):
        print("No outcome is known yet, so nothing is scored.")
        return
    peers = read_peers(args.hub, ours[["location", "origin", "date"]].drop_duplicates())
    if PEERS[0] in peers:
        # As the hub does, score only the tasks that its baseline answered.
        ours = ours.merge(peers[PEERS[0]][["location", "origin", "date"]].drop_duplicates())
    scores = sw.score([ours, *peers.values()], observed)
    if args.first <= DEVELOPMENT_ENDS:
        print("Development season: the method was chosen with hindsight.")
    print(scores.sort_values("relative_wis").to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    try:
        main()
    except sw.InputError as error:
        raise SystemExit(f"Error: {error}") from None
