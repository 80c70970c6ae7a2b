import signal
import subprocess
import sys

import pytest
from bank_tools import SIRCONN, contents, decay_file, start_simulate, wait_until
from click.testing import CliRunner

import abm_sandwich as sw
from abm_sandwich.cli.main import main


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_the_command_fills_the_librarys_bank(tmp_path):
    result = simulate("--model", "sirconn", "-n", 1_500, "--seed", 3, "--out", tmp_path)
    assert result.output == f"{tmp_path}: 1,500 runs of sirconn (engine counts, seed 3)\n"
    assert (
        sw.Bank.open(tmp_path).fingerprint == sw.simulate_bank(SIRCONN, 1_500, seed=3).fingerprint
    )


def test_the_command_imports_no_heavy_library(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "abm_sandwich", "simulate"]
    result = subprocess.run(
        [*command, "--model", "sirconn"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert imported & {"numpy", "pandas", "scipy", "torch", "joblib", "rich"} == {"numpy"}
    assert len(sw.Bank.open(tmp_path / "bank")) == 20_000


def test_failed_runs_are_a_warning(tmp_path):
    model = decay_file(tmp_path, "if parameters['rate'] < 0.3: raise ValueError('too slow')")
    result = simulate("--model", model, "-n", 40, "--seed", 1, "--jobs", 1, "--out", tmp_path / "b")
    lost = 40 - len(sw.Bank.open(tmp_path / "b"))
    assert result.exit_code == 0
    assert f"{lost} of 40 runs failed:\n  {lost} × ValueError: too slow" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "sircon"], "one of the presets"),
        (["--model", "sirconn", "-n", 0], "number of runs"),
        (["--model", "sirconn", "-n", 10**14], "Ask for fewer runs"),
        (["--model", "sirnetwork", "--engine", "counts"], "engine epiworld"),
    ],
)
def test_bad_input_ends_with_status_2_and_no_folder(arguments, message, tmp_path):
    result = simulate(*arguments, "--out", tmp_path / "bank")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "bank").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_the_same_command_goes_on_after_a_signal(name, status, tmp_path):
    stopped, whole = tmp_path / "stopped", tmp_path / "whole"
    arguments = ["--model", "sirconn", "-n", 300_000, "--jobs", 1, "--out"]
    with start_simulate(*arguments, stopped) as process:
        wait_until((stopped / "shard-000001.npy").exists)
        process.send_signal(signal.SIGSTOP)
        rival = simulate(*arguments, stopped)
        process.send_signal(signal.Signals[name])
        process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert "Another process is writing" in rival.stderr
    with pytest.raises(sw.InputError, match="unfinished"):
        sw.Bank.open(stopped)

    first_shard = (stopped / "shard-000000.npy").stat().st_mtime_ns
    assert simulate(*arguments, stopped).exit_code == 0
    assert (stopped / "shard-000000.npy").stat().st_mtime_ns == first_shard
    simulate(*arguments, whole, "--seed", sw.Bank.open(stopped).seed)
    assert contents(stopped) == contents(whole)
