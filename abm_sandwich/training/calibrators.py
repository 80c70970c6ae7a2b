"""Training a calibrator on a bank."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.bank.bank import Bank
from abm_sandwich.calibration import network
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.calibration.network import Architecture
from abm_sandwich.cores import core_count
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.diagnostics import accuracy
from abm_sandwich.progress import progress_bar
from abm_sandwich.training.batches import Examples, batches, part_size, read_examples
from abm_sandwich.training.devices import faster_device
from abm_sandwich.training.optimiser import rate_at
from abm_sandwich.training.steps import Descent
from abm_sandwich.training.tensors import (
    Layers,
    as_arrays,
    device_named,
    trainable,
)
from abm_sandwich.training.threads import torch_threads
from abm_sandwich.training.widths import with_calibrated_widths
from abm_sandwich.weight_files import Arrays, read_arrays, write_arrays

MIN_RUNS = 100
MIN_HELD_OUT, MAX_HELD_OUT = 14, 8_000
LARGE_BANK = 100_000
PEAK_RATE = 3e-3
CHECKPOINT_SECONDS = 10.0
# Larger arrays are stored in half precision, where the encoding allows it.
_SMALL_ARRAY = 10_000
_MOST_THREADS = 4


def train_calibrator(
    bank: Bank,
    *,
    start: Calibrator | None = None,
    seed: int = 0,
    steps: int | None = None,
    held_out: float = 0.15,
    device: str | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = False,
) -> Calibrator:
    """Train a network to give the posterior of any curve of the bank's model.

    Args:
        bank: At least 100 runs. More give sharper posteriors.
        start: A calibrator of a model with the same parameters, whose weights training begins with.
        seed: It decides the first weights and the order of the runs.
        steps: The number of gradient steps. By default it follows from the bank's size.
        held_out: The share of the runs, 14 to 8,000, that is never trained on. One half corrects
            the width of the intervals, and the other measures the result.
        device: Such as "cpu" or "cuda". By default, a GPU where that is faster.
        checkpoint: A file that keeps the state of training. If that is cut off, the same call goes
            on from there.
        progress: Show a progress bar on standard error.

    Returns:
        The calibrator, whose `to_frame` gives its errors on the held-out runs.

    Raises:
        InputError: If the bank is too small, or its model has nothing to estimate.
    """
    if not isinstance(bank, Bank):
        raise InputError(f"bank must be a Bank, as from Bank.open(folder); got {bank!r}.")
    if not isinstance(start, Calibrator | None):
        raise InputError(f"start must be a Calibrator, as from Calibrator.load; got {start!r}.")
    if len(bank) < MIN_RUNS:
        raise InputError(
            f"Training needs at least {MIN_RUNS} runs; simulate more than {len(bank)}."
        )
    if not encoding_for(bank.model).coordinates:
        raise InputError("This model has nothing to estimate: give a parameter a prior.")
    if not 0.02 <= held_out <= 0.5:
        raise InputError(f"held_out must lie in 0.02…0.5, got {held_out}.")
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    steps = None if steps is None else whole_number("steps", steps, 1, 10**9)
    half = min(max(round(held_out * len(bank)), MIN_HELD_OUT), MAX_HELD_OUT) // 2
    runs = len(bank) - 2 * half
    steps = steps or _default_steps(runs, encoding_for(bank.model).passes)
    rng = np.random.default_rng(seed)

    sample = read_examples(bank, 0, min(runs, part_size(bank), 20_000), rng)
    with torch_threads(_threads(runs)):
        first: Mapping[str, Tensor] | Arrays
        if start is None:
            shape = _architecture(bank, sample, runs >= LARGE_BANK)
            first = _new_weights(shape, sample, int(rng.integers(2**63))).weights
        else:
            _check_start(start, bank, sample)
            shape = start.architecture
            first = start.weights | {"widening": np.ones_like(start.weights["widening"])}
        batch = tuple(part[: _batch_size(runs)] for part in sample)
        rehearsal = partial(_rehearsal, first, shape, bank, batch)
        chosen = device_named(device) if device else faster_device(rehearsal, steps)
        weights = trainable(first, chosen)
        _fit(weights, shape, bank, runs, steps, seed, checkpoint, progress)
    training: dict[str, object] = {
        "runs": runs,
        "steps": steps,
        "seed": seed,
        "bank_seed": bank.seed,
        "engine": bank.engine,
        "abm_sandwich": version("abm-sandwich"),
    }
    if start is not None:
        training["started_from"] = {key: start.training[key] for key in ("runs", "steps")}
    model = bank.trusted_model
    arrays = as_arrays(weights)
    if encoding_for(model).allows_low_precision:
        arrays |= {n: a.astype(np.float16) for n, a in arrays.items() if a.size > _SMALL_ARRAY}
    calibrator = Calibrator(model, shape, arrays, training, model.is_runnable)
    calibrator = with_calibrated_widths(calibrator, bank.read(runs, runs + half), seed)
    scores = accuracy(calibrator, bank.read(runs + half, len(bank)), seed=seed)
    if checkpoint is not None:
        Path(checkpoint).unlink(missing_ok=True)
    return replace(calibrator, training=training | {"held_out": scores.to_dict("records")})


def _check_start(start: Calibrator, bank: Bank, sample: Examples) -> None:
    ours, theirs = _architecture(bank, sample, is_large=False), start.architecture
    sizes = ("channels", "points", "context")
    if start.encoding.coordinates != encoding_for(bank.model).coordinates or any(
        getattr(ours, size) != getattr(theirs, size) for size in sizes
    ):
        raise InputError(f"start is for {start.model}, whose curves or parameters differ.")


def _batch_size(runs: int) -> int:
    if runs >= 10 * LARGE_BANK:
        return 1024
    return 512 if runs >= LARGE_BANK else 256 if runs >= 5_000 else 64


def _default_steps(runs: int, most_passes: int) -> int:
    """Choose steps for many passes over a small bank, and for few over a large one."""
    passes = most_passes * (15_000 / max(runs, 15_000)) ** 0.3
    return min(round(passes * runs / _batch_size(runs)), 60_000)


def _architecture(bank: Bank, sample: Examples, is_large: bool) -> Architecture:
    channels, context, truth, _ = sample
    halvings = max(round(np.log2(channels.shape[2] / 10)), 1)
    filters = 32 if is_large else 24
    return Architecture(
        channels=channels.shape[1],
        points=channels.shape[2],
        context=context.shape[1],
        coordinates=truth.shape[1],
        filters=tuple(filters + 16 * is_large * min(layer, 1) for layer in range(halvings)),
        width=192 if is_large else 96,
        blocks=4 if is_large else 2,
        components=3 if truth.shape[1] < 10 else 4,
        edge=encoding_for(bank.model).edge,
        past_points=encoding_for(bank.model).past_points,
    )


def _new_weights(shape: Architecture, sample: Examples, seed: int) -> Layers:
    layers, size = Layers(seed), shape.coordinates
    for name, values in zip(("channel", "context", "coordinate"), sample, strict=False):
        layers.scaler(f"{name}_scaler", values)
    layers.weights["widening"] = torch.ones(size)
    channels, points = shape.channels, shape.points
    for number, filters in enumerate(shape.filters):
        layers.dense(f"convolutions.{number}", filters, channels, 4)
        channels, points = filters, (points + 1) // 2
    edge = shape.channels * min(abs(shape.edge), shape.points)
    layers.dense("summary", shape.width, channels * points)
    layers.dense("direct", shape.width, edge + shape.context)
    layers.residual_blocks("blocks", shape.width, shape.blocks)
    layers.dense("point", size, shape.width, gain=0.05)
    layers.dense("density", shape.components * (1 + size * (size + 3) // 2), shape.width, gain=0.05)
    if shape.past_points:
        levels, narrow = len(network.PAST_LEVELS), shape.width // 4
        layers.dense("past", len(shape.past_points) * levels, shape.width, gain=0.05)
        layers.dense("nearby", narrow, len(network.NEARBY) * shape.channels)
        layers.dense("overall", narrow, shape.width, gain=0.1)
        layers.residual_blocks("nearby.blocks", narrow, 1)
        layers.dense("past_nearby", levels, narrow, gain=0.05)
    return layers


def _fit(
    weights: dict[str, Tensor],
    shape: Architecture,
    bank: Bank,
    runs: int,
    steps: int,
    seed: int,
    checkpoint: PathLike | None,
    progress: bool,
) -> None:
    size, device = _batch_size(runs), weights["widening"].device
    # The more often a run is seen, the more the network must be kept from learning it by heart.
    passes = steps * size / runs
    descent = Descent(weights, shape, encoding_for(bank.model), min(0.02 * passes, 0.5))
    job = json.dumps([bank.fingerprint, runs, steps, seed, repr(shape)])
    done = 0 if checkpoint is None else _resume(descent.state, job, Path(checkpoint))

    saved_at, stream = time.monotonic(), batches(bank, runs, size, seed, range(done, steps), device)
    with closing(stream), progress_bar("Training", steps, progress) as advance:
        advance(done)
        for step, batch in enumerate(stream, done + 1):
            descent.step(batch, step, rate_at(step, steps, PEAK_RATE))
            advance(1)
            if checkpoint is not None and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                write_arrays(as_arrays(descent.state), {"job": job, "done": str(step)}, checkpoint)
                saved_at = time.monotonic()


def _rehearsal(
    first: Mapping[str, Tensor] | Arrays,
    shape: Architecture,
    bank: Bank,
    batch: Examples,
    device: torch.device,
) -> Callable[[], None]:
    descent = Descent(trainable(first, device), shape, encoding_for(bank.model), 0)
    return partial(descent.step, tuple(part.to(device) for part in batch), 1, PEAK_RATE)


def _threads(runs: int) -> int:
    """Give a large network a few of many cores, so that trainings side by side never share one."""
    return min(max(core_count() // 4, 1), _MOST_THREADS) if runs >= LARGE_BANK else 1


def _resume(state: dict[str, Tensor], job: str, checkpoint: Path) -> int:
    """Load the checkpoint into `state` if it is of this job, and give the steps that it did."""
    if not checkpoint.exists():
        return 0
    arrays, metadata = read_arrays(checkpoint, "Delete it to train from the start.")
    if metadata.get("job") != job:
        return 0
    for name, tensor in state.items():
        tensor.detach().copy_(torch.from_numpy(arrays[name]))
    return int(metadata["done"])
