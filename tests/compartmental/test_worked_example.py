import json
import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "worked_example.py"


def test_the_script_reproduces_the_known_figures(tmp_path):
    main = runpy.run_path(str(SCRIPT))["main"]
    main(["--out", str(tmp_path), "--noise-seeds", "5"], standalone_mode=False)
    results = json.loads((tmp_path / "results.json").read_text())

    expected = {
        "sir_log_rmse": 0.18389,
        "ar_log_rmse": 0.25013,
        "beta": 0.35261,
        "gamma": 0.02,
        "initial_infectious": 29.316,
        "sir_peak_week": 31,
        "ar_intercept": 0.37533,
        "ar_slope": 0.98154,
        "profile_spread": 3.655,
    }
    assert {name: results[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    totals = {"truth": 20_852, "sir": 41_452, "ar": 1_599_020, "scaled_ar": 479_706}
    assert results["totals"] == pytest.approx(totals, rel=1e-3)
    errors = [row["log_rmse"] for row in results["profile"]]
    assert errors == pytest.approx([0.18403, 0.18439, 0.18559, 0.18745], rel=1e-3)
    profile_totals = [row["total"] for row in results["profile"]]
    assert profile_totals == pytest.approx([35_217, 26_509, 15_323, 9_636], rel=1e-3)
    assert [row["held"] for row in results["findings"][:4]] == [5] * 4
    assert len(list(tmp_path.glob("*.png"))) == 5
