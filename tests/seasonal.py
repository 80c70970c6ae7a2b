"""Epidemics with seasons, or with delayed deaths. They share no code with the package."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
from textbook import Epidemic

# The day on which the reports of a seasonal epidemic end.
AUTUMN = dt.date(2025, 11, 22)


@dataclass
class Seasonal:
    """An SEIRS epidemic whose transmission peaks `peak_day` days after its day 0."""

    epidemic: Epidemic
    amplitude: float
    peak_day: float
    immune_days: float
    day: int = 0

    def run(self, days, rng, contacts=1.0):
        """The daily numbers who become infectious."""
        people, onsets = self.epidemic, []
        for day in range(self.day, self.day + days):
            season = 1 + self.amplitude * np.cos(2 * np.pi * (day - self.peak_day) / 365.25)
            onsets += list(people.run(1, rng, season * contacts))
            immune = people.population - people.susceptible - people.exposed - people.infectious
            imported = min(rng.poisson(people.population * 1e-6), people.susceptible)
            people.susceptible += rng.binomial(immune, 1 / self.immune_days) - imported
            people.exposed += imported
        self.day += days
        return np.array(onsets)

    def copy(self):
        return replace(self, epidemic=replace(self.epidemic))


def delayed(onsets, share, mean_days, rng, shape=5):
    """Count a `share` of the `onsets` after a gamma delay, on the days of the onsets."""
    lags = np.arange(int(5 * mean_days)) + 0.5
    chances = lags ** (shape - 1) * np.exp(-lags * shape / mean_days)
    return rng.poisson(share * np.convolve(onsets, chances / chances.sum())[: len(onsets)])


def flu_admissions(rng, scales, weeks=16, years=4):
    """Weekly admissions up to `AUTUMN`, the population, and the next weeks' total by contacts."""
    population, r0 = int(np.exp(rng.uniform(np.log(1e6), np.log(2e7)))), rng.uniform(1.3, 1.9)
    people = Epidemic(r0, 2, 1, population, int(population / r0), 200)
    past = 364 * (years + 4)
    flu = Seasonal(
        people, rng.uniform(0.1, 0.25), past + rng.normal(35, 15), rng.uniform(400, 1200)
    )
    onsets, share = flu.run(past, rng), rng.uniform(0.004, 0.015)
    noise = rng.lognormal(0, 0.1, 52 * years)
    weekly = delayed(onsets, share, 5, rng).reshape(-1, 7).sum(axis=1)[-52 * years :]
    totals = {}
    for scale in scales:
        futures = np.r_[onsets[-60:], flu.copy().run(7 * weeks, rng, scale)]
        totals[scale] = delayed(futures, share, 5, rng)[60:].sum()
    return np.round(weekly * noise), population, totals


def covid_deaths(rng, scales, days=21):
    """Daily deaths in a growing epidemic, the population, and the next days' total by contacts."""
    population, share = 10_000_000, rng.uniform(0.003, 0.01)
    people = Epidemic(rng.uniform(1.2, 1.7), 3, 2.3, population, population - 100, 100)
    mean_days, wanted, onsets = rng.uniform(15, 21), rng.uniform(8_000, 30_000), []
    while sum(onsets[-1:]) < wanted:
        onsets += list(people.run(1, rng))
    totals = {}
    for scale in scales:
        futures = np.r_[onsets, replace(people).run(days, rng, scale)]
        totals[scale] = delayed(futures, share, mean_days, rng)[-days:].sum()
    return delayed(np.array(onsets), share, mean_days, rng), population, totals
