"""From observed curves to posteriors."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.defaults import CalibratorSource, calibrator_for, model_of, resolve
from abm_sandwich.calibration.observed import Knowledge, Span, check_curve, series_of
from abm_sandwich.calibration.posterior import Posterior
from abm_sandwich.calibration.review import review
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.progress import progress_bar

BATCH = 200
MAX_DRAWS = 100_000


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
    infectious_days: Span | None = None,
    reported_share: Span | None = None,
    known: Mapping[str, float] | None = None,
    incomplete: int = 0,
    draws: int = 1_000,
    seed: int = 0,
    progress: bool = False,
) -> Posterior | list[Posterior]:
    """The posterior of a curve, or of each of several.

    `calibrator` is a calibrator, its file, or a `Model`, whose calibrator is trained on first use;
    without one, the packaged one for daily or weekly counts serves. `infectious_days` and
    `reported_share` are each a value or a (low, high) range. `known` gives the parameters that the
    model lists as known. The last `incomplete` points are still being reported, and are not used.
    """
    if not 20 <= draws <= MAX_DRAWS:
        raise InputError(f"draws must lie in 20…{MAX_DRAWS:,}, got {draws}.")
    knowledge = Knowledge(
        infectious_days=infectious_days,
        reported_share=reported_share,
        known=known or {},
        incomplete=incomplete,
    )
    listed = [curves] if isinstance(curves, Epicurve) else list(curves)
    if not listed or not all(isinstance(curve, Epicurve) for curve in listed):
        raise InputError("calibrate takes an Epicurve or a list of them; see read_epicurves.")
    source = resolve(calibrator, listed[0].step_days)
    # Before any training, which takes minutes.
    for curve in listed:
        check_curve(curve, model_of(source), knowledge)
    series_of(listed[:1], model_of(source), knowledge, 1)
    chosen = source if isinstance(source, Calibrator) else calibrator_for(source, progress=progress)

    rng, posteriors = np.random.default_rng(seed), []
    with progress_bar("Calibrating", len(listed), progress and len(listed) > BATCH) as advance:
        for start in range(0, len(listed), BATCH):
            batch = listed[start : start + BATCH]
            posteriors += _calibrate(chosen, batch, knowledge, draws, rng)
            advance(len(batch))
    return posteriors[0] if isinstance(curves, Epicurve) else posteriors


def _calibrate(
    calibrator: Calibrator,
    curves: list[Epicurve],
    knowledge: Knowledge,
    draws: int,
    rng: np.random.Generator,
) -> list[Posterior]:
    series = series_of(curves, calibrator.model, knowledge, max(map(len, curves)))
    windows, lags, checks = review(calibrator, curves, series, rng)
    values = calibrator.draw(windows, draws, rng, np.array([not c.is_trusted for c in checks]))
    return [
        Posterior(
            curve=curve,
            calibrator=calibrator,
            knowledge=knowledge,
            window=windows[row : row + 1],
            lag=lags[row],
            draws={name: value[row * draws : (row + 1) * draws] for name, value in values.items()},
            check=checks[row],
            seed=int(rng.integers(2**63)),
        )
        for row, curve in enumerate(curves)
    ]
