"""Choose between the processor and a GPU, by trying a few steps on each."""

import time
from collections.abc import Callable

import torch

CPU, GPU = torch.device("cpu"), torch.device("cuda")
# A shorter training would not repay starting a GPU.
LEAST_SECONDS = 60.0
_WARM_UP_STEPS, _TIMED_STEPS = 2, 4

# Sets up a training that is thrown away on a device, and returns a function that takes one step.
Rehearsal = Callable[[torch.device], Callable[[], None]]


def faster_device(rehearsal: Rehearsal, steps: int) -> torch.device:
    """Return a GPU if there is one, and if it takes these `steps` sooner than the processor.

    It does not for a small network, whose time goes into launching kernels.
    """
    if not torch.cuda.is_available():
        return CPU
    on_cpu = _seconds_a_step(rehearsal, CPU)
    if on_cpu * steps < LEAST_SECONDS:
        return CPU
    return GPU if _seconds_a_step(rehearsal, GPU) < on_cpu else CPU


def _seconds_a_step(rehearsal: Rehearsal, device: torch.device) -> float:
    step = rehearsal(device)

    def seconds(steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            step()
        if device == GPU:
            torch.cuda.synchronize()
        return time.perf_counter() - began

    seconds(_WARM_UP_STEPS)
    return seconds(_TIMED_STEPS) / _TIMED_STEPS
