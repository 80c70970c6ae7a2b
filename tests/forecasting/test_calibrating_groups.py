import numpy as np
import pytest

import abm_sandwich as sw
from abm_sandwich.forecasting.posterior import parameter_table

COUNTS = np.array([20, 25, 31, 40, 48, 61, 75, 90])


def series(counts=COUNTS, **keys):
    return sw.Epicurve(counts, start="2024-01-06", step_days=7, location="A", **keys)


def test_groups_without_populations_share_their_totals():
    groups = [series(age_group=ages) for ages in ("0-64", "65+")]
    _, young, old = sw.calibrate([series(2 * COUNTS, population=100_000), *groups], draws=20)
    assert young.curve.population + old.curve.population == pytest.approx(100_000, abs=1)
    assert young.curve.population > old.curve.population
    assert np.isfinite(old.draws["Rt"]).all()


def test_a_group_whose_population_nothing_tells_is_refused():
    with pytest.raises(sw.InputError, match=r"population of A, ages 65\+ is not known"):
        sw.calibrate(series(age_group="65+"), draws=20)


def test_tables_of_posteriors_tell_ages_and_streams_apart():
    keys = [("all", "cases"), ("65+", "cases"), ("all", "deaths")]
    curves = [series(age_group=ages, stream=stream, population=100_000) for ages, stream in keys]
    posteriors = sw.calibrate(curves, draws=20)
    for table in parameter_table(posteriors), sw.rt_by_date(posteriors):
        assert list(table.columns[:3]) == ["location", "age_group", "stream"]
        assert list(dict.fromkeys(zip(table["age_group"], table["stream"], strict=True))) == keys
