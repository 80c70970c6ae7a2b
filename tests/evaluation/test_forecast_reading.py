import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import abm_sandwich as sw
from abm_sandwich.cli.main import main
from abm_sandwich.forecasting.levels import LEVELS

HUB = """\
reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value
2025-01-11,wk inc flu hosp,-1,2025-01-04,01,quantile,0.5,1
2025-01-11,wk inc flu hosp,0,2025-01-11,01,quantile,0.5,2
2025-01-11,wk inc flu hosp,0,2025-01-11,01,sample,al1,3
2025-01-11,wk inc flu hosp,1,2025-01-18,01,mean,NA,4
2025-01-11,wk inc flu hosp,1,2025-01-18,01,median,NA,5
2025-01-11,wk inc flu prop ed visits,0,2025-01-11,01,quantile,0.5,0.25
2025-01-11,wk flu hosp rate change,0,2025-01-11,01,pmf,stable,1
2025-01-11,peak inc flu hosp,NA,NA,01,quantile,0.5,900
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="abm.csv", **options):
        (tmp_path / name).write_text(text.replace(" / ", "\n"))
        return sw.read_forecasts(tmp_path / name, **options)

    return read


def timing(table):
    return [(str(r.origin)[:10], str(r.date)[:10], r.horizon) for r in table.itertuples()]


def test_a_hub_file_gives_its_counts_ahead(read):
    table = read(HUB, "2025-01-11-team-abm.csv")
    assert timing(table) == [("2025-01-04", "2025-01-11", 1), ("2025-01-04", "2025-01-18", 2)]
    assert table[["model", "location", "value"]].to_numpy().tolist() == [
        ["team-abm", "01", 2],
        ["team-abm", "01", 5],
    ]
    assert table["quantile"].fillna(-1).tolist() == [0.5, -1]
    assert read(HUB, target="wk inc flu prop ed visits").value.tolist() == [0.25]
    with pytest.raises(sw.InputError, match=r"'wk inc covid hosp'.*--target"):
        read(HUB.replace("flu prop ed visits", "covid hosp"))
    with pytest.raises(sw.InputError, match=r"'wk inc flu hosp'.*--target"):
        read(HUB, target="deaths")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # Without an origin, it is one step before the first date.
        ("date,value / 2025-01-11,1 / 2025-01-18,1", [("2025-01-04", 1), ("2025-01-04", 2)]),
        ("day,cases / 31,1 / 32,1", [("30", 1), ("30", 2)]),
        ("origin,date,value / 2025-01-04,2025-01-05,1", [("2025-01-04", 1)]),
        ("origin,date,horizon,value / 2025-01-04,2025-01-18,2,1", [("2025-01-04", 2)]),
        ("origin,day,horizon,value / 7,14,7,1 / 14,21,7,1", [("7", 7), ("14", 7)]),
        (
            "date,horizon,value / 2025-01-11,0,1 / 2025-01-18,1,1",
            [("2025-01-04", 1), ("2025-01-04", 2)],
        ),
        # The count of the day on which a forecast is made is not yet known.
        ("Forecast Date,Target Date,Prediction / 2025-01-04,2025-01-05,1", [("2025-01-03", 2)]),
        ("forecast_date,weeks_ahead,value / 2025-01-04,1,1", [("2024-12-28", 2)]),
        # Made on a Monday, for weeks that end on Saturday; and for weeks that start on Sunday.
        (
            "forecast_date,target,target_end_date,type,quantile,value / "
            "2025-01-06,1 wk ahead inc case,2025-01-11,point,NA,1 / "
            "2025-01-06,2 wk ahead inc case,2025-01-18,point,NA,1",
            [("2025-01-04", 1), ("2025-01-04", 2)],
        ),
        (
            "forecast_date,date,value / 2025-01-06,2025-01-05,1 / 2025-01-06,2025-01-12,1",
            [("2024-12-29", 1), ("2024-12-29", 2)],
        ),
        # A fit to the past is no forecast.
        ("forecast_day,day,value / 3,1,1 / 3,2,1 / 3,3,1 / 3,4,1", [("2", 1), ("2", 2)]),
    ],
)
def test_the_origin_is_the_last_date_that_could_be_known(read, text, expected):
    assert [(origin, horizon) for origin, _, horizon in timing(read(text))] == expected


def test_the_later_of_two_forecasts_from_one_origin_stands(read):
    text = "forecast_date,date,value / 2025-01-06,2025-01-11,2 / 2025-01-05,2025-01-11,1"
    assert read(text, step_days=7).value.tolist() == [2]


def test_spellings_of_one_location_are_joined(read):
    table = read("origin,day,location,value / 0,1,06,1 / 0,2,6,1 / 0,1,BERN,1 / 0,2,Bern,1")
    assert table.location.tolist() == ["06", "06", "Bern", "Bern"]


def test_runs_become_quantiles():
    rng = np.random.default_rng(0)
    runs = {day: rng.poisson(50, size) for day, size in [(5, 1), (6, 7), (7, 100)]}
    frame = pd.concat(
        pd.DataFrame({"day": day, "run": range(len(values)), "incidence": values})
        for day, values in runs.items()
    )
    table = sw.read_forecasts(frame.sample(frac=1, random_state=0))
    assert table["quantile"].tolist() == [*LEVELS] * 3
    expected = np.concatenate([np.quantile(values, LEVELS) for values in runs.values()])
    assert table.value.to_numpy() == pytest.approx(expected)


def test_spreadsheet_spellings_read_like_clean_ones(read):
    clean = read("date,quantile,value / 2025-01-13,0.025,1.5 / 2025-01-14,0.5,2")
    saved = "Our forecast;; / ;; / DATE;Quantile;Value / 13.01.2025;2,5%;1,5 / 14.01.2025;0,5;2"
    pd.testing.assert_frame_equal(read(saved), clean)


def test_each_plain_file_of_a_folder_has_its_own_origin(tmp_path):
    (tmp_path / "seir").mkdir()
    (tmp_path / "seir/a.csv").write_text("day,value\n5,1\n6,1\n")
    (tmp_path / "seir/._a.csv").write_bytes(b"\0\5\26")
    pd.DataFrame({"day": [6, 7], "value": 1}).to_parquet(tmp_path / "seir/b.parquet")
    table = sw.read_forecasts(tmp_path)
    assert set(table.model) == {"seir"}
    assert table.origin.tolist() == [4, 4, 5, 5]


def test_a_fault_in_a_hub_folder_names_its_file_and_row(tmp_path):
    for day, values in [("2025-01-04", [1, 2]), ("2025-01-11", [1, np.nan])]:
        rows = {"reference_date": day, "horizon": [0, 1], "output_type": "mean", "value": values}
        pd.DataFrame(rows).to_parquet(tmp_path / f"{day}-abm.parquet")
    with pytest.raises(sw.InputError, match=r"2025-01-11-abm\.parquet, row 2: the empty cell"):
        sw.read_forecasts(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day,yhat / 1,2", "needs a value column"),
        ("day,value / 1,2 / 2,many", "line 3: 'many'"),
        ("day,quantile,value / 1,95,2", "line 2: '95'.*between 0 and 1"),
        ("day,value / 1,2 / 1,3", "two values"),
        ("day,run,value / 1,1,2 / 1,1,3", "two values for one run"),
        ("day,location,value / 1,a,2 / 1,,3", "line 3.*name of a location"),
        ("day,quantile,value / 1,0.1,2 / 1,0.9,3 / 2,,2 / 2,0.9,3", "on 2 has fewer quantile"),
        ("day,type,value / 1,best,2", "'best'"),
        ("horizon,value / 1,2", "which dates"),
        ("origin,horizon,value / 2025-01-04,1,2", "days or weeks"),
        ("origin,weeks_ahead,value / 2025-01-04,1.5,2", "whole number"),
        ("origin,day,value / 2025-01-04,3,2", "mixes dates and day numbers"),
        ("origin,day,value / 9,3,2", "nothing after"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(sw.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "header", ["q0.025,q0.5,q0.975", "2.5%,50%,97.5%", "q025,q50,q975", "lower_95,median,upper_95"]
)
def test_quantiles_may_have_a_column_each(read, header):
    table = read(f"day,mean,{header} / 8,6,2,5,9 / 9,7,3,6,11")
    assert table["quantile"].tolist() == [0.025, 0.5, 0.975] * 2
    assert table["value"].tolist() == [2, 5, 9, 3, 6, 11]


def test_runs_may_have_a_column_each(read):
    wide = read("day,run_1,run_2,run_3 / 8,2,9,5")
    assert wide.equals(read("run,day,new_cases / 1,8,2 / 2,8,9 / 3,8,5"))
    assert wide.query("quantile == 0.5")["value"].tolist() == [5]


def test_the_runs_of_two_scenarios_are_not_pooled(read):
    with pytest.raises(sw.InputError, match="scenarios 'open', 'closed'"):
        read("scenario,run,day,value / open,1,8,90 / closed,2,8,9")


def test_quartiles_and_extremes_are_not_taken_for_other_levels(read):
    assert read("day,q1,median,q3 / 8,2,5,9")["value"].tolist() == [5]
    assert read("day,p0,p10,p90,p100 / 8,0,2,9,30")["quantile"].tolist() == [0.1, 0.9]


def test_the_folders_of_weekly_runs_give_their_forecasts_alone(tmp_path):
    (tmp_path / "cases.csv").write_text("day,cases\n" + "".join(f"{d},50\n" for d in range(1, 31)))
    for command, day in [("forecast", 23), ("forecast", 30), ("backtest", 30)]:
        options = f"--population 100000 --until {day} --horizon 2 --draws 50".split()
        out = ["--out", str(tmp_path / command / str(day))]
        run = CliRunner().invoke(main, [command, str(tmp_path / "cases.csv"), *options, *out])
        assert run.exit_code == 0, run.output

    table = sw.read_forecasts(tmp_path / "forecast").query("model == 'sandwich' & quantile == 0.5")
    assert timing(table) == [("23", "24", 1), ("23", "25", 2), ("30", "31", 1), ("30", "32", 2)]
    replayed = tmp_path / "backtest" / "30"
    assert sw.read_forecasts(replayed).equals(sw.read_forecasts(replayed / "forecasts.csv"))


def test_a_name_in_another_case_or_form_is_the_same_name(read):
    header = "model,location,stream,day,quantile,value"
    table = read(f"{header} / Caf\u00e9,Ohio,deaths,1,0.1,4 / cafe\u0301,OHIO,Deaths,1,0.9,6")
    assert table["value"].tolist() == [4, 6]
    assert table[["model", "location", "stream"]].nunique().tolist() == [1, 1, 1]
