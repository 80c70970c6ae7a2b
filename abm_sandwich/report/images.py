"""Figures as images that a page holds within itself."""

import base64
import io
import re
import warnings
from collections.abc import Callable

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_sandwich.report.style import INK

# Locations with figures, which keeps a page small enough to mail.
MAX_DRAWN = 60
# Up to this many locations get matplotlib's figures. More get sketches, which are far quicker.
MAX_DETAILED = 4

# Inches, and the share of them that the axes take. Fixed margins line the figures up, and spare
# the layout engine, which would double the time.
WIDE = (5.2, 3.3), (0.13, 0.15, 0.82, 0.72)
LABELLED = (5.2, 3.3), (0.33, 0.15, 0.63, 0.82)
SMALL = (2.5, 1.65), (0.07, 0.28, 0.86, 0.59)

_LEGEND_ROW = 0.19

_SETTINGS = {
    # The browser sets the text, so that it may be in any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.sans-serif": ["Arial", "DejaVu Sans"],
    "font.size": 10.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.labelsize": 9.5,
    "ytick.labelsize": 9.5,
}
# Hundredths of a point are finer than any screen or printer.
_COORDINATES = re.compile(r' (?:d|x|y)="[^"<>]*"(?=[^<]*>)')
_SPARE_DIGITS = re.compile(r"(\.\d\d)\d+")


def image(
    draw: Callable[[Axes], Axes],
    shape: tuple[tuple[float, float], tuple[float, float, float, float]] = WIDE,
) -> str:
    """Draw a figure as SVG in a data URI, whatever the user's matplotlib settings."""
    size, frame = shape
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure, svg = Figure(size), io.StringIO()
        draw(figure.add_axes(frame))
        _make_room_for_legend(figure)
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    text = _COORDINATES.sub(lambda found: _SPARE_DIGITS.sub(r"\1", found[0]), svg.getvalue())
    return data_uri(text)


def data_uri(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def _make_room_for_legend(figure: Figure) -> None:
    """Make the figure taller for each row of its legend beyond the second."""
    ax = figure.axes[0]
    legend = ax.get_legend()
    if legend is None or (rows := -(-len(legend.get_texts()) // 2) - 2) <= 0:
        return
    (width, height), box = figure.get_size_inches(), ax.get_position()
    scale = height / (height + rows * _LEGEND_ROW)
    figure.set_size_inches(width, height / scale)
    ax.set_position((box.x0, box.y0 * scale, box.width, box.height * scale))
