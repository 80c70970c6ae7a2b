import datetime as dt

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal
from reporting_tools import SATURDAY, arrivals, version

import abm_sandwich as sw
from abm_sandwich.cli import backtest, inspect
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.origin import share_origin
from abm_sandwich.data.scales import as_counts
from abm_sandwich.data.totals import find_totals

COLUMNS = ["deaths", "cases", "ed_share", "wastewater"]
TWO_PLACES = (
    "location,day,cases,deaths,ed_share,wastewater / A,1,10,,0.01,5.5 / A,2,20,1,0.02,7.5 / "
    "A,3,15,2,, / B,1,4,0,,3 / B,2,6,0,,3 / B,3,5,0,,3"
)


def described(curves):
    return [(*c.key, c.start, c.step_days, c.measure, c.counts.tolist()) for c in curves]


def test_streams_keep_their_order_their_dates_and_their_measures(read):
    curves = read(TWO_PLACES, count_column=COLUMNS)
    assert described(curves) == [
        ("A", "all", "deaths", 2, 1, "count", [1, 2]),
        ("A", "all", "cases", 1, 1, "count", [10, 20, 15]),
        ("A", "all", "ed_share", 1, 1, "share", [0.01, 0.02]),
        ("A", "all", "wastewater", 1, 1, "concentration", [5.5, 7.5]),
        ("B", "all", "deaths", 1, 1, "count", [0, 0, 0]),
        ("B", "all", "cases", 1, 1, "count", [4, 6, 5]),
    ]
    notes = " ".join(curves[0].notes)
    for words in ("'ed_share' has no reports in 'B'", "'wastewater' is constant in B", "at 0 in B"):
        assert words in notes


def test_a_long_table_gives_the_same_streams(read, saved):
    wide = pd.read_csv(saved(TWO_PLACES.replace(" / ", "\n")))
    long = wide.melt(["location", "day"], COLUMNS, "signal").dropna()
    expected = described(read(TWO_PLACES, count_column=COLUMNS))
    assert described(sw.read_epicurves(long, stream_column="signal")) == expected
    chosen = sw.read_epicurves(long, stream_column="signal", where={"signal": ["cases", "deaths"]})
    assert [curve.stream for curve in chosen] == ["cases", "deaths"] * 2


def test_what_inspect_prints_is_read_back(read, saved):
    expected = read(TWO_PLACES, count_column=COLUMNS)
    options = [word for name in COLUMNS for word in ("--count-column", name)]
    path = saved(TWO_PLACES.replace(" / ", "\n"))
    result = CliRunner().invoke(inspect.command, [str(path), *options])
    assert result.exit_code == 0
    assert result.stdout.startswith("location,stream,date,count\n")
    assert result.stderr.count("has no reports") == 1
    assert described(sw.read_epicurves(saved(result.stdout))) == described(expected)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=2, max_size=12))
def test_a_stream_is_read_as_it_would_be_alone(rows):
    table = pd.DataFrame(rows, columns=["a", "b"]).rename_axis("day")
    for curve in sw.read_epicurves(table, count_column=["a", "b"], cumulative=False):
        assert_array_equal(curve.counts, table[curve.stream])


@pytest.mark.parametrize(
    ("text", "options", "stream"),
    [
        ("day,New deaths / 1,4", {}, "New deaths"),
        ("day,target,observation / 1,wk inc flu hosp,4", {}, "wk inc flu hosp"),
        ("day,kind,value / 1,deaths,4 / 1,cases,9", {"where": {"kind": "deaths"}}, "deaths"),
    ],
)
def test_a_single_stream_has_its_name(read, text, options, stream):
    assert read(text, **options)[0].stream == stream


@pytest.mark.parametrize("is_long", [False, True])
def test_days_are_read_as_weeks_beside_a_weekly_stream(is_long):
    days = pd.date_range("2026-01-04", periods=21)
    table = pd.DataFrame({"date": days, "cases": 3 * np.arange(21) % 7 + np.arange(21) // 7})
    table["ed_share"] = np.repeat([0.25, 0.5, 0.125], 7)
    table.loc[[6, 13, 20], "deaths"] = [3, 1, 2]
    options = {"count_column": ["cases", "ed_share", "deaths"]}
    if is_long:
        table, options = table.melt("date", var_name="stream").dropna(), {}
    curves = sw.read_epicurves(table, **options)
    assert {(c.start, c.step_days) for c in curves} == {(dt.date(2026, 1, 10), 7)}
    assert [c.counts.tolist() for c in curves] == [[21, 28, 35], [0.25, 0.5, 0.125], [3, 1, 2]]


def test_weeks_that_end_on_another_day_join_the_first_streams(read):
    rows = [
        f"{name},{7 * week + late},{week}" for week in range(4) for late, name in enumerate("ab")
    ]
    assert [curve.end for curve in read(" / ".join(["stream,day,n", *rows]))] == [21, 21]


def test_only_counts_are_running_totals(read):
    text = "day,cases,ed_share / 1,10,0.2 / 2,25,0.1 / 3,45,0.3"
    cases, share = read(text, count_column=["cases", "ed_share"], cumulative=True)
    assert_array_equal(cases.counts, [nan, 15, 20])
    assert_array_equal(share.counts, [0.2, 0.1, 0.3])


def test_each_stream_is_scaled_by_itself_and_has_its_own_total():
    parts = np.random.default_rng(0).poisson(50, (2, 2, 12))
    curves = [
        sw.Epicurve(counts, location=place, stream=stream)
        for place, own in zip("ABT", [*parts, parts.sum(axis=0)], strict=True)
        for stream, counts in zip(["cases", "deaths"], own, strict=True)
    ]
    assert [(t.row, t.parts) for t in find_totals(curves)] == [(4, (0, 2)), (5, (1, 3))]
    share = sw.Epicurve(parts[0, 0] / 1000, location="A", stream="visits", measure="share")
    counted, scales = as_counts([curves[0], share])
    assert (counted[0], scales[0], counted[1].is_scaled) == (curves[0], None, True)
    assert_array_equal(counted[1].counts, as_counts([share])[0][0].counts)


def vintages(reports, stream, weeks_behind=0):
    frames = (
        curve.to_frame().assign(as_of=SATURDAY + dt.timedelta(7 * (r + weeks_behind)))
        for r in range(reports.shape[1] - weeks_behind)
        for curve in version(reports, r)
    )
    return pd.concat(frames).assign(stream=stream)


@pytest.mark.parametrize("by_hand", [False, True])
def test_each_stream_is_nowcast_as_it_would_be_alone(by_hand):
    tables = [
        vintages(arrivals(14, places=2, level=200), "cases"),
        vintages(arrivals(14, places=2, level=40, delays=(0.3, 0.7), seed=5), "deaths", 1),
    ]
    snapshots = sw.read_snapshots(pd.concat(tables))
    if by_hand:
        snapshots = sw.Snapshots.of(list(snapshots), snapshots.released.tolist())
    together = sw.nowcast(snapshots, draws=50).to_frame().set_index(["location", "date"])
    panel = sw.Panel.of(share_origin(snapshots[-1])[0])
    expected = Expected.of(panel, snapshots[:-1], 50, 0).panel
    for table in tables:
        alone, name = sw.nowcast(sw.read_snapshots(table), draws=50), table["stream"].iloc[0]
        own = alone.to_frame().set_index(["location", "date"]).query("quantile == 0.5")["value"]
        found = together.query("stream == @name and quantile == 0.5")["value"]
        assert found.index[-1] == own.index[-1]
        assert found.iloc[-2:].tolist() == own.iloc[-2:].tolist()
        last = [c for c in expected if c.stream == name][-1].until(alone.curves[-1].end).counts[-1]
        assert last == np.median(alone.draws[:, -1, -1]) > alone.reported[-1, -1]


def test_a_second_location_column_joins_the_first(read):
    text = "day,zone,ward,cases / 1,N,a,1 / 1,S,a,2 / 1,S,b,3"
    curves = read(text, location_column=["ward", "zone"])
    assert [curve.location for curve in curves] == ["a, N", "a, S", "b, S"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("day,local,imported / 1,3,2 / 2,4, / 3,6,1", {}),
        ("day,local,imported / 1,3,<5 / 2,4,0 / 3,6,1", {}),
        ("day,cases,Imported cases / 1,5,2 / 2,4,0 / 3,7,1", {}),
        ("day,cases,abroad / 1,5,2 / 2,4,0 / 3,7,1", {"imported_column": "abroad"}),
        (
            "day,n,origin / 1,3,local / 1,2,imported / 2,4,local / 3,6,Local / 3,1,Imported",
            {"imported_column": "origin", "line_list": True, "count_column": "n"},
        ),
    ],
)
def test_the_counts_hold_the_imported_cases(read, text, options):
    [curve] = read(text, **options)
    assert (curve.counts.tolist(), curve.companions["imported"].tolist()) == ([5, 4, 7], [2, 0, 1])


def test_imports_that_exceed_the_count_cannot_be_part_of_it(read):
    cases, deaths = read(
        "day,cases,deaths,imported / 1,1,0,2 / 2,4,1,0", count_column=["cases", "deaths"]
    )
    assert (cases.counts.tolist(), deaths.counts.tolist(), deaths.companions) == (
        [3, 4],
        [0, 1],
        {},
    )


def test_a_long_table_keeps_its_files_name_and_its_decimal_mark(read):
    text = "day;stream;value / 1;cases;1.040 / 1;ed_share;0,5 / 2;cases;1.215 / 2;ed_share;0,25"
    assert [curve.counts.tolist() for curve in read(text)] == [[1040, 1215], [0.5, 0.25]]
    with pytest.raises(sw.InputError, match=r"cases\.csv, line 3: 'x' in column 'value'"):
        read(text.replace("0,5", "x"))


@pytest.mark.parametrize("step", [1, 7])
def test_streams_that_end_on_different_dates_are_one_release(step, tmp_path):
    days = pd.date_range(end=SATURDAY, periods=85 // step + 1, freq=f"{step}D")
    visits = pd.DataFrame({"date": days, "stream": "visits", "value": 90 + days.day % 7})
    weeks = pd.date_range(end=SATURDAY, periods=12, freq="7D")[:-1]
    deaths = pd.DataFrame({"date": weeks, "stream": "deaths", "value": 20 + weeks.day % 3})
    pd.concat([deaths, visits]).to_csv(path := tmp_path / "counts.csv", index=False)
    assert len(sw.read_snapshots(path)) == 1

    options = ["--population", "100000", "--draws", "50", "--every", "4", "--out", str(tmp_path)]
    run = CliRunner().invoke(backtest.command, [str(path), *options])
    assert run.exit_code == 0, run.output
    origins = pd.read_csv(tmp_path / "forecasts.csv", parse_dates=["origin"])["origin"]
    assert origins.nunique() >= 2
    assert origins.max() <= weeks[-1]
