"""A user's stochastic SEIR model, which shares no code with the package."""

import numpy as np

DAYS, PEOPLE = 70, 50_000
PRIORS = {
    "R0": {"uniform": [1.3, 4]},
    "latent_days": {"uniform": [1.5, 5]},
    "infectious_days": {"uniform": [2, 7]},
    "seeds": {"loguniform": [5, 100]},
}


def seir(parameters, seed, interventions=()):
    """Daily onsets."""
    rng, onsets = np.random.default_rng(seed), []
    exposed, infectious = 0, round(parameters["seeds"])
    susceptible = PEOPLE - infectious
    for day in range(1, DAYS + 1):
        beta = parameters["R0"] / parameters["infectious_days"]
        for cut in interventions:
            beta *= cut.contact_scale if cut.is_on(day) else 1
        infected = rng.binomial(susceptible, -np.expm1(-beta * infectious / PEOPLE))
        onsets.append(rng.binomial(exposed, 1 / parameters["latent_days"]))
        recovered = rng.binomial(infectious, 1 / parameters["infectious_days"])
        susceptible -= infected
        exposed += infected - onsets[-1]
        infectious += onsets[-1] - recovered
    return np.array(onsets)


def outbreaks(count, seed):
    """Parameters from the priors, and a run with each."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        truth = {
            "R0": rng.uniform(1.3, 4),
            "latent_days": rng.uniform(1.5, 5),
            "infectious_days": rng.uniform(2, 7),
            "seeds": np.exp(rng.uniform(np.log(5), np.log(100))),
        }
        yield truth, seir(truth, rng.integers(2**31))
