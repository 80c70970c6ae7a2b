"""Prior distributions of single parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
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
    "piecewise": ("[level, value]", "…"),
}


@dataclass(frozen=True)
class Prior:
    """The prior distribution of one parameter, as in `Prior("gamma", (5, 1))`.

    A piecewise prior lists points (level, value) of its quantile function. It is log-uniform
    between two positive values, and otherwise uniform. A repeated value has a probability of its
    own: `((0, 0), (0.3, 0), (1, 14))` is exactly 0 three times in ten.

    Args:
        family: "fixed", "uniform", "loguniform", "lognormal", "gamma", "beta" or "piecewise".
        arguments: (value,) if fixed, (low, high) if uniform or log-uniform, (median, sigma) if
            lognormal, (shape, rate) for gamma, (a, b) for beta, and the points if piecewise.
    """

    family: str
    arguments: tuple[Any, ...]

    def __post_init__(self) -> None:
        if self.family not in ARGUMENTS:
            raise InputError(f"A prior is one of {', '.join(ARGUMENTS)}; got {self.family!r}.")
        if self.family == "piecewise":
            object.__setattr__(self, "arguments", _checked_points(self.arguments))
            return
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
        """Make a prior from a number or from a table such as `{"uniform": [0, 1]}`."""
        if isinstance(spec, Prior):
            return spec
        if isinstance(spec, Mapping) and len(spec) == 1:
            return cls(*next(iter(spec.items())))
        if isinstance(spec, int | float | np.number):
            return cls("fixed", (float(spec),))
        raise InputError(
            f"A prior is a number or a table like {{ uniform = [0, 1] }}, got {spec!r}."
        )

    def to_spec(self) -> Any:
        """Return the number or the table from which `Prior.of` makes this prior."""
        return (
            self.arguments[0] if self.is_fixed else {self.family: np.array(self.arguments).tolist()}
        )

    @property
    def is_fixed(self) -> bool:
        return self.family == "fixed"

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and the highest possible value."""
        if self.family in ("fixed", "uniform", "loguniform"):
            return self.arguments[0], self.arguments[-1]
        if self.family == "piecewise":
            return self.arguments[0][1], self.arguments[-1][1]
        return 0.0, 1.0 if self.family == "beta" else math.inf

    def sample(self, rng: np.random.Generator, size: int) -> NDArray[np.float64]:
        """Draw `size` values."""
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
        """Return the values at which the CDF reaches `levels`."""
        levels = np.asarray(levels, dtype=np.float64)
        first, second = self.arguments[0], self.arguments[-1]
        match self.family:
            case "piecewise":
                return self._piecewise_quantile(levels)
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
        """Return P(X ≤ value) for each of `values`."""
        values = np.clip(np.asarray(values, dtype=np.float64), *self.support)
        first, second = self.arguments[0], self.arguments[-1]
        match self.family:
            case "piecewise":
                return self.levels(values)[1]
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

    def levels(self, values: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return P(X < value) and P(X ≤ value), which differ at a point mass."""
        if self.family != "piecewise":
            return (self.cdf(values),) * 2
        values = np.asarray(values, dtype=np.float64)
        below, up_to = np.zeros_like(values), np.zeros_like(values)
        for (start, low), (stop, high) in pairwise(self.arguments):
            if low == high:
                below += (stop - start) * (values > low)
                up_to += (stop - start) * (values >= low)
            else:
                piece = Prior("loguniform" if low > 0 else "uniform", (low, high))
                share = (stop - start) * piece.cdf(values)
                below, up_to = below + share, up_to + share
        return below, up_to

    @lru_cache(maxsize=4096)  # noqa: B019 - priors are few and small
    def levels_of(self, low: float, high: float) -> tuple[float, float]:
        """Return the CDF levels between which the values from `low` to `high` lie."""
        below, up_to = self.levels([low, high])
        return float(below[0]), float(up_to[1])

    def mass_within(self, low: float, high: float) -> float:
        """Return the probability of the values from `low` to `high`."""
        if self.is_fixed:
            return float(low <= self.arguments[0] <= high)
        below, up_to = self.levels_of(low, high)
        return up_to - below

    def _piecewise_quantile(self, levels: NDArray[np.float64]) -> NDArray[np.float64]:
        knots, values = np.array(self.arguments).T
        piece = np.zeros(levels.shape, np.intp)
        for knot in knots[1:-1]:
            piece += levels > knot
        low, high, is_log = values[:-1], values[1:], values[:-1] > 0
        along = (levels - knots[piece]) / np.maximum(np.diff(knots), 1e-300)[piece]
        log_ratio = np.log(np.divide(high, low, out=np.ones_like(low), where=is_log))
        return (
            low[piece] * np.exp(along * log_ratio[piece]) + along * ((high - low) * ~is_log)[piece]
        )


def priors_of(specs: Mapping[str, Any]) -> dict[str, Prior]:
    """Make the priors of a table, in the order of their names. An error names its parameter."""
    priors = {}
    for name, spec in sorted(specs.items()):
        try:
            priors[name] = Prior.of(spec)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return priors


def _checked_points(given: Any) -> tuple[tuple[float, float], ...]:
    try:
        points = np.array(given, dtype=float)
        is_valid = points.shape[1:] == (2,) and np.isfinite(points).all()
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid or (np.diff(points, axis=0) < 0).any() or list(points[[0, -1], 0]) != [0, 1]:
        raise InputError(
            "piecewise takes pairs [level, value] that never fall, from level 0 to level 1, "
            f"as in [[0, 1], [0.5, 2], [1, 10]]; got {given}."
        )
    return tuple((level, value) for level, value in points.tolist())


def _special() -> Any:
    """Import scipy.special, which takes longer than filling a small bank that needs none."""
    from scipy import special

    return special
