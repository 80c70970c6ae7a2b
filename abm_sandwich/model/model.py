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
from abm_sandwich.model.priors import priors_of

MAX_DAYS = 3_650
# The default model for counts, by the days in their step.
PRESET_FOR_STEP = {1: "daily", 7: "weekly"}


class KindDispatch(ABCMeta):
    """Makes `Model(...)` an instance of the subclass that its fields describe."""

    # `kinds.py`, which knows the subclasses, supplies this.
    kind_of: Callable[[Mapping[str, Any]], Any]

    def __call__(cls, *positional: Any, **definition: Any) -> Any:
        if positional:
            raise InputError("Model takes keywords. For a preset or a file, use Model.load(name).")
        definition = definitions.with_whole_numbers(definition)
        definitions.check_types(definition)
        kind = KindDispatch.kind_of(definition)
        keys = [entry.name for entry in fields(kind)]
        for key in definition:
            if key not in keys:
                raise InputError(
                    f"This model has no key {key!r}; it has extends, {', '.join(keys)}."
                )
        return type.__call__(kind, **definition)


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(metaclass=KindDispatch):
    """An epidemic model with its priors: what a bank simulates and a calibrator inverts.

    `Model.preset` gives a packaged model, and `Model.load` reads one from a TOML file.

    Args:
        days: The length of a run or, for a surveillance model, of the window of reports.
        priors: For each parameter a number, a `Prior`, or a table such as `{"uniform": [1, 3]}`.
        name: What messages and reports call the model.
        dynamics: "sirconn", "seirconn", "sirnetwork", or a function `(parameters, seed) -> curves`.
            A function may also be named, as "module:function" or "file.py:function". A model
            whose runs come through `import_bank` needs none.
        observe: The names of the series that are observed.
        known: Parameters whose values are given at calibration, and not estimated.
        surveillance: Whether the counts are noisy reports, and not exact.
        step_days: 1 for daily counts, or 7 for weekly reports.
        network: For "sirnetwork", either `edges` (a file), or `neighbours`, `rewiring` and `seed`.
        min_days: The fewest days of a curve that a calibrator takes.
        time_limit: For a function, the seconds after which a run counts as failed.
        n_jobs: For a function, the number of processes. By default there is one for each core.
        earlier_weeks: For a surveillance model, the weeks before its window that are read as sums.
        novel, recurrent: For a surveillance model, priors that take the place of `priors` where
            immunity lasts, and where it wanes.
        behaviour, reporting, sampling, world, focus: The constants of a surveillance model.

    Raises:
        InputError: If a key is unknown, or a prior is missing or outside its parameter's range.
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

    # The quantities of the last report's day that a posterior holds beside the parameters.
    present: ClassVar[tuple[str, ...]] = ()
    # The size of the bank from which a calibrator is trained on first use.
    default_runs: ClassVar[int] = 20_000
    # A user's code may fail in some runs, and may change without changing the fingerprint.
    runs_user_code: ClassVar[bool] = False
    _allowed_steps: ClassVar[tuple[int, ...]] = (1,)
    _unhashed: ClassVar[tuple[str, ...]] = ("name",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "priors", priors_of(self.priors))
        for name in ("observe", "known"):
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        if not isinstance(self.days, int) or not 2 <= self.days <= MAX_DAYS:
            raise InputError(f"days must be a whole number in 2…{MAX_DAYS}, got {self.days!r}.")
        if not self.observe or len(set(self.observe)) < len(self.observe):
            raise InputError(f"observe must name each series once, got {list(self.observe)}.")
        if not set(self.known) <= set(self.free):
            raise InputError(f"known must name parameters with a prior, got {list(self.known)}.")
        if self.step_days not in self._allowed_steps:
            raise InputError(
                f"step_days must be 1, or 7 in a surveillance model; got {self.step_days!r}."
            )
        if bool(self.network) != (self.dynamics == "sirnetwork"):
            raise InputError("Give a [network] table with sirnetwork dynamics, and only then.")

    def __repr__(self) -> str:
        return f"Model({self.name!r}: {' and '.join(self.observe)} over {self.days} days)"

    @staticmethod
    def preset(name: str) -> Model:
        """Return a packaged model by its name, such as "daily", "weekly" or "epiworld-sir"."""
        return Model.from_dict(definitions.read_preset(name))

    @staticmethod
    def load(source: PathLike, **defaults: Any) -> Model:
        """Read a model from a TOML file, or return the preset of that name.

        `defaults` serve for the keys that the file leaves out.
        """
        if str(source) in definitions.preset_names():
            return Model.preset(str(source))
        try:
            return Model.from_dict(defaults | definitions.read_file(source))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @staticmethod
    def from_dict(definition: Mapping[str, Any]) -> Model:
        """Make a model from the plain values that `to_dict` gives."""
        return Model(**definition)

    def to_dict(self) -> dict[str, Any]:
        """Return the definition as plain values, which JSON can hold."""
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
        """The number of days or weeks in a curve."""
        return self.days // self.step_days

    @property
    def earlier_points(self) -> int:
        """The number of weekly sums that come before a curve's own points."""
        return 0

    @property
    def least_points(self) -> int:
        """The length of the shortest curve that a calibrator takes."""
        return self.points

    @property
    def is_runnable(self) -> bool:
        """Whether the model can be simulated. One that only names its function cannot."""
        return True

    def without_code(self) -> Self:
        """Return a copy that never runs the code that it names, as a loaded model must not."""
        return self

    def with_function_of(self, other: Model) -> Self:
        """Return this model with the code that `other` runs. They must agree in all else."""
        if other.fingerprint != self.fingerprint:
            raise InputError(f"The calibrator is for {self}, and not for {other}.")
        return self

    def with_time_limit(self, seconds: float) -> Self:
        """Return this model with a limit on the time of one run. Only a function takes one."""
        raise InputError(f"time_limit is for a function's runs, and {self.name} is no function.")

    def check_step(self, step_days: int, location: str) -> None:
        """Refuse daily counts for a weekly model, and weekly counts for a daily one."""
        if step_days != self.step_days:
            raise InputError(
                f"The counts of {location} are {PRESET_FOR_STEP[step_days]}, and the model "
                f"{self.name} is not. {self._remedy_for_step(step_days)}"
            )

    def _remedy_for_step(self, step_days: int) -> str:
        return f'Use the default model, or one with extends = "{PRESET_FOR_STEP[step_days]}".'

    def check_counts(self, counts: NDArray[np.float64], length: int, location: str) -> None:
        """Refuse counts that are unlike those from which this model's calibrators learn.

        `counts` (series, points) end with the last complete report of a curve of `length` points.
        """

    def _check_length(self, seen: int, length: int, location: str) -> None:
        least, most = self.least_points, self.points
        if not least <= seen <= most or (least == most and length > most):
            wanted = f"exactly {most}" if least == most else f"{least} to {most}"
            raise InputError(
                f"The model {self.name} needs {wanted} complete {self.unit}s, and {location} "
                f"has {seen}. The default model takes any series."
            )

    def can_forecast(self, seen: NDArray[np.int64], steps: int) -> NDArray[np.bool]:
        """Say for curves of `seen` points whether the model can simulate `steps` more."""
        return np.ones(len(seen), bool)

    @property
    def measured(self) -> str:
        """What the counts that lead the fit are of, such as "incidence" or "prevalence"."""
        return self.observe[0]

    @property
    def unit(self) -> str:
        """The length of a step as a word: "day" or "week"."""
        return "day" if self.step_days == 1 else "week"

    @property
    def week(self) -> int:
        """The number of points in a week."""
        return 7 // self.step_days

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The parameters that vary between runs."""
        return tuple(name for name, prior in self.priors.items() if not prior.is_fixed)

    @cached_property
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

    def _check_min_days(self, least: object) -> None:
        if not isinstance(least, int) or not 1 <= least <= self.days:
            raise InputError(f"min_days must be a whole number in 1…{self.days}, got {least!r}.")

    def sample(self, rng: np.random.Generator, size: int) -> Values:
        """Draw `size` values of each parameter from the priors, with those derived from them."""
        return self.complete(
            {name: self.priors[name].sample(rng, size) for name in self.free}, size
        )

    def with_present(self, values: Values, size: int) -> Values:
        """Add the `present` quantities to the values that a bank holds for `size` runs."""
        return values

    def complete(self, values: Values, size: int) -> Values:
        """Add fixed and derived parameters to values of free ones."""
        fixed = {
            name: np.broadcast_to(prior.arguments[0], size)
            for name, prior in self.priors.items()
            if prior.is_fixed
        }
        return fixed | values
