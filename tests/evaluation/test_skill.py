import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.cli.main import main
from abm_sandwich.forecasting.table import COLUMNS
from abm_sandwich.hubs.events import RATE_CHANGES, rate_change

CURVE = sw.Epicurve([9, 9, 9, 99], location="01")
WEEKS = sw.Epicurve([100, 150, 400, 90], "2025-01-04", 7, "01", population=1_000_000)
HUB_COLUMNS = (
    "reference_date target horizon target_end_date location output_type output_type_id value"
)


def points(**models):
    """Each model's forecasts by date, made the day before."""
    rows = [
        (model, "01", date - 1, date, 1, np.nan, value)
        for model, values in models.items()
        for date, value in values.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def hub_rows(target, kind, values, horizon=None):
    end = None if horizon is None else str(np.datetime64("2025-01-11") + 7 * horizon)
    rows = [("2025-01-11", target, horizon, end, "01", kind, *pair) for pair in values.items()]
    return pd.DataFrame(rows, columns=HUB_COLUMNS.split())


def test_wis_on_the_log_scale_by_hand():
    [row] = sw.score(points(a={2: 19, 4: 49}), [CURVE]).itertuples()
    assert row.log_wis == pytest.approx(np.log(2))


def test_pairwise_skill_by_hand():
    # Errors: a 1 and 2, b 4 on the second task alone, the baseline 2 and 8.
    scores = sw.score(points(a={2: 10, 3: 11}, b={3: 13}, baseline={2: 11, 3: 17}), [CURVE])
    a, b, baseline = (1 * 2 / 4 * 3 / 10), (4 / 2 * 1 * 4 / 8), (10 / 3 * 8 / 4 * 1)
    expected = np.cbrt([a / baseline, b / baseline, 1])
    assert scores["relative_skill"].tolist() == pytest.approx(expected)


def test_parts_score_as_the_whole_does():
    table = points(a={2: 10, 3: 11}, b={3: 13, 4: 50})
    parts = (part for _, part in table.groupby("model"))
    pd.testing.assert_frame_equal(
        sw.score(parts, [CURVE], by="date"), sw.score(table, [CURVE], by="date")
    )


@pytest.mark.parametrize(
    ("table", "curve"),
    [
        (points(a={2: 9}, b={2: 0.02}), CURVE),
        (points(a={2: 9}), sw.Epicurve([0.1, 0.2], location="01")),
    ],
)
def test_shares_are_not_scored_against_counts(table, curve):
    with pytest.raises(sw.InputError, match="units differ"):
        sw.score(table, [curve])


@given(st.integers(0, 4), st.integers(0, 4))
def test_the_rps_of_a_sure_forecast_is_its_distance(said, true):
    assert sw.ranked_probability_score(true, np.eye(5)[said]) == abs(said - true)


@pytest.mark.parametrize(
    ("change", "population", "horizon", "category"),
    [
        (9, 10_000, 0, "stable"),
        (10, 10_000, 0, "large_increase"),
        (29, 10_000_000, 0, "stable"),
        (30, 10_000_000, 0, "increase"),
        (170, 10_000_000, 0, "large_increase"),
        (-299, 10_000_000, 1, "decrease"),
        (-400, 10_000_000, 2, "large_decrease"),
        (99, 10_000_000, 3, "stable"),
    ],
)
def test_rate_changes_follow_the_hubs_table(change, population, horizon, category):
    assert RATE_CHANGES[rate_change(change, population, horizon)] == category


def test_categories_and_peaks_by_hand():
    # The rows' own order is alphabetical, which is not the categories'.
    chances = dict(sorted(zip(RATE_CHANGES, [0.1, 0, 0.2, 0.3, 0.4], strict=True)))
    weeks = {"2025-01-11": 0.5, "2025-01-18": 0.25, "2025-01-25": 0.25}
    rows = pd.concat(
        [
            hub_rows("change", "pmf", chances, horizon=0),
            hub_rows("peak week", "pmf", weeks),
            hub_rows("peak", "quantile", {0.5: 380}),
        ]
    )
    rps = 0.1**2 + 0.1**2 + 0.3**2 + 0.6**2
    assert sw.score_events(rows, [WEEKS], target="change").rps[0] == pytest.approx(rps)
    assert sw.score_events(rows, [WEEKS], target="peak week").rps[0] == 0.5**2 + 0.25**2
    assert sw.score_events(rows, [WEEKS], target="peak").wis[0] == 20
    with pytest.raises(sw.InputError, match="whole season"):
        sw.score_events(rows, [WEEKS.until("2025-01-18")], target="peak")
    with pytest.raises(sw.InputError, match="sum to 1"):
        sw.score_events(rows[2:], [WEEKS], target="change")


def test_the_command_scores_each_target_against_its_own_observations(tmp_path):
    targets = {"wk inc x hosp": 140, "wk inc x prop ed visits": 0.013}
    rows = [hub_rows(name, "quantile", {0.5: value}, 0) for name, value in targets.items()]
    rows.append(hub_rows("wk x rate change", "pmf", {"stable": 1}, 0))
    pd.concat(rows).to_csv(tmp_path / "2025-01-11-team-abm.csv", index=False)
    (tmp_path / "oracle.csv").write_text(
        "target,target_end_date,location,horizon,output_type,output_type_id,oracle_value\n"
        "wk x rate change,2025-01-11,01,0,pmf,increase,1\n"
        "wk inc x hosp,2025-01-04,01,0,quantile,,100\nwk inc x hosp,2025-01-11,01,0,quantile,,150\n"
        "wk inc x prop ed visits,2025-01-04,01,0,quantile,,0.01\n"
        "wk inc x prop ed visits,2025-01-11,01,0,quantile,,0.0125\n"
    )

    def run(*options):
        files = [tmp_path / "2025-01-11-team-abm.csv", "--observed", tmp_path / "oracle.csv"]
        return CliRunner().invoke(main, ["score", *map(str, files), *options])

    def scores(*options):
        return pd.read_csv(io.StringIO(run(*options).stdout)).iloc[0]

    assert scores().wis == 10
    assert scores("--target", "wk inc x prop ed visits").wis == 0.0005
    assert scores("--target", "wk x rate change").rps == 1
    mixed = run("--where", "target=wk inc x prop ed visits")
    assert (mixed.exit_code, "units differ" in mixed.stderr) == (2, True)
