"""Running the ABM on from a batch of posteriors, to the paths of every series that they serve."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.screening import last_reports
from abm_sandwich.data.panel import Array, Origins, Panel, Positions
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.age_runs import Courses, project_by_age
from abm_sandwich.forecasting.ages import Ages
from abm_sandwich.forecasting.following import Delays, Followers, delays_between
from abm_sandwich.forecasting.kinds.kind import Projection
from abm_sandwich.forecasting.paths import Scenario
from abm_sandwich.forecasting.planning import plans_for
from abm_sandwich.forecasting.posterior import Posteriors
from abm_sandwich.forecasting.trajectories import Trajectories, compact
from abm_sandwich.model.intervention import Action, Vaccination
from abm_sandwich.model.plan import Plan
from abm_sandwich.model.scenarios import BASELINE, UNCHANGED, Scenarios
from abm_sandwich.process.observe import most_reports

# The draws × steps of the followers that are simulated at once, which bounds their memory.
_COUNTS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulates `horizon` steps from `origins`, whose `leads` are places among the `posteriors`.

    The model itself reports a lead, and the further rows that it has `observed`. Any other series
    follows its lead or, where the location is run by age, the lead's cases in its own ages. Tables
    from the model are (steps, leads × draws), and start after each lead's last usable report.
    """

    panel: Panel
    origins: Origins
    leads: Positions
    posteriors: Posteriors
    observed: Mapping[int, int]
    horizon: int
    ages: Ages

    @cached_property
    def lags(self) -> Positions:
        """The points between each origin and the last usable report of its series."""
        if self._is_lead.all():
            return self.posteriors.lags[self.leads]
        ends = last_reports(self.panel, self.origins, self.posteriors.knowledge.incomplete or 0)
        own = self.origins.positions - ends.positions
        # What holds for the last reports of a stream holds for those of its age groups.
        is_alike = [self.panel[a].stream == self.panel[b].stream for a, b in self._pairs]
        return np.maximum(own, self.posteriors.lags[self.leads] * is_alike)

    def run(self, scenarios: Scenarios | None) -> tuple[dict[str, Scenario], dict[int, Array]]:
        """Return the baseline and each scenario, and each follower's draws of its extra delay."""
        posteriors, plans = self.posteriors, self._plans(scenarios)
        model = posteriors.calibrator.model
        # A user's function may have no days to spare for a follower that comes earlier.
        ahead = max((delays.ahead for delays in self._followers), default=0) * bool(model.present)
        steps = int(posteriors.lags.max()) + self.horizon + ahead
        projections, courses = project_by_age(
            self.ages, posteriors, steps, [*plans.values()], self._followers_by_lead
        )

        shape = (len(projections), len(self.origins), self.horizon, posteriors.draws)
        counts, people = np.empty(shape, np.float32), np.full(shape[:2], np.inf)
        left = [self._people_left(projection) for projection in projections]
        for scenario, projection in enumerate(projections):
            own = np.flatnonzero(self._is_lead)
            counts[scenario, own] = self._from_origins(projection.reports, own)
            people[scenario, own] = left[scenario][self.leads[own]]
            for name, own in self._further.items():
                counts[scenario, own] = self._from_origins(projection.others[name], own)
        extra_days: dict[int, Array] = {}
        for own, followers in self._fitted_followers(projections[0], courses[0]):
            extra_days |= zip(own.tolist(), followers.extra_days, strict=True)
            for scenario, projection in enumerate(projections):
                reports = followers.reports(self._followed(projection, courses[scenario], own))
                counts[scenario, own] = reports.transpose(0, 2, 1)
                shares = self._highest_shares(projection, reports, own)
                people[scenario, own] = np.ceil(shares * (left[scenario][self.leads[own]] + 1))

        actions = {BASELINE: (), **{name: plan.interventions for name, plan in plans.items()}}
        simulated = {}
        for scenario, (name, planned) in enumerate(actions.items()):
            if planned:
                # A follower that comes before its lead must not answer a plan before its start.
                is_before = self._last_days < min(action.span[0] for action in planned)
                counts[scenario, is_before] = counts[0, is_before]
            paths = self._trajectories(counts[scenario], people[scenario])
            simulated[name] = Scenario(planned, paths, self._doses(planned))
        return simulated, extra_days

    def _doses(self, actions: Sequence[Action]) -> Array | None:
        """Count the doses (draws, origins) that each origin's location gives in the horizon."""
        if not any(isinstance(action, Vaccination) for action in actions):
            return None
        doses = [
            self.ages.doses(self.panel[lead], actions, last_day)
            for (_, lead), last_day in zip(self._pairs, self._last_days[:, -1], strict=True)
        ]
        return np.tile(doses, (self.posteriors.draws, 1))

    def _plans(self, scenarios: Scenarios | None) -> dict[str, Plan]:
        posteriors, panel, draws = self.posteriors, self.panel, self.posteriors.draws
        ends = posteriors.origins.positions - posteriors.lags
        first_days = (panel.days[0] + ends * panel.step_days + 1).repeat(draws)
        curves = [panel[row] for row in posteriors.origins.rows]
        plans = plans_for(scenarios, curves, first_days, draws)
        if scenarios is not None and posteriors.is_growing.any():
            wanted = posteriors.is_growing.repeat(draws)
            plans[UNCHANGED] = Plan((), first_days, freezes_contacts=True, wanted=wanted)
        return plans

    @cached_property
    def _pairs(self) -> Sequence[tuple[int, int]]:
        """The row of each origin, and that of its lead."""
        leads = self.posteriors.origins.rows[self.leads]
        return list(zip(self.origins.rows.tolist(), leads.tolist(), strict=True))

    @cached_property
    def _is_lead(self) -> NDArray[np.bool]:
        return self.origins.rows == self.posteriors.origins.rows[self.leads]

    @cached_property
    def _further(self) -> dict[str, Positions]:
        """The origins of each further series that a user's function reports, by its name."""
        model = self.posteriors.calibrator.model
        places = np.array([self.observed.get(row, 0) for row, _ in self._pairs])
        places *= model.runs_user_code
        return {model.observe[p]: np.flatnonzero(places == p) for p in set(places.tolist()) - {0}}

    @cached_property
    def _followers(self) -> dict[Delays, list[int]]:
        """The origins that follow their leads, by the extra delays that they may have."""
        reported = {int(number) for numbers in self._further.values() for number in numbers}
        delay_of = self.posteriors.knowledge.delay_of
        followers: dict[Delays, list[int]] = {}
        for number, (row, lead) in enumerate(self._pairs):
            if row != lead and number not in reported:
                own, its = self.panel[row], self.panel[lead]
                ranges = [(0.0, 0.0)] * 2 if own.stream == its.stream else map(delay_of, (its, own))
                followers.setdefault(delays_between(*ranges, own.step_days), []).append(number)
        return followers

    @property
    def _followers_by_lead(self) -> list[dict[int, int]]:
        """For each lead, the rows that follow it, by their numbers among the origins."""
        rows: list[dict[int, int]] = [{} for _ in range(len(self.posteriors))]
        for number in chain(*self._followers.values()):
            rows[self.leads[number]][number] = int(self.origins.rows[number])
        return rows

    def _fitted_followers(
        self, baseline: Projection, courses: Courses
    ) -> Iterator[tuple[Positions, Followers]]:
        posteriors = self.posteriors
        size = max(_COUNTS_AT_ONCE // (posteriors.draws * len(baseline.reports)), 1)
        starts = posteriors.streams.starts.reshape(len(posteriors), -1)
        for delays, numbers in self._followers.items():
            for own in np.split(np.array(numbers), range(size, len(numbers), size)):
                leads, keys = self.leads[own], [self.panel.keys[r] for r in self.origins.rows[own]]
                streams = [
                    Streams(starts[lead])[f"{key.stream} of {key.age_group}"].starts
                    for lead, key in zip(leads, keys, strict=True)
                ]
                followers = Followers(
                    self.panel,
                    self.origins[own],
                    leads=posteriors.origins.rows[leads],
                    lead_lags=posteriors.lags[leads],
                    incomplete=self.lags[own],
                    delays=delays,
                    expected=self._followed(baseline, courses, own),
                    streams=Streams(np.concatenate(streams)),
                    horizon=self.horizon,
                )
                yield own, followers

    def _followed(self, projection: Projection, courses: Courses, numbers: Positions) -> Array:
        """Return what some origins follow, (origins, draws, steps): a course, or else the lead."""
        by_lead = projection.expected.reshape(len(projection.expected), len(self.posteriors), -1)
        followed = [courses.get(number, by_lead[:, self.leads[number]]) for number in numbers]
        return np.array(followed, float).transpose(0, 2, 1)

    def _from_origins(self, table: Array, numbers: Positions) -> Array:
        """Take from a model's table what follows some origins, as (origins, horizon, draws)."""
        leads = self.leads[numbers, None]
        steps = self.posteriors.lags[leads] + np.arange(self.horizon)
        return table.reshape(len(table), len(self.posteriors), -1)[steps, leads]

    @cached_property
    def _last_days(self) -> Positions:
        """The last day of each step, as (origins, horizon)."""
        origins = self.panel.days[self.origins.positions, None]
        return origins + self.panel.step_days * np.arange(1, self.horizon + 1)

    def _trajectories(self, counts: NDArray[np.float32], people: Array) -> Trajectories:
        return Trajectories(
            compact(counts).transpose(2, 0, 1),
            self.panel.days[self.origins.positions],
            self.panel.step_days,
            people,
            self._measured,
            tuple(self.panel.keys[row] for row in self.origins.rows),
        )

    @property
    def _measured(self) -> str:
        return self.posteriors.calibrator.model.measured

    def _highest_shares(self, projection: Projection, reports: Array, numbers: Positions) -> Array:
        """Find the most that some followers' `reports` are of their leads', in any draw."""
        led = self._from_origins(projection.reports, numbers).sum(axis=1)
        return ((reports.sum(axis=2) + 1) / (led + 1)).max(axis=1)

    def _people_left(self, projection: Projection) -> Array:
        """Count for each lead the most people that any of its draws may yet report."""
        posteriors, reports = self.posteriors, projection.reports
        people = posteriors.values.get("reportable")
        if people is None:
            known = self.panel.populations[posteriors.origins.rows].repeat(posteriors.draws)
            people, simulated = posteriors.values.get("population", known), reports.max(axis=0)
            if self._measured != "prevalence":
                people = people - posteriors.windows.cases_this_year.repeat(posteriors.draws)
                simulated = reports.sum(axis=0)
            # A user's model may infect people twice, and then its own runs show how many it can.
            people = np.where(people >= 0, np.maximum(people, simulated), np.inf)
        elif self._measured != "prevalence":
            most = most_reports(posteriors.values, len(reports) * self.panel.step_days)
            # A rare draw in which immunity wanes fast must not lift the bound of every path.
            most = np.quantile(most.reshape(len(posteriors), -1), 0.95, axis=1, method="higher")
            most = most.repeat(posteriors.draws)
            people = np.minimum(people, np.maximum(most, reports.sum(axis=0)))
        if np.any(projection.vaccinated):
            # Where immunity wanes, some of the vaccinated become cases after all.
            people = np.clip(reports.sum(axis=0), people - projection.vaccinated, people)
        return people.reshape(len(posteriors), -1).max(axis=1)
