"""Influenza admissions in five age groups. It shares no code with the package, and is the truth.

Contacts transmit independently, the infectious period has two stages, and susceptibility, earlier
immunity and severity differ by age. Its contacts are a country's, each off by about 15%.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import stats

MATRICES = Path(__file__).parents[1] / "abm_sandwich/model/contacts/matrices.npz"
GROUPS = ["0-4", "5-19", "20-49", "50-64", "65+"]
FIRST_BANDS = [0, 1, 4, 10, 13]
SCHOOL = 1
SUSCEPTIBILITY = np.array([1.2, 1.15, 1, 0.9, 0.9])
# The share of infections that are admitted.
SEVERITY = np.array([0.005, 0.0015, 0.003, 0.007, 0.045])


@dataclass
class Plan:
    """From its first day: `doses` a day for some `groups`, or schools closed, for some `days`."""

    days: int = 0
    groups: tuple[int, ...] = ()
    doses: float = 0
    efficacy: float = 0
    closes_schools: bool = False


@dataclass
class Influenza:
    people: np.ndarray
    contacts: np.ndarray  # by setting, and already times transmission and susceptibility
    severity: np.ndarray
    latent_days: float
    infectious_days: float
    delay_days: float
    stages: np.ndarray  # susceptible, exposed, early and late infectious
    onsets: list = field(default_factory=list)

    @classmethod
    def in_country(cls, country, rng):
        with np.load(MATRICES) as stored:
            row = stored["places"].tolist().index(country)
            ages, contacts = stored["people"][row], stored["contacts"][row].astype(float)
        meetings = ages[:, None] * contacts
        for axis in (1, 2):
            meetings = np.add.reduceat(meetings, FIRST_BANDS, axis=axis)
        meetings *= rng.lognormal(0, 0.2, meetings.shape)
        ages = np.add.reduceat(ages, FIRST_BANDS)
        contacts = (meetings + meetings.swapaxes(1, 2)) / (2 * ages[:, None])
        contacts *= (SUSCEPTIBILITY * rng.lognormal(0, 0.2, 5))[:, None]

        people = np.round(ages / ages.sum() * rng.uniform(3e6, 12e6)).astype(int)
        susceptible = rng.binomial(people, 1 - rng.uniform(0, 0.3) * np.linspace(0.3, 1.2, 5))
        latent, infectious = rng.uniform(1, 1.5), rng.uniform(2, 2.5)
        offspring = susceptible[:, None] * contacts.sum(axis=0) / people * infectious
        contacts *= rng.uniform(1.25, 1.6) / np.linalg.eigvals(offspring).real.max()
        seeds = rng.multinomial(100, people / people.sum())
        stages = np.array([susceptible - seeds, seeds, 0 * seeds, 0 * seeds])
        severity = SEVERITY * rng.lognormal(0, 0.3) * rng.lognormal(0, 0.3, 5)
        return cls(people, contacts, severity, latent, infectious, rng.uniform(4, 8), stages)

    def run(self, days, rng, plan=None):
        """Run on, and return the expected admissions (days so far, groups)."""
        plan = plan or Plan()
        eligible, failed = np.isin(range(5), plan.groups), np.zeros(5, int)
        without_dose = self.people[eligible].sum()
        for day in range(days):
            is_on = day < plan.days
            if is_on and plan.doses and without_dose > 0:
                chance = eligible * min(plan.doses / without_dose, 1)
                dosed = rng.binomial(self.stages[0] - failed, chance)
                protected = rng.binomial(dosed, plan.efficacy)
                self.stages[0] -= protected
                failed += dosed - protected
                without_dose -= plan.doses
            contacts = self.contacts.sum(axis=0)
            contacts -= self.contacts[SCHOOL] * (is_on and plan.closes_schools)
            risk = -np.expm1(-contacts @ (self.stages[2:].sum(axis=0) / self.people))
            infected = rng.binomial([self.stages[0] - failed, failed], risk)
            failed -= infected[1]
            rates = [[1 / self.latent_days], *[[2 / self.infectious_days]] * 2]
            leaving = np.vstack([infected.sum(axis=0), rng.binomial(self.stages[1:], rates)])
            self.stages -= leaving
            self.stages[1:] += leaving[:-1]
            self.onsets.append(leaving[1])
        delay = np.diff(stats.gamma.cdf(np.arange(-0.5, 40), 3, scale=self.delay_days / 3))
        onsets = np.array(self.onsets)
        delayed = [np.convolve(group, delay)[: len(onsets)] for group in onsets.T]
        return np.transpose(delayed) * self.severity

    def future(self, days, seed, plan=None):
        """The expected admissions (days, groups) of the next days, with this epidemic unchanged."""
        return deepcopy(self).run(days, np.random.default_rng(seed), plan)[-days:]


def at_a_fifth_of_the_peak(country, seed):
    """An epidemic on the day that admissions reach a fifth of their peak, and its reports."""
    rng = np.random.default_rng(seed)
    flu = Influenza.in_country(country, rng)
    course = flu.future(300, seed).sum(axis=1)
    expected = flu.run(int(np.argmax(course >= course.max() / 5)), np.random.default_rng(seed))
    return flu, rng.poisson(expected * rng.gamma(100, 1 / 100, (len(expected), 1)))
