"""The ABM's forecast from any date, made from the counts up to that date."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.panel import Origins, Panel, Positions
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.ages import Ages
from abm_sandwich.forecasting.calibration import BATCH_DRAWS, Calibration
from abm_sandwich.forecasting.forecast import Following, Forecast
from abm_sandwich.forecasting.leads import Leads, leads_of
from abm_sandwich.forecasting.levels import SUMMARY_LEVELS
from abm_sandwich.forecasting.observed import observed_rows, with_companions
from abm_sandwich.forecasting.paths import Scenario
from abm_sandwich.forecasting.planning import check_places
from abm_sandwich.forecasting.posterior import Posterior, Posteriors
from abm_sandwich.forecasting.simulation import Simulation
from abm_sandwich.forecasting.trajectories import Array, Trajectories, sample_quantiles
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import community_size
from abm_sandwich.model.scenarios import (
    BASELINE,
    INTERVENTION,
    UNCHANGED,
    Scenarios,
    named_scenarios,
)

# A year of whole weeks, so that a forecast can hold a season from any date.
MAX_HORIZON_DAYS = 371
# A day of a draw takes about 100 bytes while it is simulated, so a batch takes 100 MB at most.
_DRAW_DAYS_AT_ONCE = 1_000_000
STATE_FEATURES = 7


@dataclass(frozen=True, eq=False)
class Hindcast:
    """The ABM's `trajectories` and `scenarios` from some `origins`, with one row for each.

    `lags` count the points between each origin and the last report of its series that was used.
    `state` (origins, features) sums up the ABM's present for the heads, and `is_growing` tells
    where cases probably grow. `following` is None for a series of the stream that was calibrated. A
    live forecast also has the `posteriors` of each origin's lead.
    """

    origins: Origins
    lags: Positions
    trajectories: Trajectories
    scenarios: Mapping[str, Scenario]
    knowledge: Knowledge
    state: Array
    is_growing: NDArray[np.bool]
    following: Sequence[Following | None]
    posteriors: Sequence[Posterior] = ()

    def forecast(self, number: int, curve: Epicurve, posterior: Posterior) -> Forecast:
        """Make the `Forecast` of one origin, which ends `curve`, and whose lead has `posterior`.

        It has "unchanged_contacts" only if its cases grow.
        """
        own = slice(number, number + 1)
        return Forecast(
            curve,
            self.trajectories[own],
            {
                name: scenario[own]
                for name, scenario in self.scenarios.items()
                if name != UNCHANGED or self.is_growing[number]
            },
            set_aside=posterior.set_aside if posterior.curve.key == curve.key else (),
            following=self.following[number],
        )


def hindcast(
    panel: Panel,
    origins: Origins,
    horizon: int,
    calibration: Calibration,
    scenarios: Scenarios | None = None,
    live: Panel | None = None,
) -> Iterator[Hindcast]:
    """Forecast `horizon` steps on from origins of any series, in batches and in order.

    The ABM is calibrated on the lead of each origin's location, and the other series follow it.
    Origins of one location and date share that work if they stand next to each other.

    This makes the live forecast, the heads' examples and backtests alike. A result does not depend
    on later counts, nor on the other origins. Given `scenarios`, even none, "unchanged_contacts"
    is simulated too. Given the `live` curves, which end at the origins, they get posteriors.
    """
    model = calibration.calibrator.model
    panel, observed = with_companions(panel, model), observed_rows(panel, model)
    leads = leads_of(panel, origins, observed, calibration.knowledge)
    ages = Ages.of(panel, model, calibration.knowledge, scenarios)

    def of_batch(posteriors: Posteriors) -> Hindcast:
        batch = posteriors.origins
        assert isinstance(batch, Leads)
        numbers = np.arange(len(batch)).repeat(batch.sizes)
        served = origins[batch.served]
        done = _hindcast(
            Simulation(panel, served, numbers, posteriors, observed, horizon, ages), scenarios
        )
        if live is None:
            return done
        of_leads = posteriors.each(live)
        return replace(done, posteriors=[of_leads[number] for number in numbers])

    batch_draws = min(BATCH_DRAWS, _DRAW_DAYS_AT_ONCE // (horizon * panel.step_days))
    # An action may be of a user's own class, which a worker could not send back by name.
    held = [*(live or ()), *chain.from_iterable((scenarios or {}).values())]
    return calibration.at(panel, leads, of_batch, batch_draws, held)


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
    horizon = check_request(curve, horizon, named)
    check_places(named, [curve])
    panel = Panel.of(curve)
    ages = Ages.of(panel, posterior.calibrator.model, posterior.knowledge, named)
    simulation = Simulation(
        panel, panel.ends, np.zeros(1, int), posterior.as_batch(seed), {}, horizon, ages
    )
    return _hindcast(simulation, named).forecast(0, curve, posterior)


def check_request(curve: Epicurve, horizon: int, scenarios: Scenarios | None = None) -> int:
    """Refuse a horizon that is too long, and an intervention that does not start within it.

    Returns the horizon as an integer.
    """
    most = MAX_HORIZON_DAYS // curve.step_days
    if isinstance(horizon, Real) and not 1 <= float(horizon) <= most:
        raise InputError(f"horizon must be 1 to {most} {curve.unit}s, got {horizon!r}.")
    horizon = whole_number("horizon", horizon, 1, most)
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
    return horizon


def _hindcast(simulation: Simulation, scenarios: Scenarios | None) -> Hindcast:
    simulated, extra_days = simulation.run(scenarios)
    posteriors, panel = simulation.posteriors, simulation.panel
    streams = [panel[row].stream for row in posteriors.origins.rows[simulation.leads]]
    levels = list(SUMMARY_LEVELS.values())
    following = [
        Following(stream, tuple(sample_quantiles(extra_days[number], levels).tolist()))
        if number in extra_days and stream != panel[row].stream
        else None
        for number, (row, stream) in enumerate(zip(simulation.origins.rows, streams, strict=True))
    ]
    return Hindcast(
        origins=simulation.origins,
        lags=simulation.lags,
        trajectories=simulated.pop(BASELINE).trajectories,
        scenarios=simulated,
        knowledge=posteriors.knowledge,
        state=_state(posteriors)[simulation.leads],
        is_growing=posteriors.is_growing[simulation.leads],
        following=following,
    )


def _state(posteriors: Posteriors) -> Array:
    """Whether the ABM has a state, then its Rt, its susceptibles, its contacts and its seasons."""
    values = {name: v.reshape(len(posteriors), -1) for name, v in posteriors.values.items()}
    if not {"Rt", "susceptible", "contact_change", "seasonality"} <= values.keys():
        return np.zeros((len(posteriors), STATE_FEATURES))
    log_rt, contacts = (np.tanh(np.log(values[name] + 1e-9)) for name in ("Rt", "contact_change"))
    columns = (
        np.ones(len(posteriors)),
        4 * log_rt.mean(axis=1),
        4 * log_rt.std(axis=1),
        2 * (log_rt > 0).mean(axis=1) - 1,
        3 * (values["susceptible"] / community_size(values)).mean(axis=1) - 1.5,
        2 * contacts.mean(axis=1),
        5 * values["seasonality"].mean(axis=1),
    )
    return np.column_stack(columns)
