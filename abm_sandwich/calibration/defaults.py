"""Where a calibrator comes from: the package, the user's cache, or training on first use."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from abm_sandwich.calibration.calibrator import FORMAT_VERSION, Calibrator
from abm_sandwich.files import PathLike
from abm_sandwich.model.model import Model

CalibratorSource = Calibrator | Model | PathLike | None

PACKAGED = Path(__file__).parent / "packaged"


def resolve(source: CalibratorSource, step_days: int) -> Calibrator | Model:
    if source is None:
        return Model.preset("daily" if step_days == 1 else "weekly")
    return source if isinstance(source, Calibrator | Model) else Calibrator.load(source)


def model_of(source: Calibrator | Model) -> Model:
    return source.model if isinstance(source, Calibrator) else source


def calibrator_for(model: Model, *, progress: bool = False) -> Calibrator:
    """The model's calibrator. One that is not packaged is trained once, and kept by content."""
    if model.fingerprint in _packaged():
        return _packaged()[model.fingerprint]
    # A function's code is no part of the fingerprint, so its calibrator could go stale unseen.
    if model.is_function:
        return _train(model, progress)
    folder = Path(os.environ.get("ABM_SANDWICH_CACHE") or user_cache_path("abm-sandwich"))
    path = folder / f"{model.fingerprint[:32]}-v{FORMAT_VERSION}.safetensors"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        _train(model, progress).save(path)
    return replace(Calibrator.load(path), model=model)


@cache
def _packaged() -> dict[str, Calibrator]:
    calibrators = [Calibrator.load(path) for path in sorted(PACKAGED.glob("*.safetensors"))]
    return {calibrator.model.fingerprint: calibrator for calibrator in calibrators}


def _train(model: Model, progress: bool) -> Calibrator:
    from abm_sandwich.bank.filling import simulate_bank
    from abm_sandwich.training.calibrators import train_calibrator

    runs = 80_000 if model.surveillance else 5_000 if model.is_function else 20_000
    return train_calibrator(
        simulate_bank(model, runs, seed=0, progress=progress), progress=progress
    )
