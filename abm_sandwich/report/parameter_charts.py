"""Charts of parameters: one posterior's, and a calibrator's on runs whose truth is known."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrik

from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.report import style
from abm_sandwich.report.axis import Axis, NamedAxis
from abm_sandwich.report.chart import Band, Bars, Chart, Dots, Line, Rule
from abm_sandwich.report.wording import PARAMETERS, number

Array = NDArray[np.float64]

RIDGE = ("contact_rate", "transmission_rate")
STEADY = {"Rt": 1, "growth_rate": 0}
BINS = 24
DOTS = 400
# Values that span more than this factor get a logarithmic axis.
LOG_SPAN = 15
TICKS = 4


def parameter_chart(posterior: Posterior, name: str) -> Chart:
    """Chart one parameter's posterior over its prior, and say if it is hardly narrower."""
    summary = posterior.summary
    is_informed = dict(zip(summary["parameter"], summary["informed"], strict=True))
    _check_name(name, is_informed)
    draws, prior = posterior.draws[name], posterior.prior_draws.get(name)
    low, high = _span(draws, prior)
    is_log = high > LOG_SPAN * low > 0 and name not in STEADY
    edges = (np.geomspace if is_log else np.linspace)(low, high, BINS + 1)
    samples = {"Prior": (prior, style.SILVER), "Posterior": (draws, style.BLUE)}
    bars = {
        label: Bars(edges[:-1], edges[1:], np.histogram(sample, edges)[0] / len(sample), colour)
        for label, (sample, colour) in samples.items()
        if sample is not None
    }
    top = 1.05 * max(np.max(each.heights) for each in bars.values())
    chart = Chart(Axis(low, high, name, is_log, most=TICKS), NamedAxis(0, top))
    for label, each in bars.items():
        chart.add(each, label=label)
    if name in STEADY:
        chart.add(Rule("x", STEADY[name], style.INK, "--"))
    if not posterior.check.is_trusted:
        chart.title = "Not reliable"
    elif not is_informed[name] and np.ptp(draws) > 0:
        chart.title = "Hardly narrower than its prior"
    return chart


def ridge_chart(posterior: Posterior) -> Chart:
    """Chart contact rate against transmission, with the line of their median product."""
    if not has_ridge(posterior):
        raise InputError(f"The model {posterior.model.name} does not estimate both of {RIDGE}.")
    drawn, prior = ([of[n] for n in RIDGE] for of in (posterior.draws, posterior.prior_draws))
    across, up = (
        Axis(*_span(after, before), PARAMETERS[name], is_log=True)
        for name, after, before in zip(RIDGE, drawn, prior, strict=True)
    )
    product, along = np.median(drawn[0] * drawn[1]), np.geomspace(across.low, across.high, 2)
    chart = Chart(across, up)
    chart.add(Dots(prior[0][:DOTS], prior[1][:DOTS], style.SILVER, size=3), label="Prior")
    dots = Dots(drawn[0][:DOTS], drawn[1][:DOTS], style.BLUE, size=3, opacity=0.6)
    chart.add(dots, label="Posterior")
    line = Line(along, product / along, style.VERMILION, "--")
    chart.add(line, label=f"Product = {number(product)} per day")
    return chart


def has_ridge(posterior: Posterior) -> bool:
    """Say whether the posterior estimates both the contact and the transmission rate."""
    return all(name in posterior.prior_draws for name in RIDGE)


def ranks_chart(histograms: pd.DataFrame, name: str, runs: int | None = None) -> Chart:
    """Chart one column of `rank_histograms`, over the band of chance for so many `runs`."""
    _check_name(name, histograms.columns)
    even, middles, shares = 1 / len(histograms), histograms.index.to_numpy(), histograms[name]
    low, high = np.ceil(bdtrik([0.005, 0.995], runs, even)) / runs if runs else (even, even)
    chart = Chart(
        Axis(0, 1, f"Rank of the true {name}"),
        Axis(0, 1.05 * max(shares.max(), high), "Share of runs"),
    )
    chart.add(Bars(middles - 0.46 * even, middles + 0.46 * even, shares, style.BLUE, 0.7))
    chart.add(Rule("y", even, style.INK, "--", 1))
    if runs:
        chart.add(Band([0, 1], [low, low], [high, high], style.GREY, 0.25))
    return chart


def recovery_chart(recovered: pd.DataFrame, name: str) -> Chart:
    """Chart each run's posterior median against its true value."""
    _check_name(name, recovered["parameter"].unique())
    rows = recovered[recovered["parameter"] == name]
    truth, median = rows["truth"].to_numpy(), rows["median"].to_numpy()
    low, high = _span(truth, median, tail=0)
    is_log, margin = high > LOG_SPAN * low > 0, 0.03 * (high - low)
    ends = (low / 1.1, high * 1.1) if is_log else (low - margin, high + margin)
    across, up = (Axis(*ends, text, is_log) for text in (f"True {name}", "Posterior median"))
    chart = Chart(across, up, f"Mean absolute error {number(np.abs(median - truth).mean())}")
    chart.add(Dots(truth, median, style.BLUE, size=3, opacity=0.4))
    chart.add(Line(ends, ends, style.INK, "--", 1))
    return chart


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
