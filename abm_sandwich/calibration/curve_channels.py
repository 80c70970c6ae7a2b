"""Input channels for whole curves that are seen from their first day."""

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.calibration.windows import Windows
from abm_sandwich.model.model import AGENT_SERIES, Model

Array = NDArray[np.floating]


def curve_channels(windows: Windows, model: Model) -> list[Array]:
    """Arrays (windows, channels, points) to be joined along their channels."""
    counts = np.nan_to_num(windows.counts).astype(float)
    logs = np.arcsinh(counts)
    channels = [logs, np.arcsinh(4 * np.diff(logs, axis=2, prepend=logs[:, :, :1]))]
    if model.is_function or set(model.observe) & set(AGENT_SERIES):
        channels.append(windows.reported.astype(float))
    total = np.cumsum(counts, axis=2)
    if model.is_function:
        return [*channels, np.arcsinh(total)]

    population = windows.population(model)[:, None, None]
    remaining = np.maximum(population - total, 0) + 1
    return [
        *channels,
        np.sqrt(np.abs(counts) / population),
        total / population,
        np.log(remaining / population),
    ]
