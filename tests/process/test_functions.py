import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bank_tools import contents, decay_model

import abm_sandwich as sw
from abm_sandwich.bank import filling, writing

PRIORS = {"rate": {"uniform": [0, 1]}, "size": 10}


def bank_of(function, runs=5, observe=("cases",), n_jobs=1, **options):
    model = sw.Model(dynamics=function, days=3, priors=PRIORS, observe=observe)
    return sw.simulate_bank(model, runs, seed=1, n_jobs=n_jobs, **options)


def test_a_function_gets_plain_numbers_and_a_seed_for_each_run():
    calls = []
    bank = bank_of(lambda parameters, seed: calls.append((parameters, seed)) or [1, 2, 3])
    assert [parameters for parameters, _ in calls] == bank.to_frame()[["rate", "size"]].to_dict(
        "records"
    )
    assert {type(value) for parameters, _ in calls for value in parameters.values()} == {float}
    assert len({seed for _, seed in calls if type(seed) is int and 0 <= seed < 2**31}) == 5


SERIES = {"beds": [4, np.nan, 6], "unused": [0, 0, 0], "cases": [1, 2, 3]}


@pytest.mark.parametrize("result", [[[1, 2, 3], [4, np.nan, 6]], SERIES, pd.DataFrame(SERIES)])
def test_series_come_by_position_or_by_name(result):
    bank = bank_of(lambda parameters, seed: result, observe=("cases", "beds"))
    np.testing.assert_array_equal(bank.read().curves[0], [[1, 2, 3], [4, np.nan, 6]])


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "returned nothing"),
        ([1, 2], r"shape \(2,\), not \(series, days\) = \(1, 3\)"),
        ({"deaths": [1, 2, 3]}, "no series 'cases'"),
        ([1, 2, 1e300], "infinite"),
        ([np.nan] * 3, "nothing but NaN"),
    ],
)
def test_a_broken_function_stops_early_and_leaves_the_folder_free(result, message, tmp_path):
    with pytest.raises(sw.InputError, match=f"first 50 runs .* all failed.*{message}"):
        bank_of(lambda parameters, seed: result, runs=10**6, out=tmp_path)
    assert len(bank_of(lambda parameters, seed: [1, 2, 3], out=tmp_path)) == 5


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("raise ValueError('ü' * 500)", "ValueError: üüü"),
        ("raise SystemExit", "SystemExit"),
        ("__import__('os')._exit(1)", "The process died"),
    ],
)
def test_a_failed_run_is_recorded_and_the_bank_goes_on(fault, error, tmp_path):
    whole = sw.simulate_bank(decay_model(tmp_path), 12, seed=1, n_jobs=1).read()
    rate = whole.values["rate"][4].item()
    model = decay_model(tmp_path, f"if parameters['rate'] == {rate}: {fault}")
    sw.simulate_bank(model, 12, seed=1, out=tmp_path / "bank", n_jobs=2)

    bank = sw.Bank.open(tmp_path / "bank")
    [failure] = bank.failures
    assert (failure.run, failure.parameters) == (4, {"rate": rate})
    assert failure.error.startswith(error)
    np.testing.assert_array_equal(bank.read().curves, np.delete(whole.curves, 4, axis=0))
    assert "11 runs and 1 failed" in repr(bank)


def test_waves_of_work_do_not_change_a_bank(tmp_path, monkeypatch):
    model = decay_model(tmp_path)
    at_once = sw.simulate_bank(model, 10, seed=1, n_jobs=1)
    monkeypatch.setattr(filling, "_WAVE_BLOCKS", 3)
    assert sw.simulate_bank(model, 10, seed=1, n_jobs=1).fingerprint == at_once.fingerprint


def test_a_function_that_cannot_travel_is_no_failed_run():
    lock = threading.Lock()
    with pytest.raises(sw.InputError, match="cannot be sent"):
        bank_of(lambda parameters, seed: [lock.locked()] * 3, n_jobs=2)


@pytest.mark.parametrize(("stop", "seconds"), [(KeyboardInterrupt, 100), (GeneratorExit, 0)])
def test_finished_runs_are_not_made_again(stop, seconds, tmp_path, monkeypatch):
    """Ctrl-C saves at once; any other end loses only what came since the last save."""
    monkeypatch.setattr(writing, "SAVE_SECONDS", seconds)
    seeds = []

    def run(parameters, seed):
        seeds.append(seed)
        if len(seeds) == 21:
            raise stop
        return [seed % 100, 2, 3]

    with pytest.raises(stop):
        bank_of(run, 30, out=tmp_path)
    bank = bank_of(run, 30, out=tmp_path)
    assert set(seeds[4:20]).isdisjoint(seeds[21:])
    assert bank.fingerprint == bank_of(run, 30).fingerprint


@pytest.mark.parametrize("runs", [10, 20])
def test_an_edited_function_does_not_pass_for_the_banks(runs, tmp_path):
    sw.simulate_bank(decay_model(tmp_path), 10, out=tmp_path / "bank", n_jobs=1)
    before = contents(tmp_path / "bank")
    edited = decay_model(tmp_path, "if parameters['rate'] > 0.999: seed += 1")
    with pytest.raises(sw.InputError, match="has changed"):
        sw.simulate_bank(edited, runs, out=tmp_path / "bank", n_jobs=1)
    assert contents(tmp_path / "bank") == before


def test_a_change_outside_the_function_is_noticed(tmp_path):
    def scaled(scale):
        return lambda parameters, seed: [scale * parameters["rate"]] * 3

    bank_of(scaled(1), 5, out=tmp_path)
    assert len(bank_of(scaled(1), 10, out=tmp_path)) == 10
    with pytest.raises(sw.InputError, match="has changed"):
        bank_of(scaled(2), 15, out=tmp_path)


def test_a_function_that_ignores_its_seed_can_be_extended(tmp_path):
    rng = np.random.default_rng(1)
    for runs in (5, 10):
        assert len(bank_of(lambda parameters, seed: rng.random(3), runs, out=tmp_path)) == runs


def test_a_file_imports_its_neighbours_and_skips_its_main_block(tmp_path):
    (tmp_path / "decay_settings.py").write_text("CURVE = [6, 5, 4, 3, 2, 1]")
    model = decay_model(tmp_path, "from decay_settings import CURVE; return CURVE")
    with (tmp_path / "decay.py").open("a") as file:
        file.write("if __name__ == '__main__': raise SystemExit")
    assert sw.simulate_bank(model, 1, n_jobs=2).read().curves.tolist() == [[[6, 5, 4, 3, 2, 1]]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{}/absent.py:run", "FileNotFoundError"),
        ("{}/decay.py:walk", "no attribute 'walk'"),
        ("{}/decay.py:np", "not a callable"),
        ("no_such_module:run", "ModuleNotFoundError"),
        ("textwrap:dedent", "too many positional arguments"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_named(name, message, tmp_path):
    model = replace(decay_model(tmp_path), dynamics=name.format(tmp_path))
    with pytest.raises(sw.InputError, match=f"Could not load .*{message}"):
        sw.simulate_bank(model, 5, out=tmp_path / "bank")
    assert not (tmp_path / "bank").exists()
