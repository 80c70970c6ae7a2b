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


def lockdown(rng, population=5_000_000, days=120, share=0.4):
    """An epidemic through a lockdown and a reopening. Gives it, its reports, and Rt by day."""
    r0, infectious, latent = rng.uniform(1.6, 2.6), rng.uniform(3, 7), rng.choice([0, 2, 4])
    epidemic = Epidemic(r0, infectious, latent, population, population - 40, 40)
    closed_rt, open_rt = rng.uniform(0.6, 0.85), rng.uniform(1.1, 1.5)
    alarm, closed_days = np.exp(rng.uniform(np.log(200), np.log(3_000))), rng.integers(25, 45)
    onsets, rts, closing = [], [], np.inf
    for day in range(days):
        if closing == np.inf and sum(onsets[-1:]) >= alarm:
            closing = day
        wanted = r0 if day < closing else closed_rt if day < closing + closed_days else open_rt
        rts.append(epidemic.rt * wanted / r0)
        onsets += list(epidemic.run(1, rng, wanted / r0))
    return epidemic, rng.binomial(onsets, share), np.array(rts)


def cori(reports, infectious_days, latent_days, window=7):
    """Cori's Rt with the true serial interval, dated at the last day of each window."""
    lags = np.arange(len(reports))
    serial = (lags > 0) * (1 - 1 / infectious_days) ** (lags - 1.0) / infectious_days
    if latent_days:
        waiting = (lags > 0) * (1 - 1 / latent_days) ** (lags - 1.0) / latent_days
        serial = np.convolve(serial, waiting)
    pressure = np.convolve(reports, serial)[: len(reports)]
    cases, exposure = (np.convolve(x, np.ones(window))[: len(reports)] for x in (reports, pressure))
    return (1 + cases) / (0.2 + exposure)


def whole_epidemic(rng, days=500):
    """A plain epidemic from start to end. Gives it, its reports, and the share reported."""
    population, share = int(rng.choice([50_000, 300_000, 1_000_000])), rng.choice([1, 0.4, 0.2])
    r0, infectious, latent = rng.uniform(1.5, 3), rng.uniform(3, 8), rng.choice([0, 3])
    epidemic = Epidemic(r0, infectious, latent, population, population - 15, 15)
    return epidemic, rng.binomial(epidemic.run(days, rng), share), share


def school_measles(rng):
    """900 pupils, 80% of them immune, with 12 to 45 cases in the first 45 days."""
    while True:
        school = Epidemic(rng.uniform(12, 18), rng.uniform(5, 8), rng.uniform(6, 10), 900, 179, 1)
        reports = school.run(45, rng)
        if 12 <= reports.sum() <= 45:
            return Growth(school, reports, 1)
