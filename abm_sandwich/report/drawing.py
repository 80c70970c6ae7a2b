"""The parts of which figures of counts over time are made."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.forecasting.seasons import YEAR_DAYS
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.model.days import day_number
from abm_sandwich.report import style

Array = NDArray[np.float64]
Dates: TypeAlias = pd.Index | NDArray[np.int64]
Entry = tuple[Artist | tuple[Artist, ...], str]

FAN = (0.05, 0.25, 0.5, 0.75, 0.95)
FAN_COLUMNS = [level_index(level) for level in FAN]
# Points of the past beside a forecast, by the days in a step.
RECENT_POINTS = {1: 42, 7: 20}
# A long upper tail may run off the top, so that it does not flatten the data.
HEADROOM = 2.5
MAX_SEASONS = 3


def scenario_fans(forecast: Forecast) -> dict[str, Array]:
    """Return the reported forecast's quantiles (steps, `FAN`) in each scenario."""
    quantiles = forecast.view(forecast.best).quantiles
    return {name: table[:, FAN_COLUMNS] for name, table in quantiles.items()}


def fit_with_height(posterior: Posterior) -> tuple[pd.DataFrame, float]:
    """Return `Posterior.fit`, and the height that shows its band and the counts in the window."""
    fit, highest = (
        posterior.fit(),
        highest_count(posterior.curve, posterior.window_start, posterior),
    )
    return fit, np.max(fit["upper"].to_numpy(), initial=highest)


def draw_past(
    ax: Axes,
    forecast: Forecast,
    posterior: Posterior | None,
    fans: Sequence[Array],
    least_top: float = 0,
) -> tuple[float, list[Entry]]:
    """Draw the recent counts and any nowcast. Return a height that fits `fans`, and keys."""
    curve = forecast.curve
    points = shown_points(forecast)
    first = max(len(curve) - points - (posterior.lag if posterior else 0), 0)
    steps = min(forecast.nowcast.shape[1], len(curve) - first)
    expected = np.quantile(forecast.nowcast[:, -steps:], FAN, axis=0).T if steps else fans[0][:0]
    top = height_for(max(highest_count(curve, first, posterior), least_top), [*fans, expected])
    entries = draw_counts(ax, curve, first, top, posterior)
    if steps:
        along, (low, _, median, _, high) = widened(
            curve.dates[-steps:], expected.T, curve.step_days
        )
        band = ax.fill_between(along, low, high, **shade(style.ORANGE, 0.3))
        (line,) = ax.plot(along, median, color=style.ORANGE, linewidth=1.5)
        entries.append(((band, line), "Expected when complete"))
    ax.axvline(day_number(curve.end) + curve.step_days / 2, color=style.GREY, linewidth=0.6)
    return top, entries


def draw_counts(
    ax: Axes, curve: Epicurve, first: int, top: float, posterior: Posterior | None = None
) -> list[Entry]:
    """Draw the counts from position `first` on, with hollow marks for the unused ones."""
    dates, counts = curve.dates[first:], curve.counts[first:]
    unused = _set_aside(curve, posterior)[first:]
    size = 4 if len(counts) <= 60 else 3
    used = np.where(unused, np.nan, counts)
    (dots,) = ax.plot(dates, used, "o", color=style.INK, ms=size, mew=0, zorder=3)
    entries: list[Entry] = [(dots, "Reported")]
    for marked, marker, label in (
        (unused & (counts <= top), "o", "Not used"),
        (unused & (counts > top), "^", "Not used, off the scale"),
    ):
        if marked.any():
            heights = counts[marked].clip(max=top)
            (marks,) = ax.plot(dates[marked], heights, marker, color=style.GREY, mfc="white", ms=4)
            entries.append((marks, label))
    return entries


def _set_aside(curve: Epicurve, posterior: Posterior | None) -> NDArray[np.bool]:
    """Mark the counts in or after the calibrator's window that it did not see."""
    if posterior is None:
        return np.zeros(len(curve), bool)
    is_recent = np.arange(len(curve)) >= posterior.window_start
    return is_recent & np.isnan(posterior.used_counts) & ~np.isnan(curve.counts)


def highest_count(curve: Epicurve, first: int, posterior: Posterior | None = None) -> float:
    """Return the highest count from position `first` on that was not set aside."""
    counts = np.where(_set_aside(curve, posterior), 0, curve.counts)[first:]
    return float(np.nanmax(counts, initial=0))


def height_for(highest: float, fans: Sequence[Array]) -> float:
    """Choose a height that shows `highest` and the `fans`, but for long upper tails."""
    stacked = np.concatenate(fans)
    bulk = np.nanmax(stacked[:, :-1], initial=highest)
    return float(
        min(np.nanmax(stacked, initial=bulk), HEADROOM * (bulk if 0 < bulk < 1 else max(bulk, 4)))
    )


def draw_fan(ax: Axes, dates: Dates, fan: Array, step: int, colour: str) -> tuple[Artist, ...]:
    """Draw a median with its 50% and 90% bands."""
    along, (lowest, low, median, high, highest) = widened(dates, fan.T, step)
    outer = ax.fill_between(along, lowest, highest, **shade(colour, 0.16))
    ax.fill_between(along, low, high, **shade(colour, 0.24))
    return outer, *ax.plot(along, median, color=colour, linewidth=2)


def draw_outline(ax: Axes, dates: Dates, fan: Array, step: int, colour: str) -> Artist:
    """Draw a dashed median between the dotted edges of its 90% band."""
    along, values = widened(dates, fan.T, step)
    ax.plot(along, values[[0, -1]].T, ":", color=colour, linewidth=1)
    return ax.plot(along, values[2], "--", color=colour, linewidth=1.5)[0]


def raised_height(top: float, wanted: float) -> float:
    """Raise the height `top` towards `wanted`, as far as leaves the rest readable."""
    return max(top, min(wanted, HEADROOM * top))


def held_out_counts(forecast: Forecast, held_out: Epicurve | None) -> Array:
    """Return the counts of `held_out` on the forecast's dates, NaN where there is none."""
    if held_out is None:
        return np.full(forecast.horizon, np.nan)
    return pd.Series(held_out.counts, held_out.dates).reindex(forecast.dates).to_numpy()


def draw_held_out(ax: Axes, dates: pd.Index, counts: Array, top: float) -> list[Entry]:
    """Draw the counts that followed the forecast, if there are any."""
    if np.isnan(counts).all():
        return []
    (marks,) = ax.plot(dates, counts.clip(max=top), "x", color=style.INK, ms=5, zorder=4)
    return [(marks, "What followed")]


def draw_median(ax: Axes, dates: Dates, fan: Array, step: int, colour: str, dashes: str) -> Artist:
    """Draw the median of a fan alone."""
    along, values = widened(dates, fan.T, step)
    return ax.plot(along, values[2], color=colour, linestyle=dashes, linewidth=1.7)[0]


def earlier_seasons(forecast: Forecast) -> dict[str, tuple[NDArray[np.int64], Array]]:
    """Return the same weeks of earlier years by label, moved to this year's day numbers."""
    curve = forecast.curve
    year, step = YEAR_DAYS // curve.step_days, curve.step_days
    ahead = min(max(forecast.horizon, RECENT_POINTS[step]), year // 2)
    offsets = np.arange(1 - min(shown_points(forecast), year - ahead), ahead + 1)
    seasons = {}
    for back in range(1, MAX_SEASONS + 1):
        first, last = len(curve) - 1 - back * year + offsets[[0, -1]]
        if last < 0:
            break
        counts = curve.between(first, last + 1).counts
        if np.count_nonzero(~np.isnan(counts)) > 1:
            label = f"{back} year{'s' * (back > 1)} ago"
            seasons[label] = day_number(curve.end) + step * offsets, counts
    return seasons


def shown_points(forecast: Forecast) -> int:
    """Return how many of the last counts are drawn beside a forecast."""
    return max(RECENT_POINTS[forecast.curve.step_days], forecast.horizon)


def widened(dates: Dates, values: Array, step: int) -> tuple[NDArray[np.number], Array]:
    """Return day numbers and `values`. A single step is stretched over most of its width."""
    days = dates if isinstance(dates, np.ndarray) else day_numbers(dates)
    if len(days) > 1:
        return days, values
    return days + step * np.array([-0.4, 0.4]), values.repeat(2, axis=-1)


def series_of(posterior: Posterior | None) -> str:
    return "incidence" if posterior is None else posterior.model.observe[0]


def colour_of(posterior: Posterior | None) -> str:
    return style.BLUE if posterior is None or posterior.check.is_trusted else style.GREY


def marked_label(label: str, posterior: Posterior | None) -> str:
    """Add a caution to the label of a forecast whose fit cannot be trusted."""
    return label if posterior is None or posterior.check.is_trusted else f"{label} (not reliable)"


def shade(colour: str, alpha: float) -> dict[str, Any]:
    return {"color": colour, "alpha": alpha, "linewidth": 0}
