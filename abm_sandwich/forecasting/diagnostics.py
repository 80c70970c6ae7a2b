"""How a calibrator does on simulated runs, whose true parameters are known."""

from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.bank.bank import Bank
from abm_sandwich.bank.blocks import Block
from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.engine.batch import checked_seed, whole_number
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.kinds import simulate_ahead
from abm_sandwich.model.model import MAX_DAYS, Model
from abm_sandwich.model.parameters import Values

DRAWS = 499
BATCH = 50


def recovery(
    calibrator: Calibrator, runs: Bank | Block, *, horizon: int = 0, seed: int = 0
) -> pd.DataFrame:
    """Calibrate simulated runs, and compare each posterior with the true parameters.

    Args:
        calibrator: The calibrator to test.
        runs: Runs of its model that it was not trained on: a `Bank`, or a part from `Bank.read`.
        horizon: For a surveillance model, also test forecasts of this many steps. The runs go on
            from their true state, and their reports appear as the parameters "step 1" and so on.
        seed: It decides the draws.

    Returns:
        A table of `run`, `parameter`, `truth`, the posterior `median`, and `rank`. The rank is the
        share of draws below the truth, and is uniform if the posterior is right.

    Raises:
        InputError: If the bank is of another model.
    """
    model = calibrator.model
    if not len(runs):
        raise InputError("There are no runs to test the calibrator on.")
    horizon = whole_number("horizon", horizon, 0, MAX_DAYS)
    if horizon and not model.present:
        raise InputError(f"Only a surveillance model's runs can go on; {model.name}'s cannot.")
    if isinstance(runs, Bank):
        if runs.model.fingerprint != model.fingerprint:
            raise InputError(f"The bank holds {runs.model}, but the calibrator is for {model}.")
        runs = runs.read(0, len(runs))
    seed = checked_seed(seed)
    rng = np.random.default_rng(seed)
    encoding = encoding_for(model)
    windows = encoding.windows_of(encoding.as_observed(runs.curves, rng), runs.values)
    streams = Streams.of_seed(seed).split(len(runs))
    truths = model.with_present(runs.values, len(runs))
    truths = truths | _reports_ahead(model, windows, truths, horizon, streams["truth"])
    medians, ranked = defaultdict(list), defaultdict(list)
    for start in range(0, len(windows), BATCH):
        batch = slice(start, start + BATCH)
        of_draws = Streams(streams.starts[batch]).split(DRAWS)
        values = calibrator.draw(windows[batch], of_draws)
        shown = {name: values[name] for name in calibrator.encoding.reported}
        shown |= _reports_ahead(model, windows[batch], values, horizon, of_draws)
        for name, drawn in shown.items():
            draws = drawn.reshape(-1, DRAWS)
            medians[name].append(np.median(draws, axis=1))
            ranked[name].append(ranks(truths[name][batch], draws, rng))
    tables = [
        pd.DataFrame(
            {
                "run": np.arange(len(runs)),
                "parameter": name,
                "truth": truths[name],
                "median": np.concatenate(medians[name]),
                "rank": np.concatenate(ranked[name]),
            }
        )
        for name in medians
    ]
    return pd.concat(tables, ignore_index=True)


def _reports_ahead(
    model: Model, windows: Windows, values: Values, horizon: int, streams: Streams
) -> Values:
    if not horizon:
        return {}
    [ahead] = simulate_ahead(model, windows, values, horizon, streams)
    return {f"step {step}": reports for step, reports in enumerate(ahead.reports, start=1)}


def ranks(
    truth: NDArray[np.number], draws: NDArray[np.number], rng: np.random.Generator
) -> NDArray[np.float64]:
    """Rank each truth (n,) among its draws (n, draws), from 0 to 1, with ties at random."""
    below, tied = (draws < truth[:, None]).sum(axis=1), (draws == truth[:, None]).sum(axis=1)
    return (below + rng.random(len(truth)) * (tied + 1)) / (draws.shape[1] + 1)


def accuracy(calibrator: Calibrator, runs: Bank | Block, *, seed: int = 0) -> pd.DataFrame:
    """Measure a calibrator's errors on simulated runs. The arguments are as for `recovery`.

    Returns:
        A row for each `parameter`. `error` is the mean absolute error of the posterior median, and
        `prior_error` that of always answering the prior's median. `coverage_50` and `coverage_90`
        are the shares of truths within those intervals.
    """
    table = recovery(calibrator, runs, seed=seed)
    guess = table.groupby("parameter")["truth"].transform("median")
    scores = table[["parameter"]].assign(
        error=(table["median"] - table["truth"]).abs(),
        prior_error=(guess - table["truth"]).abs(),
        coverage_50=table["rank"].between(0.25, 0.75),
        coverage_90=table["rank"].between(0.05, 0.95),
    )
    return scores.groupby("parameter", sort=False).mean().reset_index()


def rank_histograms(
    calibrator: Calibrator, runs: Bank | Block, *, bins: int = 20, seed: int = 0
) -> pd.DataFrame:
    """Count the ranks of `recovery` in `bins`, as simulation-based calibration does.

    Returns:
        The share of runs in each bin (rows) for each parameter (columns). Flat is right. A U means
        that the posterior is too narrow, and a hump that it is too wide.
    """
    edges = np.linspace(0, 1, whole_number("bins", bins, 1, DRAWS + 1) + 1)
    by_parameter = recovery(calibrator, runs, seed=seed).groupby("parameter", sort=False)["rank"]
    shares = {name: np.histogram(rank, edges)[0] / len(rank) for name, rank in by_parameter}
    return pd.DataFrame(shares, index=pd.Index((edges[1:] + edges[:-1]) / 2, name="rank"))
