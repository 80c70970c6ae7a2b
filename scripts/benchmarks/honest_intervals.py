"""Are the packaged calibrators' intervals honest on series from their own models?

It gives the coverage of Rt and of forecasts (by randomised PIT) in bands of length and of
population, and how often the checks fire.
"""

import argparse

import numpy as np
import pandas as pd

import abm_sandwich as sw

# The horizon, and the edges of the bands of reported points.
MODELS = {"daily": (14, (10, 21, 50, 85)), "weekly": (4, (4, 9, 20, 33))}
POPULATIONS = (100, 1e4, 1e6, 1e8, 2e9)
CHECKED = 2_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12_000)
    runs = parser.parse_args().runs
    for name, (horizon, lengths) in MODELS.items():
        model = sw.Model.preset(name)
        bank = sw.simulate_bank(model, runs, seed=3)
        block = bank.read(0, runs)
        counts = block.curves[:, 0, model.earlier_weeks :]
        points, population = (~np.isnan(counts)).sum(axis=1), block.values["population"]

        table = sw.recovery(sw.calibrator_for(model), bank, horizon=horizon)
        table = table[(table["parameter"] == "Rt") | table["parameter"].str.startswith("step")]
        table = table[points[table["run"]] >= lengths[0]]
        table = table.assign(
            of=np.where(table["parameter"] == "Rt", "Rt", "forecast"),
            points=pd.cut(points[table["run"]], lengths, right=False),
            population=pd.cut(population[table["run"]], POPULATIONS, right=False),
            within_50=100 * table["rank"].between(0.25, 0.75),
            within_90=100 * table["rank"].between(0.05, 0.95),
        )
        worst = 0.0
        for band in ("points", "population"):
            coverage = table.pivot_table(["within_50", "within_90"], band, "of", observed=True)
            print(f"\n{name}", coverage.round(1).to_string(), sep="\n")
            worst = max(worst, *((coverage[f"within_{n}"] - n).abs().max().max() for n in (50, 90)))
        print(f"Furthest from nominal: {worst:.1f} points")

        curves = [
            sw.Epicurve(counts[run], step_days=model.step_days, population=population[run])
            for run in np.flatnonzero(points >= lengths[0])[:: runs // CHECKED or 1]
        ]
        flags = pd.Series([posterior.check.flag for posterior in sw.calibrate(curves, draws=20)])
        shares = {
            flag: f"{(flags == flag).mean():.1%}" for flag in ("misfit", "outlier", "incomplete")
        }
        print(f"Flagged, of {len(curves):,} series: {shares}")


if __name__ == "__main__":
    main()
