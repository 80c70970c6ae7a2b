"""A scenario's interventions, placed on the days of the runs that simulate it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.model.intervention import Action, Array, Days, Intervention


@dataclass(frozen=True, eq=False)
class Plan:
    """`interventions` for runs whose first simulated day has the number `first_days` (runs,).

    With `freezes_contacts`, people keep their present contacts whatever the outbreak does. Runs
    that are not marked as `wanted` need not be simulated.
    """

    interventions: tuple[Action, ...]
    first_days: Days
    freezes_contacts: bool = False
    wanted: NDArray[np.bool] | None = None

    def contact_scale(self, days: int) -> Array:
        """Return the factor (days, runs) on contacts, and refuse other interventions."""
        numbers = self.first_days + np.arange(days)[:, None]
        scale = np.ones(numbers.shape)
        for action in self.interventions:
            if not isinstance(action, Intervention):
                raise InputError(
                    f"This model can only change contacts, so it cannot simulate {action}. "
                    "Use a surveillance model, as the default ones are."
                )
            scale *= action.scale_on(numbers)
        return scale
