"""Recover β, γ and μ of a synthetic SIRD epidemic with a disease-informed neural network.

Writes results.json, parameters.csv and trajectories.png.
"""

import json
from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from abm_sandwich.compartmental import fit_dinn, sird

TRUTH = {"beta": 0.5, "gamma": 0.2, "mu": 1 / 14}
INITIAL = {"S": 0.999, "I": 0.001, "R": 0.0, "D": 0.0}
COLOURS = {"S": "#56B4E9", "I": "#E69F00", "R": "#009E73", "D": "#CC79A7"}


def draw(true: pd.DataFrame, learned: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    ax = figure.subplots()
    for name, colour in COLOURS.items():
        ax.plot(true["day"], true[name], color=colour, linewidth=4, label=f"{name}, true")
    lines = ax.plot(learned, "--", color="black", linewidth=1.2)
    lines[0].set_label("Learned")
    ax.set(xlabel="Day", ylabel="Share of the population")
    ax.set_title("A synthetic SIRD epidemic, and the network's trajectories")
    ax.legend(ncols=5, loc="upper right")
    return figure


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def main(out: Path, seed: int) -> None:
    true = sird().solve(np.arange(161), initial=INITIAL, parameters=TRUTH)
    fit = fit_dinn(true, sird(), initial=INITIAL, seed=seed)
    table = pd.DataFrame({"true": TRUTH, "learned": fit.parameters}).rename_axis("parameter")
    table["error_percent"] = 100 * (table["learned"] / table["true"] - 1).abs()

    out.mkdir(parents=True, exist_ok=True)
    results = {**fit.parameters, "converged": fit.converged, "losses": fit.losses}
    (out / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    table.to_csv(out / "parameters.csv")
    draw(true, fit.trajectories).savefig(out / "trajectories.png", dpi=130)
    print(table.to_string(float_format="{:.9g}".format))
    print("Losses:", ", ".join(f"{name} {loss:.1e}" for name, loss in fit.losses.items()))
    print(*fit.warnings or ["The fit converged."], sep="\n")


if __name__ == "__main__":
    main()
