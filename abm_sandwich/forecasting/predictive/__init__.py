"""The posterior predictive distribution: reports that are simulated from posterior draws."""

from collections.abc import Sequence

from abm_sandwich.calibration.windows import Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.predictive.by_function import FunctionProjector
from abm_sandwich.forecasting.predictive.from_day_1 import CurveProjector
from abm_sandwich.forecasting.predictive.from_state import StateProjector
from abm_sandwich.forecasting.predictive.projector import Projection, Projector
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import CurveModel, SurveillanceModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan

_PROJECTORS: dict[type[Model], type[Projector]] = {
    SurveillanceModel: StateProjector,
    CurveModel: CurveProjector,
    FunctionModel: FunctionProjector,
}


def projector_for(model: Model) -> type[Projector]:
    """Return the class that simulates ahead for this kind of model."""
    return next(projector for kind, projector in _PROJECTORS.items() if isinstance(model, kind))


def simulate_ahead(
    model: Model,
    windows: Windows,
    values: Values,
    steps: int,
    streams: Streams,
    plans: Sequence[Plan] = (),
) -> list[Projection]:
    """Simulate the next `steps` points for the baseline, and then for each of the `plans`.

    All have common random numbers. `values` and `streams` run over windows × draws.
    """
    return projector_for(model)(model, windows, values, streams).project(steps, plans)
