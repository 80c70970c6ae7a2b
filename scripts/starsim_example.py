"""Calibrate a Starsim model: fill a bank with its runs, train on them, and recover a known truth.

pip install 'abm-sandwich[starsim]'
python scripts/starsim_example.py [--runs 600] [--out out/starsim-bank]

The bank is kept, so a second call only trains, and a larger --runs extends it.
"""

import argparse

import numpy as np
import starsim as ss

import abm_sandwich as sw

DAYS = 40
TRUTH = {"beta": 0.06, "infectious_days": 6.0}


def outbreak(parameters: dict[str, float], seed: int) -> np.ndarray:
    """Daily infections among 2,000 agents who each meet eight others a day."""
    duration = parameters["infectious_days"]
    disease = ss.SIR(
        beta=ss.perday(parameters["beta"]),
        dur_inf=ss.lognorm_ex(mean=ss.days(duration), std=ss.days(duration / 3)),
        init_prev=ss.bernoulli(0.01),
        p_death=ss.bernoulli(0),
    )
    sim = ss.Sim(
        n_agents=2_000,
        diseases=disease,
        networks=ss.RandomNet(n_contacts=8),
        start=ss.days(1),
        stop=ss.days(DAYS),
        dt=ss.days(1),
        rand_seed=seed,
        verbose=0,
    )
    return np.asarray(sim.run().results.sir.new_infections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=600)
    parser.add_argument("--out", default="out/starsim-bank", help="the bank's folder")
    options = parser.parse_args()

    model = sw.Model(
        name="starsim-sir",
        dynamics=outbreak,
        days=DAYS,
        priors={"beta": {"uniform": [0.02, 0.12]}, "infectious_days": {"uniform": [2, 10]}},
    )
    bank = sw.simulate_bank(model, options.runs, seed=1, out=options.out, progress=True)
    print(bank)
    calibrator = sw.train_calibrator(bank, seed=2, steps=1_000, progress=True)

    observed = sw.Epicurve(outbreak(TRUTH, seed=3))
    table = sw.calibrate(observed, calibrator).to_frame()
    table["truth"] = table["parameter"].map(TRUTH)
    print(table.to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
