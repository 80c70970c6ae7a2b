"""Hash the content of a job, so that work already done can be found again."""

import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from abm_sandwich.data.epicurve import Epicurve

PACKAGE = Path(__file__).parents[1]


def code_digest() -> str:
    """Hash the package's source, weights and compiled core, and its libraries' versions."""
    core = find_spec("abm_sandwich._core")
    paths = [
        *sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.safetensors")]),
        Path(str(core and core.origin)),
    ]
    content = hashlib.sha256(repr([version(name) for name in ("numpy", "scipy", "torch")]).encode())
    for path in paths:
        content.update(path.read_bytes())
    return content.hexdigest()


def digest(curves: Iterable[Epicurve], *settings: object) -> str:
    """Hash the curves, and settings whose `repr` says all about them."""
    content = hashlib.sha256(repr(settings).encode())
    for curve in curves:
        series = {"": curve.counts, **curve.companions, **curve.covariates}
        labels = (
            curve.key,
            curve.start,
            curve.step_days,
            curve.population,
            curve.measure,
            curve.is_dated_by_report,
            [*series],
        )
        content.update(repr(labels).encode())
        for values in series.values():
            content.update(values.tobytes())
    return content.hexdigest()[:24]
