"""The state of many runs on one day."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.model.parameters import Values, community_size

Array = NDArray[np.float64]

# The factors of the next seven days, as `Values` name them. Windows are whole weeks, so these also
# serve a window's points k, k + 7, …
WEEKDAYS = tuple(f"weekday_{k}" for k in range(7))
# The name under which banks and posteriors store `State.share_deviation`.
SHARE_DEVIATION = "swing"


@dataclass(frozen=True, eq=False)
class State:
    """Compartments, behaviour and reporting, each (runs,), beside the runs' `parameters`.

    `share_deviation` is how far slow noise has moved the log of the reported share. `weekdays` (7,
    runs) multiply the next seven days' reports, and are None where days are all alike. A report
    stands for 1 ÷ `reports_per_case` cases, and at most `reportable` more people can be reported.
    """

    parameters: Values
    susceptible: Array
    exposed: Array
    infectious: Array
    contact_rate: Array
    reports_per_case: Array
    reportable: Array
    share_deviation: Array
    weekdays: Array | None

    @classmethod
    def of(cls, values: Values) -> State:
        """Pick the state out of a bank's or a posterior's values."""
        return cls(
            values,
            values["susceptible"],
            values["exposed"],
            values["infectious"],
            values["present_contact_rate"],
            values["reports_per_case"],
            values.get("reportable", values["population"]),
            values[SHARE_DEVIATION],
            np.array([values[name] for name in WEEKDAYS]) if WEEKDAYS[0] in values else None,
        )

    @classmethod
    def at_start(cls, values: Values) -> State:
        """Make the state on the first day of outbreaks with these parameters.

        Where immunity wanes and the disease can persist, it starts at its endemic level. Any other
        starts from `prevalence`, and from at least one person. Other causes give `background`
        times the endemic level, in `other_cases` a day.
        """
        population, latent = community_size(values), values["latent_days"]
        seeds = np.maximum(np.floor(values["prevalence"] * population), 1)
        at_risk = np.maximum(people_at_risk(values), seeds)

        threshold = population / np.maximum(values["R0"], 1)
        cycle_days = values["infectious_days"] + latent + 1 / np.maximum(values["waning"], 1e-300)
        daily_cases = (at_risk - threshold) / cycle_days
        is_endemic = daily_cases * values["infectious_days"] >= 1
        exposed = np.where(is_endemic, np.floor(daily_cases * latent), seeds * (latent >= 1))
        infectious = np.where(
            is_endemic, np.floor(daily_cases * values["infectious_days"]), seeds - exposed
        )
        susceptible = np.where(is_endemic, np.floor(threshold), at_risk - seeds)
        contact_rate = np.minimum(values["contact_rate"], population)
        if "background" in values:
            values = values | {"other_cases": values["background"] * daily_cases * is_endemic}
        share, zeros = values["reported_share"], np.zeros_like(seeds)
        return cls(
            values, susceptible, exposed, infectious, contact_rate, share, at_risk, zeros, None
        )

    def __len__(self) -> int:
        return len(self.susceptible)


def people_at_risk(values: Values) -> Array:
    """Count the people who were not immune before the outbreak."""
    return np.round(community_size(values) * (1 - values["immunity"]))


def reproduction_number(contact_rate: Array, susceptible: Array, values: Values) -> Array:
    """Compute Rt = contact rate × transmission rate × infectious days × susceptible share."""
    infections = contact_rate * values["transmission_rate"] * susceptible / community_size(values)
    return infections * values["infectious_days"]
