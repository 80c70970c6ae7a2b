"""The kinds of model that run our own ABM: exact curves, and noisy surveillance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.constants import TABLES, Behaviour, Reporting, Sampling, World
from abm_sandwich.model.diseases import DISEASES, disease_name
from abm_sandwich.model.functions import FunctionModel, ReportedFunctionModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import (
    DURATION,
    LATENCY,
    NARROWABLE,
    OPTIONAL_RANGES,
    RANGES,
    SPREAD,
    SURVEILLANCE_RANGES,
    Values,
    check_priors,
    with_derived,
    with_present,
)

DYNAMICS = ("sirconn", "seirconn", "sirnetwork")
COUNT_SERIES = ("incidence", "prevalence", "recoveries")
AGENT_SERIES = ("reproduction_number", "generation_time")

_ORDER = (
    *("Rt", "growth_rate", "R0", "prevalence", "contact_rate", "transmission_rate"),
    *("recovery_rate", "infectious_days", *LATENCY, "reported_share", "immunity"),
)


def kind_of(definition: Mapping[str, Any]) -> type[Model]:
    """Choose the subclass of `Model` that a definition describes."""
    dynamics, is_reported = definition.get("dynamics"), definition.get("surveillance")
    if callable(dynamics) or ":" in str(dynamics):
        return ReportedFunctionModel if is_reported else FunctionModel
    if is_reported:
        return SurveillanceModel
    return PartialCurveModel if "min_days" in definition else CurveModel


@dataclass(frozen=True, kw_only=True, repr=False)
class CurveModel(Model):
    """The ABM with constant parameters, seen through exact counts on days 1 to `days`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dynamics not in DYNAMICS:
            raise InputError(
                f"dynamics must be one of {', '.join(DYNAMICS)} or a function as in "
                f"'file.py:function'; got {self.dynamics!r}."
            )
        _check_observed(self.observe, COUNT_SERIES + AGENT_SERIES)
        unused = ("contact_rate", "R0") * bool(self.network)
        unused += ("incubation_days",) * (self.dynamics != "seirconn")
        check_priors(self.priors, {n: r for n, r in RANGES.items() if n not in unused}, {})

    @property
    def has_agent_series(self) -> bool:
        return bool(set(self.observe) & set(AGENT_SERIES))

    @property
    def engines(self) -> tuple[str, ...]:
        return ("epiworld",) if self.network or self.has_agent_series else super().engines

    @property
    def curve_type(self) -> np.dtype[Any]:
        return np.dtype("<f4" if self.has_agent_series else "<i4")

    @property
    def reported(self) -> tuple[str, ...]:
        return _with_implied(self, set(self.estimated), ("recovery_rate",))

    def complete(self, values: Values, size: int) -> Values:
        return with_derived(super().complete(values, size))

    def check_counts(self, counts: NDArray[np.float64], length: int, location: str) -> None:
        if gaps := int(np.isnan(counts[0]).sum()):
            raise InputError(
                f"The model {self.name} needs a count for every day, and {location} lacks "
                f"{gaps}. The default model takes any series."
            )
        self._check_length(counts.shape[1], length, location)


@dataclass(frozen=True, kw_only=True, repr=False)
class PartialCurveModel(CurveModel):
    """Exact SIR incidence from day 1, for anything from `min_days` to `days` days."""

    min_days: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_min_days(self.min_days)
        if (self.dynamics, self.observe) != ("sirconn", ("incidence",)):
            raise InputError("min_days needs a function, or sirconn dynamics seen as incidence.")

    @property
    def least_points(self) -> int:
        return self.min_days

    def can_forecast(self, seen: NDArray[np.int64], steps: int) -> NDArray[np.bool]:
        return seen >= self.min_days


@dataclass(frozen=True, kw_only=True, repr=False)
class SurveillanceModel(Model):
    """Noisy reports of an outbreak of unknown age, through a window of `days` days.

    Each entry of `focus` holds ranges that users often give, or a `disease`. A bank draws extra
    outbreaks within them, which a calibrator only ever sees with those ranges. That sharpens its
    answer for such users, and changes no posterior.
    """

    behaviour: Behaviour = field(default_factory=Behaviour)
    reporting: Reporting = field(default_factory=Reporting)
    sampling: Sampling = field(default_factory=Sampling)
    world: World = field(default_factory=World)
    focus: tuple[Mapping[str, Any], ...] = ()

    present: ClassVar[tuple[str, ...]] = ("Rt", "growth_rate", "prevalence")
    default_runs: ClassVar[int] = 120_000
    _allowed_steps: ClassVar[tuple[int, ...]] = (1, 7)

    def __post_init__(self) -> None:
        if "caution_ahead" in self.priors:
            raise InputError(
                "caution_ahead no longer exists: forecasts follow the law that filled the bank. "
                "Delete it from [priors]. To expect stronger responses to a rise, raise caution."
            )
        super().__post_init__()
        for name, constants in TABLES.items():
            object.__setattr__(self, name, constants.of(getattr(self, name)))
        if self.days % 7 or self.dynamics not in ("sirconn", "seirconn"):
            raise InputError(
                "A surveillance model needs days in whole weeks and sirconn or seirconn dynamics; "
                f"got {self.days} and {self.dynamics}."
            )
        _check_observed(self.observe, COUNT_SERIES)
        needed = {n: r for n, r in (RANGES | SURVEILLANCE_RANGES).items() if n not in LATENCY}
        check_priors(self.priors, needed, OPTIONAL_RANGES)
        if self.dynamics == "seirconn" and not set(LATENCY) & set(self.priors):
            raise InputError("The model needs a prior or a value for latent_days.")
        for name in ("transmission_rate", "recovery_rate", "reported_share"):
            if name in self.priors and self.priors[name].support[1] == 0:
                raise InputError(f"{name} must be above 0 in a surveillance model, got 0.")
        entries = map(_focus_ranges, self.focus)
        object.__setattr__(self, "focus", tuple(filter(self._priors_cover, entries)))

    def _priors_cover(self, ranges: Mapping[str, list[float]]) -> bool:
        """Say whether the priors span these ranges, as an extended preset's may not."""
        supports = {name: self.priors[name].support for name in self.free if name not in self.known}
        return all(
            name in supports and supports[name][0] <= low and high <= supports[name][1]
            for name, (low, high) in ranges.items()
        )

    def focus_levels(self, name: str, entries: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return the prior's CDF levels (runs, 2) between which each run draws `name`.

        `entries` (runs,) number each run's entry of `focus`, and are −1 for a run without one.
        """
        prior = self.priors[name]
        table = [prior.levels_of(*e[name]) if name in e else (0, 1) for e in (*self.focus, {})]
        return np.array(table, float)[entries.astype(int)]

    def __repr__(self) -> str:
        return f"Model({self.name!r}: {' and '.join(self.observe)} over a {self.days}-day window)"

    @property
    def estimated(self) -> tuple[str, ...]:
        # The present state takes the place of the first cases and of the weekdays' strength.
        return tuple(n for n in super().estimated if n not in ("prevalence", "weekday_effect"))

    @property
    def reported(self) -> tuple[str, ...]:
        return _with_implied(self, {*self.estimated, *self.present}, DURATION)

    def can_have(self, *names: str) -> bool:
        """Say whether the prior lets any of these parameters be above 0."""
        return any(name in self.priors and self.priors[name].support[1] > 0 for name in names)

    @property
    def has_weekdays(self) -> bool:
        return self.step_days == 1 and self.can_have("weekday_effect")

    def complete(self, values: Values, size: int) -> Values:
        values = with_derived(super().complete(values, size))
        nothing = np.broadcast_to(0.0, size)
        if "introductions" in values:
            values["importation"] = np.minimum(values["introductions"] / values["population"], 1)
        latent = values.get("incubation_days", nothing)
        return {"latent_days": latent, "importation": nothing, "waning": nothing} | values

    def with_present(self, values: Values, size: int) -> Values:
        return with_present(self.complete(values, size) | values)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {name: asdict(getattr(self, name)) for name in TABLES}


def _focus_ranges(entry: Mapping[str, Any]) -> dict[str, list[float]]:
    if not isinstance(entry, Mapping):
        raise InputError(f'focus takes tables such as {{ disease = "flu" }}, got {entry!r}.')
    ranges = dict(entry)
    if "disease" in ranges:
        ranges = DISEASES[disease_name(ranges.pop("disease"))] | ranges
    for name, ends in ranges.items():
        is_pair = (
            isinstance(ends, list | tuple) and [isinstance(e, Real) for e in ends] == [True] * 2
        )
        if name not in (*NARROWABLE, "population") or not is_pair or ends[0] >= ends[1]:
            raise InputError(
                f"focus takes a disease, or [low, high] for population or {', '.join(NARROWABLE)}; "
                f"got {name} = {ends}."
            )
    return {name: [float(end) for end in ends] for name, ends in sorted(ranges.items())}


def _check_observed(observe: tuple[str, ...], series: tuple[str, ...]) -> None:
    if not set(observe) <= set(series) or observe[0] not in COUNT_SERIES:
        raise InputError(
            f"observe takes {', '.join(series)}, with a count first; got {list(observe)}."
        )


def _with_implied(model: Model, names: set[str], durations: tuple[str, ...]) -> tuple[str, ...]:
    """Add to `names` the rates that follow from them, and order all as results do."""
    if set(DURATION) & names:
        names |= set(durations)
    if not model.network and names & {*SPREAD, *DURATION}:
        names |= {name for name in SPREAD if name not in model.priors}
    order = dict.fromkeys([*_ORDER, *sorted(names)])
    return tuple(name for name in order if name in names and name not in model.given)
