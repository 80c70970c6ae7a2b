"""A short name for the content of a job, so that work already done can be found again."""

import hashlib
from collections.abc import Sequence

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.data.epicurve import Epicurve


def digest(curves: Sequence[Epicurve], calibrator: Calibrator, *settings: object) -> str:
    content = hashlib.sha256(repr((calibrator.model.fingerprint, settings)).encode())
    content.update(calibrator.network.point.weight.detach().numpy().tobytes())
    for curve in curves:
        series = {"": curve.counts, **curve.companions, **curve.covariates}
        labels = (curve.location, curve.start, curve.step_days, curve.population, list(series))
        content.update(repr(labels).encode())
        for values in series.values():
            content.update(values.tobytes())
    return content.hexdigest()[:24]
