import pandas as pd
from click.testing import CliRunner

from abm_sandwich.cli.main import main


def by_age(location, population):
    dates = pd.date_range("2024-01-06", periods=20, freq="7D")
    keys = {"date": dates, "location": location, "population": population}
    return pd.concat(
        pd.DataFrame({**keys, "age_group": ages, "cases": range(first, first + 20)})
        for ages, first in (("0-64", 50), ("65+", 20))
    )


def forecast(table, folder):
    table.to_csv(folder / "cases.csv", index=False)
    words = ["forecast", str(folder / "cases.csv"), "--draws", "50", "--out", str(folder / "out")]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_a_group_that_stands_in_for_a_stale_total_is_named(tmp_path):
    table = by_age("North", 100_000).query("age_group == '0-64' or date < '2024-03-01'")
    assert "North, ages 0-64, cases in the next" in forecast(table, tmp_path).stdout
    assert "Forecast for North, ages 0-64" in (tmp_path / "out/report.html").read_text("utf-8")
