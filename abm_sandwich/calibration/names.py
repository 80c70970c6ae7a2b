"""Which of a model's parameters are given, narrowed, estimated and reported."""

from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import DURATION, SPREAD

PRESENT = ("Rt", "growth_rate", "prevalence")
# These shape an outbreak's start; the present state takes their place.
_START = ("prevalence", "immunity", "weekday_effect")
_LEADING = ("Rt", "growth_rate", "R0", "prevalence", "contact_rate", "transmission_rate")


def given_names(model: Model) -> tuple[str, ...]:
    """Parameters whose value comes with each series."""
    return tuple(name for name in model.free if name == "population" or name in model.known)


def narrowable_names(model: Model) -> tuple[str, ...]:
    """Parameters whose prior a user may cut down to a range."""
    names = (*DURATION, "reported_share") if model.surveillance else ()
    return tuple(name for name in model.free if name in names and name not in model.known)


def estimated_names(model: Model) -> list[str]:
    skipped = given_names(model) + (_START if model.surveillance else ())
    return [name for name in model.free if name not in skipped]


def reported_names(model: Model) -> list[str]:
    """The parameters that results show, led by those that data identify."""
    estimated = estimated_names(model)
    if model.is_function:
        return estimated
    names = {*estimated, *(PRESENT if model.surveillance else ())}
    if set(DURATION) & names:
        names |= set(DURATION if model.surveillance else DURATION[1:])
    if model.dynamics != "sirnetwork" and names & {*SPREAD, *DURATION}:
        names |= {name for name in SPREAD if name not in model.priors}
    order = [*_LEADING, *DURATION[::-1], "incubation_days", "reported_share", *sorted(names)]
    return list(dict.fromkeys(n for n in order if n in names and n not in given_names(model)))
