"""The series that our ABM can show, and the parameters that results list."""

from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import DURATION, LATENCY, SPREAD

COUNT_SERIES = ("incidence", "prevalence", "recoveries")
AGENT_SERIES = ("reproduction_number", "generation_time")

_ORDER = (
    *("Rt", "growth_rate", "R0", "prevalence", "contact_rate", "transmission_rate"),
    *("recovery_rate", "infectious_days", *LATENCY, "reported_share", "immunity"),
)


def check_observed(observe: tuple[str, ...], series: tuple[str, ...]) -> None:
    if not set(observe) <= set(series) or observe[0] not in COUNT_SERIES:
        raise InputError(
            f"observe takes {', '.join(series)}, with a count first; got {list(observe)}."
        )


def with_implied(model: Model, names: set[str], durations: tuple[str, ...]) -> tuple[str, ...]:
    """Add to `names` the rates that follow from them, and order all as results do."""
    if set(DURATION) & names:
        names |= set(durations)
    if not model.network and names & {*SPREAD, *DURATION}:
        names |= {name for name in SPREAD if name not in model.priors}
    order = dict.fromkeys([*_ORDER, *sorted(names)])
    return tuple(name for name in order if name in names and name not in model.given)
