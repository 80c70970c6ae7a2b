"""Decide what a column's numbers stand for: new cases, ranges, shares or rates."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, Measure
from abm_sandwich.data.readers.columns import has_word, plain_name, words
from abm_sandwich.errors import InputError

CASE_WORDS = words("cases falle faelle casos admissions infections count counts")
_STOCK_WORDS = words("bed beds prevalence active current currently occupancy occupied census")
_AVERAGE_WORDS = words("avg average mean")
_MEASURES: dict[Measure, str] = {
    "percentage": r"percent|\bperc\b|\bpct|prozent|porcent|pourcent|weighted ili|\bwili\b",
    "share": r"\b(share|prop|proportion|fraction|ratio|positivity|anteil)\b",
    "rate": r"\brates?\b|\b(per|pro|por|pour|je) ?(1 ?0|1m|mill|capita|thous|hundred)|100 ?k|"
    r"100 ?000|\b(inzidenz|tasa|taxa|taux|tasso)|\b(7|14) ?days? incidence",
    "concentration": r"waste ?water|sewage|\bwval\b|viral load|concentration|\bcopies\b",
}
_ROLLING = r"(?<!\d)(7|14|seven) ?(d|days?|tage)\b|(rolling|moving) (sum|total|av|mean|week|case)"
_SAYS_REPORTED = r"\b(report|notifi|melde|confirm|diagnos|specimen|test|publi)"
_LARGEST_THRESHOLD = 20  # agencies suppress counts below 3, 5, 10, 11 or 20


def named_measure(label: str) -> Measure:
    """Return what a column's name or unit says that it measures."""
    name = plain_name(label.replace("%", " percent "))
    return next((kind for kind, sign in _MEASURES.items() if re.search(sign, name)), "count")


def measure_of(labels: Sequence[str], values: NDArray[np.float64]) -> Measure:
    """Decide what a column measures, by the `labels` that describe it and by its values."""
    named: Measure = next((kind for kind in map(named_measure, labels) if kind != "count"), "count")
    highest = np.fmax.reduce(values)
    if named == "share" and highest > 1:
        return "percentage" if highest <= 100 else "rate"
    if named == "count" and highest <= 1 and (values % 1 > 0).any():
        return "count" if any(has_word(label, CASE_WORDS) for label in labels) else "share"
    return named


def says_level(label: str) -> bool:
    """Tell whether a label speaks of the people who are ill or in hospital at one time."""
    return has_word(label, _STOCK_WORDS) and "current week" not in plain_name(label)


def dates_reports(header: str) -> bool:
    """Tell whether a column of dates gives the days of the tests or reports, and not of onset."""
    return bool(re.search(_SAYS_REPORTED, plain_name(header)))


def is_derived(label: str) -> bool:
    """Tell whether a label speaks of a rate, an average or a sum over several days."""
    return named_measure(label) != "count" or has_word(label, _AVERAGE_WORDS) or _is_rolling(label)


def _is_rolling(label: str) -> bool:
    return bool(re.search(_ROLLING, plain_name(label)))


def refuse_rolling_sums(curve: Epicurve, labels: Sequence[str], source: str) -> None:
    """Refuse daily rows that by their label each hold the cases of several days."""
    for label in filter(_is_rolling, labels) if curve.step_days == 1 else ():
        if curve.measure == "count" and not has_word(label, _AVERAGE_WORDS):
            raise InputError(
                f"{source}: {label!r} suggests a sum over several days on each day, which would "
                "count each case several times. Give daily counts, or keep one row a week. If "
                "these are each day's new cases, give --new-cases."
            )


def notes_on_meaning(
    labels: Sequence[str], values: NDArray[np.float64], measure: Measure
) -> list[str]:
    """Return notes on numbers that are not new cases, or that by their labels may not be."""
    notes = [
        f"Read {label!r} as new cases, but its name suggests people ill at one time, "
        "which would count each case on several days."
        for label in labels
        if measure == "count" and says_level(label)
    ]
    if measure == "level":
        notes.append("Read the numbers as a level at one time, not as new cases.")
    elif measure != "count":
        notes.append(f"Read the numbers as a {measure}, not as counts of people.")
    elif any(has_word(label, ["incidence"]) for label in labels) and (values % 1 > 0).any():
        notes.append("Read the incidence as people. If it is a rate, name the column 'rate'.")
    return notes


def suppressed_ranges(cells: pd.Series, shown: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the lowest and highest value, (cells, 2), that each suppressed cell allows.

    A bare mark such as `*` has the range that other cells state, or else lies below the smallest
    of the `shown` counts. Where neither gives a small number, it has no highest value.
    """
    codes, texts = pd.factorize(cells)
    ranges = np.tile([0, np.inf], (len(texts), 1))
    unit = float(not (shown % 1 > 0).any())
    for ends, text in zip(ranges, texts, strict=True):
        stated = [float(n) for n in re.findall(r"\d+(?:\.\d+)?", text.replace(",", "."))]
        margin = 0 if re.search("[=≤≥+]", text) or any(n % 1 for n in stated) else unit
        if len(stated) == 2:
            ends[:] = sorted(stated)
        elif stated and re.search("[>≥+]", text):
            ends[0] = stated[0] + margin
        elif stated:
            ends[1] = max(stated[0] - margin, 0)
    is_closed = np.isfinite(ranges[:, 1])
    below = shown[shown > 0].min(initial=np.inf) - unit
    highest = ranges[is_closed, 1].max() if is_closed.any() else below
    if 1 < highest < _LARGEST_THRESHOLD:
        ranges[~is_closed & (ranges[:, 0] == 0), 1] = highest
    return ranges[codes]
