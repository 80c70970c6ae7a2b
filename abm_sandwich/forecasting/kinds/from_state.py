"""The surveillance model, whose posterior holds the state at the last report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.fit_check import Inspection
from abm_sandwich.forecasting.kinds.kind import FIT_DRAWS, Kind, Projection
from abm_sandwich.forecasting.kinds.week_by_week import check_week_by_week
from abm_sandwich.model.parameters import Values, with_present
from abm_sandwich.model.plan import Plan
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process import delays
from abm_sandwich.process.advance import Flows, advance
from abm_sandwich.process.by_age import ByAge
from abm_sandwich.process.observe import noise_factors, observe, other_cases
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.seasons import Seasons
from abm_sandwich.process.state import State, reproduction_number
from abm_sandwich.stored.report_calibrators import Format2


@dataclass(frozen=True)
class FromState(Kind):
    """Runs the ABM on from each draw of the state, and reports its cases."""

    model: SurveillanceModel

    def inspect(self, found: Inspection) -> None:
        check_week_by_week(found, self.project)

    def project(
        self, windows: Windows, values: Values, steps: int, streams: Streams, plans: Sequence[Plan]
    ) -> list[Projection]:
        state, random = State.of(values), RandomNumbers(streams["ahead"])
        baseline = self.baseline(state, steps, random, plans)
        projections = [self.reported(state, self.by_step(baseline, steps), random)]
        return projections + [self._of_wanted(p, baseline, values, steps, streams) for p in plans]

    def _of_wanted(
        self, plan: Plan, baseline: Flows, values: Values, steps: int, streams: Streams
    ) -> Projection:
        """Project a plan for the runs that it wants. The others have no cases."""
        if plan.wanted is not None and not plan.wanted.any():
            return Projection(*np.zeros((3, steps, len(streams))))
        wanted = slice(None) if plan.wanted is None else plan.wanted
        state = State.of({name: value[wanted] for name, value in values.items()})
        random = RandomNumbers(Streams(streams.starts[wanted])["ahead"])
        own = {
            name: getattr(baseline, name)[:, wanted] for name in ("contacts", self.model.measured)
        }
        flows = self.under(plan.of_runs(wanted), replace(baseline, **own), state, random)
        found = self.reported(state, self.by_step(flows, steps), random, flows.vaccinated)
        if plan.wanted is None:
            return found
        tables = np.zeros((3, steps, len(streams)))
        tables[:, :, wanted] = found.reports, found.cases, found.expected
        return Projection(*tables)

    def baseline(
        self,
        state: State,
        steps: int,
        random: RandomNumbers,
        plans: Sequence[Plan],
        ages: ByAge | None = None,
    ) -> Flows:
        """Run on without interventions, for as long as `steps` reports under the `plans` need."""
        weeks = delays.weeks_to_run(steps * self.model.step_days, state.parameters, plans)
        return advance(self.model, state, weeks, random, ages=ages)

    def under(
        self,
        plan: Plan,
        baseline: Flows,
        state: State,
        random: RandomNumbers,
        ages: ByAge | None = None,
    ) -> Flows:
        """Run a plan with the contacts of its `baseline`, and spread its effect by the delay."""
        own, values = delays.on_the_clock_of_reports(plan, state.parameters), state.parameters
        if ages is not None:
            own, values = own.by_age(ages.mixing), ages.state.parameters
        contacts = baseline.contacts
        if plan.freezes_contacts:
            contacts = np.broadcast_to(state.contact_rate, contacts.shape)
        weeks = len(contacts) // 7
        flows = advance(self.model, state, weeks, random, contacts=contacts, plan=own, ages=ages)
        if not plan.interventions:
            return flows
        both = getattr(baseline, self.model.measured), getattr(flows, self.model.measured)
        spread: dict[str, Any] = {self.model.measured: delays.spread_effect(*both, values)}
        return replace(flows, **spread)

    def by_step(self, flows: Flows, steps: int) -> NDArray[np.integer]:
        """Return the true cases (steps, runs) that the model's counts are of."""
        return flows.by_step(self.model.measured, self.model.step_days)[:steps]

    def reported(
        self,
        state: State,
        cases: NDArray[np.number],
        random: RandomNumbers,
        vaccinated: Array | float = 0.0,
    ) -> Projection:
        """Report the true `cases` (steps, runs) that follow `state`."""
        others = other_cases(state.parameters, self.model.measured, self.model.step_days)
        reports = observe(self.model, state, self.model.measured, cases, random).counts
        return Projection(reports, cases, (cases + others) * state.reports_per_case, vaccinated)

    def until_today(self, values: Values, streams: Streams) -> tuple[Values, Array]:
        """Run each draw through its delay, from the state that reports show to that of today.

        Returns:
            Today's Rt, growth rate and prevalence, and Rt (days, draws) on each day before today,
            from the last to the first. Before the state, that is the state's own.
        """
        delay, state = delays.whole_days(values), State.of(values)
        random, runs = RandomNumbers(streams["ahead"]), np.arange(len(state))
        flows = advance(self.model, state, -(-int(delay.max()) // 7), random)
        contacts = flows.contacts * Seasons.of(values).on(np.arange(len(flows.contacts))[:, None])
        rt = np.vstack(
            [values["Rt"], reproduction_number(contacts, flows.susceptible.astype(float), values)]
        )
        rt = rt[np.maximum(delay - np.arange(delay.max() + 1)[:, None], 0), runs]
        infectious = np.vstack([state.infectious, flows.prevalence])[delay, runs]
        today = with_present(values | {"Rt": rt[0], "infectious": infectious})
        return {name: today[name] for name in self.model.present}, rt

    def fitted(self, calibrator: Calibrator, window: Windows, values: Values, seed: int) -> Array:
        """Simulate each point's reports from the posterior given the counts up to that point."""
        encoding, draws = calibrator.encoding, FIT_DRAWS
        assert isinstance(encoding, ReportEncoding | Format2)
        ends = np.flatnonzero(window.reported[0, 0])
        past = window.ending_at(np.zeros_like(ends), ends)
        coordinates = calibrator.draw_coordinates(past, past.streams(seed).split(draws))
        expected = encoding.last_expected(coordinates, past).reshape(len(ends), draws)
        present = State.of({name: np.resize(value, draws) for name, value in values.items()})
        streams = Streams.of_seed(seed).split(draws)
        expected *= noise_factors(
            encoding.model.reporting, present.parameters["noise"], len(ends), streams
        )
        if present.weekdays is not None:
            expected *= present.weekdays[ends % 7]
        reports = np.full((draws, encoding.model.points), np.nan)
        reports[:, ends] = np.random.default_rng(seed).poisson(expected).T
        return reports
