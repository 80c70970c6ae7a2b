"""Predict gene functions from a model of their evolution, from covariates, and from both.

The data are synthetic. A function is gained and lost along phylogenies, at rates that covariates
tilt. The mechanistic model knows the trees but not the covariates; the logit knows the reverse.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import abm_sandwich as sw

Array = NDArray[np.float64]

GAIN, LOSS = 0.3, 0.5
MEAN_BRANCH_LENGTH = 0.4
EFFECTS = np.array([0.6, -0.5, 0.4, 0.3, -0.2] + [0.0] * 15)  # on the log of the gain rate
COVARIATE_TURNOVER = 2.0  # how fast a covariate forgets its ancestor's, per unit of length


@dataclass(frozen=True)
class Forest:
    """Trees of one size. Leaves come first, a parent follows its children, and the root is last.

    `parents` and `lengths` are (trees, nodes − 1): the branch above each node but the root.
    `labels` is (trees, leaves), and `covariates` is (trees, leaves, covariates).
    """

    parents: NDArray[np.int64]
    lengths: Array
    labels: NDArray[np.int64]
    covariates: Array


def transitions(gain: float | Array, loss: float | Array, lengths: Array) -> Array:
    """Return P[..., parent's state, child's state] of a two-state Markov chain."""
    total = np.add(gain, loss)
    mixed = -np.expm1(-total * lengths) / total
    up, down = mixed * gain, mixed * loss
    return np.stack([1 - up, up, down, 1 - down], axis=-1).reshape(*lengths.shape, 2, 2)


def random_parents(leaves: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Join random pairs of lineages until one is left."""
    parents, lineages = np.empty(2 * leaves - 2, dtype=np.int64), list(range(leaves))
    for node in range(leaves, 2 * leaves - 1):
        for _ in range(2):
            parents[lineages.pop(rng.integers(len(lineages)))] = node
        lineages.append(node)
    return parents


def simulate_forest(trees: int, leaves: int, rng: np.random.Generator) -> Forest:
    parents = np.array([random_parents(leaves, rng) for _ in range(trees)])
    lengths = rng.exponential(MEAN_BRANCH_LENGTH, parents.shape)
    each, branches = np.arange(trees), parents.shape[1]
    covariates = rng.standard_normal((trees, branches + 1, EFFECTS.size))
    states = np.empty((trees, branches + 1), dtype=np.int64)
    states[:, -1] = rng.random(trees) < GAIN / (GAIN + LOSS)
    for node in reversed(range(branches)):
        parent = each, parents[:, node]
        kept = np.exp(-COVARIATE_TURNOVER * lengths[:, node, None])
        covariates[:, node] = kept * covariates[parent] + np.sqrt(1 - kept**2) * covariates[:, node]
        tilt = np.exp(covariates[:, node] @ EFFECTS)
        chances = transitions(GAIN * tilt, LOSS / tilt, lengths[:, node])
        states[:, node] = rng.random(trees) < chances[each, states[parent], 1]
    return Forest(parents, lengths, states[:, :leaves], covariates[:, :leaves])


def prune(forest: Forest, gain: float, loss: float) -> tuple[float, Array]:
    """Compute the log-likelihood, and each leaf's chance of the function given the others.

    Felsenstein's pruning passes evidence up to the root. A pass back down gives each node the
    evidence from outside its own subtree, which for a leaf is everything but its label.
    """
    (trees, leaves), branches = forest.labels.shape, forest.parents.shape[1]
    each, chances = np.arange(trees), transitions(gain, loss, forest.lengths)
    root_prior = np.array([loss, gain]) / (gain + loss)

    below = np.ones((trees, branches + 1, 2))
    below[:, :leaves] = np.eye(2)[forest.labels]
    sent_up, log_likelihood = np.empty((trees, branches, 2)), 0.0
    for node in range(branches):
        message = np.einsum("tpc,tc->tp", chances[:, node], below[:, node])
        scale = message.sum(axis=1, keepdims=True)  # or large trees would underflow
        log_likelihood += np.log(scale).sum()
        sent_up[:, node] = message / scale
        below[each, forest.parents[:, node]] *= sent_up[:, node]
    log_likelihood += np.log(below[:, -1] @ root_prior).sum()

    outside = np.empty_like(below)
    outside[:, -1] = root_prior
    for node in reversed(range(branches)):
        parent = each, forest.parents[:, node]
        at_parent = outside[parent] * below[parent] / sent_up[:, node]
        message = np.einsum("tp,tpc->tc", at_parent, chances[:, node])
        outside[:, node] = message / message.sum(axis=1, keepdims=True)
    return log_likelihood, outside[:, :leaves, 1]


def fit_rates(forest: Forest) -> tuple[float, float]:
    """Find the constant rates of gain and loss with the highest likelihood."""
    fit = minimize(
        lambda logs: -prune(forest, *np.exp(logs))[0] / forest.labels.size,
        x0=[0.0, 0.0],
        bounds=[(-7, 5)] * 2,
    )
    gain, loss = np.exp(fit.x)
    return gain, loss


def features(forest: Forest, rates: tuple[float, float]) -> pd.DataFrame:
    """Tabulate each leaf's covariates and its mechanistic probability."""
    table = pd.DataFrame(forest.covariates.reshape(forest.labels.size, -1)).add_prefix("x")
    return table.assign(mechanism=prune(forest, *rates)[1].ravel())


def predictions(training: Forest, held_out: Forest) -> dict[str, Array]:
    """Fit each approach, and predict the held-out trees' probabilities (trees, leaves)."""
    rates = fit_rates(training)
    X, y, X_new = features(training, rates), training.labels.ravel(), features(held_out, rates)
    covariates = X.columns.drop("mechanism")
    plain = LogisticRegression().fit(X[covariates], y)
    # A logit adds log-odds, so its learner takes the probability on that scale.
    log_odds = make_column_transformer(
        (FunctionTransformer(logit), ["mechanism"]), remainder="passthrough"
    )
    learner = make_pipeline(log_odds, LogisticRegression())
    both = sw.PredictionsAsFeature(mechanistic="mechanism", estimator=learner).fit(X, y)
    probabilities = {
        "mechanism": X_new["mechanism"].to_numpy(),
        "logit": plain.predict_proba(X_new[covariates])[:, 1],
        "both": both.predict_proba(X_new)[:, 1],
    }
    return {name: values.reshape(held_out.labels.shape) for name, values in probabilities.items()}


def auc_table(
    labels: NDArray[np.int64], predicted: dict[str, Array], rng: np.random.Generator
) -> pd.DataFrame:
    """Tabulate AUC with 95% intervals, resampling whole trees, whose leaves are related."""

    def aucs(trees: NDArray[np.int64]) -> pd.Series:
        y = labels[trees].ravel()
        auc = {name: roc_auc_score(y, values[trees].ravel()) for name, values in predicted.items()}
        return pd.Series({**auc, "improvement": auc["both"] - max(auc["mechanism"], auc["logit"])})

    draws = pd.DataFrame(map(aucs, rng.integers(len(labels), size=(200, len(labels)))))
    lower, upper = draws.quantile(0.025), draws.quantile(0.975)
    return pd.DataFrame({"auc": aucs(np.arange(len(labels))), "lower": lower, "upper": upper})


def roc_figure(labels: NDArray[np.int64], predicted: dict[str, Array], auc: pd.Series) -> Figure:
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    for name, values in predicted.items():
        false, true, _ = roc_curve(labels.ravel(), values.ravel())
        axes.plot(false, true, label=f"{name}: AUC {auc[name]:.3f}")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    axes.set_title("Gene function on held-out trees (synthetic)")
    axes.legend(loc="lower right", frameon=False)
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for results.json and roc.png")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if options.seed < 0:
        parser.error(f"--seed must be at least 0, got {options.seed}")

    rng = np.random.default_rng(options.seed)
    training, held_out = (simulate_forest(trees=200, leaves=40, rng=rng) for _ in range(2))
    predicted = predictions(training, held_out)
    table = auc_table(held_out.labels, predicted, rng)
    print(f"Synthetic data. AUC on {len(held_out.labels)} held-out trees, with 95% intervals:")
    print(table.round(3).to_string())
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        results = {"data": "synthetic", "seed": options.seed, **table.to_dict("index")}
        (options.out / "results.json").write_text(json.dumps(results, indent=2) + "\n")
        roc_figure(held_out.labels, predicted, table["auc"]).savefig(
            options.out / "roc.png", dpi=150
        )


if __name__ == "__main__":
    main()
