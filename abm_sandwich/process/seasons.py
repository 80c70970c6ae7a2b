"""The seasons' effect on contacts, and their place in the calendar."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from abm_sandwich.model.constants import World
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process.state import Array

YEAR_DAYS = 365.2425
# The northern and the southern winter solstice, in days from 1 January.
_SOLSTICES = np.array([-11.0, 171.0])


@dataclass(frozen=True, eq=False)
class Seasons:
    """Multiplies contacts on day t by exp(a·cos θ + a·h·cos(2θ + φ)), with θ = 2π(t − peak)/year.

    a is `seasonality`, h is `half_yearly` and φ is `half_phase`. Day 0 is the first day after a
    state. The `waves` (4, runs) are the coefficients of the cosine and the sine of the yearly wave,
    and of the half-yearly one, in t. They are None where a model has no seasons.
    """

    waves: Array | None

    @classmethod
    def of(cls, values: Values) -> Seasons:
        """Pick the seasons out of a bank's or a posterior's values."""
        if "season_peak" not in values:
            return cls(None)
        peak = 2 * np.pi * values["season_peak"] / YEAR_DAYS
        half, turn = values["half_yearly"], 2 * peak - values["half_phase"]
        waves = [np.cos(peak), np.sin(peak), half * np.cos(turn), half * np.sin(turn)]
        return cls(values["seasonality"] * np.array(waves))

    def to_values(self) -> Values:
        """Undo `of`."""
        if self.waves is None:
            return {}
        cosine, sine, half_cosine, half_sine = self.waves
        size, peak = np.hypot(cosine, sine), np.arctan2(sine, cosine)
        return {
            "seasonality": size,
            "season_peak": peak * YEAR_DAYS / (2 * np.pi),
            "half_yearly": np.hypot(half_cosine, half_sine) / np.maximum(size, 1e-12),
            "half_phase": 2 * peak - np.arctan2(half_sine, half_cosine),
        }

    def on(self, days: ArrayLike) -> Array | float:
        """Return the factor on contacts for a day, or for `days` (days, 1) or (days, runs)."""
        if self.waves is None:
            return 1.0
        return np.exp(sum(w * term for w, term in zip(self.waves, harmonics(days), strict=True)))


def harmonics(days: ArrayLike) -> list[Array]:
    """Return the cosine and the sine of the yearly wave on `days`, and those of the half-yearly."""
    angle = 2 * np.pi * np.asarray(days) / YEAR_DAYS
    return [np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)]


def with_seasons(model: SurveillanceModel, values: Values, rng: np.random.Generator) -> Values:
    """Draw the day of the seasons' peak and their half-yearly term, if the model has any."""
    if not model.can_have("seasonality"):
        return values
    peak, size, phase = rng.random((3, len(values["population"])))
    return values | {
        "season_peak": YEAR_DAYS * peak,
        "half_yearly": model.world.half_yearly * size,
        "half_phase": 2 * np.pi * phase,
    }


def days_of_year(law: World, season_peak: Array, rng: np.random.Generator) -> Array:
    """Date day 0 of each run, in days from 1 January, so that most seasons peak in a winter."""
    runs = len(season_peak)
    winter = np.searchsorted(np.cumsum(law.winter_shares), rng.random(runs))
    in_winter = _SOLSTICES[winter % 2] + law.winter_spread_days * rng.standard_normal(runs)
    return (np.where(winter < 2, in_winter, YEAR_DAYS * rng.random(runs)) - season_peak) % YEAR_DAYS
