"""Running a user's function many times, and counting and reporting its daily cases."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.cores import core_count
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.model.functions import FunctionModel, ReportedFunctionModel
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import functions
from abm_sandwich.process.observe import observe
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State
from abm_sandwich.workers import in_processes, surviving

Curves = NDArray[np.float32]


def function_cases(
    model: FunctionModel,
    values: Values,
    streams: Streams,
    interventions: tuple[object, ...] = (),
    n_jobs: int | None = None,
) -> Curves:
    """Run a function for each draw, and return its cases (runs, series, points)."""
    seeds = (streams["function"].starts % functions.SEED_LIMIT).tolist()
    arguments = {name: values[name] for name in model.arguments}
    function = functions.load_function(model)
    task = partial(_function_run, function, model, arguments, seeds, interventions)
    run = partial(in_processes, task, processes=core_count(model.jobs(n_jobs)))
    outcomes = surviving(run, lambda _: functions.crash(model), range(len(seeds)))
    curves, errors = zip(*outcomes, strict=True)
    if all(errors):
        raise InputError(f"Every run of {model.name} failed, the first with {errors[0]}")
    return by_step(model, np.stack(curves))


def _function_run(
    function: functions.Function,
    model: FunctionModel,
    values: Values,
    seeds: list[int],
    interventions: tuple[object, ...],
    run: int,
) -> functions.Outcome:
    return functions.run_function(function, model, values, run, seeds[run], interventions)


def by_step(model: FunctionModel, daily: Curves) -> Curves:
    """Sum daily curves (runs, series, days) over the model's whole steps."""
    whole = daily[..., : model.points * model.step_days]
    return whole.reshape(*daily.shape[:2], model.points, model.step_days).sum(axis=3)


def reported(model: FunctionModel, cases: Curves, values: Values, streams: Streams) -> Curves:
    """Apply the model's reporting to `cases` (runs, series, points), if it has any."""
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
        share_deviation=values["slow_noise"] * streams["first slow noise"].normal(1)[0],
        weekdays=None,
    )
    reports = np.empty_like(cases)
    for number, name in enumerate(model.observe):
        true = np.ascontiguousarray(np.nan_to_num(cases[:, number]).T, float)
        # A mean of 0.3 cases is one case three times in ten.
        whole = np.floor(true + streams[f"whole {name}"].uniform(len(true)))
        reports[:, number] = observe(model, state, name, whole, RandomNumbers(streams)).counts.T
    reports[np.isnan(cases)] = np.nan
    return reports
