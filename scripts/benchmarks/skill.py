"""The skill of the default forecast on real series, beside the ABM's, the hubs' and Chronos-2's.

Each forecast is given counts and populations, and no option. Scores are WIS over the baseline's.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from real_rounds import OUTBREAKS, SETS, Round

import abm_sandwich as sw
from abm_sandwich.model.model import PRESET_FOR_STEP

CONTEXT_WEEKS = 208
Forecaster = Callable[[Round], dict[str, np.ndarray]]


def ours(heads: Path | None, **options: object) -> Forecaster:
    def forecast(done: Round) -> dict[str, np.ndarray]:
        own = heads and heads / f"{PRESET_FOR_STEP[done.curves[0].step_days]}.safetensors"
        curves = [*done.curves, *done.beside]
        result = sw.run_sandwich(curves, done.horizon, corrector=own, ml_alone=True, **options)
        found = {forecast.curve.key: forecast.quantiles for forecast in result.forecasts}
        stale = np.full((done.horizon, len(sw.LEVELS)), np.nan)
        return {
            model: np.array([found.get(c.key, {}).get(model, stale) for c in done.curves])
            for model in ("sandwich", "abm", "ml")
        }

    return forecast


def chronos() -> Forecaster:
    """On the square roots of the counts, with cross-learning between the places."""
    import torch
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def forecast(done: Round) -> dict[str, np.ndarray]:
        roots = [torch.tensor(np.sqrt(c.counts[-CONTEXT_WEEKS:])).float() for c in done.curves]
        quantiles, _ = pipeline.predict_quantiles(
            roots, done.horizon, quantile_levels=list(sw.LEVELS), cross_learning=True
        )
        return {"chronos": np.sort(torch.cat(quantiles).numpy().clip(min=0) ** 2)}

    return forecast


def scored(rounds: list[Round], forecasters: list[Forecaster]) -> pd.DataFrame:
    """One row a task: each model's WIS, and whether the sandwich's intervals held the count."""
    tables = []
    for done in rounds:
        quantiles = {name: q for forecast in forecasters for name, q in forecast(done).items()}
        table = {name: sw.weighted_interval_score(done.truth, q) for name, q in quantiles.items()}
        for name, tail in (("cover 90", 2), ("cover 95", 1)):
            low, high = quantiles["sandwich"][..., tail], quantiles["sandwich"][..., -1 - tail]
            table[name] = (low <= done.truth) & (done.truth <= high)
        table |= {"baseline": done.baseline} | (
            {} if done.ensemble is None else {"ensemble": done.ensemble}
        )
        tables.append(pd.DataFrame({name: values.ravel() for name, values in table.items()}))
    return pd.concat(tables).dropna(subset="sandwich")


def summary(tasks: pd.DataFrame) -> pd.Series:
    coverage = tasks.filter(like="cover")
    ratios = tasks.drop(columns=[*coverage, "baseline"]).sum() / tasks["baseline"].sum()
    return pd.concat([pd.Series({"tasks": len(tasks)}), ratios, coverage.mean()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--chronos", action="store_true", help="needs the benchmark extra")
    parser.add_argument("--adapt", action=argparse.BooleanOptionalAction)
    parser.add_argument("--heads", type=Path, help="a folder that train_heads.py wrote")
    parser.add_argument("--draws", type=int, default=1_000)
    args = parser.parse_args()
    forecasters = [
        ours(args.heads, adapt=args.adapt, draws=args.draws),
        *([chronos()] if args.chronos else []),
    ]

    tasks = {}
    for name in args.sets:
        rounds, started = list(SETS[name]()), time.perf_counter()
        tasks[name] = scored(rounds, forecasters)
        print(f"{name}: {len(rounds)} dates in {time.perf_counter() - started:.0f} s", flush=True)
    if all(name.lower() in tasks for name in OUTBREAKS):
        tasks["three outbreaks"] = pd.concat([tasks[name.lower()] for name in OUTBREAKS])
    table = pd.DataFrame({name: summary(rows) for name, rows in tasks.items()}).T
    for other in ("abm", "chronos"):
        if other in table:
            table[f"÷ {other}"] = table["sandwich"] / table[other]
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
