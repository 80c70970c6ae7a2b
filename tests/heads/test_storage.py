from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import abm_sandwich as sw

LEARNER = sw.NetworkRegressor(quantiles=np.array([0.1, 0.5, 0.7]), steps=np.int64(10))


@pytest.mark.parametrize(
    "head",
    [
        LEARNER,
        sw.ErrorCorrection(estimator=LEARNER),
        sw.PredictionsAsFeature(1, LEARNER),
        sw.MechanisticPenalty(penalty="auto", steps=10),
    ],
)
def test_a_loaded_head_predicts_and_refits_as_the_saved_one(biased, tmp_path, head):
    X, y = biased
    head = clone(head).fit(X, y)
    sw.save_head(head, tmp_path / "head")
    loaded = sw.load_head(tmp_path / "head")
    assert type(loaded) is type(head)
    assert list(loaded.feature_names_in_) == list(X)
    assert np.array_equal(loaded.predict(X), head.predict(X))
    assert np.array_equal(clone(loaded).fit(X, y).predict(X), head.predict(X))


def test_foreign_learners_and_unfitted_heads_are_refused(biased, tmp_path):
    with pytest.raises(sw.InputError, match="Ridge cannot be saved"):
        sw.save_head(sw.ErrorCorrection(estimator=Ridge()).fit(*biased), tmp_path / "head")
    with pytest.raises(NotFittedError):
        sw.save_head(sw.ErrorCorrection(), tmp_path / "head")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "holds no head"),
        ({"format": "abm-sandwich head", "version": "3"}, "version 3"),
        ({"format": "abm-sandwich head", "version": "1", "head": '{"class": "eval"}'}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, metadata, message):
    path = tmp_path / "head"
    save_file({"x": np.zeros(1)}, path, metadata)
    with pytest.raises(sw.InputError, match=message):
        sw.load_head(path)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(sw.InputError, match="damaged"):
        sw.load_head(path)


def test_a_head_of_format_1_predicts_what_it_did():
    head = sw.load_head(Path(__file__).with_name("head_of_format_1.safetensors"))
    predicted = head.predict(pd.DataFrame({"abm": [50.0, 50.0], "x": [0.0, 1.0]}))
    assert predicted == pytest.approx([50.00504, 44.9355], abs=1e-4)
