"""Who can still be infected, as coordinates that reports pin down.

Reports tell how many reports the susceptible would give (the *pool*), and how many the immune have
given. They hardly tell whether those are a small share of many people or most of a few. So the
network estimates the first two, and the reported share and the community follow from them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from abm_sandwich.calibration.encodings.history import YEAR_WEEKS
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.model.parameters import Values, community_size
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process.state import people_at_risk

_DEPARTURE_UNIT = 0.3
# Reports say little of a pool that is many times their sum, so above this its log is compressed.
_POOL_UNIT = 2.0
# Too short a time for many to be infected twice, even where immunity wanes.
_RECENT_WEEKS = 12


@dataclass(frozen=True, eq=False)
class People:
    """Encodes the susceptible and the immune of `windows`, each of which has some `draws`."""

    model: SurveillanceModel
    windows: Windows
    draws: int = 1

    def encode(self, values: Values, rng: np.random.Generator) -> Values:
        """Compute the coordinates "pool" and "infected", and that of the reported share."""
        share, susceptible = values["reported_share"], values["susceptible"]
        infected = np.maximum(people_at_risk(values) - susceptible, 0) + 0.5
        departure = np.log(share * infected / self._expected_immune(values))
        coordinates = {
            "pool": self._pool_coordinate(share * (susceptible + 0.5)),
            "infected": np.arcsinh(departure / _DEPARTURE_UNIT),
        }
        if "reported_share" in self.windows.ranges:
            # Unless the outbreak is confined, the share follows from the rest, and needs no score.
            low, high = self.windows.ranges["reported_share"].T
            below, up_to = self.model.priors["reported_share"].levels(share)
            below, up_to = np.maximum(below, low), np.minimum(up_to, high)
            level = (below + (up_to - below) * rng.random(len(share)) - low) / (high - low + 1e-12)
            level = np.where(values.get("community", 1) < 1, level, rng.random(len(share)))
            coordinates["reported_share"] = ndtri(np.clip(level, 1e-5, 1 - 1e-5))
        return coordinates

    def decode(self, coordinates: Values, values: Values) -> Values:
        """Undo `encode`, for the susceptible, the reported share and the community."""
        pool = coordinates["pool"].clip(-12, 3.5 * _POOL_UNIT)
        pool = self._size * np.exp(
            np.where(pool > 0, _POOL_UNIT * np.sinh(pool / _POOL_UNIT), pool)
        )
        departure = _DEPARTURE_UNIT * np.sinh(np.clip(coordinates["infected"], -5, 5))
        immune = self._expected_immune(values) * np.exp(departure)

        people = {}
        if "community" in self.model.estimated:
            at_risk = (pool + immune) / values["reported_share"] - 1
            size = at_risk / (1 - values["immunity"]) / values["population"]
            confined = size.clip(*self.model.priors["community"].support)
            confined = community_size(values | {"community": confined}) / values["population"]
            people["community"] = np.where(values["community"] < 1, confined, 1)
        at_risk, wanes = people_at_risk(values | people), values["waning"] > 0

        low, high = self._range("reported_share")
        if self.model.measured == "incidence":
            cases = np.where(wanes, self._cases(_RECENT_WEEKS), self._cases())
            low = np.clip(cases / values["population"], low, high)
        share = np.clip((pool + immune) / (at_risk + 1), np.maximum(low, 1e-12), high)
        # Where the share is cut to its range, a novel outbreak keeps its count of the immune. That
        # count is only a guess where immunity wanes, so there the pool is kept.
        susceptible = at_risk + 0.5 - immune / share
        susceptible = np.maximum(susceptible, wanes * (pool / share - 0.5)).round()
        return people | {"reported_share": share, "susceptible": susceptible.clip(0, at_risk)}

    def rough_pools(self, values: Values) -> list[Array]:
        """Compute the pool's coordinate at the `values`, and at the highest reported share."""
        shares = (values["reported_share"], *self._range("reported_share"))
        reach = [share * (people_at_risk(values) + 1) for share in shares]
        return [self._pool_coordinate(np.maximum(r - self._size, r / 50 + 1e-9)) for r in reach]

    def _range(self, name: str) -> Array:
        levels = self.windows.ranges.get(name, np.tile([0.0, 1.0], (len(self.windows), 1)))
        return self.model.priors[name].quantile(levels.T).repeat(self.draws, axis=1)

    def _cases(self, weeks: int | None = None) -> Array:
        """Sum the reports of the last `weeks`, by default of all."""
        windows = self.windows
        counts = windows.counts[:, 0, -weeks * self.model.week if weeks else 0 :]
        earlier = 0 if weeks else np.nansum(windows.earlier, axis=1, dtype=float)
        return (np.nansum(counts, axis=1, dtype=float) + earlier).repeat(self.draws)

    @property
    def _size(self) -> Array:
        year = np.nansum(self.windows.weeks[:, -YEAR_WEEKS:], axis=1, dtype=float)
        return year.repeat(self.draws) + 3

    def _pool_coordinate(self, pool: Array) -> Array:
        logs = np.log(pool / self._size)
        return np.where(logs > 0, _POOL_UNIT * np.arcsinh(logs / _POOL_UNIT), logs)

    def _expected_immune(self, values: Values) -> Array:
        """Estimate the reports that the immune have given: all, or those that waning leaves."""
        weeks = self.windows.weeks[:, -YEAR_WEEKS:]
        daily = (np.nansum(weeks, axis=1, dtype=float) + 0.5) / (
            7 * (weeks >= 0).sum(axis=1) + 1e-3
        )
        loss = values["waning"] + values.get("new_strains", 0) * self.model.world.max_escape / 14
        reports = np.where(
            values["waning"] > 0, daily.repeat(self.draws) / (loss + 1e-12), self._cases() + 0.5
        )
        return reports * (values["recovery_rate"] if self.model.measured == "prevalence" else 1)
