import pandas as pd
import pytest
from outbreak_tools import towns

import abm_sandwich as sw
from abm_sandwich.cores import limit_cores
from abm_sandwich.evaluation.backtest import _within_reach
from abm_sandwich.evaluation.kept import kept_table

TABLE = pd.DataFrame({"model": "abm", "value": range(50)})


def test_any_damage_to_a_kept_table_is_mended(tmp_path):
    kept_table(tmp_path, "date", lambda: TABLE)
    [path] = tmp_path.iterdir()
    pd.testing.assert_frame_equal(
        kept_table(tmp_path, "date", lambda: pytest.fail("made again")), TABLE
    )
    whole = path.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 23)
    ]
    for damaged in (b"", b"text", whole[:-9], TABLE[:3].to_parquet(), *flipped):
        path.write_bytes(damaged)
        pd.testing.assert_frame_equal(kept_table(tmp_path, "date", lambda: TABLE), TABLE)


def test_a_backtest_does_a_damaged_date_again(tmp_path):
    curves = towns(weeks=7, count=1)
    first = sw.backtest(curves, 1, resume_in=tmp_path, draws=100).forecasts
    next(tmp_path.iterdir()).write_bytes(b"PAR1")
    again = sw.backtest(curves, 1, resume_in=tmp_path, draws=100).forecasts
    pd.testing.assert_frame_equal(again, first)


def test_worker_processes_give_what_one_core_does(large_jobs):
    curves = towns(weeks=14, count=2)

    def both():
        table = sw.backtest(curves, 2, draws=100).forecasts
        return table, sw.correct(table.query("model == 'abm'"), curves).backtest

    shared = both()
    with limit_cores(1):
        for one, other in zip(both(), shared, strict=True):
            pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_dates_are_those_from_which_a_function_reaches_the_horizon():
    model = sw.Model(dynamics=lambda *_: [0] * 40, days=40, priors={"size": {"uniform": [0, 1]}})
    curve = sw.Epicurve([5] * 40)
    dates = [curve.day_at(length - 1) for length in (25, 33, 34, 39)]
    assert _within_reach(dates, sw.Panel.of(curve), model, 7) == dates[:2]
