"""From epicurves, and what the user knows about them, to a calibrator's windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.names import given_names, narrowable_names
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import RANGES

Span = float | tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What the user knows beside the counts; see `calibrate`."""

    infectious_days: Span | None = None
    reported_share: Span | None = None
    known: Mapping[str, float] = field(default_factory=dict)
    incomplete: int = 0

    def __post_init__(self) -> None:
        if self.incomplete < 0:
            raise InputError(f"incomplete must be at least 0, got {self.incomplete}.")


def check_curve(curve: Epicurve, model: Model, knowledge: Knowledge) -> None:
    """Refuse a curve that is not of the kind that the model observes."""
    where = f"The counts of {curve.location}"
    if curve.step_days != model.step_days:
        preset = "daily" if curve.step_days == 1 else "weekly"
        raise InputError(
            f"{where} are {preset}, and the model {model.name} is not. Use the default model, "
            f'or one with extends = "{preset}".'
        )
    if np.isnan(curve.counts[: max(len(curve) - knowledge.incomplete, 0)]).all():
        raise InputError(f"{where} hold no complete report.")
    for name in model.observe[1:]:
        if name not in curve.companions:
            raise InputError(f"The model {model.name} also observes {name}: name its column.")
    if not model.surveillance:
        whole = int((~np.isnan(curve.counts)).sum()) - knowledge.incomplete
        if len(curve) != model.days or (whole != model.days and not model.is_function):
            raise InputError(
                f"The model {model.name} needs exactly {model.days} complete days, and "
                f"{curve.location} has {whole}. The default model takes any series."
            )
    _check_population(curve, model)


def _check_population(curve: Epicurve, model: Model) -> None:
    prior, population = model.priors.get("population"), curve.population
    if prior is None or (prior.is_fixed and population in (None, prior.arguments[0])):
        return
    if prior.is_fixed:
        raise InputError(
            f"The model {model.name} is for {prior.arguments[0]:,.0f} people, and "
            f"{curve.location} has {population:,}. Give the model this population, or a prior."
        )
    if population is None:
        raise InputError(
            f"The population of {curve.location} is not known. Give it with --population "
            "(population= in Python), or in a population column."
        )
    low, high = RANGES["population"]
    if not low <= population <= high:
        raise InputError(f"population must lie in {low}…{high:,.0f}, got {population:,}.")


def series_of(
    curves: Sequence[Epicurve], model: Model, knowledge: Knowledge, points: int
) -> Windows:
    """The last `points` points of each curve, with incomplete ones made missing."""
    counts = np.full((len(curves), len(model.observe), points), np.nan, np.float32)
    for row, curve in zip(counts, curves, strict=True):
        series = np.array([curve.counts, *(curve.companions[n] for n in model.observe[1:])])
        series[:, max(len(curve) - knowledge.incomplete, 0) :] = np.nan
        row[:, -len(curve) :] = series[:, -points:]
    if set(knowledge.known) != set(model.known) - {"population"}:
        raise InputError(
            f"The model {model.name} takes known values for {sorted(model.known) or 'nothing'}, "
            f"got {sorted(knowledge.known)}."
        )
    given = {}
    for name in given_names(model):
        if name == "population":
            given[name] = np.array([curve.population for curve in curves], dtype=float)
        else:
            _check_span(name, knowledge.known[name], model.priors[name].support)
            given[name] = np.full(len(curves), float(knowledge.known[name]))
    ranges = {
        name: np.tile(span, (len(curves), 1)) for name, span in _ranges(model, knowledge).items()
    }
    return Windows(counts, given, ranges)


def _ranges(model: Model, knowledge: Knowledge) -> dict[str, NDArray[np.float64]]:
    ranges = {name: np.array([0.0, 1.0]) for name in narrowable_names(model)}
    for name in ("infectious_days", "reported_share"):
        span = getattr(knowledge, name)
        if span is None:
            continue
        if name in ranges:
            ranges[name] = model.priors[name].cdf(
                _check_span(name, span, model.priors[name].support)
            )
        elif name == "infectious_days" and "recovery_rate" in ranges:
            prior = model.priors["recovery_rate"]
            slowest, fastest = prior.support
            days = _check_span(name, span, (1 / fastest, 1 / slowest if slowest else np.inf))
            ranges["recovery_rate"] = prior.cdf(1 / days[::-1])
        else:
            raise InputError(f"The model {model.name} cannot narrow {name}: change its prior.")
    return ranges


def _check_span(name: str, span: Span, limits: tuple[float, float]) -> NDArray[np.float64]:
    ends = np.atleast_1d(np.asarray(span, dtype=float))
    if ends.shape not in ((1,), (2,)) or not limits[0] <= ends[0] <= ends[-1] <= limits[1]:
        raise InputError(
            f"{name} must be a value, or a range from low to high, within the model's "
            f"{limits[0]:g}…{limits[1]:g}; got {span}."
        )
    return ends[[0, -1]]
