"""What correctors of format 1 know at a forecast's origin. Nothing here looks past that origin.

Levels are in logs and relative to the present one, so features are free of scale. A feature is
named "group: what", is of the order of 1, and is 0 where it cannot be known.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.stored.corrector_counts import (
    YEAR_DAYS,
    Array,
    Counts,
    Levels,
    Positions,
    forward_filled,
    isolated_outliers,
    lagged,
    weekly_means,
)
from abm_sandwich.stored.corrector_shapes import (
    LAGS,
    MOST_WEEKS_AHEAD,
    WEEKS_IN_YEARS,
    Features,
    correlation,
    earlier_year_changes,
    earlier_year_features,
    known_mean,
    squashed,
    trend_features,
    wave_features,
)

DISEASES = ("flu", "covid", "rsv", "measles", "pertussis", "mpox", "dengue", "ebola")
# Days from 1 January around which the holidays that end the year change contacts and reports.
HOLIDAYS = (-36, -11, -4, 3, 10, 17)


@dataclass(frozen=True, eq=False)
class FeatureBuilder:
    """Computes features from a panel as it stood at the last reports, `ends`, of some `rows`."""

    panel: Counts
    rows: Positions
    ends: Positions

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.panel)

    @cached_property
    def level(self) -> Array:
        """The present level, log(1 + the last week's mean count). Heads give its change."""
        return self._recent[:, -1]

    @cached_property
    def highest(self) -> Array:
        """The highest level of the last year."""
        return np.fmax(np.fmax.reduce(self._own_weeks[:, :52], axis=1) + self.level, self.level)

    def at_origin(self, disease: str | None) -> Features:
        """Compute the features that all steps of a forecast share, each (forecasts,)."""
        features = self._own() | self._others() | self._population()
        features |= earlier_year_features("years", self._own_weeks)
        features |= earlier_year_features("others' years", self._other_weeks)
        days = self.panel.days[self.ends]
        for turns in (1, 2):
            angle = 2 * np.pi * turns * days / YEAR_DAYS
            features[f"season: sine {turns}"] = np.sin(angle) * self.panel.is_dated
            features[f"season: cosine {turns}"] = np.cos(angle) * self.panel.is_dated
        features |= self._holidays(days)
        return features | {
            f"disease: {name}": np.full(len(days), name == disease) for name in DISEASES
        }

    def at_steps(self, steps: Positions) -> Features:
        """Compute the features of the points `steps` (forecasts, steps) after the last report."""
        weeks = steps / self.panel.week
        features = {"step: log weeks": np.log(weeks), "step: root of weeks": np.sqrt(weeks) / 2}
        features["step: first"] = 1 / steps
        if self.panel.step_days == 1:
            # The window is whole weeks, so a step's weekday is that of its point `step` − 1.
            weekdays = self._weekday_residuals.reshape(len(steps), -1, 7)
            recent = {"last week": weekdays[:, -1], "week before": weekdays[:, -2]}
            recent |= {"month": weekdays[:, -4:].mean(axis=1), "all": known_mean(weekdays, axis=1)}
            for name, pattern in recent.items():
                features[f"step: weekday, {name}"] = np.take_along_axis(pattern, (steps - 1) % 7, 1)
        ahead = np.minimum(np.round(weeks), MOST_WEEKS_AHEAD).astype(int)
        features |= earlier_year_changes("years", self._own_weeks, ahead)
        features |= earlier_year_changes("others' years", self._other_weeks, ahead)
        days = self.panel.days[self.ends][:, None] + steps * self.panel.step_days
        return features | self._holidays(days)

    def covariates(self, scales: Mapping[str, tuple[float, float]]) -> Features:
        """Compute each covariate's last value and weekly change, given its (mean, spread)."""
        features = {}
        for name, (mean, spread) in scales.items():
            # A series of the history may lack it.
            table = self.panel.covariates.get(name, self.panel.counts * np.nan)
            values = self._before(8 * self.panel.week, table)
            last, before = forward_filled((values - mean) / spread)[:, [-1, -1 - self.panel.week]].T
            features[f"covariate: {name}"] = np.clip(last, -4, 4)
            features[f"covariate: change of {name}"] = np.clip(last - before, -4, 4)
        return features

    @cached_property
    def _counts(self) -> Array:
        """The recent counts, without the outliers that calibration sets aside too."""
        points = LAGS[self.panel.step_days][-1] + 2 * self.panel.week
        counts = self._before(points, self.panel.counts)
        outliers = isolated_outliers(counts, self.panel.step_days)
        outliers[:, -1] = False
        return np.where(outliers, np.nan, counts)

    @cached_property
    def _recent(self) -> Array:
        return forward_filled(np.log1p(weekly_means(self._counts, self.panel.week)))

    @cached_property
    def _weekday_residuals(self) -> Array:
        """Each daily count over the mean of the week around it, in logs."""
        around = np.pad(self._recent[:, 3:], ((0, 0), (0, 3)), mode="edge")
        return np.clip(np.log1p(self._counts) - around, -4, 2)

    @cached_property
    def _own_weeks(self) -> Array:
        return self._weeks_back(self.levels.own) - self.level[:, None]

    @cached_property
    def _other_weeks(self) -> Array:
        weeks = self._weeks_back(self.levels.others)
        return np.where(self._now(self.levels.reporting)[:, None] > 0, weeks - weeks[:, :1], np.nan)

    def _weeks_back(self, table: Array) -> Array:
        """The values 0, 1, 2, … weeks before the last report."""
        return self.panel.at(
            self.rows, self.ends, -self.panel.week * np.arange(WEEKS_IN_YEARS[-1] + 10), table
        )

    def _before(self, points: int, table: Array) -> Array:
        return self.panel.at(self.rows, self.ends, np.arange(1 - points, 1), table)

    def _now(self, table: Array) -> Array:
        return table[self.rows, self.ends]

    def _own(self) -> Features:
        counts, week = self._counts, self.panel.week
        features = trend_features("own", self._recent, self.panel.step_days)
        features |= wave_features("own", self._own_weeks)
        logs, reported = np.log1p(counts), ~np.isnan(counts)
        change = logs - lagged(logs, week)
        bends = np.abs(change - lagged(change, 1))
        for name, points in {"month": 4 * week, "all": counts.shape[1]}.items():
            bend = known_mean(bends[:, -points:], axis=1)
            features[f"own: roughness, {name}"] = np.log(bend + 0.02) / 2 + 1
            features[f"own: roughness over chance, {name}"] = np.log(
                (bend + 0.02) / (known_mean(1 / np.sqrt(counts[:, -points:] + 1), axis=1) + 0.01)
            )
            features[f"own: reported, {name}"] = reported[:, -points:].mean(axis=1)
            features[f"own: zeros, {name}"] = (counts[:, -points:] == 0).mean(axis=1)
        if week > 1:
            for day in range(1, 15):
                features[f"own: day {day}"] = squashed(logs[:, -day] - self.level) / 2
            for day in range(1, 8):
                features[f"own: day {day} over a week before"] = squashed(change[:, -day]) / 2
        weeks_old = (~np.isnan(self._own_weeks)).sum(axis=1)
        return features | {
            "own: size": self.level / 3 - 1,
            "own: chance": 2 * np.exp(-self.level / 2),
            "own: age": np.log(np.minimum(weeks_old, 60)) - 3,
            "own: youth": 4 / np.sqrt(reported.sum(axis=1) + 3),
        }

    def _others(self) -> Features:
        levels, week = self.levels, self.panel.week
        count = self._now(levels.reporting)
        recent = self._before(self._counts.shape[1], levels.others)
        features = trend_features("others", recent, self.panel.step_days)
        features |= wave_features("others", self._other_weeks)
        own, others = self._own_weeks, self._other_weeks
        for weeks in (8, 26, 104):
            features[f"others: own lead, {weeks} weeks"] = known_mean(
                (others - own)[:, :weeks], axis=1
            )
            changes = (series[:, :weeks] - series[:, 2 : weeks + 2] for series in (own, others))
            features[f"others: likeness, {weeks} weeks"] = correlation(*changes)
        rising = self.panel.at(self.rows, self.ends, -week * np.arange(3), levels.rising)
        features |= {f"others: rising, {lag} weeks ago": rising[:, lag] for lag in range(3)}
        features |= {
            "others: any": np.ones(len(count)),
            "others: number": np.log(np.clip(count, 1, 50)) / 2,
            "others: scatter": 3 * self._now(levels.scatter),
            "others: size": self._now(levels.other_size) / 3 - 1,
        }
        return {name: np.where(count > 0, values, 0) for name, values in features.items()}

    def _population(self) -> Features:
        people = np.log(self.panel.populations[self.rows])
        year = np.nansum(np.expm1(self._own_weeks[:, :52] + self.level[:, None]), axis=1)
        return {
            "population: known": np.isfinite(people) * 1.0,
            "population: rate": (self.level - people + np.log(self.panel.week) + 10) / 3,
            "population: reported": 2
            * np.sqrt(np.minimum(self.panel.week * year / np.exp(people), 1)),
        }

    def _holidays(self, days: Positions) -> Features:
        distances = {
            day: (days - day + YEAR_DAYS / 2) % YEAR_DAYS - YEAR_DAYS / 2 for day in HOLIDAYS
        }
        return {
            f"holidays: day {day}": 2
            * np.maximum(1 - np.abs(distance) / 7, 0)
            * self.panel.is_dated
            for day, distance in distances.items()
        }


def as_table(features: Features, names: Sequence[str]) -> NDArray[np.float32]:
    """Put the features of these names side by side, along a last axis."""
    table = np.stack([features[name] for name in names], axis=-1, dtype=np.float32)
    return np.nan_to_num(table, posinf=0, neginf=0).clip(-8, 8)
