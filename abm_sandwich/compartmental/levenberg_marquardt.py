"""Levenberg–Marquardt with geodesic acceleration.

Equation residuals make narrow curved valleys, in which first-order and quasi-Newton methods
stall. The acceleration bends each step along the valley.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from abm_sandwich.compartmental.discrete_sir import Array

PROBE = 0.1  # the share of a step at which its curvature is measured
MAX_BEND = 0.75  # a step's acceleration, relative to its velocity
MIN_DAMPING, MAX_DAMPING = 1e-17, 1e6  # relative to the largest diagonal entry of JᵀJ


def descend(
    residuals: Callable[[Array], Array], jacobian: Callable[[Array], Array], point: Array
) -> Iterator[tuple[Array, float]]:
    """Yield points with ever smaller sums of squares, until no step improves on the last."""
    errors = residuals(point)
    damping = 1e-7
    while True:
        slopes = jacobian(point)
        normal = slopes.T @ slopes
        ridge = normal.diagonal().max() * np.eye(point.size)
        while True:
            if damping > MAX_DAMPING:
                return
            step = _bent_step(residuals, point, errors, slopes, normal + damping * ridge)
            if step is not None:
                trial_errors = residuals(point + step)
                if trial_errors @ trial_errors < errors @ errors:
                    break
            damping *= 3
        point, errors = point + step, trial_errors
        damping = max(damping / 3, MIN_DAMPING)
        yield point, float(errors @ errors)


def _bent_step(
    residuals: Callable[[Array], Array], point: Array, errors: Array, slopes: Array, normal: Array
) -> Array | None:
    """Compute a step with its acceleration, or None if that is too large to trust."""
    try:
        factor = cho_factor(normal, check_finite=False)
    except np.linalg.LinAlgError:
        return None
    velocity = -cho_solve(factor, errors @ slopes, check_finite=False)
    secant = (residuals(point + PROBE * velocity) - errors) / PROBE
    curvature = 2 / PROBE * (secant - slopes @ velocity)
    acceleration = -cho_solve(factor, curvature @ slopes, check_finite=False)
    is_gentle = np.linalg.norm(acceleration) <= MAX_BEND * np.linalg.norm(velocity)
    return velocity + acceleration / 2 if is_gentle else None
