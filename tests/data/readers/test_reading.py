from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal

from abm_sandwich import InputError, read_epicurves

TWO_PLACES = "location,date,cases / A,2026-01-05,1 / A,2026-01-06,2 / B,2026-01-05,3 / "


@pytest.mark.parametrize(
    ("name", "options", "start", "step", "counts", "note"),
    [
        (
            "cumulative_with_correction",
            {"cumulative": True},
            "2026-01-05",
            1,
            [nan, 30, 0, 30, 50],
            "(2026-01-07) had a fall",
        ),
        ("gaps_and_disorder", {}, "2026-01-05", 1, [10, nan, nan, 0, 21, nan, 30], "no row"),
        ("epiweeks", {}, "2025-12-20", 7, [40, 55, 71, 90, 84], "MMWR"),
        ("spreadsheet_export", {}, "2026-01-11", 1, [980, 1040, 1215, 1302], "thousands"),
        ("month_first", {"date_order": "month-first"}, "2026-01-02", 1, [5, 8, 1013, 17], ""),
        ("suppressed", {}, "2026-01-03", 7, [2, 2, 9, 22], "suppressed"),
        ("line_list", {"line_list": True}, "2026-01-05", 1, [2, 0, 1, 3], "read as 0"),
    ],
)
def test_awkward_files(files, name, options, start, step, counts, note):
    [curve] = read_epicurves(files / f"{name}.csv", **options)
    assert (str(curve.start), curve.step_days) == (start, step)
    assert_array_equal(curve.counts, counts)
    assert note in " ".join(curve.notes)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cumulative_with_correction", "--cumulative"),
        ("conflicting_rows", "2026-01-06 has '12' on line 3 but '19' on line 4"),
        ("line_list", "--line-list"),
        ("month_first", "--date-order"),
    ],
)
def test_files_that_would_be_a_guess_are_refused(files, name, message):
    with pytest.raises(InputError, match=message):
        read_epicurves(files / f"{name}.csv")


def test_clean_files_are_left_as_they_are(files):
    [curve] = read_epicurves(files / "weekend_backlog.csv")
    assert_array_equal(curve.counts[:7], [240, 80, 80, 80, 80, 0, 0])
    assert curve.notes == ()


def test_county_codes_keep_their_zeros(files):
    curves = read_epicurves(files / "counties.csv")
    assert [(c.location, c.population, c.counts[0]) for c in curves] == [
        ("01001", 60_000, 6),
        ("01003", 250_000, 0),
        ("06037", 9_700_000, 180),
    ]


@pytest.mark.parametrize(
    ("source", "start", "step"),
    [
        ([3, None, 5], 1, 1),
        (np.array([3, nan, 5]), 1, 1),
        (np.ma.masked_equal([3, -1, 5], -1), 1, 1),
        (pd.Series([3, pd.NA, 5], dtype="Int64"), 1, 1),
        (pd.Series({10: 3, 12: 5}), 10, 1),
        (pd.Series([3, nan, 5], pd.date_range("2026-01-05", periods=3)), date(2026, 1, 5), 1),
        (
            pd.Series([3, nan, 5], pd.date_range("2026-03-28", periods=3, tz="Europe/Berlin")),
            date(2026, 3, 28),
            1,
        ),
        (
            pd.Series([3, nan, 5], pd.period_range("2026-01-05", periods=3, freq="W-SAT")),
            date(2026, 1, 10),
            7,
        ),
        (
            pd.DataFrame({"cases": [3, nan, 5]}, pd.date_range("2026-01-05", periods=3)),
            date(2026, 1, 5),
            1,
        ),
    ],
)
def test_objects_in_memory(source, start, step):
    [curve] = read_epicurves(source)
    assert (curve.start, curve.step_days) == (start, step)
    assert_array_equal(curve.counts, [3, nan, 5])


def test_a_matrix_is_refused():
    with pytest.raises(InputError, match=r"shape \(2, 3\)"):
        read_epicurves(np.ones((2, 3)))


@given(st.lists(st.floats(0, 1e9).map(lambda x: round(x, 3)) | st.just(nan), min_size=1))
def test_stored_numbers_come_back_exactly(counts):
    [curve] = read_epicurves(counts)
    assert_array_equal(curve.counts, counts)
    [again] = read_epicurves(curve.to_frame())
    assert_array_equal(again.counts, counts)


def test_an_unreadable_series_is_reported_and_the_others_are_read(read):
    text = TWO_PLACES + "B,2026-01-06,many / C,2026-02-30,1 / ,2026-01-05,9"
    failures = {}
    curves = read(text, on_error=failures.__setitem__)
    assert [curve.location for curve in curves] == ["A"]
    assert "line 5: 'many'" in failures["B"]
    assert "line 6: '2026-02-30'" in failures["C"]
    assert "without a location" in failures[""]
    with pytest.raises(InputError, match=r"Location 'B'.*'many'"):
        read(text)
    with pytest.raises(InputError, match="'many'"):
        read(text, locations=["B"], on_error=failures.__setitem__)


@pytest.mark.parametrize(
    "later",
    [
        "A,2026-01-07,many",
        "A,2026-01-07,1 / A,2026-01-07,2",
        "A,2126-01-07,1",
        "C,2026-01-07,1",
        'A,2026-01-07,"1,5"',
    ],
)
def test_nothing_after_until_changes_the_result(read, later):
    curves = read(TWO_PLACES + later, until="2026-01-06")
    assert [(c.location, list(c.counts), c.notes) for c in curves] == [
        ("A", [1, 2], ()),
        ("B", [3], ()),
    ]


@pytest.mark.parametrize(("until", "message"), [("2025-01-01", "no rows"), (5, "goes by dates")])
def test_until_outside_the_file(read, until, message):
    with pytest.raises(InputError, match=message):
        read(TWO_PLACES, until=until)


def test_real_outbreaks(real_data):
    folder = real_data / "outbreaks"
    [girardot] = read_epicurves(folder / "zika_girardot_2015.csv")
    assert (len(girardot), np.isnan(girardot.counts).sum()) == (96, 3)
    [yap] = read_epicurves(folder / "zika_yap_2007.csv")
    assert yap.step_days == 7
    assert_array_equal(yap.counts, pd.read_csv(folder / "zika_yap_2007.csv")["value"])
    [kikwit] = read_epicurves(folder / "ebola_kikwit_1995.csv")
    truth = pd.read_csv(folder / "ebola_kikwit_1995.csv")
    assert_array_equal(kikwit.counts, truth["onset"].where(truth["reporting"]))

    school = folder / "influenza_england_1978_school.csv"
    with pytest.raises(InputError, match="'in_bed', 'convalescent'"):
        read_epicurves(school)
    [in_bed] = read_epicurves(school, count_column="in_bed")
    assert "ill at one time" in in_bed.notes[0]


def test_every_flusight_snapshot(real_data):
    hub = real_data / "flusight"
    paths = sorted(hub.rglob("target-hospital-admissions*.csv"))
    assert paths
    for path in paths:
        curves = read_epicurves(path, population=hub / "auxiliary-data" / "locations.csv")
        totals = pd.read_csv(path, dtype={"location": str}).groupby("location")["value"].sum()
        assert {c.location: np.nansum(c.counts) for c in curves} == totals.to_dict()
        assert all(curve.step_days == 7 and curve.population for curve in curves)


def test_ilinet_percentages(real_data):
    path = real_data / "ilinet_state.csv"
    [alabama] = read_epicurves(path, count_column="unweighted_ili", locations=["Alabama"])
    assert_array_equal(
        alabama.counts, pd.read_csv(path).query("region == 'Alabama'")["unweighted_ili"]
    )
