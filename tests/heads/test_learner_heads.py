import numpy as np
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import abm_sandwich as sw

both_heads = pytest.mark.parametrize("kind", [sw.ErrorCorrection, sw.PredictionsAsFeature])


@pytest.mark.parametrize("column", ["abm", 1, -2])
def test_the_error_is_prediction_minus_observation(biased, column):
    X, _ = biased
    head = sw.ErrorCorrection(column, LinearRegression()).fit(X, X.abm - 7)
    assert head.estimator_.predict(X) == pytest.approx(7)
    assert head.predict(X) == pytest.approx(X.abm.to_numpy() - 7)


@both_heads
def test_the_default_learner_removes_the_bias(biased, kind):
    X, y = biased
    predicted = kind().fit(X[:1000], y[:1000]).predict(X[1000:])
    assert np.abs(predicted - (100 + 10 * X.a[1000:])).mean() < 0.3


@both_heads
@pytest.mark.parametrize(
    ("learner", "levels"),
    [
        (sw.NetworkRegressor(quantiles=[0.1, 0.3, 0.6], steps=400), [0.1, 0.3, 0.6]),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.8, max_depth=2), [0.8]),
        (
            make_pipeline(
                StandardScaler(),
                GradientBoostingRegressor(loss="quantile", alpha=0.2, max_depth=2),
            ),
            [0.2],
        ),
    ],
)
def test_asymmetric_levels_are_levels_of_y(biased, kind, learner, levels):
    X, y = biased
    predicted = kind(estimator=learner).fit(X, y).predict(X).reshape(len(y), -1)
    assert (y[:, None] <= predicted).mean(axis=0) == pytest.approx(levels, abs=0.04)


@both_heads
def test_text_columns_reach_the_learner(biased, kind):
    X, _ = biased
    X = X.assign(region=np.where(X.a > 0, "north", "south"))
    y = X.abm + 3 * (X.region == "north")
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["abm"]))
    head = kind(estimator=make_pipeline(encoder, LinearRegression())).fit(X, y)
    assert head.predict(X) == pytest.approx(y.to_numpy())


def test_only_predictions_as_feature_takes_a_classifier(biased):
    X, _ = biased
    y = np.where(X.abm > 120, "high", "low")
    head = sw.PredictionsAsFeature(estimator=LogisticRegression()).fit(X, y)
    assert is_classifier(head)
    assert list(head.classes_) == ["high", "low"]
    assert head.predict_proba(X)[y == "high", 0].mean() > 0.9
    assert is_regressor(sw.PredictionsAsFeature())
    assert not hasattr(sw.PredictionsAsFeature(), "predict_proba")
    with pytest.raises(sw.InputError, match="must be a regressor"):
        sw.ErrorCorrection(estimator=LogisticRegression()).fit(X, y)
