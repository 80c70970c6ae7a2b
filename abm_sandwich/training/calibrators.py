"""Training a calibrator on a bank."""

import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from abm_sandwich.bank.bank import Bank
from abm_sandwich.calibration.calibrator import Calibrator, read_tensors, write_tensors
from abm_sandwich.calibration.coordinates import coordinate_names
from abm_sandwich.calibration.diagnostics import accuracy
from abm_sandwich.calibration.network import Architecture, PosteriorNetwork, empty_network
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.model import Model
from abm_sandwich.progress import progress_bar
from abm_sandwich.training.batches import Examples, batches, part_size, read_examples
from abm_sandwich.training.optimiser import Optimiser
from abm_sandwich.training.widths import correct_widths

MIN_RUNS = 100
MAX_HELD_OUT = 8_000
LARGE_BANK = 100_000
POINT_WEIGHT = 10.0
CHECKPOINT_SECONDS = 10.0


def train_calibrator(
    bank: Bank,
    *,
    seed: int = 0,
    steps: int | None = None,
    held_out: float = 0.15,
    device: str | None = None,
    checkpoint: PathLike | None = None,
    progress: bool = False,
) -> Calibrator:
    """Train a posterior network, on a GPU where there is one.

    The last `held_out` share of the runs, 8,000 at most, is never trained on: one half corrects
    the posterior's width, and the other measures the result. Training keeps its state in the
    `checkpoint` file, and goes on from there if it was cut off.
    """
    if len(bank) < MIN_RUNS:
        raise InputError(
            f"Training needs at least {MIN_RUNS} runs; simulate more than {len(bank)}."
        )
    if not coordinate_names(bank.model):
        raise InputError("This model has nothing to estimate: give a parameter a prior.")
    if not 0.02 <= held_out <= 0.5:
        raise InputError(f"held_out must lie in 0.02…0.5, got {held_out}.")
    if steps is not None and steps < 1:
        raise InputError(f"steps must be at least 1, got {steps}.")
    half = min(round(held_out * len(bank)), MAX_HELD_OUT) // 2
    runs = len(bank) - 2 * half
    steps = steps or _default_steps(runs)
    rng = np.random.default_rng(seed)

    network = _new_network(bank, runs, rng)
    _fit(network, bank, runs, steps, seed, _device(device), checkpoint, progress)
    training = {
        "runs": runs,
        "steps": steps,
        "seed": seed,
        "bank_seed": bank.seed,
        "engine": bank.engine,
        "abm_sandwich": version("abm-sandwich"),
    }
    calibrator = Calibrator(bank.model, network.cpu(), training)
    correct_widths(calibrator, bank.read(runs, runs + half), seed)
    scores = accuracy(calibrator, bank.read(runs + half, len(bank)), seed=seed)
    if checkpoint is not None:
        Path(checkpoint).unlink(missing_ok=True)
    return Calibrator(bank.model, network, training | {"held_out": scores.to_dict("records")})


def _batch_size(runs: int) -> int:
    return 512 if runs >= LARGE_BANK else 256 if runs >= 5_000 else 64


def _default_steps(runs: int) -> int:
    """Many passes over a small bank, and few over a large one."""
    passes = 24 * (15_000 / max(runs, 15_000)) ** 0.3
    return min(round(passes * runs / _batch_size(runs)), 60_000)


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {name!r} cannot be used ({reason}). Try 'cpu'.") from None
    return device


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16, which is fast; emulating it is slow."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # An older torch cannot tell.
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16"))


def _new_network(bank: Bank, runs: int, rng: np.random.Generator) -> PosteriorNetwork:
    sample = read_examples(bank, 0, min(runs, part_size(bank), 20_000), rng)
    network = empty_network(_architecture(bank.model, sample, runs >= LARGE_BANK))
    network.initialise(torch.Generator().manual_seed(int(rng.integers(2**63))))
    scalers = (network.channel_scaler, network.context_scaler, network.coordinate_scaler)
    for scaler, values in zip(scalers, sample, strict=True):
        scaler.fit(values)
    return network


def _architecture(model: Model, sample: Examples, is_large: bool) -> Architecture:
    channels, context, truth = sample
    halvings = max(round(np.log2(model.points / 10)), 1)
    filters = 32 if is_large else 24
    return Architecture(
        channels=channels.shape[1],
        points=model.points,
        context=context.shape[1],
        coordinates=truth.shape[1],
        filters=tuple(filters + 16 * is_large * min(layer, 1) for layer in range(halvings)),
        width=192 if is_large else 96,
        blocks=3 if is_large else 2,
        components=4 if model.surveillance else 3,
        # The present tells most about an outbreak's state, and the first days about its start.
        edge=-8 if model.surveillance else 12,
    )


def _fit(
    network: PosteriorNetwork,
    bank: Bank,
    runs: int,
    steps: int,
    seed: int,
    device: torch.device,
    checkpoint: PathLike | None,
    progress: bool,
) -> None:
    network.to(device)
    fast = torch.bfloat16 if _has_bfloat16(device) else torch.float32
    # Noisy reports lose nothing to 8-bit precision; exact counts would.
    is_coarse = bank.model.surveillance and fast == torch.bfloat16
    passes = steps * _batch_size(runs) / runs
    # The more often a run is seen, the more the network must be kept from learning it by heart.
    optimiser = Optimiser(network, weight_decay=min(0.02 * passes, 0.5), dtype=fast)
    peak_rate = 3e-3
    state = dict(network.state_dict()) | optimiser.state
    job = {"bank": bank.fingerprint, "runs": runs, "steps": steps, "seed": seed}
    done = 0
    if checkpoint is not None and Path(checkpoint).exists():
        tensors, header = read_tensors(checkpoint)
        if header.get("job") == job:
            done = header["done"]
            for name, tensor in state.items():
                tensor.copy_(tensors[name])

    saved_at = time.monotonic()
    stream = batches(bank, runs, _batch_size(runs), seed, done, device)
    with progress_bar("Training", steps, progress) as advance:
        advance(done)
        for step in range(done + 1, steps + 1):
            with torch.autocast(device.type, torch.bfloat16, enabled=is_coarse):
                loss = _loss(network, *next(stream))
            loss.backward()
            optimiser.step(step, peak_rate * min(step / (0.03 * steps), (steps + 1 - step) / steps))
            advance(1)
            if checkpoint is not None and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                write_tensors(state, {"job": job, "done": step}, checkpoint)
                saved_at = time.monotonic()


def _loss(
    network: PosteriorNetwork, channels: torch.Tensor, context: torch.Tensor, truth: torch.Tensor
) -> torch.Tensor:
    point, mixture = network(channels, context)
    target = network.coordinate_scaler(truth)
    return POINT_WEIGHT * (point - target).abs().mean() - mixture.log_prob(target).mean()
