"""Tell whether imported parameters plainly were not drawn from the priors that a model states."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import kolmogorov, ndtr

from abm_sandwich.model.parameters import Values
from abm_sandwich.model.priors import Prior

# A departure is told of only if chance would give it this rarely, and if it is this large: as a
# gap between distribution functions, or as a rank correlation.
_CHANCE = 1e-4
_LEAST_GAP = 0.05
_LEAST_CORRELATION = 0.1


def departures(priors: Mapping[str, Prior], sample: Values) -> list[str]:
    """Describe how a random `sample` of the runs' parameters departs from `priors`."""
    # Runs that repeat a set of parameters with other seeds are one draw.
    draws = dict(zip(sample, np.unique(np.array([*sample.values()]), axis=1), strict=True))
    free = {name: values for name, values in draws.items() if not priors[name].is_fixed}
    found = [
        f"{name} was not drawn from its prior: the runs have 90% of their values in "
        f"{_span(np.quantile(values, [0.05, 0.95]))} and a median of {np.median(values):.3g}, and "
        f"the prior has {_span(priors[name].quantile([0.05, 0.95]))} and "
        f"{priors[name].quantile(0.5):.3g}."
        for name, values in free.items()
        if _is_unlike(priors[name], values)
    ]
    ranks = {name: np.sort(v).searchsorted(v) for name, v in free.items() if np.ptp(v) > 0}
    for first, second in combinations(ranks, 2):
        correlation = np.corrcoef(ranks[first], ranks[second])[0, 1]
        chance = 2 * ndtr(-abs(correlation) * np.sqrt(len(ranks[first]) - 1))
        if abs(correlation) > _LEAST_CORRELATION and chance < _CHANCE:
            found.append(
                f"{first} and {second} were not drawn independently, as priors are: their rank "
                f"correlation is {correlation:.2f}."
            )
    return found


def outside(prior: Prior, values: NDArray[np.float64]) -> NDArray[np.bool]:
    """Say which `values` the prior rules out, by more than a file's rounding."""
    low, high = prior.support
    return (values < low - 1e-4 * abs(low)) | (values > high + 1e-4 * abs(high))


def _is_unlike(prior: Prior, values: NDArray[np.float64]) -> bool:
    """Apply the Kolmogorov–Smirnov test, which is conservative at a prior's point masses."""
    ordered, size = np.sort(values), len(values)
    below, up_to = prior.levels(ordered)
    steps = np.arange(size + 1) / size
    gap = max((below - steps[:-1]).max(), (steps[1:] - up_to).max())
    return bool(gap > _LEAST_GAP and kolmogorov(gap * np.sqrt(size)) < _CHANCE)


def _span(ends: NDArray[np.float64]) -> str:
    return f"{ends[0]:.3g} to {ends[1]:.3g}"
