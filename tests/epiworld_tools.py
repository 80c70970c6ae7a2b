"""Curves from epiworldpy itself."""

import numpy as np
from epiworldpy import epimodels


def run_epiworld(arguments, days, seed):
    """`ModelSIRCONN`'s new infections on days 1 to `days`."""
    model = epimodels.ModelSIRCONN(**arguments)
    model.verbose_off()
    model.run(days, seed)
    susceptible = np.reshape(model.get_db().get_hist_total()["counts"], (days + 1, -1))[:, 0]
    return -np.diff(susceptible)


def gap(observed, simulated):
    """The largest gap between two cumulative curves, as a share of the observed total."""
    return np.abs(np.cumsum(observed - simulated)).max() / np.sum(observed)
