"""The parts of which charts of counts over time are made."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.levels import level_index
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.model.days import day_number
from abm_sandwich.report import style
from abm_sandwich.report.axis import Axis, DateAxis, DayAxis
from abm_sandwich.report.chart import Band, Chart, Dots, Line, Mark, Rule
from abm_sandwich.report.wording import capital, noun_for

Array = NDArray[np.float64]
Days = NDArray[np.int64]

FAN = (0.05, 0.25, 0.5, 0.75, 0.95)
FAN_COLUMNS = [level_index(level) for level in FAN]
# Points of the past beside a forecast, by the days in a step.
RECENT_POINTS = {1: 42, 7: 20}
# A long upper tail may run off the top, so that it does not flatten the data.
HEADROOM = 2.5
# An axis of counts reaches at least this, so that its ticks are whole.
LEAST_TOP = 4


def days_of(curve: Epicurve, first: int = 0, stop: int | None = None) -> Days:
    """Return the day numbers of the positions from `first` to `stop`, or to the curve's end."""
    positions = np.arange(first, len(curve) if stop is None else stop)
    return day_number(curve.start) + curve.step_days * positions


def days_ahead(forecast: Forecast) -> Days:
    """Return the day numbers of a forecast's steps."""
    return days_of(forecast.curve, len(forecast.curve), len(forecast.curve) + forecast.horizon)


def first_shown(forecast: Forecast) -> int:
    """Return the position of the first count that is drawn beside a forecast."""
    points = max(RECENT_POINTS[forecast.curve.step_days], forecast.horizon)
    return max(len(forecast.curve) - points, 0)


def time_axis(curve: Epicurve, first: float, last: float) -> Axis:
    """Make the axis from the day `first` to `last`, in dates if the curve has them."""
    margin = max(0.02 * (last - first), curve.step_days / 2)
    if curve.is_dated:
        return DateAxis.over(first - margin, last + margin, day_number(curve.end), curve.step_days)
    return DayAxis(first - margin, last + margin, "Day", is_whole=True)


def value_axis(top: float, label: str, is_whole: bool = False) -> Axis:
    """Make a vertical axis with a margin below 0 and above `top`."""
    top = 1.06 * (max(top, LEAST_TOP) if is_whole else top or 1)
    return Axis(-0.02 * top, top, label, is_whole=is_whole)


def count_axis(
    curve: Epicurve, top: float, series: str = "incidence", unit: str | None = None
) -> Axis:
    """Make the axis of a curve's values, labelled as in "Cases per day"."""
    label, is_count = capital(noun_for(curve, series, unit)), curve.measure == "count"
    is_flow = is_count and series != "prevalence"
    return value_axis(top, f"{label} per {curve.unit}" if is_flow else label, is_count)


def height_for(highest: float, fans: Sequence[Array]) -> float:
    """Choose a height that shows `highest` and the `fans`, but for long upper tails."""
    stacked = np.concatenate(fans)
    bulk = np.nanmax(stacked[:, :-1], initial=highest)
    most = HEADROOM * (bulk if 0 < bulk < 1 else max(bulk, LEAST_TOP))
    return float(min(np.nanmax(stacked, initial=bulk), most))


def raised_height(top: float, wanted: float) -> float:
    """Raise the height `top` towards `wanted`, as far as leaves the rest readable."""
    return max(top, min(wanted, HEADROOM * top))


def used_counts(curve: Epicurve, posterior: Posterior | None) -> Array:
    """Return the counts, with NaN for those that this curve's own calibration set aside."""
    counts = curve.counts.copy()
    if posterior is not None and posterior.curve.key == curve.key:
        counts[posterior.set_aside] = np.nan
    return counts


def add_counts(chart: Chart, curve: Epicurve, first: int, used: Array) -> None:
    """Add the counts from position `first` on, with hollow marks for those not among the `used`."""
    days, counts, used = days_of(curve, first), curve.counts[first:], used[first:]
    top, unused = 0.97 * chart.y.high, np.isnan(used) & ~np.isnan(counts)
    chart.add(Dots(days, used, style.INK, size=4 if len(days) <= 60 else 3), label="Reported")
    if (low := unused & (counts <= top)).any():
        chart.add(Dots(days[low], counts[low], style.GREY, "ring"), label="Not used")
    if (high := unused & (counts > top)).any():
        marks = Dots(days[high], counts[high].clip(max=top), style.GREY, "peak")
        chart.add(marks, label="Not used, off the scale")


def fan_marks(days: Days, fan: Array, step: int, colour: str) -> tuple[Mark, ...]:
    """Make the median of a fan (steps, `FAN`), with its 50% and 90% bands."""
    along, (lowest, low, median, high, highest) = _widened(days, fan, step)
    return (
        Band(along, lowest, highest, colour, 0.16),
        Band(along, low, high, colour, 0.24),
        Line(along, median, colour, width=2),
    )


def median_line(days: Days, fan: Array, step: int, colour: str, dashes: str) -> Line:
    """Make the median of a fan alone."""
    along, values = _widened(days, fan, step)
    return Line(along, values[2], colour, dashes)


def add_outline(chart: Chart, days: Days, fan: Array, step: int, colour: str, label: str) -> None:
    """Add a dashed median between the dotted edges of its 90% band."""
    along, values = _widened(days, fan, step)
    chart.add(*(Line(along, edge, colour, ":", 1) for edge in values[[0, -1]]))
    chart.add(median_line(days, fan, step, colour, "--"), label=label)


def band_marks(days: Days, fan: Array, step: int, colour: str) -> tuple[Band, Line]:
    """Make a median and its 90% band from (steps, lower … upper). A lone step gets a width."""
    is_known = np.pad(~np.isnan(fan[:, 0]), 1)
    is_alone = is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]
    copies = np.arange(len(days)).repeat(1 + is_alone)
    along = days[copies].astype(float)
    along[is_alone[copies]] += np.tile([-0.4 * step, 0.4 * step], is_alone.sum())
    values = fan[copies].T
    return Band(along, values[0], values[-1], colour), Line(along, values[len(values) // 2], colour)


def origin_rule(curve: Epicurve) -> Rule:
    """Make the line between the counts and the forecast."""
    return Rule("x", day_number(curve.end) + curve.step_days / 2, style.GREY, width=0.6)


def _widened(days: Days, fan: Array, step: int) -> tuple[NDArray[np.number], Array]:
    """Return the days and a row for each level. A single step is stretched over its width."""
    if len(days) > 1:
        return days, fan.T
    return days + step * np.array([-0.4, 0.4]), fan.T.repeat(2, axis=-1)
