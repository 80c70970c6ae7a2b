import json
import shutil

import numpy as np
import pandas as pd
import pytest

import abm_sandwich as sw
from abm_sandwich.forecasting.table import quantile_table

QUANTILES = 10.6 + np.arange(4 * 23).reshape(4, 23)


def forecast(model="team-abm", start="2025-01-04", step_days=7, quantiles=QUANTILES):
    return quantile_table(model, sw.Epicurve([9], start, step_days, location="01"), quantiles)


def test_a_submission_reads_as_the_hub_spells_it(tmp_path):
    [path] = sw.write_hubverse(forecast(), tmp_path)
    assert path == tmp_path / "team-abm/2025-01-11-team-abm.csv"
    lines = path.read_text().splitlines()
    assert lines[0] == (
        "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value"
    )
    assert lines[5] == "2025-01-11,wk inc flu hosp,0,2025-01-11,01,quantile,0.15,15"
    assert lines[-1] == "2025-01-11,wk inc flu hosp,3,2025-02-01,01,quantile,0.99,102"


def test_submissions_read_back(tmp_path):
    table = pd.concat(
        [forecast("a"), forecast("a", "2025-01-11"), forecast("b")], ignore_index=True
    )
    assert len(sw.write_hubverse(table, tmp_path)) == 3
    pd.testing.assert_frame_equal(sw.read_forecasts(tmp_path), table.round({"value": 0}))


def test_a_model_name_cannot_leave_the_folder(tmp_path):
    [path] = sw.write_hubverse(forecast("../up"), tmp_path)
    assert path == tmp_path / "___up/2025-01-11-___up.csv"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (forecast(step_days=1), "weekly counts"),
        (forecast(start="2025-01-05"), "Saturday"),
        (forecast(start=7), "calendar dates"),
        (forecast()[1:], "23 quantile levels"),
        (forecast().replace({"quantile": {0.15: 0.16}}), "23 quantile levels"),
        (forecast(quantiles=QUANTILES - 11), "negative"),
        (forecast(quantiles=QUANTILES[:, ::-1]), "fall"),
        (forecast(quantiles=QUANTILES * np.nan), "finite"),
        (pd.concat([forecast("a b"), forecast("A_b")]), "share a file name"),
    ],
)
def test_what_a_hub_would_refuse_is_not_written(tmp_path, table, message):
    with pytest.raises(sw.InputError, match=message):
        sw.write_hubverse(table, tmp_path)
    assert not list(tmp_path.iterdir())


def test_flusight_takes_a_submission(real_data, tmp_path):
    from hubdata import connect_hub

    shutil.copytree(real_data / "flusight/hub-config", tmp_path / "hub-config")
    [path] = sw.write_hubverse(forecast(), tmp_path / "model-output")
    cells = pd.read_csv(path, dtype=str)
    [task] = [
        task
        for task in json.loads((tmp_path / "hub-config/tasks.json").read_text())["rounds"][0][
            "model_tasks"
        ]
        if task["task_ids"]["target"]["optional"] == ["wk inc flu hosp"]
    ]
    assert set(cells) == {*task["task_ids"], "output_type", "output_type_id", "value"}
    for name, allowed in task["task_ids"].items():
        assert set(cells[name]) <= set(map(str, allowed["optional"]))
    levels = task["output_type"]["quantile"]["output_type_id"]["required"]
    assert cells.output_type_id.tolist() == list(map(str, levels)) * 4

    rows = connect_hub(tmp_path).get_dataset().to_table().to_pandas()
    assert (set(rows.location), set(rows.model_id)) == ({"01"}, {"team-abm"})
    assert rows.value.tolist() == QUANTILES.round().ravel().tolist()
