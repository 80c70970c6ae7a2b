"""Correct real teams' FluSight forecasts, with the counts as they stood at each date.

Reads the hub from the folder in ABM_SANDWICH_DATA. Name teams to run only those.
"""

import os
import sys
from pathlib import Path

import pandas as pd

import abm_sandwich as sw

HUB = Path(os.environ["ABM_SANDWICH_DATA"]) / "flusight"
TEAMS = ("PSI-PROF", "MOBS-GLEAM_FLUH", "CEPH-Rtrend_fluH", "FluSight-ensemble")


def main() -> None:
    options = {"population": HUB / "auxiliary-data" / "locations.csv", "count_column": "value"}
    options |= {"location_column": "location", "on_error": lambda *_: None}
    observed = sw.read_epicurves(HUB / "target-data" / "target-hospital-admissions.csv", **options)
    snapshots = sw.read_snapshots(HUB / "auxiliary-data" / "target-data-archive", **options)
    for team in sys.argv[1:] or TEAMS:
        table = sw.read_forecasts(next(HUB.glob(f"*/{team}")), target="wk inc flu hosp")
        has_snapshot = table["origin"].dt.date.isin(list(snapshots.versions))
        table = table[has_snapshot & (table["location"] != "US") & (table["horizon"] <= 4)]
        both = sw.correct(table, observed, snapshots=snapshots).backtest
        seasons = (both["origin"] - pd.DateOffset(months=6)).dt.year
        for name, rows in [*both.groupby(seasons), ("all", both)]:
            scores = sw.score(rows, observed, baseline=team).set_index("model")
            before, after = scores.loc[team], scores.loc[f"{team}-corrected"]
            print(
                f"{team}, {name}: {after['relative_wis']:.3f} of its WIS on {after['tasks']:,.0f} "
                f"tasks; 95% coverage {before['coverage_95']:.0%} to {after['coverage_95']:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
