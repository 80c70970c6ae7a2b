"""The discrete SIR example as a test of the sandwich. All data are synthetic.

(a) The ABM's mean beside the discrete SIR. (b) A calibrator's interval for the cases after a 70%
cut in contacts, beside the point fit. (c) Whether the three heads still answer to that cut.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from worked_example import (
    BETA,
    CUT,
    FUTURE,
    GAMMA,
    HORIZON,
    LOG_NOISE,
    OBSERVED,
    POPULATION,
    SEED,
    run_experiment,
    true_incidence,
)

import abm_sandwich as sw
from abm_sandwich.compartmental import fit_sir, simulate_sir

PRIORS = {
    "beta": {"uniform": [0.05, 1]},
    "gamma": {"uniform": [0.02, 0.5]},
    "initial_infectious": {"loguniform": [1, 1000]},
}
TRANSMISSION = 0.25
RUNS = 40_000
NOISE_SEEDS = 200
OTHER_OUTBREAKS = 400


def abm_against_discrete(ax: Axes) -> dict[str, float]:
    """Compare one step of both models. Their ratio should be 1 − x/(1 + p) for small x."""
    population, runs = 10_000_000, 400
    infectious = (population * np.geomspace(0.001, 0.4, 12)).astype(int)
    abm = sw.simulate(
        population=population,
        days=1,
        infectious=infectious.repeat(runs),
        contact_rate=BETA / TRANSMISSION,
        transmission_rate=TRANSMISSION,
        recovery_rate=GAMMA,
        seed=1,
    ).incidence.reshape(-1, runs)
    discrete = [
        simulate_sir(
            population=population, initial_infectious=start, beta=BETA, gamma=GAMMA, steps=1
        )[0]
        for start in infectious
    ]
    x, ratio = BETA * infectious / population, abm.mean(axis=1) / discrete
    ax.plot(x, 1 - x / (1 + TRANSMISSION), color="black", label="1 − x / (1 + p)")
    ax.plot(x, ratio, "o", color="#0072B2", label="ABM's mean")
    ax.set(xscale="log", xlabel="x = β·I/N", ylabel="Incidence ÷ the discrete SIR's")
    ax.set_title("(a) The ABM departs by the x² term")
    ax.legend()
    _, slope, intercept = np.polyfit(x, ratio, 2)
    return {"ratio_at_zero": intercept, "slope": slope, "predicted_slope": -1 / (1 + TRANSMISSION)}


def noisy_reports(parameters: dict[str, float], seed: int) -> np.ndarray:
    incidence = simulate_sir(population=POPULATION, steps=OBSERVED, **parameters)
    return incidence * np.exp(LOG_NOISE * np.random.default_rng(seed).standard_normal(OBSERVED))


def paths_ahead(draws: dict[str, np.ndarray], cut: float) -> np.ndarray:
    """Simulate the incidence (draws, horizon) after the reports, with contacts × `cut`."""
    multiplier = np.repeat([1.0, cut], [OBSERVED, HORIZON])
    runs = (
        dict(zip(PRIORS, values, strict=True))
        for values in zip(*map(draws.get, PRIORS), strict=True)
    )
    options = {"population": POPULATION, "steps": multiplier.size, "contact_multiplier": multiplier}
    return np.array([simulate_sir(**options, **run)[FUTURE] for run in runs])


def train(gamma: object) -> sw.Calibrator:
    model = sw.Model(dynamics=noisy_reports, days=OBSERVED, priors=PRIORS | {"gamma": gamma})
    bank = sw.simulate_bank(model, RUNS, seed=1, n_jobs=1, progress=True)
    # The reports come from the model itself, so the check by simulation is not needed.
    return replace(sw.train_calibrator(bank, seed=2, progress=True), can_simulate=False)


def intervals_over_seeds(calibrators: dict[str, sw.Calibrator], ax: Axes) -> dict[str, object]:
    truth, clean = true_incidence(CUT)[FUTURE].sum(), true_incidence(CUT)[:OBSERVED]
    noises = [np.random.default_rng(seed).standard_normal(OBSERVED) for seed in range(NOISE_SEEDS)]
    curves = [sw.Epicurve(clean * np.exp(LOG_NOISE * noise)) for noise in noises]
    fits = [fit_sir(curve, population=POPULATION) for curve in curves]
    points = np.array([fit.forecast(HORIZON, contact_multiplier=CUT).sum() for fit in fits])
    is_far = np.abs(np.log(points / truth)) > np.log(1.8)
    results: dict[str, object] = {"truth": truth, "point_fit_out_about_twofold": is_far.mean()}
    for (name, calibrator), colour in zip(calibrators.items(), ("#56B4E9", "#D55E00"), strict=True):
        totals = [
            paths_ahead(p.draws, CUT).sum(axis=1)
            for p in sw.calibrate(curves, calibrator, draws=300)
        ]
        low, high = np.quantile(totals, [0.05, 0.95], axis=1)
        holds = (low <= truth) & (truth <= high)
        results[name] = {
            "coverage_90": holds.mean(),
            "coverage_90_where_point_fit_is_out": holds[is_far].mean(),
            "median_width": np.median(high - low),
        }
        ax.vlines(
            range(40),
            low[:40],
            high[:40],
            colour,
            lw=3,
            label=f"90% interval, {name.replace('_', ' ')}",
        )
    ax.plot(points[:40], "kx", label="Point fit")
    ax.axhline(truth, color="black", lw=1, label="Truth")
    ax.set(xlabel="Noise seed", ylabel="Cases in weeks 25–44", yscale="log", ylim=(2e3, 2e5))
    ax.set_title("(b) Intervals where the point fit misses")
    ax.legend(ncols=2, fontsize="small")
    return results


def heads_under_the_cut(calibrator: sw.Calibrator, ax: Axes) -> dict[str, dict[str, float]]:
    """Train the heads on other simulated outbreaks, and forecast the cut with each."""
    rng = np.random.default_rng(3)
    others = calibrator.model.sample(rng, OTHER_OUTBREAKS)
    reports = [
        noisy_reports({name: others[name][run] for name in PRIORS}, run)
        for run in range(OTHER_OUTBREAKS)
    ]
    example = run_experiment(SEED)
    *past, present = sw.calibrate(
        [sw.Epicurve(r) for r in [*reports, example.reports]], calibrator, draws=200
    )

    def features(posterior: sw.Posterior) -> pd.DataFrame:
        logs, median = (
            np.log1p(posterior.curve.counts),
            np.median(paths_ahead(posterior.draws, 1), axis=0),
        )
        recent = {f"weeks_{-start}": logs[start:][:4].mean() for start in (-4, -8, -12, -20)}
        return pd.DataFrame({"abm": np.log1p(median), "horizon": np.arange(HORIZON), **recent})

    inputs, outcomes = pd.concat(map(features, past)), np.log1p(paths_ahead(others, 1)).ravel()
    baseline, changed = (paths_ahead(present.draws, cut) for cut in (1, CUT))
    effect = np.median(changed, axis=0) / np.median(baseline, axis=0)
    paths = {"ABM": np.median(baseline, axis=0)}
    for head in (sw.ErrorCorrection(), sw.PredictionsAsFeature(), sw.MechanisticPenalty()):
        paths[type(head).__name__] = np.expm1(head.fit(inputs, outcomes).predict(features(present)))
    pairs = {name: (path, path * effect) for name, path in paths.items()}
    pairs["AR(1)"] = (example.forecasts["ar"],) * 2
    pairs["Truth"] = tuple(true_incidence(cut)[FUTURE] for cut in (1, CUT))

    colours = ("#0072B2", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "black")
    for (name, (without, under)), colour in zip(pairs.items(), colours, strict=True):
        ax.plot(FUTURE, without, ":", color=colour)
        ax.plot(FUTURE, under, color=colour, label=name)
    ax.set(xlabel="Week", ylabel="Cases a week", yscale="log", xticks=FUTURE[::5])
    ax.set_title("(c) With the cut, and without (dotted)")
    ax.legend(fontsize="small", loc="lower left")
    return {name: {"baseline": a.sum(), "cut": b.sum()} for name, (a, b) in pairs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/validation"))
    out = parser.parse_args().out
    figure = Figure(figsize=(16, 4.6), layout="constrained")
    axes = figure.subplots(1, 3)
    calibrators = {"gamma_unknown": train(PRIORS["gamma"]), "gamma_known": train(GAMMA)}
    results = {
        "abm_against_discrete": abm_against_discrete(axes[0]),
        "intervals": intervals_over_seeds(calibrators, axes[1]),
        "heads": heads_under_the_cut(calibrators["gamma_unknown"], axes[2]),
    }
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "validation.png", dpi=110)
    text = json.dumps(results, indent=2)
    (out / "results.json").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
