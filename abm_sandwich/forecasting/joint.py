"""Making forecasts add up: places to their total, and age groups to theirs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.totals import RECENT_STEPS, Total, error_correlation, find_totals
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.paths import AgeGroups
from abm_sandwich.forecasting.trajectories import Array
from abm_sandwich.model.age_groups import ALL_AGES

# Age groups that miss their total by more than this are a selection of ages. Suppressed counts and
# a few of unknown age leave a smaller gap.
AGE_TOLERANCE = 0.1
# Paths are paired by their first month, which is what most users sum.
_PAIRED_DAYS = 28


def added_up(
    forecasts: Sequence[Forecast], counted: Panel, seed: int
) -> tuple[list[Forecast], list[str]]:
    """Make the forecasts of the `counted` curves add up on every path as those curves do.

    A location that is the total of the others is forecast as their sum, and gets a note. Age groups
    share out the forecast of their total. The forecasts' draws are reordered in place.
    """
    forecasts, totals, notes = list(forecasts), find_totals(counted), []
    if totals:
        _pair_draws(forecasts, counted, totals[0], seed)
    for total in totals:
        whole = forecasts[total.row] = _as_sum(forecasts, total)
        relation = "sum" if whole.scale is None else "weighted mean"
        name = whole.curve.location
        notes.append(f"{name} is the {relation} of the other locations, and is forecast as such.")
    for groups, ages in _age_groups(forecasts, counted, totals):
        for row in groups:
            forecasts[row] = replace(forecasts[row], ages=ages)
    return forecasts, list(dict.fromkeys(notes))


def _age_groups(
    forecasts: Sequence[Forecast], counted: Panel, totals: Sequence[Total]
) -> Iterable[tuple[list[int], AgeGroups]]:
    """Find the age groups that make up a total, and return them after their rows."""
    found = {}
    for rows in rows_by(counted, "location", "stream").values():
        groups = [row for row in rows if counted[row].age_group != ALL_AGES]
        for row in rows:
            if groups and row not in groups and _make_up(counted, groups, row):
                found[row] = groups, AgeGroups(forecasts[row], tuple(forecasts[g] for g in groups))
    names = {row: {counted[g].age_group for g in groups} for row, (groups, _) in found.items()}
    for total in (total for total in totals if total.row in found):
        if all(names.get(part) == names[total.row] for part in total.parts):
            groups, ages = found[total.row]
            alone = tuple(replace(group, parts=()) for group in ages.groups)
            places = tuple(found[part][1] for part in total.parts)
            found[total.row] = groups, AgeGroups(ages.total, alone, places)
    return found.values()


def _make_up(counted: Panel, groups: Sequence[int], total: int) -> bool:
    """Say whether the recent counts of some age groups make up their total."""
    counts = counted.counts[[total, *groups], -RECENT_STEPS:]
    counts = counts[:, ~np.isnan(counts[0]) & ~np.isnan(counts[1:]).all(axis=0)]
    return bool(abs(np.nansum(counts[1:]) - counts[0].sum()) <= AGE_TOLERANCE * counts[0].sum())


def _as_sum(forecasts: Sequence[Forecast], total: Total) -> Forecast:
    parts = tuple(forecasts[row] for row in total.parts)
    scenarios = dict(forecasts[total.row].scenarios)
    for name in parts[0].planned:
        given = [doses for part in parts if (doses := part.scenarios[name].doses) is not None]
        scenarios[name] = replace(scenarios[name], doses=np.sum(given, axis=0) if given else None)
    whole = replace(forecasts[total.row], scenarios=scenarios, parts=parts, parts_ratio=total.ratio)
    if not whole.nowcast.size or whole.scale is not None:
        return whole
    summed = (total.ratio * np.sum([part.nowcast for part in parts], axis=0)).round()
    return replace(whole, nowcast=np.where(np.isnan(summed), whole.nowcast, summed))


def _pair_draws(forecasts: Sequence[Forecast], counted: Panel, total: Total, seed: int) -> None:
    """Put the parts' draws in an order in which high ones meet as often as past errors did.

    Each location was simulated alone, whereas real forecasts err together. No path changes, and
    all the series of a location keep the same order.
    """
    parts = [forecasts[row] for row in total.parts]
    rng = np.random.default_rng([seed, len(parts)])
    correlation = error_correlation([counted[row] for row in total.parts])
    # Paths are paired by one number each, which holds only part of each step's rank.
    heights, shares = zip(*map(_height_of_paths, parts), strict=True)
    correlation = min(correlation / np.mean(shares), 1)
    common = np.sqrt(correlation) * rng.standard_normal(len(parts[0].abm.paths))
    by_location = rows_by(counted, "location")
    for part, height in zip(parts, heights, strict=True):
        wanted = common + np.sqrt(1 - correlation) * rng.standard_normal(common.size)
        order = height.argsort()[_ranks(wanted)]
        for row in by_location[part.curve.location,]:
            scenarios = forecasts[row].scenarios.values()
            draws = [forecasts[row].abm.paths, *(each.trajectories.paths for each in scenarios)]
            for values in draws + [each.doses for each in scenarios if each.doses is not None]:
                values[:] = values[order]


def _height_of_paths(forecast: Forecast) -> tuple[Array, float]:
    """One number a path, and the share of the first month's ranks' variance that one can hold."""
    ranks = _ranks(forecast.abm.paths[:, 0])
    month = ranks[:, : _PAIRED_DAYS // forecast.curve.step_days]
    correlations = np.atleast_2d(np.corrcoef(month.T))
    share = float(np.linalg.eigvalsh(correlations)[-1] / len(correlations))
    return ranks @ (1 / np.arange(1, forecast.horizon + 1)), share


def _ranks(draws: Array) -> np.ndarray:
    order = draws.astype(float).argsort(axis=0)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks.T, order.T, np.arange(len(draws)), -1)
    return ranks
