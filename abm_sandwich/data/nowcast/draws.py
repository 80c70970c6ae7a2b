"""Draw what the recent counts will become."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.incomplete import weekly_changes
from abm_sandwich.data.keys import by_stream, key_columns, series_name
from abm_sandwich.data.nowcast.errors import error_draws
from abm_sandwich.data.nowcast.replays import replayed
from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.snapshots import Snapshots, up_to_last_report
from abm_sandwich.data.vintages import Floats, JoinedVintages, last_day_number, last_days, on_days

# A date that no release has covered may differ from the week before as much as these weeks did.
_RECENT_WEEKS = 8


def eventual_counts(
    curves: Sequence[Epicurve],
    earlier: Sequence[Sequence[Epicurve]],
    *,
    draws: int = 1000,
    seed: int = 0,
) -> Floats:
    """Draw jointly the eventual counts (draws, series, K) of the last K steps.

    The last column is the latest date of any curve, and a count that is missing stays NaN. K
    reaches as far back as the `earlier` snapshots show revisions, and is 0 if they show none.
    Snapshots from after the curves' date are ignored. Each stream has its own delays, and is
    nowcast as it would be alone.
    """
    return eventual_counts_and_notes(curves, earlier, draws, seed)[0]


def eventual_counts_and_notes(
    curves: Sequence[Epicurve], earlier: Sequence[Sequence[Epicurve]], draws: int, seed: int
) -> tuple[Floats, tuple[str, ...]]:
    """Return the `eventual_counts`, and a note on any series whose newest release was skipped."""
    end, step = last_day_number(curves), curves[0].step_days
    row_of = {curve.key: row for row, curve in enumerate(curves)}
    revised, skipped = [], list[Epicurve]()
    for own, releases in _with_releases(curves, earlier):
        triangle = Triangle.of(own, releases)
        if (drawn := _stream_draws(own, triangle, draws, np.random.default_rng(seed))).size:
            reach = (end - last_day_number(own)) // step + drawn.shape[2]
            rows = slice(None) if own is curves else [row_of[curve.key] for curve in own]
            revised.append((rows, reach, drawn))
            skipped += compress(own, triangle.skipped)
    steps = max((reach for _, reach, _ in revised), default=0)
    eventual = np.tile(on_days(curves, last_days(curves, steps)), (draws, 1, 1))
    for rows, reach, drawn in revised:
        eventual[:, rows, steps - reach : steps - reach + drawn.shape[2]] = drawn
    if not skipped:
        return eventual, ()
    columns = key_columns(curves)
    names = listing(series_name(curve, columns) for curve in skipped)
    return eventual, (
        f"The newest release adds nothing{f' for {names}' * (len(skipped) < len(curves))}, so it "
        "is taken as skipped, as on a holiday. The nowcast rests on the release before it.",
    )


def _with_releases(
    curves: Sequence[Epicurve], earlier: Sequence[Sequence[Epicurve]]
) -> list[tuple[Sequence[Epicurve], Snapshots]]:
    """Pair each stream's curves with its own earlier releases, if it has any."""
    if not len(earlier):
        return []
    snapshots = earlier if isinstance(earlier, Snapshots) else Snapshots.of(earlier)
    streams = by_stream(curves)
    if len(streams) == 1 and not isinstance(snapshots.vintages, JoinedVintages):
        return [(curves, snapshots)]
    pairs = [(up_to_last_report(streams.get(n, [])), r) for n, r in snapshots.by_stream().items()]
    return [(own, releases) for own, releases in pairs if own and releases]


def _stream_draws(
    curves: Sequence[Epicurve], triangle: Triangle, draws: int, rng: np.random.Generator
) -> Floats:
    """The eventual counts (draws, series, steps) of one stream's last steps."""
    open_ages, skipped = triangle.counts.shape[2] - 1, triangle.skipped
    ages = min(open_ages + skipped.max(), triangle.youngest + triangle.steps)
    if not open_ages or ages <= triangle.youngest:
        return np.empty((draws, len(curves), 0))
    step, week = triangle.step_days, 7 // triangle.step_days
    days = last_days(curves, open_ages + skipped.max() + (_RECENT_WEEKS + 1) * week)
    reported = on_days(curves, days + triangle.youngest * step)[:, ::-1]
    eventual = np.tile(reported[:, : open_ages + skipped.max() + 2 * week], (draws, 1, 1))
    for behind in np.unique(skipped):
        rows = skipped == behind
        known = triangle.counts[: len(triangle.counts) - behind].copy()
        known[-1, skipped > behind] = np.nan
        then = replace(triangle, counts=known)
        record = replayed(then)
        drawn = error_draws(then, record, draws, rng) + record.eventual[-1]
        eventual[:, rows, behind : behind + open_ages] = drawn[:, rows, :open_ages]
        if behind:
            best = reported[rows, behind : behind + open_ages + _RECENT_WEEKS * week]
            best[:, :open_ages] = record.eventual[-1, rows, :open_ages].clip(0)
            changes = weekly_changes(best[:, _RECENT_WEEKS * week :: -1], week, triangle.unit)
            eventual[:, rows] = _carried_on(eventual[:, rows], behind, week, changes, rng)
    shown = np.s_[..., triangle.youngest : ages]
    eventual, reported = eventual[shown], reported[shown]
    ever_falls = (triangle.outcomes[0] < triangle.counts).any()
    eventual = np.where(np.isnan(eventual), reported, eventual)
    np.clip(eventual, reported * (not ever_falls), curves[0].upper_bound, out=eventual)
    return (eventual.round() if triangle.unit == 1 else eventual)[..., ::-1]


def _carried_on(
    by_age: Floats, unseen: int, week: int, changes: Floats, rng: np.random.Generator
) -> Floats:
    """Fill the `unseen` youngest ages from a week before, by changes like the past `changes`.

    They come from Student's t with the past ones' covariance. A daily series is only days behind,
    so it also keeps the weekly growth of its last three days.
    """
    draws, seen = len(by_age), np.maximum((~np.isnan(changes)).sum(axis=1), 1)
    latest, before = (by_age[..., age : age + week // 2].sum(-1) for age in (unseen, unseen + week))
    growth = np.nan_to_num(np.log((latest.clip(0) + 1) / (before.clip(0) + 1)))
    for age in range(unseen)[::-1]:
        noise = rng.standard_normal((draws, changes.shape[1])) @ np.nan_to_num(changes).T
        noise /= np.sqrt(seen * rng.chisquare(_RECENT_WEEKS, (draws, 1)) / _RECENT_WEEKS)
        by_age[..., age] = by_age[..., age + week] * np.exp(growth + noise)
    return by_age
