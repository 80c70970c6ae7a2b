import pandas as pd
import pytest
from click.testing import CliRunner
from reporting_tools import arrivals, versions

from abm_sandwich.cli.main import main

REPORTS = arrivals(20, places=2)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [c.to_frame().assign(as_of=c.end) for curves in versions(REPORTS) for c in curves]
    pd.concat(frames).to_csv("vintages.csv", index=False)
    frames[-1].drop(columns="as_of").to_csv("plain.csv", index=False)
    return lambda line: CliRunner().invoke(main, line.split())


def test_the_eventual_counts_are_written(run, tmp_path):
    result = run("nowcast vintages.csv --as-of 2025-05-03 --population 1e6 --out out")
    assert result.exit_code == 0
    table = pd.read_csv("out/nowcast.csv")
    assert list(table) == ["location", "date", "quantile", "value"]
    newest = table.query("date == date.max() and quantile == 0.5")
    assert set(newest["date"]) == {"2025-05-03"}
    assert newest["value"].tolist() == pytest.approx(REPORTS[:, 17].sum(axis=1), rel=0.2)
    assert f"{REPORTS[0, 17, 0]} reported so far" in result.stdout
    assert (tmp_path / "out/nowcast.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_without_vintages_is_refused(run, tmp_path):
    result = run("nowcast plain.csv --out out")
    assert result.exit_code == 2
    assert "'as_of'" in result.stderr
    assert not (tmp_path / "out").exists()
