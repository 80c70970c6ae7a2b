"""A model: dynamics, priors, and what is observed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model import definitions
from abm_sandwich.model.parameters import Values, check_priors, with_derived
from abm_sandwich.model.priors import Prior

DYNAMICS = ("sirconn", "seirconn", "sirnetwork")
COUNT_SERIES = ("incidence", "prevalence", "recoveries")
AGENT_SERIES = ("reproduction_number", "generation_time")
MAX_DAYS = 3_650


@dataclass(frozen=True, kw_only=True, repr=False)
class Model:
    """What a bank simulates and a calibrator inverts.

    `dynamics` is one of `DYNAMICS`, or a function `(parameters, seed) -> curves`, itself or named
    as "module:function" or "file.py:function". A whole-curve model observes exact counts on days
    1 to `days`. A `surveillance` model observes noisy reports of an outbreak of unknown age,
    through a window of `days` days. `known` parameters are given at calibration, not estimated.
    """

    days: int
    priors: Mapping[str, Any]
    name: str = "custom"
    dynamics: str | Callable[..., Any] = "sirconn"
    observe: tuple[str, ...] = ("incidence",)
    known: tuple[str, ...] = ()
    surveillance: bool = False
    step_days: int = 1
    network: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        priors = {}
        for name, spec in sorted(self.priors.items()):
            try:
                priors[name] = Prior.of(spec)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        object.__setattr__(self, "priors", priors)
        for name in ("observe", "known"):
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        self._check_shape()
        if not self.is_function:
            self._check_dynamics()

    def _check_shape(self) -> None:
        if not isinstance(self.days, int) or not 2 <= self.days <= MAX_DAYS:
            raise InputError(f"days must be a whole number in 2…{MAX_DAYS}, got {self.days!r}.")
        if not self.observe or len(set(self.observe)) < len(self.observe):
            raise InputError(f"observe must name each series once, got {list(self.observe)}.")
        if not set(self.known) <= set(self.free):
            raise InputError(f"known must name parameters with a prior, got {list(self.known)}.")
        if self.step_days not in ((1, 7) if self.surveillance else (1,)):
            raise InputError(
                f"step_days must be 1, or 7 in a surveillance model; got {self.step_days!r}."
            )
        if self.surveillance and (self.days % 7 or self.dynamics not in ("sirconn", "seirconn")):
            raise InputError(
                "A surveillance model needs days in whole weeks and sirconn or seirconn dynamics; "
                f"got {self.days} and {self.dynamics}."
            )
        if bool(self.network) != (self.dynamics == "sirnetwork"):
            raise InputError("Give a [network] table with sirnetwork dynamics, and only then.")

    def _check_dynamics(self) -> None:
        if self.dynamics not in DYNAMICS:
            raise InputError(
                f"dynamics must be one of {', '.join(DYNAMICS)} or a function as in "
                f"'file.py:function'; got {self.dynamics!r}."
            )
        series = COUNT_SERIES if self.surveillance else COUNT_SERIES + AGENT_SERIES
        if not set(self.observe) <= set(series) or self.observe[0] not in COUNT_SERIES:
            raise InputError(
                f"observe takes {', '.join(series)}, with a count first; got {list(self.observe)}."
            )
        check_priors(self.priors, str(self.dynamics), self.surveillance)

    def __repr__(self) -> str:
        span = f"a {self.days}-day window" if self.surveillance else f"{self.days} days"
        return f"Model({self.name!r}: {' and '.join(self.observe)} over {span})"

    @classmethod
    def preset(cls, name: str) -> Model:
        return cls.from_dict(definitions.read_preset(name))

    @classmethod
    def load(cls, source: PathLike) -> Model:
        """A preset by its name, or a TOML file."""
        if str(source) in definitions.preset_names():
            return cls.preset(str(source))
        try:
            return cls.from_dict(definitions.read_file(source))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @classmethod
    def from_dict(cls, definition: Mapping[str, Any]) -> Model:
        keys = [entry.name for entry in fields(cls)]
        for key in definition:
            if key not in keys:
                raise InputError(f"A model has no key {key!r}; it has extends, {', '.join(keys)}.")
        if "days" not in definition or not isinstance(definition.get("priors"), Mapping):
            raise InputError(
                'A model needs days and [priors], or a base such as extends = "daily".'
            )
        return cls(**definition)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. A function is stored by name, never by code."""
        dynamics = self.dynamics
        if callable(dynamics):
            dynamics = f"{dynamics.__module__}:{getattr(dynamics, '__qualname__', 'callable')}"
        return {entry.name: getattr(self, entry.name) for entry in fields(self)} | {
            "dynamics": dynamics,
            "priors": {name: prior.to_spec() for name, prior in self.priors.items()},
            "observe": list(self.observe),
            "known": list(self.known),
            "network": dict(self.network),
        }

    @property
    def fingerprint(self) -> str:
        """A hash of the content: neither the name nor where an edge list lies is part of it."""
        content = self.to_dict()
        del content["name"]
        content["network"].pop("edges", None)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    @property
    def is_function(self) -> bool:
        return callable(self.dynamics) or ":" in str(self.dynamics)

    @property
    def points(self) -> int:
        return self.days // self.step_days

    @property
    def free(self) -> tuple[str, ...]:
        """The parameters that vary between runs."""
        return tuple(name for name, prior in self.priors.items() if not prior.is_fixed)

    def sample(self, rng: np.random.Generator, size: int) -> Values:
        """Draws from the priors, with the parameters that follow from them."""
        return self.complete(
            {name: self.priors[name].sample(rng, size) for name in self.free}, size
        )

    def complete(self, values: Values, size: int) -> Values:
        """Add fixed and derived parameters to values of free ones."""
        fixed = {
            name: np.full(size, prior.arguments[0])
            for name, prior in self.priors.items()
            if prior.is_fixed
        }
        return fixed | values if self.is_function else with_derived(fixed | values)
