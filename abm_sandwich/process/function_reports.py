"""What is counted and reported of a function's daily curves."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.constants import Reporting
from abm_sandwich.model.functions import FunctionModel, ReportedFunctionModel
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.chance import Chance
from abm_sandwich.process.observe import observe
from abm_sandwich.process.state import State

Curves = NDArray[np.float32]


def by_step(model: FunctionModel, daily: Curves) -> Curves:
    """Curves (runs, series, days) summed over the model's whole steps."""
    whole = daily[..., : model.points * model.step_days]
    return whole.reshape(*daily.shape[:2], model.points, model.step_days).sum(axis=3)


def reported(model: FunctionModel, cases: Curves, values: Values, streams: Streams) -> Curves:
    """The reports of `cases` (runs, series, points): the same, unless the model lays ours over."""
    if not isinstance(model, ReportedFunctionModel):
        return cases
    unused, unlimited = np.zeros(len(cases)), np.full(len(cases), np.inf)
    state = State(
        values,
        susceptible=unused,
        exposed=unused,
        infectious=unused,
        contact_rate=unused,
        reports_per_case=values["reported_share"],
        reportable=unlimited,
        swing=values["slow_noise"] * streams["first swing"].normal(1)[0],
        weekdays=None,
    )
    system, reports = _system(model.reporting, model.step_days), np.empty_like(cases)
    for number, name in enumerate(model.observe):
        true = np.ascontiguousarray(np.nan_to_num(cases[:, number]).T, float)
        # A mean of 0.3 cases is one case three times in ten.
        whole = np.floor(true + streams[f"whole {name}"].uniform(len(true)))
        reports[:, number] = observe(system, state, name, whole, Chance(streams)).counts.T
    reports[np.isnan(cases)] = np.nan
    return reports


@cache
def _system(law: Reporting, step_days: int) -> SurveillanceModel:
    """A surveillance model that reports by this law."""
    preset = Model.preset("daily" if step_days == 1 else "weekly")
    assert isinstance(preset, SurveillanceModel)
    return replace(preset, reporting=law)
