import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bank_tools import SIRCONN, contents, decay_model, flip_byte
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.bank import recipe, writing

STORED = Path(__file__).parent / "banks_of_format_1"


def patchy(parameters, seed):
    if parameters["level"] < 0.4:
        raise ValueError("too low")
    return parameters["level"] * np.arange(1, 7).reshape(2, 3)


@pytest.fixture(scope="module")
def patchy_bank(tmp_path_factory):
    """Two series, failed runs, and four runs a shard."""
    model = sw.Model(
        dynamics=patchy, days=3, observe=("cases", "beds"), priors={"level": {"uniform": [0, 1]}}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "SHARD_BYTES", 1000)
        return sw.simulate_bank(model, 60, seed=1, out=tmp_path_factory.mktemp("bank"), n_jobs=1)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "_BLOCK_RUN_DAYS", 49 * SIRCONN.days)
    monkeypatch.setattr(writing, "SHARD_BYTES", 25_000)
    sw.simulate_bank(SIRCONN, 250, seed=1, out=tmp_path / "bank")
    return tmp_path / "bank"


def test_a_stored_bank_is_the_bank_in_memory(folder):
    stored, held = sw.Bank.open(folder), sw.simulate_bank(SIRCONN, 250, seed=1)
    assert (stored.model, stored.seed, stored.engine, len(stored)) == (SIRCONN, 1, "counts", 250)
    assert stored.fingerprint == held.fingerprint
    assert stored.fingerprint != sw.simulate_bank(SIRCONN, 250, seed=2).fingerprint
    assert stored.read().curves.dtype == np.int32
    pd.testing.assert_frame_equal(stored.to_frame(), held.to_frame())


@given(start=st.integers(-70, 70), stop=st.integers(-70, 70))
def test_reading_is_slicing_the_good_runs(patchy_bank, start, stop):
    levels = patchy_bank.read().values["level"]
    block = patchy_bank.read(start, stop)
    assert len(levels) == len(patchy_bank) == 60 - len(patchy_bank.failures)
    assert levels.min() >= 0.4
    np.testing.assert_array_equal(block.values["level"], levels[start:stop])
    np.testing.assert_allclose(block.curves[:, 1, 2], 6 * levels[start:stop], rtol=1e-6)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_reading_leaves_no_file_mapped(folder):
    bank = sw.Bank.open(folder)
    block = bank.read(0, 200)
    assert block.curves.flags.owndata
    assert str(folder) not in Path("/proc/self/maps").read_text()


def test_exports_have_a_row_for_each_good_run(patchy_bank, tmp_path):
    frame = patchy_bank.to_frame()
    assert list(frame) == ["level", "cases_1", "cases_2", "cases_3", "beds_1", "beds_2", "beds_3"]
    np.testing.assert_allclose(frame["beds_2"], 5 * frame["level"], rtol=1e-6)
    patchy_bank.to_parquet(tmp_path / "bank.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "bank.parquet"), frame)


DAMAGES = {
    "a bit of data": lambda path: flip_byte(path, 5_000),
    "a bit of the header": lambda path: flip_byte(path, 10),
    "another type": lambda path: path.write_bytes(path.read_bytes().replace(b"<i4", b"<f4", 1)),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": Path.unlink,
    "swapped": lambda path: shutil.copy(path.with_name("shard-000000.npy"), path),
    "pickled": lambda path: np.save(path, np.array([{}])),
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_shard_is_named_and_the_same_call_mends_it(folder, damage):
    intact = contents(folder)
    damage(folder / "shard-000001.npy")
    bank = sw.Bank.open(folder)
    assert len(bank.read(0, 10)) == 10
    for use in (bank.read, bank.verify, lambda: bank.to_parquet(folder / "bank.parquet")):
        with pytest.raises(sw.InputError, match=r"shard-000001\.npy"):
            use()
    sw.simulate_bank(SIRCONN, 250, seed=1, out=folder)
    assert contents(folder) == intact


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 2}, "edited"), ({"format_version": 3}, "Upgrade"), ({"format": 1}, "not a bank")],
)
def test_a_changed_manifest_is_refused(folder, change, message):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(sw.InputError, match=message):
        sw.Bank.open(folder)


def test_what_is_no_bank_does_not_open(folder, tmp_path):
    for path in (tmp_path, tmp_path / "absent", folder / "shard-000000.npy"):
        with pytest.raises(sw.InputError, match="not a bank"):
            sw.Bank.open(path)


def test_opening_runs_no_code_of_the_model(tmp_path):
    sw.simulate_bank(decay_model(tmp_path), 5, out=tmp_path / "bank", n_jobs=1)
    (tmp_path / "decay.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    bank = sw.Bank.open(tmp_path / "bank")
    assert len(bank.to_frame()) == 5
    assert not (tmp_path / "ran").exists()


def test_banks_of_format_1_still_open():
    """Never make these fixtures again: they stand for the banks that users have stored."""
    counts = sw.Bank.open(STORED / "counts")
    assert (len(counts), counts.seed, counts.engine, counts.model.days) == (3, 7, "counts", 4)
    assert counts.read(2, 3).curves.tolist() == [[[2136, 3733, 5692, 7239]]]
    assert counts.read().values["population"].tolist() == [50_000] * 3

    weekly = sw.Bank.open(STORED / "weekly")
    runs = weekly.read()
    assert (np.nansum(runs.curves, dtype=float), len(runs.values)) == (51_490_140, 34)
    assert runs.values["Rt"][:2] == pytest.approx([0.87784178, 0.98717334])
    assert "caution_ahead" not in weekly.model.priors
    assert sw.train_calibrator(weekly, steps=2).training["runs"] == 102

    function = sw.Bank.open(STORED / "function")
    frame = function.to_frame()
    np.testing.assert_allclose(frame["beds_3"], 6 * frame["level"], rtol=1e-6)
    assert [(failure.run, failure.error) for failure in function.failures] == [
        (6, "ValueError: too low")
    ]
