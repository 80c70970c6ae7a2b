"""Figures of parameters: one posterior's, and a calibrator's on runs whose truth is known."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.report import style
from abm_sandwich.report.wording import PARAMETERS, number

Array = NDArray[np.float64]

RIDGE = ("contact_rate", "transmission_rate")
STEADY = {"Rt": 1, "growth_rate": 0}
BINS = 24
DOTS = 400
# Values that span more than this factor get a logarithmic axis.
LOG_SPAN = 15


def plot_parameter(posterior: Posterior, name: str, ax: Axes | None = None) -> Axes:
    """Draw one parameter's posterior over its prior, and say if it is hardly narrower."""
    is_informed = dict(
        zip(posterior.summary["parameter"], posterior.summary["informed"], strict=True)
    )
    _check_name(name, is_informed)
    ax, draws = style.styled(ax), posterior.draws[name]
    prior = posterior.prior_draws.get(name)
    low, high = _span(draws, prior)
    is_log = high > LOG_SPAN * low > 0 and name not in STEADY
    edges = (np.geomspace if is_log else np.linspace)(low, high, BINS + 1)

    if prior is not None:
        ax.stairs(_shares(prior, edges), edges, fill=True, color=style.PALE, label="Prior")
        ax.stairs(_shares(prior, edges), edges, color=style.GREY, linewidth=0.8)
    shares = _shares(draws, edges)
    ax.stairs(shares, edges, fill=True, color=style.BLUE, alpha=0.6, label="Posterior")
    if name in STEADY:
        ax.axvline(STEADY[name], color=style.INK, linewidth=0.8, linestyle="--")

    ax.set(xscale="log" if is_log else "linear", yticks=[], xlabel=style.literal(name))
    _plain_ticks(ax.xaxis, low, high)
    ax.spines["left"].set_visible(False)
    if not posterior.check.is_trusted:
        ax.set_title("Not reliable", fontsize="small", color=style.VERMILION)
    elif not is_informed[name] and np.ptp(draws) > 0:
        ax.set_title("Hardly narrower than its prior", fontsize="small")
    return ax


def plot_ridge(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw contact rate against transmission, with the line of their median product."""
    if not has_ridge(posterior):
        raise InputError(f"The model {posterior.model.name} does not estimate both of {RIDGE}.")
    ax = style.styled(ax)
    contacts, transmission = (posterior.draws[name] for name in RIDGE)
    prior = [posterior.prior_draws[name] for name in RIDGE]
    (before,) = ax.plot(*(v[:DOTS] for v in prior), "o", color="0.75", ms=3, mew=0)
    (after,) = ax.plot(
        contacts[:DOTS], transmission[:DOTS], "o", color=style.BLUE, ms=3, mew=0, alpha=0.6
    )
    across, up = _span(contacts, prior[0]), _span(transmission, prior[1])
    product, along = np.median(contacts * transmission), np.geomspace(*across)
    (line,) = ax.plot(along, product / along, "--", color=style.VERMILION)

    ax.set(xscale="log", yscale="log", xlim=across, ylim=up)
    ax.set(xlabel=PARAMETERS[RIDGE[0]], ylabel=PARAMETERS[RIDGE[1]])
    _plain_ticks(ax.xaxis, *across)
    _plain_ticks(ax.yaxis, *up)
    labels = ("Prior", "Posterior", f"Product = {number(product)} per day")
    style.legend(ax, zip((before, after, line), labels, strict=True))
    return ax


def has_ridge(posterior: Posterior) -> bool:
    """Say whether the posterior estimates both the contact and the transmission rate."""
    return all(name in posterior.prior_draws for name in RIDGE)


def plot_ranks(
    histograms: pd.DataFrame, name: str, ax: Axes | None = None, *, runs: int | None = None
) -> Axes:
    """Draw one column of `rank_histograms`. Flat is right, a U too narrow, a hump too wide.

    With the number of `runs`, a band shows where 99% of bars would end by chance alone.
    """
    _check_name(name, histograms.columns)
    ax, bins = style.styled(ax), len(histograms)
    ax.bar(histograms.index, histograms[name], width=0.92 / bins, color=style.BLUE, alpha=0.7)
    ax.axhline(1 / bins, color=style.INK, linewidth=1, linestyle="--")
    if runs is not None:
        from scipy.stats import binom

        low, high = binom.interval(0.99, runs, 1 / bins)
        ax.axhspan(low / runs, high / runs, color=style.GREY, alpha=0.25, linewidth=0)
    ax.set(xlim=(0, 1), ylabel="Share of runs")
    ax.set_xlabel(f"Rank of the true {style.literal(name)}")
    return ax


def plot_recovery(recovered: pd.DataFrame, name: str, ax: Axes | None = None) -> Axes:
    """Draw each run's posterior median against its true value, from `recovery`'s table."""
    _check_name(name, recovered["parameter"].unique())
    ax, rows = style.styled(ax), recovered[recovered["parameter"] == name]
    truth, median = rows["truth"].to_numpy(), rows["median"].to_numpy()
    ax.plot(truth, median, "o", color=style.BLUE, ms=3, mew=0, alpha=0.4)
    low, high = _span(truth, median, tail=0)
    ax.plot([low, high], [low, high], "--", color=style.INK, linewidth=1)

    scale = "log" if high > LOG_SPAN * low > 0 else "linear"
    ax.set(xscale=scale, yscale=scale, aspect="equal")
    ax.set(xlabel=f"True {style.literal(name)}", ylabel="Posterior median")
    ax.set_title(f"Mean absolute error {number(np.abs(median - truth).mean())}", fontsize="small")
    for axis in (ax.xaxis, ax.yaxis):
        _plain_ticks(axis, low, high)
    return ax


def _check_name(name: str, names: Collection[str]) -> None:
    if name not in names:
        raise InputError(f"There is no parameter {name!r}; there are {', '.join(names)}.")


def _span(*samples: Array | None, tail: float = 0.005) -> tuple[float, float]:
    """Find a range that holds all but the tails of each sample, and is never empty."""
    finite = [sample[np.isfinite(sample)] for sample in samples if sample is not None]
    ends = np.array([np.quantile(sample, [tail, 1 - tail]) for sample in finite])
    low, high = float(ends.min()), float(ends.max())
    margin = (abs(low) / 2 or 1) if np.isclose(low, high, atol=0) else 0
    return low - margin, high + margin


def _shares(sample: Array, edges: Array) -> Array:
    return np.histogram(sample, edges)[0] / len(sample)


def _plain_ticks(axis: Axis, low: float, high: float) -> None:
    if axis.get_scale() == "linear" or high < 5 * low:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if high < 30 * low else (1, 3) if high < 300 * low else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=5 if steps == (1,) else 10))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
