"""Figures of counts over time: the fit, forecasts and scenarios.

Matplotlib counts dates in days since 1970, so a day number is a place on either kind of axis.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from abm_sandwich.calibration.posterior import Posterior
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.table import day_numbers
from abm_sandwich.model.days import as_day, day_number
from abm_sandwich.report import style
from abm_sandwich.report.wording import model_label

Array = NDArray[np.float64]
Entry = tuple[Artist | tuple[Artist, ...], str]

FAN = (0.05, 0.25, 0.5, 0.75, 0.95)
_FAN_COLUMNS = [level_index(level) for level in FAN]
# Points of the past beside a forecast, by the days in a step.
RECENT_POINTS = {1: 42, 7: 20}
# A long upper tail may run off the top, so that it does not flatten the data.
HEADROOM = 2.5
MAX_FANS = 12


def plot_fit(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """The counts in the calibrator's window, with the median and 90% band of simulated reports."""
    ax, curve = style.styled(ax), posterior.curve
    first = max(len(curve) - posterior.lag - posterior.model.points, 0)
    fit = posterior.fit()
    top = np.max(fit["upper"].to_numpy(), initial=_highest(curve, first, posterior))
    entries = _counts(ax, curve, first, top, posterior)
    if len(fit):
        # Where nothing was fitted, the band has a gap; a point between two gaps gets a bar.
        fit = fit.set_index("date").reindex(curve.dates[first:])
        colour = _colour(posterior)
        band = ax.fill_between(fit.index, fit["lower"], fit["upper"], **_shade(colour, 0.2))
        (line,) = ax.plot(fit.index, fit["median"], color=colour, linewidth=1.4)
        alone = fit[fit["median"].shift(1).isna() & fit["median"].shift(-1).isna()].dropna()
        ax.vlines(alone.index, alone["lower"], alone["upper"], colour, alpha=0.2, linewidth=4)
        entries.append(((band, line), "Fit, with 90% band"))
    style.count_axes(ax, curve, top, _series(posterior))
    style.legend(ax, entries)
    return ax


def plot_forecast(
    forecast: Forecast,
    ax: Axes | None = None,
    *,
    posterior: Posterior | None = None,
    held_out: Epicurve | None = None,
) -> Axes:
    """The best model's median with its 50% and 90% bands and, where it differs, the ABM's forecast.

    With the `posterior`, counts that it did not use are marked, and a fan that cannot be trusted
    is grey. `held_out` is the same series as it went on.
    """
    ax, dates = style.styled(ax), forecast.dates
    best, abm = (forecast.quantiles[name][:, _FAN_COLUMNS] for name in (forecast.best, "abm"))
    followed = pd.Series(np.nan, dates)
    if held_out is not None:
        followed = pd.Series(held_out.counts, held_out.dates).reindex(dates)
    top, entries = _past(ax, forecast, posterior, [best, abm], followed.fillna(0).max())

    is_corrected = not np.array_equal(best, abm)
    label = model_label(forecast.best if is_corrected else "abm")
    if posterior is not None and not posterior.check.is_trusted:
        label += " (not reliable)"
    step = forecast.curve.step_days
    entries.append((_fan(ax, dates, best, step, _colour(posterior)), label))
    if is_corrected:
        entries.append((_outline(ax, dates, abm, step, style.VERMILION), "ABM alone"))
    if followed.notna().any():
        (marks,) = ax.plot(dates, followed.clip(upper=top), "x", color=style.INK, ms=5, zorder=4)
        entries.append((marks, "What followed"))
    style.count_axes(ax, forecast.curve, top, _series(posterior))
    style.legend(ax, entries)
    return ax


def plot_scenario(
    forecast: Forecast, ax: Axes | None = None, *, posterior: Posterior | None = None
) -> Axes:
    """The forecast under its interventions, whose days are shaded, beside the one without them."""
    if forecast.scenario is None:
        raise InputError("This forecast has no scenario. Pass interventions= to get one.")
    ax, curve, dates = style.styled(ax), forecast.curve, forecast.dates
    baseline = forecast.quantiles[forecast.best][:, _FAN_COLUMNS]
    changed = forecast.scenario_quantiles(forecast.best)[:, _FAN_COLUMNS]
    top, entries = _past(ax, forecast, posterior, [baseline, changed])
    entries.append((_outline(ax, dates, baseline, curve.step_days, style.BLUE), "No intervention"))
    entries.append((_fan(ax, dates, changed, curve.step_days, style.GREEN), "Intervention"))

    last = day_numbers(dates)[-1]
    for intervention in forecast.scenario.interventions:
        start = day_number(as_day(intervention.start))
        end = last if intervention.end is None else day_number(as_day(intervention.end))
        if start <= last:
            ax.axvspan(start - 0.5, min(end, last) + 0.5, zorder=0, **_shade(style.ORANGE, 0.12))
    style.count_axes(ax, curve, top, _series(posterior))
    style.legend(ax, entries)
    return ax


def plot_past_forecasts(
    forecasts: pd.DataFrame,
    curve: Epicurve,
    ax: Axes | None = None,
    *,
    model: str = "sandwich",
    beside: str | None = None,
) -> Axes:
    """One location's rows of a forecast table over its counts, at origins that do not overlap.

    `model` is drawn as fans, and the model `beside` it as medians.
    """
    if forecasts["location"].nunique() > 1:
        forecasts = forecasts[forecasts["location"] == curve.location]
    rows = forecasts[forecasts["model"] == model]
    if rows.empty:
        raise InputError(f"The table has no forecast by {model} for {curve.location}.")
    ax, step = style.styled(ax), curve.step_days
    origins = _spaced_origins(rows)
    fans = [_fan_of(rows, origin) for origin in origins]
    first, last = (
        (day - day_number(curve.start)) // step
        for day in (origins[0], day_numbers(rows["date"]).max())
    )
    shown = curve.until(curve.day_at(max(last, 0)))
    first = int(np.clip(first - RECENT_POINTS[step] // 2, 0, len(shown) - 1))
    top = _top(_highest(shown, first), [fan.to_numpy() for fan in fans])
    entries = _counts(ax, shown, first, top)

    drawn = [_fan(ax, fan.index, fan.to_numpy(), step, style.BLUE) for fan in fans]
    entries.append((drawn[0], model_label(model)))
    others = forecasts[forecasts["model"] == beside]
    lines = [
        ax.plot(*_spread(fan.index, fan[0.5].to_numpy(), step), "--", color=style.VERMILION)[0]
        for fan in (_fan_of(others, origin) for origin in origins)
        if len(fan)
    ]
    entries += [(line, model_label(str(beside))) for line in lines[:1]]
    style.count_axes(ax, curve, top)
    style.legend(ax, entries)
    return ax


def _spaced_origins(rows: pd.DataFrame) -> list[int]:
    """Day numbers of origins, the latest among them, whose forecasts do not overlap."""
    origins, dates = day_numbers(rows["origin"]), day_numbers(rows["date"])
    gap = max((dates - origins).max(), np.ptp(origins) / (MAX_FANS - 1))
    chosen: list[int] = []
    for origin in np.unique(origins)[::-1]:
        if not chosen or chosen[-1] - origin >= gap:
            chosen.append(int(origin))
    return chosen[::-1]


def _fan_of(rows: pd.DataFrame, origin: int) -> pd.DataFrame:
    """Dates by the `FAN` levels. A level outside those that were given is NaN."""
    rows = rows[day_numbers(rows["origin"]) == origin].fillna({"quantile": 0.5})
    wide = rows.pivot(index="date", columns="quantile", values="value")
    values = [np.interp(FAN, wide.columns, row, np.nan, np.nan) for row in wide.to_numpy()]
    return pd.DataFrame(values, wide.index, FAN)


def _past(
    ax: Axes,
    forecast: Forecast,
    posterior: Posterior | None,
    fans: Sequence[Array],
    least_top: float = 0,
) -> tuple[float, list[Entry]]:
    """Draw the recent counts and any nowcast. Gives the height that also fits the `fans`."""
    curve = forecast.curve
    points = max(RECENT_POINTS[curve.step_days], forecast.horizon)
    first = max(len(curve) - points - (posterior.lag if posterior else 0), 0)
    steps = min(forecast.nowcast.shape[1], len(curve) - first)
    expected = np.quantile(forecast.nowcast[:, -steps:], FAN, axis=0).T if steps else fans[0][:0]
    top = _top(max(_highest(curve, first, posterior), least_top), [*fans, expected])
    entries = _counts(ax, curve, first, top, posterior)
    if steps:
        along, (low, _, median, _, high) = _spread(
            curve.dates[-steps:], expected.T, curve.step_days
        )
        band = ax.fill_between(along, low, high, **_shade(style.ORANGE, 0.3))
        (line,) = ax.plot(along, median, color=style.ORANGE, linewidth=1.5)
        entries.append(((band, line), "Expected when complete"))
    ax.axvline(day_number(curve.end) + curve.step_days / 2, color=style.GREY, linewidth=0.6)
    return top, entries


def _counts(
    ax: Axes, curve: Epicurve, first: int, top: float, posterior: Posterior | None = None
) -> list[Entry]:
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
    """Counts in or after the calibrator's window that it did not see."""
    unused = np.zeros(len(curve), bool)
    if posterior is not None:
        recent = np.r_[~posterior.window.reported[0, 0], np.ones(posterior.lag, bool)]
        unused[-len(recent) :] = recent[-len(curve) :]
    return unused & ~np.isnan(curve.counts)


def _highest(curve: Epicurve, first: int, posterior: Posterior | None = None) -> float:
    counts = np.where(_set_aside(curve, posterior), 0, curve.counts)[first:]
    return float(np.nanmax(counts, initial=0))


def _top(highest_count: float, fans: Sequence[Array]) -> float:
    stacked = np.concatenate(fans)
    bulk = np.nanmax(stacked[:, :-1], initial=highest_count)
    return float(min(np.nanmax(stacked, initial=bulk), HEADROOM * max(bulk, 4)))


def _fan(ax: Axes, dates: pd.Index, fan: Array, step: int, colour: str) -> tuple[Artist, ...]:
    along, (lowest, low, median, high, highest) = _spread(dates, fan.T, step)
    outer = ax.fill_between(along, lowest, highest, **_shade(colour, 0.16))
    ax.fill_between(along, low, high, **_shade(colour, 0.24))
    return outer, *ax.plot(along, median, color=colour, linewidth=2)


def _outline(ax: Axes, dates: pd.Index, fan: Array, step: int, colour: str) -> Artist:
    along, values = _spread(dates, fan.T, step)
    ax.plot(along, values[[0, -1]].T, ":", color=colour, linewidth=1)
    return ax.plot(along, values[2], "--", color=colour, linewidth=1.5)[0]


def _spread(dates: pd.Index, values: Array, step: int) -> tuple[pd.Index | Array, Array]:
    """A forecast of one step has no width, so it is drawn over most of that step."""
    if len(dates) > 1:
        return dates, values
    return day_numbers(dates) + step * np.array([-0.4, 0.4]), values.repeat(2, axis=-1)


def _series(posterior: Posterior | None) -> str:
    return "incidence" if posterior is None else posterior.model.observe[0]


def _colour(posterior: Posterior | None) -> str:
    return style.BLUE if posterior is None or posterior.check.is_trusted else style.GREY


def _shade(colour: str, alpha: float) -> dict:
    return {"color": colour, "alpha": alpha, "linewidth": 0}
