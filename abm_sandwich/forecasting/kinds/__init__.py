"""The two kinds of model: a law with a present state, and a function that runs from day 1."""

from collections.abc import Sequence

from abm_sandwich.calibration.windows import Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.kinds.from_day_1 import FromDay1
from abm_sandwich.forecasting.kinds.from_state import FromState
from abm_sandwich.forecasting.kinds.kind import Kind, Projection
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan
from abm_sandwich.model.surveillance import SurveillanceModel


def kind_of(model: Model) -> Kind:
    """Return the object that checks this model's calibrations, and runs it on."""
    return FromState(model) if isinstance(model, SurveillanceModel) else FromDay1(model)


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
    return kind_of(model).project(windows, values, steps, streams, plans)
