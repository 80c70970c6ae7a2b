"""Forecast tasks: a mechanistic forecast, the features beside it, and the outcome if known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from abm_sandwich.data.panel import Array, Origins, Panel, Positions
from abm_sandwich.forecasting.hindcast import Hindcast
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.heads.features import FeatureBuilder
from abm_sandwich.heads.levels import Levels
from abm_sandwich.heads.shapes import Features

Singles = NDArray[np.float32]

# Past forecasts need only their centre and spread, which few draws give.
PAST_DRAWS = 48
_FEATURE_LIMIT = 8
# The mean of the highest quarter of a standard normal.
_QUARTER_MEAN = 1.2711


@dataclass(frozen=True, eq=False)
class Mechanistic:
    """A mechanistic model's forecasts from the last usable reports, `ends`.

    `logs` (forecasts, steps, 3) are the means of log(1 + count) over the lowest quarter, the middle
    half and the highest quarter of its distribution, `steps` (forecasts, steps) points later.
    """

    ends: Origins
    steps: Positions
    logs: Array

    @classmethod
    def of(cls, hindcasts: Iterable[Hindcast]) -> Mechanistic:
        """Summarise the trajectories of hindcasts, in order."""
        parts = []
        for done in hindcasts:
            origins, lags, paths = (
                done.origins,
                done.lags,
                done.trajectories.paths,
            )
            steps = lags[:, None] + np.arange(1, paths.shape[2] + 1)
            logs = quartile_means(np.moveaxis(paths, 0, -1))
            parts.append((origins.rows, origins.positions - lags, steps, logs))
        rows, positions, steps, logs = map(np.concatenate, zip(*parts, strict=True))
        return cls(Origins(rows, positions), steps, logs)

    def at_steps(self, columns: Positions) -> Mechanistic:
        """Keep only the `columns` (forecasts, some) of the steps."""
        rows = np.arange(len(self.steps))[:, None]
        return Mechanistic(self.ends, self.steps[rows, columns], self.logs[rows, columns])


def quartile_means(samples: NDArray[np.floating]) -> Array:
    """Average log(1 + count) over the lowest quarter, middle half and highest quarter.

    The last axis of `samples` runs over equally likely draws, and that of the result has length 3.
    """
    logs, quarter = np.log1p(np.sort(samples), dtype=float), round(samples.shape[-1] / 4)
    return np.stack([part.mean(axis=-1) for part in np.split(logs, [quarter, -quarter], -1)], -1)


@dataclass(frozen=True, eq=False)
class Tasks:
    """Forecasts for the heads to make, each for several steps.

    `features` are (forecasts, `names`) and `step_features` (forecasts, steps, `step_names`).
    `level` is log(1 + the present count). Relative to it, and in the same logs, are the
    `mechanistic` forecast (forecasts, steps, 3), the year's `highest` level, and the `outcome`
    (forecasts, steps), which is NaN where it is not known. `days` are those of the last reports.
    """

    names: tuple[str, ...]
    step_names: tuple[str, ...]
    features: Singles
    step_features: Singles
    mechanistic: Singles
    level: Array
    highest: Singles
    outcome: Singles
    days: Positions

    @classmethod
    def of(
        cls,
        panel: Panel,
        mechanistic: Mechanistic,
        disease: str | None = None,
        covariates: Mapping[str, tuple[float, float]] | None = None,
        levels: Levels | None = None,
    ) -> Tasks:
        """Compute the features and outcomes of a mechanistic model's forecasts of a panel.

        `covariates` give the mean and spread of each covariate that the heads take.
        """
        ends, steps = mechanistic.ends, mechanistic.steps
        builder = FeatureBuilder(panel, levels or Levels.of(panel), ends)
        features = builder.at_origin(disease) | builder.covariates(covariates or {})
        step_features, level = builder.at_steps(steps), builder.level
        return cls(
            names=tuple(features),
            step_names=tuple(step_features),
            features=_table(features),
            step_features=_table(step_features),
            mechanistic=(mechanistic.logs - level[:, None, None]).astype(np.float32),
            level=level,
            highest=(builder.highest - level).astype(np.float32),
            outcome=(np.log1p(panel.at(ends, steps)) - level[:, None]).astype(np.float32),
            days=panel.days[ends.positions],
        )

    @classmethod
    def joined(cls, parts: Sequence[Tasks]) -> Tasks:
        """Concatenate tasks that have the same features."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(p, name) for p in parts]) for name in _ARRAYS
        }
        return replace(parts[0], **arrays)

    def __len__(self) -> int:
        return len(self.level)

    def __getitem__(self, chosen: Any) -> Tasks:
        return replace(self, **{name: getattr(self, name)[chosen] for name in _ARRAYS})

    def without(self, *groups: str) -> Tasks:
        """Hide these groups of features, by setting them to 0."""
        return replace(
            self,
            features=self.features * ~in_groups(self.names, groups),
            step_features=self.step_features * ~in_groups(self.step_names, groups),
        )

    @property
    def mechanistic_quantiles(self) -> Array:
        """The mechanistic forecast as 23 changes: a two-piece normal with its centre and reach."""
        low, centre, high = np.split(self.mechanistic.astype(float), 3, axis=2)
        scores = ndtri(LEVELS) / _QUARTER_MEAN
        return centre + scores * np.where(scores < 0, centre - low, high - centre)

    def as_counts(self, changes: NDArray[np.floating]) -> Array:
        """Turn predicted changes (forecasts, steps, levels) into counts."""
        return np.maximum(np.expm1(np.minimum(self.level[:, None, None] + changes, 30)), 0)


_ARRAYS = [entry.name for entry in fields(Tasks)][2:]


def in_groups(names: Sequence[str], groups: Sequence[str]) -> NDArray[np.bool]:
    """Mark the feature names that belong to any of the `groups`."""
    return np.array([name.partition(":")[0] in groups for name in names])


def _table(features: Features) -> Singles:
    table = np.stack(list(features.values()), axis=-1, dtype=np.float32)
    return np.nan_to_num(table, posinf=0, neginf=0).clip(-_FEATURE_LIMIT, _FEATURE_LIMIT)
