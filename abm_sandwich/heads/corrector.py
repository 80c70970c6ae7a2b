"""Trained heads, and their file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from abm_sandwich.arrays import NUMPY
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.heads import network
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.tasks import Mechanistic, Tasks
from abm_sandwich.model.days import Day, as_day, day_number
from abm_sandwich.model.model import PRESET_FOR_STEP
from abm_sandwich.weight_files import Arrays, checksum, read_weights, write_weights

# The meaning of each named feature is part of the format.
FORMAT_VERSION = 1
PACKAGED = Path(__file__).parent / "packaged"
# By the days in a step: the steps of a default forecast, and those that the heads reach.
USUAL_HORIZON = {1: 14, 7: 4}
REACH = {1: 28, 7: 26}
_TASK_STEPS_AT_ONCE = 4_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Corrector:
    """The three heads for daily or weekly counts, and their `blend` with each other and the ABM.

    `networks` hold each head's weights. They take the named `features` and `step_features`, among
    them the `covariates`, each with its mean and spread. No count after `data_end` trained them.
    """

    step_days: int
    features: tuple[str, ...]
    step_features: tuple[str, ...]
    networks: Mapping[str, Arrays]
    blend: Blend
    data_end: Day
    covariates: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        unit = PRESET_FOR_STEP[self.step_days]
        return f"Corrector({unit}, {len(self.features)} features, trained up to {self.data_end})"

    @classmethod
    def packaged(cls, step_days: int) -> Corrector:
        """Load the pretrained heads for daily (1) or weekly (7) counts."""
        if step_days not in REACH:
            raise InputError(f"step_days must be 1 or 7, got {step_days!r}.")
        return cls.load(PACKAGED / f"{PRESET_FOR_STEP[step_days]}.safetensors")

    @classmethod
    def for_panel(cls, panel: Panel, source: CorrectorSource = None) -> Corrector:
        """Load a corrector, by default the packaged one, and check that it suits the panel."""
        if source is None:
            return cls.packaged(panel.step_days)
        corrector = source if isinstance(source, Corrector) else cls.load(source)
        if corrector.step_days != panel.step_days:
            raise InputError(f"The counts go by {panel[0].unit}s, and {corrector} does not.")
        for name in corrector.covariates:
            if name not in panel.covariates:
                raise InputError(f"The corrector takes a covariate: give --covariate {name}.")
        return corrector

    def caveats(self, origin: object) -> list[str]:
        """Return a note for the user if the weights saw counts from after this origin."""
        day, end = as_day(origin), self.data_end
        if type(day) is not type(end) or day_number(day) >= day_number(end):
            return []
        return [
            f"The heads were trained on series up to {end}. Scores of forecasts from "
            "before then are flattered if these counts, or the same epidemic, were among them."
        ]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every weight and setting."""
        return checksum(self._arrays, {"header": json.dumps(self._header)})

    @property
    def reach(self) -> int:
        """The most steps ahead for which `changes` holds."""
        return REACH[self.step_days]

    def tasks(self, panel: Panel, mechanistic: Mechanistic, disease: str | None = None) -> Tasks:
        """Set what these heads read in the panel beside a mechanistic model's forecasts."""
        return Tasks.of(panel, mechanistic, disease, self.covariates)

    def changes(self, tasks: Tasks, heads: Sequence[str] = network.HEADS) -> dict[str, Array]:
        """Predict quantiles (forecasts, steps, 23) of the log change, by head and for "abm"."""
        if (tasks.names, tasks.step_names) != (self.features, self.step_features):
            differing = {*tasks.names, *tasks.step_names} ^ {*self.features, *self.step_features}
            raise InputError(f"The corrector takes other features: see {sorted(differing)[:3]}.")
        size = _TASK_STEPS_AT_ONCE // tasks.mechanistic.shape[1] + 1
        batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
        changes = {head: np.concatenate([self._run(head, b) for b in batches]) for head in heads}
        return {"abm": tasks.mechanistic_quantiles} | changes

    def _run(self, head: str, tasks: Tasks) -> Array:
        # In double precision a forecast does not depend on the forecasts beside it.
        inputs = (v.astype(float) for v in (tasks.features, tasks.step_features, tasks.mechanistic))
        return network.changes(NUMPY, self.networks[head], head, *inputs)

    def save(self, path: PathLike) -> None:
        """Write one safetensors file with the weights, the features' names and a checksum."""
        write_weights(self._arrays, self._header, path)

    @classmethod
    def load(cls, path: PathLike) -> Corrector:
        """Read a file that `save` wrote. This runs no code from it."""
        remedy = "Make one with train_corrector."
        arrays, header = read_weights(path, "corrector", FORMAT_VERSION, remedy)
        networks: dict[str, Arrays] = {}
        for key, array in arrays.items():
            head, _, name = key.partition("/")
            networks.setdefault(head, {})[name] = array
        return cls(
            step_days=header["step_days"],
            features=tuple(header["features"]),
            step_features=tuple(header["step_features"]),
            networks=networks,
            blend=Blend(**header["blend"]),
            data_end=as_day(header["data_end"]),
            covariates={name: tuple(scale) for name, scale in header["covariates"].items()},
            training=header["training"],
        )

    @property
    def _arrays(self) -> Arrays:
        return {
            f"{head}/{n}": a for head, arrays in self.networks.items() for n, a in arrays.items()
        }

    @property
    def _header(self) -> dict[str, Any]:
        return {
            "format": "abm-sandwich corrector",
            "version": FORMAT_VERSION,
            "step_days": self.step_days,
            "features": self.features,
            "step_features": self.step_features,
            "blend": asdict(self.blend),
            "data_end": str(self.data_end),
            "covariates": dict(self.covariates),
            "training": dict(self.training),
        }


CorrectorSource = Corrector | PathLike | None
