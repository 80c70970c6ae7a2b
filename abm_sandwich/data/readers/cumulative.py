"""Tell running totals from new cases, by their label and their numbers, and take their rises."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, product
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.data.readers.columns import has_word, plain_name, words
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError

# Each kind of repair, with the points that it touched.
Repairs = dict[str, NDArray[np.bool_]]
Noises = Sequence[tuple[float, float]]

TOTAL_WORDS = words("total totals tot totale totali gesamt")
NEW_WORDS = words("new daily increase neue nuevos nuovi")
_RUNNING = r"\bcum(?:m?ul|cas|conf|sum|\b)|kumul|ac?cumul|\bto ?date|\bso ?far|\bytd"

_TOTAL_COMPOUND = r"\b(?:total|gesamt)(?:cas|conf|count|fall|faell|zahl)"
_SHORT_RISE, _LONG_RISE = 14, 21  # points that a real wave may rise for, without and with a note
_MOST_TESTED_CURVES, _MOST_TESTED_POINTS = 30, 40  # more would only take longer
# Log likelihood ratios that earn a note, refuse one series, and refuse several short ones together.
_SUSPECT, _CLEAR, _CLEAR_TOGETHER = 2, 4, 8
_STEPS_TO_MAKE_UP_A_FALL = 2  # a slip is mended by then; a total that stays lower was revised
_REPORTING_NOISE = 0.1  # real counts vary by at least this share, so new cases sometimes fall
_STEEPER = 1.2  # later rises that are this many times the first are those of growth
# Kinds of noise: a share of the variance of counting, and a relative error on top of it.
_ANY_NOISE: Noises = tuple(product((1, 0), (0, 0.02, 0.05, 0.12, 0.3, 0.8)))
_COUNTED = [noise for noise in _ANY_NOISE if noise[0]]


def says_cumulative(name: str, neighbours: Iterable[str] = ()) -> bool:
    """Tell whether a column's name means running totals, as `cases` does beside `new_cases`."""
    plain = plain_name(name)
    if re.search(_RUNNING, plain) or has_word(name, NEW_WORDS | {"weekly"}):
        return bool(re.search(_RUNNING, plain))
    rises = [set(plain_name(other).split()) for other in neighbours if has_word(other, NEW_WORDS)]
    has_twin = any(other - NEW_WORDS in (set(plain.split()), set()) for other in rises)
    return has_twin or has_word(name, TOTAL_WORDS) or bool(re.search(_TOTAL_COMPOUND, plain))


def total_label(labels: list[str], neighbours: list[str], title: str) -> str:
    """Say what calls the counts running totals, if one of their labels or the title does."""
    if label := next((each for each in labels if each and says_cumulative(each, neighbours)), ""):
        return f"the {'label' if says_cumulative(label) else 'column of rises beside'} {label!r}"
    return "the title" if re.search(_RUNNING, plain_name(title)) else ""


def without_totals(
    curves: list[Epicurve], label: str, source: str, options: Options
) -> tuple[list[Epicurve], dict[SeriesKey, str]]:
    """Return the curves of new cases, and a message for each location of running totals.

    A file that is mostly totals is refused. So is one whose `label` calls the numbers totals,
    unless they often fall, or are too few to tell and the user chose their column.
    """
    advice = "--cumulative. If they are new cases, give --new-cases."
    series = {c.key: c.counts[~np.isnan(c.counts)] for c in curves}
    if label and not options.may_rise:
        steps = np.concatenate([[], *map(np.diff, series.values())])
        falls_often = (steps < 0).sum() >= max(2, 0.4 * (steps > 0).sum())
        if not falls_often and (steps.size > 1 or not options.count_column):
            raise InputError(
                f"{source}: {label} suggests running totals. If they are, give {advice}"
            )
        note = f"Read new cases in spite of {label}. If they are totals, give --cumulative."
        curves = [curve.with_note(note) for curve in curves]

    rising = {name: values for name, values in series.items() if _seldom_falls(values)}
    is_tested = curves[0].measure == "count" and not options.may_rise
    # A location publishes all its age groups alike, so one that often falls clears the others.
    cleared = {name.location for name in series.keys() - rising.keys()}
    tested = {
        name: values
        for name, values in rising.items()
        if is_tested and name.location not in cleared and _rises_often(values)
    }
    evidence = {name: _evidence(tested[name]) for name in islice(tested, _MOST_TESTED_CURVES)}
    totals = [
        name
        for name, values in tested.items()
        if values.size > _SHORT_RISE and (evidence.get(name, 0) > _CLEAR or _is_too_steady(values))
    ]
    is_clear_together = len(evidence) > 2 and sum(evidence.values()) > _CLEAR_TOGETHER
    if evidence and all(map(_is_short_without_a_fall, series.values())):
        is_clear_together |= fmean(_short_evidence(tested[n]) for n in evidence) > _CLEAR
    message = f"{source}: the numbers hardly ever fall, so they look like running totals."
    if len(tested if is_clear_together else totals) > len(curves) - len(rising):
        raise InputError(f"{message} If they are, give {advice}")

    def with_warning(curve: Epicurve) -> Epicurve:
        values = series[curve.key]
        is_long = len(curve) > _LONG_RISE and values.size > 1 and values[-1] > values[0]
        is_suspect = evidence.get(curve.key, 0) > _SUSPECT
        if min(np.diff(values), default=0) >= 0 and (is_long or is_suspect):
            return curve.with_note("The counts never fall. If they are totals, give --cumulative.")
        return curve

    # Among locations of new cases, a season's rise is likelier than totals with corrections.
    totals = [name for name in totals if np.diff(series[name]).min() >= 0]
    refused = dict.fromkeys(totals, f"{message} If they are, give its --location and {advice}")
    kept = (curve for curve in curves if curve.key not in refused)
    return [with_warning(c) if c.key in rising else c for c in kept], refused


def _seldom_falls(values: NDArray[np.float64]) -> bool:
    fell = values[1:] < values[:-1]
    return fell.sum() <= 1 + fell.size // 10 and not (fell[2:] & fell[1:-1] & fell[:-2]).any()


def _rises_often(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values)
    return (steps > 0).sum() >= max(5, 3 * (steps < 0).sum())


def _is_too_steady(values: NDArray[np.float64]) -> bool:
    """Tell whether a rise that does not steepen falls far less often than new cases would."""
    rises, levels = np.diff(values).clip(0), values[1:]
    slopes = np.convolve(np.pad(rises, 2, "reflect"), np.full(5, 0.2), "valid")
    spread = np.sqrt(2 * (levels + (_REPORTING_NOISE * levels) ** 2)) + 1e-9
    # The logistic curve stands in for the normal distribution.
    expected_falls = (1 - np.tanh(0.85 * (slopes + 0.5) / spread)).sum() / 2
    first, middle, last = (part.mean() for part in np.array_split(rises, 3))
    steepens = last > _STEEPER * first and last > 0.7 * middle
    return not steepens and expected_falls - 3 * (np.diff(values) < 0).sum() >= 5


def _is_short_without_a_fall(values: NDArray[np.float64]) -> bool:
    return values.size <= _SHORT_RISE and not ((np.diff(values) < 0).any() or (values % 1).any())


def _short_evidence(values: NDArray[np.float64]) -> float:
    """The `_evidence`, where only a rise that steepens, as typed examples do, may be so smooth."""
    rises = np.diff(values)
    first, last = rises[: rises.size // 2].mean(), rises[-(rises.size // 2) :].mean()
    return _evidence(values, _ANY_NOISE if last > _STEEPER * first else [*_COUNTED, (0, 0)])


def _evidence(values: NDArray[np.float64], noises: Noises = _ANY_NOISE) -> float:
    """Return the log likelihood ratio of running totals to new cases.

    Totals have the noise of counting in their steps, and new cases have it in their level. New
    cases may also have less noise than that, as a model's output does.
    """
    values = values[-_MOST_TESTED_POINTS:]
    steps = np.diff(values)
    as_totals = _log_likelihood(steps.clip(0), _COUNTED, given=2) - 2 * (steps < 0).sum()
    return as_totals - _log_likelihood(values, noises, given=3)


def _log_likelihood(counts: NDArray[np.float64], noises: Noises, given: int) -> float:
    """Return the best log likelihood of counts about a smooth trend, given the first few.

    The logarithm of the trend is a Gaussian process, in time or in the logarithm of time.
    """
    counts, time = counts + 0.5, np.arange(counts.size)
    logs = np.log(counts)
    clocks = [(time / n, n / 4) for n in (6, 15, 40)] + [(np.log1p(time) / n, n) for n in (1.5, 3)]
    trends = [25 + size**2 * np.exp(-((t[:, None] - t) ** 2) / 2) for t, size in clocks]
    scatters = [
        np.diag(share / counts + 1 / (12 * counts**2) + relative**2 + 1e-9)
        for share, relative in noises
    ]
    roots = np.linalg.cholesky([trend + noise for trend, noise in product(trends, scatters)])
    errors = np.linalg.solve(roots, logs - logs.mean())
    losses = np.log(np.diagonal(roots, axis1=1, axis2=2)) + errors**2 / 2 + logs
    return -losses[:, given:].sum(axis=1).min()


def new_cases(totals: NDArray[np.float64]) -> tuple[NDArray[np.float64], Repairs]:
    """Return the rises of a running total, and the points that each kind of repair touched.

    A fall counts as 0 and is taken off the next rise, so the counts add up to the total's growth.
    A fall by more than half, and a second step below the highest total, are missing. From the
    third, the fall is a revision or a restart, and counting goes on from the lower total.
    A rise over a gap is shared evenly among the points that it spans.
    """
    known = np.flatnonzero(~np.isnan(totals))
    rises, restarted = np.diff(totals[known], prepend=np.nan), np.zeros(known.size, dtype=bool)
    if (fell := rises < 0).any():
        rises, restarted = _rises_above_highest(totals[known].tolist())
    is_low = np.isnan(rises) & (known > known[:1])
    spans = np.diff(known, prepend=known[:1] - 1)
    repairs = {
        "a fall in the total, read as 0 and taken off the next rise": fell & (rises == 0),
        "a total below an earlier one, read as missing": is_low,
        "a total that stayed low, from which counting goes on": restarted,
        "an even share of a rise over a gap": (spans > 1) & ~is_low,
    }
    closing = np.searchsorted(known, np.arange(totals.size))  # each point's next known total
    counts = np.append(rises / spans, np.nan)[closing]
    return counts, {what: np.append(made, False)[closing] for what, made in repairs.items()}


def _rises_above_highest(totals: list[float]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    rises = np.full(len(totals), np.nan)
    restarted = np.zeros(len(totals), dtype=bool)
    highest, steps_below = totals[0], 0
    for step, total in enumerate(totals[1:], 1):
        if total < highest and steps_below < _STEPS_TO_MAKE_UP_A_FALL:
            steps_below += 1
            is_correction = steps_below == 1 and 2 * total >= highest
            rises[step] = 0 if is_correction else np.nan
            continue
        if total < highest:
            highest, restarted[step] = totals[step - 1], True
        rises[step] = total - highest if total >= highest else np.nan
        highest, steps_below = total, 0
    return rises, restarted
