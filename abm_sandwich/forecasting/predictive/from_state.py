"""Projections of a surveillance model, whose posterior holds the present state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import Array
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.predictive.projector import Projection, Projector
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.plan import Plan
from abm_sandwich.process.advance import Flows, advance
from abm_sandwich.process.observe import observe
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State


@dataclass(frozen=True, eq=False)
class StateProjector(Projector):
    """Runs the ABM on from each draw of the present state, and reports its cases."""

    model: SurveillanceModel

    runs_on_threads: ClassVar[bool] = True

    def project(self, steps: int, plans: Sequence[Plan]) -> list[Projection]:
        flows, baseline = self._run(steps, slice(None))
        projections = [baseline]
        for plan in plans:
            if plan.wanted is None:
                projections.append(self._run(steps, slice(None), flows.contacts, plan)[1])
                continue
            some = replace(plan, first_days=plan.first_days[plan.wanted])
            done = self._run(steps, plan.wanted, flows.contacts[:, plan.wanted], some)[1]
            reports, cases = np.zeros_like(baseline.reports), np.zeros_like(baseline.cases)
            reports[:, plan.wanted], cases[:, plan.wanted] = done.reports, done.cases
            projections.append(Projection(reports, cases))
        return projections

    def _run(
        self,
        steps: int,
        draws: slice | NDArray[np.bool],
        contacts: Array | None = None,
        plan: Plan | None = None,
    ) -> tuple[Flows, Projection]:
        model = self.model
        series, weeks = model.observe[0], -(-steps // model.week)
        state = State.of({name: value[draws] for name, value in self.values.items()})
        random = RandomNumbers(Streams(self.streams.starts[draws])["ahead"])
        if plan is not None and plan.freezes_contacts:
            contacts = np.broadcast_to(state.contact_rate, (7 * weeks, len(state)))
        flows = advance(model, state, weeks, random, contacts=contacts, plan=plan)
        cases = flows.by_step(series, model.step_days)[:steps]
        reports = observe(model, state, series, cases, random).counts
        return flows, Projection(reports, cases, flows.vaccinated)
