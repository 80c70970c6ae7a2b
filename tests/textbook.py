"""A textbook chain-binomial SEIR epidemic. It shares no code with the package, and is the truth."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Epidemic:
    """People by compartment. Each day, a susceptible escapes infection with chance exp(−βI/N)."""

    r0: float
    infectious_days: float
    latent_days: float
    population: int
    susceptible: int
    infectious: int
    exposed: int = 0

    @property
    def rt(self):
        return self.r0 * self.susceptible / self.population

    def vaccinate(self, share, rng):
        self.susceptible -= rng.binomial(self.susceptible, share)

    def run(self, days, rng, contacts=1.0, isolated=0.0):
        """The daily numbers who become infectious. The share `isolated` of them infects nobody."""
        onsets = []
        for scale in np.broadcast_to(contacts, days):
            force = scale * self.r0 / self.infectious_days * self.infectious / self.population
            infected = rng.binomial(self.susceptible, -np.expm1(-force))
            ill = rng.binomial(self.exposed, 1 / self.latent_days) if self.latent_days else infected
            recovered = rng.binomial(self.infectious, 1 / self.infectious_days)
            self.susceptible -= infected
            self.exposed += infected - ill
            self.infectious += ill - recovered - rng.binomial(ill, isolated)
            onsets.append(ill)
        return np.array(onsets)


@dataclass
class Growth:
    """An epidemic in plain growth, its `reports` so far, and the share that is reported."""

    epidemic: Epidemic
    reports: np.ndarray
    share: float

    def total(self, days, rng, contacts=1.0):
        """The reports of the next days, from a copy of the epidemic."""
        onsets = Epidemic(**vars(self.epidemic)).run(days, rng, contacts)
        return rng.binomial(onsets.sum(), self.share)


def plain_growth(rng, population=1_000_000, latent_days=(0, 3), least_days=25):
    """R0 1.5 to 3, 3 to 8 infectious days, and 300 to 10,000 infections in the last week."""
    while True:
        seeds, share = int(rng.integers(3, 15)), rng.choice([1, 0.2])
        r0, infectious, latent = rng.uniform(1.5, 3), rng.uniform(3, 8), rng.choice(latent_days)
        epidemic = Epidemic(r0, infectious, latent, population, population - seeds, seeds)
        wanted, onsets = np.exp(rng.uniform(np.log(300), np.log(10_000))), []
        while sum(onsets[-7:]) < wanted and len(onsets) < 200:
            onsets += list(epidemic.run(1, rng))
        if least_days <= len(onsets) < 200 and sum(onsets[-7:]) <= 10_000:
            return Growth(epidemic, rng.binomial(onsets, share), share)
