import numpy as np
import pandas as pd
import pytest

from abm_sandwich import InputError, read_epicurves
from abm_sandwich.data.readers import reading


def on_days(*days):
    return pd.DataFrame({"day": days, "cases": 1})


@pytest.mark.parametrize(
    ("days", "step", "length"),
    [
        ([1], 1, 1),
        ([1, 4], 1, 4),
        ([1, 8], 7, 2),
        ([1, 8, 29, 36], 7, 6),
        ([1, 8, 9, 12, 13], 1, 13),
    ],
)
def test_the_step_follows_the_rows(days, step, length):
    [curve] = read_epicurves(on_days(*days))
    assert (curve.step_days, len(curve)) == (step, length)
    assert np.nansum(curve.counts) == len(days)


def test_a_short_series_takes_the_files_step():
    table = on_days(1, 2, 3, 1, 8).assign(location=list("AAABB"))
    assert [curve.step_days for curve in read_epicurves(table)] == [1, 1]
    table = on_days(1, 8, 15, 8).assign(location=list("AAAB"))
    assert [curve.step_days for curve in read_epicurves(table)] == [7, 7]


@pytest.mark.parametrize(
    ("days", "message"),
    [
        ([1, 8, 15, 23, 29, 36], "row 4: '23' .* another weekday"),
        ([1, 32, 60, 91], "daily or weekly"),
        ([1, 15, 29, 43], "daily or weekly"),
        ([1, 29], "daily or weekly"),
        ([1, 4, 8, 11, 15], "daily or weekly"),
        ([*range(1, 6), *range(30_000, 30_005)], "limit of 60 years"),
    ],
)
def test_other_steps_are_refused(days, message):
    with pytest.raises(InputError, match=message):
        read_epicurves(on_days(*days))


@pytest.mark.parametrize("line_list", [False, True])
@pytest.mark.parametrize("year", ["2025", "2062", "1926", "2926", "20026"])
def test_a_mistyped_year_is_named(read, year, line_list):
    text = f"date,cases / 2026-01-05,1 / {year}-01-06,2 / 2026-01-07,3 / 2026-01-08,4"
    with pytest.raises(InputError, match=f"line 3: '{year}-01-06'"):
        read(text, line_list=line_list)


def test_a_mistyped_year_is_named_among_two_others(read):
    with pytest.raises(InputError, match="line 4: '2062-01-07'"):
        read("date,cases / 2026-01-05,1 / 2026-01-06,2 / 2062-01-07,3")


def test_too_many_points(monkeypatch):
    monkeypatch.setattr(reading, "MAX_POINTS", 50)
    with pytest.raises(InputError, match="limit of 50 days or weeks"):
        read_epicurves(on_days(1, 2, 3, 100))
