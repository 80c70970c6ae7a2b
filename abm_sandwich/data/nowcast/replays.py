"""Estimate the eventual counts, weighing rival estimates by their record on past releases."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from abm_sandwich.data.nowcast.delays import Links, from_each_age_on
from abm_sandwich.data.nowcast.sizes import by_momentum, by_neighbours
from abm_sandwich.data.nowcast.triangle import Triangle
from abm_sandwich.data.vintages import Floats

# The half-life of a past error, in steps, by the days in a step.
RECORD_HALF_LIFE = {1: 42, 7: 26}
# The rivals are mixed in thirds.
PARTS = 3
# Before there is a record, each third given to "no correction" makes a mix this much less likely.
NO_CORRECTION_ODDS = 0.2


@dataclass(frozen=True, eq=False)
class Record:
    """Holds the nowcasts from every release, and their errors, as (releases, locations, ages).

    `eventual` are the expected final counts, and `pending` the volume of revisions to come, up or
    down. `errors` are the latest counts less what was expected of them by now, `elapsed` is the
    part of `pending` that was due by now, and `weights` say how much each error counts.
    """

    eventual: Floats
    pending: Floats
    errors: Floats
    elapsed: Floats
    weights: Floats


def replayed(triangle: Triangle) -> Record:
    """Nowcast from each release, as reported count + size × share still to come."""
    links = Links(triangle)
    churn, usual = links.churn(), links.usual_share()
    level = by_neighbours(triangle, usual, smoothness=1)
    weigher = _Weigher(triangle, links, level, np.abs(1 - usual) + churn)

    counts = np.nan_to_num(triangle.counts)
    share = weigher.average(
        (share, (counts + level * (1 - share).clip(0)) * weigher.due(share))
        for share in links.rival_shares()
    )
    rivals = [
        (by_neighbours(triangle, share, smoothness=0), share),
        (by_neighbours(triangle, share, smoothness=1), share),
        (by_neighbours(triangle, share, smoothness=2), share),
        (by_momentum(triangle, usual, level), usual),
    ]
    foretold = np.stack([size * weigher.due(share) for size, share in rivals])
    mix = weigher.mix(foretold)
    to_come = sum(w * size * (1 - share) for w, (size, share) in zip(mix, rivals, strict=True))

    volume = np.maximum(rivals[1][0], counts)
    return Record(
        eventual=triangle.counts + to_come,
        pending=volume * (np.abs(1 - share) + churn),
        errors=weigher.change - (mix[:, None, None] * foretold).sum(axis=0),
        elapsed=volume * (np.abs(weigher.due(share)) - weigher.due(churn)),
        weights=weigher.weights,
    )


class _Weigher:
    """Weighs rival estimates by how well they foretold the revisions seen since.

    With n independent Laplace errors, a rival's likelihood is its mean error to the power −n.
    """

    def __init__(self, triangle: Triangle, links: Links, level: Floats, movement: Floats) -> None:
        latest, ages = triangle.outcomes
        releases, locations, n_ages = ages.shape
        self._bands = triangle.bands
        self._latest = ages + n_ages * np.arange(releases * locations).reshape(-1, locations, 1)
        self.change = np.nan_to_num(latest - triangle.counts)

        seen = np.clip(-self.due(movement) / (movement + 1e-9), 0, 1)
        recency = 0.5 ** (np.arange(releases)[::-1] / RECORD_HALF_LIFE[triangle.step_days])
        # The first releases had seen few delays, so their errors say little about today's.
        volume = np.abs(links.after - links.before).sum(axis=(0, 1)) / (links.experience[-1] + 1)
        learned = from_each_age_on(volume * links.experience / (links.experience + 2))
        maturity = (learned / (learned[-1] + 1e-9)) ** 4
        self.weights = seen * recency[:, None, None] * maturity * ~np.isnan(triangle.counts)

        self._loss_weights = self.weights / np.sqrt(level + triangle.unit)
        weeks = self.weights.max(axis=1).sum(axis=0) * triangle.step_days / 7
        self._independent = weeks * np.sqrt(locations * 7 / triangle.step_days)

    def due(self, share: Floats) -> Floats:
        """How much `share` rises from each cell's age to that of its latest count."""
        return share.ravel()[self._latest] - share

    def average(self, rivals: Iterable[tuple[Floats, Floats]]) -> Floats:
        """The posterior mean of the estimates, each given with the changes that it foretold."""
        total, mass, best = np.zeros_like(self.change), 0.0, -np.inf
        for estimate, foretold in rivals:
            evidence = -self._independent[0] * np.log(self._loss(foretold).sum() + 1e-12)
            fade, best = np.exp(min(best - evidence, 0)), max(best, evidence)
            weight = np.exp(evidence - best)
            total, mass = total * fade + weight * estimate, mass * fade + weight
        return total / mass

    def mix(self, foretold: Floats) -> Floats:
        """Weights (rivals, ages) of the rivals. What they lack of 1 goes to no correction."""
        rivals = len(foretold)
        picks = np.array(list(combinations_with_replacement(range(rivals + 1), PARTS)))
        mixes = (picks[..., None] == np.arange(rivals)).mean(axis=1)
        losses = np.array([self._loss(np.tensordot(mix, foretold, 1)) for mix in mixes])
        losses = np.add.reduceat(losses, self._bands, axis=1)
        evidence = -self._independent[self._bands] * np.log(losses + 1e-12)
        evidence += np.log(NO_CORRECTION_ODDS) * (picks == rivals).sum(axis=1, keepdims=True)
        posterior = np.exp(evidence - evidence.max(axis=0))
        by_band = mixes.T @ (posterior / posterior.sum(axis=0))
        return np.repeat(by_band, np.diff(self._bands, append=foretold.shape[-1]), axis=1)

    def _loss(self, foretold: Floats) -> Floats:
        return np.einsum("rla,rla->a", self._loss_weights, np.abs(self.change - foretold))
