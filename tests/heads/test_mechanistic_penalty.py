import numpy as np
import pytest

import abm_sandwich as sw

SMALL = {"hidden": (16,), "members": 2, "steps": 200}


def test_no_penalty_is_plain_machine_learning(biased):
    X, y = biased
    x = X.drop(columns="abm")
    head = sw.MechanisticPenalty(penalty=0, **SMALL).fit(X, y)
    assert np.array_equal(head.predict(X), sw.NetworkRegressor(**SMALL).fit(x, y).predict(x))


@pytest.mark.parametrize(
    ("p", "penalty", "share_of_abm"),
    [(2, 0.5, 1 / 3), (2, 3, 3 / 4), (2, 1e6, 1), (1, 0.3, 0), (1, 3, 1)],
)
def test_squares_blend_and_absolute_errors_switch(biased, p, penalty, share_of_abm):
    X, y = biased
    truth = 100 + 10 * X.a
    predicted = sw.MechanisticPenalty(penalty=penalty, p=p, **SMALL).fit(X, y).predict(X)
    assert np.abs(predicted - (truth + share_of_abm * (X.abm - truth))).mean() < 0.8


def test_the_penalty_draws_the_median_and_keeps_quantiles_ordered(biased):
    X, y = biased
    head = sw.MechanisticPenalty(penalty=100, quantiles=[0.1, 0.2, 0.5, 0.9], **SMALL)
    predicted = head.fit(X, y).predict(X)
    assert np.abs(predicted[:, 2] - X.abm).mean() < 0.8
    assert (np.diff(predicted) >= 0).all()


def test_prediction_ignores_the_mechanistic_column(biased):
    X, y = biased
    head = sw.MechanisticPenalty(**SMALL).fit(X, y)
    for changed in (X.assign(abm=np.nan), X.assign(abm=-1), X.drop(columns="abm")):
        assert np.array_equal(head.predict(changed), head.predict(X))
    with pytest.raises(ValueError, match="same order"):
        head.predict(X[["b", "a"]])


@pytest.mark.parametrize(("abm_is_right_lately", "expected"), [(True, 10), (False, 0)])
def test_auto_validates_on_the_last_rows(biased, abm_is_right_lately, expected):
    X, y = biased
    is_late = X.index >= 1500
    y = np.where(is_late == abm_is_right_lately, X.abm, y)
    X = X if abm_is_right_lately else X.assign(abm=X.abm + 20)
    head = sw.MechanisticPenalty(penalty="auto", **{**SMALL, "steps": 60}).fit(X, y)
    assert head.penalty_ == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [("penalty", -1), ("penalty", np.nan), ("penalty", "best"), ("quantiles", [0.1, 0.9])],
)
def test_bad_settings_are_named(biased, name, value):
    with pytest.raises(sw.InputError, match=name):
        sw.MechanisticPenalty(**{name: value}).fit(*biased)
