"""What a model requires of a curve before it can be calibrated on it."""

import numpy as np

from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.data.epicurve import ALL_AGES, Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import RANGES


def check_curve(curve: Epicurve, model: Model, knowledge: Knowledge) -> None:
    """Refuse a curve that is not of the kind that the model observes."""
    where, incomplete = f"The counts of {curve.name}", knowledge.incomplete or 0
    curve.require_counts()
    model.check_step(curve.step_days, curve.name)
    if np.isnan(curve.counts[: max(len(curve) - incomplete, 0)]).all():
        raise InputError(f"{where} hold no complete report.")
    for name in model.observe[1:]:
        if name not in curve.companions:
            raise InputError(
                f"The model {model.name} also observes {name}, and {curve.name} has no such "
                "series. Give a column, a stream or an age group that name."
            )
    model.check_counts(knowledge.usable_counts(curve, model), len(curve), curve.name)
    if curve.age_group == ALL_AGES:
        _check_population(curve, model)


def _check_population(curve: Epicurve, model: Model) -> None:
    prior, population = model.priors.get("population"), curve.population
    if prior is None or (prior.is_fixed and population in (None, prior.arguments[0])):
        return
    if prior.is_fixed:
        raise InputError(
            f"The model {model.name} is for {prior.arguments[0]:,.0f} people, and "
            f"{curve.name} has {population:,}. Give the model this population, or a prior."
        )
    if population is None:
        raise InputError(
            f"The population of {curve.name} is not known. Give it with --population "
            "(population= in Python), or in a population column."
        )
    low, high = RANGES["population"]
    if not low <= population <= high:
        raise InputError(f"population must lie in {low}…{high:,.0f}, got {population:,}.")
