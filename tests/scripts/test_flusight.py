import runpy
import sys
from pathlib import Path

import hub_tools as made
import pandas as pd
import pytest

from abm_sandwich.hubs import answers

SCRIPT = Path(__file__).parents[2] / "scripts" / "flusight.py"


def test_a_replay_is_written_and_scored_and_is_not_done_twice(tmp_path, monkeypatch, capsys):
    hub = made.write_hub(tmp_path / "hub")
    for path in (hub / "hub-config/tasks.json", hub / "target-data/time-series.csv"):
        path.write_text(path.read_text().replace("rsv", "flu"))
    dates = made.WEEKS[15:17]
    words = [SCRIPT, hub, "--from", dates[0], "--to", dates[1], "--out", tmp_path / "out"]
    monkeypatch.setattr(sys, "argv", list(map(str, words)))

    runpy.run_path(str(SCRIPT), run_name="__main__")
    files = sorted((tmp_path / "out/sandwich").iterdir())
    assert [path.name for path in files] == [f"{date}-sandwich.csv" for date in dates]
    table = pd.read_csv(files[1])
    assert (set(table["target"]), set(table["horizon"])) == ({"wk inc flu hosp"}, {0, 1, 2})
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["sandwich", "24"]

    files[1].unlink()
    monkeypatch.setattr(answers, "run_sandwich", lambda *_, **__: pytest.fail("not resumed"))
    runpy.run_path(str(SCRIPT), run_name="__main__")
    pd.testing.assert_frame_equal(pd.read_csv(files[1]), table)
