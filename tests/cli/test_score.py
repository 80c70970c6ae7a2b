import io

import pandas as pd
import pytest
from click.testing import CliRunner

from abm_sandwich.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("day,location,cases\n1,a,10\n2,a,12\n3,a,20\n4,a,30\n")
    (tmp_path / "abm.csv").write_text("day,location,value\n3,a,19\n4,a,26.66666\n3,b,1\n")
    return lambda *options: CliRunner().invoke(
        main, ["score", "abm.csv", "--observed", "cases.csv", *options]
    )


def test_scores_are_printed_and_written(run):
    result = run("--by", "horizon", "--out", "scores.csv")
    assert result.exit_code == 0
    printed = pd.read_csv(io.StringIO(result.stdout))
    assert printed[["model", "horizon", "mae"]].to_numpy().tolist() == [
        ["abm", 1, 1],
        ["abm", 2, 3.333],
    ]
    assert pd.read_csv("scores.csv").mae[1] == 3.33334
    assert "no counts to score 'b'" in result.stderr
    assert "flat forecast" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--baseline", "other"], "not among"), (["--out", "cases.csv"], "is an input")],
)
def test_bad_options_end_with_status_2(run, options, message):
    result = run(*options)
    assert result.exit_code == 2
    assert message in result.stderr
