"""The ABM's forecast from any date, made from the counts up to that date."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.forecast import Forecast, Scenario
from abm_sandwich.forecasting.kinds import simulate_ahead
from abm_sandwich.forecasting.kinds.kind import Projection
from abm_sandwich.forecasting.posterior import Posterior, Posteriors
from abm_sandwich.forecasting.trajectories import Array, Trajectories
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.model import Model
from abm_sandwich.model.plan import Plan
from abm_sandwich.model.scenarios import INTERVENTION, UNCHANGED, Scenarios, named_scenarios

MAX_HORIZON_DAYS = 371
# Cases are said to grow, or to shrink, when the chance of it is at least this.
LIKELY = 0.75


@dataclass(frozen=True, eq=False)
class Hindcast:
    """The `posteriors` at some origins, and the ABM's `trajectories` from each."""

    posteriors: Posteriors
    trajectories: Trajectories
    scenarios: Mapping[str, Scenario]

    @property
    def origins(self) -> Origins:
        """The series and date of each row of the trajectories."""
        return self.posteriors.origins

    @property
    def lags(self) -> NDArray[np.int64]:
        """The points between each origin and the last report that was used."""
        return self.posteriors.lags

    def each(self, panel: Panel, expected: Expected) -> list[Forecast]:
        """Split into one `Forecast` an origin, each of which ends its curve in `panel`."""
        return [
            Forecast(
                panel[row],
                self.trajectories[number : number + 1],
                self.scenarios_of(number),
                nowcast=expected.nowcast[:, row],
            )
            for number, row in enumerate(self.posteriors.origins.rows)
        ]

    def scenarios_of(self, number: int) -> dict[str, Scenario]:
        """Return one origin's scenarios, with "unchanged_contacts" only if its cases grow."""
        return {
            name: scenario[number : number + 1]
            for name, scenario in self.scenarios.items()
            if name != UNCHANGED or self._is_growing[number]
        }

    @cached_property
    def _is_growing(self) -> NDArray[np.bool]:
        return _are_growing(self.posteriors)


def hindcast(
    panel: Panel,
    origins: Origins,
    horizon: int,
    calibration: Calibration,
    scenarios: Scenarios | None = None,
) -> Iterator[Hindcast]:
    """Calibrate at each origin and simulate `horizon` steps on, in batches of origins.

    This makes the live forecast, the heads' examples and backtests alike. A result does not depend
    on later counts, nor on the other origins. Given `scenarios`, even none, "unchanged_contacts"
    is simulated too.
    """
    return calibration.at(
        panel, origins, lambda found: _simulated(panel, found, horizon, scenarios)
    )


def forecast(
    posterior: Posterior,
    horizon: int,
    *,
    interventions: Sequence[Action] = (),
    scenarios: Scenarios | None = None,
    seed: int | None = None,
    model: Model | PathLike | None = None,
) -> Forecast:
    """Simulate the ABM's reported counts for `horizon` days or weeks after a posterior's curve.

    This is the ABM alone. `run_sandwich` also corrects it with the heads.

    `interventions` make the scenario "intervention", and `scenarios` map further names to theirs.
    All have common random numbers with the baseline, so a difference is the effect and not
    chance. Without a `seed`, the calibration's own serves.
    `model` gives a loaded calibrator its function.
    """
    if model is not None:
        posterior = replace(posterior, calibrator=posterior.calibrator.with_model(model))
    curve = posterior.curve
    named = named_scenarios(interventions, scenarios)
    check_request(curve, horizon, named)
    done = _simulated(Panel.of(curve), posterior.as_batch(seed), horizon, named)
    return Forecast(curve, done.trajectories, done.scenarios_of(0))


def check_request(curve: Epicurve, horizon: int, scenarios: Scenarios | None = None) -> None:
    """Refuse a horizon that is too long, and an intervention that does not start within it."""
    most = MAX_HORIZON_DAYS // curve.step_days
    if not isinstance(horizon, Integral) or not 1 <= horizon <= most:
        raise InputError(f"horizon must be 1 to {most} {curve.unit}s, got {horizon!r}.")
    for name, intervention in ((n, a) for n, actions in (scenarios or {}).items() for a in actions):
        subject = "An intervention starts on"
        if name != INTERVENTION:
            subject = f"In the scenario {name!r}, the key 'start' is"
        days_ahead = curve.days_to(intervention.start) - curve.days_to(curve.end)
        if days_ahead <= 0:
            raise InputError(
                f"{subject} {intervention.start}, but the counts of "
                f"{curve.location} run to {curve.end} and already show what happened by then. "
                "Start it later, or cut the counts with --until."
            )
        if days_ahead > horizon * curve.step_days:
            raise InputError(
                f"{subject} {intervention.start}, but the forecast ends on "
                f"{curve.day_at(len(curve) - 1 + horizon)}, so it could change nothing. "
                "Start it earlier, or give a longer --horizon."
            )


def _simulated(
    panel: Panel, posteriors: Posteriors, horizon: int, scenarios: Scenarios | None
) -> Hindcast:
    """Simulate from the last report that was used, through any `lags`, to the horizon."""
    model, values, lags = posteriors.calibrator.model, posteriors.values, posteriors.lags
    steps, days = int(lags.max()) + horizon, panel.days[posteriors.origins.positions]
    first_days = (days - lags * panel.step_days + 1).repeat(posteriors.draws)
    plans = {name: Plan(tuple(actions), first_days) for name, actions in (scenarios or {}).items()}
    if scenarios is not None and (growing := _are_growing(posteriors)).any():
        plans[UNCHANGED] = Plan(
            (), first_days, freezes_contacts=True, wanted=growing.repeat(posteriors.draws)
        )
    projections = simulate_ahead(
        model, posteriors.windows, values, steps, posteriors.streams, list(plans.values())
    )

    def from_origins(table: NDArray[np.number]) -> NDArray[np.float32]:
        """(steps, origins × draws) as (draws, origins, horizon)."""
        rows = np.arange(len(lags))[:, None]
        by_origin = table.reshape(steps, len(lags), -1)[lags[:, None] + np.arange(horizon), rows]
        return by_origin.astype(np.float32).transpose(2, 0, 1)

    def trajectories(done: Projection) -> Trajectories:
        people = values.get("reportable")
        if people is None:
            people = _people_left(panel, posteriors, done)
        if np.any(done.vaccinated):
            # Where immunity wanes, some of the vaccinated become cases after all.
            people = np.clip(done.reports.sum(axis=0), people - done.vaccinated, people)
        most = people.reshape(len(lags), -1).max(axis=1)
        return Trajectories(
            from_origins(done.reports), days, panel.step_days, most, model.observe[0]
        )

    baseline, *changed = map(trajectories, projections)
    simulated = {
        name: Scenario(plan.interventions, paths)
        for (name, plan), paths in zip(plans.items(), changed, strict=True)
    }
    return Hindcast(posteriors, baseline, simulated)


def _people_left(panel: Panel, posteriors: Posteriors, done: Projection) -> Array:
    """For a model that keeps no count of them, the people who may yet be reported, by draw."""
    known = panel.populations[posteriors.origins.rows].repeat(posteriors.draws)
    people, simulated = posteriors.values.get("population", known), done.reports.max(axis=0)
    if posteriors.calibrator.model.observe[0] != "prevalence":
        people = people - posteriors.windows.cases_this_year.repeat(posteriors.draws)
        simulated = done.reports.sum(axis=0)
    # A user's model may infect people twice, and then its own runs show how many it can have.
    return np.where(people >= 0, np.maximum(people, simulated), np.inf)


def _are_growing(posteriors: Posteriors) -> NDArray[np.bool]:
    if not posteriors.calibrator.model.present:
        return np.zeros(len(posteriors), bool)
    chances = (posteriors.values["Rt"] > 1).reshape(len(posteriors), -1).mean(axis=1)
    return (chances.round(2) >= LIKELY) & [check.is_trusted for check in posteriors.checks]
