"""One point of a posterior, as the arguments of epiworld's `ModelSIRCONN`."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from abm_sandwich.calibration.windows import Array
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.model.kinds import CurveModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.curves import simulate_curves

RATES = ("contact_rate", "transmission_rate", "recovery_rate")
# Among this many people, one run is the mean of many runs among fewer.
_CROWD = 2e9
_SEARCHES, _CANDIDATES, _KEPT = 8, 600, 50
# Of points that fit about as well, this prefers the one nearest to the posterior's centre.
_CENTRE_WEIGHT = 5e-4


def has_epiworld_form(model: Model) -> bool:
    """Say whether the model is epiworld's `ModelSIRCONN` with constant rates."""
    return isinstance(model, CurveModel) and model.dynamics == "sirconn"


def epiworld_arguments(model: Model, curve: Epicurve, draws: Values, seed: int) -> dict[str, Any]:
    """Find the parameters whose mean cumulative curve stays closest to the observed one.

    A cross-entropy search starts from the draws, and never leaves their range.
    """
    if not has_epiworld_form(model):
        raise InputError(
            f"The model {model.name} is not epiworld's ModelSIRCONN with constant rates. "
            'Calibrate with --model epiworld-sir, or sw.Model.preset("epiworld-sir").'
        )
    names, rng = model.estimated, np.random.default_rng(seed)
    drawn = np.log(np.column_stack([draws[name] for name in names]).clip(min=1e-300))
    precision = np.linalg.pinv(np.atleast_2d(np.cov(drawn.T)))

    def values_of(points: Array) -> Values:
        given = {name: np.full(len(points), draws[name][0]) for name in model.given}
        return model.complete(given | dict(zip(names, np.exp(points.T), strict=True)), len(points))

    points = drawn[:_CANDIDATES]
    for _ in range(_SEARCHES):
        offsets = points - drawn.mean(axis=0)
        distance = ((offsets @ precision) * offsets).sum(axis=1)
        cost = _gaps(model, curve, values_of(points), seed) + _CENTRE_WEIGHT * distance
        best = points[np.argsort(cost)[:_KEPT]]
        first, second, third = best[rng.integers(len(best), size=(3, _CANDIDATES))]
        steps = rng.random((_CANDIDATES, 1)) * (second - third)
        points = np.vstack([best, (first + steps).clip(drawn.min(axis=0), drawn.max(axis=0))])

    values = values_of(best[:1])
    people, seeds = int(values["population"][0]), _seeds(values)[0]
    # epiworld rounds prevalence × n down, in single precision.
    numbers = {"prevalence": min((seeds + 0.25) / people, 1)} | {n: values[n][0] for n in RATES}
    return {"name": curve.location, "n": people} | {
        n: float(f"{v:.6g}") for n, v in numbers.items()
    }


def epiworld_code(arguments: Mapping[str, Any], days: int) -> str:
    """Write the lines of Python and of R that build the model and run it."""
    spelled = {name: json.dumps(value, ensure_ascii=False) for name, value in arguments.items()}
    python, r = (", ".join(f"{n}{sign}{v}" for n, v in spelled.items()) for sign in ("=", " = "))
    return (
        f"# Python\nfrom epiworldpy import epimodels\nmodel = epimodels.ModelSIRCONN({python})\n"
        f"model.run({days}, 1)\n\n"
        f"# R\nlibrary(epiworldR)\nmodel <- ModelSIRCONN({r})\n"
        f"run(model, ndays = {days}, seed = 1)"
    )


def _seeds(values: Values) -> Array:
    return np.maximum(np.floor(values["prevalence"] * values["population"] + 1e-9), 1)


def _gaps(model: Model, curve: Epicurve, values: Values, seed: int) -> Array:
    """Measure each point's largest gap from the cumulative counts, as a share of the total."""
    people, counts = values["population"], curve.counts[~np.isnan(curve.counts)]
    crowd = {"population": np.full(len(people), _CROWD), "prevalence": _seeds(values) / people}
    runs = simulate_curves(model, values | crowd, seed=seed, days=len(counts), engine="counts")
    means = runs[:, 0] * (people / _CROWD)[:, None]
    return np.abs((means - counts).cumsum(axis=1)).max(axis=1) / max(counts.sum(), 1)
