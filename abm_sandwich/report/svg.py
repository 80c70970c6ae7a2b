"""A `Chart` as an SVG image that a page holds within itself."""

import base64
import math
import unicodedata
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from abm_sandwich.report.axis import Axis, NamedAxis
from abm_sandwich.report.chart import Band, Bars, Chart, Dots, Line, Mark, Rule, Span, printable
from abm_sandwich.report.style import GREY, INK, PALE

# Locations with figures, which keeps a page small enough to mail.
MAX_DRAWN = 60
# The image's width and the plot's height, in points.
WIDE, SMALL = (380, 165), (185, 70)

_FONT, _ROW, _KEY, _RIGHT, _LEFT = 10, 14, 18, 24, 50
# Room is kept for this many rows of the key, so that plots side by side line up.
_KEY_ROWS = 2
# Marks far off the chart are pulled in to this many times its size.
_FARTHEST = 50
_DASHES = {"-": "none", "--": "6 3", "-.": "6 2 1 2", ":": "1.5 2.5"}
_SHAPES = {
    "dot": "h0",
    "ring": "m-2,0a2,2 0 1 0 4,0a2,2 0 1 0-4,0",
    "cross": "m-2,-2l4,4m0,-4l-4,4",
    "peak": "m0,-2l2.5,4.5h-5z",
}


def image(chart: Chart, size: tuple[int, int] = WIDE) -> str:
    """Render a chart as SVG in a data URI. A `SMALL` one has no room for its key."""
    text = _Image(chart, *size, has_key=size != SMALL).text()
    return f"data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}"


class _Image:
    """The origin is the plot's upper left corner."""

    def __init__(self, chart: Chart, width: int, height: int, has_key: bool) -> None:
        self._chart, self._full_width, self._height = chart, width, height
        self._keys = chart.keys if has_key else []
        self._left: float = _LEFT
        if isinstance(chart.y, NamedAxis):
            self._left = min(max(map(_length, chart.y.names), default=0) + 14, width / 2)
        self._width = width - self._left - _RIGHT

    def text(self) -> str:
        chart, (keys, rows) = self._chart, self._key()
        above = _ROW * (max(rows, _KEY_ROWS) if keys else 1) + 6
        below = _ROW * (1 + bool(chart.x.label)) + 8
        marks = sorted(chart.marks, key=lambda mark: isinstance(mark, Dots))
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" '
            f'viewBox="{-self._left:g} {-above} {self._full_width} {above + self._height + below}" '
            f'font-family="Arial,sans-serif" font-size="{_FONT}" fill="none">{self._axes()}'
            f'<svg width="{self._width:g}" height="{self._height}">'
            f"{''.join(_path(self._outline(mark), mark) for mark in marks)}</svg>"
            f'<g transform="translate({_ROW - self._left:g},{9 - above})">{keys}</g></svg>'
        )

    def _key(self) -> tuple[str, int]:
        """Lay the entries out in rows, and count those."""
        parts, x, row = [], 0.0, 0
        for label, marks in self._keys:
            length = _KEY + 5 + _length(label)
            if x and x + length > self._full_width - _ROW:
                x, row = 0, row + 1
            samples = "".join(_path(_sample(mark), mark) for mark in marks)
            parts.append(
                f'<g transform="translate({x:.0f},{row * _ROW})">'
                f"{samples}{_text(_KEY + 5, 3.5, label, 'start')}</g>"
            )
            x += length + 12
        return "".join(parts), row + 1

    def _axes(self) -> str:
        chart, width, height = self._chart, self._width, self._height
        parts = [
            _text(width / 2, -6, chart.title),
            _text(width / 2, height + 2 * _ROW + 2, chart.x.label),
            f'<g transform="rotate(-90)">{_text(-height / 2, 9 - self._left, chart.y.label)}</g>',
        ]
        levels = chart.y.ticks(*sorted((chart.y.low, chart.y.high)))
        for level, y in zip(levels, self._y(levels), strict=True):
            parts.append(f'<path d="M0,{y:.1f}H{width:g}" stroke="{PALE}"/>')
            parts.append(_text(-4, y + 3.5, chart.y.spell(level), "end"))
        ticks = chart.x.ticks(chart.x.low, chart.x.high)
        for tick, x in zip(ticks, self._x(ticks), strict=True):
            parts.append(f'<path d="M{x:.1f},{height}v4" stroke="{GREY}"/>')
            parts.append(_text(x, height + _ROW + 1, chart.x.spell(tick)))
        return f'{"".join(parts)}<path d="M0,{height}H{width:g}" stroke="{GREY}"/>'

    def _outline(self, mark: Mark) -> str:
        match mark:
            case Line():
                return "".join(f"M{' '.join(run)}" for run in self._runs(mark.x, mark.y))
            case Dots():
                points = (point for run in self._runs(mark.x, mark.y) for point in run)
                return "".join(f"M{point}{_SHAPES[mark.shape]}" for point in points)
            case Band():
                gaps = 0 * np.add(mark.low, mark.high)
                lows, highs = (self._runs(mark.x, gaps + edge) for edge in (mark.low, mark.high))
                edges = zip(lows, highs, strict=True)
                return "".join(f"M{' '.join(low + high[::-1])}z" for low, high in edges)
            case Bars():
                bars = zip(
                    *map(self._x, (mark.left, mark.right)), self._y(mark.heights), strict=True
                )
                return "".join(self._box(*bar) for bar in bars)
            case Span():
                left, right = self._x([mark.start, mark.end])
                return self._box(left, right, 0)
            case Rule(axis="x"):
                return f"M{self._x([mark.at])[0]:.1f},0V{self._height}"
            case _:
                return f"M0,{self._y([mark.at])[0]:.1f}H{self._width:g}"

    def _box(self, left: float, right: float, top: float) -> str:
        return f"M{left:.1f},{self._height}V{top:.1f}H{right:.1f}V{self._height}z"

    def _runs(self, across: ArrayLike, up: ArrayLike) -> list[list[str]]:
        """Format the points for a path, split into runs where a value is missing."""
        runs: list[list[str]] = [[]]
        for x, y in zip(self._x(across), self._y(up), strict=True):
            if math.isnan(x + y):
                runs.append([])
            else:
                runs[-1].append(f"{x:.1f},{y:.1f}")
        return [run for run in runs if run]

    def _x(self, values: ArrayLike) -> list[float]:
        return (self._width * _along(self._chart.x, values)).tolist()

    def _y(self, values: ArrayLike) -> list[float]:
        return (self._height * (1 - _along(self._chart.y, values))).tolist()


def _along(axis: Axis, values: ArrayLike) -> np.ndarray:
    """Place values from 0, at the axis' low end, to 1."""
    points = np.concatenate([[axis.low, axis.high], np.asarray(values, float)])
    if axis.is_log:
        points = np.log(np.maximum(points, 1e-300))
    return ((points[2:] - points[0]) / (points[1] - points[0])).clip(-_FARTHEST, _FARTHEST)


def _sample(mark: Mark) -> str:
    """The outline of a mark in the key."""
    if isinstance(mark, Dots):
        return f"M{_KEY // 2},0{_SHAPES[mark.shape]}"
    return f"M0,0h{_KEY}" if isinstance(mark, Line | Rule) else f"M0,-4h{_KEY}v8H0z"


def _path(outline: str, mark: Mark) -> str:
    if isinstance(mark, Line | Rule):
        look = f'stroke-width="{mark.width}" stroke-dasharray="{_DASHES[mark.dashes]}"'
    elif not isinstance(mark, Dots):
        return f'<path d="{outline}" fill="{mark.colour}" opacity="{mark.opacity}"/>'
    elif mark.shape == "dot":
        look = f'stroke-width="{mark.size}" stroke-linecap="round" opacity="{mark.opacity}"'
    else:
        look = 'fill="#fff"'
    return f'<path d="{outline}" stroke="{mark.colour}" {look}/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return text and f'<text {place} fill="{INK}">{escape(printable(text))}</text>'


def _length(text: str) -> float:
    """Guess a text's length in points. The browser sets it, so that it may be in any script."""
    widths = (
        1 if unicodedata.east_asian_width(sign) == "W" else 0.7 if sign.isupper() else 0.55
        for sign in text
    )
    return _FONT * sum(widths)
