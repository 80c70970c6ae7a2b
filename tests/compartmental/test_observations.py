import numpy as np
import pandas as pd
import pytest

from abm_sandwich import InputError
from abm_sandwich.compartmental.observations import read_observations

SIR = ("S", "I", "R")
COUNTS = pd.DataFrame(
    {
        "day": [3, 4, 5, 7, 8],
        "S": [990, 980, 960, 900, 850],
        "I": [10, 18, 34, 80, 110],
        "R": [0, 2, 6, 20, 40],
    }
)
SHARES = COUNTS[list(SIR)].to_numpy() / 1000
DATES = pd.Timestamp("2026-01-25") + pd.to_timedelta(COUNTS["day"], unit="D")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (COUNTS, {}),
        (COUNTS, {"population": 1000}),
        (COUNTS.assign(Population=1000), {}),
        (COUNTS / [1, 1000, 1000, 1000], {}),
        (COUNTS.assign(day=COUNTS["day"] + 0.25), {}),
        (COUNTS.drop(columns="day").set_axis(pd.DatetimeIndex(DATES, name=None)), {}),
        (COUNTS.set_axis(["Time", "susceptible", "INFECTED", "r"], axis=1), {}),
        (COUNTS.rename(columns={"I": "ill"}), {"columns": {"I": "ill"}}),
        (COUNTS.rename(columns={"day": "when"}), {"date_column": "when"}),
        (COUNTS.iloc[[4, 0, 2, 1, 3, 2]], {}),
    ],
)
def test_each_way_to_write_a_table_gives_the_same_shares(table, options):
    observations = read_observations(table, SIR, **options)
    assert observations.names == SIR
    np.testing.assert_allclose(observations.days, [0, 1, 2, 4, 5])
    np.testing.assert_allclose(observations.shares, SHARES)


def test_a_frame_keeps_its_digits():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 5) * [1, 1e-9, 1]
    table = pd.DataFrame({"day": range(5), "S": shares[:, 0], "I": shares[:, 1]})
    np.testing.assert_allclose(read_observations(table, SIR).shares, shares[:, :2], rtol=1e-14)


def test_gaps_stay_gaps_and_an_empty_column_is_unobserved():
    table = COUNTS.assign(S=np.nan, I=[10, None, 34, 80, 110], remark="x")
    observations = read_observations(table, SIR, population=1000)
    assert observations.names == ("I", "R")
    np.testing.assert_allclose(observations.shares[1], [np.nan, 0.002])
    assert "'remark'" in observations.notes[0]
    assert observations.notes[1].endswith("equations: S.")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (COUNTS[["day", "I"]], {}, "give the population"),
        (COUNTS[["day", "I"]], {"population": 50}, "do not fit a population of 50"),
        (COUNTS, {"population": 2000}, "do not fit a population of 2,000"),
        (COUNTS, {"population": -1}, "above 0"),
        (COUNTS.drop(columns="day"), {}, "no column of dates"),
        (COUNTS[["day"]].assign(cases=1), {}, "no column for any"),
        (COUNTS, {"columns": {"E": "I"}}, "names 'E'"),
        (COUNTS.assign(day=[1, 2, 2, 3, 4]), {}, "row 3.* twice"),
        (COUNTS.assign(day=[1, 2, 3, 4, 19_000]), {}, "limit of 10,000 days"),
        (COUNTS.assign(I=[10, -99, 34, 80, 110]), {}, "row 2.* below 0"),
        (COUNTS.assign(I=[10, "many", 34, 80, 110]), {}, "row 2.* not a number"),
        (COUNTS.head(4), {}, "at least 5 days"),
        (COUNTS * [1, 0, 0, 0], {}, "at least 5 days"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        read_observations(table, SIR, **options)
