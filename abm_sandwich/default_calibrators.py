"""Where a calibrator comes from: the package, the user's cache, or training on first use."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from abm_sandwich.calibration.calibrator import FORMAT_VERSION, Calibrator
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.model import PRESET_FOR_STEP, Model

CalibratorSource = Calibrator | Model | PathLike | None

PACKAGED = Path(__file__).parent / "calibration" / "packaged"
# Reading these again would take a tenth of the time of a forecast of 50 places.
_preset, _packaged = cache(Model.preset), cache(Calibrator.load)


def resolve(
    source: CalibratorSource, step_days: int, model: Model | PathLike | None = None
) -> Calibrator | Model:
    """Turn a `source` into a calibrator or a model. By default it is the step's preset.

    `model` gives a calibrator its function, or stands alone.
    """
    if model is not None:
        if isinstance(source, Model):
            raise InputError("model= goes with a calibrator, and this is a second model.")
        if source is None:
            return model if isinstance(model, Model) else Model.load(model)
        loaded = source if isinstance(source, Calibrator) else Calibrator.load(source)
        return loaded.with_model(model)
    if source is None:
        return _preset(PRESET_FOR_STEP[step_days])
    return source if isinstance(source, Calibrator | Model) else Calibrator.load(source)


def model_of(source: Calibrator | Model) -> Model:
    """Return a calibrator's model, or a model itself."""
    return source.model if isinstance(source, Calibrator) else source


def calibrator_for(model: Model, *, progress: bool = False) -> Calibrator:
    """Return the packaged calibrator of a model, or else train one.

    A trained one is kept in the user's cache folder, or in `ABM_SANDWICH_CACHE`, and serves every
    model with the same content. That of a function is trained anew each time.

    Args:
        model: Any model.
        progress: Show progress bars on standard error while simulating and training.
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model, as from Model.preset('daily'); got {model!r}.")
    # A function's code is no part of the fingerprint, so its calibrator could go stale unseen.
    if model.runs_user_code:
        return _train(model, progress)
    for path in sorted(PACKAGED.glob("*.safetensors"), key=lambda path: path.stem != model.name):
        if _preset(path.stem).fingerprint == model.fingerprint:
            return _packaged(path)
    folder = Path(os.environ.get("ABM_SANDWICH_CACHE") or user_cache_path("abm-sandwich"))
    path = folder / f"{model.fingerprint[:32]}-v{FORMAT_VERSION}.safetensors"
    # A file that is missing or damaged is made again.
    with suppress(InputError, OSError):
        return replace(Calibrator.load(path), model=model)
    trained = _train(model, progress)
    try:
        trained.save(path)
    except OSError as error:
        warnings.warn(
            f"The calibrator of {model.name} could not be kept in {folder} ({error.strerror}), so "
            "it will be trained again next time. Set ABM_SANDWICH_CACHE to a folder that you can "
            "write to.",
            stacklevel=2,
        )
    return trained


def _train(model: Model, progress: bool) -> Calibrator:
    from abm_sandwich.bank.filling import simulate_bank
    from abm_sandwich.training.calibrators import train_calibrator

    return train_calibrator(
        simulate_bank(model, model.default_runs, seed=0, progress=progress), progress=progress
    )
