"""Training a disease-informed neural network."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.compartmental import diagnostics
from abm_sandwich.compartmental.dinn_fit import MAX_DRIFT, DINNFit
from abm_sandwich.compartmental.discrete_sir import Array
from abm_sandwich.compartmental.levenberg_marquardt import descend
from abm_sandwich.compartmental.noise import Noise
from abm_sandwich.compartmental.objective import Objective
from abm_sandwich.compartmental.observations import read_observations
from abm_sandwich.compartmental.problem import Problem
from abm_sandwich.compartmental.systems import EquationSystem
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.progress import progress_bar
from abm_sandwich.training.threads import torch_threads

# The equations' weight against the data. Slack equations let the network find the data first.
STIFFNESSES = (1.0, 10.0, 100.0, 1000.0)
RECENT_STEPS = 6
MAX_JACOBIAN_ENTRIES = 50_000_000


@dataclass(frozen=True)
class Stage:
    """Where training stood after one stiffness."""

    point: Array
    noise: Noise
    stiffness: float
    drift: float
    movement: Array  # of the log parameters, over the last steps

    @property
    def error(self) -> float:
        """About how far a solution of the equations with these rates lies from the data."""
        return self.drift + self.noise.levels.max()


@torch_threads(1)
def fit_dinn(
    table: PathLike | pd.DataFrame,
    system: EquationSystem,
    *,
    initial: Mapping[str, float] | None = None,
    known: Mapping[str, float] | None = None,
    varying: Iterable[str] = (),
    width: int = 48,
    steps: int = 100,
    seed: int = 0,
    progress: bool = False,
    **reading: Any,
) -> DINNFit:
    """Learn a system's parameters and trajectories with a disease-informed neural network.

    Args:
        table: A file or a data frame, with a column of dates or days, and columns with the counts
            or shares of some compartments. Empty cells are gaps.
        system: The equations, such as `sird()`.
        initial: Compartments that are known exactly on the first day, in the table's units.
        known: Parameters that are fixed, and not learned.
        varying: The names of parameters that change with time.
        width: The number of hidden units.
        steps: The most steps that each of up to four stages of training takes.
        seed: It decides the first weights.
        progress: Show a progress bar on standard error.
        **reading: `population`, `columns`, `date_column`, `date_order`, `weeks`, `decimal` and
            `sheet` say how to read the table.

    Returns:
        The fit. One that did not converge raises no error, so read its `warnings`.

    Raises:
        InputError: If the table cannot be read, does not fit the population, or is too large.
    """
    width, steps = whole_number("width", width, 8, 10**6), whole_number("steps", steps, 1, 10**9)
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    observations = read_observations(table, system.compartments, **reading)
    problem = Problem(
        system,
        observations,
        initial={name: value / observations.unit for name, value in (initial or {}).items()},
        known=dict(known or {}),
        varying=(varying,) if isinstance(varying, str) else tuple(dict.fromkeys(varying)),
    )
    outputs = len(system.compartments) + len(problem.varying)
    residuals = outputs * (len(observations.days) + 4 * width)
    if residuals * (width * (outputs + 2) + len(system.parameters)) > MAX_JACOBIAN_ENTRIES:
        raise InputError(
            f"{len(observations.days):,} rows of {len(system.compartments)} compartments at a "
            f"width of {width} would need over 1 GB. Use fewer rows, compartments or units."
        )

    objective = Objective(problem, width=width, seed=seed)
    with progress_bar("Training", len(STIFFNESSES), progress) as advance:
        stage = _stiffen(objective, steps, advance)
    return _result(objective, stage)


def _stiffen(objective: Objective, steps: int, advance: Callable[[int], None]) -> Stage:
    """Raise the equations' weight until they hold far within the noise.

    On nearly exact data, more weight would only fit the network's own small errors at the
    data's expense, so a stage that makes matters worse is dropped.
    """
    cautious = Noise.cautious(objective.problem.observations.shares)
    stage = _train(objective, objective.start, cautious, STIFFNESSES[0], steps)
    for stiffness in STIFFNESSES[1:]:
        advance(1)
        if stage.drift < max(stage.noise.level / 50, 1e-5):
            break
        stiffer = _train(objective, stage.point, stage.noise, stiffness, steps)
        if stage.drift < MAX_DRIFT / 10 and stiffer.error > stage.error:
            break
        stage = stiffer
    advance(len(STIFFNESSES))
    return stage


def _train(objective: Objective, point: Array, noise: Noise, stiffness: float, steps: int) -> Stage:
    losses = objective.losses(noise, stiffness)
    path = descend(partial(objective.residuals, losses), partial(objective.jacobian, losses), point)
    points, costs = [point], [np.inf]
    movement = np.zeros(len(objective.problem.constants))
    for point, cost in islice(path, steps):
        points, costs = [*points[-RECENT_STEPS:], point], [*costs[-RECENT_STEPS:], cost]
        movement = np.abs(objective.unpack(point - points[0])[-1].numpy())
        # The cost of exact data falls long after their parameters have come to rest.
        at_rest = not objective.problem.varying and movement.size and movement.max() < 1e-7
        if costs[0] < 1.0005 * cost or (at_rest and costs[0] < 2 * cost):
            break

    observations = objective.problem.observations
    fitted = objective.evaluate(point, observations.days)[0][:, objective.observed]
    noise = Noise.estimate(observations.shares, fitted)
    return Stage(point, noise, stiffness, diagnostics.drift(objective, point), movement)


def _result(objective: Objective, stage: Stage) -> DINNFit:
    problem, point = objective.problem, stage.point
    observations = problem.observations
    errors = diagnostics.relative_standard_errors(objective, point, stage.noise)
    # With exact data, the network's own error is what remains.
    errors = {name: max(error, min(stage.drift, MAX_DRIFT)) for name, error in errors.items()}
    tolerances = [max(errors[name] / 2, 1e-3) for name in problem.constants]
    fitted = objective.evaluate(point, observations.days)[0][:, objective.observed]
    misfits = diagnostics.systematic_errors(observations.shares, fitted)
    losses = {
        name: float(loss.function(objective.unpack(point), *loss.inputs).square().mean())
        for name, loss in objective.losses(stage.noise, stage.stiffness).items()
    }

    days = np.union1d(observations.days, np.arange(observations.days[-1]))
    shares, rates = objective.evaluate(point, days)
    trajectories = pd.DataFrame(
        np.hstack([shares.clip(0) * observations.unit, rates]),
        observations.times_at(days),
        [*problem.system.compartments, *problem.varying],
    )
    return DINNFit(
        parameters=objective.constants(point),
        relative_errors=errors,
        losses=losses,
        drift=stage.drift,
        settled=bool((stage.movement < tolerances).all()),
        misfits=dict(zip(observations.names, misfits.tolist(), strict=True)),
        trajectories=trajectories,
        problem=problem,
    )
