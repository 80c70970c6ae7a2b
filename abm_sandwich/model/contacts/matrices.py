"""Contact matrices by setting, and how they are fitted to other age bands and populations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abm_sandwich.model.age_groups import AgeBand
from abm_sandwich.model.intervention import Array

# Within an open band such as 75+, the number of people halves with this many years of age.
HALVING_YEARS = 5


@dataclass(frozen=True, eq=False)
class AgeDistribution:
    """The `shares` of a population in some age `bands`."""

    bands: tuple[AgeBand, ...]
    shares: Array

    def within(self, bands: Sequence[AgeBand]) -> Array:
        """Return the shares of the population in other bands."""
        return self.in_both(bands, [AgeBand(0, np.inf)])[:, 0]

    def in_both(self, bands: Sequence[AgeBand], others: Sequence[AgeBand]) -> Array:
        """Return the shares (bands, others) of the population that lie in each pair of bands."""
        some, other = np.array(bands, float)[:, None], np.array(others, float)
        low, high = np.maximum(some[..., 0], other[:, 0]), np.minimum(some[..., 1], other[:, 1])
        return np.maximum(self._from(low) - self._from(high), 0)

    def _from(self, ages: Array) -> Array:
        """The share of the population that is at least so old."""
        low, high = np.array(self.bands, float).T
        years = np.maximum(ages[..., None] - low, 0)
        width = np.where(np.isinf(high), 1, high - low)
        left = np.where(np.isinf(high), 0.5 ** (years / HALVING_YEARS), 1 - years / width)
        return np.maximum(left, 0) @ self.shares


@dataclass(frozen=True, eq=False)
class Contacts:
    """`by_setting[s, i, g]` is the daily contacts of one person of band i with band g in setting s.

    `ages` tell how people are spread within the bands. If `is_of_those_ages`, the contacts are
    those of a population of these ages, and otherwise those of the one that is being forecast.
    """

    name: str
    bands: tuple[AgeBand, ...]
    settings: tuple[str, ...]
    by_setting: Array
    ages: AgeDistribution
    is_of_those_ages: bool

    def regrouped(self, bands: Sequence[AgeBand], shares: Array) -> Array:
        """Return the matrices (settings, bands, bands) of a population with `shares` in `bands`.

        Rows are averaged and columns summed over the ages that the bands have in common. People
        meet a band in proportion to its size, so one that has grown is met more. Last, contacts are
        made reciprocal: nᵢ·Cᵢg and n_g·C_gᵢ, which count the same meetings, become their mean.
        """
        common = self.ages.in_both(bands, self.bands)
        rows = common / common.sum(axis=1, keepdims=True)
        contacts = rows @ self.by_setting @ (common / self.ages.within(self.bands)).T
        if self.is_of_those_ages:
            contacts *= shares / common.sum(axis=1)
        meetings = shares[:, None] * contacts
        return (meetings + meetings.swapaxes(1, 2)) / (2 * shares[:, None])
