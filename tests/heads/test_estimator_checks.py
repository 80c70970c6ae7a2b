import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import abm_sandwich as sw

TINY = {"hidden": (8,), "members": 2, "steps": 30, "batch_size": 32, "learning_rate": 0.05}


@parametrize_with_checks(
    [
        sw.NetworkRegressor(**TINY),
        sw.ErrorCorrection(0, sw.NetworkRegressor(**TINY)),
        sw.PredictionsAsFeature(0, sw.NetworkRegressor(**TINY)),
        sw.PredictionsAsFeature(0, LogisticRegression()),
        sw.MechanisticPenalty(0, **TINY),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("head", "parameter", "bad", "good"),
    [
        (sw.ErrorCorrection(estimator=Ridge()), "estimator__alpha", 1e9, 1),
        (sw.PredictionsAsFeature(estimator=Ridge()), "estimator__alpha", 1e9, 1),
        (sw.MechanisticPenalty(**TINY), "penalty", 100, 0),
        (
            sw.ErrorCorrection(estimator=sw.NetworkRegressor(quantiles=[0.1, 0.6], **TINY)),
            "estimator__steps",
            1,
            30,
        ),
    ],
)
def test_grid_search_finds_the_better_setting(biased, head, parameter, bad, good):
    search = GridSearchCV(head, {parameter: [bad, good]}, cv=2, error_score="raise").fit(*biased)
    assert search.best_params_ == {parameter: good}
    assert search.best_score_ > 0.6


@pytest.mark.parametrize(
    "kind", [sw.ErrorCorrection, sw.PredictionsAsFeature, sw.MechanisticPenalty]
)
def test_a_missing_mechanistic_column_is_named(biased, kind):
    X, y = biased
    with pytest.raises(sw.InputError, match=r"got 'sir'.*\['a', 'abm', 'b'\]"):
        kind("sir").fit(X, y)
    with pytest.raises(sw.InputError, match=r"got 'abm'.*without names"):
        kind().fit(X.to_numpy(), y)
    with pytest.raises(sw.InputError, match="got 3"):
        kind(3).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        kind().fit(X.assign(abm=np.nan), y)
