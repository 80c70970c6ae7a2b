"""Imported cases, which infect people here but are nobody's offspring here."""

import numpy as np

from abm_sandwich.calibration.windows import Array
from abm_sandwich.data.epicurve import IMPORTED
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.parameters import Values

# The share of cases that are local is that of so many days' reports: whole weeks, and about
# the generations that are now infecting others.
_RECENT_DAYS = 14
_FOLLOW_LOCAL_SPREAD = ("Rt", "R0", "contact_rate", "present_contact_rate", "usual_contact_rate")


def local_shares(panel: Panel, ends: Origins, streams: Streams) -> Array:
    """Draw the share of recent cases that were infected locally, for `ends` × draws.

    It has the beta posterior of Jeffreys' prior. Without imports it is 1.
    """
    points, draws = _RECENT_DAYS // panel.step_days, len(streams) // len(ends)
    imported = np.nansum(panel.before(ends, points, panel.companions[IMPORTED]), axis=1)
    local = np.maximum(np.nansum(panel.before(ends, points), axis=1) - imported, 0)
    gammas = streams["imports"].gamma(2, np.array([local, imported]).repeat(draws, axis=1) + 0.5)
    return np.where(imported.repeat(draws) > 0, gammas[0] / gammas.sum(axis=0), 1)


def with_imports(values: Values, local_share: Array) -> Values:
    """Split the infections of draws that took every case for a local one.

    Local spread keeps its `local_share` of them. The rest go on arriving at their present rate,
    which is `imported_Rt` for each case here.
    """
    infections = values["Rt"] * values["recovery_rate"] * values["infectious"]
    arrivals = (1 - local_share) * infections / values["susceptible"]
    local = {name: values[name] * local_share for name in _FOLLOW_LOCAL_SPREAD if name in values}
    importation = np.minimum(values["importation"] + arrivals, 1)
    imported = {"imported_share": 1 - local_share, "imported_Rt": values["Rt"] - local["Rt"]}
    return values | local | imported | {"importation": importation}
