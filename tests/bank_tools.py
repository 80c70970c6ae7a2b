"""Shared by the tests of banks."""

import subprocess
import sys
import time

import abm_sandwich as sw

SIRCONN = sw.Model.preset("sirconn")
COMMAND = [sys.executable, "-m", "abm_sandwich", "simulate"]

DECAY = """
import numpy as np

def run(parameters, seed):
    {}
    return np.random.default_rng(seed).poisson(1000 * parameters["rate"] ** np.arange(6))
"""
DEFINITION = """
dynamics = "decay.py:run"
days = 6

[priors]
rate = { uniform = [0, 1] }
"""


def decay_file(folder, first_line="pass"):
    """The TOML file of a function model whose function starts with `first_line`."""
    (folder / "decay.py").write_text(DECAY.format(first_line))
    (folder / "decay.toml").write_text(DEFINITION)
    return folder / "decay.toml"


def decay_model(folder, first_line="pass"):
    return sw.Model.load(decay_file(folder, first_line))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def flip_byte(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)


def start_simulate(*arguments):
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
