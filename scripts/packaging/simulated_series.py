"""Epidemics by the project's law, and the streams through which they might be seen."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import gammainc

import abm_sandwich as sw
from abm_sandwich.engine.streams import Streams
from abm_sandwich.process import schedules
from abm_sandwich.process.delays import DELAY_SHAPE
from abm_sandwich.process.observe import observe
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.seasons import days_of_year
from abm_sandwich.process.state import State
from abm_sandwich.process.worlds import simulate_worlds

SETTLING_WEEKS = 60
WORLD_WEEKS = 380
# Only so many of a world's last weeks are kept by the day.
DAILY_WEEKS = 170
OUTBREAK_WEEKS = 90
# The range of the mean delay from onset, in days, of streams whose lateness is 0, 1 and 2.
DELAY_DAYS = ((0, 7), (2, 12), (10, 25))
# A textbook epidemic runs its course in a large population, and is reported with little noise.
TEXTBOOK = {
    "population": {"loguniform": [1e5, 1e8]},
    "community": 1,
    "R0": {"loguniform": [1.2, 3.5]},
    "immunity": {"uniform": [0, 0.15]},
    "infectious_days": {"loguniform": [1.5, 10]},
    "latent_days": {"piecewise": [[0, 0], [0.3, 0], [0.3, 1], [1, 5]]},
    "drift": 0,
    "reported_share": {"piecewise": [[0, 0.002], [0.4, 0.03], [0.85, 1], [1, 1]]},
    "noise": {"loguniform": [0.003, 0.2]},
    "slow_noise": {"loguniform": [0.003, 0.02]},
    "weekday_effect": {"piecewise": [[0, 0.003], [0.7, 0.01], [1, 0.4]]},
}


@dataclass(frozen=True, eq=False)
class World:
    """True cases (places, points) by the days in a step, and each place's parameters.

    The cases end on `last_day`, in days since 1970. Transmission is highest on `season_peak`.
    """

    cases: dict[int, np.ndarray]
    values: dict[str, np.ndarray]
    last_day: float
    season_peak: float


@cache
def law() -> sw.Model:
    return sw.Model.preset("worlds")


def recurrent_worlds(count: int, rng: np.random.Generator) -> list[World]:
    """Worlds of coupled places, through years of seasons."""
    weeks = SETTLING_WEEKS + WORLD_WEEKS
    made = simulate_worlds(law(), count, weeks, rng)
    peaks = made.values["season_peak"][:, 0]
    first_days = days_of_year(law().world, peaks, rng)
    return [
        World(
            {
                1: cases[:, -7 * DAILY_WEEKS :].copy(),
                7: _weekly(cases)[:, SETTLING_WEEKS:].copy(),
            },
            {name: values[number] for name, values in made.values.items()},
            first_days[number] + 7 * weeks - 1,
            peaks[number],
        )
        for number, cases in enumerate(made.cases)
    ]


def new_outbreaks(count: int, rng: np.random.Generator, is_textbook: bool = False) -> World:
    """Unrelated outbreaks from their first day: the default model's, or its textbook ones."""
    model = sw.Model.preset("daily")
    priors = {**model.priors, "waning": 0, "prevalence": {"loguniform": [1e-7, 1e-4]}}
    model = replace(model, priors=priors | TEXTBOOK if is_textbook else priors, focus=())
    made = simulate_worlds(model, count, OUTBREAK_WEEKS, rng)
    cases = made.cases[:, 0]
    return World({1: cases, 7: _weekly(cases)}, {n: v[:, 0] for n, v in made.values.items()}, 0, 0)


def delayed(cases: np.ndarray, mean_days: float, step_days: int) -> np.ndarray:
    """Spread cases (places, points) over later points by a gamma delay."""
    days = np.arange(4 * mean_days + 1) + 0.5
    chances = np.diff(gammainc(DELAY_SHAPE, days * DELAY_SHAPE / mean_days), prepend=0)
    # A case may fall on any day of its step.
    kernel = np.convolve(np.convolve(chances, np.ones(step_days)), np.ones(step_days))
    kernel = kernel[step_days - 1 :: step_days]
    return fftconvolve(cases, kernel[None] / kernel.sum(), axes=1)[:, : cases.shape[1]].clip(min=0)


def reported(
    cases: np.ndarray,
    values: dict[str, np.ndarray],
    step_days: int,
    coupling: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Report cases (places, points) with the shares and the noise in `values`.

    `coupling` is the part of the slow noise that the places have in common.
    """
    places, model = len(cases), law()
    weekdays = None
    if step_days == 1:
        weekdays = schedules.weekday_factors(model.reporting, values["weekday_effect"], rng)
        weekdays = np.where(rng.random(places) < coupling, weekdays[:, :1], weekdays)
    zeros = np.zeros(places)
    state = State(
        parameters=values,
        susceptible=zeros,
        exposed=zeros,
        infectious=zeros,
        contact_rate=zeros,
        reports_per_case=values["reported_share"],
        reportable=np.full(places, np.inf),
        share_deviation=zeros,
        weekdays=weekdays,
    )
    own, common = rng.integers(2**64, size=(2, places), dtype=np.uint64)
    random = RandomNumbers(Streams(own), Streams(common[:1].repeat(places)), coupling)
    whole = np.floor(np.minimum(cases, 1e9) + rng.random(cases.shape)).T.copy()
    return observe(model, state, "incidence", whole, random, step_days).counts.T


def stream_of(
    cases: np.ndarray, lateness: int, step_days: int, rng: np.random.Generator
) -> np.ndarray:
    """One stream of some cases (places, points), with its delay, share, background and noise."""
    places, points = cases.shape
    cases = delayed(cases, rng.uniform(*DELAY_DAYS[lateness]) + 0.1, step_days)
    usual = cases.mean(axis=1, keepdims=True) + 1e-3
    if rng.random() < 0.6:
        level = np.exp(rng.uniform(-4.5, 0.3) + 0.4 * rng.standard_normal((places, 1)))
        cases = cases + usual * level * wandering(places, points, step_days, rng)
    if rng.random() < 0.5:
        cases = cases * wandering(places, points, step_days, rng)
    values = noise_of(places, rng)
    # The usual place has from a few reports a week to thousands.
    share = np.exp(rng.uniform(1, 8) - lateness) * step_days / 7 / np.median(usual)
    values["reported_share"] = np.minimum(share * rng.lognormal(0, 0.4, places), 1)
    return reported(cases, values, step_days, rng.random(), rng)


def noise_of(places: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The noise of one surveillance system, which differs a little between its places."""
    names = ("noise", "slow_noise", "weekday_effect")
    return {n: law().priors[n].sample(rng, 1) * rng.lognormal(0, 0.3, places) for n in names}


def wandering(places: int, points: int, step_days: int, rng: np.random.Generator) -> np.ndarray:
    """Factors (places, points) that change over the years, partly in all places alike."""
    week = 7 // step_days
    factors = schedules.share_changes(law().reporting, -(-points // week), places + 1, rng).T
    return (factors[0] * np.sqrt(factors[1:])).repeat(week, axis=1)[:, :points]


def _weekly(cases: np.ndarray) -> np.ndarray:
    return cases.reshape(len(cases), -1, 7).sum(axis=2, dtype=np.float32)
