"""What a column's numbers stand for: new cases, running totals, ranges, shares or rates."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, Measure
from abm_sandwich.data.readers.columns import has_word, plain_name, words
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError

CASE_WORDS = words("cases falle faelle casos admissions infections count counts")
TOTAL_WORDS = words("total totals tot totale totali gesamt")
STOCK_WORDS = words("bed beds prevalence active current currently occupancy occupied census")
_NEW_WORDS = words("new daily weekly neue nuevos nuovi")
_MEASURES: dict[Measure, str] = {
    "percentage": r"percent|\bperc\b|\bpct|prozent|porcent|pourcent|weighted ili|\bwili\b",
    "share": r"\b(share|prop|proportion|fraction|ratio|positivity|anteil)\b",
    "rate": r"\brates?\b|\b(per|pro|por|pour|je) ?(1 ?0|1m|mill|capita|thous|hundred)|100 ?k|"
    r"100 ?000|\b(inzidenz|tasa|taxa|taux|tasso)",
}
_RUNNING = r"\bcum(?:m?ul|cas|conf|sum|\b)|kumul|ac?cumul|\bto ?date|\bso ?far|\bytd"
_TOTAL_COMPOUND = r"\b(?:total|gesamt)(?:cas|conf|count|fall|faell|zahl)"
_LARGEST_THRESHOLD = 20  # agencies suppress counts below 3, 5, 10, 11 or 20
_FEWEST_TOTALS = 15
_FEWEST_NAMED_TOTALS = 3
_LONG_RISE = 21
_REPORTING_NOISE = 0.1


def says_cumulative(name: str) -> bool:
    """Whether a name says that its numbers are running totals, as `daily total` does not."""
    plain = plain_name(name)
    says_total = has_word(name, TOTAL_WORDS) or re.search(_TOTAL_COMPOUND, plain)
    return bool(re.search(_RUNNING, plain) or (says_total and not has_word(name, _NEW_WORDS)))


def named_measure(label: str) -> Measure:
    """What a column's name or unit says that it measures."""
    name = plain_name(label.replace("%", " percent "))
    return next((kind for kind, sign in _MEASURES.items() if re.search(sign, name)), "count")


def measure_of(labels: Sequence[str], values: NDArray[np.float64]) -> Measure:
    """What a column measures, by the `labels` that describe it and by its values."""
    named: Measure = next((kind for kind in map(named_measure, labels) if kind != "count"), "count")
    highest = np.fmax.reduce(values)
    if named == "share" and highest > 1:
        return "percentage" if highest <= 100 else "rate"
    if named == "count" and highest <= 1 and (values % 1 > 0).any():
        return "count" if any(has_word(label, CASE_WORDS) for label in labels) else "share"
    return named


def cautions(labels: Sequence[str], measure: Measure, options: Options) -> list[str]:
    """Notes on numbers that are not new cases, or that by their labels may not be."""
    notes = []
    for label in labels:
        if says_cumulative(label) and options.cumulative is None:
            notes.append(
                f"Read {label!r} as new cases. If it holds running totals, give --cumulative."
            )
        elif has_word(label, STOCK_WORDS) and not options.wide:
            notes.append(
                f"Read {label!r} as new cases, but its name suggests people ill at one time, "
                "which would count each case on several days."
            )
    if measure != "count":
        notes.append(f"Read the numbers as a {measure}, not as counts of people.")
    return notes


def suppressed_ranges(cells: pd.Series, shown: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lowest and highest value, of shape (cells, 2), that each suppressed cell allows.

    A bare mark such as `*` has the range that other cells state, or else lies below the smallest
    of the `shown` counts. Where neither gives a small number, it has no highest value.
    """
    codes, texts = pd.factorize(cells)
    ranges = np.tile([0, np.inf], (len(texts), 1))
    unit = float(not (shown % 1 > 0).any())
    for ends, text in zip(ranges, texts, strict=True):
        stated = [float(n) for n in re.findall(r"\d+(?:\.\d+)?", text.replace(",", "."))]
        margin = 0 if re.search("[=≤≥]", text) or any(n % 1 for n in stated) else unit
        if len(stated) == 2:
            ends[:] = sorted(stated)
        elif stated and text[0] in ">≥":
            ends[0] = stated[0] + margin
        elif stated:
            ends[1] = max(stated[0] - margin, 0)
    is_closed = np.isfinite(ranges[:, 1])
    below = shown[shown > 0].min(initial=np.inf) - unit
    highest = ranges[is_closed, 1].max() if is_closed.any() else below
    if 1 < highest < _LARGEST_THRESHOLD:
        ranges[~is_closed & (ranges[:, 0] == 0), 1] = highest
    return ranges[codes]


def running_totals(curves: list[Epicurve], labels: Sequence[str], source: str) -> dict[str, str]:
    """Refuse a file of running totals. Among new cases, give a message for each such location."""
    is_named = any(map(says_cumulative, labels))
    counts = {curve.location: curve.counts for curve in curves if curve.measure == "count"}
    verdicts = {name: looks_cumulative(values, is_named) for name, values in counts.items()}
    totals = [name for name, verdict in verdicts.items() if verdict]
    is_whole_file = len(totals) > list(verdicts.values()).count(False)
    message = (
        f"{source}: the numbers hardly ever fall, so they look like running totals. If they are, "
        f"give {'' if is_whole_file else '--location with this name and '}--cumulative. "
        "If they are new cases, give --new-cases."
    )
    if is_whole_file:
        raise InputError(message)
    return dict.fromkeys(totals, message)


def with_caution(curve: Epicurve) -> Epicurve:
    """With a note if the counts never fall: that is read as growth, but totals look the same."""
    counts = curve.counts
    if counts.size > _LONG_RISE and (counts[1:] >= counts[:-1]).all() and counts[-1] > counts[0]:
        return curve.with_note("The counts never fall. If they are totals, give --cumulative.")
    return curve


def looks_cumulative(values: NDArray[np.float64], is_named: bool = False) -> bool | None:
    """Whether a series is a running total: False if it often falls, None if it could be either.

    Noise makes new cases fall now and then, unless they grow fast. A series is a total if it has
    far fewer falls than counts of its size and slope would have. One whose rise steepens, as an
    epidemic's does, must also have the noise of a total: in its steps, and not in its level.
    One that `is_named` as a total needs only to fall seldom, however short or steep it is.
    """
    values = values[~np.isnan(values)]
    steps = values[1:] - values[:-1]
    fell = steps < 0
    falls = int(fell.sum())
    if falls > 1 + steps.size // 10 or (fell[2:] & fell[1:-1] & fell[:-2]).any():
        return False
    if is_named and values.size >= _FEWEST_NAMED_TOTALS and 4 * falls <= steps.size:
        return bool(values[-1] >= values[0] and values[-1] > 0) or None
    if values.size < _FEWEST_TOTALS or (steps > 0).sum() < max(5, 3 * falls):
        return None
    rises, levels = np.maximum(steps, 0), values[1:]
    slopes = np.convolve(np.pad(rises, 2, "reflect"), np.full(5, 0.2), "valid")
    spread = np.sqrt(2 * (levels + (_REPORTING_NOISE * levels) ** 2)) + 1e-9
    # The logistic curve stands in for the normal distribution.
    expected_falls = (1 - np.tanh(0.85 * (slopes + 0.5) / spread)).sum() / 2
    surplus = expected_falls - 3 * falls

    # Independent Poisson counts give second differences of variance 6 × level.
    wobble = np.diff(rises)[levels[1:] > 0] ** 2
    roughness = np.median(wobble / (6 * levels[1:][levels[1:] > 0])) / 0.455  # the median of χ²
    is_smooth = np.median(np.abs(np.diff(rises, 3))) <= 4 + 0.02 * np.median(rises)
    is_too_even = roughness < 0.15 and not is_smooth
    first, middle, last = (part.mean() for part in np.array_split(rises, 3))
    if last <= 1.2 * first or last <= 0.7 * middle:
        return bool(surplus >= 5 or is_too_even) or None
    # Noise in new cases makes a large step follow a small one; noise in a total's steps does not.
    growth, time = (steps / (levels + 1))[steps.size // 3 :], np.arange(steps.size // 3, steps.size)
    noise = growth - np.polyval(np.polyfit(time, growth, 2), time)
    alternates = noise[1:] @ noise[:-1] < -0.1 * (noise @ noise)
    if is_too_even:
        return bool(surplus >= 2) or None
    return bool(surplus >= 5 and not (is_smooth or alternates)) or None
