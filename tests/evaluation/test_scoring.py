from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.evaluation.baseline import flat_baseline
from abm_sandwich.evaluation.bootstrap import ratio_intervals
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.forecasting.table import COLUMNS, quantile_table

CURVE = sw.Epicurve([10, 12, 20, np.nan, 30], location="01")


def table(*forecasts):
    """Each forecast is (model, origin, date, {level: value})."""
    rows = [
        (model, "01", origin, date, date - origin, level, value)
        for model, origin, date, quantiles in forecasts
        for level, value in quantiles.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def test_wis_by_hand():
    # (|y − 10| / 2 + 0.1 × (width 6 + 10 × the distance outside)) / 1.5
    scores = sw.weighted_interval_score([10, 15, 2], [7, 10, 13], [0.1, 0.5, 0.9])
    assert scores == pytest.approx([0.4, 3.4, 6.4])
    assert sw.weighted_interval_score(100, np.full(23, 100)) == 0


@given(st.lists(st.integers(0, 1000), min_size=23, max_size=23), st.integers(0, 1000))
def test_wis_equals_its_interval_form(values, observed):
    quantiles = np.sort(values)
    lower, upper, alpha = quantiles[:11], quantiles[:11:-1], 2 * LEVELS[:11]
    outside = np.maximum(lower - observed, 0) + np.maximum(observed - upper, 0)
    intervals = upper - lower + 2 / alpha * outside
    expected = (abs(observed - quantiles[11]) / 2 + (alpha / 2) @ intervals) / 11.5
    assert sw.weighted_interval_score(observed, quantiles) == pytest.approx(expected)


def test_scores_by_hand():
    forecasts = table(
        ("a", 1, 2, {0.25: 8, 0.5: 10, 0.75: 12}),  # WIS (2 + 2 + 0) / 3; the bound covers
        ("a", 1, 3, {0.25: 8, 0.5: 10, 0.75: 12}),  # WIS (6 + 10 + 12) / 3
        ("a", 1, 4, {0.5: 1}),  # missing
        ("a", 1, 6, {0.5: 1}),  # not yet observed
        ("hub-baseline", 1, 2, {np.nan: 10}),
        ("hub-baseline", 2, 3, {np.nan: 12}),
    )
    model, baseline = sw.score(forecasts.sample(frac=1, random_state=0), [CURVE]).itertuples()
    assert (model.tasks, model.mae, model.coverage_50) == (2, 6, 0.5)
    assert model.wis == pytest.approx(16 / 3)
    assert model.relative_wis == pytest.approx(4 / 3 / 2)  # on the one shared task
    assert (baseline.wis, baseline.mae, baseline.relative_wis) == (5, 5, 1)
    assert np.isnan([model.coverage_90, model.relative_wis_lower, baseline.coverage_50]).all()

    by_horizon = sw.score(forecasts, [CURVE], by="horizon", baseline="a")
    assert by_horizon[["model", "horizon"]].to_numpy().tolist() == [
        ["a", 1],
        ["a", 2],
        ["hub-baseline", 1],
    ]
    assert by_horizon.relative_wis.tolist() == pytest.approx([1, 1, 1.5])


def test_the_flat_baseline_sees_only_the_past():
    counts = np.random.default_rng(0).poisson(np.geomspace(5, 500, 20))
    curve = sw.Epicurve(counts, "2025-01-04", step_days=7)
    pasts = [curve.until(day) for day in curve.dates[:-1]]
    forecasts = pd.concat(quantile_table("flat", past, flat_baseline(past, 3)) for past in pasts)
    [row] = sw.score(forecasts, [curve]).itertuples()
    assert (row.relative_wis_lower, row.relative_wis, row.relative_wis_upper) == pytest.approx(
        (1, 1, 1)
    )


def test_a_forecast_from_before_the_counts_has_no_baseline():
    [row] = sw.score(table(("a", 0, 1, {0.5: 7})), [CURVE]).itertuples()
    assert row.wis == 3
    assert np.isnan(row.relative_wis)


def test_blocks_keep_intervals_honest_when_scores_run_in_streaks():
    noise = np.random.default_rng(0).normal(size=(400, 127))
    scores = 10 + np.lib.stride_tricks.sliding_window_view(noise, 8, axis=1).mean(-1)
    groups, origins = np.indices(scores.shape).reshape(2, -1)

    def coverage(scores):
        lower, upper = ratio_intervals(
            scores.ravel(),
            np.ones(scores.size),
            groups=groups,
            origins=origins,
            reach_days=8,
            seed=0,
        ).T
        return np.mean((lower < 10) & (upper > 10))

    assert coverage(scores) > 0.8  # drawing single origins gives 0.5
    assert 0.9 < coverage(10 + noise[:, :120]) < 0.98


@pytest.mark.parametrize("name", ["1", "all"])
def test_locations_match_without_zeros_or_names(name):
    assert sw.score(table(("a", 1, 2, {0.5: 7})), [replace(CURVE, location=name)]).wis[0] == 5


@pytest.mark.parametrize(
    ("curve", "options", "message"),
    [
        (replace(CURVE, location="02"), {}, "Name them alike"),
        (replace(CURVE, start="2025-01-01"), {}, "both go by dates"),
        (replace(CURVE, start=2, step_days=7), {}, "other steps"),
        (replace(CURVE, start=100), {}, "No forecast has an observed count"),
        (CURVE, {"baseline": "b"}, "not among"),
        (CURVE, {"by": ["season"]}, "by takes"),
    ],
)
def test_mismatches_are_refused(curve, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.score(table(("a", 1, 2, {0.5: 7})), [curve], **options)


def test_repeated_forecasts_and_rival_baselines_are_refused():
    with pytest.raises(sw.InputError, match="a's forecast for 01 on 2 has two values"):
        sw.score(table(("a", 1, 2, {0.5: 7}), ("a", 1, 2, {0.5: 8})), [CURVE])
    with pytest.raises(sw.InputError, match="could be the baseline"):
        sw.score(table(("a-baseline", 1, 2, {0.5: 7}), ("b-baseline", 1, 2, {0.5: 8})), [CURVE])


def test_flusight_teams_get_their_known_scores(real_data):
    hub = real_data / "flusight"
    curves = sw.read_epicurves(hub / "target-data/target-hospital-admissions.csv")
    states = [curve for curve in curves if curve.location != "US"]
    snapshots = [f.stem[-10:] for f in (hub / "auxiliary-data/target-data-archive").iterdir()]
    forecasts = sw.read_forecasts(hub)
    forecasts = forecasts[forecasts.origin.isin(pd.to_datetime(snapshots))]
    # The baseline, the ensemble, PSI-PROF and UMass-flusion.
    seasons = [
        (6234, 47.21, [1, 0.740, 0.808, 0.605], [0.90, 0.92, 0.87, 0.96]),
        (4992, 135.97, [1, 0.641, 0.600, 0.632], [0.74, 0.85, 0.91, 0.85]),
    ]
    for (_, season), (tasks, wis, relative, coverage) in zip(
        forecasts.groupby(forecasts.origin > "2024-07-01"), seasons, strict=True
    ):
        scores = sw.score(season, states)
        assert (scores.tasks[0], scores.wis[0].round(2)) == (tasks, wis)
        assert scores.relative_wis.round(3).tolist() == relative
        assert scores.coverage_95.round(2).tolist() == coverage


def at_levels(model, curve, levels):
    table = quantile_table(model, curve, np.tile(70 + 60 * LEVELS, (2, 1)))
    return table[table["quantile"].round(3).isin(levels)]


def test_one_distribution_scores_alike_at_any_levels():
    curve = sw.Epicurve([90, 120, 95, 105, 80, 135], "2025-01-04", 7)
    seven = at_levels("seven", curve.between(0, 4), [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
    three = at_levels("three", curve.between(0, 4), [0.025, 0.5, 0.975])
    point = three[three["quantile"] == 0.5].assign(model="point", quantile=np.nan)
    alone = sw.score(three, [curve]).iloc[0]
    for tables in (pd.concat([seven, three, point]), [seven, point, three]):
        scores = sw.score(tables, [curve])
        assert "0.025, 0.5, 0.975" in scores.attrs["notes"][0]
        scores = scores.set_index("model")
        for name in ("wis", "relative_wis", "log_wis", "relative_skill"):
            assert scores[name][["seven", "three"]].tolist() == pytest.approx([alone[name]] * 2)
        assert scores["wis"]["point"] == 27.5


def test_weeks_that_end_on_other_days_are_named():
    table = at_levels("mine", sw.Epicurve([90], "2025-01-05", 7), [0.5])
    with pytest.raises(sw.InputError, match="weeks end on Sunday and the counts' on Saturday"):
        sw.score(table, [sw.Epicurve([90, 120, 95, 105], "2025-01-04", 7)])


@pytest.mark.parametrize(
    ("models", "baseline"),
    [(["a-b", "hub-quantileBaseline"], 1), (["hub-baseline", "team-trends_baseline"], 0)],
)
def test_a_hubs_baseline_is_told_by_its_name(models, baseline):
    curve = sw.Epicurve([90, 120, 95], "2025-01-04", 7)
    tables = [at_levels(name, curve.between(0, 1), [0.5]) for name in models]
    tables[0] = tables[0].assign(value=3)
    assert sw.score(tables, [curve])["relative_wis"][baseline] == 1
