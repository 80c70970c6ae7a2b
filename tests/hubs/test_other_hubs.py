"""Hubs whose dates, files and configuration are not the CDC's."""

import copy
import datetime as dt
import json
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import hub_tools as made
import numpy as np
import pandas as pd
import pytest
from hub_tools import COUNT, ROUND, SHARE, WEEKS
from hubdata import connect_hub
from hypothesis import given, settings
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.hubs import answers

QUICK = {"draws": 100, "adapt": False}


def later(day, days):
    return str(dt.date.fromisoformat(day) + dt.timedelta(days))


def with_deadline(end):
    config = made.tasks()
    config["rounds"][0]["submissions_due"]["end"] = end
    return config


def without_vintages(hub):
    rows = made.time_series().query("as_of == as_of.max()").drop(columns="as_of")
    (hub / "target-data/time-series.csv").unlink()
    rows.to_csv(hub / "target-data/latest-data.csv", index=False)


@pytest.fixture
def seen(monkeypatch):
    """What each forecast was given, by stream: the curves, and the earlier snapshots."""
    runs = []

    def spy(curves, horizon, earlier, **options):
        runs.append({curve.stream: curve for curve in curves if curve.location == "ALL"})
        return sw.run_sandwich(curves, horizon, earlier=earlier, **options)

    monkeypatch.setattr(answers, "run_sandwich", spy)
    return runs


@pytest.mark.parametrize("end", [-3, 0, 1, 333])
@pytest.mark.parametrize("vintages", ["by release", "by last count", "none"])
def test_a_replay_sees_no_later_count_whatever_the_deadline(tmp_path, seen, end, vintages):
    hub = made.write_hub(tmp_path, with_deadline(end))
    if vintages == "none":
        without_vintages(hub)
    elif vintages == "by last count":
        rows = made.time_series()
        rows["as_of"] = rows.groupby("as_of")["target_end_date"].transform("max")
        rows.to_csv(hub / "target-data/time-series.csv", index=False)
    sw.submit(hub, ROUND, targets=[COUNT], **QUICK)
    [streams] = seen
    assert {name: str(curve.end) for name, curve in streams.items()} == dict.fromkeys(
        (COUNT, SHARE), WEEKS[15]
    )
    if vintages != "none":
        first = made.time_series().query("target == @COUNT and target_end_date == @WEEKS[15]")
        assert streams[COUNT].counts[-1] == first["observation"].iloc[0]


def test_a_signal_that_may_hold_later_revisions_stays_out_of_a_clean_replay(tmp_path, seen):
    hub, rows = made.write_hub(tmp_path), made.time_series()
    rows.query("target == @COUNT").to_csv(hub / "target-data/time-series.csv", index=False)
    visits = rows.query("target == @SHARE and as_of == as_of.max()").drop(columns="as_of")
    visits.to_csv(hub / "target-data/visits.csv", index=False)
    sw.submit(hub, ROUND, targets=[COUNT, SHARE], **QUICK)
    assert [list(streams) for streams in seen] == [[COUNT], [COUNT, SHARE]]


def test_a_signal_that_is_no_target_is_read_unless_it_is_of_another_disease(tmp_path, seen):
    config, rows = made.tasks(), made.time_series()
    del config["rounds"][0]["model_tasks"][1:]
    hub = made.write_hub(tmp_path, config)
    other = rows.query("target == @COUNT").assign(target="wk inc covid hosp")
    pd.concat([rows, other]).to_csv(hub / "target-data/time-series.csv", index=False)
    assert set(sw.submit(hub, ROUND, **QUICK).table["target"]) == {COUNT}
    alone = sw.submit(hub, ROUND, signals=False, samples=False, **QUICK)
    assert [list(streams) for streams in seen] == [[COUNT, SHARE], [COUNT]]
    assert set(alone.table["output_type"]) == {"quantile", "mean"}


def test_horizons_count_from_the_date_that_the_hubs_files_show(tmp_path, seen):
    """Rounds are on Tuesdays, and horizon 1 is the week that ended three days before."""
    config = with_deadline(0)
    del config["rounds"][0]["model_tasks"][1:]
    ids = config["rounds"][0]["model_tasks"][0]["task_ids"]
    ids["reference_date"]["optional"] = [later(day, 3) for day in WEEKS[10:26]]
    hub, day = made.write_hub(tmp_path, config), later(ROUND, 3)
    without_vintages(hub)
    with pytest.raises(sw.InputError, match="--horizon-offset"):
        sw.submit(hub, day, **QUICK)

    told = sw.submit(hub, day, horizon_offset=-10, **QUICK)
    assert str(seen[0][COUNT].end) == WEEKS[15]
    assert set(told.table.query("horizon == 1")["target_end_date"]) == {ROUND}
    told.write(hub, "hub-quantileBaseline")
    following = sw.submit(hub, **QUICK)
    assert str(following.round.date) == later(WEEKS[20], 3)
    assert set(following.table.query("horizon == 0")["target_end_date"]) == {WEEKS[19]}

    read = sw.read_forecasts(hub)
    assert set(read["origin"].astype(str)) == {WEEKS[15]}
    assert set(read["horizon"]) == {1, 2}


def test_populations_are_needed_only_for_rate_changes(tmp_path):
    hub = made.write_hub(tmp_path)
    (hub / "auxiliary-data/locations.csv").unlink()
    submission = sw.submit(hub, ROUND, **QUICK)
    assert set(submission.table["target"]) == {COUNT, SHARE, made.PEAK, made.PEAK_WEEK}
    assert set(submission.table["location"]) == set(made.POPULATIONS)
    sw.check_submission(submission.write(hub, "team-abm"), hub)


def test_a_location_that_is_also_anothers_state_keeps_its_own_population(tmp_path, seen):
    hub = made.write_hub(tmp_path)
    places = pd.Series(made.POPULATIONS, name="population").rename_axis("location").reset_index()
    places.assign(state="ALL").to_csv(hub / "auxiliary-data/locations.csv", index=False)
    sw.submit(hub, ROUND, targets=[COUNT], **QUICK)
    assert seen[0][COUNT].population == made.POPULATIONS["ALL"]


def test_each_age_group_of_a_task_is_forecast_from_its_own_counts(tmp_path):
    config = made.tasks()
    config["rounds"][0]["model_tasks"][0]["task_ids"]["age"] = {"optional": ["0-64", "65+", "80+"]}
    hub, rows = made.write_hub(tmp_path, config), made.time_series().query("target == @COUNT")
    old = rows.assign(age="65+", observation=3 * rows["observation"])
    pd.concat([rows.assign(age="0-64"), old]).to_csv(
        hub / "target-data/time-series.csv", index=False
    )
    table = sw.submit(hub, ROUND, targets=[COUNT], **QUICK).table
    means = table.query("output_type == 'mean' and horizon == -1").groupby("age")["value"].sum()
    assert list(means.index) == ["0-64", "65+"]
    assert means["65+"] / means["0-64"] == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("file_format", ["parquet", "arrow"])
def test_a_round_has_its_own_format_and_a_hub_its_own_folder(tmp_path, file_format):
    config = made.tasks()
    config["rounds"][0]["file_format"] = [file_format]
    del config["rounds"][0]["model_tasks"][1:]
    del config["rounds"][0]["model_tasks"][0]["output_type"]["sample"]
    hub = made.write_hub(tmp_path, config)
    admin = {"file_format": ["csv", file_format], "model_output_dir": "forecasts"}
    (hub / "hub-config/admin.json").write_text(json.dumps(admin))
    submission = sw.submit(hub, ROUND, **QUICK)
    path = submission.write(hub, "team-abm")
    assert path == hub / f"forecasts/team-abm/{ROUND}-team-abm.{file_format}"
    sw.check_submission(path, hub)
    stored = (pd.read_parquet if file_format == "parquet" else pd.read_feather)(path)
    assert (stored["output_type_id"].dtype, stored["horizon"].dtype) == (np.float64, np.int32)
    assert connect_hub(hub).to_table().num_rows == len(submission.table)
    assert len(sw.read_forecasts(hub)) == 4 * 3 * len(made.LEVELS)


def leaves(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 5)):
            yield from leaves(node[key], (*path, key))


def as_r_writes_it(node, key=""):
    """With whole numbers as decimals, and with lists of one in place of lone values, or back."""
    if isinstance(node, dict):
        return {name: as_r_writes_it(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return node[0] if key == "optional" and len(node) == 1 else list(map(as_r_writes_it, node))
    if isinstance(node, int) and not isinstance(node, bool):
        return float(node)
    return [node] if key == "target" else node


def test_other_spellings_of_a_configuration_give_the_same_file(tmp_path):
    hub = made.write_hub(tmp_path)
    expected = sw.submit(hub, ROUND, **QUICK).table
    text = json.dumps(as_r_writes_it(made.tasks()), indent=1).replace("{", "{ // a comment", 2)
    (hub / "hub-config/tasks.json").write_text(f"/* season 1 */ {text}", encoding="utf-8-sig")
    pd.testing.assert_frame_equal(sw.submit(hub, ROUND, **QUICK).table, expected)


@pytest.fixture(scope="module")
def hub_and_forecast(tmp_path_factory):
    """A hub, and one forecast that stands in for those of its odd configurations."""
    hub = made.write_hub(tmp_path_factory.mktemp("hub"))
    source = hub / "target-data/time-series.csv"
    options = {"where": {"target": COUNT}, "as_of": ROUND, "population": made.POPULATIONS}
    curves = [replace(curve, stream=COUNT) for curve in sw.read_epicurves(source, **options)]
    return hub, sw.run_sandwich(curves, 20, **QUICK)


ODD_VALUES = [None, True, 0, -1, 2.5, 1e30, "", "x", "7", [], [[1]], [1, "a"], {}, {"a": 1}]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(leaves(made.tasks()))[1:]), st.sampled_from(ODD_VALUES))
def test_an_odd_configuration_raises_no_raw_error(hub_and_forecast, path, value):
    hub, result = hub_and_forecast
    node = config = copy.deepcopy(made.tasks())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    (hub / "hub-config/tasks.json").write_text(json.dumps(config))
    with suppress(sw.InputError), mock.patch.object(answers, "run_sandwich", return_value=result):
        assert len(sw.submit(hub, ROUND, **QUICK).table)


@pytest.mark.parametrize(
    ("name", "date", "horizon", "first_forecast", "locations"),
    [
        ("metrocast-2025", "2025-02-08", 0, "2025-02-08", {"ILI ED visits": 6}),
        (
            "metrocast-2026",
            "2025-12-06",
            0,
            "2025-12-06",
            {"Flu ED visits pct": 76, "ILI ED visits pct": 1},
        ),
        ("respicast", "2025-11-19", 1, "2025-11-16", {"ILI incidence": 28, "ARI incidence": 24}),
    ],
)
def test_real_hubs_are_answered_as_they_are(
    real_data, tmp_path, name, date, horizon, first_forecast, locations
):
    hub = real_data / "other-hubs" / name
    submission = sw.submit(hub, date, **QUICK)
    sw.check_submission(submission.write(tmp_path, "team-abm"), hub)
    rows = submission.table.query("horizon == @horizon and output_type == 'quantile'")
    assert set(rows["target_end_date"]) == {first_forecast}
    assert rows.groupby("target")["location"].nunique().to_dict() == locations
    assert (rows.groupby(["target", "location"])["value"].nunique() > 1).mean() > 0.9
    for theirs in hub.glob("model-output/*/*"):
        sw.check_submission(theirs, hub)
