"""The whole sandwich: calibrate, forecast with the ABM, and correct with the heads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.origin import share_origin
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.scales import as_counts
from abm_sandwich.default_calibrators import CalibratorSource
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.hindcast import check_request, hindcast
from abm_sandwich.forecasting.joint import with_total
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.heads.adaptation import PAST_WEEKS, adapted
from abm_sandwich.heads.correcting import corrections, why_not_corrected
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.scenarios import Scenarios, named_scenarios
from abm_sandwich.progress import progress_bar

MAX_FORECAST_STEPS = 200_000


def run_sandwich(
    curves: Epicurve | Sequence[Epicurve],
    horizon: int,
    *,
    calibrator: CalibratorSource = None,
    corrector: CorrectorSource | list[Corrector] = None,
    interventions: Sequence[Action] = (),
    scenarios: Scenarios | None = None,
    history: Sequence[Epicurve] = (),
    earlier: Sequence[Sequence[Epicurve]] = (),
    adapt: bool = True,
    ml_alone: bool = False,
    seed: int = 0,
    progress: bool = False,
    **knowledge: Any,
) -> SandwichResult:
    """Calibrate the ABM to each curve, forecast with it, and correct that with the heads.

    All curves are forecast from the last date of any. The result has the parameters, the forecasts
    and the scenarios.

    Args:
        curves: An `Epicurve`, a list of them, or a `Panel`. Shares and rates are forecast in their
            own units, and their posteriors are those of counts that move as they do.
        horizon: The number of days or weeks to forecast.
        calibrator: As for `calibrate`, to which `knowledge`, such as `disease=`, goes too.
        corrector: A `Corrector` or its file. By default, the packaged heads. Of a list, the one
            whose hindcasts did best is used.
        interventions: What is done in the scenario named "intervention".
        scenarios: The interventions of further scenarios, by name; see `read_scenarios`.
        history: Further series. With these, or with covariates, the heads are trained further.
        earlier: Earlier snapshots of the curves, from which the last counts are nowcast.
        adapt: Let the blend of the heads adapt to how they did on the curves' own past.
        ml_alone: Add, for comparison, a network that never saw the ABM.
        seed: With the counts, it decides every draw.
        progress: Show progress bars on standard error.
    """
    named = named_scenarios(interventions, scenarios)
    panel, notes = _current(Panel.of(curves), horizon, named)
    curves, scales = as_counts(panel)
    counted = Panel.of(curves)
    calibration = calibration_for(counted, calibrator, seed=seed, progress=progress, **knowledge)
    expected = Expected.of(panel, earlier, calibration.draws, seed).in_counts(counted, scales)

    posteriors, forecasts, hindcasts = [], [], []
    with progress_bar("Forecasting", len(panel), progress and len(panel) > 200) as advance:
        for done in hindcast(expected.panel, panel.ends, horizon, calibration, named):
            posteriors += done.posteriors.each(counted)
            forecasts += done.each(panel, expected)
            hindcasts.append(done)
            advance(len(done.posteriors))

    weights, past_scores = {"abm": 1.0}, pd.DataFrame()
    if reason := why_not_corrected(calibration.calibrator.model):
        notes.append(f"{reason}, so `sandwich` is the ABM's forecast.")
        corrected: Sequence[Mapping[str, Any]] = [{"sandwich": None}] * len(panel)
    else:
        sources = corrector if isinstance(corrector, list) else [corrector]
        candidates = [Corrector.for_panel(panel, source) for source in sources]
        if calibration.calibrator.model.runs_user_code:
            # The blend was learned for our ABM. With no record of a user's, neither is preferred.
            candidates = [replace(c, blend=c.blend.averaged_with("abm")) for c in candidates]
        if history or set(panel.covariates) - set(candidates[0].covariates):
            from abm_sandwich.further_training import trained_further

            candidates += trained_further(candidates[0], counted, history, calibration, progress)
        heads = candidates[-1]
        if adapt:
            heads, past_scores = adapted(candidates, expected.panel, calibration)
        weights = dict(heads.blend.weights)
        corrected = corrections(heads, expected.panel, hindcasts, ml_alone)
        first_scored = max(len(panel[0]) - PAST_WEEKS * panel.week, 0)
        notes += candidates[0].caveats(panel[0].day_at(first_scored))
    forecasts = [
        replace(forecast, corrections=quantiles, scale=scale)
        for forecast, quantiles, scale in zip(forecasts, corrected, scales, strict=True)
    ]
    forecasts, summed = with_total(forecasts, counted, seed)
    return SandwichResult(
        posteriors=tuple(posteriors),
        forecasts=tuple(forecasts),
        weights=weights,
        past_scores=past_scores,
        notes=(*notes, *expected.notes, *summed),
        seed=seed,
    )


def _current(panel: Panel, horizon: int, scenarios: Scenarios) -> tuple[Panel, list[str]]:
    """The curves that are not stale, on one origin, once the request is known to be sound."""
    if len({curve.is_dated for curve in panel}) != 1:
        raise InputError("Give series that all go by dates, or all by day numbers.")
    if len({curve.location for curve in panel}) < len(panel):
        raise InputError("Each series needs a location name of its own.")
    if len(panel) * horizon > (most := 2 * MAX_FORECAST_STEPS // max(len(scenarios) + 1, 2)):
        raise InputError(
            f"Locations × horizon may be {most:,} at most, got {len(panel):,} × "
            f"{horizon}. Shorten the horizon, or split the file."
        )
    curves, notes = share_origin(panel)
    check_request(curves[0], horizon, scenarios)
    return Panel.of(curves), notes
