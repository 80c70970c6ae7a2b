import datetime as dt
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reporting_tools import SATURDAY, arrivals, version

import abm_sandwich as sw

REPORTS = arrivals(8, places=2, level=20)


def day(step, step_days=7):
    return SATURDAY + dt.timedelta(int(step) * step_days)


def table(text):
    return pd.read_csv(StringIO(text.replace(" / ", "\n")), dtype=str)


def additions(reports=REPORTS, step_days=7):
    """A row for each location, date and delay that has been reported by the last date."""
    rows = [
        (f"place{place}", day(date, step_days), day(date + delay, step_days), count)
        for (place, date, delay), count in np.ndenumerate(reports)
        if date + delay < reports.shape[1]
    ]
    return pd.DataFrame(rows, columns=["location", "date", "report_date", "count"])


def standing(reports=REPORTS):
    rows = additions(reports).rename(columns={"report_date": "as_of"})
    return rows.assign(count=rows.groupby(["location", "date"])["count"].cumsum())


def copies():
    frames = (
        curve.to_frame().assign(as_of=day(r)) for r in range(8) for curve in version(REPORTS, r)
    )
    return pd.concat(frames, ignore_index=True)


def line_list():
    rows = additions()
    cases = rows.loc[rows.index.repeat(rows.pop("count"))]
    return cases.rename(columns={"date": "onset_date"}).reset_index(drop=True)


def counts(curves):
    return {curve.location: (curve.end, curve.counts.tolist()) for curve in curves}


LAYOUTS = {
    "each change": (standing, {}),
    "whole copies": (copies, {}),
    "shuffled": (lambda: standing().sample(frac=1, random_state=0), {}),
    "running report dates": (lambda: standing().rename(columns={"as_of": "Report Date"}), {}),
    "serial dates": (
        lambda: standing().assign(as_of=lambda t: [d.toordinal() - 693594 for d in t["as_of"]]),
        {},
    ),
    "new reports": (additions, {}),
    "line list": (line_list, {"line_list": True}),
    "own name": (lambda: standing().rename(columns={"as_of": "seen"}), {"as_of_column": "seen"}),
    "wide": (
        lambda: (
            copies()
            .pivot(index=["as_of", "date"], columns="location", values="count")
            .reset_index()
        ),
        {"wide": True},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_counts_as_they_stood(layout):
    make, options = LAYOUTS[layout]
    assert counts(sw.read_epicurves(make(), **options)) == counts(version(REPORTS, 7))
    snapshots = sw.read_snapshots(make(), **options)
    for release in (4, 6):
        then = counts(version(REPORTS, release))
        assert counts(sw.read_epicurves(make(), as_of=day(release), **options)) == then
        assert counts(snapshots.versions[day(release)]) == then
        assert counts(snapshots.as_of(day(release) + dt.timedelta(3))[-1]) == then
    expected = sw.nowcast(sw.read_snapshots(standing()), draws=50).to_frame()
    found = sw.nowcast(snapshots, draws=50).to_frame()
    if layout != "shuffled":  # the draws follow the order of the locations
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("name", ["cases_{day}.csv", "{day:%Y%m%d}.csv", "v{release}.csv"])
def test_a_folder_of_snapshots_is_read_like_a_table(tmp_path, name):
    (tmp_path / "README.md").write_text("Weekly files.")
    for release in range(2, 8):
        frames = [curve.to_frame() for curve in version(REPORTS, release)]
        pd.concat(frames).to_csv(
            tmp_path / name.format(day=day(release), release=release), index=False
        )
    assert counts(sw.read_epicurves(tmp_path)) == counts(version(REPORTS, 7))
    assert counts(sw.read_epicurves(tmp_path, as_of=day(5))) == counts(version(REPORTS, 5))
    assert len(sw.read_snapshots(tmp_path, as_of=day(5))) == 4


@given(seed=st.integers(0, 1000), release=st.integers(3, 9))
def test_later_reports_never_change_a_line_list_as_it_stood(seed, release):
    rows = additions(arrivals(10, 2, level=1.5, delays=(0.2, 0.5, 0.3), seed=seed), step_days=1)
    rows = rows[rows["count"] > 0].rename(columns={"date": "onset"})
    options = {"line_list": True, "count_column": "count"}
    known = rows[rows["report_date"] <= day(release, 1)]
    if known["report_date"].max() == day(release, 1) and known["onset"].nunique() > 1:
        then = counts(sw.read_epicurves(known, as_of_column="report_date", **options))
        snapshots = sw.read_snapshots(rows, **options)
        assert counts(snapshots.as_of(day(release, 1))[-1]) == then


def test_vintages_of_running_totals_and_covariates_are_each_read_for_themselves():
    rows = copies().assign(mood=lambda t: pd.factorize(t["as_of"])[0])
    rows["count"] = rows.groupby(["as_of", "location"])["count"].cumsum()
    then = sw.read_snapshots(rows, cumulative=True, covariates="mood").versions[day(5)][0]
    assert then.counts[1:].tolist() == version(REPORTS, 5)[0].counts[1:].tolist()
    assert set(then.covariates["mood"]) == {5}


def test_a_hub_file_gives_its_count_unless_another_target_is_chosen():
    rows = standing().rename(columns={"date": "target_end_date", "count": "observation"})
    shares = rows.assign(target="wk inc x prop ed visits", observation=rows["observation"] / 1000)
    both = pd.concat([shares, rows.assign(target="wk inc x hosp")])
    assert counts(sw.read_epicurves(both)) == counts(version(REPORTS, 7))
    [share, _] = sw.read_epicurves(both, where={"target": "wk inc x prop ed visits"})
    assert (share.measure, share.counts[0]) == ("share", REPORTS[0, 0].sum() / 1000)
    with pytest.raises(sw.InputError, match="--where"):
        sw.read_epicurves(pd.concat([both, rows.assign(target="wk inc x deaths")]))


def test_an_oracle_output_is_read_without_its_categories_and_repeats():
    oracle = table(
        "target,target_end_date,location,horizon,output_type,output_type_id,oracle_value / "
        "rate change,2025-01-04,01,0,pmf,stable,1 / hosp,2025-01-04,01,0,quantile,,7 / "
        "hosp,2025-01-04,01,1,quantile,,7 / hosp,2025-01-11,01,0,quantile,,9 / "
        "peak hosp,,01,,quantile,,9"
    )
    assert counts(sw.read_epicurves(oracle)) == {"01": (day(1), [7, 9])}


def test_a_negative_report_takes_a_case_back_and_an_undated_one_gets_the_usual_delay():
    rows = table(
        "onset,report_date,n / 2026-01-01,2026-01-02,5 / 2026-01-01,2026-01-04,-1 / "
        "2026-01-02,2026-01-03,2 / 2026-01-02,,1"
    )
    options = {"line_list": True, "count_column": "n"}
    assert sw.read_epicurves(rows, **options)[0].counts.tolist() == [4, 3, 0, 0]
    assert sw.read_epicurves(rows, as_of="2026-01-02", **options)[0].counts.tolist() == [5, 0]


def test_a_report_date_beside_its_own_week_is_no_vintage():
    days = pd.date_range("2026-01-04", periods=21)
    rows = pd.DataFrame({"report_date": days, "epiweek": 1 + np.arange(21) // 7, "cases": 5})
    [curve] = sw.read_epicurves(rows)
    assert (curve.step_days, len(curve)) == (1, 21)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (standing().rename(columns={"as_of": "seen"}), {}, "--as-of-column seen"),
        (standing(), {"as_of": "2024-01-01"}, "nothing reported by 2024-01-01"),
        (standing().drop(columns="as_of")[:1], {"as_of": "2026-01-01"}, "--until"),
        (pd.concat([standing().assign(age=age) for age in ("young", "old")]), {}, "--where"),
        (standing().astype(str).replace({"as_of": {str(day(7)): "soon"}}), {}, "'soon'"),
        (
            table("date,report_date,cases / 2026-01-01,2026-01-02,10 / 2026-01-01,2026-01-03,8"),
            {},
            "--line-list",
        ),
    ],
)
def test_what_cannot_be_read_as_vintages_is_refused(rows, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.read_epicurves(rows, **options)


def test_the_hubs_table_of_vintages_equals_its_archive(real_data):
    hub = real_data / "flusight"
    table, archive = (
        sorted(sw.read_epicurves(hub / source, as_of="2024-01-08"), key=lambda c: c.location)
        for source in ("target-data/time-series.csv", "auxiliary-data/target-data-archive")
    )
    assert counts(table) == counts(archive)


@pytest.mark.parametrize("name", ["reported", "dx_report_date", "Date notified"])
def test_a_report_date_is_known_by_its_words(name):
    cases = line_list().rename(columns={"report_date": name})
    assert counts(sw.read_snapshots(cases, line_list=True)[-1]) == counts(version(REPORTS, 7))


def test_a_quiet_line_list_has_releases_up_to_until():
    snapshots = sw.read_snapshots(line_list(), line_list=True, until=day(10))
    assert snapshots[-1][0].end == day(10)
    assert snapshots[-1][0].counts[-3:].tolist() == [0, 0, 0]


def test_a_mistyped_report_date_does_not_add_a_year_of_zeros():
    cases = line_list()
    cases.loc[5, "report_date"] = day(55)
    with pytest.raises(sw.InputError, match=r"row 6: .* from the other rows"):
        sw.read_epicurves(cases, line_list=True)


def test_new_reports_under_the_name_of_versions_are_refused():
    rows = additions(arrivals(12, places=2, level=200)).rename(columns={"report_date": "as_of"})
    with pytest.raises(sw.InputError, match="--line-list"):
        sw.read_epicurves(rows)


def test_other_files_in_a_folder_of_snapshots_are_passed_over(tmp_path):
    for as_of, rows in copies().groupby("as_of"):
        rows.drop(columns="as_of").to_csv(tmp_path / f"cases_{as_of}.csv", index=False)
    (tmp_path / "notes.txt").write_text("Downloaded on Wednesdays.")
    assert len(sw.read_snapshots(tmp_path)) == 8


def test_a_line_list_may_have_a_spreadsheets_serial_dates():
    cases = table("onset_date,report_date / 46027,46028 / 46028,46028 / 46028,46029")
    snapshots = sw.read_snapshots(cases, line_list=True).as_of("2026-01-06")
    assert counts(snapshots[-1]) == {"all": (dt.date(2026, 1, 6), [1, 1])}
