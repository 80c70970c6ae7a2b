"""Correct PSI-PROF's FluSight forecasts, with the counts as they stood at each date.

Reads the hub from the folder in ABM_SANDWICH_DATA.
"""

import datetime as dt
import os
from pathlib import Path

from flusight import TARGET

import abm_sandwich as sw

MODEL = "PSI-PROF"
SEASONS = {"2023-24": (2023, 2024), "2024-25": (2024, 2025)}


def main() -> None:
    hub = Path(os.environ["ABM_SANDWICH_DATA"]) / "flusight"
    vintages = sw.read_snapshots(
        hub / "target-data" / "time-series.csv", population=hub / "auxiliary-data" / "locations.csv"
    )
    observed = [curve for curve in vintages[-1] if curve.location != "US"]
    forecasts = sw.read_forecasts(hub / "model-output" / MODEL, target=TARGET)
    for season, years in SEASONS.items():
        first, last = (dt.date(year, 7, 1) for year in years)
        snapshots = vintages.as_of(last)
        known = forecasts[forecasts["origin"].dt.date.isin(snapshots.versions)]
        correction = sw.correct(known, observed, snapshots=snapshots, progress=True)
        this_season = correction.backtest[correction.backtest["origin"].dt.date >= first]
        scores = sw.score(this_season, observed, baseline=MODEL)
        print(season, scores.round(3).to_string(index=False), correction.verdict, sep="\n")


if __name__ == "__main__":
    main()
