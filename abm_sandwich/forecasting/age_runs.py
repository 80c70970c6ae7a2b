"""Running one location's posterior on by age, to the course of each of its series.

With X[b] the cases in band b and v[b] its present share of them, a series that now has the share
r[b] of its reports from that band follows Σ_b r[b]·X[b] ÷ v[b]. So r ÷ v is the band's severity,
and every series goes on from the level of the total's posterior.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.panel import Array, Origins
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.age_groups import band_of
from abm_sandwich.forecasting.ages import Ages, AgeStructure
from abm_sandwich.forecasting.kinds import kind_of
from abm_sandwich.forecasting.kinds.from_state import FromState
from abm_sandwich.forecasting.kinds.kind import Projection
from abm_sandwich.forecasting.posterior import Posteriors
from abm_sandwich.model.age_groups import ALL_AGES
from abm_sandwich.model.age_profiles import (
    SEVERITY_SPREAD,
    SUSCEPTIBILITY,
    SUSCEPTIBILITY_SPREAD,
    AgeProfile,
)
from abm_sandwich.model.mixing import USUAL_BANDS, usual_bands_of
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.by_age import ByAge
from abm_sandwich.process.observe import other_cases
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State
from abm_sandwich.workers import in_parallel

# Half a year holds the present wave. Its reports tell who is counted now, by a weight that halves
# in a fortnight.
HALF_LIFE_DAYS, PAST_DAYS = 14, 182

# What the lead's expected reports (steps, draws) would be in the ages of each follower, by number.
Courses = dict[int, NDArray[np.float32]]


def project_by_age(
    ages: Ages,
    posteriors: Posteriors,
    steps: int,
    plans: Sequence[Plan],
    followers: Sequence[Mapping[int, int]],
) -> tuple[list[Projection], list[Courses]]:
    """Simulate the baseline and each plan as `simulate_ahead` does, but by age where `ages` say so.

    `followers` give, for each posterior, the rows that follow it by their numbers.
    """
    kind, leads = kind_of(posteriors.calibrator.model), posteriors.origins
    courses: list[Courses] = [{} for _ in range(1 + len(plans))]
    is_by_age = [ages.panel[row].location in ages.places for row in leads.rows]
    if not isinstance(kind, FromState) or not any(is_by_age):
        whole = kind.project(
            posteriors.windows, posteriors.values, steps, posteriors.streams, plans
        )
        return whole, courses
    parts = []
    for number, rows in enumerate(followers):
        runs = slice(number * posteriors.draws, (number + 1) * posteriors.draws)
        values = {name: value[runs] for name, value in posteriors.values.items()}
        streams = Streams(posteriors.streams.starts[runs])
        own = [
            replace(plan.of_runs(runs), wanted=None if plan.wanted is None else plan.wanted[runs])
            for plan in plans
        ]
        if is_by_age[number]:
            run = AgeRun(ages, kind, leads.rows[number], leads.positions[number], values, streams)
            projections, followed = zip(*run.project(steps, own, [*rows.values()]), strict=True)
            for scenario, tables in zip(courses, followed, strict=True):
                scenario.update(zip(rows, tables, strict=True))
            parts.append(list(projections))
        else:
            window = posteriors.windows[number : number + 1]
            parts.append(kind.project(window, values, steps, streams, own))
    return [Projection.side_by_side(scenario) for scenario in zip(*parts, strict=True)], courses


def _weighted(cases: NDArray[np.integer], weights: Array) -> Array:
    """Sum `cases` (steps, bands, draws) over the bands, most of whose `weights` are often 0."""
    bands = np.flatnonzero(weights.any(axis=1))
    return np.einsum("tbd,bd->td", cases[:, bands], weights[bands])


@dataclass(frozen=True, eq=False)
class AgeRun:
    """The draws, `values` and `streams`, of the total in row `lead` at the panel's `position`."""

    ages: Ages
    kind: FromState
    lead: int
    position: int
    values: Values
    streams: Streams

    def project(
        self, steps: int, plans: Sequence[Plan], rows: Sequence[int]
    ) -> Iterator[tuple[Projection, NDArray[np.float32]]]:
        """Yield the baseline and each plan: the lead's projection, and the courses of some `rows`.

        A course (rows, steps, draws) is what the lead's expected reports would be, if the lead
        counted the same ages as the row.
        """
        kind, state, ages = self.kind, State.of(self.values), self._by_age
        random, rounding = RandomNumbers(self.streams["ahead"]), self.streams["rounding"]
        weights = np.array([self._weights(row) for row in (self.lead, *rows)])
        others = other_cases(self.values, kind.model.measured, kind.model.step_days)
        baseline = kind.baseline(state, steps, random, plans, ages)

        def projected(plan: Plan | None) -> tuple[Projection, NDArray[np.float32]]:
            flows = baseline
            if plan is not None and (plan.wanted is None or plan.wanted.any()):
                flows = kind.under(plan, baseline, state, random, ages)
            cases = kind.by_step(flows, steps).reshape(steps, *weights.shape[1:])
            courses = np.empty((len(rows), steps, len(state)), np.float32)
            for course, own in zip(courses, weights[1:], strict=True):
                course[:] = (_weighted(cases, own) + others) * state.reports_per_case
            whole = np.floor(_weighted(cases, weights[0]) + rounding.uniform(steps))
            vaccinated = np.reshape(flows.vaccinated, weights.shape[1:]).sum(axis=0)
            return kind.reported(state, whole, random, vaccinated), courses

        return in_parallel(projected, [None, *plans])

    @property
    def _place(self) -> AgeStructure:
        return self.ages.places[self.ages.panel[self.lead].location]

    @cached_property
    def _by_age(self) -> ByAge:
        place, state = self._place, State.of(self.values)
        reports = np.nansum(self._past([self.lead]))
        wave = reports / state.reports_per_case + state.exposed + state.infectious
        return ByAge.of(
            state, place.mixing, place.shares, wave, self._susceptibility(), self.streams["ages"]
        )

    def _susceptibility(self) -> Array:
        """Draw σ (bands, draws), for each of the usual bands so that no doubt averages away.

        A band whose rate is above the disease's usual one is more susceptible or falls more ill.
        The two share the excess, in logs, by their prior variances.
        """
        excess, precision = self._excess_rates()
        variance = 1 / (SUSCEPTIBILITY_SPREAD**-2 + precision)
        usual = np.log(SUSCEPTIBILITY.get(self.ages.knowledge.disease or "", 1.0))
        errors = self.streams["ages"]["susceptibility"].normal(len(USUAL_BANDS))
        logs = (usual + variance * precision * excess)[:, None] + np.sqrt(variance)[
            :, None
        ] * errors
        return np.exp(logs[usual_bands_of(self._place.mixing.bands)])

    def _excess_rates(self) -> tuple[Array, Array]:
        """Each usual band's log of the lead's counts ÷ the profile's, and its precision."""
        panel, place, lead = self.ages.panel, self._place, self.ages.panel[self.lead]
        profile = self.ages.profile_of(lead)
        groups = {
            row: band
            for row in place.rows
            if panel[row].stream == lead.stream and (band := band_of(panel[row]))
        }
        if not groups or profile is None or not profile.is_measured or lead.is_scaled:
            return np.zeros(len(USUAL_BANDS)), np.zeros(len(USUAL_BANDS))
        holds = np.array(
            [[band.holds(own) for own in place.mixing.bands] for band in groups.values()]
        )
        past = self._past([*groups])
        counts = past[:, ~np.isnan(past).any(axis=0)].sum(axis=1)
        due = holds @ (self._in_bands(profile) @ profile.values * place.shares)
        into = usual_bands_of([*groups.values()])
        counts, due = (np.bincount(into, each, len(USUAL_BANDS)) for each in (counts, due))
        precision = counts / (1 + counts * SEVERITY_SPREAD**2)
        excess = np.log((counts + 0.5) / (due * counts.sum() / due.sum() + 0.5))
        return excess - excess @ precision / max(precision.sum(), 1), precision

    def _weights(self, row: int) -> Array:
        """Weigh each band's cases (bands, draws) so that a row's present cases keep their sum."""
        panel, infected = self.ages.panel, self._by_age.infected_shares
        if band := band_of(panel[row]):
            inside = np.array([[band.holds(own)] for own in self._place.mixing.bands])
            return inside / np.maximum((inside * infected).sum(axis=0), 1e-30)
        curve = panel[row]
        own = [other for other in self._place.rows if panel[other].stream == curve.stream]
        groups = [other for other in own if band_of(panel[other])]
        if not groups:
            return self._usual_weights(row)
        total = next((other for other in own if panel[other].age_group == ALL_AGES), groups[0])
        counted, weights = self._recent([*groups, total]), np.array([*map(self._weights, groups)])
        if curve.is_scaled:
            people = [self._place.shares @ (weight[:, 0] > 0) for weight in weights]
            counted *= np.array([*people, 1]) / panel.populations[[*groups, total]]
            counted *= panel.populations[total]
        # One report more, from wherever the infections are, serves until there are real ones.
        usual = ((weights > 0) * infected).sum(axis=1)
        reports = self.streams[f"ages of {curve.stream}"].gamma(
            len(groups), counted[:-1, None] + usual
        )
        mixed = np.einsum("gd,gbd->bd", reports, weights)
        # Ages that the file leaves out get what is left of the total, up to their due.
        is_left_out = ~(weights > 0).any(axis=0)
        left_out = np.maximum((is_left_out * infected).sum(axis=0), 1e-30)
        mixed += is_left_out * np.clip(
            (counted[-1] - counted[:-1].sum()) / left_out, 0, counted[-1]
        )
        return mixed / np.maximum((mixed * infected).sum(axis=0), 1e-300)

    def _usual_weights(self, row: int) -> Array:
        """The weights of a stream that is not by age: the usual ones of its kind, or equal ones."""
        curve, infected = self.ages.panel[row], self._by_age.infected_shares
        if (profile := self.ages.profile_of(curve)) is None:
            return np.ones_like(infected)
        errors = self.streams[f"ages of {curve.stream}"].normal(len(profile.rates))
        rates = self._in_bands(profile) @ (
            profile.values[:, None] * np.exp(profile.spread * errors)
        )
        reports = rates * (self._place.shares[:, None] if profile.is_measured else infected)
        return reports / reports.sum(axis=0) / np.maximum(infected, 1e-30)

    def _in_bands(self, profile: AgeProfile) -> Array:
        """The share of each band's people (bands, the profile's bands) in each of a profile's."""
        assert self.ages.contacts is not None
        common = self.ages.contacts.ages.in_both(self._place.mixing.bands, profile.bands)
        return common / common.sum(axis=1, keepdims=True)

    def _recent(self, rows: Sequence[int]) -> Array:
        """Sum the rows' counts up to the origin, with a gap filled from the row's usual share."""
        counts = self._past(rows)
        days_ago = self.ages.panel.step_days * np.arange(counts.shape[1])[::-1]
        counts *= 0.5 ** (days_ago / HALF_LIFE_DAYS)
        total = np.nan_to_num(counts[-1])
        beside = ~np.isnan(counts) @ total
        own = np.nansum(counts * ~np.isnan(counts[-1]), axis=1)
        return own * total.sum() / np.maximum(beside, 1e-300)

    def _past(self, rows: Sequence[int]) -> Array:
        """Return the rows' counts in the half year up to the origin."""
        origins = Origins(np.array(rows), np.full(len(rows), self.position))
        return self.ages.panel.before(origins, PAST_DAYS // self.ages.panel.step_days)
