"""The engines' law in plain numpy, vectorised over runs, and a test that samples share a law."""

import numpy as np
from scipy import stats


def infection_probability(infectious, meeting, p):
    """The mean of k·p / (k·p + 1 − p) over k ~ Binomial(infectious, meeting < 1) contacts."""
    mass = np.exp(infectious * np.log1p(-meeting))
    odds = meeting / (1 - meeting)
    most_expected = np.max(infectious * meeting)
    q, k = 0.0, 0
    while k < most_expected or mass.max() > 1e-15:
        mass = mass * odds * (infectious - k) / (k + 1)
        k += 1
        q += mass * (k * p / ((k - 1) * p + 1))
    return np.clip(q, 0, 1)


def textbook_probability(infectious, meeting, p):
    """The chain binomial, in which contacts transmit independently. Not the engines' law."""
    return 1 - (1 - meeting * p) ** infectious


def simulate(
    *,
    population,
    days,
    contact_rate,
    transmission_rate,
    recovery_rate,
    runs,
    seed,
    infectious=0,
    exposed=0,
    recovered=0,
    incubation_days=None,
    importation=0.0,
    contact_multiplier=None,
    law=infection_probability,
):
    """Incidence and recoveries, each (runs, days)."""
    rng = np.random.default_rng(seed)
    s, e, i = (
        np.full(runs, count, np.int64)
        for count in (population - exposed - infectious - recovered, exposed, infectious)
    )
    incidence, recoveries = np.empty((2, days, runs), np.int64)
    for day in range(days):
        scale = 1 if contact_multiplier is None else contact_multiplier[day]
        q = law(i, contact_rate * scale / population, transmission_rate)
        infections = rng.binomial(s, 1 - (1 - q) * (1 - importation))
        recoveries[day] = rng.binomial(i, recovery_rate)
        incidence[day] = rng.binomial(e, 1 / incubation_days) if incubation_days else infections
        s -= infections
        e += infections - incidence[day]
        i += incidence[day] - recoveries[day]
    return incidence.T, recoveries.T


def same_law(first, second):
    """Whether two samples of (incidence, recoveries) agree in their days, peaks and totals.

    Samples of one law fail by chance at most once in 1,000.
    """

    def summaries(sample):
        for series in sample:
            yield from series.T
            yield from (series.max(axis=1), series.argmax(axis=1), series.sum(axis=1))

    p_values = [
        stats.ks_2samp(a, b, method="asymp").pvalue
        for a, b in zip(summaries(first), summaries(second), strict=True)
    ]
    return min(p_values) * len(p_values) > 1e-3
