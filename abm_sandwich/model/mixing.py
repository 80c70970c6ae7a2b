"""Who meets whom, in epidemics that are simulated by age group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.model.age_groups import AgeBand, age_band
from abm_sandwich.model.intervention import Action, Array

USUAL_BANDS = tuple(map(AgeBand, (0, 5, 18, 50, 65), (5, 18, 50, 65, np.inf)))
_OLD_AGE = 90  # where an open band is taken to end


def usual_bands_of(bands: Sequence[AgeBand]) -> NDArray[np.intp]:
    """Find for each band the position of the usual band that holds its middle."""
    middles = np.minimum(bands, _OLD_AGE).mean(axis=1)
    return np.searchsorted([band.high for band in USUAL_BANDS], middles, side="right")


@dataclass(frozen=True, eq=False)
class Mixing:
    """The contacts between the age `bands` of one place.

    `by_setting[s, i, g]` is the daily contacts of one person of band i with band g in setting s.
    The runs of epidemics that mix so go band by band.
    """

    bands: tuple[AgeBand, ...]
    settings: tuple[str, ...]
    by_setting: Array

    def __len__(self) -> int:
        return len(self.bands)

    @cached_property
    def matrix(self) -> Array:
        """The contacts in all settings together, (bands, bands)."""
        return np.ascontiguousarray(self.by_setting.sum(axis=0))

    def bands_of(self, action: Action) -> NDArray[np.bool]:
        """Say for each band whether the action is for it."""
        named = [band for text in action.ages if (band := age_band(text))]
        return np.array([not named or any(n.overlaps(own) for n in named) for own in self.bands])
