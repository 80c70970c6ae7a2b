"""How surveillance calibrators of format 1 were put to their network, so that they still open."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from abm_sandwich.calibration.encodings.encoding import Array
from abm_sandwich.calibration.encodings.reports import ReportEncoding
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.parameters import DURATION, Values


@dataclass(frozen=True)
class FirstReportEncoding(ReportEncoding):
    """Encodes reports as format 1 did: without immunity, and by infections, not onsets."""

    @property
    def estimated(self) -> tuple[str, ...]:
        return tuple(name for name in super().estimated if name != "immunity")

    @property
    def reported(self) -> tuple[str, ...]:
        return tuple(name for name in super().reported if name != "immunity")

    @property
    def narrowable(self) -> tuple[str, ...]:
        return tuple(name for name in self.estimated if name in (*DURATION, "reported_share"))

    def _rough_estimates(self, windows: Windows) -> list[Array]:
        return []

    def _susceptible(self, coordinate: Array, values: Values, windows: Windows) -> Array:
        return np.floor(expit(coordinate) * values["population"])

    def _most_infected(self, values: Values) -> Array:
        return values["population"] / 2

    def _exposed_ratio(self, coordinates: Values, values: Values) -> Array:
        steady = np.sqrt(values["Rt"]) * values["recovery_rate"] * values["latent_days"]
        return steady * np.exp(coordinates.get("exposed", 0))

    def _onsets(self, values: Values, exposed_ratio: Array) -> tuple[float, float]:
        return 1.0, 0.0
