"""One series' paths under each model and scenario, from the ABM's runs and their corrections."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.scales import Scale
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.effects import Effect
from abm_sandwich.forecasting.trajectories import Array, Trajectories
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.scenarios import BASELINE, UNCHANGED

ByScenario = dict[str, Trajectories]

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_NEXT_TO_NONE = 1e-9


@dataclass(frozen=True, eq=False)
class Scenario:
    """The ABM's `trajectories` under `interventions`, paired draw by draw with the baseline's.

    `doses` (draws, series) are those that are given in each series' location, if any are.
    """

    interventions: tuple[Action, ...]
    trajectories: Trajectories
    doses: Array | None = None

    def __getitem__(self, rows: Any) -> Scenario:
        doses = None if self.doses is None else self.doses[:, rows]
        return Scenario(self.interventions, self.trajectories[rows], doses)


@dataclass(frozen=True, eq=False, repr=False)
class SeriesPaths:
    """What decides the paths of the days or weeks after a `curve`.

    `abm` holds the ABM's own, and `scenarios` those under interventions. `corrections` hold the
    quantiles (horizon, 23) to which each model moves the ABM's draws, or None where it leaves them
    as they are. Corrected paths are too large to keep, and are made again when they are needed.

    `nowcast` (draws, K) holds what the last K counts will become, if earlier snapshots tell. Each
    path carries its own draw's departure from the median. A share or a rate has a `scale`, on which
    the ABM and the heads count it. A total of places has `parts`: its best paths are `parts_ratio`
    times their sum. An age group is one of some `ages`, which share out their total's paths.
    """

    curve: Epicurve
    abm: Trajectories
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    corrections: Mapping[str, Array | None] = field(default_factory=dict)
    nowcast: Array = field(default_factory=lambda: np.empty((0, 0)))
    scale: Scale | None = None
    parts: tuple[SeriesPaths, ...] = ()
    parts_ratio: float = 1.0
    ages: AgeGroups | None = None

    @property
    def horizon(self) -> int:
        """The number of days or weeks that are forecast."""
        return int(self.abm.paths.shape[2])

    @property
    def planned(self) -> list[str]:
        """The names of the scenarios that were asked for."""
        return [name for name in self.scenarios if name != UNCHANGED]

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models: "abm", each head, and their blend "sandwich"."""
        return ("abm", *self.corrections)

    @property
    def best(self) -> str:
        """The name of the model that is reported: "sandwich" if there is one, or else "abm"."""
        return "sandwich" if "sandwich" in self.corrections else "abm"

    def trajectories(self, model: str | None = None) -> ByScenario:
        """Return a model's paths by scenario, with "baseline" for no intervention.

        A head has no input for an action, so the ABM's effect is carried over to its paths.
        "unchanged_contacts" is the ABM's own, since the heads have learned that growth slows.
        """
        [(_, _, scenarios)] = paths_of([self], [model or self.best])
        return scenarios

    def require(self, scenario: str) -> None:
        """Raise an error unless the forecast has this scenario."""
        if scenario not in (names := [BASELINE, *self.scenarios]):
            raise InputError(
                f"{self.curve.location} has no scenario {scenario!r}; it has {', '.join(names)}. "
                "Pass interventions= or scenarios= to get one."
            )

    def is_summed(self, model: str) -> bool:
        """Say whether a model's paths are the sum of the parts'.

        The reported model's are. So are all under plans, which act place by place.
        """
        is_corrected = self.corrections.get(self.best) is not None
        return bool(self.parts and (model == self.best or self.planned or not is_corrected))

    def counted(self, models: Sequence[str]) -> Iterator[ByScenario]:
        """Yield each model's paths in counts, before age groups are made to add up."""
        ranks, best = None, self.corrections.get(self.best)
        effects: dict[str, Effect] = {}
        sums = self._sums_of_parts([model for model in models if self.is_summed(model)])
        for model in models:
            quantiles = self.corrections.get(model)
            if model in sums:
                scenarios = sums.pop(model)
            elif quantiles is None:
                scenarios = {name: self._simulated(name) for name in (BASELINE, *self.planned)}
            else:
                if ranks is None or best is None:
                    ranks = self.abm.ranks((quantiles if best is None else best)[None])
                    effects = {
                        n: Effect(self.abm, self.scenarios[n].trajectories) for n in self.planned
                    }
                baseline = self.abm.with_quantiles(quantiles[None], ranks)
                scenarios = {BASELINE: baseline} | {n: e.on(baseline) for n, e in effects.items()}
                scenarios = {name: self._after_nowcast(paths) for name, paths in scenarios.items()}
            if UNCHANGED in self.scenarios:
                scenarios[UNCHANGED] = self._simulated(UNCHANGED)
            yield scenarios

    def _simulated(self, scenario: str) -> Trajectories:
        own = self.abm if scenario == BASELINE else self.scenarios[scenario].trajectories
        return self._after_nowcast(replace(own, paths=own.paths.astype(np.float32)))

    def _sums_of_parts(self, models: Sequence[str]) -> dict[str, ByScenario]:
        names, sums = (BASELINE, *self.planned), defaultdict[tuple[str, str], Any](float)
        for part in self.parts if models else ():
            for model, scenarios in zip(models, part.counted(models), strict=True):
                for name in names:
                    sums[model, name] += self.parts_ratio * scenarios[name].paths.astype(float)
        return {m: {n: replace(self.abm, paths=sums[m, n].round()) for n in names} for m in models}

    def _after_nowcast(self, paths: Trajectories) -> Trajectories:
        """Scale each path by its nowcast draw's last week, relative to the median draw's."""
        if not self.nowcast.size:
            return paths
        nowcast = self.nowcast if self.scale is None else self.scale.to_counts(self.nowcast)
        last_week = np.nansum(nowcast[:, -(7 // self.curve.step_days) :], axis=1) + 1
        departure = (last_week / np.median(last_week))[:, None, None]
        return paths.times(departure)


@dataclass(frozen=True, eq=False)
class AgeGroups:
    """The `groups` of one location and stream, with any unknown ages, and their `total`.

    In a total of places, a group's paths are the sum of that group's in the `places`.
    """

    total: SeriesPaths
    groups: tuple[SeriesPaths, ...]
    places: tuple[AgeGroups, ...] = ()

    def counted(self, models: Sequence[str]) -> Iterator[dict[str, ByScenario]]:
        """Yield each model's paths by age group, which add up to the total's on every path.

        The total has more cases to go by than any group, so it stands, and the groups' own paths
        tell how it is shared out.
        """
        series = [each.counted(models) for each in (self.total, *self.groups)]
        for model, total, *groups in zip(models, *series, strict=True):
            if self.places and self.total.is_summed(model):
                self._sum_places(model, groups)
            baselines = [group[BASELINE].paths for group in groups]
            own = _by_step(baselines if self.total.planned else [])
            apportion(total[BASELINE].paths, baselines)
            for name in [n for n in total if n != BASELINE and all(n in group for group in groups)]:
                parts = [group[name].paths for group in groups]
                if name != UNCHANGED:
                    _share_effect(total[BASELINE].paths, total[name].paths, own, baselines, parts)
                apportion(total[name].paths, parts)
            yield {own.curve.age_group: g for own, g in zip(self.groups, groups, strict=True)}

    def _sum_places(self, model: str, groups: Sequence[ByScenario]) -> None:
        """Put the sums over the places in the stead of the `groups`' own paths."""
        sums: dict[tuple[str, str], Any] = defaultdict(float)
        for place in self.places:
            [by_age] = place.counted([model])
            for age, name in product(by_age, (BASELINE, *self.total.planned)):
                sums[age, name] += by_age[age][name].paths
        for own, group in zip(self.groups, groups, strict=True):
            for name in (BASELINE, *self.total.planned):
                group[name] = replace(group[name], paths=sums[own.curve.age_group, name])


def _share_effect(
    baseline: Array,
    planned: Array,
    own: NDArray[np.float32],
    shared: Sequence[Array],
    parts: Sequence[Array],
) -> None:
    """Make the groups' `parts` under a plan, in place, avert about what their total does.

    Their baselines were their `own`, and are now `shared` out. What the total averts beyond them
    goes to the groups that the plan affects. By their sizes, a plan for one would seem to help all.
    A group that has too few cases at a step to give up its share owes the rest to the next step.
    """
    whole, planned = own.sum(axis=0), planned.T
    effects = own - _by_step(parts)
    effects *= np.divide(baseline.T, whole, out=np.ones_like(whole), where=whole > 0)
    rest = (baseline.T - planned - effects.sum(axis=0)).astype(own.dtype)
    due = _by_step(shared) - effects
    sizes, owed = np.zeros((2, *due[:, 0].shape), own.dtype)
    for step, counts in enumerate(due.swapaxes(0, 1)):
        sizes += np.abs(effects[:, step])
        owed += counts - sizes * (rest[step] / np.maximum(sizes.sum(axis=0), 1))
        np.maximum(owed, 0, out=counts)
        counts *= planned[step] / np.maximum(counts.sum(axis=0), _NEXT_TO_NONE)
        owed -= counts
    for part, counts in zip(parts, due, strict=True):
        part[:] = counts.T


def _by_step(groups: Sequence[Array]) -> NDArray[np.float32]:
    """Stack the groups' paths as (groups, steps, series, draws)."""
    return np.array([paths.T for paths in groups], np.float32)


def apportion(total: Array, parts: Sequence[Array]) -> None:
    """Share whole `total` counts (draws, …) among `parts` of that shape, in place, by their sizes.

    Where no part has a case, their means decide. Each draw rounds at a point of its own, so that
    small parts get their due on average. Parts that add up already stay as they are.
    """
    whole = reduce(partial(np.add, dtype=float), parts)
    if (is_empty := (whole == 0) & (total > 0)).any():
        for part in parts:
            np.copyto(part, part.mean(axis=0) + _NEXT_TO_NONE, where=is_empty)
        whole = reduce(partial(np.add, dtype=float), parts)
    offsets = (np.arange(len(total)) * _GOLDEN_RATIO + 0.5) % 1
    scale = total / np.where(whole > 0, whole, 1).astype(float)
    edge, given, upto = (np.zeros_like(scale) for _ in range(3))
    edge += offsets.reshape(-1, *[1] * (total.ndim - 1))
    for part in parts[:-1]:
        edge += np.multiply(part, scale, out=upto)
        np.subtract(np.floor(edge, out=upto), given, out=part)
        given, upto = upto, given
    np.subtract(total, given, out=parts[-1])


def paths_of(
    series: Sequence[SeriesPaths], models: Sequence[str]
) -> Iterator[tuple[int, str, ByScenario]]:
    """Yield (position, model, paths by scenario) for each series and model, in the series' units.

    Age groups that stand next to each other are worked out together.
    """
    for model in set(models) - set(known := series[0].models):
        raise InputError(f"There is no model {model!r}; there are {', '.join(known)}.")
    for ages, run in groupby(range(len(series)), lambda position: series[position].ages):
        positions = list(run)
        if ages is None:
            for position in positions:
                for model, paths in zip(models, series[position].counted(models), strict=True):
                    yield position, model, _in_units(paths, series[position].scale)
            continue
        for model, by_age in zip(models, ages.counted(models), strict=True):
            for position in positions:
                own = series[position]
                yield position, model, _in_units(by_age[own.curve.age_group], own.scale)


def _in_units(scenarios: ByScenario, scale: Scale | None) -> ByScenario:
    if scale is None:
        return scenarios
    return {name: replace(t, paths=scale.to_values(t.paths)) for name, t in scenarios.items()}
