import json

import pandas as pd
import pytest
from click.testing import CliRunner

from abm_sandwich.cli.main import main
from abm_sandwich.compartmental import sird

TRUTH = {"beta": 0.5, "gamma": 0.2, "mu": 0.05}


@pytest.fixture
def run(tmp_path):
    true = sird().solve(range(45), initial={"S": 0.99, "I": 0.01}, parameters=TRUTH)
    table = (true[["I", "D"]] * 1e6).round().astype(int).set_axis(["ill", "Deaths"], axis=1)
    table.insert(0, "Date", pd.date_range("2026-01-20", periods=45).strftime("%d/%m/%Y"))
    table.drop(index=[5, 6]).to_csv(tmp_path / "table.csv", sep=";", index=False)
    common = ["dinn", str(tmp_path / "table.csv"), "--out", str(tmp_path / "out"), "--width", "20"]
    return lambda options: CliRunner().invoke(main, [*common, *options.split()])


def test_dated_counts_give_parameters_trajectories_and_a_figure(run, tmp_path):
    result = run("--population 1000000 --column I=ill --initial R=0 --known gamma=0.2 --steps 30")
    assert result.exit_code == 0
    assert "inferred from the equations: S, R" in result.stderr
    assert "Warning" not in result.stderr

    parameters = pd.read_csv(tmp_path / "out/parameters.csv", index_col="parameter")
    assert parameters["estimate"].to_dict() == pytest.approx({"beta": 0.5, "mu": 0.05}, rel=1e-3)
    trajectories = pd.read_csv(tmp_path / "out/trajectories.csv", index_col="date")
    assert trajectories.shape == (45, 4)
    assert trajectories.loc["2026-01-20", "S"] == pytest.approx(990_000, rel=1e-3)
    assert (tmp_path / "out/fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_fit_that_did_not_converge_is_flagged(run, tmp_path):
    result = run("--population 1000000 --column I=ill --steps 1")
    assert result.exit_code == 0
    assert "Warning: The fit did not converge" in result.stderr
    assert not pd.read_csv(tmp_path / "out/parameters.csv")["converged"].any()
    assert not json.loads((tmp_path / "out/diagnostics.json").read_text())["converged"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--population N"),
        ("--initial R", "COMPARTMENT=VALUE"),
        ("--known gamma=fast", "'fast' is not a valid float"),
        ("--system multipatch-sis", "--patches"),
        ("--system multipatch-sis --patches 2", "no column for any of 'S1', 'I1', 'S2', 'I2'"),
        ("--system two-region-sird", "'D2'"),
    ],
)
def test_bad_input_ends_with_status_2_and_writes_nothing(run, tmp_path, options, message):
    result = run(options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()
