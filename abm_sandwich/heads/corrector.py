"""Trained heads, and their file."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from abm_sandwich.arrays import NUMPY, Tensor
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.heads import network, reading
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.tasks import Mechanistic, Tasks
from abm_sandwich.model.days import Day, as_day, day_number
from abm_sandwich.model.model import PRESET_FOR_STEP
from abm_sandwich.stored import corrector_network
from abm_sandwich.weight_files import Arrays, checksum, read_weights, write_weights

# The meaning and the order of the trunk's inputs are part of the format.
FORMAT_VERSION = 2
PACKAGED = Path(__file__).parent / "packaged"
# By the days in a step: the steps of a default forecast, and those that the heads reach.
USUAL_HORIZON = {1: 14, 7: 4}
REACH = {1: 28, 7: 53}
_TASK_STEPS_AT_ONCE = 4_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Corrector:
    """The three heads for daily or weekly counts, and their `blend` with each other and the ABM.

    The heads' `networks` stand on a `trunk`, which reads the whole panel. They also take the
    `covariates`, each with its mean and spread, and the trunk reads the `covariate_streams` among
    them. Daily heads have `weekly` ones to carry their forecasts on. No count after `data_end`
    trained them. A corrector of format 1 has no trunk, and takes the features that it names.
    """

    step_days: int
    trunk: Arrays
    networks: Mapping[str, Arrays]
    blend: Blend
    data_end: Day
    weekly: Corrector | None = None
    covariates: reading.Scales = field(default_factory=dict)
    covariate_streams: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    step_features: tuple[str, ...] = ()
    training: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Corrector({PRESET_FOR_STEP[self.step_days]}, trained up to {self.data_end})"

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
        return (REACH if self.trunk else corrector_network.REACH)[self.step_days]

    @property
    def forward(self) -> Callable[..., Tensor]:
        """The network that the heads' weights belong to."""
        return network.changes if self.trunk else corrector_network.changes

    def tasks(self, panel: Panel, mechanistic: Mechanistic, disease: str | None = None) -> Tasks:
        """Set what these heads read in the panel beside a mechanistic model's forecasts.

        Weekly heads read a daily panel by its weekly sums. Only format 1 is told the `disease`.
        """
        origins, by_week = mechanistic.origins, panel.step_days < self.step_days
        if self.trunk:
            streams = {name: self.covariates[name] for name in self.covariate_streams}
            whole = reading.with_covariate_streams(panel, streams)
            found = reading.read_by_trunk(self.trunk, whole, mechanistic, by_week)
            told = reading.covariate_features(panel, mechanistic, self.covariates)
            found = replace(
                found, features=np.column_stack([found.features, mechanistic.state, *told])
            )
        else:
            names = self.features, self.step_features
            found = reading.read_as_format_1(panel, mechanistic, names, disease, self.covariates)
        counts = panel.at(origins, mechanistic.steps) * (np.nan if by_week else 1)
        return Tasks.of(found, mechanistic, counts, panel.days[origins.positions])

    def changes(self, tasks: Tasks, heads: Sequence[str] = network.HEADS) -> dict[str, Array]:
        """Predict quantiles (forecasts, steps, 23) of the log change, by head and for "abm"."""
        size = _TASK_STEPS_AT_ONCE // tasks.mechanistic.shape[1] + 1
        batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
        changes = {head: np.concatenate([self._run(head, b) for b in batches]) for head in heads}
        return {"abm": tasks.mechanistic_quantiles} | changes

    def _run(self, head: str, tasks: Tasks) -> Array:
        # In double precision a forecast does not depend on the forecasts beside it.
        inputs = (v.astype(float) for v in (tasks.features, tasks.step_features, tasks.mechanistic))
        return self.forward(NUMPY, self.networks[head], head, *inputs)

    def save(self, path: PathLike) -> None:
        """Write one safetensors file with the weights, the settings and a checksum."""
        write_weights(self._arrays, self._header, path)

    @classmethod
    def load(cls, path: PathLike) -> Corrector:
        """Read a file that `save` wrote. This runs no code from it."""
        remedy = "Make one with train_corrector."
        arrays, header = read_weights(path, "corrector", FORMAT_VERSION, remedy)
        return cls._decoded(arrays, header)

    @classmethod
    def _decoded(cls, arrays: Arrays, header: dict[str, Any]) -> Corrector:
        parts: dict[str, Arrays] = {}
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = array
        trunk, weekly = parts.pop("trunk", {}), parts.pop("weekly", None)
        return cls(
            step_days=header["step_days"],
            trunk=trunk,
            networks=parts,
            blend=Blend(**header["blend"]),
            data_end=as_day(header["data_end"]),
            weekly=cls._decoded(weekly, header["weekly"]) if weekly else None,
            covariates={name: tuple(scale) for name, scale in header["covariates"].items()},
            covariate_streams=tuple(header.get("covariate_streams", ())),
            features=tuple(header.get("features", ())),
            step_features=tuple(header.get("step_features", ())),
            training=header["training"],
        )

    @property
    def _arrays(self) -> Arrays:
        weekly = self.weekly._arrays if self.weekly else {}
        parts = {**self.networks, "trunk": self.trunk, "weekly": weekly}
        return {f"{part}/{n}": a for part, arrays in parts.items() for n, a in arrays.items()}

    @property
    def _header(self) -> dict[str, Any]:
        own: dict[str, Any] = {"features": self.features, "step_features": self.step_features}
        if self.trunk:
            weekly = self.weekly._header if self.weekly else None
            own = {"covariate_streams": self.covariate_streams, "weekly": weekly}
        return {
            "format": "abm-sandwich corrector",
            "version": FORMAT_VERSION if self.trunk else 1,
            "step_days": self.step_days,
            **own,
            "blend": asdict(self.blend),
            "data_end": str(self.data_end),
            "covariates": dict(self.covariates),
            "training": dict(self.training),
        }


CorrectorSource = Corrector | PathLike | None
