import itertools
import json
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

genes = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "scripts/gene_functions.py"))
)
rates = st.floats(0.05, 5)


@given(st.integers(0, 1000), st.integers(2, 4), rates, rates)
def test_pruning_equals_enumeration(seed, leaves, gain, loss):
    forest = genes.simulate_forest(1, leaves, np.random.default_rng(seed))
    [parents], [lengths], [labels] = forest.parents, forest.lengths, forest.labels
    states = np.array(list(itertools.product([0, 1], repeat=2 * leaves - 1)))
    joint = np.where(states[:, -1], gain, loss) / (gain + loss)
    for node, (parent, length) in enumerate(zip(parents, lengths, strict=True)):
        chances = expm(length * np.array([[-gain, gain], [loss, -loss]]))
        joint *= chances[states[:, parent], states[:, node]]
    agrees = states[:, :leaves] == labels

    log_likelihood, [probabilities] = genes.prune(forest, gain, loss)
    assert log_likelihood == pytest.approx(np.log(joint @ agrees.all(axis=1)))
    for leaf in range(leaves):
        others_agree = np.delete(agrees, leaf, axis=1).all(axis=1)
        expected = np.average(states[:, leaf], weights=joint * others_agree)
        assert probabilities[leaf] == pytest.approx(expected)


def test_a_leaf_does_not_see_its_own_label():
    forest = genes.simulate_forest(2, 1500, np.random.default_rng(0))
    labels = forest.labels.copy()
    labels[:, 7] ^= 1
    _, before = genes.prune(forest, 0.3, 0.5)
    _, after = genes.prune(replace(forest, labels=labels), 0.3, 0.5)
    assert after[:, 7] == pytest.approx(before[:, 7])
    assert np.abs(after - before).max() > 0.01


def test_without_covariate_effects_the_fit_finds_the_true_rates(monkeypatch):
    monkeypatch.setitem(genes.simulate_forest.__globals__, "EFFECTS", np.zeros(1))
    forest = genes.simulate_forest(1000, 20, np.random.default_rng(0))
    assert genes.fit_rates(forest) == pytest.approx((genes.GAIN, genes.LOSS), rel=0.1)


def test_both_beat_either_alone(tmp_path, capsys):
    genes.main(["--out", str(tmp_path)])
    results = json.loads((tmp_path / "results.json").read_text())
    assert min(results["mechanism"]["lower"], results["logit"]["lower"]) > 0.5
    assert results["improvement"]["lower"] > 0
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
    assert "Synthetic" in capsys.readouterr().out
