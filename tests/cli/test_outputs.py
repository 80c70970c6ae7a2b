from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from filelock import FileLock

from abm_sandwich.cli import outputs
from abm_sandwich.cli.ownership import LEDGER
from abm_sandwich.errors import InputError
from abm_sandwich.files import replacing

TABLE = "model,location,date,quantile,value\nabm,all,1,0.5,3\n"


@click.command()
@click.argument("names", nargs=-1)
@click.option("--cases", type=click.Path(path_type=Path))
@outputs.out_option
def to_folder(names, cases, out):
    with outputs.staging(out, ["forecast.csv", "scenarios.csv", "report.html"]) as folder:
        for name in ("forecast.csv", "report.html", *names):
            (folder / name).write_text(f"new {names}")


@click.command()
@click.option("--cases", type=click.Path(path_type=Path))
@outputs.out_file_option()
def to_file(cases, out):
    with replacing(out) as scratch:
        scratch.write_text("location,parameter,median,lower,upper,informed,flag\n")


def run(command, out, *arguments):
    arguments = ["--out", str(out), *map(str, arguments)]
    assert CliRunner().invoke(command, arguments, catch_exceptions=False).exit_code == 0


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != LEDGER}


@pytest.mark.parametrize("name", ["forecast.csv", "report.html", "extra.csv"])
@pytest.mark.parametrize("text", ["my own", TABLE])
def test_a_users_file_is_overwritten_only_by_force(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} was not written.*--force"):
        run(to_folder, tmp_path, "extra.csv")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}
    run(to_folder, tmp_path, "extra.csv", "--force")
    assert contents(tmp_path)[name].startswith("new")


def test_a_second_run_replaces_the_first_but_not_an_edited_file(tmp_path):
    run(to_folder, tmp_path, "scenarios.csv")
    run(to_folder, tmp_path)
    assert contents(tmp_path) == {"forecast.csv": "new ()", "report.html": "new ()"}
    (tmp_path / "forecast.csv").write_text("new (), with my remarks")
    with pytest.raises(InputError, match="has been changed"):
        run(to_folder, tmp_path)


def test_a_users_file_is_never_deleted(tmp_path):
    run(to_folder, tmp_path)
    (tmp_path / "scenarios.csv").write_text(TABLE)
    run(to_folder, tmp_path, "--force")
    assert contents(tmp_path)["scenarios.csv"] == TABLE


def test_an_output_that_is_now_an_input_is_kept(tmp_path):
    run(to_folder, tmp_path, "scenarios.csv")
    with pytest.raises(InputError, match="is an input"):
        run(to_folder, tmp_path, "--cases", tmp_path / "forecast.csv")
    run(to_folder, tmp_path, "--cases", tmp_path / "scenarios.csv")
    assert "scenarios.csv" in contents(tmp_path)


def test_leftovers_are_cleared_but_not_a_live_runs_folder(tmp_path):
    out = tmp_path / "out"
    dead = [tmp_path / ".partial-a1", out / ".partial-b2"]
    live = out / ".partial-c3"
    for folder in (*dead, live):
        folder.mkdir(parents=True)
        (folder / "forecast.csv").write_text("half")
    with FileLock(live / ".lock"):
        run(to_folder, out)
    assert list(tmp_path.rglob(".partial-*")) == [live]


def test_a_single_file(tmp_path):
    path = tmp_path / "parameters.csv"
    path.write_text("my own")
    with pytest.raises(InputError, match="--force"):
        run(to_file, path)
    assert path.read_text() == "my own"
    run(to_file, path, "--force")
    run(to_file, path)
    with pytest.raises(InputError, match="is an input"):
        run(to_file, path, "--cases", path)
    path.write_text(edited := path.read_text() + "all,R0,2,1,3,True,looks too high\n")
    with pytest.raises(InputError, match="has been changed"):
        run(to_file, path)
    assert path.read_text() == edited
