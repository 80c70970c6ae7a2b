import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import abm_sandwich as sw

X = np.column_stack([np.linspace(0, 10, 60), np.linspace(0, 10, 60)])
FAR_BELOW = X - 10


@pytest.mark.parametrize(
    "head",
    [
        sw.ErrorCorrection(0, LinearRegression()),
        sw.ErrorCorrection(0, sw.NetworkRegressor(quantiles=(0.1, 0.5, 0.9), steps=40)),
        sw.PredictionsAsFeature(0, LinearRegression()),
        sw.MechanisticPenalty(0, steps=60),
    ],
)
def test_counts_are_never_negative_and_otherwise_unchanged(head):
    rows = np.vstack([FAR_BELOW, X])
    free = head.fit(X, X[:, 0]).predict(rows)
    assert free.min() < 0
    counted = head.set_params(counts=True).fit(X, X[:, 0]).predict(rows)
    np.testing.assert_array_equal(counted, free.clip(min=0))
    with pytest.raises(sw.InputError, match="at least 0"):
        head.fit(X, X[:, 0] - 1)


def test_a_saved_head_still_predicts_counts(tmp_path):
    head = sw.ErrorCorrection(0, sw.NetworkRegressor(steps=5), counts=True).fit(X, X[:, 0])
    sw.save_head(head, tmp_path / "head")
    assert sw.load_head(tmp_path / "head").predict(FAR_BELOW).min() == 0
