"""Inputs for exact SIR counts of any length, in a population of any size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.encodings.encoding import Array, Encoding, Inputs
from abm_sandwich.calibration.encodings.partial_curves import cut, points_seen
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.kinds import PartialCurveModel
from abm_sandwich.model.parameters import Values

# An outbreak is summed into this many equal spans, however long it lasts.
_SPANS = 24
_FIRST_DAYS = 6
# The law is fitted at each of these recovery rates.
_RECOVERY_RATES = np.array([0.03, 0.07, 0.13, 0.22, 0.35, 0.55, 0.85], np.float32)
_GROWTH_UNIT = 0.1


@dataclass(frozen=True)
class ExactEncoding(Encoding):
    """Encodes exact SIR incidence of any length, summed into a fixed number of spans.

    Data fix the early growth rate far better than R0, so it takes R0's coordinate.
    """

    model: PartialCurveModel

    @property
    def is_random(self) -> bool:
        return True

    def as_observed(
        self, curves: NDArray[np.number], rng: np.random.Generator
    ) -> NDArray[np.number]:
        logs = rng.uniform(np.log(self.model.min_days), np.log(self.model.days + 1), len(curves))
        return cut(curves, np.exp(logs).astype(int))

    def _count_inputs(self, windows: Windows) -> Inputs:
        counts, seen = np.nan_to_num(windows.counts[:, 0]), points_seen(windows)
        people = windows.population(self.model)[:, None]
        totals = np.pad(counts.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
        total = totals[:, -1:]
        # The days after the outbreak's end tell nothing more.
        active = (totals < 0.999 * total).sum(axis=1).clip(min=self.model.min_days)
        active = np.minimum(active, np.maximum(seen, 1))[:, None]

        edges = active * np.linspace(0, 1, _SPANS + 1)
        day = np.minimum(edges.astype(int), active - 1)
        before, during = (np.take_along_axis(table, day, axis=1) for table in (totals, counts))
        reached = before + (edges - day) * during
        cases = np.diff(reached, axis=1)
        logs = np.log(cases + 0.5)
        growth = np.diff(logs, axis=1, prepend=logs[:, :1])
        channels = [
            logs,
            logs - np.log(total + 0.5),
            np.arcsinh(4 * growth),
            np.arcsinh(10 * growth * _SPANS / active),
            np.sqrt(cases / (total + 1)),
            np.log((people - reached[:, 1:]).clip(min=0.5) / people),
        ]
        first = np.log(counts[:, :_FIRST_DAYS] + 0.5)
        summaries = [np.log(np.c_[seen + 1, active, total + 0.5, people, (total + 0.5) / people])]
        summaries += [first - np.log(people), np.arcsinh(4 * np.diff(first, axis=1))]
        summaries += _fitted_laws(counts, totals[:, :-1], people, active)
        return [channel[:, None] for channel in channels], summaries

    def _encode_state(self, values: Values, windows: Windows, rng: np.random.Generator) -> Values:
        if "R0" not in self.estimated:
            return {}
        return {"R0": np.arcsinh((values["R0"] - 1) * values["recovery_rate"] / _GROWTH_UNIT)}

    def _decode_state(self, coordinates: Values, values: Values, windows: Windows) -> Values:
        if "R0" not in self.estimated:
            return {}
        r0 = 1 + _GROWTH_UNIT * np.sinh(coordinates["R0"]) / values["recovery_rate"]
        free = {name: values[name] for name in self.model.free}
        free["R0"] = r0.clip(*self.model.priors["R0"].support)
        return self.model.complete(free, len(r0))


def _fitted_laws(
    counts: NDArray[np.floating], earlier: Array, people: Array, active: NDArray[np.integer]
) -> list[Array]:
    """Fit the SIR law at each recovery rate, for growth, prevalence and the fit's error.

    A day's cases are about β × the susceptible share × the infectious, who are what recovery has
    left of the seeds and of the cases since. That is linear in β and in β × seeds.
    """
    left = (1 - earlier / people).clip(min=0).astype(np.float32)
    keeps, shape = 1 - _RECOVERY_RATES[:, None], (len(_RECOVERY_RATES), len(counts))
    seeded, infected = np.ones_like(keeps), np.zeros(shape, np.float32)
    days = int(active.max())
    terms = np.empty((days, 2, *shape), np.float32)
    for day in range(days):
        terms[day, 0], terms[day, 1] = seeded, infected
        seeded, infected = np.maximum(seeded * keeps, 1e-12), infected * keeps + counts[:, day]
        infected += 1e-12  # subnormal numbers are slow
    root = ((np.arange(days) < active) / np.sqrt(counts[:, :days] + 1)).astype(np.float32)
    terms *= (root * left[:, :days]).T[:, None, None]
    seeds, cases, target = terms[:, 0], terms[:, 1], (root * counts[:, :days]).T[:, None]

    def dot(first: NDArray[np.floating], second: NDArray[np.floating]) -> Array:
        return np.einsum("drw,drw->wr", first, second, dtype=float)

    ss, sc, cc = dot(seeds, seeds) + 1e-9, dot(seeds, cases), dot(cases, cases) + 1e-9
    st, ct = dot(seeds, target), dot(cases, target)
    beta = ((ss * ct - sc * st) / (ss * cc - sc**2 + 1e-9)).clip(1e-3, 50)
    start = ((st - beta * sc) / ss).clip(min=0.05)
    squares = dot(target, target) - 2 * (beta * ct + start * st)
    squares += beta**2 * cc + 2 * beta * start * sc + start**2 * ss
    misfit = np.log1p(squares.clip(min=0) / active)
    least = misfit.min(axis=1, keepdims=True)
    growth = np.arcsinh((beta - _RECOVERY_RATES) / _GROWTH_UNIT)
    return [growth, np.log(start / beta / people), np.arcsinh(10 * (misfit - least)), least]
