"""The model of surveillance: noisy reports of an epidemic of unknown age."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.constants import TABLES, Behaviour, Reporting, Sampling, World
from abm_sandwich.model.definitions import STRATA
from abm_sandwich.model.diseases import DISEASES, disease_name
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import (
    DURATION,
    LATENCY,
    NARROWABLE,
    OPTIONAL_RANGES,
    RANGES,
    SURVEILLANCE_RANGES,
    Range,
    Values,
    check_priors,
    community_size,
    with_derived,
    with_present,
)
from abm_sandwich.model.priors import Prior, priors_of
from abm_sandwich.model.results import COUNT_SERIES, check_observed, with_implied

MAX_EARLIER_WEEKS = 520


@dataclass(frozen=True, kw_only=True, repr=False)
class SurveillanceModel(Model):
    """Noisy reports of an outbreak of unknown age, through a window of `days` days.

    The `earlier_weeks` before that window are seen as weekly sums. A disease is *recurrent* if its
    immunity wanes, and *novel* if not. The priors in the tables of those names take the place of
    `priors` for such diseases, within the range of `priors`.

    Each entry of `focus` holds ranges that users often give, or a `disease`. A bank draws extra
    outbreaks within them, which a calibrator only ever sees with those ranges. That sharpens its
    answer for such users, and changes no posterior.
    """

    earlier_weeks: int = 0
    novel: Mapping[str, Any] = field(default_factory=dict)
    recurrent: Mapping[str, Any] = field(default_factory=dict)
    behaviour: Behaviour = field(default_factory=Behaviour)
    reporting: Reporting = field(default_factory=Reporting)
    sampling: Sampling = field(default_factory=Sampling)
    world: World = field(default_factory=World)
    focus: tuple[Mapping[str, Any], ...] = ()

    present: ClassVar[tuple[str, ...]] = ("Rt", "growth_rate", "prevalence")
    default_runs: ClassVar[int] = 120_000
    _allowed_steps: ClassVar[tuple[int, ...]] = (1, 7)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, constants in TABLES.items():
            object.__setattr__(self, name, constants.of(getattr(self, name)))
        if self.days % 7 or self.dynamics not in ("sirconn", "seirconn"):
            raise InputError(
                "A surveillance model needs days in whole weeks and sirconn or seirconn dynamics; "
                f"got {self.days} and {self.dynamics}."
            )
        check_observed(self.observe, COUNT_SERIES)
        needed = {n: r for n, r in (RANGES | SURVEILLANCE_RANGES).items() if n not in LATENCY}
        check_priors(self.priors, needed, OPTIONAL_RANGES)
        if self.dynamics == "seirconn" and not set(LATENCY) & set(self.priors):
            raise InputError("The model needs a prior or a value for latent_days.")
        for name in ("transmission_rate", "recovery_rate", "reported_share"):
            if name in self.priors and self.priors[name].support[1] == 0:
                raise InputError(f"{name} must be above 0 in a surveillance model, got 0.")
        if not 0 <= self.earlier_weeks <= MAX_EARLIER_WEEKS:
            raise InputError(
                f"earlier_weeks must lie in 0…{MAX_EARLIER_WEEKS}, got {self.earlier_weeks}."
            )
        for stratum in STRATA:
            object.__setattr__(self, stratum, self._stratum_priors(stratum, needed))
        entries = map(_focus_ranges, self.focus)
        object.__setattr__(self, "focus", tuple(filter(self._priors_cover, entries)))

    def _stratum_priors(self, stratum: str, ranges: Mapping[str, Range]) -> dict[str, Prior]:
        """Check a stratum's priors, and keep those that reach into the range of `priors`."""
        own = priors_of(getattr(self, stratum))
        for name in own.keys() - ({*ranges, *OPTIONAL_RANGES} - {"waning"}):
            raise InputError(f"[{stratum}] cannot hold a prior for {name!r}.")
        return {
            name: prior
            for name, prior in own.items()
            if name in self.priors and prior.mass_within(*self.priors[name].support) > 0
        }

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
    def earlier_points(self) -> int:
        return self.earlier_weeks

    @property
    def estimated(self) -> tuple[str, ...]:
        in_the_present_state = ("prevalence", "weekday_effect", "background")
        return tuple(name for name in super().estimated if name not in in_the_present_state)

    @property
    def reported(self) -> tuple[str, ...]:
        return with_implied(self, {*self.estimated, *self.present}, DURATION)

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
            values["importation"] = np.minimum(values["introductions"] / community_size(values), 1)
        latent = values.get("incubation_days", nothing)
        return {"latent_days": latent, "importation": nothing, "waning": nothing} | values

    def with_present(self, values: Values, size: int) -> Values:
        return with_present(self.complete(values, size) | values)

    def to_dict(self) -> dict[str, Any]:
        strata = {s: {n: p.to_spec() for n, p in getattr(self, s).items()} for s in STRATA}
        return super().to_dict() | strata | {name: asdict(getattr(self, name)) for name in TABLES}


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
