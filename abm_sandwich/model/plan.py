"""A scenario's interventions, placed on the days of the runs that simulate it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.intervention import Action, Array, Days, Intervention
from abm_sandwich.model.mixing import Mixing


@dataclass(frozen=True, eq=False)
class Plan:
    """`interventions` for runs whose first simulated day has the number `first_days` (runs,).

    `reach` (interventions, runs) marks the runs that each is for, if it is not for all. With
    `freezes_contacts`, people keep their present contacts whatever the outbreak does. Runs that
    are not marked as `wanted` need not be simulated.
    """

    interventions: tuple[Action, ...]
    first_days: Days
    freezes_contacts: bool = False
    wanted: NDArray[np.bool] | None = None
    reach: NDArray[np.bool] | None = None

    def reaches(self, position: int) -> NDArray[np.bool]:
        """Mark the runs that the intervention at this position is for."""
        return np.ones(len(self.first_days), bool) if self.reach is None else self.reach[position]

    def interventions_of(self, run: int) -> tuple[Action, ...]:
        """Return the interventions that are for one run."""
        return tuple(
            a for position, a in enumerate(self.interventions) if self.reaches(position)[run]
        )

    def by_age(self, mixing: Mixing) -> Plan:
        """Repeat the runs for each age band, with each intervention reaching its own bands."""
        reach = [
            np.outer(mixing.bands_of(action), self.reaches(position)).ravel()
            for position, action in enumerate(self.interventions)
        ]
        first_days = np.tile(self.first_days, len(mixing))
        return replace(self, first_days=first_days, wanted=None, reach=np.array(reach, bool))

    def mixing_on(self, day: int, mixing: Mixing) -> Array:
        """Return the contact matrices (places, bands, bands) on the runs' `day`, counted from 0.

        A contact is scaled once if either person is in a band that an intervention is for.
        """
        contacts = mixing.by_setting
        shape = (len(mixing), len(contacts), -1)
        days = self.first_days.reshape(shape)[0, :, 0] + day
        for position, action in enumerate(self.interventions):
            if isinstance(action, Intervention) and action.is_by_age:
                bands = self.reaches(position).reshape(shape)[:, :, 0].T
                pairs = bands[:, None, :, None] | bands[:, None, None, :]
                settings = np.isin(mixing.settings, action.setting or mixing.settings)
                scale = action.scale_on(days)[:, None, None, None]
                contacts = np.where(pairs & settings[:, None, None], contacts * scale, contacts)
        return np.ascontiguousarray(contacts.sum(axis=1))

    def contact_scale(self, days: int) -> Array:
        """Return the factor (days, runs) on contacts, and refuse other interventions."""
        numbers = self.first_days + np.arange(days)[:, None]
        scale = np.ones(numbers.shape)
        for position, action in enumerate(self.interventions):
            if not isinstance(action, Intervention) or action.is_by_age:
                raise InputError(
                    f"This model can only change contacts, and everyone's alike, so it cannot "
                    f"simulate {action}. Use a surveillance model, as the default ones are."
                )
            scale *= np.where(self.reaches(position), action.scale_on(numbers), 1)
        return scale
