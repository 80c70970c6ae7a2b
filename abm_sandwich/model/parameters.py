"""The ABM's parameters: their ranges, and the ones that follow from others."""

from collections.abc import Mapping
from math import inf

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.priors import Prior

Values = dict[str, NDArray[np.float64]]
Range = tuple[float, float]

RANGES: dict[str, Range] = {
    "population": (2, 2e9),
    "prevalence": (0, 1),
    "contact_rate": (0, inf),
    "transmission_rate": (0, 1),
    "R0": (0, inf),
    "recovery_rate": (0, 1),
    "infectious_days": (1, inf),
    "incubation_days": (1, inf),
}
SURVEILLANCE_RANGES: dict[str, Range] = {
    "immunity": (0, 0.99),
    "drift": (0, 2),
    "jumpiness": (0, inf),
    "adaptation": (0, inf),
    "caution": (0, inf),
    "reported_share": (0, 1),
    "noise": (0, 3),
    "slow_noise": (0, 2),
    "weekday_effect": (0, 2),
}
# A surveillance model that leaves one of these out has it at 0, and the whole population as
# its community.
OPTIONAL_RANGES: dict[str, Range] = {
    "latent_days": (0, inf),
    "incubation_days": (0, inf),
    "importation": (0, 1),
    "introductions": (0, inf),
    "waning": (0, 1),
    "seasonality": (0, 1),
    "new_strains": (0, 1),
    "background": (0, inf),
    "community": (0, 1),
}
# Any two of the first group give the third. In each other group, either gives the other.
SPREAD = ("R0", "transmission_rate", "contact_rate")
DURATION = ("infectious_days", "recovery_rate")
LATENCY = ("latent_days", "incubation_days")
IMPORTS = ("importation", "introductions")
ALTERNATIVES = (SPREAD, DURATION, LATENCY, IMPORTS)
# The parameters whose prior a user may cut down to a range.
NARROWABLE = (*DURATION, *LATENCY, "R0", "immunity", "reported_share")
MIN_RT = 0.02  # a lower Rt has no finite growth rate to go with it
# No outbreak is confined to fewer people than this.
SMALLEST_COMMUNITY = 100


def check_priors(
    priors: Mapping[str, Prior], needed: Mapping[str, Range], optional: Mapping[str, Range]
) -> None:
    """Refuse priors that lack a `needed` parameter, name an unknown one, or leave their range."""
    ranges = {**needed, **optional}
    for name, prior in priors.items():
        if name not in ranges:
            raise InputError(f"This model has no parameter {name!r}; it has {', '.join(ranges)}.")
        (low, high), (least, most) = ranges[name], prior.support
        if least < low or most > high:
            raise InputError(f"{name} must lie in {low:g}…{high:g}, got {prior.to_spec()}.")
    spread = [name for name in SPREAD if name in ranges]
    for group, count in ((spread, min(2, len(spread))), (list(DURATION), 1)):
        if sum(name in priors for name in group) != count:
            raise InputError(f"Give priors for exactly {count} of {', '.join(group)}.")
    for pair in (LATENCY, IMPORTS):
        if all(name in priors for name in pair):
            raise InputError(f"Give a prior for {' or '.join(pair)}, not for both.")
    missing = [name for name in needed if name not in (*priors, *SPREAD, *DURATION)]
    if missing:
        raise InputError(f"The model needs a prior or a value for {', '.join(missing)}.")


def with_derived(values: Values) -> Values:
    """Add what follows from R0 = contact × transmission ÷ recovery and days = 1 ÷ recovery."""
    values = dict(values)
    values["population"] = np.round(values["population"])
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, inverse in (DURATION, DURATION[::-1]):
            if name not in values:
                values[name] = 1 / values[inverse]
        recovery = values["recovery_rate"]
        if "R0" in values:
            beta = values["R0"] * recovery
            if "contact_rate" in values:
                values["transmission_rate"] = np.minimum(beta / values["contact_rate"], 1)
            else:
                contacts = beta / values["transmission_rate"]
                values["contact_rate"] = np.minimum(contacts, values["population"])
        if "contact_rate" in values:
            values["R0"] = values["contact_rate"] * values["transmission_rate"] / recovery
    return values


def community_size(values: Values) -> NDArray[np.float64]:
    """Count the people who mix: the population, or the community that the outbreak keeps to."""
    population = values["population"]
    if "community" not in values:
        return population
    size = np.maximum(np.round(population * values["community"]), SMALLEST_COMMUNITY)
    return np.minimum(size, population)


def growth_from(rt: NDArray[np.float64], values: Values) -> NDArray[np.float64]:
    """Solve Rt = (1 + g × infectious days)(1 + g × latent days) for the daily growth g."""
    infectious, latent = values["infectious_days"], values["latent_days"]
    total = infectious + latent
    return 2 * (rt - 1) / (total + np.sqrt(total**2 + 4 * infectious * latent * (rt - 1)))


def rt_from(growth: NDArray[np.float64], values: Values) -> NDArray[np.float64]:
    """Compute Rt from the daily growth. A fall faster than recovery allows gives 0."""
    infectious, latent = values["infectious_days"], values["latent_days"]
    return np.maximum(1 + growth * infectious, 0) * np.maximum(1 + growth * latent, 0)


def growth_of_cases(rt: NDArray[np.float64], values: Values) -> NDArray[np.float64]:
    """Compute the daily exponential growth of all cases, imported ones too, from the local Rt."""
    return np.log1p(growth_from(np.maximum(rt + values.get("imported_Rt", 0), MIN_RT), values))


def with_present(values: Values) -> Values:
    """Add the daily exponential growth rate and the infectious share of a present state."""
    prevalence = values["infectious"] / values["population"]
    return values | {"growth_rate": growth_of_cases(values["Rt"], values), "prevalence": prevalence}
