"""The ABM by itself: its skill on real series, its long bounds, and its scenarios.

The scenarios' truths come from the simulators in tests/, which share no code with the package.
"""

import argparse
import datetime as dt
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from real_rounds import SETS, flusight

import abm_sandwich as sw

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import seasonal
import textbook

WEEKLY_SETS = ("flu-2023", "flu-2024", "chickenpox", "cholera", "dengue")


def forecasts(curves: list[sw.Epicurve], horizon: int, **options) -> list[sw.Forecast]:
    return [sw.forecast(p, horizon) for p in sw.calibrate(curves, **options)]


def skill(name: str, every: int, **options) -> None:
    ours, baseline, covered = 0.0, 0.0, []
    for done in list(SETS[name]())[::every]:
        made = forecasts(done.curves, done.horizon, **options)
        quantiles = np.array([forecast.quantiles["abm"] for forecast in made])
        known = ~np.isnan(done.truth + done.baseline)
        ours += sw.weighted_interval_score(done.truth, quantiles)[known].sum()
        baseline += done.baseline[known].sum()
        covered += list(
            ((quantiles[..., 1] <= done.truth) & (done.truth <= quantiles[..., -2]))[known]
        )
    print(
        f"{name}: WIS ÷ the baseline's {ours / baseline:.3f}, 95% coverage {np.mean(covered):.0%}"
    )


def long_bounds(**options) -> None:
    """The upper bound of 26 weeks' total in autumn, over the place's worst year so far."""
    ratios = []
    for season in (2023, 2024):
        for done in [r for r in flusight(season) if r.curves[0].end.month in (10, 11)][::2]:
            for forecast in forecasts(done.curves, 26, **options):
                worst = pd.Series(forecast.curve.counts).rolling(52, min_periods=1).sum().max()
                ratios.append(forecast.totals()["upper"].max() / worst)
    print(f"26-week upper bound ÷ worst year: ninth decile {np.quantile(ratios, 0.9):.1f}")


def scenarios(stream: str, count: int, model: str, **options) -> None:
    rng, rows = np.random.default_rng(2027), []
    for _ in range(count):
        if stream == "admissions":
            step, horizon, disease, scales = 7, 16, "flu", (1.2, 0.85)
            counts, people, truths = seasonal.flu_admissions(rng, (1, *scales))
        else:
            step, horizon, disease, scales = 1, 21, "covid", (0.5,)
            counts, people, truths = seasonal.covid_deaths(rng, (1, *scales))
        start = seasonal.AUTUMN - dt.timedelta(step * (len(counts) - 1))
        curve = sw.Epicurve(counts, start, step, population=people, stream=stream)
        day = curve.end + dt.timedelta(1)
        plans = {f"× {s}": [sw.Intervention(start=day, contact_scale=s)] for s in scales}
        truth = {"baseline": truths[1]} | {f"× {s}": truths[s] for s in scales}
        truth |= {f"averted by × {s}": truths[1] - truths[s] for s in scales if s < 1}
        if model == "abm":
            posterior = sw.calibrate(curve, disease=disease, **options)
            totals = sw.forecast(posterior, horizon, scenarios=plans).totals()
        else:
            totals = sw.run_sandwich(
                curve, horizon, scenarios=plans, disease=disease, **options
            ).totals()
        rows.append(totals[totals["model"] == model].assign(truth=totals["total"].map(truth)))
    table = pd.concat(rows).dropna(subset="truth")
    table["covered"] = table["truth"].between(table["lower"], table["upper"])
    table[["median", "upper"]] = table[["median", "upper"]].div(table["truth"], axis=0)
    summary = table.groupby("total").agg({"median": "median", "upper": "median", "covered": "mean"})
    print(f"{stream}, {model}: median and upper bound ÷ truth, and 90% coverage")
    print(summary.round(2).to_string(header=False))


def rt_in_plain_growth(count: int, **options) -> None:
    """Sixty days of SEIR growth among a million people, with both periods given."""
    rng, covered = np.random.default_rng(2027), []
    while len(covered) < count:
        periods = {"infectious_days": rng.uniform(3, 8), "latent_days": rng.uniform(1, 5)}
        epidemic = textbook.Epidemic(
            rng.uniform(1.4, 2.6), *periods.values(), 10**6, 10**6 - 10, 10
        )
        reports = rng.binomial(epidemic.run(60, rng), rng.choice([1, 0.5, 0.2]))
        if reports[-7:].sum() > max(reports[-14:-7].sum(), 30):
            posterior = sw.calibrate(sw.Epicurve(reports, population=10**6), **periods, **options)
            lower, upper = np.quantile(posterior.draws["Rt"], [0.05, 0.95])
            covered.append(lower <= epidemic.rt <= upper)
    print(f"Rt in plain growth: 90% coverage {np.mean(covered):.0%}")


def main() -> None:
    parts = (*WEEKLY_SETS, "italy", "bounds", "admissions", "deaths", "rt")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--calibrator", help="a file to use in place of the packaged one")
    parser.add_argument("--model", default="abm", help="sandwich scores the corrected scenarios")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--every", type=int, default=1, help="use only every so many dates")
    parser.add_argument("--epidemics", type=int, default=100)
    args = parser.parse_args()
    options = {"calibrator": args.calibrator, "draws": args.draws}
    for part in args.parts:
        if part in SETS:
            skill(part, args.every, **options)
        elif part == "bounds":
            long_bounds(**options)
        elif part == "rt":
            rt_in_plain_growth(args.epidemics, **options)
        else:
            scenarios(part, args.epidemics, args.model, **options)


if __name__ == "__main__":
    main()
