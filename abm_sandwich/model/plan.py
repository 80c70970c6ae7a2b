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

    def of_runs(self, runs: slice | NDArray[np.bool]) -> Plan:
        """Return the plan for some of the runs, all of which are wanted."""
        reach = None if self.reach is None else self.reach[:, runs]
        return replace(self, first_days=self.first_days[runs], wanted=None, reach=reach)

    def by_age(self, mixing: Mixing) -> Plan:
        """Repeat the runs of one place for each age band. Interventions reach their own bands."""
        reach = [
            np.outer(mixing.bands_of(action), self.reaches(position)).ravel()
            for position, action in enumerate(self.interventions)
        ]
        first_days = np.tile(self.first_days, len(mixing))
        return replace(self, first_days=first_days, wanted=None, reach=np.array(reach, bool))

    def mixing_on(self, day: int, mixing: Mixing) -> list[tuple[NDArray[np.bool], Array]]:
        """List the contact matrices on the `day`, counted from 0, of a plan that is `by_age`.

        Each comes after a mark on the runs that have it, since runs may start on different days. A
        contact is scaled once if either person is in a band that an intervention is for.
        """
        found = [(np.ones(len(self.first_days), bool), mixing.by_setting)]
        for position, action in enumerate(self.interventions):
            if isinstance(action, Intervention) and action.is_by_age:
                bands = self.reaches(position).reshape(len(mixing), -1)[:, 0]
                settings = np.isin(mixing.settings, action.setting or mixing.settings)
                pairs = settings[:, None, None] & (bands[:, None] | bands)
                is_on = action.is_on(self.first_days + day)
                found = [
                    (runs & some, contacts * np.where(pairs, scale, 1))
                    for runs, contacts in found
                    for some, scale in ((is_on, action.contact_scale), (~is_on, 1))
                    if (runs & some).any()
                ]
        return [(runs, np.ascontiguousarray(contacts.sum(axis=0))) for runs, contacts in found]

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
