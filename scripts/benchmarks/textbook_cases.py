"""The default settings on textbook epidemics, from the simulator in tests/textbook.py."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import textbook

POPULATIONS = (300_000, 1_000_000, 10_000_000)


def plain_growth(outbreaks: int, rng: np.random.Generator) -> None:
    rows, rts = [], []
    for _ in range(outbreaks):
        growth = textbook.plain_growth(rng, int(rng.choice(POPULATIONS)))
        truth = growth.epidemic
        curve = sw.Epicurve(growth.reports, "2026-01-05", population=truth.population)
        cut = sw.Intervention(start=curve.day_at(len(curve)), contact_scale=0.6)
        total = growth.total(14, rng)
        truths = {"baseline": total, "averted": total - growth.total(14, rng, 0.6)}
        totals = sw.run_sandwich(curve, 14, interventions=[cut]).totals()
        rows.append(totals.assign(truth=totals["total"].map(truths)).dropna())
        if truth.latent_days:
            periods = {"infectious_days": truth.infectious_days, "latent_days": truth.latent_days}
            rts.append(
                np.quantile(sw.calibrate(curve, **periods).draws["Rt"], [0.05, 0.95]) / truth.rt
            )
    table = pd.concat(rows).query("model in ('abm', 'sandwich')")
    table["covered"] = table["truth"].between(table["lower"], table["upper"])
    table["ratio"] = table["median"] / table["truth"]
    print("Plain growth: the share that 90% intervals hold, and median ÷ truth")
    print(table.groupby(["model", "total"]).agg({"covered": "mean", "ratio": "median"}).round(2))
    lower, upper = np.transpose(rts)
    print(
        f"SEIR with both periods: Rt's interval holds {np.mean((lower <= 1) & (upper >= 1)):.0%}; "
        f"upper ÷ lower has median {np.median(upper / lower):.2f}, and is under 1.6 in "
        f"{np.mean(upper / lower < 1.6):.0%}"
    )


def steady_counts(series: int, rng: np.random.Generator) -> None:
    for name, step, lengths in (("daily", 1, (28, 120)), ("weekly", 7, (12, 60))):
        curves = [
            sw.Epicurve(
                rng.poisson(np.exp(rng.uniform(1, 6.5)), rng.integers(*lengths)),
                step_days=step,
                population=int(rng.choice(POPULATIONS)),
            )
            for _ in range(series)
        ]
        chances = np.array([np.mean(p.draws["Rt"] < 1) for p in sw.calibrate(curves)])
        print(
            f"Steady {name} counts: the chance of shrinking averages {chances.mean():.2f}, "
            f"and a trend is very likely in {np.mean(np.abs(chances - 0.5) >= 0.4):.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outbreaks", type=int, default=300)
    count, rng = parser.parse_args().outbreaks, np.random.default_rng(2027)
    plain_growth(count, rng)
    steady_counts(count, rng)


if __name__ == "__main__":
    main()
