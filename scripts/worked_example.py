"""Two models, one intervention: a discrete SIR and an AR(1) forecast a 70% cut in contacts.

All data are synthetic. Writes results.json, four tables and five figures.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_sandwich.compartmental import (
    LogAutoregression,
    SIRFit,
    fit_log_autoregression,
    fit_sir,
    profile_gamma,
    simulate_sir,
)

POPULATION, INITIAL_INFECTIOUS, BETA, GAMMA = 100_000, 20, 0.5, 0.15
LOG_NOISE, SEED = 0.25, 7
OBSERVED, HORIZON, CUT = 25, 20, 0.3
GAMMAS = (0.05, 0.1, 0.2, 0.3)
PAST, FUTURE = np.split(np.arange(OBSERVED + HORIZON), [OBSERVED])
COLOURS = {"truth": "black", "sir": "#0072B2", "ar": "#D55E00", "scaled_ar": "#CC79A7"}
LABELS = {"truth": "Truth", "sir": "SIR", "ar": "AR(1)", "scaled_ar": f"AR(1) × {CUT:.2f}"}


def true_incidence(cut: float) -> np.ndarray:
    return simulate_sir(
        population=POPULATION,
        initial_infectious=INITIAL_INFECTIOUS,
        beta=BETA,
        gamma=GAMMA,
        steps=OBSERVED + HORIZON,
        contact_multiplier=np.repeat([1.0, cut], [OBSERVED, HORIZON]),
    )


@dataclass(frozen=True)
class Experiment:
    reports: np.ndarray
    sir: SIRFit
    ar: LogAutoregression
    forecasts: dict[str, np.ndarray]
    profile: list[SIRFit]
    profile_forecasts: np.ndarray

    @property
    def totals(self) -> dict[str, float]:
        return {name: incidence.sum() for name, incidence in self.forecasts.items()}

    @property
    def profile_spread(self) -> float:
        totals = self.profile_forecasts.sum(axis=1)
        return totals.max() / totals.min()


def run_experiment(seed: int) -> Experiment:
    truth = true_incidence(CUT)
    noise = np.random.default_rng(seed).standard_normal(OBSERVED)
    reports = truth[PAST] * np.exp(LOG_NOISE * noise)
    sir = fit_sir(reports, population=POPULATION)
    ar = fit_log_autoregression(reports)
    profile = profile_gamma(reports, GAMMAS, population=POPULATION)
    forecasts = {
        "truth": truth[FUTURE],
        "sir": sir.forecast(HORIZON, contact_multiplier=CUT),
        "ar": ar.forecast(HORIZON),
        "scaled_ar": CUT * ar.forecast(HORIZON),
    }
    profile_forecasts = [fit.forecast(HORIZON, contact_multiplier=CUT) for fit in profile]
    return Experiment(reports, sir, ar, forecasts, profile, np.array(profile_forecasts))


def findings(run: Experiment) -> dict[str, bool]:
    ratio = {name: total / run.totals["truth"] for name, total in run.totals.items()}
    sir, profiles = run.forecasts["sir"], run.profile_forecasts
    return {
        "AR(1) total is over 5 times the truth": ratio["ar"] > 5,
        "Scaled AR(1) total is over 1.5 times the truth": ratio["scaled_ar"] > 1.5,
        "Profile RMSEs lie within 0.025 of each other": (
            np.ptp([fit.log_rmse for fit in run.profile]) < LOG_NOISE / 10
        ),
        "Profile totals differ more than twofold": run.profile_spread > 2,
        "Every profile forecast ends below its start": (profiles[:, -1] < profiles[:, 0]).all(),
        "SIR training RMSE is below the noise": run.sir.log_rmse < LOG_NOISE,
        "SIR total is out by a factor over 1.5": not 1 / 1.5 <= ratio["sir"] <= 1.5,
        "Fitted gamma is on a bound": "gamma" in run.sir.at_bounds,
        "SIR forecast rises before it falls": 0 < sir.argmax() < HORIZON - 1,
    }


def make_tables(run: Experiment, noise_seeds: int) -> dict[str, pd.DataFrame]:
    totals = pd.DataFrame({"model": list(run.totals), "total": list(run.totals.values())})
    profile = pd.concat([fit.to_frame() for fit in run.profile], ignore_index=True)
    held = pd.DataFrame([findings(run_experiment(seed)) for seed in range(noise_seeds)]).sum()
    truth = {"beta": BETA, "gamma": GAMMA, "initial_infectious": INITIAL_INFECTIOUS}
    fits = [pd.DataFrame([{**truth, "R0": BETA / GAMMA}]), run.sir.to_frame(), run.ar.to_frame()]
    return {
        "fits": pd.concat(fits).set_axis(["truth", "sir", "ar"]).reset_index(names="model"),
        "totals": totals.assign(ratio_to_truth=totals["total"] / run.totals["truth"]),
        "profile": profile.assign(total=run.profile_forecasts.sum(axis=1)),
        "findings": pd.DataFrame({"finding": held.index, "held": held.array, "of": noise_seeds}),
    }


def draw_fit(ax: Axes, run: Experiment) -> None:
    ax.plot(PAST, run.reports, "o", color="grey", label="Reports")
    ax.plot(PAST, true_incidence(1.0)[PAST], color=COLOURS["truth"], label="Truth")
    for name, fit in (("sir", run.sir), ("ar", run.ar)):
        label = f"{LABELS[name]}, log RMSE {fit.log_rmse:.3f}"
        ax.plot(PAST, fit.fitted, "--", color=COLOURS[name], label=label)
    ax.set(title="Both models follow the reports", yscale="log")
    ax.set(xlabel="Week", ylabel="Weekly cases")
    ax.legend()


def draw_intervention(ax: Axes, run: Experiment) -> None:
    ax.axvspan(FUTURE[0], FUTURE[-1], color="0.93", label=f"Contacts cut by {1 - CUT:.0%}")
    ax.plot(PAST, run.reports, "o", color="grey", label="Reports")
    ax.plot(true_incidence(1.0), ":", color=COLOURS["truth"], label="Truth without the cut")
    for name, incidence in run.forecasts.items():
        style = "-" if name == "truth" else "--"
        ax.plot(FUTURE, incidence, style, color=COLOURS[name], label=LABELS[name])
    ax.set(title="Their forecasts of the cut part ways", yscale="log")
    ax.set(xlabel="Week", ylabel="Weekly cases")
    ax.legend()


def draw_profile_error(ax: Axes, run: Experiment) -> None:
    errors = [fit.log_rmse for fit in run.profile]
    ax.bar_label(ax.bar(GAMMAS, errors, width=0.03, color=COLOURS["sir"]), fmt="%.4f")
    ax.axhline(LOG_NOISE, color="black", linestyle=":", label="Noise in the reports")
    ax.set(title="The training error barely depends on γ", xticks=GAMMAS, ylim=(0, 0.3))
    ax.set(xlabel="Fixed recovery rate γ, per week", ylabel="Training log RMSE")
    ax.legend()


def draw_profile_totals(ax: Axes, run: Experiment) -> None:
    totals = run.profile_forecasts.sum(axis=1)
    ax.bar_label(ax.bar(GAMMAS, totals, width=0.03, color=COLOURS["sir"]), fmt="{:,.0f}")
    ax.axhline(run.totals["truth"], color="black", linestyle=":", label="Truth")
    ax.set(title=f"The forecast total varies {run.profile_spread:.1f}-fold", xticks=GAMMAS)
    ax.set(xlabel="Fixed recovery rate γ, per week", ylabel="Cases in weeks 25–44")
    ax.legend()


def draw_profile_forecasts(ax: Axes, run: Experiment) -> None:
    ax.set_prop_cycle(color=["#0072B2", "#009E73", "#E69F00", "#CC79A7"])
    ax.plot(FUTURE, run.profile_forecasts.T, "--", label=[f"γ = {gamma}" for gamma in GAMMAS])
    ax.plot(FUTURE, run.forecasts["truth"], color="black", label=f"Truth, γ = {GAMMA}")
    ax.set(title="Equally good fits, different forecasts", xticks=FUTURE[::3], ylim=(0, None))
    ax.set(xlabel="Week", ylabel="Weekly cases")
    ax.legend()


FIGURES = {
    "fit": draw_fit,
    "intervention": draw_intervention,
    "profile_error": draw_profile_error,
    "profile_totals": draw_profile_totals,
    "profile_forecasts": draw_profile_forecasts,
}


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--noise-seeds", type=click.IntRange(min=1), default=200, show_default=True)
def main(out: Path, noise_seeds: int) -> None:
    run = run_experiment(SEED)
    tables = make_tables(run, noise_seeds)
    results = {
        "sir_log_rmse": run.sir.log_rmse,
        "ar_log_rmse": run.ar.log_rmse,
        "beta": run.sir.beta,
        "gamma": run.sir.gamma,
        "initial_infectious": run.sir.initial_infectious,
        "sir_peak_week": int(FUTURE[run.forecasts["sir"].argmax()]),
        "ar_intercept": run.ar.intercept,
        "ar_slope": run.ar.slope,
        "totals": run.totals,
        "profile": tables["profile"].to_dict("records"),
        "profile_spread": run.profile_spread,
        "findings": tables["findings"].to_dict("records"),
    }

    out.mkdir(parents=True, exist_ok=True)
    (out / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    for name, table in tables.items():
        table.to_csv(out / f"{name}.csv", index=False)
        print(table.to_string(index=False, na_rep="", float_format="{:,.7g}".format), end="\n\n")
    for name, draw in FIGURES.items():
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        draw(figure.subplots(), run)
        figure.savefig(out / f"{name}.png", dpi=130)
    print(f"The SIR forecast peaks in week {results['sir_peak_week']}.")
    print(f"The profile's largest total is {run.profile_spread:.3f} times its smallest.")


if __name__ == "__main__":
    main()
