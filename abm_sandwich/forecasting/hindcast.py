"""The ABM's forecast from any date, made from the counts up to that date."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrate import Calibration
from abm_sandwich.calibration.outlook import simulate_ahead
from abm_sandwich.calibration.posterior import Posterior, Posteriors
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.forecast import Forecast, Scenario
from abm_sandwich.forecasting.trajectories import Trajectories
from abm_sandwich.model.intervention import Intervention
from abm_sandwich.model.model import Model
from abm_sandwich.model.plan import Plan

MAX_HORIZON_DAYS = 371


@dataclass(frozen=True, eq=False)
class Hindcast:
    """The `posteriors` at some origins, and the ABM's `trajectories` from each."""

    posteriors: Posteriors
    trajectories: Trajectories
    scenario: Scenario | None

    def each(self, panel: Panel, expected: Expected) -> list[Forecast]:
        """One `Forecast` for each origin, which must be the end of its curve in `panel`."""
        return [
            Forecast(
                panel[row],
                self.trajectories[number : number + 1],
                self.scenario and self.scenario[number : number + 1],
                nowcast=expected.nowcast[:, row],
            )
            for number, row in enumerate(self.posteriors.origins.rows)
        ]


def hindcast(
    panel: Panel,
    origins: Origins,
    horizon: int,
    calibration: Calibration,
    interventions: Sequence[Intervention] = (),
) -> Iterator[Hindcast]:
    """Calibrate at each origin and simulate `horizon` steps on, in batches of origins.

    This makes the live forecast, the heads' examples and backtests alike. A result does not depend
    on later counts, nor on the other origins.
    """
    for posteriors in calibration.at(panel, origins):
        yield _simulated(panel, posteriors, horizon, interventions)


def forecast(
    posterior: Posterior,
    horizon: int,
    *,
    interventions: Sequence[Intervention] = (),
    seed: int | None = None,
    model: Model | PathLike | None = None,
) -> Forecast:
    """The ABM's reports for the `horizon` days or weeks after the curve's end.

    The scenario of `interventions` has common random numbers with the baseline, so their
    difference is the effect and not chance. Without a `seed`, the calibration's own serves.
    `model` gives a loaded calibrator its function.
    """
    if model is not None:
        posterior = replace(posterior, calibrator=posterior.calibrator.with_model(model))
    curve = posterior.curve
    check_request(curve, horizon, interventions)
    done = _simulated(Panel.of(curve), posterior.as_batch(seed), horizon, interventions)
    return Forecast(curve, done.trajectories, done.scenario)


def check_request(
    curve: Epicurve, horizon: int, interventions: Sequence[Intervention] = ()
) -> None:
    """Refuse a horizon that is too long, and an intervention that does not start within it."""
    most = MAX_HORIZON_DAYS // curve.step_days
    if not isinstance(horizon, Integral) or not 1 <= horizon <= most:
        raise InputError(f"horizon must be 1 to {most} {curve.unit}s, got {horizon!r}.")
    for intervention in interventions:
        days_ahead = curve.days_to(intervention.start) - curve.days_to(curve.end)
        if days_ahead <= 0:
            raise InputError(
                f"An intervention starts on {intervention.start}, but the counts of "
                f"{curve.location} run to {curve.end} and already show what happened by then. "
                "Start it later, or cut the counts with --until."
            )
        if days_ahead > horizon * curve.step_days:
            raise InputError(
                f"An intervention starts on {intervention.start}, but the forecast ends on "
                f"{curve.day_at(len(curve) - 1 + horizon)}, so it could change nothing. "
                "Start it earlier, or give a longer --horizon."
            )


def _simulated(
    panel: Panel, posteriors: Posteriors, horizon: int, interventions: Sequence[Intervention]
) -> Hindcast:
    """Simulations start at the last report that was used, and run through the `lags` after it."""
    model, values, lags = posteriors.calibrator.model, posteriors.values, posteriors.lags
    steps, days = int(lags.max()) + horizon, panel.days[posteriors.origins.positions]
    first_days = (days - lags * panel.step_days + 1).repeat(posteriors.draws)
    plans = [Plan(tuple(interventions), first_days)] if interventions else []
    baseline, *changed = simulate_ahead(
        model, posteriors.windows, values, steps, posteriors.streams, plans
    )

    def from_origins(table: NDArray[np.number]) -> NDArray[np.float32]:
        """(steps, origins × draws) as (draws, origins, horizon)."""
        rows = np.arange(len(lags))[:, None]
        by_origin = table.reshape(steps, len(lags), -1)[lags[:, None] + np.arange(horizon), rows]
        return by_origin.astype(np.float32).transpose(2, 0, 1)

    everyone = values.get("population", np.full(len(lags), np.inf))
    people = values.get("reportable", everyone).reshape(len(lags), -1).max(axis=1)
    paths = [
        Trajectories(from_origins(done.reports), days, panel.step_days, people, model.observe[0])
        for done in (baseline, *changed)
    ]
    scenario = None
    if changed:
        # Half a case keeps the ratio finite where the baseline has died out.
        effect = from_origins((changed[0].cases + 0.5) / (baseline.cases + 0.5))
        scenario = Scenario(tuple(interventions), paths[1], effect)
    return Hindcast(posteriors, paths[0], scenario)
