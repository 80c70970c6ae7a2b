"""Keep counts and shares from being scored against each other."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError

# Numbers whose mean is above this are no shares.
_CLEARLY_NO_SHARE = 3


def check_units(forecasts: pd.DataFrame, outcomes: NDArray[np.float64]) -> None:
    """Refuse a table of several targets, and shares beside outcomes that are none, or the reverse.

    `outcomes` has the observed value for each row of `forecasts`, or NaN.
    """
    if "target" in forecasts and len(targets := forecasts["target"].unique()) > 1:
        raise InputError(f"The forecasts mix the targets {listing(targets)}. Score one at a time.")
    values = forecasts["value"].to_numpy(dtype=float)
    parts = forecasts.filter(["model", "stream"])
    for rows in parts.groupby(list(parts), observed=True).indices.values():
        model, rows = parts["model"].iloc[rows[0]], rows[~np.isnan(outcomes[rows])]
        sides = {f"{model}'s forecasts": values[rows], "the observed values": outcomes[rows]}
        for one, other in (list(sides), list(sides)[::-1]):
            if _are_shares(sides[one]) and sides[other].mean() > _CLEARLY_NO_SHARE:
                raise InputError(
                    f"The units differ: {one} are shares between 0 and 1, but {other} reach "
                    f"{sides[other].max():,.0f}. Give forecasts and observations of one target."
                )


def log_offset(outcomes: NDArray[np.float64]) -> float:
    """Return what is added before a log is taken: 1, or for shares the smallest one above 0."""
    return float(outcomes[outcomes > 0].min()) if _are_shares(outcomes) else 1.0


def _are_shares(values: NDArray[np.float64]) -> bool:
    values = values[~np.isnan(values)]
    return bool(values.size and values.max() <= 1 and (values % 1 > 0).any())
