"""The random numbers of runs, of which the places of one world share a part."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from abm_sandwich.engine.streams import Array, Streams


@dataclass(frozen=True, eq=False)
class RandomNumbers:
    """The random streams of runs: their `own`, and any in `common` with their world's places.

    `coupling` (runs,) is the share of variance, and of events, that comes from the common ones.
    Indexing by the name of a purpose gives independent streams for that purpose.
    """

    own: Streams
    common: Streams | RandomNumbers | None = None
    coupling: Array | float = 0.0

    def __getitem__(self, purpose: str) -> RandomNumbers:
        common = None if self.common is None else self.common[purpose]
        return RandomNumbers(self.own[purpose], common, self.coupling)

    def normal(self, rows: int) -> Array:
        own = self.own.normal(rows)
        if self.common is None:
            return own
        return np.sqrt(1 - self.coupling) * own + np.sqrt(self.coupling) * self.common.normal(rows)

    def uniform(self, rows: int) -> Array:
        own = self.own.uniform(rows)
        if self.common is None:
            return own
        is_common = self.own["is common"].uniform(1) < self.coupling
        return np.where(is_common, self.common.uniform(rows), own)
