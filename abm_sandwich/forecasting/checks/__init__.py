"""Posterior predictive checks: whether the model can produce the counts that it is given."""

from abm_sandwich.forecasting.checks.checker import Checker
from abm_sandwich.forecasting.checks.from_day_1 import CurveChecker, FunctionChecker
from abm_sandwich.forecasting.checks.surveillance import SurveillanceChecker
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import CurveModel, SurveillanceModel
from abm_sandwich.model.model import Model

_CHECKERS: dict[type[Model], type[Checker]] = {
    SurveillanceModel: SurveillanceChecker,
    CurveModel: CurveChecker,
    FunctionModel: FunctionChecker,
}


def checker_for(model: Model) -> type[Checker]:
    """Return the class that checks calibrations of this kind of model."""
    return next(checker for kind, checker in _CHECKERS.items() if isinstance(model, kind))
