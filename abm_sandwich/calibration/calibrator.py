"""A trained calibrator, and its file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from abm_sandwich.calibration.coordinates import decode
from abm_sandwich.calibration.inputs import network_inputs
from abm_sandwich.calibration.network import Architecture, PosteriorNetwork, empty_network
from abm_sandwich.calibration.weekdays import draw_weekday_factors
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, replacing
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.reporting import WEEKDAYS

FORMAT = "abm-sandwich calibrator"
# The meaning of the inputs and coordinates is part of the format.
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Calibrator:
    """Maps curves of one model to posteriors.

    `training` tells of its bank, its seed, and its error on runs that it never saw. A file may
    come from anyone, so a calibrator that was loaded never runs a function that its model names.
    """

    model: Model
    network: PosteriorNetwork
    training: Mapping[str, Any] = field(default_factory=dict)
    can_simulate: bool = True

    def __repr__(self) -> str:
        return f"Calibrator({self.model!r}, trained on {self.training['runs']:,} runs)"

    def to_frame(self) -> pd.DataFrame:
        """Mean absolute error and interval coverage of each parameter, on held-out runs."""
        return pd.DataFrame(self.training["held_out"])

    @torch.no_grad()
    def draw_coordinates(
        self,
        windows: Windows,
        draws: int,
        rng: np.random.Generator,
        doubted: NDArray[np.bool] | None = None,
    ) -> NDArray[np.float64]:
        """Draws (windows, draws, coordinates).

        The network cannot be relied on for a `doubted` window, one unlike any in its bank. Three
        in four of its draws ignore it, and spread as widely as the whole bank does.
        """
        network = self.network
        channels, context = network_inputs(windows, self.model)
        _, mixture = network(torch.from_numpy(channels), torch.from_numpy(context))
        centre = mixture.mean.numpy()[:, None]
        points = centre + (mixture.sample(draws, rng) - centre) * network.widening.numpy()
        if doubted is not None:
            blind = doubted[:, None] & (np.arange(draws) % 4 > 0)
            points[blind] = rng.standard_normal(points[blind].shape)
        scaler = network.coordinate_scaler
        return points.astype(float) * scaler.scale.numpy() + scaler.mean.numpy()

    def draw(
        self,
        windows: Windows,
        draws: int,
        rng: np.random.Generator,
        doubted: NDArray[np.bool] | None = None,
    ) -> Values:
        """Joint draws of parameters and present state, each (windows × draws,)."""
        values = decode(self.draw_coordinates(windows, draws, rng, doubted), windows, self.model)
        if "weekday_spread" in values:
            factors = draw_weekday_factors(windows, values, rng)
            values |= dict(zip(WEEKDAYS, factors.T, strict=True))
        return values

    def save(self, path: PathLike) -> None:
        header = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "model": self.model.to_dict(),
            "architecture": asdict(self.network.shape),
            "training": dict(self.training),
        }
        write_tensors(self.network.state_dict(), header, path)

    @classmethod
    def load(cls, path: PathLike) -> Calibrator:
        tensors, header = read_tensors(path)
        if header.get("format") != FORMAT:
            raise InputError(f"{path} is not a calibrator. Make one with `abm-sandwich train`.")
        if header["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {header['version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade abm-sandwich."
            )
        network = empty_network(Architecture(**header["architecture"]))
        network.load_state_dict(tensors)
        model = Model.from_dict(header["model"])
        return cls(model, network, header["training"], can_simulate=not model.is_function)


def write_tensors(
    tensors: Mapping[str, torch.Tensor], header: Mapping[str, Any], path: PathLike
) -> None:
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(on_cpu, {"header": json.dumps(header)}))


def read_tensors(path: PathLike) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Make one with `abm-sandwich train`.")
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {}).get("header", "{}"))
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from None
