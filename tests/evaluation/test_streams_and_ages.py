"""Streams and age groups through forecast tables, scores, backtests and corrections."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from outbreak_tools import towns

import abm_sandwich as sw

TOWNS = towns(weeks=30, count=3)
CASES = [replace(town, stream="cases") for town in TOWNS]
DEATHS = [replace(town, stream="deaths", counts=np.roll(town.counts, 2) // 10) for town in TOWNS]
BOTH = [curve for pair in zip(CASES, DEATHS, strict=True) for curve in pair]
AGES = [
    replace(town, age_group=name, counts=town.counts // 3 * parts, population=population)
    for town in TOWNS
    for name, parts, population in (
        ("all", 3, town.population),
        ("0-64", 2, None),
        ("65+", 1, None),
    )
]


def points(curves, factors, origins=range(8, 28)):
    """Forecasts that know the outcome, and multiply it by their stream's or age group's factor."""
    rows = [
        (
            *c.key,
            c.day_at(at),
            c.day_at(at + 1),
            c.counts[at + 1] * factors[c.stream or c.age_group],
        )
        for c in curves
        for at in origins
    ]
    return pd.DataFrame(
        rows, columns=["location", "age_group", "stream", "origin", "date", "value"]
    )


def test_each_stream_is_scored_apart_against_its_own_counts():
    table = sw.read_forecasts(points(BOTH, {"cases": 1, "deaths": 2}), step_days=7)
    assert list(table)[:4] == ["model", "location", "stream", "origin"]
    errors = sw.score(table, BOTH).set_index("stream")["mae"]
    assert errors.to_dict() == pytest.approx(
        {"cases": 0, "deaths": np.mean([curve.counts[9:29] for curve in DEATHS])}
    )
    alone = sw.score(table, DEATHS)
    assert alone["mae"].tolist() == [errors["deaths"]]
    assert "cases" in alone.attrs["notes"][0]


def test_a_stream_is_never_scored_against_another():
    deaths = sw.read_forecasts(points(DEATHS, {"deaths": 1}), step_days=7)
    with pytest.raises(sw.InputError, match="Name them alike"):
        sw.score(deaths, CASES)
    with pytest.raises(sw.InputError, match="name none"):
        sw.score(deaths.drop(columns="stream"), BOTH)
    assert sw.score(deaths, [replace(c, stream="count") for c in DEATHS])["mae"][0] == 0


def test_a_column_for_each_stream_reads_as_the_long_table_does():
    long = points(BOTH, {"cases": 1, "deaths": 2})
    wide = long.pivot(index=["location", "origin", "date"], columns="stream", values="value")
    wide = wide.rename(columns=str.title).reset_index()
    expected = sw.read_forecasts(long, step_days=7)
    read = sw.read_forecasts(wide, step_days=7, streams=["cases", "deaths"])
    pd.testing.assert_frame_equal(read, expected)
    with pytest.raises(sw.InputError, match="'few' in column 'Deaths'"):
        sw.read_forecasts(wide.assign(Deaths="few"), step_days=7, streams=["cases", "deaths"])
    deaths = sw.read_forecasts(wide, step_days=7, streams=["deaths"])
    assert deaths["value"].tolist() == expected.query("stream == 'deaths'")["value"].tolist()


def test_age_groups_match_however_they_are_spelled():
    given = points(AGES, {"all": 1, "0-64": 1, "65+": 2})
    given["age_group"] = given["age_group"].replace(
        {"all": "Total", "0-64": "<65", "65+": "65 and over"}
    )
    table = sw.read_forecasts(given, step_days=7)
    errors = sw.score(table, AGES, by="age_group").set_index("age_group")["mae"]
    assert (errors > 0).to_dict() == {"all": False, "0-64": False, "65+": True}
    totals = table.query("age_group == 'all'").drop(columns="age_group")
    assert sw.score(totals, AGES[::-1])["mae"][0] == 0


def test_each_stream_gets_its_own_correction():
    given = points(BOTH, {"cases": 2, "deaths": 0.5})
    result = sw.correct(given, BOTH)
    ratios = result.scores.query("model == 'model-corrected'").set_index("stream")["relative_wis"]
    assert ratios.max() < 0.7
    latest = result.forecasts.groupby("stream")["value"].sum()
    before = given[given["origin"] == given["origin"].max()].groupby("stream")["value"].sum()
    assert latest["cases"] < before["cases"] and latest["deaths"] > before["deaths"]


def test_a_share_is_corrected_in_its_own_units():
    shares = [replace(c, counts=c.counts / 1e5, measure="share", stream="visits") for c in TOWNS]
    result = sw.correct(points(shares, {"visits": 2}), shares)
    assert result.scores["relative_wis"].min() < 0.5


def test_raw_runs_of_two_series_come_back_as_runs_of_both():
    rng = np.random.default_rng(0)
    runs = pd.concat(
        pd.DataFrame(
            {
                "run": run,
                "date": CASES[0].dates,
                "cases": CASES[0].counts * rng.uniform(2, 4),
                "deaths": DEATHS[0].counts * rng.uniform(0.2, 0.4),
            }
        )
        for run in range(20)
    )
    seen = [curve.between(0, 16) for curve in BOTH[:2]]
    samples = sw.correct(runs, seen).samples
    first = samples.query("horizon == 1").groupby("stream")["value"]
    assert first.size().to_dict() == {"cases": 20, "deaths": 20}
    assert first.median().tolist() == pytest.approx([c.counts[16] for c in BOTH[:2]], rel=0.4)


def test_a_backtest_keeps_its_columns_before_a_stream_has_begun():
    curves = [c.between(26, 30) if c.stream == "deaths" else c for c in BOTH]
    replay = sw.backtest(curves, 1, start=CASES[0].day_at(25), every=3, draws=100)
    held = replay.forecasts.groupby("origin")["stream"].unique().map(sorted).tolist()
    assert held == [["cases"], ["cases", "deaths"]]
    assert set(replay.scores("horizon")["stream"]) == {"cases", "deaths"}


def test_a_backtest_scores_each_age_group():
    replay = sw.backtest(AGES, 1, start=AGES[0].day_at(27), draws=100)
    scores = replay.scores("age_group").query("model == 'sandwich'")
    assert scores.set_index("age_group")["tasks"].to_dict() == {"all": 6, "0-64": 6, "65+": 6}
