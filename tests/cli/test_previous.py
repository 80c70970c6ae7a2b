import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import abm_sandwich as sw
from abm_sandwich.cli.main import main

WEEKS = pd.date_range("2025-09-06", periods=13, freq="7D")
LEVELS = {"01": 400, "NA": 100, "=Hill": 200}


def counts(weeks):
    rows = [
        (place, date, round(level * 1.05**week))
        for place, level in LEVELS.items()
        for week, date in enumerate(WEEKS[:weeks])
    ]
    return pd.DataFrame(rows, columns=["location", "date", "cases"])


def this_week():
    """One more week, in which "NA" leaps, and a revision of "01"."""
    table = counts(13).set_index(["location", "date"])
    table.loc[("NA", WEEKS[12]), "cases"] = 450
    table.loc[("01", WEEKS[11]), "cases"] += 16
    return table.reset_index()


def forecast(table, out, *options, status=0):
    table.to_csv(source := out.with_suffix(".csv"), index=False)
    words = ["forecast", source, "--population", 2_000_000, "--new-cases", "--draws", 200]
    words += ["--no-adapt", "--out", out, *options]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read(path):
    table = pd.read_csv(path, dtype={"location": str}, keep_default_na=False, na_values=[""])
    return table.assign(location=table["location"].str.lstrip("'"))


def text_of(folder):
    return " ".join((folder / "report.html").read_text(encoding="utf-8").split())


@pytest.fixture(scope="module")
def last_week(tmp_path_factory):
    forecast(counts(12), folder := tmp_path_factory.mktemp("runs") / "last")
    return folder


def test_the_changes_are_the_scores_the_revisions_and_the_outlook(last_week, tmp_path):
    forecast(this_week(), out := tmp_path / "now", "--previous", last_week)
    changes = dict(list(read(out / "changes.csv").groupby("change")))

    observed = sw.read_epicurves(out / "counts.csv")
    scored = sw.score(sw.read_forecasts(last_week / "forecast.csv"), observed, by="location")
    scored = scored[scored["model"] == "sandwich"].set_index("location")["wis"]
    scores = changes["score"].set_index("location")
    assert scores["wis"].to_dict() == pytest.approx(scored.to_dict())
    assert scores.loc["NA", "now"] == 450

    revised = changes["revision"][["location", "date", "previous", "now"]]
    assert revised.to_numpy().tolist() == [["01", "2025-11-22", 684, 700]]

    outlook = changes["outlook"]
    assert outlook["location"].tolist()[:3] == ["NA"] * 3
    for folder, column in ((last_week, "previous"), (out, "now")):
        medians = read(folder / "forecast.csv").query("model == 'sandwich' and quantile == 0.5")
        both = outlook.merge(medians, on=["location", "date"])
        assert len(both) == 9
        np.testing.assert_array_equal(both[column], both["value"])

    page = text_of(out)
    assert page.index("What changed since the forecast of 22 Nov") < page.index("is highest for")
    for words in ("held 2 of 3 counts; 1 came above", "1 count in 1 location", "moved most in NA"):
        assert words in page


def test_a_folder_without_counts_gives_the_scores_and_the_outlook(last_week, tmp_path):
    shutil.copytree(last_week, old := tmp_path / "old", ignore=shutil.ignore_patterns("counts.csv"))
    forecast(this_week().query("location == '01'"), out := tmp_path / "now", "--previous", old)
    assert set(read(out / "changes.csv")["change"]) == {"score", "outlook"}
    assert "That run saved no counts" in text_of(out)


def test_the_same_folder_can_be_compared_with_and_replaced(last_week, tmp_path):
    shutil.copytree(last_week, out := tmp_path / "weekly")
    forecast(this_week(), out, "--previous", out)
    assert read(out / "counts.csv")["date"].max() == "2025-11-29"
    assert len(read(out / "changes.csv")) == 3 + 1 + 9


def test_a_renamed_stream_is_known_by_its_counts_among_new_ones(last_week, tmp_path):
    table = this_week().rename(columns={"cases": "positives"})
    table = table.assign(deaths=table["positives"] // 20)
    streams = ["--count-column", "deaths", "--count-column", "positives"]
    forecast(table, out := tmp_path / "now", "--previous", last_week, *streams)
    assert set(read(out / "changes.csv")["stream"]) == {"positives"}
    assert "22 Nov 2025, for <bdi>positives</bdi>" in text_of(out)


def test_each_age_group_is_compared_with_itself(tmp_path):
    def by_age(table):
        ages = dict(zip(LEVELS, ["0-17", "18-64", "65+"], strict=True))
        return table.assign(age=table["location"].map(ages)).drop(columns="location")

    forecast(by_age(counts(12)), tmp_path / "last")
    forecast(by_age(this_week()), out := tmp_path / "now", "--previous", tmp_path / "last")
    revised = read(out / "changes.csv").query("change == 'revision'")
    assert dict(zip(revised["age_group"], revised["now"] - revised["previous"], strict=True)) == {
        "all": 16,
        "0-17": 16,
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.assign(location=t["location"] + "x"), "no location in common"),
        (
            lambda t: t.assign(deaths=t.pop("cases") // 20)[["location", "date", "deaths"]],
            "no stream in",
        ),
        (lambda t: t.assign(date=t["date"] + pd.Timedelta(days=1)), "go by the same dates"),
        (lambda t: t[t["date"] < WEEKS[10]], "made from later counts"),
    ],
)
def test_a_run_that_cannot_be_compared_is_refused(last_week, tmp_path, change, words):
    out = tmp_path / "now"
    assert words in forecast(change(this_week()), out, "--previous", last_week, status=2)
    assert not out.exists()


def test_a_folder_of_something_else_is_refused(tmp_path):
    output = forecast(this_week(), tmp_path / "now", "--previous", tmp_path, status=2)
    assert "holds no forecast.csv" in output


def test_the_first_report_of_a_late_location_is_no_revision(tmp_path):
    forecast(counts(12)[:-1], last := tmp_path / "last")
    forecast(this_week(), out := tmp_path / "now", "--previous", last)
    revised = read(out / "changes.csv").query("change == 'revision'")
    assert revised[["location", "previous", "now"]].to_numpy().tolist() == [["01", 684, 700]]
