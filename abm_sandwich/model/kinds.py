"""Which kind of model a definition describes, and the kinds that show our ABM's exact counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.functions import IMPORTED, FunctionModel, ReportedFunctionModel
from abm_sandwich.model.model import KindDispatch, Model
from abm_sandwich.model.parameters import (
    OPTIONAL_RANGES,
    RANGES,
    SURVEILLANCE_RANGES,
    Values,
    check_priors,
    with_derived,
)
from abm_sandwich.model.results import AGENT_SERIES, COUNT_SERIES, check_observed, with_implied
from abm_sandwich.model.surveillance import SurveillanceModel

DYNAMICS = ("sirconn", "seirconn", "sirnetwork")


def kind_of(definition: Mapping[str, Any]) -> type[Model]:
    """Choose the subclass of `Model` that a definition describes."""
    dynamics, is_reported = definition.get("dynamics"), definition.get("surveillance")
    is_imported = dynamics == IMPORTED if "dynamics" in definition else not _is_ours(definition)
    if is_imported or callable(dynamics) or ":" in str(dynamics):
        return ReportedFunctionModel if is_reported else FunctionModel
    if is_reported:
        return SurveillanceModel
    return PartialCurveModel if "min_days" in definition else CurveModel


def _is_ours(definition: Mapping[str, Any]) -> bool:
    """Say whether a definition without `dynamics` means our ABM, even if it has a slip."""
    names, observed = definition["priors"].keys(), definition.get("observe", ())
    ours = names & (RANGES | SURVEILLANCE_RANGES | OPTIONAL_RANGES).keys()
    observed = {observed} if isinstance(observed, str) else set(map(str, observed))
    is_like_ours = "population" in names and 2 * len(ours) > len(names)
    return is_like_ours and observed <= {*COUNT_SERIES, *AGENT_SERIES}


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
        check_observed(self.observe, COUNT_SERIES + AGENT_SERIES)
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
        return with_implied(self, set(self.estimated), ("recovery_rate",))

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


KindDispatch.kind_of = staticmethod(kind_of)
