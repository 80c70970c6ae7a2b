"""Models whose dynamics are a user's Python function."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.constants import Reporting
from abm_sandwich.model.model import Model
from abm_sandwich.model.neighbourhood import Neighbourhood
from abm_sandwich.model.parameters import SURVEILLANCE_RANGES, Values

# The dynamics of a model, and the engine of a bank, whose runs were simulated elsewhere.
IMPORTED = "imported"
# The reporting model's parameters, with the priors that serve where the user gives none.
REPORTING_PRIORS = {
    "reported_share": {"loguniform": [0.05, 1]},
    "noise": {"loguniform": [0.02, 0.6]},
    "slow_noise": 0,
}


@dataclass(frozen=True)
class NamedFunction:
    """Stands in for a function that a loaded file names. Calling it raises an error."""

    name: str

    def __call__(self, *_: object) -> NoReturn:
        self.refuse()

    def refuse(self) -> NoReturn:
        if self.name == IMPORTED:
            raise InputError(
                "This model has no dynamics, so it cannot be run here. Make a bank of its runs "
                "with `abm-sandwich import`, and train on that. To forecast, write draws with "
                "`calibrate --draws-out`, run them, and give those runs to `correct`. For our own "
                'ABM, write dynamics = "sirconn" in the model.'
            )
        raise InputError(
            f"This needs the function {self.name}, and loading a file never runs code from it. "
            "Give the model as well, with --model (model= in Python)."
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class FunctionModel(Model):
    """A Python function that gives curves for days 1 to `days`.

    Its calibrator takes the first `min_days` of a curve, or more. A run that takes over
    `time_limit` seconds fails. `n_jobs` processes share the runs; by default, one a core.
    `near` is set by `calibrate_in_rounds`. Without `dynamics`, the runs must be imported.
    """

    dynamics: str | Callable[..., Any] = IMPORTED
    min_days: int = 1
    time_limit: float | None = None
    n_jobs: int | None = None
    near: Neighbourhood | None = None

    default_runs: ClassVar[int] = 5_000
    runs_user_code: ClassVar[bool] = True
    # `min_days` changes no run, so one bank serves every choice of it.
    _unhashed: ClassVar[tuple[str, ...]] = ("name", "min_days")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dynamics == IMPORTED:
            object.__setattr__(self, "dynamics", NamedFunction(IMPORTED))
        self._check_min_days(self.min_days)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and 0 < limit < 1e6):
            raise InputError(f"time_limit must be seconds, between 0 and a million; got {limit!r}.")
        if self.near is not None:
            object.__setattr__(self, "near", Neighbourhood.of(self.near))

    @property
    def engines(self) -> tuple[str, ...]:
        return ("python",)

    @property
    def least_points(self) -> int:
        return max(self.min_days // self.step_days, 1)

    @property
    def function_name(self) -> str:
        function = self.dynamics
        if isinstance(function, NamedFunction):
            return function.name
        if callable(function):
            return f"{function.__module__}:{getattr(function, '__qualname__', 'callable')}"
        return function

    @property
    def arguments(self) -> tuple[str, ...]:
        """The parameters that the function is given."""
        return tuple(self.priors)

    @property
    def is_runnable(self) -> bool:
        return not isinstance(self.dynamics, NamedFunction)

    def jobs(self, n_jobs: int | None) -> int | None:
        """Return the processes that share the runs, if a caller asks for `n_jobs`."""
        # reticulate embeds Python with this module, and R's functions cannot leave their session.
        if "rpycall" in sys.modules and callable(self.dynamics):
            return 1
        return self.n_jobs if n_jobs is None else n_jobs

    def without_code(self) -> Self:
        return replace(self, dynamics=NamedFunction(self.function_name))

    def with_function_of(self, other: Model) -> Self:
        if not isinstance(other, FunctionModel):
            return super().with_function_of(other)
        if self.near:  # rounds fix what was known of their curve
            known = {name: self.priors[name] for name in other.given if name in self.priors}
            other = replace(other, priors=dict(other.priors) | known, known=(), near=self.near)
        ours, theirs = self.to_dict(), other.to_dict()
        differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        if keys := [key for key in differing if key not in (*self._unhashed, "dynamics")]:
            raise InputError(
                f"The calibrator is for {self}, which differs from {other.name} in "
                f"{', '.join(keys)}. Give the model that it was trained for, or train again."
            )
        settings = {key: getattr(other, key) for key in ("dynamics", "time_limit", "n_jobs")}
        return replace(self, **settings)

    def with_time_limit(self, seconds: float) -> Self:
        return replace(self, time_limit=seconds)

    def _remedy_for_step(self, step_days: int) -> str:
        return f"Give it surveillance = true and step_days = {step_days}."

    def check_counts(self, counts: NDArray[np.float64], length: int, location: str) -> None:
        if self.near and not self.near.is_around(counts):
            raise InputError(
                f"This calibrator's rounds closed in on other counts than those of "
                f"{location}, and it serves no others. Run rounds for these."
            )
        # A whole curve's last reports may be missing.
        seen = length if self.least_points == self.points else counts.shape[1]
        self._check_length(seen, length, location)

    def can_forecast(self, seen: NDArray[np.int64], steps: int) -> NDArray[np.bool]:
        least = len(self.near.counts[0]) if self.near else self.least_points
        return (seen >= least) & (seen + steps <= self.points)

    def sample(self, rng: np.random.Generator, size: int) -> Values:
        if not (self.near and self.near.boxes):
            return super().sample(rng, size)
        from scipy.special import ndtr

        levels = zip(self.free, ndtr(self.near.sample(rng, size).T), strict=True)
        return self.complete({name: self.priors[name].quantile(at) for name, at in levels}, size)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. The function is stored by name, never by code."""
        content = super().to_dict() | {"dynamics": self.function_name}
        del content["time_limit"], content["n_jobs"], content["near"]
        return content | ({"near": self.near.to_dict()} if self.near else {})


@dataclass(frozen=True, kw_only=True, repr=False)
class ReportedFunctionModel(FunctionModel):
    """A function's cases as a surveillance system reports them: in part, with noise, or weekly."""

    reporting: Reporting = field(default_factory=Reporting)

    _allowed_steps: ClassVar[tuple[int, ...]] = (1, 7)

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", REPORTING_PRIORS | dict(self.priors))
        object.__setattr__(self, "reporting", Reporting.of(self.reporting))
        super().__post_init__()
        if self.points < 2:
            raise InputError(f"Weekly reports need days of at least 14, got {self.days}.")
        for name in REPORTING_PRIORS:
            (low, high), prior = SURVEILLANCE_RANGES[name], self.priors[name]
            if prior.support[0] < low or prior.support[1] > high:
                raise InputError(f"{name} must lie in {low:g}…{high:g}, got {prior.to_spec()}.")

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(name for name in self.priors if name not in REPORTING_PRIORS)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"reporting": asdict(self.reporting)}
