import numpy as np
import pandas as pd
from click.testing import CliRunner

from abm_sandwich.cli.main import main


def by_age(location, population):
    dates = pd.date_range("2024-01-06", periods=20, freq="7D")
    rng = np.random.default_rng(0)
    keys = {"date": dates, "location": location, "population": population}
    return pd.concat(
        pd.DataFrame({**keys, "age_group": ages, "cases": rng.poisson(mean, 20)})
        for ages, mean in (("0-64", 50), ("65+", 20))
    )


def forecast(table, folder):
    table.to_csv(folder / "cases.csv", index=False)
    words = ["forecast", str(folder / "cases.csv"), "--draws", "50", "--out", str(folder / "out")]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_a_group_that_stands_in_for_a_stale_total_is_named(tmp_path):
    table = by_age("North", 100_000).query("age_group == '0-64' or date < '2024-03-01'")
    assert "North, ages 0-64, cases in the next" in forecast(table, tmp_path).stdout
    assert "Forecast for North, ages 0-64" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_place_without_a_population_does_not_stop_the_others(tmp_path):
    result = forecast(pd.concat([by_age("North", 100_000), by_age("South", "")]), tmp_path)
    assert result.exit_code == 1
    assert "The population of South is not known" in result.stderr
    assert set(pd.read_csv(tmp_path / "out/forecast.csv")["location"]) == {"North"}


def test_a_place_that_is_left_out_is_named_once_and_by_its_label(tmp_path):
    table = pd.concat([by_age("01", 100_000), by_age("02", "")]).query("age_group == '65+'")
    table = table.drop(columns="age_group").assign(
        ed_share=table["cases"] / 1000, deaths=table["cases"] // 9
    )
    table["location_name"] = table["location"].map({"01": "North", "02": "South"})
    table.to_csv(tmp_path / "cases.csv", index=False)
    streams = [f"--count-column={name}" for name in ("cases", "ed_share", "deaths")]
    result = CliRunner().invoke(main, ["calibrate", str(tmp_path / "cases.csv"), *streams])
    assert result.stderr.count("Left out: The population of South is not known") == 1
    assert all(f"01,{name},Rt," in result.stdout for name in ("cases", "ed_share", "deaths"))
