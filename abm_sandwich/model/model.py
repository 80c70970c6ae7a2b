"""A model: dynamics, priors, and what is observed."""

from __future__ import annotations

import hashlib
import json
from abc import ABCMeta
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model import definitions
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.priors import Prior

MAX_DAYS = 3_650


class _OfItsKind(ABCMeta):
    """Makes `Model(...)` an instance of the subclass that its fields describe."""

    def __call__(cls, **definition: Any) -> Any:
        from abm_sandwich.model.kinds import kind_of

        kind = kind_of(definition)
        keys = [entry.name for entry in fields(kind)]
        for key in definition:
            if key not in keys:
                raise InputError(
                    f"This model has no key {key!r}; it has extends, {', '.join(keys)}."
                )
        return type.__call__(kind, **definition)


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(metaclass=_OfItsKind):
    """What a bank simulates and a calibrator inverts.

    `dynamics` is "sirconn", "seirconn", "sirnetwork", or a function `(parameters, seed) -> curves`,
    itself or named as "module:function" or "file.py:function". `known` parameters are given at
    calibration, not estimated. The result is one of three kinds: a `FunctionModel` for a
    function, a `SurveillanceModel` if `surveillance` is true, and otherwise a `CurveModel`.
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

    _unhashed: ClassVar[tuple[str, ...]] = ("name",)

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
        if not isinstance(self.days, int) or not 2 <= self.days <= MAX_DAYS:
            raise InputError(f"days must be a whole number in 2…{MAX_DAYS}, got {self.days!r}.")
        if not self.observe or len(set(self.observe)) < len(self.observe):
            raise InputError(f"observe must name each series once, got {list(self.observe)}.")
        if not set(self.known) <= set(self.free):
            raise InputError(f"known must name parameters with a prior, got {list(self.known)}.")
        if self.step_days not in self._steps:
            raise InputError(
                f"step_days must be 1, or 7 in a surveillance model; got {self.step_days!r}."
            )
        if bool(self.network) != (self.dynamics == "sirnetwork"):
            raise InputError("Give a [network] table with sirnetwork dynamics, and only then.")

    def __repr__(self) -> str:
        return f"Model({self.name!r}: {' and '.join(self.observe)} over {self.days} days)"

    @staticmethod
    def preset(name: str) -> Model:
        """One of the models that come with the package."""
        return Model.from_dict(definitions.read_preset(name))

    @staticmethod
    def load(source: PathLike) -> Model:
        """A preset by its name, or a TOML file."""
        if str(source) in definitions.preset_names():
            return Model.preset(str(source))
        try:
            return Model.from_dict(definitions.read_file(source))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @staticmethod
    def from_dict(definition: Mapping[str, Any]) -> Model:
        if "days" not in definition or not isinstance(definition.get("priors"), Mapping):
            raise InputError(
                'A model needs days and [priors], or a base such as extends = "daily".'
            )
        return Model(**definition)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)} | {
            "priors": {name: prior.to_spec() for name, prior in self.priors.items()},
            "observe": list(self.observe),
            "known": list(self.known),
            "network": dict(self.network),
        }

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content: neither the name nor where an edge list lies is part of it."""
        content = {key: v for key, v in self.to_dict().items() if key not in self._unhashed}
        content["network"].pop("edges", None)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    @property
    def points(self) -> int:
        return self.days // self.step_days

    @property
    def least_points(self) -> int:
        """The length of the shortest curve that a calibrator takes."""
        return self.points

    @property
    def is_runnable(self) -> bool:
        return True

    def without_code(self) -> Self:
        """The model as a file may hand it on: it runs none of the code that it names."""
        return self

    def can_forecast(self, seen: NDArray[np.int64], steps: int) -> NDArray[np.bool]:
        """Whether the model reaches `steps` points past curves of these lengths."""
        return np.ones(len(seen), bool)

    @property
    def week(self) -> int:
        """Points in a week."""
        return 7 // self.step_days

    @property
    def free(self) -> tuple[str, ...]:
        """The parameters that vary between runs."""
        return tuple(name for name, prior in self.priors.items() if not prior.is_fixed)

    @property
    def given(self) -> tuple[str, ...]:
        """The free parameters whose value comes with each series."""
        return tuple(name for name in self.free if name == "population" or name in self.known)

    @property
    def estimated(self) -> tuple[str, ...]:
        """The free parameters that a calibrator infers."""
        return tuple(name for name in self.free if name not in self.given)

    @property
    def reported(self) -> tuple[str, ...]:
        """The quantities that results show, led by those that data identify best."""
        return self.estimated

    @property
    def engines(self) -> tuple[str, ...]:
        """The engines that can run this model, fastest first."""
        return ("counts", "epiworld")

    @property
    def curve_type(self) -> np.dtype[Any]:
        """How a bank stores the curves."""
        return np.dtype("<f4")

    @property
    def _steps(self) -> tuple[int, ...]:
        return (1,)

    def _check_min_days(self, least: object) -> None:
        if not isinstance(least, int) or not 1 <= least <= self.days:
            raise InputError(f"min_days must be a whole number in 1…{self.days}, got {least!r}.")

    def sample(self, rng: np.random.Generator, size: int) -> Values:
        """Draws from the priors, with the parameters that follow from them."""
        return self.complete(
            {name: self.priors[name].sample(rng, size) for name in self.free}, size
        )

    def complete(self, values: Values, size: int) -> Values:
        """Add fixed and derived parameters to values of free ones."""
        fixed = {
            name: np.broadcast_to(prior.arguments[0], size)
            for name, prior in self.priors.items()
            if prior.is_fixed
        }
        return fixed | values
