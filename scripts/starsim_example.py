"""Take a Starsim model with cases and deaths to a corrected forecast of both.

pip install 'abm-sandwich[starsim]'
python scripts/starsim_example.py [--runs 1000] [--out out/starsim]

It fills a bank on every core, trains a calibrator, and forecasts a run whose truth it knows. The
bank is kept, so a second call skips that step, and a larger --runs extends it.
"""

import argparse
from pathlib import Path

import numpy as np
import starsim as ss

import abm_sandwich as sw

AGENTS, DAYS, SEEN, HORIZON = 4_000, 40, 22, 14
PRIORS = {
    "beta": {"uniform": [0.02, 0.07]},
    "infectious_days": {"uniform": [3, 10]},
    "fatality": {"loguniform": [0.02, 0.3]},
}
TRUTH = {"beta": 0.035, "infectious_days": 6.0, "fatality": 0.12}


def outbreak(parameters: dict[str, float], seed: int) -> dict[str, np.ndarray]:
    """Daily infections and deaths among agents who each meet eight others a day."""
    duration = parameters["infectious_days"]
    disease = ss.SIR(
        beta=ss.perday(parameters["beta"]),
        dur_inf=ss.lognorm_ex(mean=ss.days(duration), std=ss.days(duration / 3)),
        init_prev=ss.bernoulli(0.01),
        p_death=ss.bernoulli(parameters["fatality"]),
    )
    sim = ss.Sim(
        n_agents=AGENTS,
        diseases=disease,
        networks=ss.RandomNet(n_contacts=8),
        start=ss.days(1),
        stop=ss.days(DAYS),
        dt=ss.days(1),
        rand_seed=seed,
        verbose=0,
    )
    results = sim.run().results
    return {
        "cases": np.asarray(results.sir.new_infections),
        "deaths": np.asarray(results.new_deaths),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--out", type=Path, default="out/starsim", help="the folder to write to")
    options = parser.parse_args()

    model = sw.Model(
        name="starsim-sir", dynamics=outbreak, days=DAYS, observe=["cases", "deaths"], priors=PRIORS
    )
    bank = sw.simulate_bank(model, options.runs, seed=1, out=options.out / "bank", progress=True)
    print(bank)
    calibrator = sw.train_calibrator(bank, seed=2, progress=True)

    truth = outbreak(TRUTH, seed=3)
    curves = [
        sw.Epicurve(counts[:SEEN], start="2026-03-01", population=AGENTS, stream=name)
        for name, counts in truth.items()
    ]
    result = sw.run_sandwich(curves, HORIZON, calibrator=calibrator, draws=200, adapt=False)
    sw.write_report(result, options.out / "report.html")

    parameters, totals = result.parameters(), result.totals()
    parameters["truth"] = parameters["parameter"].map(TRUTH)
    totals["truth"] = [truth[name][SEEN : SEEN + HORIZON].sum() for name in totals["stream"]]
    print(parameters.to_string(index=False, float_format="{:.3g}".format))
    print(totals[totals["model"].isin(["abm", "sandwich"])].to_string(index=False))


if __name__ == "__main__":
    main()
