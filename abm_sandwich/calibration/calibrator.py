"""A trained calibrator, and its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.arrays import NUMPY
from abm_sandwich.calibration import network
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.calibration.encodings.encoding import Array, Encoding
from abm_sandwich.calibration.mixture import Mixture
from abm_sandwich.calibration.weekdays import draw_weekday_factors
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.engine.streams import Streams
from abm_sandwich.files import PathLike
from abm_sandwich.model.definitions import from_format_1
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process.state import WEEKDAYS
from abm_sandwich.stored.report_calibrators import Format1, Format2
from abm_sandwich.weight_files import Arrays, checksum, read_weights, write_weights

if TYPE_CHECKING:
    import pandas as pd

# The meaning of the inputs and coordinates is part of a calibrator's format.
FORMAT_VERSION = 3
_EARLIER_FORMATS = {1: Format1, 2: Format2}

Decoder = Encoding | Format2


@dataclass(frozen=True, eq=False, repr=False)
class Calibrator:
    """A trained network that maps the curves of one model to their posteriors.

    `train_calibrator` makes one, `Calibrator.load` reads one, and `calibrate` uses one. A file may
    come from anyone, so a loaded calibrator never runs a function that its model names:
    `with_model` gives it one.

    Attributes:
        model: The model that it was trained for.
        training: Its number of runs and steps, its seeds, and its errors on held-out runs.
        can_simulate: Whether it may run the model. If not, calibrations are not checked.
    """

    model: Model
    architecture: network.Architecture
    weights: Arrays
    training: Mapping[str, Any] = field(default_factory=dict)
    can_simulate: bool = True
    version: int = FORMAT_VERSION

    def __repr__(self) -> str:
        return f"Calibrator({self.model!r}, trained on {self.training['runs']:,} runs)"

    @cached_property
    def encoding(self) -> Decoder:
        """How curves become the network's inputs, and its outputs become parameters."""
        # Only the encoding of surveillance reports has changed between formats.
        if isinstance(self.model, SurveillanceModel) and self.version in _EARLIER_FORMATS:
            return _EARLIER_FORMATS[self.version](self.model)
        return encoding_for(self.model)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model and of every weight."""
        return checksum(self.weights, {"model": self.model.fingerprint})

    def with_model(self, model: Model | PathLike) -> Calibrator:
        """Return this calibrator with the function of `model`, a `Model` or its TOML file.

        Raises:
            InputError: If it was trained for other priors, days or series than those of `model`.
        """
        model = model if isinstance(model, Model) else Model.load(model)
        return replace(self, model=self.model.with_function_of(model), can_simulate=True)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each parameter's mean absolute error and coverage on held-out runs."""
        import pandas as pd

        return pd.DataFrame(self.training["held_out"])

    def draw_coordinates(
        self, windows: Windows, streams: Streams, is_untrusted: NDArray[np.bool] | None = None
    ) -> Array:
        """Draw points (coordinates, windows × draws) from the network, one for each stream.

        The network cannot be relied on for a window that is unlike any in its bank. Where
        `is_untrusted`, three in four draws ignore the window, and spread as the whole bank does.
        """
        weights, hidden = self._double_weights, self._summarise(windows)
        centre, outputs = (NUMPY.dense(weights, name, hidden) for name in ("point", "density"))
        points = Mixture.around(NUMPY, centre, outputs).sample(streams, weights["widening"])
        if is_untrusted is not None and is_untrusted.any():
            ignoring = (
                is_untrusted[:, None] & (np.arange(len(streams) // len(windows)) % 4 > 0)
            ).ravel()
            points[:, ignoring] = Streams(streams.starts[ignoring])["blind"].normal(len(points))
        points *= weights["coordinate_scaler.scale"][:, None]
        points += weights["coordinate_scaler.mean"][:, None]
        return points

    def draw(
        self, windows: Windows, streams: Streams, is_untrusted: NDArray[np.bool] | None = None
    ) -> Values:
        """Draw the parameters and the present state jointly, each (windows × draws,)."""
        draws = self.draw_coordinates(windows, streams, is_untrusted)
        values = self.encoding.decode(draws, windows)
        if "weekday_spread" in values:
            values |= zip(WEEKDAYS, draw_weekday_factors(windows, values, streams), strict=True)
        return values

    def past_growth(self, windows: Windows) -> Array:
        """Estimate the growth coordinate (windows, days, `PAST_LEVELS`) on `past_days`."""
        if not self.architecture.past_points:
            return np.empty((len(windows), 0, len(network.PAST_LEVELS)))
        weights, (channels, context) = self._double_weights, self.encoding.inputs(windows)
        hidden = network.summarise(NUMPY, weights, self.architecture, channels, context)
        return network.past_growth(NUMPY, weights, self.architecture, channels, hidden)

    def _summarise(self, windows: Windows) -> Array:
        inputs = self.encoding.inputs(windows)
        return network.summarise(NUMPY, self._double_weights, self.architecture, *inputs)

    @cached_property
    def _double_weights(self) -> Arrays:
        # In double precision a window's draws do not depend on the windows beside it.
        return {name: array.astype(np.float64) for name, array in self.weights.items()}

    def save(self, path: PathLike) -> None:
        """Write one safetensors file with the weights, the model and a checksum."""
        header = {
            "format": "abm-sandwich calibrator",
            "version": FORMAT_VERSION,
            "encoding": self.version,
            "model": self.model.to_dict(),
            "architecture": asdict(self.architecture),
            "training": dict(self.training),
        }
        write_weights(self.weights, header, path)

    @classmethod
    def load(cls, path: PathLike, model: Model | PathLike | None = None) -> Calibrator:
        """Read a calibrator of any released format. This runs no code from the file.

        Args:
            path: A file that `save` or `abm-sandwich train` wrote.
            model: For a function's calibrator, the model or its TOML file. Forecasts need it.

        Raises:
            InputError: If the file is missing or damaged, or is no calibrator.
        """
        remedy = "Make one with `abm-sandwich train`."
        weights, header = read_weights(path, "calibrator", FORMAT_VERSION, remedy)
        if header["version"] == 1:
            header |= {"model": from_format_1(header["model"]), "encoding": 1}
        stored = Model.from_dict(header["model"]).without_code()
        if header["encoding"] == 1 and isinstance(stored, FunctionModel):
            stored = replace(stored, min_days=stored.days)  # these learned from whole curves
        calibrator = cls(
            stored,
            network.Architecture(**header["architecture"]),
            weights,
            header["training"],
            can_simulate=stored.is_runnable,
            version=header["encoding"],
        )
        return calibrator if model is None else calibrator.with_model(model)
