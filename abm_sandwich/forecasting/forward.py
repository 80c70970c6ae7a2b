"""The ABM's forecast: simulate forward from joint draws of parameters and present state."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.outlook import simulate_ahead
from abm_sandwich.calibration.posterior import Posterior
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.forecast import Forecast, Scenario, sample_quantiles
from abm_sandwich.model.intervention import Intervention

MAX_HORIZON_DAYS = 371


def forecast(
    posterior: Posterior,
    horizon: int,
    *,
    interventions: Sequence[Intervention] = (),
    seed: int | None = None,
) -> Forecast:
    """Reports for the `horizon` days or weeks after the curve's end.

    The scenario of `interventions` shares its draws with the baseline, so their difference is the
    effect and not chance. Without a `seed`, the calibration's own serves.
    """
    curve, lag = posterior.curve, posterior.lag
    check_request(curve, horizon, interventions)
    scale = _contact_scale(curve, interventions, lag, horizon) if interventions else None
    seed = posterior.seed if seed is None else seed
    baseline, changed = simulate_ahead(
        posterior.model, posterior.window, posterior.draws, lag + horizon, seed, scale
    )
    samples, scenario = baseline.reports[:, lag:].astype(np.float32), None
    if changed is not None:
        # Half a case keeps the ratio finite where the baseline has died out.
        half = posterior.draws.get("reports_per_case", np.ones(1))[:, None] / 2
        effect = (changed.expected + half) / (baseline.expected + half)
        scenario = Scenario(
            tuple(interventions),
            changed.reports[:, lag:].astype(np.float32),
            effect[:, lag:].astype(np.float32),
        )
    return Forecast(curve, {"abm": sample_quantiles(samples)}, samples, scenario)


def check_request(
    curve: Epicurve, horizon: int, interventions: Sequence[Intervention] = ()
) -> None:
    most = MAX_HORIZON_DAYS // curve.step_days
    if not isinstance(horizon, Integral) or not 1 <= horizon <= most:
        raise InputError(f"horizon must be 1 to {most} {curve.unit}s, got {horizon!r}.")
    for intervention in interventions:
        if curve.days_to(intervention.start) <= curve.days_to(curve.end):
            raise InputError(
                f"An intervention starts on {intervention.start}, but the counts of "
                f"{curve.location} run to {curve.end} and already show what happened by then. "
                "Start it later, or cut the counts with --until."
            )


def _contact_scale(
    curve: Epicurve, interventions: Sequence[Intervention], lag: int, horizon: int
) -> NDArray[np.float64]:
    """A factor for each simulated day. A week's date is taken as its last day."""
    ahead = np.arange(-lag * curve.step_days, horizon * curve.step_days) + 1
    days = curve.days_to(curve.end) + ahead
    scale = np.ones(days.size)
    for intervention in interventions:
        last = days[-1] if intervention.end is None else curve.days_to(intervention.end)
        is_active = (days >= curve.days_to(intervention.start)) & (days <= last)
        scale[is_active] *= intervention.contact_scale
    return scale
