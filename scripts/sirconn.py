"""Calibrate the fully connected SIR from a bank of runs, and draw predicted against true.

Of 20,000 runs, 70% are trained on. Errors are measured on a second bank, which nothing else sees.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import abm_sandwich as sw
from abm_sandwich.report import plot_ranks, plot_recovery

TASKS = ("sirconn", "sirconn-recoveries", "bilstm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=TASKS, default="sirconn")
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--out", type=Path, default=Path("out/sirconn"))
    args = parser.parse_args()

    model = sw.Model.preset(args.task)
    bank = sw.simulate_bank(model, args.runs, seed=1)
    started = time.perf_counter()
    calibrator = sw.train_calibrator(bank, seed=2, held_out=0.3, progress=True)
    print(f"Training took {time.perf_counter() - started:.0f} s")

    test = sw.simulate_bank(model, 10_000, seed=3)
    scores = sw.accuracy(calibrator, test)
    print(scores.to_string(index=False, float_format="{:.4g}".format))

    recovered, ranks = sw.recovery(calibrator, test), sw.rank_histograms(calibrator, test)
    figure = Figure(figsize=(3.4 * len(scores), 6), layout="constrained")
    axes = figure.subplots(2, len(scores), height_ratios=(2, 1))
    for name, (above, below) in zip(scores["parameter"], np.transpose(axes), strict=True):
        plot_recovery(recovered, name, ax=above)
        plot_ranks(ranks, name, ax=below)
    args.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.out / f"{args.task}.png", dpi=110)
    scores.to_csv(args.out / f"{args.task}.csv", index=False)


if __name__ == "__main__":
    main()
