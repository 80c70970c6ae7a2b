"""A small chart over days, written straight as SVG.

Matplotlib takes 40 to 100 ms a figure, which a page of many places cannot afford.
"""

import datetime as dt
from html import escape

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.days import day_number
from abm_sandwich.report import style
from abm_sandwich.report.images import data_uri

_WIDTH, _LEFT, _PLOT_WIDTH, _PLOT_HEIGHT, _BELOW, _ROW = 380, 46, 314, 150, 24, 14
_KEY_ROWS = 3
_DASHES = {"-": "none", "--": "6 3", "-.": "6 2 1 2", ":": "1.5 2.5"}


class Canvas:
    """Axes from the day `first` to `last` and from 0 to `top`. Marks with a label get a key."""

    def __init__(self, curve: Epicurve, first: float, last: float, top: float, label: str) -> None:
        self._curve, self._top, self._label = curve, top, label
        self._first, self._last = first - curve.step_days / 2, last + curve.step_days / 2
        self._marks: list[str] = []
        self._keys: list[tuple[str, str]] = []

    def line(
        self,
        days: ArrayLike,
        values: ArrayLike,
        colour: str,
        dashes: str = "-",
        label: str = "",
        width: float = 1.7,
    ) -> None:
        attributes = (
            f'stroke="{colour}" stroke-width="{width}" stroke-dasharray="{_DASHES[dashes]}"'
        )
        path = "".join(f"M{' '.join(run)}" for run in self._runs(days, values))
        self._add(path, "M0,0h18", attributes, label)

    def level(self, value: float, dashes: str, label: str) -> None:
        """Draw a horizontal line, unless it lies above the chart."""
        if value <= self._top:
            self.line([self._first, self._last], [value, value], style.INK, dashes, label, 1)

    def dots(self, days: ArrayLike, values: ArrayLike, colour: str, label: str) -> None:
        path = "".join(f"M{point}h0" for run in self._runs(days, values) for point in run)
        self._add(
            path, "M9,0h0", f'stroke="{colour}" stroke-width="4" stroke-linecap="round"', label
        )

    def band(self, days: ArrayLike, lower: ArrayLike, upper: ArrayLike, colour: str) -> None:
        # A table of quantiles may give one edge and not the other.
        both = np.where(np.isnan(np.add(lower, upper)), np.nan, np.array([lower, upper]))
        edges = zip(self._runs(days, both[0]), self._runs(days, both[1]), strict=True)
        path = "".join(f"M{' '.join(low + high[::-1])}z" for low, high in edges)
        self._add(path, "", f'fill="{colour}" opacity=".2"', "")

    def bands(self, days: ArrayLike, fan: np.ndarray, colour: str) -> None:
        """Shade the 90% and the 50% band of a fan, which has a row for each of five levels."""
        self.band(days, fan[0], fan[4], colour)
        self.band(days, fan[1], fan[3], colour)

    def data_uri(self) -> str:
        """Render the chart as SVG in a data URI."""
        above = _ROW * max(-(-len(self._keys) // 2), _KEY_ROWS) + 8
        keys = [
            f'<g transform="translate({number % 2 * 165},{number // 2 * _ROW + 9 - above})">'
            f"{mark}{_text(23, 3.5, style.clipped(label), 'start')}</g>"
            for number, (mark, label) in enumerate(self._keys)
        ]
        return data_uri(
            '<svg xmlns="http://www.w3.org/2000/svg" '
            f'viewBox="{-_LEFT} {-above} {_WIDTH} {above + _PLOT_HEIGHT + _BELOW}" '
            f'font-family="Arial,sans-serif" font-size="10" fill="none">{self._axes()}'
            f'<svg width="{_PLOT_WIDTH}" height="{_PLOT_HEIGHT + 3}">{"".join(self._marks)}</svg>'
            f"{''.join(keys)}</svg>"
        )

    def _add(self, path: str, key: str, attributes: str, label: str) -> None:
        self._marks.append(f'<path d="{path}" {attributes}/>')
        if label:
            self._keys.append((f'<path d="{key}" {attributes}/>', label))

    def _x(self, days: ArrayLike) -> np.ndarray:
        return _PLOT_WIDTH * (np.asarray(days) - self._first) / (self._last - self._first)

    def _y(self, values: ArrayLike) -> np.ndarray:
        return _PLOT_HEIGHT * (1 - np.minimum(np.asarray(values) / self._top, 50))

    def _runs(self, days: ArrayLike, values: ArrayLike) -> list[list[str]]:
        """Format the points for an SVG path, split into runs where a value is missing."""
        runs: list[list[str]] = [[]]
        for x, y in zip(self._x(days).tolist(), self._y(values).tolist(), strict=True):
            if np.isnan(y):
                runs.append([])
            else:
                runs[-1].append(f"{x:.1f},{y:.1f}")
        return [run for run in runs if run]

    def _axes(self) -> str:
        parts = [
            f'<g transform="rotate(-90)">{_text(-_PLOT_HEIGHT / 2, 9 - _LEFT, self._label)}</g>'
        ]
        levels = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, self._top)
        for level in (level for level in levels if level <= self._top):
            y, colour = float(self._y(level)), style.PALE if level else style.GREY
            text = style.short_count(level, self._top) if self._top > 5 else f"{level:g}"
            parts += [
                f'<path d="M0,{y:.1f}H{_PLOT_WIDTH}" stroke="{colour}"/>',
                _text(-4, y + 3.5, text, "end"),
            ]
        stride, end = 7 * int(np.ceil((self._last - self._first) / 35)), day_number(self._curve.end)
        pattern = "%b %Y" if stride > 90 else "%d %b"
        for day in range(
            end - int(end - self._first) // stride * stride, int(self._last) + 1, stride
        ):
            x, text = float(self._x(day)), f"day {day}"
            if self._curve.is_dated:
                text = np.datetime64(day, "D").astype(dt.date).strftime(pattern)
            parts += [
                f'<path d="M{x:.1f},{_PLOT_HEIGHT}v4" stroke="{style.GREY}"/>',
                _text(x, _PLOT_HEIGHT + 16, text),
            ]
        return "".join(parts)


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{style.INK}">{escape(style.printable(text))}</text>'
