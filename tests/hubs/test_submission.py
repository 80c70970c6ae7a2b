import shutil

import hub_tools as made
import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from hub_tools import CHANGE, COUNT, PEAK, PEAK_WEEK, ROUND, SHARE, WEEKS
from hubdata import connect_hub

import abm_sandwich as sw
from abm_sandwich.cli.main import main

FILE = f"model-output/team-abm/{ROUND}-team-abm.csv"


def run(hub, *options, out=None):
    words = ["submit", hub, "--model-id", "team-abm", "--out", out or hub, *options]
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.fixture(scope="module")
def submitted(tmp_path_factory):
    hub = made.write_hub(tmp_path_factory.mktemp("hub"))
    result = run(hub, "--reference-date", ROUND)
    assert result.exit_code == 0, result.output
    return hub


@pytest.fixture(scope="module")
def cells(submitted):
    return pd.read_csv(submitted / FILE, dtype=str, keep_default_na=False)


@pytest.fixture
def hub(tmp_path):
    return made.write_hub(tmp_path / "hub")


def values(cells, target, kind):
    rows = cells[(cells["target"] == target) & (cells["output_type"] == kind)]
    return rows.astype({"value": float})


def paths(cells, target):
    """Each location's samples (samples, horizons)."""
    return {
        location: rows.pivot(index="output_type_id", columns="horizon", values="value")
        .sort_index(key=lambda ids: ids.astype(int))
        .to_numpy()
        for location, rows in values(cells, target, "sample").groupby("location")
    }


def test_hubdata_reads_every_target_and_output_type(submitted):
    table = connect_hub(submitted).to_table().to_pandas()
    assert table.groupby(["target", "output_type"]).size().to_dict() == {
        (COUNT, "quantile"): 4 * 4 * 5,
        (COUNT, "sample"): 4 * 4 * made.SAMPLES,
        (COUNT, "mean"): 4 * 4,
        (SHARE, "quantile"): 4 * 4 * 5,
        (SHARE, "sample"): 4 * 4 * made.SAMPLES,
        (CHANGE, "pmf"): 4 * 3 * 5,
        (PEAK, "quantile"): 4 * 5,
        (PEAK_WEEK, "pmf"): 4 * 20,
    }
    assert table["horizon"].isna().equals(table["target"].isin([PEAK, PEAK_WEEK]))
    sw.check_submission(submitted / FILE, submitted)


@pytest.mark.parametrize("target", [COUNT, SHARE])
def test_the_newest_week_is_nowcast_and_the_next_follows_on(cells, target):
    final = made.time_series().query("as_of == as_of.max() and location == 'ALL'")
    final = final[final["target"] == target].set_index("target_end_date")["observation"]
    medians = values(cells, target, "quantile").query(
        "location == 'ALL' and output_type_id == '0.5'"
    )
    assert medians["value"].iloc[0] == pytest.approx(final[WEEKS[15]], rel=0.08)
    assert medians["value"].iloc[1] == pytest.approx(final[WEEKS[16]], rel=0.35)


def test_samples_are_connected_and_the_total_is_the_sum_of_its_parts(cells):
    by_location = paths(cells, COUNT)
    assert np.array_equal(by_location.pop("ALL"), sum(by_location.values()))
    for samples in by_location.values():
        assert pd.DataFrame(samples).corr("spearman").iloc[2, 3] > 0.5


def test_all_targets_tell_one_story(cells):
    for location, population in made.POPULATIONS.items():
        own = cells[cells["location"] == location]
        weekly = values(own, COUNT, "quantile").groupby("output_type_id")["value"].max()
        assert (values(own, PEAK, "quantile")["value"].to_numpy() >= weekly.to_numpy()).all()
        weeks = values(own, PEAK_WEEK, "pmf").set_index("output_type_id")["value"]
        assert weeks[: WEEKS[11]].sum() == 0
        samples = paths(own, COUNT)[location]
        rose = samples[:, 3] - samples[:, 0] >= max(10, 0.7 * population / 1e5)
        chances = values(own, CHANGE, "pmf").query("horizon == '2'")["value"]
        assert chances[-2:].sum() == pytest.approx(rose.mean(), abs=0.25)


def test_later_data_change_nothing_and_an_archive_serves_as_well(hub):
    assert run(hub, "--reference-date", ROUND, "--no-signals").exit_code == 0
    whole = pd.read_csv(hub / FILE, dtype=str).query("target != @SHARE")
    rows = made.time_series().query("as_of < @ROUND and target == @COUNT")
    shutil.rmtree(hub / "target-data")
    (archive := hub / "auxiliary-data/target-data-archive").mkdir()
    for day, snapshot in rows.groupby("as_of"):
        snapshot = snapshot.drop(columns=["as_of", "target"])
        snapshot.to_csv(archive / f"target-hospital-admissions_{day}.csv", index=False)
    result = run(hub)
    assert result.exit_code == 0
    assert f"Left out {SHARE!r}" in result.stderr
    assert pd.read_csv(hub / FILE, dtype=str)["value"].tolist() == whole["value"].tolist()


def test_a_plain_file_of_counts_with_a_late_location_is_enough(hub):
    rows = made.time_series().query("as_of == as_of.max() and target == @COUNT")
    rows = rows[(rows["location"] != "02") | (rows["target_end_date"] < WEEKS[15])]
    (hub / "target-data/time-series.csv").unlink()
    rows.drop(columns=["as_of", "target"]).to_csv(hub / "target-data/counts.csv", index=False)
    submission = sw.submit(hub, ROUND, targets=[COUNT])
    assert any("later revisions" in note for note in submission.notes)
    late = submission.table.query("location == '02' and output_type == 'mean'")
    assert late["horizon"].tolist() == [-1, 0, 1, 2]


def test_missing_metadata_get_a_template_that_is_then_left_alone(submitted, hub):
    template = yaml.safe_load((submitted / "model-metadata/team-abm.yml").read_text())
    assert template == {"team_abbr": "team", "model_abbr": "abm", "license": None}
    (own := hub / "model-metadata/team-abm.yml").parent.mkdir()
    own.write_text("license: CC0-1.0\n")
    result = run(hub, "--reference-date", ROUND, "--target", CHANGE)
    assert (result.exit_code, own.read_text()) == (0, "license: CC0-1.0\n")


@pytest.mark.parametrize(
    ("removed", "options", "message"),
    [
        ("hub-config/tasks.json", [], "tasks.json"),
        ("auxiliary-data/locations.csv", ["--target", CHANGE], "locations.csv"),
        ("target-data/time-series.csv", [], "time-series.csv"),
        ("target-data/time-series.csv", ["--reference-date", ROUND], "time-series.csv"),
        (None, ["--reference-date", "2025-04-27"], "2025-04-27 is not a round"),
        (None, ["--target", "deaths"], "no target 'deaths'"),
        (None, ["--model-id", "longteamname-abm"], "at most 8 characters"),
        (None, ["--model-id", "../team-abm"], "TEAM-MODEL"),
        (None, ["--model-id", "team-a+b"], "TEAM-MODEL"),
    ],
)
def test_what_is_missing_is_named_and_nothing_is_written(hub, tmp_path, removed, options, message):
    if removed:
        (hub / removed).unlink()
    result = run(hub, *options, out=tmp_path / "out")
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert message in result.stderr


def test_a_required_location_without_data_stops_the_submission(tmp_path):
    config = made.tasks()
    config["rounds"][0]["model_tasks"][0]["task_ids"]["location"]["required"] = ["04"]
    with pytest.raises(sw.InputError, match="lacks the required 'location' '04'"):
        sw.submit(made.write_hub(tmp_path, config), ROUND, targets=[COUNT])


def changed(target, kind, column, value, position=0):
    def change(cells):
        row = values(cells, target, kind).index[position]
        cells.loc[row, column] = value
        return cells

    return change


def without(target, kind, rows=slice(1)):
    return lambda cells: cells.drop(values(cells, target, kind).index[rows])


def with_shared_ids(locations):
    def share(cells):
        rows = values(cells[cells["location"].isin(locations)], COUNT, "sample").index
        cells.loc[rows, "output_type_id"] = [f"s{n % made.SAMPLES}" for n in range(len(rows))]
        return cells

    return share


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda cells: cells.assign(model="abm"), "columns must be exactly"),
        (lambda cells: pd.concat([cells, cells[:1]]), "is repeated"),
        (changed(COUNT, "mean", "reference_date", WEEKS[17]), "not for the round"),
        (changed(COUNT, "mean", "location", "1"), "location that is not allowed"),
        (changed(COUNT, "mean", "horizon", "3"), "horizon that is not allowed"),
        (changed(COUNT, "mean", "target_end_date", WEEKS[20]), "does not match its horizon"),
        (changed(COUNT, "mean", "target", "deaths"), "that the round lacks"),
        (changed(COUNT, "mean", "output_type", "samples"), "that the round lacks"),
        (changed(PEAK, "quantile", "horizon", "0"), "horizon that is not allowed"),
        (changed(COUNT, "quantile", "output_type_id", "0.06"), "output_type_id that is not"),
        (changed(COUNT, "quantile", "value", "-1"), "needs a value from 0"),
        (changed(COUNT, "quantile", "value", ""), "needs a value from 0"),
        (changed(COUNT, "quantile", "value", "99999"), "below the value of a lower level"),
        (changed(COUNT, "quantile", "value", "3000000", -1), "not below the population"),
        (changed(SHARE, "quantile", "value", "4.2", -1), "needs a value from 0 to 1"),
        (changed(COUNT, "sample", "value", "7.5"), "needs a whole number"),
        (changed(COUNT, "sample", "output_type_id", "1234567"), "1 to 6 characters"),
        (changed(COUNT, "sample", "output_type_id", "other"), "lacks rows which others have"),
        (changed(PEAK_WEEK, "pmf", "value", "0.0000001"), "do not sum to 1"),
        (without(COUNT, "quantile"), "lacks some of"),
        (without(CHANGE, "pmf"), "lacks some of"),
        (without(COUNT, "quantile", slice(5)), "lacks the required quantile rows"),
        (without(COUNT, "sample"), "needs 40 to 40 samples"),
        (with_shared_ids(["01", "02"]), "lacks rows which others have"),
    ],
)
def test_the_check_fails_on_a_broken_file(submitted, cells, tmp_path, damage, message):
    (path := tmp_path / FILE).parent.mkdir(parents=True)
    damage(cells.copy()).to_csv(path, index=False)
    with pytest.raises(sw.InputError, match=message):
        sw.check_submission(path, submitted)


def shifted(cells):
    dates = pd.to_datetime(cells["target_end_date"]) - pd.Timedelta(weeks=1)
    return cells.assign(target_end_date=dates.dt.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    "change",
    [
        with_shared_ids(made.POPULATIONS),
        changed(COUNT, "quantile", "output_type_id", "0.050"),
        shifted,
    ],
)
def test_the_check_takes_what_the_hubs_validator_takes(submitted, cells, tmp_path, change):
    (path := tmp_path / FILE).parent.mkdir(parents=True)
    change(cells.copy()).to_csv(path, index=False)
    assert sw.check_submission(path, submitted) is None


def test_a_hub_may_ask_that_horizon_0_is_the_rounds_date(hub, cells):
    (path := hub / FILE).parent.mkdir(parents=True)
    shifted(cells).to_csv(path, index=False)
    check = (
        "default:\n  validate_model_data:\n    dates:\n      fn: opt_check_tbl_horizon_timediff\n"
    )
    (hub / "hub-config/validations.yml").write_text(check)
    with pytest.raises(sw.InputError, match="does not match its horizon"):
        sw.check_submission(path, hub)


def test_only_the_hubs_file_formats_pass(hub, cells):
    (path := hub / FILE).parent.mkdir(parents=True)
    cells.to_csv(path, index=False, sep=";")
    cells.to_excel(path.with_suffix(".xlsx"), index=False)
    cells.to_parquet(packed := path.with_suffix(".snappy.parquet"))
    for refused, message in {
        path: "commas",
        path.with_suffix(".xlsx"): "format",
        packed: "format",
    }.items():
        with pytest.raises(sw.InputError, match=message):
            sw.check_submission(refused, hub)
    (hub / "hub-config/admin.json").write_text('{"file_format": ["csv", "parquet"]}')
    sw.check_submission(packed, hub)


@pytest.mark.parametrize(
    ("name", "date", "samples", "rows"),
    [("flusight", "2025-11-22", 100, 5), ("covid", "2025-06-28", 200, 2)],
)
def test_the_cdcs_hubs_get_all_their_targets(real_data, tmp_path, name, date, samples, rows):
    hub = tmp_path / name
    shutil.copytree(real_data / name / "hub-config", hub / "hub-config")
    submission = sw.submit(real_data / name, date)
    submission.write(hub, "team-abm")
    table = connect_hub(hub).to_table().to_pandas()
    assert table["target"].nunique() == rows
    drawn = table[table["output_type"] == "sample"]
    assert set(drawn.groupby(["target", "location", "horizon"]).size()) == {samples}
    assert set(drawn.groupby("output_type_id").size()) == {5}
    assert "wk inc flu prop ed visits" not in set(drawn["target"])
    counts = table[table["target"].str.endswith("hosp") & (table["output_type"] != "pmf")]
    assert (counts["value"] % 1 == 0).all()


def test_another_hubs_age_groups_units_and_file_format_are_followed(tmp_path):
    config = made.tasks()
    task = config["rounds"][0]["model_tasks"][0]
    task["task_ids"]["age_group"] = {"required": ["all"], "optional": ["65+"]}
    task["target_metadata"][0]["target_units"] = "rate per 100,000"
    hub = made.write_hub(tmp_path, config)
    (hub / "hub-config/admin.json").write_text('{"file_format": ["parquet"]}')
    rows = made.time_series().query("target == @COUNT")
    # A spreadsheet has dropped the codes' leading zeros.
    rows = rows.assign(location=rows["location"].str.lstrip("0"))
    rates = rows.assign(observation=rows["observation"] / 40, age_group="all")
    both = pd.concat([rates, rows.assign(age_group="65+")])
    both.to_csv(hub / "target-data/time-series.csv", index=False)

    path = sw.submit(hub, ROUND, targets=[COUNT]).write(hub, "team-abm")
    sw.check_submission(path, hub)
    table = pd.read_parquet(path).query("output_type_id == '0.5' and output_type == 'quantile'")
    assert (set(table["location"]), set(table["age_group"])) == (set(made.POPULATIONS), {"all"})
    assert table["reference_date"].iloc[0].isoformat() == ROUND
    [newest] = table.query("location == '01' and horizon == -1")["value"]
    final = rates.query("location == '1' and target_end_date == @WEEKS[15]")["observation"].max()
    assert newest == pytest.approx(final, rel=0.15)
    assert newest % 1


def test_nothing_but_the_models_files_is_left_in_a_clone(hub):
    (hub / ".git").mkdir()
    before = set(hub.iterdir())
    for seed in (1, 2):
        assert run(hub, "--target", CHANGE, "--draws", 100, "--seed", seed).exit_code == 0
    assert {path.name for path in set(hub.iterdir()) - before} == {"model-output", "model-metadata"}
