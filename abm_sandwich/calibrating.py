"""From observed curves to posteriors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, overload

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.calibration.knowledge import Knowledge, Span
from abm_sandwich.calibration.requirements import check_curve
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.panel import Panel
from abm_sandwich.data.scales import as_counts
from abm_sandwich.default_calibrators import CalibratorSource, calibrator_for, model_of, resolve
from abm_sandwich.engine.batch import whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.forecasting.age_groups import with_group_populations
from abm_sandwich.forecasting.calibration import DRAWS, MAX_DRAWS, Calibration
from abm_sandwich.forecasting.observed import calibrated_rows, with_companions
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.model.model import Model
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.progress import progress_bar


def calibration_for(
    panel: Panel,
    calibrator: CalibratorSource = None,
    *,
    model: Model | PathLike | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    progress: bool = False,
    **knowledge: Any,
) -> Calibration:
    """Check `calibrate`'s arguments against the panel, and find or train the calibrator."""
    draws = whole_number("draws", draws, 20, MAX_DRAWS)
    facts, source = Knowledge(**knowledge), resolve(calibrator, panel.step_days, model)
    facts.check_streams(dict.fromkeys(curve.stream for curve in panel))
    # Before any training, which takes minutes.
    for curve in with_companions(panel, model_of(source)):
        check_curve(curve, model_of(source), facts)
        facts.delay_of(curve)
    facts.given(model_of(source))
    facts.ranges(source.encoding if isinstance(source, Calibrator) else encoding_for(source))
    if not isinstance(source, Calibrator):
        source = calibrator_for(source, progress=progress)
    return Calibration(source, facts, draws, whole_number("seed", seed, 0, 2**64 - 1))


@overload
def calibrate(
    curves: Epicurve, calibrator: CalibratorSource = None, **options: Any
) -> Posterior: ...
@overload
def calibrate(
    curves: Sequence[Epicurve], calibrator: CalibratorSource = None, **options: Any
) -> list[Posterior]: ...
def calibrate(  # type: ignore[misc]
    curves: Epicurve | Sequence[Epicurve],
    calibrator: CalibratorSource = None,
    *,
    model: Model | PathLike | None = None,
    disease: str | None = None,
    infectious_days: Span | None = None,
    latent_days: Span | None = None,
    reported_share: Span | None = None,
    immune: Span | None = None,
    delay_days: Span | Mapping[str, Span] | None = None,
    contacts: Any = None,
    known: Mapping[str, float] | None = None,
    incomplete: int | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    progress: bool = False,
) -> Posterior | list[Posterior]:
    """Estimate the posterior of a curve, or of each of several, and check the fit.

    Args:
        curves: An `Epicurve`, a list of them, or a `Panel`. A stream of shares or rates beside
            counts is calibrated as counts that move as it does.
        calibrator: A calibrator, its file, or a `Model`, whose calibrator is trained on first
            use. By default, the packaged one for daily or weekly counts.
        model: The model of a loaded calibrator, or its TOML file, if that is a function.
        disease: A name such as "flu", "covid" or "measles". It sets published ranges for the
            periods that are not given, and for some diseases for R0. With the kind of a curve's
            stream, such as admissions or deaths, it also sets the delay and the reported share.
        infectious_days, latent_days: The mean periods, each a value or a (low, high) range.
        reported_share: The share of infections that are reported; a value or a range.
        immune: The share of people who were immune before the outbreak; a value or a range.
        delay_days: The mean days from becoming infectious to being counted: a value, a range, or
            either for each stream by its name. By default it follows from the stream's kind.
        contacts: For forecasts by age, a packaged country or US state, or a matrix's file.
        known: The values of the parameters that the model lists as known.
        incomplete: This many last points are still being reported, and are not used. By default,
            those that fall as late reports do; 0 uses them all.
        draws: The number of joint draws.
        seed: With the counts, it decides the draws. Other curves in the same call do not.
        progress: Show a progress bar on standard error.

    Returns:
        A `Posterior` for an `Epicurve`, and otherwise a list of them. A model that observes several
        of a location's series gives one for them all. Counts that the model cannot produce raise no
        error: their posterior's `check` has a flag and a warning.

    Raises:
        InputError: If the counts are not of the model's kind, a population is missing, or a
            given range lies outside the model's prior.
    """
    panel = Panel.of(curves)
    if any(curve.measure == "count" for curve in panel):
        panel = Panel.of(as_counts(panel)[0])
    calibration = calibration_for(
        panel,
        calibrator,
        model=model,
        disease=disease,
        infectious_days=infectious_days,
        latent_days=latent_days,
        reported_share=reported_share,
        immune=immune,
        contacts=contacts,
        delay_days=delay_days,
        known=known,
        incomplete=incomplete,
        draws=draws,
        seed=seed,
        progress=progress,
    )
    if isinstance(calibration.calibrator.model, SurveillanceModel):
        panel = with_group_populations(panel, contacts)
    panel, origins = calibrated_rows(panel, calibration.calibrator.model)
    posteriors: list[Posterior] = []
    with progress_bar("Calibrating", len(origins), progress and len(panel) > 200) as advance:
        for batch in calibration.at(panel, origins, lambda found: found.each(panel)):
            posteriors += batch
            advance(len(batch))
    return posteriors[0] if isinstance(curves, Epicurve) else posteriors
