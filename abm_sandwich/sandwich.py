"""The whole sandwich: calibrate, forecast with the ABM, and correct with the heads."""

from collections.abc import Sequence
from typing import Any

from abm_sandwich.calibrating import calibration_for
from abm_sandwich.correcting import corrected
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.expected import Expected
from abm_sandwich.data.panel import Panel
from abm_sandwich.default_calibrators import CalibratorSource, model_of, resolve
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.joint import added_up
from abm_sandwich.forecasting.request import Request
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.heads.corrector import Corrector, CorrectorSource
from abm_sandwich.model.intervention import Action
from abm_sandwich.model.model import Model
from abm_sandwich.model.scenarios import Scenarios, named_scenarios


def run_sandwich(
    curves: Epicurve | Sequence[Epicurve],
    horizon: int,
    *,
    calibrator: CalibratorSource = None,
    model: Model | PathLike | None = None,
    corrector: CorrectorSource | list[Corrector] = None,
    interventions: Sequence[Action] = (),
    scenarios: Scenarios | None = None,
    history: Sequence[Epicurve] = (),
    earlier: Sequence[Sequence[Epicurve]] = (),
    adapt: bool | None = None,
    ml_alone: bool = False,
    draws: int | None = None,
    seed: int = 0,
    progress: bool = False,
    **knowledge: Any,
) -> SandwichResult:
    """Calibrate the ABM in each location, forecast with it, and correct that with the heads.

    Every series is forecast, from the last date of any. A location's ABM is calibrated on its
    timeliest stream that counts people, and the other streams follow with their delays and shares.

    Args:
        curves: An `Epicurve`, a list of them, or a `Panel`. Shares and rates are forecast in their
            own units, and their posteriors are those of counts that move as they do.
        horizon: The number of days or weeks to forecast.
        calibrator, model: As for `calibrate`, to which `knowledge`, such as `disease=`, goes too.
        corrector: A `Corrector` or its file. By default, the packaged heads. Of a list, the one
            whose hindcasts did best is used.
        interventions: What is done in the scenario named "intervention".
        scenarios: The interventions of further scenarios, by name; see `read_scenarios`.
        history: Further series. With these, or with covariates, the heads are trained further.
        earlier: Earlier snapshots of the curves, from which the last counts are nowcast.
        adapt: Let the blend of the heads adapt to how they did on the curves' own past. By
            default it does for a model of your own, for which the packaged blend was not learned.
        ml_alone: Add, for comparison, a network that never saw the ABM.
        draws: The paths of each series: 1,000, or fewer where so many would not fit in 3 GB.
        seed: With the counts, it decides every draw.
        progress: Show progress bars on standard error.
    """
    panel = Panel.of(curves)
    source = resolve(calibrator, panel.step_days, model)
    named = named_scenarios(interventions, scenarios)
    request = Request.of(panel, horizon, named, model_of(source), knowledge.get("contacts"))
    draws, fewer = request.draws(draws)

    # ML before the ABM: from counts to posteriors, and on to the ABM's trajectories.
    calibration = calibration_for(
        request.counted, source, draws=draws, seed=seed, progress=progress, **knowledge
    )
    seed = calibration.seed  # checked, and an integer
    expected = Expected.of(request.panel, earlier, calibration.draws, seed)
    expected = expected.in_counts(request.counted, request.scales)
    hindcasts = request.hindcasts(expected.panel, calibration, progress)

    # ML after the ABM: from those trajectories to corrected ones.
    corrections = corrected(
        expected.panel,
        hindcasts,
        calibration,
        corrector=corrector,
        history=history,
        adapt=adapt,
        ml_alone=ml_alone,
        progress=progress,
    )
    posteriors, forecasts = request.forecasts(hindcasts, corrections.quantiles, expected.nowcast)
    forecasts, sums = added_up(forecasts, request.counted, seed)
    return SandwichResult(
        posteriors=tuple(posteriors),
        forecasts=tuple(forecasts),
        weights=corrections.weights,
        past_scores=corrections.past_scores,
        notes=(*request.notes, *fewer, *corrections.notes, *expected.notes, *sums),
        seed=seed,
        signals=corrections.signals,
        assumptions=request.assumptions(calibration),
    )
