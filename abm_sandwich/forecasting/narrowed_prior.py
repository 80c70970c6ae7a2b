"""The prior that is left once the user's knowledge has narrowed it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process.drawing import draw_parameters

# A 90% interval that holds this much of the prior is hardly narrower than the prior's own.
HARDLY_NARROWER = 0.72
PRIOR_DRAWS = 1_000


@dataclass(frozen=True)
class NarrowedPrior:
    """A calibrator's prior within some `ranges` of CDF levels, and with some `given` values."""

    calibrator: Calibrator
    ranges: tuple[tuple[str, tuple[float, ...]], ...]
    given: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, calibrator: Calibrator, window: Windows) -> NarrowedPrior:
        """Return the prior of a window. Series with the same prior share its draws."""
        ranges = tuple((name, tuple(levels[0].tolist())) for name, levels in window.ranges.items())
        # Populations differ from one series to the next, so theirs stays the prior's own.
        given = tuple((n, float(v[0])) for n, v in window.given.items() if n != "population")
        return _shared(calibrator, ranges, given)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.calibrator, self.ranges, self.given)

    @cached_property
    def draws(self) -> Values:
        """Draws of every parameter."""
        model, ranges, values = self.calibrator.model, dict(self.ranges), {}
        rng = np.random.default_rng(0)
        levels = rng.random((len(model.free), PRIOR_DRAWS))
        for name, level in zip(model.free, levels, strict=True):
            low, high = ranges.get(name, (0, 1))
            values[name] = model.priors[name].quantile(low + (high - low) * level)
        if isinstance(model, SurveillanceModel):
            mixed = draw_parameters(replace(model, focus=()), PRIOR_DRAWS, rng)
            narrowed = {name for name, (low, high) in ranges.items() if high - low < 1}
            values |= {name: mixed[name] for name in model.free if name not in narrowed}
        given = {name: np.full(PRIOR_DRAWS, value) for name, value in self.given}
        return model.complete(values | given, PRIOR_DRAWS)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The quantities that a posterior reports."""
        return tuple(self.calibrator.encoding.reported)

    def is_narrowed_by(self, lower: Array, upper: Array) -> NDArray[np.bool]:
        """Say for each of the `names` whether an interval tells more than the prior does."""
        draws, is_present, can_be_told = self._by_name
        inside = np.count_nonzero((draws >= lower[:, None]) & (draws <= upper[:, None]), axis=1)
        return is_present | (can_be_told & (inside < HARDLY_NARROWER * PRIOR_DRAWS))

    @cached_property
    def _by_name(self) -> tuple[Array, NDArray[np.bool], NDArray[np.bool]]:
        """Each quantity's draws, whether it is of the present, and whether counts can tell it."""
        is_present = np.isin(self.names, self.calibrator.model.present)
        draws = np.zeros((len(self.names), PRIOR_DRAWS))
        draws[~is_present] = [self.draws[name] for name in np.array(self.names)[~is_present]]
        can_be_told = np.ptp(draws, axis=1) > 1e-9 * np.abs(draws).max(axis=1)
        # Counts tell R0 and the contact rate only together with the share who were immune.
        if dict(self.ranges).get("immunity") == (0, 1):
            can_be_told &= ~np.isin(self.names, ["R0", "contact_rate"])
        return draws, is_present, can_be_told


@lru_cache(maxsize=16)
def _shared(*fields: Any) -> NarrowedPrior:
    """Return the first of all equal priors, whose draws may have been made already."""
    return NarrowedPrior(*fields)
