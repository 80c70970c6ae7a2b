import errno
import multiprocessing
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from bank_tools import SIRCONN, contents
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import abm_sandwich as sw
from abm_sandwich.bank import recipe, writing
from abm_sandwich.bank.shards import Folder


@pytest.fixture(autouse=True, scope="module")
def small_pieces():
    """Blocks of 49 runs, in shards of 98."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "_BLOCK_RUN_DAYS", 49 * SIRCONN.days)
        patch.setattr(writing, "SHARD_BYTES", 25_000)
        yield


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, small_pieces):
    folder = tmp_path_factory.mktemp("bank")
    sw.simulate_bank(SIRCONN, 300, seed=1, out=folder, n_jobs=1)
    return contents(folder)


def test_runs_follow_the_priors_and_their_own_parameters():
    block = sw.simulate_bank(SIRCONN, 2_000, seed=1).read()
    values = block.values
    assert len(np.unique(values["contact_rate"])) == 2_000
    assert stats.kstest(values["contact_rate"], stats.gamma(5).cdf).pvalue > 0.001
    pressure = values["contact_rate"] * values["transmission_rate"] * values["prevalence"]
    expected = 50_000 * (1 - values["prevalence"]) * pressure
    assert np.corrcoef(block.curves[:, 0, 0], expected)[0, 1] > 0.99


def test_blocks_do_not_share_their_luck():
    fixed = {"prevalence": 0.01, "contact_rate": 4, "transmission_rate": 0.2, "recovery_rate": 0.3}
    model = replace(SIRCONN, priors=SIRCONN.priors | fixed)
    assert len(np.unique(sw.simulate_bank(model, 300, seed=1).read().curves, axis=0)) == 300


@pytest.mark.parametrize(
    ("model", "engine", "runs"),
    [
        (SIRCONN, "counts", 300),
        (sw.Model.preset("daily"), "counts", 90),
        (replace(SIRCONN, priors=SIRCONN.priors | {"population": 500}), "epiworld", 10),
    ],
)
def test_neither_threads_nor_size_change_a_run(model, engine, runs):
    one = sw.simulate_bank(model, runs, seed=1, engine=engine, n_jobs=1)
    more = sw.simulate_bank(model, runs + 5, seed=1, engine=engine, n_jobs=3)
    np.testing.assert_array_equal(one.read().curves, more.read(0, runs).curves)
    np.testing.assert_equal(one.read().values, more.read(0, runs).values)


@settings(max_examples=15)
@given(sizes=st.lists(st.sampled_from([1, 49, 98, 196]) | st.integers(1, 300), max_size=3))
def test_an_extended_bank_is_the_bank_filled_at_once(sizes, uninterrupted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    for size in [*sorted(sizes), 300]:
        assert len(sw.simulate_bank(SIRCONN, size, seed=1, out=folder)) == size
    assert contents(folder) == uninterrupted


def test_worker_processes_fill_the_bank_that_one_core_does(large_jobs, tmp_path, monkeypatch):
    # Workers do not see the small blocks of these tests, so the model's days make them small.
    monkeypatch.setattr(recipe, "_BLOCK_RUN_DAYS", 2**18)
    monkeypatch.setattr(recipe.CurveRecipe, "is_compiled", False)
    model = replace(SIRCONN, days=3_000)
    alone = sw.simulate_bank(model, 600, seed=1, out=tmp_path / "alone", n_jobs=1)
    sw.simulate_bank(model, 100, seed=1, out=tmp_path / "shared", n_jobs=2)
    sw.simulate_bank(model, 600, seed=1, out=tmp_path / "shared", n_jobs=2)
    assert len(contents(tmp_path / "alone")) > 7
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")
    assert sw.simulate_bank(model, 600, seed=1, n_jobs=2).fingerprint == alone.fingerprint


def test_an_open_bank_outlasts_an_extension(tmp_path):
    before = sw.simulate_bank(SIRCONN, 120, out=tmp_path)
    after = sw.simulate_bank(SIRCONN, 300, out=tmp_path)
    assert after.seed == before.seed
    np.testing.assert_array_equal(before.read().curves, after.read(0, 120).curves)


def fail_once(patch, number, error):
    """Raise in place of putting the file of this number in place."""
    # Forked workers write too, so the count is in shared memory.
    real, calls = Path.replace, multiprocessing.Value("i", -1)

    def put_in_place(scratch, target):
        with calls.get_lock():
            calls.value += 1
            if calls.value == number:
                raise error
        return real(scratch, target)

    patch.setattr(Path, "replace", put_in_place)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("number", range(7))
def test_a_fault_at_any_write_leads_to_the_same_bank(number, error, uninterrupted, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(type(error)):
        fail_once(patch, number, error)
        sw.simulate_bank(SIRCONN, 300, seed=1, out=tmp_path)
    (tmp_path / f".{'0' * 32}.partial.npy").write_text("as kill -9 would leave it")
    sw.simulate_bank(SIRCONN, 300, seed=1, out=tmp_path)
    assert contents(tmp_path) == uninterrupted


def test_an_unfinished_bank_says_how_to_finish_it(tmp_path, monkeypatch):
    fail_once(monkeypatch, 4, OSError(errno.ENOSPC, "No space left"))
    with pytest.raises(OSError, match=r"shard-000002.npy: No space left.*same command"):
        sw.simulate_bank(SIRCONN, 300, out=tmp_path, n_jobs=1)
    with pytest.raises(sw.InputError, match=r"196 of 300 runs. Repeat .* -n 196"):
        sw.Bank.open(tmp_path)
    sw.simulate_bank(SIRCONN, 196, out=tmp_path)
    assert len(sw.Bank.open(tmp_path)) == 196


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": replace(SIRCONN, days=40)}, "another model, sirconn, which differs in days"),
        ({"seed": 2}, "the seed 1, not 2"),
        ({"engine": "epiworld"}, "the engine counts, not epiworld"),
        ({"runs": 50}, "never shrinks"),
        ({"runs": 10**14}, "need .* free"),
    ],
)
def test_a_bank_is_never_overwritten(tmp_path, change, message):
    sw.simulate_bank(SIRCONN, 100, seed=1, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(sw.InputError, match=message):
        sw.simulate_bank(**{"model": SIRCONN, "runs": 200, "seed": 1, "out": tmp_path} | change)
    assert contents(tmp_path) == before


def test_a_simulator_that_now_gives_other_runs_does_not_extend_a_bank(tmp_path, monkeypatch):
    sw.simulate_bank(SIRCONN, 100, seed=1, out=tmp_path)
    monkeypatch.setattr(recipe, "_BLOCK_RUN_DAYS", 32 * SIRCONN.days)
    assert len(sw.simulate_bank(SIRCONN, 100, seed=1, out=tmp_path)) == 100
    with pytest.raises(sw.InputError, match="simulator has changed"):
        sw.simulate_bank(SIRCONN, 200, seed=1, out=tmp_path)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "shard-000000.npy"])
def test_other_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(sw.InputError, match="folder"):
            sw.simulate_bank(SIRCONN, 10, out=out)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_second_writer_is_refused(tmp_path):
    with Folder(tmp_path).locked(), pytest.raises(sw.InputError, match="Another process"):
        sw.simulate_bank(SIRCONN, 10, out=tmp_path)
    assert len(sw.simulate_bank(SIRCONN, 10, out=tmp_path)) == 10


def test_only_the_missing_runs_need_room(tmp_path, monkeypatch):
    sw.simulate_bank(SIRCONN, 1_000, out=tmp_path / "old")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    assert len(sw.simulate_bank(SIRCONN, 1_100, out=tmp_path / "old")) == 1_100
    with pytest.raises(sw.InputError, match=r"0\.1 MB free"):
        sw.simulate_bank(SIRCONN, 1_100, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "sirconn"}, "must be a Model"),
        ({"runs": 0}, "number of runs"),
        ({"runs": 2.5}, "number of runs"),
        ({"runs": 10**14}, "out=FOLDER"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"engine": "fast"}, "counts or epiworld"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(sw.InputError, match=message):
        sw.simulate_bank(**{"model": SIRCONN, "runs": 10} | change)
