"""Calibrating a slow function to one curve, with rounds of runs that close in on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from abm_sandwich.bank.bank import Bank
from abm_sandwich.bank.blocks import Block
from abm_sandwich.bank.filling import simulate_bank
from abm_sandwich.bank.shards import Folder
from abm_sandwich.calibrating import calibrate
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.calibration.encodings.encoding import prior_levels
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.requirements import check_curve
from abm_sandwich.calibration.windows import Array
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.calibration import DRAWS, MAX_DRAWS
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.neighbourhood import Box, Neighbourhood
from abm_sandwich.model.parameters import Values
from abm_sandwich.training.calibrators import MIN_RUNS, train_calibrator

LEAST_ROUND_RUNS = 2 * MIN_RUNS
MOST_ROUNDS = 4
HELD_OUT = 0.2
_BOX_DRAWS = 10_000


def calibrate_in_rounds(
    curve: Epicurve,
    model: Model,
    runs: int = 2_000,
    *,
    rounds: int | None = None,
    known: Mapping[str, float] | None = None,
    incomplete: int | None = None,
    out: PathLike | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    progress: bool = False,
) -> Posterior:
    """Estimate the posterior of one curve from a budget of `runs` of a slow function.

    The first round draws from the prior. Each later one draws from the prior within a box that
    holds nearly all of the posterior so far, so the result is still a posterior under that prior.
    Checking the fit takes 40 more runs.

    Args:
        curve: The observed counts, from the function's day 1.
        model: A model whose dynamics are a function.
        runs: The runs of all rounds together, failed ones included.
        rounds: By default 4, or fewer if a round would have under 200 runs.
        known, incomplete, draws: As for `calibrate`.
        out: A folder that keeps each round's bank. The same call goes on where it was cut off.
        seed: It decides the runs, the training and the draws.
        n_jobs, scheduler, time_limit, progress: As for `simulate_bank`.

    Returns:
        The posterior. Its `calibrator` can be saved, and serves this curve alone.

    Raises:
        InputError: If the model is no function, or `out` holds the rounds of other counts.
    """
    runs = whole_number("runs", runs, LEAST_ROUND_RUNS, 10**9)
    most = runs // LEAST_ROUND_RUNS
    rounds = min(most, MOST_ROUNDS) if rounds is None else whole_number("rounds", rounds, 1, most)
    draws, seed = whole_number("draws", draws, 20, MAX_DRAWS), whole_number("seed", seed, 0, 2**63)
    model, near = _for_one_curve(model, curve, Knowledge(known=known, incomplete=incomplete))
    settings: dict[str, Any] = {"n_jobs": n_jobs, "time_limit": time_limit}
    model = replace(model, **{key: v for key, v in settings.items() if v is not None})
    options: dict[str, Any] = {"scheduler": scheduler, "progress": progress}
    banks: list[Bank] = []

    def trained() -> tuple[Calibrator, Block]:
        """A calibrator from the runs so far, and those among them that it never saw."""
        pooled = _pooled(banks, near, seed)
        calibrator = train_calibrator(pooled, seed=seed, held_out=HELD_OUT, progress=progress)
        return calibrator, pooled.read(calibrator.training["runs"])

    for number in range(rounds):
        folder = None if out is None else Path(out) / f"round-{number + 1}"
        stored = _stored_box(folder, near)
        if number:
            near = near.with_box(stored or _next_box(*trained(), near, seed))
        focused = replace(model, near=near)
        size, label = (runs + number) // rounds, f"Round {number + 1} of {rounds}"
        own_seed = int(np.random.default_rng([seed, number]).integers(2**63))
        banks.append(
            simulate_bank(focused, size, seed=own_seed, out=folder, label=label, **options)
        )
    return calibrate(curve, trained()[0], incomplete=incomplete, draws=draws, seed=seed)


def _for_one_curve(
    model: Model, curve: Epicurve, knowledge: Knowledge
) -> tuple[FunctionModel, Neighbourhood]:
    """Fix what is known of this curve in the model, and return its counts to close in on."""
    if not isinstance(model, FunctionModel):
        raise InputError(f"Rounds need a model whose dynamics are a function, got {model!r}.")
    if not isinstance(curve, Epicurve):
        raise InputError(f"Rounds take one Epicurve, got a {type(curve).__name__}.")
    check_curve(curve, model, knowledge)
    fixed = knowledge.given(model) | {"population": curve.population}
    counts = knowledge.usable_counts(curve, model).astype(object)
    counts[np.isnan(counts.astype(float))] = None
    priors = dict(model.priors) | {name: fixed[name] for name in model.given}
    return replace(model, priors=priors, known=()), Neighbourhood(counts.tolist())


def _stored_box(folder: Path | None, near: Neighbourhood) -> Box | None:
    """Read the box that a round began with, which training elsewhere might not repeat."""
    manifest = folder and Folder(folder).read_manifest()
    stored = getattr(manifest.model, "near", None) if manifest else None
    if stored and stored.counts != near.counts:
        raise InputError(
            f"{folder} holds runs that closed in on other counts. New counts need a new folder: "
            "give one with --banks (out= in Python)."
        )
    return stored.boxes[-1] if stored and stored.boxes else None


def _next_box(calibrator: Calibrator, held_out: Block, near: Neighbourhood, seed: int) -> Box:
    """Fit a box around the posterior, once that is blurred by the errors on `held_out` runs.

    Trained on few runs, a density is too thin across its ridges, and what a box cuts off is lost.
    """
    model, encoding = calibrator.model, encoding_for(calibrator.model)

    def scores(curves: NDArray[np.floating], draws: int) -> Array:
        streams = Streams.of_seed(seed).split(len(curves) * draws)
        points = calibrator.draw_coordinates(encoding.windows_of(curves, {}), streams)
        return points.T.reshape(len(curves), draws, -1)

    errors = _scores(model, held_out.values, seed) - scores(held_out.curves, 100).mean(axis=1)
    moments, rng = errors.T @ errors / len(errors), np.random.default_rng(seed)
    blur = rng.multivariate_normal(np.zeros(len(moments)), moments, _BOX_DRAWS)
    return Box.around(scores(near.padded(model.points), _BOX_DRAWS)[0] + blur)


def _pooled(banks: list[Bank], near: Neighbourhood, seed: int) -> Bank:
    """Pool the runs that lie within every box, which together are draws from the prior there."""
    blocks = [bank.read() for bank in banks]
    curves = np.concatenate([block.curves for block in blocks])
    values = {name: np.concatenate([b.values[name] for b in blocks]) for name in blocks[0].values}
    is_inside = near.holds(_scores(banks[-1].model, values, seed))
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(is_inside))
    return banks[-1].holding(Block(curves[rows], {name: v[rows] for name, v in values.items()}))


def _scores(model: Model, values: Values, seed: int) -> Array:
    """Convert values to their normal scores (runs, parameters) under the priors."""
    rng = np.random.default_rng(seed)
    levels = [prior_levels(model.priors[name], values[name], rng) for name in model.free]
    return ndtri(np.column_stack(levels).clip(1e-7, 1 - 1e-7))
