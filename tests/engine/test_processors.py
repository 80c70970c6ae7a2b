"""One seed gives one bank, whichever kernel and processor make it."""

import platform
import zlib

import numpy as np
import pytest
from bank_tools import contents

import abm_sandwich as sw
from abm_sandwich import _core

# The scalar kernel's curves on x86-64. Stored banks can be extended only while these hold.
CHECKSUMS = {
    "sirconn": 1879744581,
    "epiworld-sir": 731826718,
    "daily": 322477334,
    "weekly": 1958930096,
}


@pytest.mark.parametrize("preset", CHECKSUMS)
def test_every_kernel_writes_the_same_bank(preset, monkeypatch, tmp_path):
    banks = []
    for lanes in _core.supported_lanes():
        monkeypatch.setattr(_core, "supported_lanes", lambda lanes=lanes: [lanes])
        folder = tmp_path / str(lanes)
        bank = sw.simulate_bank(sw.Model.preset(preset), 1_001, seed=1, out=folder, n_jobs=1)
        assert zlib.crc32(np.nan_to_num(bank.read().curves).tobytes()) == CHECKSUMS[preset]
        banks.append(contents(folder))
    assert all(bank == banks[0] for bank in banks)


@pytest.mark.skipif(
    platform.system() == "Windows" or platform.machine() not in ("x86_64", "aarch64", "arm64"),
    reason="this platform's usual compiler builds only the scalar kernel",
)
def test_the_128_bit_kernel_is_built():
    assert 2 in _core.supported_lanes()
