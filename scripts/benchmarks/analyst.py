"""Rt by date, peaks, measles in a school and thresholds, against truths made elsewhere."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import real_rounds

import abm_sandwich as sw

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import textbook

# Cori's method has no estimate before its first window is full.
FIRST_DAY = 10
# Thresholds, as multiples of the last count.
MULTIPLES = (0.75, 1, 1.25, 1.5, 2, 3)


def periods(epidemic: textbook.Epidemic) -> dict[str, float]:
    return {"infectious_days": epidemic.infectious_days, "latent_days": float(epidemic.latent_days)}


def lockdowns(outbreaks: int, rng: np.random.Generator) -> None:
    rows = []
    for _ in range(outbreaks):
        epidemic, reports, truth = textbook.lockdown(rng)
        curve = sw.Epicurve(reports, 0, population=epidemic.population)
        rt = sw.rt_by_date(sw.calibrate(curve, **periods(epidemic))).query(f"date >= {FIRST_DAY}")
        cori, days = textbook.cori(reports, **periods(epidemic)), rt["date"].to_numpy()
        centred = cori[np.minimum(days + 3 + epidemic.latent_days, len(cori) - 1)]
        rows.append(
            {
                "error": np.mean(np.abs(rt["median"] - truth[days])),
                "covered": np.mean((rt["lower"] <= truth[days]) & (truth[days] <= rt["upper"])),
                "Cori's error": np.mean(np.abs(cori[days] - truth[days])),
                "with its lag undone": np.mean(np.abs(centred - truth[days])),
            }
        )
    print("Rt by date through a lockdown and a reopening")
    print(pd.DataFrame(rows).mean().round(3).to_string())


def peaks(outbreaks: int, rng: np.random.Generator) -> None:
    rows = []
    for _ in range(outbreaks):
        epidemic, reports, share = textbook.whole_epidemic(rng)
        seen = int(np.argmax(reports >= reports.max() / 3))
        curve = sw.Epicurve(reports[:seen], 0, population=epidemic.population)
        truths = {
            "peak_size": reports.max(),
            "peak_date": reports.argmax(),
            "final_size": reports.sum(),
        }
        for horizon in (90, 180):
            result = sw.run_sandwich(curve, horizon, reported_share=share, **periods(epidemic))
            table = result.summary().query("scenario == 'baseline'")
            rows.append(table.assign(horizon=horizon, truth=table["quantity"].map(truths)))
    table = pd.concat(rows).dropna(subset="truth")
    median, lower, upper = (table[end].astype(float) for end in ("median", "lower", "upper"))
    table["answered"] = median.notna()
    table["bounded"] = upper.notna()
    table["covered"] = table["truth"].between(lower, upper.fillna(np.inf))
    table["within half"] = (median / table["truth"]).between(0.5, 1.5)
    print("A plain epidemic, seen up to a third of its peak. No answer counts as a miss.")
    columns = ["answered", "bounded", "covered", "within half"]
    print(table.groupby(["horizon", "quantity"])[columns].mean().round(2))


def measles(outbreaks: int, rng: np.random.Generator) -> None:
    rows, most = [], 0.0
    for _ in range(outbreaks):
        school = textbook.school_measles(rng)
        truths = {"baseline": school.total(150, rng)}
        school.epidemic.vaccinate(0.7, rng)
        truths["intervention"] = school.total(150, rng)
        result = sw.run_sandwich(
            sw.Epicurve(school.reports, population=900),
            150,
            interventions=[sw.Vaccination(start=46, share=0.7)],
            disease="measles",
            immune=0.8,
            reported_share=1,
        )
        totals = result.totals()
        rows.append(totals.assign(truth=totals["total"].map(truths)).dropna())
        for paths in result.forecasts[0].trajectories().values():
            most = max(most, school.reports.sum() + paths.totals().max())
    table = pd.concat(rows).query("model in ('abm', 'sandwich')")
    table["covered"] = table["truth"].between(table["lower"], table["upper"])
    table["too low"] = table["truth"] > table["upper"]
    print(f"Measles in a school, 150 days. The largest path has {most:.0f} of 180 possible cases.")
    print(table.groupby(["model", "total"])[["covered", "too low"]].mean().round(2))


def thresholds(every: int, has_vintages: bool) -> None:
    archive = real_rounds.data_folder() / "flusight" / "auxiliary-data" / "target-data-archive"
    rows, snapshots = [], sw.read_snapshots(archive) if has_vintages else None
    for done in (done for year in (2023, 2024) for done in real_rounds.flusight(year, every=every)):
        earlier = snapshots.before(done.curves[0].end) if snapshots else ()
        result = sw.run_sandwich(done.curves, done.horizon, earlier=earlier)
        names = [curve.location for curve in done.curves]
        highest = pd.Series(done.truth.max(axis=1), names)
        last = pd.Series([curve.counts[-1] for curve in done.curves], names).dropna()
        last = last[[f.curve.location for f in result.forecasts if f.curve.location in last]]
        for multiple in MULTIPLES:
            table = result.summary(threshold=dict(multiple * last))
            table = table.query("scenario == 'baseline' and quantity == 'threshold_chance'")
            chances = table.set_index("location")["chance"]
            excess = highest - multiple * last
            rows.append(pd.DataFrame({"chance": chances, "excess": excess}).dropna())
    table = pd.concat(rows, ignore_index=True).eval("happened = excess > 0")
    fifths = table.groupby(np.minimum(table["chance"] * 5, 4).astype(int) + 1)
    print("FluSight: the chance of passing a threshold within four weeks, by fifth of its range")
    print(fifths[["chance", "happened"]].mean().round(2).assign(forecasts=fifths.size()))


def main() -> None:
    simulated = {"lockdowns": lockdowns, "peaks": peaks, "measles": measles}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(simulated)} and thresholds.")
    parser.add_argument("--outbreaks", type=int, default=100)
    parser.add_argument("--every", type=int, default=3, help="Weeks between FluSight's dates.")
    parser.add_argument("--vintages", action="store_true", help="Nowcast FluSight's last counts.")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    for part in options.parts or [*simulated, "thresholds"]:
        if part == "thresholds":
            thresholds(options.every, options.vintages)
        else:
            simulated[part](options.outbreaks, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
