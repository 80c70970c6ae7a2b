"""Default forecasts of real outbreaks from every possible date, against a flat baseline.

Reads the outbreaks from the folder in ABM_SANDWICH_DATA.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

OUTBREAKS = {
    "Girardot": ("zika_girardot_2015.csv", {"population": 102_225}),
    "Yap": ("zika_yap_2007.csv", {"population": 7_391}),
    "Kikwit": ("ebola_kikwit_1995.csv", {"population": 200_000, "reported_column": "reporting"}),
}
# The fewest reports that the calibrators cover, and the horizon, by the days in a step.
SHAPES = {1: (10, 14), 7: (4, 4)}


def replay(curve: sw.Epicurve) -> pd.DataFrame:
    least, horizon = SHAPES[curve.step_days]
    start = curve.day_at(np.flatnonzero(~np.isnan(curve.counts))[least - 1])
    table = sw.backtest([curve], horizon, start=start, every=1, progress=True).to_frame()
    return table[table["model"].isin(["baseline", "sandwich"])]


def main() -> None:
    if "ABM_SANDWICH_DATA" not in os.environ:
        raise SystemExit("Set ABM_SANDWICH_DATA to the folder that holds outbreaks/.")
    folder = Path(os.environ["ABM_SANDWICH_DATA"]) / "outbreaks"
    curves = [
        replace(sw.read_epicurves(folder / file, **options)[0], location=name)
        for name, (file, options) in OUTBREAKS.items()
    ]
    table = pd.concat(map(replay, curves), ignore_index=True)
    scores = pd.concat(
        [sw.score(table, curves, by="location"), sw.score(table, curves).assign(location="Pooled")]
    )
    columns = ["location", "tasks", "wis", "relative_wis", "coverage_90"]
    print(scores.query("model == 'sandwich'")[columns].round(3).to_string(index=False))
    print("Pooled targets: relative WIS at most 0.85, and 90% coverage of at least 0.8.")

    [school] = sw.read_epicurves(
        folder / "influenza_england_1978_school.csv", count_column="in_bed", population=763
    )
    fit = sw.calibrate(school, sw.Model.preset("daily-prevalence")).fit()
    inside = fit["count"].between(fit["lower"], fit["upper"]).sum()
    print(f"Boarding school: the 90% band holds {inside} of {len(school)} points (at least 12).")


if __name__ == "__main__":
    main()
