"""Prior distributions of single parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.errors import InputError

ARGUMENTS = {
    "fixed": ("value",),
    "uniform": ("low", "high"),
    "loguniform": ("low", "high"),
    "lognormal": ("median", "sigma"),
    "gamma": ("shape", "rate"),
    "beta": ("a", "b"),
}


@dataclass(frozen=True)
class Prior:
    """A family and its arguments, as in `Prior("gamma", (5, 1))`; see `ARGUMENTS`."""

    family: str
    arguments: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.family not in ARGUMENTS:
            raise InputError(f"A prior is one of {', '.join(ARGUMENTS)}; got {self.family!r}.")
        names, given = ARGUMENTS[self.family], self.arguments
        if (
            not isinstance(given, tuple | list)
            or len(given) != len(names)
            or not all(isinstance(value, Real) and math.isfinite(value) for value in given)
        ):
            raise InputError(f"{self.family} takes the numbers [{', '.join(names)}], got {given}.")
        if names == ("low", "high") and given[0] >= given[1]:
            raise InputError(f"{self.family} needs low below high, got {given}.")
        if self.family not in ("fixed", "uniform") and min(given) <= 0:
            raise InputError(f"{self.family} needs {' and '.join(names)} above 0, got {given}.")
        object.__setattr__(self, "arguments", tuple(float(value) for value in given))

    @classmethod
    def of(cls, spec: Any) -> Prior:
        """Take a prior, a number, or a table such as `{"uniform": [0, 1]}`."""
        if isinstance(spec, Prior):
            return spec
        if isinstance(spec, Mapping) and len(spec) == 1:
            return cls(*next(iter(spec.items())))
        if isinstance(spec, int | float | np.number):
            return cls("fixed", (float(spec),))
        raise InputError(f"A prior is a number or a table like {{ uniform = [0, 1] }}, got {spec}.")

    def to_spec(self) -> float | dict[str, list[float]]:
        return self.arguments[0] if self.is_fixed else {self.family: list(self.arguments)}

    @property
    def is_fixed(self) -> bool:
        return self.family == "fixed"

    @property
    def support(self) -> tuple[float, float]:
        if self.family in ("fixed", "uniform", "loguniform"):
            return self.arguments[0], self.arguments[-1]
        return 0.0, 1.0 if self.family == "beta" else math.inf

    def sample(self, rng: np.random.Generator, size: int) -> NDArray[np.float64]:
        first, second = self.arguments[0], self.arguments[-1]
        match self.family:
            case "lognormal":
                return rng.lognormal(math.log(first), second, size)
            case "gamma":
                return rng.gamma(first, 1 / second, size)
            case "beta":
                return rng.beta(first, second, size)
        return self.quantile(rng.random(size))

    def quantile(self, levels: ArrayLike) -> NDArray[np.float64]:
        levels = np.asarray(levels, dtype=np.float64)
        first, second = self.arguments[0], self.arguments[-1]
        match self.family:
            case "loguniform":
                return first * np.exp(math.log(second / first) * levels)
            case "lognormal":
                return first * np.exp(second * _special().ndtri(levels))
            case "gamma":
                return _special().gammaincinv(first, levels) / second
            case "beta":
                return _special().betaincinv(first, second, levels)
        return first + (second - first) * levels

    def cdf(self, values: ArrayLike) -> NDArray[np.float64]:
        values = np.clip(np.asarray(values, dtype=np.float64), *self.support)
        first, second = self.arguments[0], self.arguments[-1]
        match self.family:
            case "fixed":
                return np.ones_like(values)
            case "loguniform":
                return np.log(values / first) / math.log(second / first)
            case "lognormal":
                return _special().ndtr(np.log(values / first) / second)
            case "gamma":
                return _special().gammainc(first, values * second)
            case "beta":
                return _special().betainc(first, second, values)
        return (values - first) / (second - first)


def _special() -> Any:
    """Importing scipy takes longer than filling a small bank, which never needs it."""
    from scipy import special

    return special
