"""A figure as plain data: two axes, some marks and their key.

Each figure is described once, as a `Chart`. `svg.py` puts it on a page in a millisecond, where
matplotlib would take fifty, and `on_axes.py` draws it on a user's matplotlib axes.
"""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from abm_sandwich.report.axis import Axis

Shape = Literal["dot", "ring", "cross", "peak"]
MAX_LABEL = 40


@dataclass(frozen=True, eq=False)
class Line:
    """A line with a gap at each NaN. `dashes` are spelled as in matplotlib."""

    x: ArrayLike
    y: ArrayLike
    colour: str
    dashes: str = "-"
    width: float = 1.7


@dataclass(frozen=True, eq=False)
class Dots:
    """A mark of this `shape` at each point."""

    x: ArrayLike
    y: ArrayLike
    colour: str
    shape: Shape = "dot"
    size: float = 4
    opacity: float = 1


@dataclass(frozen=True, eq=False)
class Band:
    """The area between `low` and `high`, with a gap where either is NaN."""

    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    colour: str
    opacity: float = 0.2


@dataclass(frozen=True, eq=False)
class Bars:
    """Bars from 0 to `heights`, each between its `left` and its `right`."""

    left: ArrayLike
    right: ArrayLike
    heights: ArrayLike
    colour: str
    opacity: float = 0.6


@dataclass(frozen=True, eq=False)
class Rule:
    """A line across the whole chart, `at` a value of one axis."""

    axis: Literal["x", "y"]
    at: float
    colour: str
    dashes: str = "-"
    width: float = 0.8


@dataclass(frozen=True, eq=False)
class Span:
    """A shaded stretch of the horizontal axis."""

    start: float
    end: float
    colour: str
    opacity: float = 0.12


Mark: TypeAlias = Line | Dots | Band | Bars | Rule | Span


@dataclass(eq=False)
class Chart:
    """Marks on the axes `x` and `y`. `keys` give the marks that stand for each label."""

    x: Axis
    y: Axis
    title: str = ""
    marks: list[Mark] = field(default_factory=list)
    keys: list[tuple[str, tuple[Mark, ...]]] = field(default_factory=list)

    def add(self, *marks: Mark, label: str = "") -> None:
        """Add marks, and with a `label` one entry of the key for them all."""
        self.marks += marks
        if label:
            short = label if len(label) <= MAX_LABEL else f"{label[: MAX_LABEL - 1]}…"
            self.keys.append((short, marks))


def printable(text: str) -> str:
    """Replace the characters that SVG cannot hold with spaces."""
    return "".join(sign if sign.isprintable() else " " for sign in text)
