"""Rt by the date of infection. The estimate for a past date also uses the counts after it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.calibration.screening import last_reports, screened_at
from abm_sandwich.data.epicurve import IMPORTED, Epicurve
from abm_sandwich.data.keys import key_table
from abm_sandwich.data.panel import Array, Origins, Panel
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import whole_number
from abm_sandwich.forecasting.imports import local_shares
from abm_sandwich.forecasting.posterior import INTERVAL, PERIOD_DRAWS, Posterior, interval_of
from abm_sandwich.model.days import day_number
from abm_sandwich.model.parameters import MIN_RT, rt_from
from abm_sandwich.workers import in_batches

# The most dates, over all locations, that are estimated unless more are asked for.
MAX_DATES = 60_000
# Each date is seen through about this many windows, which end at least `_LEAST_STRIDE` apart.
_VIEWS, _LEAST_STRIDE = 4, 3
_DATES_AT_ONCE, _WINDOWS_AT_ONCE = 1_500, 256
# Evenly spread normal scores, in units of the distance from the median to the 95% quantile.
_SCORES = ndtri((np.arange(PERIOD_DRAWS) + 0.5) / PERIOD_DRAWS) / ndtri(INTERVAL[2])
_ENDS = {"median": 1, "lower": 0, "upper": 2}


@dataclass(frozen=True, eq=False)
class RtSeries:
    """One location's Rt and growth rate, at some `positions` of its curve.

    `rt` and the daily exponential `growth` are (dates, 3): the lower end of the 90% interval, the
    median, and the upper end.
    """

    curve: Epicurve
    positions: NDArray[np.int64]
    rt: Array
    growth: Array
    chance_of_growth: Array

    @property
    def days(self) -> NDArray[np.int64]:
        """The day number of each estimate; for a date, the days since 1970."""
        return day_number(self.curve.start) + self.curve.step_days * self.positions


def rt_by_date(
    posteriors: Posterior | Sequence[Posterior], last: int | None = None
) -> pd.DataFrame:
    """Estimate Rt at each past date, from the counts before and after it.

    The columns are `location, date, median, lower, upper`, then the daily growth rate, the doubling
    or halving time, and the chance of growth. With ages or several streams, `age_group` or `stream`
    follows `location`.

    Dates run from a location's first case to its last usable count, whose row is the posterior's
    own. Where reports are delayed, no count shows the last days yet, and their Rt is the model's
    projection. `last` keeps that many dates of each location; by default all, up to 60,000 rows in
    all. A model without a present state has no rows.
    """
    return rt_table(
        rt_series([posteriors] if isinstance(posteriors, Posterior) else posteriors, last)
    )


def rt_series(posteriors: Sequence[Posterior], last: int | None = None) -> list[RtSeries]:
    """Estimate Rt by date for each posterior whose model has one."""
    posteriors = [posterior for posterior in posteriors if posterior.has_present]
    last = max(MAX_DATES // max(len(posteriors), 1), 1) if last is None else last
    last = whole_number("last", last, 1, 10**9)
    found: dict[Posterior, RtSeries] = {}
    settings = {p: (id(p.calibrator), id(p.knowledge), p.curve.is_dated) for p in posteriors}
    for setting in set(settings.values()):
        alike = [posterior for posterior in posteriors if settings[posterior] == setting]
        found |= zip(alike, _of_alike(alike, last), strict=True)
    return [found[posterior] for posterior in posteriors]


def _of_alike(posteriors: Sequence[Posterior], last: int) -> Iterator[RtSeries]:
    """Share out blocks of the posteriors of one calibration, each with about as many dates."""
    curves = [posterior.curve for posterior in posteriors]
    length = min(last, len(Panel.of(curves).days))

    def of_block(block: slice) -> list[RtSeries]:
        some = posteriors[block]
        return list(map(_series, some, _past_coordinates(some, length)))

    places = max(_DATES_AT_ONCE // length, 1)
    return chain.from_iterable(in_batches(of_block, len(posteriors), places, shared=curves))


def rt_table(series: Sequence[RtSeries]) -> pd.DataFrame:
    """Make the table of `rt_by_date`. Of `doubling_days` and `halving_days`, one is missing."""
    rt = np.concatenate([np.empty((0, 3)), *(each.rt for each in series)])
    growth = np.concatenate([np.empty((0, 3)), *(each.growth for each in series)])
    days = np.concatenate([np.empty(0, np.int64), *(each.days for each in series)])
    keys = key_table([each.curve for each in series], [len(each.rt) for each in series])
    twofold = np.log(2) / np.maximum(np.abs(growth[:, 1]), 1e-9)
    return pd.DataFrame(
        {
            **dict(keys.items()),
            "date": days.astype("datetime64[D]") if series and series[0].curve.is_dated else days,
            **{name: rt[:, column].round(4) for name, column in _ENDS.items()},
            "growth_rate": growth[:, 1].round(5),
            "growth_lower": growth[:, 0].round(5),
            "growth_upper": growth[:, 2].round(5),
            "doubling_days": np.where(growth[:, 1] > 0, twofold, np.nan).round(1),
            "halving_days": np.where(growth[:, 1] < 0, twofold, np.nan).round(1),
            "chance_of_growth": np.concatenate([[], *(s.chance_of_growth for s in series)]).round(
                3
            ),
        }
    )


def _past_coordinates(posteriors: Sequence[Posterior], length: int) -> Array:
    """Quantiles of the growth coordinate, (locations, steps before the last usable count, 3).

    Windows slide over the counts, and the calibrator tells of the weeks before the end of each.
    A date takes the mean of what they tell, in which a narrower interval weighs more.
    """
    calibrator, knowledge = posteriors[0].calibrator, posteriors[0].knowledge
    panel = Panel.of([_as_calibrated(posterior) for posterior in posteriors])
    past_points = np.array(calibrator.architecture.past_points, dtype=int)
    if not past_points.size:
        return np.full((len(panel), 1, 3), np.nan)
    backs = np.arange(1, past_points.max() + 1)
    between = np.array(
        [
            np.interp(backs, np.sort(past_points), past_points[past_points.argsort()] == t)
            for t in past_points
        ]
    ).T
    starts = np.arange(0, length, max(len(backs) // _VIEWS, _LEAST_STRIDE))
    rows, behind = np.nonzero(starts < np.array([len(curve) for curve in panel])[:, None])
    ends = last_reports(panel, Origins(rows, panel.ends.positions[rows] - starts[behind]))
    ends = ends[ends.positions >= 0]

    def growth_at(batch: slice) -> tuple[Origins, Array]:
        some = screened_at(panel, ends[batch], calibrator.encoding, knowledge)
        return some.ends, between @ calibrator.past_growth(some.windows)

    sums = np.zeros((len(panel), length + 1, 4))
    for used, quantiles in in_batches(growth_at, len(ends), _WINDOWS_AT_ONCE):
        weights = 1 / (quantiles[..., 2:] - quantiles[..., :1] + 1e-6) ** 2
        rows = used.rows[:, None]
        steps = panel.ends.positions[rows] - used.positions[:, None] + backs
        np.add.at(
            sums, (rows, np.minimum(steps, length)), np.dstack([quantiles * weights, weights])
        )
    with np.errstate(invalid="ignore"):
        return sums[:, :-1, :3] / sums[:, :-1, 3:]


def _as_calibrated(posterior: Posterior) -> Epicurve:
    """The curve up to its last usable count, with the nowcast where the posterior rests on one."""
    curve = posterior.curve.between(0, max(len(posterior.curve) - posterior.lag, 1))
    counts, seen = curve.counts.copy(), posterior.window.counts[0, 0, -len(curve) :]
    np.copyto(counts[-len(seen) :], seen, where=~np.isnan(seen))
    return replace(curve, counts=counts)


def _series(posterior: Posterior, coordinates: Array) -> RtSeries:
    """Turn past growth into Rt by the posterior's periods, and add the posterior's own Rt."""
    curve, recent = posterior.curve, posterior.recent
    end = max(len(curve) - 1 - posterior.lag, 0)
    first_case = int(np.argmax(np.append(curve.counts > 0, True)))
    # The reports of `end` show the infections of so many steps before.
    unseen = min(round(posterior.delay_days / curve.step_days), end)
    backs = np.flatnonzero(~np.isnan(coordinates[: max(len(coordinates) - unseen, 0), 0]))[::-1]
    backs = backs[end - backs >= max(first_case, unseen)]
    lower, median, upper = np.split(coordinates[backs], 3, axis=1)

    spread = np.where(_SCORES < 0, median - lower, upper - median)
    rt = rt_from(ReportEncoding.growth_of(median + spread * _SCORES), recent.periods)
    # A fall that is too steep for a logarithm is also steeper than any recovery allows.
    growth = np.log(np.maximum(1 + ReportEncoding.growth_of(coordinates[backs]), MIN_RT))
    towards_zero = np.where(median > 0, median - lower, upper - median) + 1e-9
    chances = ndtr(ndtri(INTERVAL[2]) * median / towards_zero)[:, 0]
    if IMPORTED in curve.companions:
        ends = Origins(np.zeros_like(backs), end - backs)
        streams = Streams.of_seed(posterior.seed).split(len(backs) * PERIOD_DRAWS)
        rt *= local_shares(Panel.of(curve), ends, streams).reshape(rt.shape) if len(backs) else 1
        chances = np.mean(rt > 1, axis=1)

    steps = np.arange(min(unseen, len(coordinates) - 1), -1, -1)
    return RtSeries(
        curve,
        np.r_[end - unseen - backs, end - steps],
        np.vstack([interval_of(np.maximum(rt, MIN_RT)), recent.rt[-len(steps) :]]),
        np.vstack([growth, recent.growth[-len(steps) :]]),
        np.append(chances, recent.chance_of_growth[-len(steps) :]),
    )
