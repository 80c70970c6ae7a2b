"""What the user knows beside the counts, as ranges that narrow the priors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Decoder
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.readers.meaning import says_level
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.model.diseases import (
    DELAYS,
    DISEASE_DELAYS,
    DISEASES,
    LEVEL_DELAY,
    REPORT_DELAY,
    SEVERITY,
    disease_name,
)
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Range
from abm_sandwich.model.streams import CASES

Span = float | tuple[float, float]

MAX_DELAY_DAYS = 60

# Each keyword, and the parameter that it tells of.
_SPANS = {
    "infectious_days": "infectious_days",
    "latent_days": "latent_days",
    "reported_share": "reported_share",
    "immune": "immunity",
}


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What the user knows beside the counts; see `calibrate`."""

    infectious_days: Span | None = None
    latent_days: Span | None = None
    reported_share: Span | None = None
    immune: Span | None = None
    delay_days: Span | Mapping[str, Span] | None = None
    contacts: Any = None
    disease: str | None = None
    known: Mapping[str, float] | None = field(default_factory=dict)
    incomplete: int | None = None

    def __post_init__(self) -> None:
        if self.incomplete is not None:
            incomplete = whole_number("incomplete", self.incomplete, 0, 10**6)
            object.__setattr__(self, "incomplete", incomplete)
        if self.disease is not None:
            object.__setattr__(self, "disease", disease_name(self.disease))

    def check_streams(self, streams: Collection[str]) -> None:
        """Refuse delays that do not say, or do not name, which of these `streams` they are of."""
        names = ", ".join(map(repr, streams))
        if isinstance(self.delay_days, Mapping):
            for name in self.delay_days:
                if name.casefold() not in map(str.casefold, streams):
                    raise InputError(f"There is a delay for {name!r}, and the streams are {names}.")
        elif self.delay_days is not None and len(streams) > 1:
            raise InputError(
                f"Say which of the streams {names} the delay is of, with --delay-days STREAM=DAYS "
                "(a dictionary in Python)."
            )

    def delay_of(self, curve: Epicurve) -> Range:
        """Return the range of the mean days from becoming infectious to being counted."""
        given = self.delay_days
        if isinstance(given, Mapping):
            given = {name.casefold(): v for name, v in given.items()}.get(curve.stream.casefold())
        if given is not None:
            return _within("delay_days", given, (0, MAX_DELAY_DAYS))
        low, high = (DELAYS | DISEASE_DELAYS.get(self.disease or "", {}))[curve.kind]
        if curve.kind == CASES and curve.is_dated_by_report:
            low, high = REPORT_DELAY
        if curve.is_scaled and says_level(curve.stream):
            return low + LEVEL_DELAY[0], high + LEVEL_DELAY[1]
        return low, high

    def severity_of(self, curve: Epicurve) -> Range | None:
        """Return the share of infections that a series counts, if the disease tells."""
        return None if curve.is_scaled else SEVERITY.get(self.disease or "", {}).get(curve.kind)

    def given(self, model: Model) -> dict[str, float]:
        """Check and return the values of the model's known parameters, but the population."""
        # A value that the model fixes, as rounds do with those of their curve, may be repeated.
        fixed = {n: prior.support[0] for n, prior in model.priors.items() if prior.is_fixed}
        known = {n: value for n, value in (self.known or {}).items() if fixed.get(n) != value}
        if set(known) != set(model.known) - {"population"}:
            raise InputError(
                f"The model {model.name} takes known values for "
                f"{sorted(model.known) or 'nothing'}, got {sorted(known)}."
            )
        return {name: _within(name, known[name], model.priors[name].support)[0] for name in known}

    def usable_counts(self, curve: Epicurve, model: Model) -> NDArray[np.float64]:
        """Return the observed (series, points), up to the last report that is complete."""
        complete = curve.counts[: len(curve) - (self.incomplete or 0)]
        series = [curve.counts, *(curve.companions[name] for name in model.observe[1:])]
        return np.array(series)[:, : np.flatnonzero(~np.isnan(complete))[-1] + 1]

    def ranges(
        self, encoding: Decoder, severity: Range | None = None
    ) -> dict[str, NDArray[np.float64]]:
        """Return the two CDF levels that bound each parameter that can be narrowed.

        A keyword takes the place of the disease's range, and so does a value that the model fixes.
        `severity` is the disease's range of the reported share.
        """
        model = encoding.model
        ranges = {name: np.array([0.0, 1.0]) for name in encoding.narrowable}
        if self.disease and not ranges:
            raise InputError(f"The model {model.name} cannot be told a disease: change its priors.")
        stated = {name: key for key, name in _SPANS.items() if getattr(self, key) is not None}
        for name, (low, high) in DISEASES.get(self.disease or "", {}).items():
            own, (least, most) = _in_model(name, model)
            if own in ranges and name not in stated:
                if low > most or high < least:
                    raise InputError(
                        f"{self.disease} has {name} of {low:g}…{high:g}, and the model "
                        f"{model.name} only {least:g}…{most:g}. Leave the disease out."
                    )
                ranges[own] = _levels(model, own, (max(low, least), min(high, most)))
        if severity and "reported_share" in ranges:
            low, high = np.clip(severity, *model.priors["reported_share"].support)
            if low < high:
                ranges["reported_share"] = _levels(model, "reported_share", (low, high))
        for name, key in stated.items():
            own, support = _in_model(name, model)
            if own in ranges:
                ranges[own] = _levels(model, own, _within(key, getattr(self, key), support))
            elif not np.allclose(_within(key, getattr(self, key), (0, np.inf)), support):
                raise InputError(f"The model {model.name} cannot narrow {key}: change its prior.")
        return ranges


def _in_model(name: str, model: Model) -> tuple[str, Range]:
    """Return the model's own name for a parameter, and the parameter's range."""
    if name == "infectious_days" and "recovery_rate" in model.priors:
        slowest, fastest = model.priors["recovery_rate"].support
        return "recovery_rate", (1 / (fastest or 1e-300), 1 / slowest if slowest else np.inf)
    if name == "latent_days" and "incubation_days" in model.priors:
        name = "incubation_days"
    return name, model.priors[name].support if name in model.priors else (0, 0)


def _levels(model: Model, name: str, span: Range) -> NDArray[np.float64]:
    ends = 1 / np.array(span[::-1]) if name == "recovery_rate" else span
    return np.array(model.priors[name].levels_of(*ends))


def _within(name: str, span: Span, limits: Range) -> Range:
    try:
        ends = np.atleast_1d(np.asarray(span, dtype=float))
    except (TypeError, ValueError):
        ends = np.empty(0)
    if ends.shape not in ((1,), (2,)) or not limits[0] <= ends[0] <= ends[-1] <= limits[1]:
        raise InputError(
            f"{name} must be a value, or a range from low to high, within the model's "
            f"{limits[0]:g}…{limits[1]:g}; got {span}."
        )
    return float(ends[0]), float(ends[-1])
