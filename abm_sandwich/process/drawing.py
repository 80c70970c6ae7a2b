"""Drawing a surveillance model's parameters, by stratum and within the entries of its focus."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.model.parameters import Values
from abm_sandwich.model.priors import Prior
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process.state import Array

Marks = NDArray[np.bool]


def draw_parameters(model: SurveillanceModel, runs: int, rng: np.random.Generator) -> Values:
    """Draw parameters from the priors. `focus` numbers each run's entry, and is −1 without one."""
    is_focused = rng.random(runs) < model.sampling.focus_share * bool(model.focus)
    entries = np.where(is_focused, np.floor(len(model.focus) * rng.random(runs)), -1)
    waning = _draw_waning(model, entries, rng) if model.novel or model.recurrent else {}
    is_recurrent = waning.get("waning", np.zeros(runs)) > 0
    values = {n: draw(model, n, entries, is_recurrent, rng) for n in model.free if n not in waning}
    return model.complete(values | waning, runs) | {"focus": entries}


def draw(
    model: SurveillanceModel,
    name: str,
    entries: Array,
    is_recurrent: Marks,
    rng: np.random.Generator,
) -> Array:
    """Draw one parameter for runs in these `entries` of the focus, by each run's stratum."""
    if not any(name in table for table in (*model.focus, model.novel, model.recurrent)):
        return model.priors[name].sample(rng, len(entries))
    return quantile(model, name, rng.random(len(entries)), entries, is_recurrent)


def quantile(
    model: SurveillanceModel, name: str, levels: Array, entries: Array, is_recurrent: Marks
) -> Array:
    """Return the values at `levels` of each run's own prior for `name`."""
    values = np.empty(len(levels))
    for table, runs in ((model.novel, ~is_recurrent), (model.recurrent, is_recurrent)):
        prior = table.get(name, model.priors[name])
        ends = [prior.levels_of(*span) for span in _spans(model, name)]
        low, high = np.array(ends)[entries[runs].astype(int)].T
        values[runs] = prior.quantile(low + (high - low) * levels[runs])
    return values


def _spans(model: SurveillanceModel, name: str) -> list[tuple[float, float]]:
    """List a parameter's range in each entry of the focus, and lastly outside them all."""
    return [entry.get(name, model.priors[name].support) for entry in (*model.focus, {})]


def _draw_waning(model: SurveillanceModel, entries: Array, rng: np.random.Generator) -> Values:
    """Draw waning. An entry's ranges change the odds of a recurrent disease, by Bayes' rule."""
    prior = model.priors.get("waning", Prior.of(0))
    lasting = prior.mass_within(0, 0)
    chances = np.outer([lasting, 1 - lasting], np.ones(len(model.focus) + 1))
    for row, table in zip(chances, (model.novel, model.recurrent), strict=True):
        for name in {*model.novel, *model.recurrent}:
            own = table.get(name, model.priors[name])
            masses = np.array([own.mass_within(*span) for span in _spans(model, name)])
            row *= masses / masses[-1]
    share = (chances[1] / np.maximum(chances.sum(axis=0), 1e-300))[entries.astype(int)]
    wanes, levels = rng.random(len(entries)) < share, 1 - rng.random(len(entries))
    return {"waning": wanes * prior.quantile(lasting + (1 - lasting) * levels)}
