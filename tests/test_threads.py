"""Training keeps to its cores and its device, and leaves the user's process as it was."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import abm_sandwich as sw
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.training import calibrators, devices
from abm_sandwich.training.batches import read_examples
from abm_sandwich.training.steps import Descent


@pytest.fixture(scope="module")
def bank():
    return sw.simulate_bank(sw.Model.preset("daily"), 600, seed=1)


def test_importing_leaves_the_environment_alone():
    code = (
        "import os; import abm_sandwich.training.calibrators, abm_sandwich.compartmental.dinn; "
        "print('OMP_WAIT_POLICY' in os.environ)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.split() == ["False"]


def test_a_small_network_trains_on_one_thread_and_gives_torch_its_threads_back(bank, monkeypatch):
    seen, before = set(), torch.get_num_threads()
    monkeypatch.setattr(Descent, "step", lambda *_: seen.add(torch.get_num_threads()))
    torch.set_num_threads(3)
    try:
        sw.train_calibrator(bank, steps=2)
        assert (seen, torch.get_num_threads()) == ({1}, 3)
    finally:
        torch.set_num_threads(before)


def test_encoding_ahead_changes_no_weight(bank, monkeypatch):
    monkeypatch.setattr("abm_sandwich.training.batches.COUNTS_A_PART", 200 * bank.model.points)
    fingerprints = set()
    for cores in (1, 2):
        monkeypatch.setattr("abm_sandwich.training.batches.core_count", lambda n=cores: n)
        fingerprints.add(sw.train_calibrator(bank, steps=9).fingerprint)
    assert len(fingerprints) == 1


class Transfers(TorchDispatchMode):
    """Lists the operations that touch the host's memory, for which a GPU would make a step wait."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs, result)) if isinstance(t, torch.Tensor)]
        if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
            self.found.append(operation)
        return result


def test_a_step_never_waits_for_its_device(bank):
    device = torch.device("meta")  # it holds no numbers, so reading one raises an error
    sample = read_examples(bank, 0, 64, np.random.default_rng(1))
    shape = calibrators._architecture(bank, sample, is_large=False)
    weights = calibrators._new_weights(shape, sample, 1).on(device)
    descent = Descent(weights, shape, encoding_for(bank.model), 0.1)
    batch = tuple(part.to(device) for part in sample)
    descent.step(batch, 1, 1e-3)
    with Transfers() as transfers:
        descent.step(batch, 2, 1e-3)
    assert shape.past_points
    assert transfers.found == []


@pytest.mark.parametrize(
    ("cpu", "cuda", "steps", "chosen"),
    [(0.08, 0.01, 20_000, "cuda"), (0.008, 0.01, 20_000, "cpu"), (0.08, None, 500, "cpu")],
)
def test_a_gpu_is_the_default_only_where_it_is_faster(cpu, cuda, steps, chosen, monkeypatch):
    clock, seconds = [0.0], {"cpu": cpu, "cuda": cuda}
    monkeypatch.setattr(time, "perf_counter", lambda: sum(clock))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    device = devices.faster_device(lambda on: lambda: clock.append(seconds[on.type]), steps)
    assert device.type == chosen


def test_a_gpu_changes_nothing_in_a_short_training(bank, monkeypatch):
    without = sw.train_calibrator(bank, steps=5, device="cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert sw.train_calibrator(bank, steps=5).fingerprint == without.fingerprint
