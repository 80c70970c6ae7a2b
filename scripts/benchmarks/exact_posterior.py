"""The calibrator beside the exact posterior, on sirconn with recoveries observed.

With both series seen, the likelihood is a product of binomials. The recovery rate is conjugate
given the initial count; the rest is importance sampled. Neither method is told that count.
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from scipy import special, stats

import abm_sandwich as sw

MODEL = sw.Model.preset("sirconn-recoveries")
POPULATION = MODEL.priors["population"].arguments[0]
SEEDS = np.arange(*(round(POPULATION * end) for end in MODEL.priors["prevalence"].support))
TARGETS = {"contact_rate": 1.1, "transmission_rate": 1.1, "recovery_rate": 2.0}


def infection_probability(
    infectious: np.ndarray, contact: np.ndarray, transmission: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """q = E[k·o / (1 + k·o)] for k ~ Binomial(I, c/N), and its derivative in log c."""
    chance, odds = contact / POPULATION, transmission / (1 - transmission)
    mean, mass = infectious * chance, np.exp(infectious * np.log1p(-chance))
    q, slope = np.zeros_like(mass), np.zeros_like(mass)
    for k in range(1, int(mean.max() + 7 * np.sqrt(mean.max())) + 8):
        mass = mass * np.maximum(infectious - k + 1, 0) * (chance / (1 - chance) / k)
        term = mass * (k * odds / (1 + k * odds))
        q += term
        slope += term * (k - mean)
    return np.clip(q, 1e-300, 1 - 1e-12), slope / (1 - chance)


def log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(np.abs(n - k) + 1)
    return np.where(n >= k, ways, -np.inf)


def exact_draws(
    incidence: np.ndarray, recoveries: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Draws from the posterior, and their importance weights."""
    infected = np.cumsum(incidence) - incidence
    change = infected - (np.cumsum(recoveries) - recoveries)

    # The initial count given the recoveries alone, with the recovery rate integrated out.
    infectious = SEEDS[:, None] + change
    a, b = MODEL.priors["recovery_rate"].arguments
    a, b = a + recoveries.sum(), b + np.maximum(infectious - recoveries, 0).sum(axis=1)
    log_mass = log_choose(infectious, recoveries).sum(axis=1) + special.betaln(a, b)
    log_mass[SEEDS + incidence.sum() > POPULATION] = -np.inf
    log_mass[((infectious == 0) & (incidence > 0)).any(axis=1)] = -np.inf
    chosen = rng.choice(SEEDS.size, size, p=special.softmax(log_mass))
    infectious, susceptible = infectious[chosen], POPULATION - SEEDS[chosen, None] - infected

    # Transmission from its prior, and contact from around its best fit by Fisher scoring.
    transmission = MODEL.priors["transmission_rate"].sample(rng, size)[:, None]
    contacts = (susceptible * infectious).sum(axis=1, keepdims=True) / POPULATION
    centre = np.log((incidence.sum() + 1) / contacts / transmission)
    for _ in range(4):
        q, slope = infection_probability(infectious, np.exp(centre).clip(max=60), transmission)
        gain = slope / (q * (1 - q))
        information = (susceptible * slope * gain).sum(axis=1, keepdims=True) + 1
        step = ((incidence - susceptible * q) * gain).sum(axis=1, keepdims=True) / information
        centre = (centre + step.clip(-1, 1)).clip(max=np.log(60))
    noise, spread = rng.standard_t(8, (size, 1)), 1.1 / np.sqrt(information)
    contact = np.exp(centre + spread * noise)

    q, _ = infection_probability(infectious, contact, transmission)
    binomials = log_choose(susceptible, incidence) + incidence * np.log(q)
    binomials += (susceptible - incidence) * np.log1p(-q)
    shape, rate = MODEL.priors["contact_rate"].arguments
    prior_over_proposal = shape * np.log(contact) - rate * contact
    prior_over_proposal -= stats.t.logpdf(noise, 8) - np.log(spread)
    draws = {
        "contact_rate": contact[:, 0],
        "transmission_rate": transmission[:, 0],
        "recovery_rate": rng.beta(a, b[chosen]),
    }
    return draws, special.softmax(binomials.sum(axis=1) + prior_over_proposal[:, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400_000)
    parser.add_argument("--steps", type=int, default=4_000)
    parser.add_argument("--curves", type=int, default=1_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        bank = sw.simulate_bank(MODEL, args.runs, seed=1, out=folder)
        calibrator = sw.train_calibrator(bank, seed=2, steps=args.steps, progress=True)
    test = sw.simulate_bank(MODEL, args.curves, seed=3)
    block, rng, rows = test.read(0, len(test)), np.random.default_rng(4), []
    for run, (incidence, recoveries) in enumerate(block.curves.astype(float)):
        draws, weights = exact_draws(incidence, recoveries, 1_000, rng)
        for name, values in draws.items():
            low, median, high = np.quantile(
                values, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf"
            )
            truth = block.values[name][run]
            rows.append((name, abs(median - truth), low <= truth <= high, 1 / (weights**2).sum()))

    columns = ["parameter", "exact_error", "exact_coverage_90", "effective_draws"]
    table = pd.DataFrame(rows, columns=columns).groupby("parameter").mean()
    table["our_error"] = sw.accuracy(calibrator, test).set_index("parameter")["error"]
    table["ratio"], table["target"] = table["our_error"] / table["exact_error"], pd.Series(TARGETS)
    print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
