"""Draw the present nowcast's errors jointly, as modelled on those of past nowcasts."""

from statistics import NormalDist

import numpy as np

from abm_sandwich.data.nowcast.replays import Record
from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.vintages import Floats

# Distributions of errors are tabulated at these normal scores.
SCORES = np.linspace(-3.5, 3.5, 57)
LEVELS = np.array([NormalDist().cdf(score) for score in SCORES])
# The quantiles of Student's t with 4 degrees of freedom, in closed form.
_ROOT = np.sqrt(4 * LEVELS * (1 - LEVELS))
STUDENT = 2 * np.sign(SCORES) * np.sqrt((np.cos(np.arccos(_ROOT) / 3) / _ROOT - 1).clip(0))
# Errors beyond Poisson's, as shares of the revisions to come; and the one for want of a record.
RELATIVE_ERRORS = (0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
UNTESTED_ERROR = 0.5
# A location's own errors count as much as everyone's once they span this many weeks.
OWN_WEEKS = 20
# The errors' own shape counts as much as Student's once this many are independent.
OWN_SHAPE = 20


def error_draws(triangle: Triangle, record: Record, draws: int, rng: np.random.Generator) -> Floats:
    """Draw errors (draws, locations, ages) like the past ones, under a Gaussian copula."""
    weights, locations = record.weights, record.weights.shape[1]
    weeks = weights.max(axis=1).sum(axis=0) * triangle.step_days / 7
    relative = _relative_error(record, triangle.unit) if weeks[0] >= 1 else UNTESTED_ERROR
    # Where hardly one report was due, an error of 0 tells nothing about large counts.
    due = record.elapsed.clip(0) + 1e-9 * triangle.unit
    weights = weights * due / (due + triangle.unit)
    past = record.errors / _scale(record.elapsed, relative, triangle.unit)
    own = _own_scales(past, weights, weeks[0])
    past /= own

    ages = past.shape[2]
    tables, scores = np.empty((ages, SCORES.size)), np.empty_like(past)
    for low, high in zip(triangle.bands, [*triangle.bands[1:], ages], strict=True):
        band = np.s_[..., low:high]
        tables[low:high] = _quantiles(past[band], weights[band], weeks[low], locations)
        scores[band] = np.interp(past[band], tables[low], SCORES)

    position = (_correlated(scores, weights, draws, rng) - SCORES[0]) / (SCORES[1] - SCORES[0])
    position = position.clip(0, SCORES.size - 1.001)
    cell = position.astype(np.intp)
    position -= cell
    cell += SCORES.size * np.arange(ages)
    standard = tables.ravel()[cell] + position * np.diff(tables.ravel())[cell]
    return standard * (own * _scale(record.pending[-1], relative, triangle.unit))


def _scale(volume: Floats, relative: float, unit: float) -> Floats:
    """The typical error in foretelling this volume of revisions."""
    volume = volume.clip(0) + 0.01 * unit
    return np.sqrt(unit * volume + (relative * volume) ** 2)


def _relative_error(record: Record, unit: float) -> float:
    """The relative error that makes the past errors likeliest, if they are Laplace's."""
    is_held = (record.weights > 0) & (record.elapsed > unit / 3)
    if not is_held.any():
        return UNTESTED_ERROR
    errors, volume = np.abs(record.errors[is_held]), record.elapsed[is_held]
    weights = record.weights[is_held] / record.weights[is_held].sum()

    def misfit(relative: float) -> float:
        scale = _scale(volume, relative, unit)
        return np.log(weights @ (errors / scale) + 1e-9) + weights @ np.log(scale)

    return min(RELATIVE_ERRORS, key=misfit)


def _own_scales(errors: Floats, weights: Floats, weeks: float) -> Floats:
    """Each location's errors (locations, 1) against everyone's."""
    sizes = (weights * np.sqrt(np.abs(errors))).sum(axis=(0, 2))
    held = weights.sum(axis=(0, 2))
    common = sizes.sum() / (held.sum() + 1e-9) + 1e-9
    prior = held.mean() * OWN_WEEKS / max(weeks, 1) + 1e-9
    return ((sizes / common + prior) / (held + prior))[:, None] ** 2


def _quantiles(errors: Floats, weights: Floats, weeks: float, locations: int) -> Floats:
    """Quantiles at `LEVELS` of the next error: Student's at first, and in time the errors' own."""
    errors, weights = errors[weights > 0], weights[weights > 0]
    if not errors.size:
        return STUDENT
    order = np.argsort(errors)
    ranks = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    own = np.interp(LEVELS, ranks, errors[order])
    # The mean absolute error, which is 1 for STUDENT, but for the outermost errors.
    spread = np.average(np.abs(errors.clip(*np.interp([0.02, 0.98], LEVELS, own))), weights=weights)
    independent = weeks * locations**0.75
    spread = max(spread, 0.01) ** (independent / (independent + 1))
    trust = independent / (independent + OWN_SHAPE)
    # The next error is also uncertain because so few have been seen.
    return trust * own + (1 - trust) * spread * STUDENT * (1 + 1 / (independent + 1))


def _correlated(scores: Floats, weights: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Standard normals (draws, locations, ages) with about the correlations of the past scores.

    Random sums of the past releases' scores have their covariance, which is never formed.
    """
    past = (scores * np.sqrt(weights)).reshape(len(scores), -1)
    # One imagined release in which all err alike, and one in which none do, steady a short record.
    past = np.vstack([past[past.any(axis=1)], np.ones(past.shape[1])])
    normal = rng.standard_normal((draws, len(past))) @ past
    normal += rng.standard_normal(normal.shape, dtype=np.float32)
    normal /= np.sqrt((past**2).sum(axis=0) + 1)
    return normal.reshape(draws, *scores.shape[1:])
