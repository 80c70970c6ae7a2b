import io
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import abm_sandwich as sw
from abm_sandwich import further_training
from abm_sandwich.cli import demo
from abm_sandwich.cli.calibrating import SpanType
from abm_sandwich.cli.main import SUMMARIES, main

ROOT = Path(__file__).parents[2]
CASES = [ROOT / "data" / "cases.csv", "--population", "100,000"]
AWKWARD = ROOT / "tests" / "data" / "readers" / "files"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_using_the_package_does_not_import_torch(tmp_path):
    head = ROOT / "tests" / "heads" / "head_of_format_1.safetensors"
    words = [str(word) for word in (*CASES, "--out", tmp_path)]
    code = (
        "import sys, abm_sandwich as sw; from abm_sandwich.cli.main import main\n"
        f"for words in [[], *([name] for name in {list(SUMMARIES)})]:\n"
        "    main([*words, '--help'], standalone_mode=False)\n"
        "sw.simulate_bank(sw.Model.preset('weekly'), 5, seed=1)\n"
        f"main(['forecast', *{words}], standalone_mode=False)\n"
        f"main(['backtest', *{words}], standalone_mode=False)\n"
        f"sw.load_head({str(head)!r}).predict([[50, 0]])\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("4", (4, 4)),
        ("3-5", (3, 5)),
        ("3,5", (3, 5)),
        ("1e-3-1e-2", (0.001, 0.01)),
        ("1-5%", (0.01, 0.05)),
    ],
)
def test_a_span_is_read_as_people_type_it(text, span):
    assert SpanType().convert(text, None, None) == pytest.approx(span)


def test_calibrate_prints_each_locations_parameters():
    result = run("calibrate", AWKWARD / "counties.csv", "--infectious-days", "4")
    table = pd.read_csv(io.StringIO(result.stdout), dtype={"location": str})
    assert list(table.columns[:5]) == ["location", "parameter", "median", "lower", "upper"]
    assert table.groupby("location")["flag"].first()["01003"] == "no_cases"
    assert set(table.query("parameter == 'recovery_rate'")["median"]) == {0.25}
    assert "01003: No case" in result.stderr


def test_a_series_without_reports_does_not_stop_the_others(tmp_path):
    rows = [
        f"{name},{day},{count}" for day in range(1, 15) for name, count in (("A", day), ("B", ""))
    ]
    (tmp_path / "cases.csv").write_text("\n".join(["location,day,cases", *rows]))
    result = run(
        "forecast", tmp_path / "cases.csv", "--population", 9000, "--out", tmp_path, status=1
    )
    assert "B" in result.stderr
    table = pd.read_csv(tmp_path / "forecast.csv")
    assert set(table["location"]) == {"A"}
    assert sorted(set(table["date"])) == list(range(15, 29))


def test_forecast_writes_its_tables_and_leaves_no_stale_one(tmp_path):
    run("forecast", *CASES, "--horizon", 5, "--out", tmp_path, "--intervention", "2026-02-17,0.3")
    both, baseline = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("scenarios", "forecast"))
    assert list(baseline) == ["model", "location", "date", "quantile", "value"]
    assert len(both) == 2 * len(baseline) == 2 * 5 * 5 * 23
    assert (pd.read_csv(tmp_path / "totals.csv").query("total == 'averted'")["lower"] > 0).all()

    run("forecast", *CASES, "--horizon", 5, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "forecast.csv").equals(baseline)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "counts.csv",
        "forecast.csv",
        "parameters.csv",
        "rt.csv",
        "summary.csv",
        "totals.csv",
        "report.html",
    }


def test_forecast_writes_a_hubs_file(tmp_path):
    run(
        "forecast",
        AWKWARD / "wide.csv",
        "--wide",
        "--population",
        9000,
        "--out",
        tmp_path,
        "--format",
        "hubverse",
    )
    table = pd.read_csv(tmp_path / "abm-sandwich" / "2026-01-24-abm-sandwich.csv")
    assert set(table["horizon"]) == {0, 1, 2, 3}
    assert table["value"].dtype == int
    assert "<b>West</b>" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--horizon", "0"], "horizon must be"),
        (["--intervention", "0.3"], "START,SCALE"),
        (["--intervention", "2026-01-20,0.3"], "already show"),
        (["--intervention", "2026-04-01,0.3"], "longer --horizon"),
        (["--disease", "plague"], "one of flu"),
        (["--format", "hubverse"], "week"),
        (["--model", "absent.toml"], "one of the presets"),
        (["--calibrator", "absent"], "no file"),
    ],
)
def test_bad_input_ends_with_status_2_and_writes_nothing(tmp_path, options, message):
    assert message in run("forecast", *CASES, "--out", tmp_path / "out", *options, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_late_reports_are_flagged_and_make_no_false_fall(tmp_path):
    cases = AWKWARD / "incomplete_last_days.csv"
    result = run("forecast", cases, "--population", "1e6", "--horizon", 7, "--out", tmp_path)
    assert "--incomplete" in result.stderr
    assert "shrinking</h1>" not in (tmp_path / "report.html").read_text()
    total = pd.read_csv(tmp_path / "totals.csv").set_index(["model", "total"]).loc["sandwich"]
    total = total.loc["baseline"]
    assert total["lower"] < 4_200 < total["upper"]


def test_all_places_share_one_origin_and_a_stale_one_gets_no_forecast(tmp_path):
    run("forecast", AWKWARD / "ragged_ends.csv", "--population", "1e6", "--out", tmp_path)
    assert pd.read_csv(tmp_path / "forecast.csv")["date"].nunique() == 4
    result = run(
        "forecast", AWKWARD / "stale_location.csv", "--population", "5e5", "--out", tmp_path
    )
    assert "Birch is stale" in result.stdout
    assert "Birch" not in set(pd.read_csv(tmp_path / "forecast.csv")["location"])


def test_calibrate_replaces_its_own_table_and_no_other_unless_forced(tmp_path):
    (tmp_path / "mine.csv").write_text("my,plans")
    assert "--force" in run("calibrate", *CASES, "--out", tmp_path / "mine.csv", status=2).stderr
    run("calibrate", *CASES, "--out", tmp_path / "mine.csv", "--force")
    run(
        "calibrate", *CASES, "--out", tmp_path / "mine.csv", "--disease", "flu", "--immune", "0-20%"
    )
    assert pd.read_csv(tmp_path / "mine.csv").set_index("parameter").loc["immunity", "upper"] <= 0.2


def test_a_users_own_file_in_the_folder_is_kept(tmp_path):
    (tmp_path / "scenarios.csv").write_text("my,plans")
    run("forecast", *CASES, "--out", tmp_path)
    assert (tmp_path / "scenarios.csv").read_text() == "my,plans"


def test_an_input_is_never_overwritten(tmp_path):
    cases = tmp_path / "forecast.csv"
    cases.write_bytes(CASES[0].read_bytes())
    run("forecast", cases, *CASES[1:], "--out", tmp_path, status=2)
    run("calibrate", cases, *CASES[1:], "--out", cases, status=2)
    assert cases.read_bytes() == CASES[0].read_bytes()


def test_seirconn_goes_from_bank_to_forecast(tmp_path):
    run("simulate", "--model", "seirconn", "-n", 3000, "--seed", 1, "--out", tmp_path / "bank")
    assert (
        "coverage_90"
        in run("train", tmp_path / "bank", "--out", tmp_path / "file", "--steps", 200).stdout
    )
    run("forecast", *CASES, "--calibrator", tmp_path / "file", "--out", tmp_path)
    assert "incubation_days" in set(pd.read_csv(tmp_path / "parameters.csv")["parameter"])
    assert (
        35 < pd.read_csv(tmp_path / "forecast.csv").query("quantile == 0.5")["value"].iloc[0] < 180
    )


def test_backtest_scores_what_it_writes(tmp_path):
    run("backtest", *CASES, "--horizon", 7, "--out", tmp_path)
    observed = sw.read_epicurves(CASES[0])
    scores = sw.score(sw.read_forecasts(tmp_path / "forecasts.csv"), observed)
    assert list(pd.read_csv(tmp_path / "scores.csv")["wis"]) == pytest.approx(list(scores["wis"]))
    assert set(pd.read_csv(tmp_path / "scores_by_horizon.csv")["horizon"]) == set(range(1, 8))


def test_the_demo_scores_every_part(tmp_path, monkeypatch):
    for name, value in {"RUNS": 3_000, "STEPS": 100, "HELD_OUT_DATES": 1}.items():
        monkeypatch.setattr(demo, name, value)
    monkeypatch.setattr(further_training, "SCHEDULE", replace(further_training.SCHEDULE, steps=10))
    printed = run("demo", "--out", tmp_path).stdout.split()
    assert {
        "abm",
        "ml",
        "error_correction",
        "predictions_as_feature",
        "mechanistic_penalty",
    } <= set(printed)
    assert "Against the counts that followed" in (tmp_path / "report.html").read_text("utf-8")


def test_a_unit_tells_the_kind_of_a_stream_whose_header_does_not(tmp_path):
    pages = {}
    for unit in ("positive tests", "deaths in care homes"):
        run("forecast", *CASES, "--disease", "covid", "--unit", unit, "--out", tmp_path / unit)
        pages[unit] = (tmp_path / unit / "report.html").read_text("utf-8")
    assert "follow infections" not in pages["positive tests"]
    assert re.search(r"homes follow infections by about [12]\d days", pages[unit])


def test_a_backtest_by_age_prints_the_scores_of_the_total(tmp_path):
    weeks = pd.date_range("2025-01-04", periods=12, freq="7D")
    groups = [{"date": weeks, "age": age, "cases": [30, 20, 25] * 4} for age in ("0-17", "18+")]
    pd.concat(map(pd.DataFrame, groups)).to_csv(tmp_path / "ages.csv", index=False)
    options = ("--population", 10**6, "--draws", 50, "--every", 4, "--out", tmp_path / "out")
    printed = run("backtest", tmp_path / "ages.csv", *options).output
    scores = pd.read_csv(tmp_path / "out" / "scores_by_age_group.csv")
    [tasks] = scores.query("model == 'sandwich' and age_group == 'all'")["tasks"]
    [line] = (line.split() for line in printed.splitlines() if line.split()[0] == "sandwich")
    assert int(line[1]) == tasks
